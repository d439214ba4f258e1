"""The columns of a served model's answer."""

from collections.abc import Sequence


def columns_of(classes: Sequence[str], *, by_case: bool) -> dict[str, str]:
    """With each one's type, as MLflow names it."""
    place = {"case": "string"} if by_case else {"volume": "string", "slice": "long"}
    read = ("key_slices", "sequences") if by_case else ()
    return {
        "input": "long",
        **place,
        "predicted": "string",
        **{f"p_{name}": "double" for name in classes},
        **dict.fromkeys((*read, "answered_by", "note", "error"), "string"),
    }
