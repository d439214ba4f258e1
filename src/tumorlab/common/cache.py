"""A bounded store of bytes on disk. Whatever is wrong with it counts as a miss."""

import shutil
import sqlite3
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import diskcache

_FAULTS = (sqlite3.Error, OSError, diskcache.Timeout)


class Cache:
    """The oldest entries go once it holds `limit` bytes, or half of the disk's free space."""

    def __init__(self, folder: Path, limit: float) -> None:
        self._folder = folder
        self._limit = limit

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

    def has(self, keys: Sequence[str]) -> list[bool]:
        """Without reading them, so an entry may still prove damaged."""
        with suppress(*_FAULTS):
            store = _store(self._folder)
            return [key in store for key in keys]
        return [False] * len(keys)

    def write(self, entries: Mapping[str, memoryview]) -> None:
        with suppress(*_FAULTS):
            store = _store(self._folder)
            room = (shutil.disk_usage(self._folder).free + store.volume()) / 2
            store.reset("size_limit", min(self._limit, room), update=False)
            with store.transact(retry=True):
                for key, content in entries.items():
                    store.set(key, _checksum(key, content) + content)


@cache
def _store(folder: Path) -> diskcache.Cache:
    return diskcache.Cache(folder, sqlite_mmap_size=0)


def _checksum(key: str, content: memoryview) -> bytes:
    return zlib.crc32(content, zlib.crc32(key.encode())).to_bytes(4)
