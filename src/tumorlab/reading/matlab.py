"""The MATLAB v7.3 files of Jun Cheng's brain tumour set."""

import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import h5py

from tumorlab.reading.frames import Frame, Header, Unreadable, check_size

_LABELS = {1: "meningioma", 2: "glioma", 3: "pituitary"}


def inspect(stream: BinaryIO) -> list[Header]:
    with h5py.File(stream, "r") as file:
        return [Header([0], patient=_patient(_record(file)))]


def decode(stream: BinaryIO, indices: Sequence[int]) -> Iterator[Frame]:
    with h5py.File(stream, "r") as file:
        record = _record(file)
        # MATLAB stores columns first, so HDF5 shows each matrix transposed.
        values = record["image"][()].T
        mask = record["tumorMask"][()].T > 0 if "tumorMask" in record else None
        frame = Frame(values, values.size, {"format": "MATLAB"}, 1.0, _label(record), mask)
    yield from (frame for _ in indices)


def _record(file: h5py.File) -> h5py.Group:
    if "cjdata/image" not in file or file["cjdata/image"].ndim != 2:
        raise Unreadable("it has no 2-D cjdata.image, as Cheng's files do; save it as PNG or NIfTI")
    record = file["cjdata"]
    check_size(*record["image"].shape)
    if "tumorMask" in record and record["tumorMask"].shape != record["image"].shape:
        raise Unreadable("its tumorMask and image differ in size; download it again")
    if any(record[name].size > 256 for name in ("PID", "label") if name in record):
        raise Unreadable("its PID or label is not a short value; download it again")
    return record


def _label(record: h5py.Group) -> str:
    if "label" not in record:
        return ""
    code = record["label"][()].item()
    if code not in _LABELS:
        raise Unreadable(f"its label is {code}, not 1, 2 or 3; download it again")
    return _LABELS[code]


def _patient(record: h5py.Group) -> str:
    """IDs that differ only by a final letter are taken as one patient, which cannot leak."""
    text = "".join(map(chr, record["PID"][()].ravel())) if "PID" in record else ""
    return re.sub(r"(?<=\d)[A-Z]$", "", text.strip("\0 "))
