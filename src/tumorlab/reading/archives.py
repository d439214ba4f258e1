"""Zip archives, unpacked for the time of a command."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath

from tumorlab.common.errors import InputError
from tumorlab.common.workspace import Workspace

MAX_UNPACKED_BYTES = 200 * 10**9
MAX_FILES = 2_000_000
# Scans shrink to a tenth at best. Small archives of masks shrink further.
MAX_SHRINKING, _SMALL_BYTES = 100, 250 * 10**6
_MOST_NESTED = 3


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.name.startswith(".") and path.is_file()


class Unpacked:
    """Each archive becomes a folder of the same name, among the workspace's private files."""

    def __init__(self, workspace: Workspace, cleanup: ExitStack) -> None:
        self.folders: dict[Path, Path] = {}
        self._workspace, self._cleanup = workspace, cleanup
        self._bytes = self._files = 0

    @cached_property
    def _scratch(self) -> Path:
        folder = tempfile.TemporaryDirectory(dir=self._workspace.local("unpacked"))
        return Path(self._cleanup.enter_context(folder))

    def add(self, archive: Path) -> Path:
        folder = self._scratch / str(len(self.folders)) / archive.name
        self.folders[archive] = folder
        self._unpack(archive, archive, folder, depth=1)
        return folder

    def as_given(self, text: str) -> str:
        """A path or a message, with the archives where their folders stood."""
        if self.folders and str(self._scratch) in text:
            for archive, folder in self.folders.items():
                text = text.replace(str(folder), str(archive))
        return text

    def _unpack(self, file: Path, archive: Path, folder: Path, depth: int) -> None:
        """Messages call the `file` by the name `archive`."""
        try:
            with zipfile.ZipFile(file) as opened:
                members = {each: _inside(each, archive) for each in opened.infolist()}
                self._check_size(archive, file.stat().st_size, list(members))
                folder.mkdir(parents=True)
                for member, name in members.items():
                    if not member.filename.endswith(("/", "\\")):
                        (folder / name).parent.mkdir(parents=True, exist_ok=True)
                        with opened.open(member) as source, (folder / name).open("xb") as target:
                            shutil.copyfileobj(source, target)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, FileExistsError) as error:
            raise InputError(
                f"{archive} is damaged, has a password or is packed in a rare way. Unpack it "
                "yourself, or export it again."
            ) from error
        for inner in sorted(filter(is_archive, folder.rglob("*"))):
            if depth == _MOST_NESTED:
                raise InputError(f"{inner} lies within {depth} archives. Unpack it yourself.")
            packed = inner.rename(inner.with_name(f".{inner.name}"))
            self._unpack(packed, inner, inner, depth + 1)
            packed.unlink()

    def _check_size(self, archive: Path, packed: int, members: list[zipfile.ZipInfo]) -> None:
        """`zipfile` gives no more of a member than its stated size."""
        size = sum(member.file_size for member in members)
        self._bytes, self._files = self._bytes + size, self._files + len(members)
        shrunk = size > max(_SMALL_BYTES, MAX_SHRINKING * packed)
        if shrunk or self._bytes > MAX_UNPACKED_BYTES or self._files > MAX_FILES:
            raise InputError(
                f"{archive} would unpack to {size / 1e9:,.1f} GB in {len(members):,} files. The "
                f"limits are {MAX_SHRINKING} times an archive's size, and "
                f"{MAX_UNPACKED_BYTES // 10**9} GB or {MAX_FILES:,} files in all. If it is sound, "
                "unpack it yourself."
            )
        if size > shutil.disk_usage(self._scratch).free:
            raise InputError(f"{archive} needs {size / 1e9:,.1f} GB to unpack. Free some space.")


@contextmanager
def unpacking(workspace: Workspace) -> Iterator[Unpacked]:
    """What was unpacked holds patients' details, and is deleted afterwards."""
    with ExitStack() as cleanup:
        unpacked = Unpacked(workspace, cleanup)
        try:
            yield unpacked
        except InputError as error:
            raise InputError(unpacked.as_given(str(error))) from error


def _inside(member: zipfile.ZipInfo, archive: Path) -> PurePosixPath:
    name = PureWindowsPath(member.filename)  # which takes either slash
    if name.anchor or ".." in name.parts or ":" in member.filename[:2]:
        raise InputError(
            f"{archive} holds '{member.filename}', which would lie outside the archive's own "
            "folder. Export it again."
        )
    return PurePosixPath(*name.parts)
