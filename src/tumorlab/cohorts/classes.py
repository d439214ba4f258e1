"""Class names, their order, and which one is the disease."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd

from tumorlab.cohorts.entries import some
from tumorlab.common.errors import InputError

_ABSENT = {
    "normal",
    "healthy",
    "control",
    "no",
    "n",
    "negative",
    "neg",
    "0",
    "false",
    "absent",
    "-",
}
_PRESENT = {"tumor", "abnormal", "yes", "y", "positive", "pos", "1", "true", "present", "+"}
_DISEASE = re.compile(
    r"tumor|cancer|lesion|diseas|patholog|malignan|benign|metasta|neoplas|pituitary|([^h]|ph)oma$"
    r"|^(mass|case|sick|unhealthy|gbm|hgg|lgg)$"
)
_MILDER_AND_GRAVER = (("benign", "malignant"), ("lgg", "hgg"), ("lowgrade", "highgrade"))


def tidy_label(text: str) -> str:
    label = " ".join(unicodedata.normalize("NFKC", text).lower().split()).rstrip(".")
    return re.sub(r"^(\d+)[.,]0+$", r"\1", label)


def spelling_key(label: str) -> str:
    """The same for `No Tumour`, `no_tumor` and `notumor`."""
    return re.sub(r"(?<=[^\W\d])[\s_-]+", "", tidy_label(label)).replace("tumour", "tumor")


def names_a_class(name: str) -> bool:
    """Whether a folder's name is a finding. `1` or `n` might as well be a patient."""
    key = spelling_key(name)
    return len(key) > 1 and not re.search(r"\d", key) and _finding(key) is not None


def healthy_class(classes: Sequence[str]) -> int | None:
    """The index of the class without disease: the first of two, or the one that is named so."""
    if len(classes) == 2:
        return 0
    absent = [
        i
        for i, name in enumerate(classes)
        if names_a_class(name) and _finding(spelling_key(name)) is False
    ]
    return absent[0] if len(absent) == 1 else None


def lesion_free_class(table: pd.DataFrame) -> str | None:
    """The class whose cases have no lesion: it is named so, and none of them has a mask. `no` or
    `negative` may also answer a question about a tumour, and those cases then have masks."""
    masked = set(table.label[table.lesion != ""])
    absent = [name for name in table.label.unique() if _finding(spelling_key(name)) is False]
    return absent[0] if len(absent) == 1 and absent[0] not in masked else None


def settle_classes(
    labels: Iterable[str], positive: str | None, model_classes: tuple[str, ...] | None
) -> tuple[tuple[str, ...], dict[str, str]]:
    """The classes in order, and the class of each label as it was written."""
    counts = Counter(labels)
    names: dict[str, str] = {spelling_key(name): name for name in model_classes or ()}
    for label in sorted(counts, key=lambda label: (-counts[label], tidy_label(label))):
        names.setdefault(spelling_key(label), tidy_label(label))
    class_of = {label: names[spelling_key(label)] for label in counts}
    if model_classes is None:
        return _ordered(sorted(names.values()), positive), class_of
    return model_classes, {label: _among(model_classes, name) for label, name in class_of.items()}


def _ordered(names: list[str], positive: str | None) -> tuple[str, ...]:
    if len(names) < 2:
        raise InputError(
            f"The cohort has only the class '{names[0]}', and needs two or more. "
            "Give each class a folder, or a label in the table."
        )
    if positive is not None and spelling_key(positive) not in map(spelling_key, names):
        raise InputError(f"--positive is '{positive}', but must be one of: {some(names, 20)}.")
    if len(names) > 2:
        return tuple(names)
    for first, second in (names, names[::-1]):
        keys = spelling_key(first), spelling_key(second)
        if _is_graver(*keys) if positive is None else keys[1] == spelling_key(positive):
            return first, second
    return tuple(names)


def check_positive_is_known(classes: Sequence[str], positive: str | None) -> None:
    """Reading and auditing do not need it. Every score does."""
    if len(classes) == 2 and positive is None and not _is_graver(*map(spelling_key, classes)):
        raise InputError(
            f"The names '{classes[0]}' and '{classes[1]}' do not tell which class is the disease, "
            "and recall and specificity depend on it. Name it with --positive CLASS "
            "(data.positive)."
        )


def _is_graver(first: str, second: str) -> bool:
    if first in (f"no{second}", f"non{second}", f"not{second}") and _finding(second) is not False:
        return True
    if any(mild in first and grave in second for mild, grave in _MILDER_AND_GRAVER):
        return _finding(second) is not False
    if first in ("normal", "healthy", "control"):
        return _finding(second) is not False
    return _finding(first) is False and _finding(second) is True


def _finding(key: str) -> bool | None:
    """True for a disease, False for its absence, None where the name does not tell."""
    key = re.sub("^brain|brain$", "", key)
    for word in (key, key.removesuffix("s")):
        if word in _ABSENT:
            return False
        if word in _PRESENT:
            return True
    if re.fullmatch("(non?|not)(normal|healthy)", key):
        return True
    if _DISEASE.search(key.removesuffix("s")) or _DISEASE.search(key):
        return not re.match("no(?!d)|without|.*(free|negative|absent)$", key)
    return None


def _among(model_classes: tuple[str, ...], name: str) -> str:
    """`yes` and `no` fit a model of `tumor` and `normal`; `benign` does not."""
    if name in model_classes:
        return name
    synonyms = (_ABSENT | {"notumor", "nontumor"}, _PRESENT)
    keys = [spelling_key(known) for known in model_classes]
    if len(keys) == 2 and all(key in words for key, words in zip(keys, synonyms, strict=True)):
        for known, words in zip(model_classes, synonyms, strict=True):
            if spelling_key(name) in words:
                return known
    raise InputError(
        f"The model knows the classes {', '.join(model_classes)}, but not '{name}'. "
        "Rename that folder or label, or leave those images out."
    )
