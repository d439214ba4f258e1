"""The hidden file in which an output folder lists what tumorlab wrote there."""

import hashlib
from pathlib import Path

from tumorlab.common.errors import InputError
from tumorlab.common.files import read_json, write_json
from tumorlab.ownership.format_1 import recognised_files

RECEIPT = ".tumorlab-files.json"
_TEXT = {".csv", ".html", ".json", ".py", ".tex", ".txt", ".yaml", ""}

# For each file's path from the folder: the name of its purpose, and its checksum.
Receipt = dict[str, tuple[str, str]]


def read_receipt(folder: Path) -> Receipt:
    if not (folder / RECEIPT).is_file():
        return {
            file.relative_to(folder).as_posix(): (purpose.name, checksum(file))
            for file, purpose in recognised_files(folder).items()
        }
    try:
        listed = {name: (by, sum_) for name, (by, sum_) in read_json(folder / RECEIPT).items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{folder / RECEIPT} is damaged. Choose another --out.") from error
    # A folder can come from anywhere, and has no say over what lies outside it.
    inside = folder.resolve()
    return {
        name: entry
        for name, entry in listed.items()
        if ".." not in Path(name).parts and (inside / name).is_relative_to(inside)
    }


def write_receipt(folder: Path, receipt: Receipt) -> None:
    write_json(folder / RECEIPT, dict(sorted(receipt.items())))


def checksum(path: Path) -> str:
    """Line endings do not count: git changes them on Windows."""
    if path.suffix in _TEXT:
        return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
