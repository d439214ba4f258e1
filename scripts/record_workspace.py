"""Record a small workspace as a release wrote it, for tests/stored.

Run as `./run python scripts/record_workspace.py COMMIT tests/stored/format-N`. To stay small, the
record leaves out caches and pretrained weights, and shrinks the pictures. Each CNN weights file
goes into an archive of its own. Everything else is the release's own bytes.
"""

import base64
import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from PIL import Image

PROJECT = Path(__file__).parents[1]
sys.path.insert(0, str(PROJECT))

from tests.exports import write_export  # noqa: E402
from tests.running import slice_of  # noqa: E402

# The stores record this path. It is deleted afterwards, as if the workspace had been moved.
WORKSPACE = Path("/tmp/first place")
SMALL = "--data cohort --epochs 6 --folds 1 --set size=96 --set batch_size=8"
SMALL += " --set precision=float32"
COMMANDS = [
    "import export --labels patients.csv --slices all --out cohort",
    "import export --labels patients.csv --slices all --out cohort",
    f"train {SMALL} --model orbital-cnn --out cnn",
    f"train {SMALL} --out out",
    f"tune train {SMALL} --trials 2 --set inner_folds=1 --out tuned",
    "audit --data cohort --out audit",
    "report out --out report",
    "predict cnn/t1-orbital-cnn new --out cnn-predictions",
    "predict out/t1-dinov2 new --explain --out predictions",
]
CACHES = ("cohorts", "features", "pools", "locks")
LARGE = 500_000


def exclude_the_last_patient(patient: str) -> None:
    (table,) = WORKSPACE.glob(".tumorlab/imports/*/series.csv")
    lines = table.read_text().splitlines(keepends=True)
    table.write_text(
        "".join(line.replace(",yes,", ",no,") if patient in line else line for line in lines)
    )


def shrunk(content: bytes) -> bytes:
    picture, buffer = Image.open(io.BytesIO(content)), io.BytesIO()
    picture.resize((8, 8)).convert("L").save(buffer, "PNG")
    return buffer.getvalue()


def shrink_pictures() -> None:
    for file in WORKSPACE.rglob("*.png"):
        if file.parent.name != "new":
            file.write_bytes(shrunk(file.read_bytes()))
    for file in WORKSPACE.rglob("*.html"):
        page = re.sub(
            rb"(?<=base64,)[\w+/=]{100,}",
            lambda match: base64.b64encode(shrunk(base64.b64decode(match[0]))),
            file.read_bytes(),
        )
        file.write_bytes(page)


def pack(files: list[Path], archive: Path) -> None:
    with tarfile.open(archive, "w:xz", preset=9) as packed:
        for file in sorted(files, key=lambda file: (file.name, file)):
            entry = tarfile.TarInfo(file.relative_to(WORKSPACE).as_posix())
            entry.size = file.stat().st_size
            packed.addfile(entry, io.BytesIO(file.read_bytes()))


def main(commit: str, target: Path) -> None:
    WORKSPACE.mkdir()
    release = WORKSPACE / ".release"
    archive = subprocess.check_output(["git", "archive", commit], cwd=PROJECT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(release, filter="data")
    export = write_export(WORKSPACE, patients=13, slices=2, side=32)
    for folder in export.folder.glob("*/*/SE[34]"):
        shutil.rmtree(folder)
    (WORKSPACE / "new").mkdir()
    for number, label in enumerate(("normal", "tumor")):
        Image.fromarray(slice_of(number, label)).save(WORKSPACE / "new" / f"{label}.png")
    environment = os.environ | {"PYTHONPATH": str(release / "src"), "LOGNAME": "user"}
    for number, command in enumerate(COMMANDS):
        if number == 1:
            exclude_the_last_patient(max(export.labels))
        words = [sys.executable, "-B", "-m", "tumorlab", *command.split()]
        subprocess.run(words, cwd=WORKSPACE, env=environment, check=True)

    for folder in (release, *(WORKSPACE / ".tumorlab" / name for name in CACHES)):
        shutil.rmtree(folder)
    for trunk in WORKSPACE.rglob("trunk.safetensors"):
        trunk.write_bytes(b"")
    shrink_pictures()
    files = [file for file in WORKSPACE.rglob("*") if file.is_file()]
    large = [f for f in files if f.suffix == ".safetensors" and f.stat().st_size > LARGE]
    target.mkdir(parents=True, exist_ok=True)
    pack(large, target / "cnn-weights.tar.xz")
    pack([file for file in files if file not in large], target / "workspace.tar.xz")
    shutil.rmtree(WORKSPACE)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
