"""A bounded store of trunk features. Whatever is wrong with it counts as a miss."""

import os
import shutil
import sqlite3
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import diskcache

_FAULTS = (sqlite3.Error, OSError, diskcache.Timeout)
_DEFAULT_GIGABYTES = "4"


class FeatureCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, keys: Sequence[str]) -> dict[str, bytes]:
        found = {}
        try:
            store = _store(self._folder)
            for key in keys:
                entry = store.get(key)
                if isinstance(entry, bytes) and entry[:4] == _checksum(key, entry[4:]):
                    found[key] = entry[4:]
        except _FAULTS as fault:
            if type(fault) is sqlite3.DatabaseError:
                _store.cache_clear()
                shutil.rmtree(self._folder, ignore_errors=True)
        return found

    def write(self, entries: Mapping[str, bytes]) -> None:
        with suppress(*_FAULTS):
            store = _store(self._folder)
            with store.transact(retry=True):
                for key, content in entries.items():
                    store.set(key, _checksum(key, content) + content)


@cache
def _store(folder: Path) -> diskcache.Cache:
    limit = float(os.environ.get("TUMORLAB_CACHE_GB", _DEFAULT_GIGABYTES)) * 2**30
    return diskcache.Cache(folder, size_limit=int(limit), sqlite_mmap_size=0)


def _checksum(key: str, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(key.encode())).to_bytes(4)
