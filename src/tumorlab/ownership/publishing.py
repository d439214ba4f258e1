"""Checking a folder before the work, and putting the work's files into it afterwards."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from tumorlab.common.errors import InputError, listing
from tumorlab.common.files import PARTIAL, digest
from tumorlab.ownership.purposes import Purpose
from tumorlab.ownership.receipts import Receipt, checksum, read_receipt, write_receipt

_MADE_BY_FILE_BROWSERS = ("Thumbs.db", "desktop.ini")


def check_out(folder: Path, purpose: Purpose, inputs: Iterable[Path] = ()) -> None:
    """Refuse a place that cannot be written, or where writing would cost an input or a file."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Give --out a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write to {nearest}. Choose another --out.")
    receipt = read_receipt(folder)
    own = [folder / name for name, (by, _) in receipt.items() if by == purpose.name]
    if purpose.own_folder and not own and (others := _visible(folder)):
        raise InputError(
            f"{folder} holds {others[0].name}, which tumorlab did not write for {purpose.name}. "
            "Choose another --out."
        )
    _refuse_changing(inputs, folder, [*own, *purpose.files_in(folder)])
    _refuse_clashes(folder, purpose, receipt, purpose.files_in(folder))


def owned_files(folder: Path, purpose: Purpose) -> list[str]:
    """The paths from `folder` of what was written there for this purpose, edited since or not."""
    return [name for name, (by, _) in read_receipt(folder).items() if by == purpose.name]


@contextmanager
def publishing(folder: Path, purpose: Purpose) -> Iterator[Path]:
    """Yield an empty folder, whose files then take the place of this purpose's earlier ones."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=folder, prefix=PARTIAL) as draft:
            yield Path(draft)
            lock = f"tumorlab-{digest(str(Path.home()))}.lock"
            with FileLock(Path(tempfile.gettempdir(), lock)):
                _exchange(Path(draft), folder, purpose)
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def publish(source: Path, folder: Path, purpose: Purpose) -> None:
    with publishing(folder, purpose) as draft:
        shutil.copytree(source, draft, dirs_exist_ok=True)


def _exchange(draft: Path, folder: Path, purpose: Purpose) -> None:
    new = {
        file.relative_to(draft).as_posix(): (purpose.name, checksum(file))
        for file in draft.rglob("*")
        if file.is_file()
    }
    receipt = read_receipt(folder)
    _refuse_clashes(folder, purpose, receipt, [folder / name for name in new])
    # All the old files go first, so that a crash cannot leave a model of old and new folds.
    for name, (by, known) in receipt.items():
        file = folder / name
        if by == purpose.name and file.is_file() and (name in new or checksum(file) == known):
            file.unlink()
            _remove_empty(file.parent, folder)
    others = {name: entry for name, entry in receipt.items() if entry[0] != purpose.name}
    write_receipt(folder, others | new)
    for name in new:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(draft / name, folder / name)


def _refuse_changing(inputs: Iterable[Path], folder: Path, replaced: Sequence[Path]) -> None:
    target = folder.resolve()
    affected = {place for file in replaced for place in (file.resolve(), *file.resolve().parents)}
    for given in inputs:
        real = given.resolve()
        if target.is_relative_to(real):
            raise InputError(
                f"tumorlab would write to {folder}, inside the data folder {given}. "
                "Choose another --out."
            )
        if real in affected:
            raise InputError(f"{given} is an input, and would be replaced. Choose another --out.")


def _refuse_clashes(
    folder: Path, purpose: Purpose, receipt: Receipt, files: Sequence[Path]
) -> None:
    clashes = []
    for file in filter(os.path.lexists, files):
        by, known = receipt.get(file.relative_to(folder).as_posix(), ("", ""))
        if not by or not file.is_file():
            clashes.append(f"{file}: was edited, or tumorlab did not write it")
        elif by != purpose.name:
            clashes.append(f"{file}: belongs to {by}")
        elif checksum(file) != known:
            clashes.append(f"{file}: was edited")
    needed = {Path(pattern).parent for pattern in purpose.patterns}
    needed |= {file.parent.relative_to(folder) for file in files}
    clashes += [f"{folder / name}: is a file" for name in needed if (folder / name).is_file()]
    if clashes:
        raise InputError(
            f"Writing to {folder} would replace these files. Choose another --out, or move them "
            f"away:{listing(clashes)}"
        )


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.name not in _MADE_BY_FILE_BROWSERS)


def _remove_empty(inner: Path, folder: Path) -> None:
    with suppress(OSError):
        while inner != folder:
            inner.rmdir()
            inner = inner.parent
