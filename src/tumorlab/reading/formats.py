"""Telling a file's format from its content, and turning any decoder's failure into one sentence."""

import importlib
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import BinaryIO

from tumorlab.reading.frames import NotAnImage, Unreadable, Unrecognised

ARCHIVES = "archives (not unpacked)"

_HEAD_BYTES = 2048
# DICOM comes first because its preamble may be a TIFF header; without a preamble it starts with a
# tag of group 2 or 8.
_SIGNATURES = (
    ("dicom", rb".{128}DICM"),
    ("pictures", rb"\xff\xd8\xff|\x89PNG|II[*+]\0|MM\0[*+]|BM.{12}.\0\0\0|GIF8[79]a|RIFF....WEBP"),
    ("nifti", rb".{344}n\+1\0|....n\+2\0"),
    ("itk", rb"NRRD000|([A-Za-z]+ *=[^\n]*\n)*?(ObjectType *= *Image|NDims *=)"),
    ("matlab", rb"MATLAB 7\.3"),
    ("dicom", rb"(DICM)?([\x02\x08]\0[\0-\x20]\0|\0\x08\0[\0-\x20])([A-Z]{2}|.\0\0\0)"),
)
_OTHER_IMAGES = re.compile(
    rb"....ftyp(hei|mif1|avif)|\0\0\0\x0cjP  |\xff\x4f\xff\x51|\0\0\0\x0cJXL |8BPS"
    rb"|\x93NUMPY|MATLAB 5|P[2-6]\s+[\d#]|.{344}ni1\0",
    re.DOTALL,
)
_IMAGE_ENDING = re.compile(
    r"\.(jpe?g|jpe|jfif|png|tiff?|bmp|gif|webp|dcm|dicom|ima|mat|hei[cf]|avif|jp2|j2k|jxl|psd"
    r"|p[bgpn]m|tga|pcx|exr|svg|mh[ad]|nhdr|mg[hz]|par|rec|np[yz]|(nii|nrrd|mnc|img|hdr|dcm)(\.gz)?)$"
)
_TABLE_ENDING = re.compile(r"\.(csv|tsv|xlsx?|ods)$")
_ARCHIVE_ENDING = re.compile(r"\.(zip|tar|t?gz|7z|rar|iso)$")
# DICOM files are often named by a number or a UID, whose last part is no ending.
_ENDING = re.compile(r"\.\d?[a-z]\w*$")
_SUPPORTED = "JPEG, PNG, TIFF, BMP, DICOM, NIfTI, NRRD or MetaImage"


def format_of(stream: BinaryIO, name: str = "") -> ModuleType:
    """The module that reads this content. The name only decides whether failure is a problem."""
    head = stream.read(_HEAD_BYTES)
    stream.seek(0)
    if head.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            if _module_name(zlib.decompressobj(wbits=31).decompress(head, _HEAD_BYTES)) == "nifti":
                return _module("nifti")
    elif module := _module_name(head):
        return _module(module)
    raise _refusal(head, name.lower())


def is_dicom(content: bytes) -> bool:
    return _module_name(content[:_HEAD_BYTES]) == "dicom"


@contextmanager
def explaining_failure() -> Iterator[None]:
    """Decoders raise every kind of error at a damaged file, and some messages quote its tags."""
    try:
        yield
    except Unreadable, NotAnImage, ImportError, MemoryError:
        raise
    except FileNotFoundError:
        raise Unreadable("there is no such file or folder; check the path") from None
    except PermissionError:
        raise Unreadable("permission to read it is denied; make it readable") from None
    except Exception as error:
        raise Unreadable(
            "it is damaged, cut short or in an unsupported encoding; copy or export it again"
        ) from error


def _module_name(head: bytes) -> str | None:
    return next((name for name, start in _SIGNATURES if re.match(start, head, re.DOTALL)), None)


def _module(name: str) -> ModuleType:
    """Imported on first use: a folder of JPEGs should not wait for pydicom, nibabel and h5py."""
    return importlib.import_module(f"{__package__}.{name}")


def _refusal(head: bytes, name: str) -> Exception:
    has_ending = _ENDING.search(name)
    is_text = head.isascii() and b"\0" not in head
    # `.dic` is an ending of DICOM files, and of the dictionaries that viewers bring.
    named_so = _IMAGE_ENDING.search(name) or (name.endswith(".dic") and not (head and is_text))
    if not head and (named_so or not has_ending):
        return Unrecognised("it is empty; copy or export it again, or remove it")
    if _OTHER_IMAGES.match(head):
        return Unrecognised(f"its image format is not supported; save it as {_SUPPORTED}")
    if named_so or not name or (not has_ending and b"\0" in head):
        return Unrecognised(f"its content is not {_SUPPORTED}; save it as one, or remove it")
    if _TABLE_ENDING.search(name):
        return NotAnImage("tables")
    if _ARCHIVE_ENDING.search(name):
        return NotAnImage(ARCHIVES)
    return NotAnImage("notes" if is_text else "other files that are not images")
