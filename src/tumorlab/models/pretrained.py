"""Pretrained weights, from Hugging Face or from a folder of the user's."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import safe_open

from tumorlab.common.download_bar import progress_bar
from tumorlab.common.errors import InputError
from tumorlab.common.progress import SILENT, Notifier
from tumorlab.common.surroundings import hush

_FILE = "model.safetensors"


@dataclass(frozen=True)
class Source:
    repository: str
    revision: str
    sha256: str


class LazyWeights(Mapping[str, np.ndarray]):
    """Reads a tensor when asked: most of VGG-16's file is a classifier that is never used."""

    def __init__(self, path: Path) -> None:
        self._file = safe_open(path, "numpy")

    def __getitem__(self, name: str) -> np.ndarray:
        return self._file.get_tensor(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._file.keys())

    def __len__(self) -> int:
        return len(self._file.keys())


def fetch(source: Source, notify: Notifier = SILENT) -> Path:
    """The verified file. There is no falling back to a random start."""
    if folder := os.environ.get("TUMORLAB_WEIGHTS"):
        path = Path(folder, source.repository, _FILE)
        if not path.is_file():
            raise InputError(f"The weights {path} are missing: {_by_hand(source)}.")
    elif cached := _cached(source):
        return cached
    else:
        path = _download(source, notify)
    if not _is_whole(path, source):
        raise InputError(
            f"{path} is damaged, or is not the published {source.repository}: {_by_hand(source)}."
        )
    return path


def _cached(source: Source) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(source.repository, _FILE, revision=source.revision)
    return Path(found) if isinstance(found, str) and _is_whole(Path(found), source) else None


def _download(source: Source, notify: Notifier) -> Path:
    import huggingface_hub

    hush("huggingface_hub")
    try:
        # Forced, or a damaged copy that the cache still holds would only be linked to again.
        path = huggingface_hub.hf_hub_download(
            source.repository,
            _FILE,
            revision=source.revision,
            force_download=True,
            tqdm_class=progress_bar(notify, f"Downloading {source.repository}"),
        )
    except Exception as error:  # its HTTP client's errors share no base class with its own
        raise InputError(
            f"Cannot download the weights {source.repository} ({type(error).__name__}). "
            f"Check the connection, or {_by_hand(source)}."
        ) from error
    return Path(path)


def _is_whole(path: Path, source: Source) -> bool:
    return _sha256(path, path.stat().st_ctime_ns) == source.sha256


@cache
def _sha256(path: Path, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _by_hand(source: Source) -> str:
    return (
        f"save https://huggingface.co/{source.repository}/resolve/{source.revision}/{_FILE} as "
        f"FOLDER/{source.repository}/{_FILE} and set TUMORLAB_WEIGHTS=FOLDER"
    )
