from collections.abc import Sequence


class InputError(ValueError):
    """Bad input or settings. The message names the file or key, the cause and the fix."""


class TrackingError(RuntimeError):
    """The MLflow store failed after it had been opened."""


def listing(problems: Sequence[str]) -> str:
    """Problems as indented lines, to follow a sentence in an `InputError`."""
    return "".join(f"\n  {problem}" for problem in problems)
