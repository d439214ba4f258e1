"""Downloading, verifying and unpacking the public data sets."""

import hashlib
import os
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tumorlab.common.download_bar import progress_bar
from tumorlab.common.errors import InputError, listing
from tumorlab.common.progress import Notifier

NAVONEEL_ADDRESSES = (
    "https://www.kaggle.com/api/v1/datasets/download/"
    "navoneel/brain-mri-images-for-brain-tumor-detection",
    "https://github.com/MohamedAliHabib/Brain-Tumor-Detection/archive/"
    "30470ae8eb2e4a523df7dc45dd5323903cb98365.zip",
)
NAVONEEL_DIGEST = "0e3f12775227a788692de1664ac80d37510cbf7bef9f8683f597e8ec9444e0e9"

CHENG_ADDRESS = "https://ndownloader.figshare.com/files"
CHENG_MD5 = {
    "3381290": "74b949ad33f042e6e103523091cd1428",
    "3381296": "7e8a875500d2c8a346f270538e29890e",
    "3381293": "8227bf6080cb71f15a88be8d25c79ae7",
    "3381302": "b378a80d6174e5317d59eb28430c6652",
}

_MAX_UNPACKED_BYTES = 2**30
_CONNECT_AND_READ_SECONDS = (4, 30)
# Only names that match these are written, so no member of an archive can leave its folder.
_NAVONEEL_MEMBER = re.compile(r"(|.*/)((?:yes|no)/\w[\w ().-]*\.(?:jpe?g|png))", re.IGNORECASE)
_CHENG_MEMBER = re.compile(r"(?:.*/)?(\d+\.mat)")


class _Failed(Exception):
    """Why one address gave no usable archive."""


def fetch_navoneel(archives: Path, notify: Notifier, folder: Path) -> None:
    """Write the 253 images to `folder`/yes and `folder`/no, from the first address that works."""
    mirror = os.environ.get("TUMORLAB_NAVONEEL_URL")
    causes = []
    for address in [mirror] if mirror else NAVONEEL_ADDRESSES:
        path = archives / "navoneel.zip"
        try:
            with _archive(address, path, None, notify) as archive:
                return _unpack(archive, _verified_navoneel(archive), folder)
        except _Failed as cause:
            causes.append(f"{address}: {cause}")
        finally:
            path.unlink(missing_ok=True)
    raise _download_error("navoneel", causes)


def fetch_cheng(archives: Path, notify: Notifier, folder: Path) -> None:
    """Write the .mat files to `folder`. Archives that arrived whole outlast a failed attempt."""
    base = (os.environ.get("TUMORLAB_CHENG_URL") or CHENG_ADDRESS).rstrip("/")
    paths = {name: archives / f"cheng-{name}.zip" for name in CHENG_MD5}
    for name, path in paths.items():
        try:
            with _archive(f"{base}/{name}", path, CHENG_MD5[name], notify) as archive:
                matches = filter(None, map(_CHENG_MEMBER.fullmatch, archive.namelist()))
                _unpack(archive, {match[1]: match[0] for match in matches}, folder)
        except _Failed as cause:
            raise _download_error("cheng", [f"{base}/{name}: {cause}"]) from cause
    for path in paths.values():
        path.unlink()


def content_digest(files: Iterable[tuple[str, bytes]]) -> str:
    """One digest over (class, content) pairs, whatever the files' names and order."""
    lines = sorted(f"{label} {hashlib.sha256(content).hexdigest()}" for label, content in files)
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def _verified_navoneel(archive: zipfile.ZipFile) -> dict[str, str]:
    """Kaggle's archive holds the set twice, and GitHub's holds an augmented set beside it."""
    sets: dict[str, dict[str, str]] = defaultdict(dict)
    for match in filter(None, map(_NAVONEEL_MEMBER.fullmatch, archive.namelist())):
        sets[match[1]][match[2]] = match[0]
    for members in sets.values():
        files = ((name.partition("/")[0], archive.read(member)) for name, member in members.items())
        if content_digest(files) == NAVONEEL_DIGEST:
            return members
    raise _Failed("its images are not the published ones")


@contextmanager
def _archive(
    address: str, path: Path, md5: str | None, notify: Notifier
) -> Iterator[zipfile.ZipFile]:
    _download(address, path, md5, notify)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise _Failed("it unpacks to far more than the published set")
            yield archive
    except (zipfile.BadZipFile, zlib.error) as error:
        raise _Failed("what it sent is not a whole zip archive") from error


def _download(address: str, path: Path, md5: str | None, notify: Notifier) -> None:
    import pooch
    import requests

    pooch.get_logger().setLevel("WARNING")
    notify.say(f"Downloading {address}")
    bar = progress_bar(notify, "Downloading")(total=1)  # pooch sets the total
    downloader = pooch.HTTPDownloader(
        progressbar=bar, chunk_size=2**16, timeout=_CONNECT_AND_READ_SECONDS
    )
    try:
        pooch.retrieve(address, md5 and f"md5:{md5}", path.name, path.parent, downloader=downloader)
    except requests.HTTPError as error:
        raise _Failed(f"the server answered {str(error).partition(' for url')[0]}") from error
    except (requests.ConnectionError, requests.Timeout) as error:
        raise _Failed("no connection, or no answer in time") from error
    except OSError as error:
        raise _Failed(str(error)) from error
    except ValueError as error:
        raise _Failed("its checksum is not the published one") from error


def _unpack(archive: zipfile.ZipFile, members: dict[str, str], folder: Path) -> None:
    for name, member in members.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(archive.read(member))


def _download_error(name: str, causes: list[str]) -> InputError:
    return InputError(
        f"The data set {name} could not be downloaded:{listing(causes)}\n"
        f"Check the network, name a mirror in TUMORLAB_{name.upper()}_URL, or get the files "
        f"another way and put them in data/raw/{name}."
    )
