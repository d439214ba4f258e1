import errno
from collections.abc import Sequence

MOST_LISTED = 50
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# SQLite, safetensors and shutil pass the cause on as text alone.
_NO_ROOM_WORDS = ("No space left", "disk is full", "not enough space", "File too large")


class InputError(ValueError):
    """Bad input or settings. The message names the file or key, the cause and the fix."""


class TrackingError(RuntimeError):
    """The MLflow store failed after it had been opened."""


def listing(problems: Sequence[str]) -> str:
    """Problems as indented lines, to follow a sentence in an `InputError`."""
    lines = list(problems[:MOST_LISTED])
    if len(problems) > MOST_LISTED:
        lines.append(f"and {len(problems) - MOST_LISTED:,} more")
    return "".join(f"\n  {line}" for line in lines)


def lack_of_room(error: BaseException | None) -> BaseException | None:
    """The error behind this one that says that the disk is full. Libraries wrap it in their own."""
    if error is None:
        return None
    if deeper := lack_of_room(error.__cause__ or error.__context__):
        return deeper
    if isinstance(error, InputError):
        return None
    said = any(words in str(error) for words in _NO_ROOM_WORDS)
    return error if said or getattr(error, "errno", None) in _NO_ROOM else None
