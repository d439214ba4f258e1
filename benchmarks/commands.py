"""Every command through each interface, on fresh phantoms and on ten times as many.

    ./run python benchmarks/commands.py [--images N]

Training is cut to one epoch of a small network, so that what surrounds it shows. Each interface and
size has a new clone of HEAD, in which the commands run in the order printed.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from ruamel.yaml import YAML
from timing import timed

from tumorlab.datasets.demo import write_demo

REPOSITORY = Path(__file__).resolve().parents[1]
POSITIONAL = ("experiment", "model", "input")


def write_inputs(folder: Path, images: int) -> None:
    sys.path.append(str(REPOSITORY))
    from tests.exports import write_export

    write_demo(folder / "cohort", "brain", seed=11, patients=images)
    write_demo(folder / "outside", "brain", seed=12, patients=images)
    write_export(folder, patients=images // 12, side=256)


def commands(inputs: Path) -> dict[str, dict[str, object]]:
    data = {"data": inputs / "cohort"}
    return {
        "import": {
            "input": inputs / "export",
            "labels": inputs / "patients.csv",
            "slices": "all",
            "out": "imported",
        },
        "audit": data,
        "train": data | {"out": "trained"},
        "orbital": data,
        "brain": data,
        "tune": {"experiment": "train", "trials": 3} | data,
        "reproduce": data,
        "predict": {"model": "trained/orbital-cnn", "input": inputs / "outside"},
        "evaluate": {"model": "trained/orbital-cnn", "data": inputs / "outside"},
        "report": {},
    }


def clone(inputs: Path) -> Path:
    folder = Path(tempfile.mkdtemp(dir=Path.cwd()))
    subprocess.run(["git", "clone", "--quiet", REPOSITORY, folder], check=True)
    yaml = YAML()
    params = yaml.load(folder / "params.yaml")
    params["defaults"]["pool"]["size"] = 96
    params["defaults"]["split"]["folds"] = 1
    params["defaults"]["tuning"].update(inner_folds=1, space={"dropout": {"low": 0, "high": 0.5}})
    for name in ("orbital", "brain", "train"):
        params[name]["training"].update(models=["orbital-cnn"], epochs=1)
        params[name]["data"] = {"source": str(inputs / "cohort")}
    yaml.dump(params, folder / "params.yaml")
    return folder


def runs(inputs: Path) -> Iterator[tuple[str, str, Path, list[object]]]:
    """Each command's name, interface, folder and words."""
    folder = clone(inputs)
    for name, options in commands(inputs).items():
        words = [
            value if key in POSITIONAL else f"--{key}={value}" for key, value in options.items()
        ]
        yield name, "tumorlab", folder, [name, *words]
    picture = next((inputs / "cohort").rglob("*.bmp"))
    yield "preview", "tumorlab", folder, ["preview", picture, "--out", "preview.png"]
    yield "--help", "tumorlab", folder, ["--help"]
    folder = clone(inputs)
    for name, options in commands(inputs).items():
        words = [f"-P{key}={value}" for key, value in options.items()]
        yield name, "mlflow", folder, ["run", ".", "-e", name, *words]
    folder = clone(inputs)
    yield "repro", "dvc", folder, ["repro"]
    yield "repro, nothing to do", "dvc", folder, ["repro"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=200, help="in the smaller cohort")
    small = parser.parse_args().images
    rows = []
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for images in (small, 10 * small):
            inputs = Path(scratch, str(images))
            write_inputs(inputs, images)
            for name, program, folder, words in runs(inputs):
                run = timed(Path(sys.executable).with_name(program), *words, folder=folder)
                rows.append((name, program, images, f"{run.seconds:.1f} s, {run.gigabytes:.1f} GB"))
                print(*rows[-1], sep="\t", file=sys.stderr, flush=True)
    table = pd.DataFrame(rows, columns=["command", "program", "images", "cost"])
    print(table.set_index(["command", "program", "images"]).cost.unstack().to_string())


if __name__ == "__main__":
    main()
