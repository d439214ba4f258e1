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
_GIGABYTE = 2**30
_USUAL_LIMIT = 4 * _GIGABYTE


class FeatureCache:
    """`needed` is the bytes that the job reads again and again. Were they not to fit, every epoch
    would run the trunk anew."""

    def __init__(self, folder: Path, needed: float) -> None:
        self._folder = folder
        self._needed = needed

    def read(self, keys: Sequence[str]) -> dict[str, memoryview]:
        try:
            store = _store(self._folder)
            entries = {key: store.get(key) for key in keys}
        except _FAULTS as fault:
            if type(fault) is sqlite3.DatabaseError:
                _store.cache_clear()
                shutil.rmtree(self._folder, ignore_errors=True)
            return {}
        return {
            key: memoryview(entry)[4:]
            for key, entry in entries.items()
            if isinstance(entry, bytes) and entry[:4] == _checksum(key, memoryview(entry)[4:])
        }

    def write(self, entries: Mapping[str, memoryview]) -> None:
        with suppress(*_FAULTS):
            store = _store(self._folder)
            store.reset("size_limit", self._limit(store.volume()), update=False)
            with store.transact(retry=True):
                for key, content in entries.items():
                    store.set(key, _checksum(key, content) + content)

    def _limit(self, held: int) -> float:
        if gigabytes := os.environ.get("TUMORLAB_CACHE_GB"):
            return float(gigabytes) * _GIGABYTE
        room = (shutil.disk_usage(self._folder).free + held) / 2
        return min(max(_USUAL_LIMIT, self._needed), room)


@cache
def _store(folder: Path) -> diskcache.Cache:
    return diskcache.Cache(folder, sqlite_mmap_size=0)


def _checksum(key: str, content: memoryview) -> bytes:
    return zlib.crc32(content, zlib.crc32(key.encode())).to_bytes(4)
