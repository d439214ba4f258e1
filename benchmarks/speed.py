"""tumorlab beside stock Keras and tuned PyTorch, in turn, on the same images, batch and epochs.

    ./run python benchmarks/speed.py [--brain D] [--orbital D] [--torch PYTHON] [--only ROW...]
        [--cohort D --release SRC] [--precision bfloat16]

Every tumorlab command starts in an empty workspace, so its caches are cold. Needs Linux or macOS,
a quiet machine, and about half an hour on two cores.
"""

import argparse
import contextlib
import json
import os
import shutil
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
from timing import Timed, ours, timed

from tumorlab.common.workspace import Workspace
from tumorlab.datasets.sources import locate
from tumorlab.experiments.design import lay_out
from tumorlab.experiments.split import PARTS
from tumorlab.inputs.prepared import prepare
from tumorlab.reading import find_scans
from tumorlab.settings.loading import load_settings

HERE = Path(__file__).resolve().parent
ROWS = ("epochs", "four-models", "cross-validation", "study", "dinov2")
# Keeps freed memory in the process, which spares PyTorch a page fault per activation.
TUNED_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**32)}


def peer(job: dict, python: str = sys.executable, script: str = "stock_keras.py") -> Timed:
    Path("job.json").write_text(json.dumps(job))
    variables = TUNED_ALLOCATOR if "torch" in script else {}
    return timed(python, HERE / script, Path("job.json").resolve(), **variables)


def epochs_of(run: Timed) -> list[list[float]]:
    return json.loads(run.output.splitlines()[-1])


def show(work: str, unit: str, theirs: float, mine: float, peer_name: str = "stock") -> None:
    ratio = mine / theirs if unit == "img/s" else theirs / mine
    figures = f"{peer_name} {theirs:.4g} {unit}, tumorlab {mine:.4g} {unit}"
    print(f"{work:<46} {ratio:5.2f}×   {figures}", flush=True)


class Workload:
    """One experiment's settings, as tumorlab's options and as a job for the peers."""

    def __init__(self, experiment: str, data: Path, **changes: object) -> None:
        changes = {"folds": 1, "patience": None} | changes
        settings = load_settings(experiment, {"source": str(data)} | changes)
        design = lay_out(prepare(settings, Workspace.find()))
        first = design.arms[0]
        changes |= {"sequences": first.sequence} if first.sequence else {}
        assignments = " ".join(f"{key}={json.dumps(value)}" for key, value in changes.items())
        self.command = [experiment, "--data", data, "--set", assignments, "--out", "out"]
        self.images = len(design.rows(first, design.folds[0], "train"))
        self.job = {
            "batch_size": settings.training.batch_size,
            "augmentation": settings.augmentation.model_dump(),
            "test": True,
            "runs": [],
        }
        for fold in design.folds:
            arrays = {}
            for part in PARTS:
                rows = design.rows(first, fold, part)
                images = design.pool.images[rows.slot.to_numpy()]
                arrays[part] = np.broadcast_to(images, (*images.shape[:3], 3))
                arrays[f"{part}_labels"] = rows.label.map(design.prepared.cohort.classes.index)
            file = Path(tempfile.mkdtemp(dir=Path.cwd()), "arrays.npz")
            np.savez(file, **arrays)
            self.job["runs"] += [
                {"model": model, "epochs": settings.training.epochs, "arrays": str(file)}
                for model in settings.training.models
            ]

    def speed(self, run: Timed) -> float:
        """A peer's images per second over whole epochs after the first."""
        return self.images / np.mean(epochs_of(run)[0][1:])


def whole_epochs(name: str, work: Workload, torch: str | None, precision: str) -> str:
    """Returns the faster of stock Keras's two ways to feed images."""
    stock = {way: peer(work.job | {"input": way}) for way in ("generator", "tf.data")}
    faster = max(stock, key=lambda way: work.speed(stock[way]))
    run = ours(*work.command)
    metrics = json.loads(next(run.folder.glob("out/*/metrics.json")).read_text())
    speed = metrics["train_images_per_second"]
    show(name, "img/s", work.speed(stock[faster]), speed, faster)
    show(f"{name}, peak memory", "GB", stock[faster].gigabytes, run.gigabytes, faster)
    if torch:
        theirs = work.speed(peer(work.job | {"precision": precision}, torch, "tuned_pytorch.py"))
        show(name, "img/s", theirs, speed, f"PyTorch in {precision}")
    return faster


