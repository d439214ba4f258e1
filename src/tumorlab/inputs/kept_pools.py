"""The last few pools stay on disk, and so does every pool that a command is using."""

import shutil
import uuid
import weakref
from pathlib import Path

from filelock import FileLock, Timeout

from tumorlab.common.workspace import Workspace

_KEPT = 8


class PoolClaim:
    """Holds a lock for as long as it lives, which the system lets go if the process is killed."""

    def __init__(self, key: str, workspace: Workspace) -> None:
        pools, claims = workspace.local("pools"), workspace.local("locks/pools")
        self.folder = pools / key
        self.folder.mkdir(exist_ok=True)
        self.folder.touch()
        lock = FileLock(claims / f"{key}.{uuid.uuid4().hex}", thread_local=False)
        lock.acquire()
        weakref.finalize(self, lock.release)
        claimed = {file.stem for file in claims.iterdir() if _is_held(file)}
        for old in sorted(pools.glob("[!.]*"), key=lambda path: -path.stat().st_mtime)[_KEPT:]:
            if old.name not in claimed:
                shutil.rmtree(old, ignore_errors=True)


def _is_held(file: Path) -> bool:
    try:
        FileLock(file, timeout=0).acquire().lock.release()
    except Timeout:
        return True
    file.unlink(missing_ok=True)
    return False
