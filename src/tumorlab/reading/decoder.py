"""JPEG-family DICOM frames, decoded in helper processes: GDCM aborts on some damaged files.

The helpers run this file as a script, so it imports nothing from tumorlab.
"""

import atexit
import contextlib
import faulthandler
import os
import pickle
import subprocess
import sys
import tempfile
from typing import Any

import gdcm
import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate, get_frame
from pydicom.pixels import as_pixel_options, get_decoder
from pydicom.uid import UID, JPEGExtended12Bit, SecondaryCaptureImageStorage

_END_OF_IMAGE = b"\xff\xd9"
_SECONDS_A_FRAME = 60

_idle: list[subprocess.Popen[bytes]] = []


def decode_apart(dataset: Dataset, frame: int, count: int) -> np.ndarray:
    encoded = get_frame(dataset.PixelData, frame, number_of_frames=count)
    # Given a stream that stops early, the JPEG decoder fills in the rest and only warns.
    if _END_OF_IMAGE not in encoded[-64:]:
        raise EOFError("the compressed pixels end early")
    options = as_pixel_options(dataset, number_of_frames=1)
    options.pop("extended_offsets", None)
    helper = _take_helper()
    try:
        pickle.dump((dataset.file_meta.TransferSyntaxUID, encoded, options), helper.stdin)
        helper.stdin.flush()
        answer = pickle.load(helper.stdout)
    except BaseException:
        _stop(helper)
        raise
    _idle.append(helper)
    if answer is None:
        raise ValueError("no decoder accepts the compressed pixels")
    return answer


def _take_helper() -> Any:
    with contextlib.suppress(IndexError):
        return _idle.pop()
    pipe, command = subprocess.PIPE, [sys.executable, "-P", __file__]
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)


def _stop(helper: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError), helper:
        helper.kill()


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _stop(_idle.pop())


def _decode(syntax: UID, encoded: bytes, options: dict[str, Any]) -> np.ndarray:
    if syntax != JPEGExtended12Bit or options["bits_stored"] == 8:
        return get_decoder(syntax).as_array(encapsulate([encoded]), **options)[0]
    # pydicom does not hand 12-bit JPEG to GDCM, which reads it from a file.
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    blank = np.zeros((options["rows"], options["columns"]), np.uint16)
    dataset.set_pixel_data(blank, "MONOCHROME2", options["bits_stored"])
    dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID = SecondaryCaptureImageStorage, syntax
    dataset.add_new("PixelData", "OB", encapsulate([encoded]))
    with tempfile.TemporaryDirectory() as scratch:
        reader, file = gdcm.ImageReader(), f"{scratch}/frame.dcm"
        dataset.save_as(file, enforce_file_format=True)
        reader.SetFileName(file)
        if not reader.Read():
            raise ValueError("GDCM does not read it")
        content = reader.GetImage().GetBuffer().encode("utf-8", "surrogateescape")
        del reader  # Windows deletes no open file
    return np.frombuffer(content, np.uint16).reshape(blank.shape)


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # GDCM's own messages must not mingle with the answers.
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        syntax, encoded, options = pickle.load(requests)
        faulthandler.dump_traceback_later(_SECONDS_A_FRAME, exit=True)
        try:
            values = _decode(syntax, encoded, options)
        except Exception:
            values = None
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(values, answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
elif hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