def default_model(data: Path, release: Path | None, torch: str | None, precision: str) -> None:
    """The trunk's conversion counts too, since the machine's own cache starts empty."""
    command = sys.executable, "-m", "tumorlab", "train", "--data", data, "--out", "out"
    weights = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))
    run = timed(*command, XDG_CACHE_HOME=tempfile.mkdtemp(dir=Path.cwd()), HF_HOME=weights)
    if release:
        earlier = timed(*command, "--set", f"precision={precision}", PYTHONPATH=str(release))
        show("train with dinov2", "s", earlier.seconds, run.seconds, f"the release in {precision}")
    if torch:
        folder = copies_of(data, 500)
        theirs = peer({"predict": str(folder)}, torch, "pytorch_dinov2.py")
        mine = ours("predict", run.folder / "out/dinov2", folder, "--out", "out")
        show("predict, dinov2, 500 files", "s", theirs.seconds, mine.seconds, "PyTorch")


def whole_command(name: str, work: Workload, feed: str) -> tuple[Timed, Timed]:
    stock, run = peer(work.job | {"input": feed}), ours(*work.command)
    show(name, "s", stock.seconds, run.seconds)
    show(f"{name}, peak memory", "GB", stock.gigabytes, run.gigabytes)
    return stock, run


def study(work: Workload, feed: str) -> None:
    """Stock Keras runs the study's three shortest trials, and is scaled by trials and epochs."""
    run = ours("tune", *work.command, "--trials", 30)
    trials = pd.read_csv(next(run.folder.glob("out/studies/*/trials.csv")))
    runs = [work.job["runs"][0] | {"epochs": int(count)} for count in trials.epochs.nsmallest(3)]
    stock = peer(work.job | {"input": feed, "runs": runs, "test": False})
    epoch = np.mean([seconds for fit in epochs_of(stock) for seconds in fit[1:]])
    start = np.mean([fit[0] for fit in epochs_of(stock)]) - epoch
    for name, epochs in (("no pruning", trials.epochs), ("our pruning", trials.epochs_trained)):
        scaled = len(trials) * start + epochs.sum() * epoch
        show(f"30-trial study, stock with {name}", "s", scaled, run.seconds)


def copies_of(data: Path, count: int) -> Path:
    folder = Path(tempfile.mkdtemp(dir=Path.cwd()))
    for number, scan in enumerate(islice(cycle(find_scans([data]).scans), count)):
        shutil.copy(scan.name, folder / f"{number}{scan.name.suffix.lower()}")
    return folder


def predict(data: Path, stock_model: Path, our_model: Path) -> None:
    folder = copies_of(data, 2000)
    stock = peer({"predict": str(folder), "model": str(stock_model)})
    run = ours("predict", our_model, folder, "--out", "out")
    show("predict, ResNet-50, 2,000 files", "s", stock.seconds, run.seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brain", default="demo", help="a folder of PNG, JPEG or BMP, or a name")
    parser.add_argument("--orbital", default="demo")
    parser.add_argument("--cohort", help="the same, for dinov2. Default: that of --brain")
    parser.add_argument("--torch", help="a Python that has torch, transformers and OpenCV")
    parser.add_argument("--release", type=Path, help="the src folder of an earlier release")
    parser.add_argument("--precision", default="float32", help="of PyTorch's CNNs and the release")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=ROWS)
    options = parser.parse_args()
    brain, orbital, cohort = (
        locate(source, kind, Workspace.find()).resolve()
        for source, kind in (
            (options.brain, "brain"),
            (options.orbital, "orbital"),
            (options.cohort or options.brain, "brain"),
        )
    )
    torch = options.torch and os.path.abspath(options.torch)  # noqa: PTH100 a venv's is a link
    release, precision = options.release and options.release.resolve(), options.precision
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        feed = "generator"  # unless the `epochs` rows find the other way faster
        if "epochs" in options.only:
            whole_epochs("orbital CNN", Workload("orbital", orbital, epochs=3), torch, precision)
            small = Workload("brain", brain, models="brain-cnn", epochs=5)
            feed = whole_epochs("brain CNN", small, torch, precision)
        if "dinov2" in options.only:
            default_model(cohort, release, torch, precision)
        if "four-models" in options.only:
            whole_command("four models, one split", Workload("brain", brain), feed)
        if "cross-validation" in options.only:
            folds = Workload("brain", brain, models="resnet50", folds=5)
            stock, run = whole_command("ResNet-50, five folds", folds, feed)
            predict(brain, stock.folder / "resnet50.keras", run.folder / "out/resnet50")
        if "study" in options.only:
            study(Workload("brain", brain, models="resnet50"), feed)


if __name__ == "__main__":
    main()
