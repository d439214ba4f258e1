import json
import re
import shutil
from pathlib import Path

import grimp
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from ruamel.yaml import YAML

from tests.own_models import SMALL
from tests.running import PATIENT, REPOSITORY, runs_in, slice_of, store_of, succeed, write_cohort
from tests.scans import grid, save_nifti
from tumorlab.models.registry import ARCHITECTURES


def repro(*arguments):
    """The stages that ran, other than the fetches, which always do."""
    ran = re.findall(r"Running stage '(.+)'", succeed("dvc", "repro", *arguments))
    return {stage for stage in ran if not stage.startswith("fetch")}


def shrink(experiment, model="orbital-cnn", **data):
    yaml = YAML()
    params = yaml.load(Path("params.yaml"))
    params["defaults"]["pool"]["size"] = 96
    params[experiment]["data"].update(data)
    params[experiment]["training"].update(models=[model], epochs=1)
    params[experiment]["pool"]["per_class"] = 20
    params[experiment]["split"]["folds"] = 1
    params["defaults"]["tuning"].update(trials=2, inner_folds=1, space={"batch_size": [8]})
    yaml.dump(params, Path("params.yaml"))


@pytest.mark.slow
def test_the_pipeline_reruns_what_a_change_affects_and_its_data_travels(clone, tmp_path):
    pinned = Path("data.dvc").read_text()
    shrink("orbital", max_groups=6, sequences=["t1"])
    succeed("dvc", "repro", "fetch@orbital")
    assert Path("data.dvc").read_text() == pinned

    own = write_cohort(clone / "data/raw/mine")
    Path("mine.py").write_text(SMALL)
    shrink("brain", "mine.py:build", source="data/raw/mine")
    assert len(repro()) == 5
    assert Path("data.dvc").read_text() != pinned
    assert "orbital-t1-orbital-cnn-synthetic" in succeed("dvc", "metrics", "show", "--json")
    assert "brain-mine" in succeed("dvc", "plots", "show", "--json")
    traced = pd.read_csv("data/oversampled/brain/pool.csv")
    assert {"image", "variant", "filters"} <= set(traced)
    derived = [
        f
        for name in ("results", "data/oversampled", "data/manifests")
        for f in Path(name).rglob("*")
    ]
    for file in (*filter(Path.is_file, derived), Path("dvc.lock"), Path("data.dvc")):
        assert PATIENT.format(0)[:-3].encode() not in file.read_bytes(), file

    with Path("src/tumorlab/architectures/vgg16.py").open("a") as unused:
        unused.write("# changed\n")
    assert repro() == set()
    Path("mine.py").write_text(SMALL.replace("(8,", "(4,"))
    assert repro() == {"experiment@brain", "compare"}
    Image.fromarray(slice_of(9000, "normal")).save(next(own.rglob("*.png")))
    assert repro() == {"prepare@brain", "experiment@brain", "compare"}

    succeed("dvc", "remote", "add", "--default", "local", tmp_path / "remote")
    succeed("dvc", "push")
    for folder in ("data", ".dvc/cache"):
        shutil.rmtree(folder)
    succeed("dvc", "pull")
    assert len(list(own.rglob("*.png"))) == 32

    output = succeed("dvc", "exp", "run", "-S", "orbital.training.learning_rate=0.0005")
    assert re.findall(r"Running stage '(?!fetch)(.+)'", output) == ["experiment@orbital", "compare"]
    result = json.loads(Path("results/orbital/t1-orbital-cnn/result.json").read_text())
    assert result["about"]["settings"]["training.learning_rate"] == 0.0005
    assert len(runs_in(store_of(clone))) == 10

    assert repro("tuning/dvc.yaml:tune@brain") == {"tuning/dvc.yaml:tune@brain"}
    assert len(pd.read_csv("results/tuning/brain/studies/mine/trials.csv")) == 2
    assert (
        PATIENT.format(0)[:-3] not in Path("results/tuning/brain/mine-tuned/split.csv").read_text()
    )


@pytest.mark.slow
def test_ones_own_experiment_is_a_stage_and_is_scored_on_an_outside_cohort(clone):
    for place, first in (("mine", 0), ("other", 8)):
        for number in range(first, first + 8):
            for name in ("t1", "flair") if place == "mine" else ("flair",):
                volume = np.dstack(
                    [slice_of(10 * number + k + len(name) * 999, "normal") for k in range(3)]
                )
                save_nifti(
                    Path("data/raw", place, PATIENT.format(number), f"{name}.nii"), volume, grid()
                )
    rows = [f"{PATIENT.format(n)},{('mutant', 'wildtype')[n % 2]}" for n in range(16)]
    Path("PLANTED.csv").write_text("\n".join(["patient,idh", *rows]))
    params = YAML().load(Path("params.yaml"))
    data = {"source": "data/raw/mine", "labels": "PLANTED.csv", "target": "idh", "slices": "all"}
    params["glioma"] = {"based_on": "brain", "data": data | {"positive": "wildtype"}}
    params["glioma"] |= {"models": "orbital-cnn", "epochs": 1, "size": 96, "folds": 2}
    YAML().dump(params, Path("params.yaml"))
    assert "once dvc.experiments" in " ".join(succeed("dvc", "repro", "fetch@orbital").split())

    params["dvc"] = {"experiments": ["glioma"], "outside": {}}
    YAML().dump(params, Path("params.yaml"))
    assert repro() == {"prepare@glioma", "experiment@glioma", "compare"}
    about = json.loads(Path("results/glioma/t1-orbital-cnn/result.json").read_text())["about"]
    assert (about["departures"], about["settings"]["pool.crop"]) == ({}, "canny")
    params["dvc"]["outside"] = {"glioma": {"source": "data/raw/other", "labels": "PLANTED.csv"}}
    YAML().dump(params, Path("params.yaml"))
    assert repro() == {"outside@glioma", "compare"}
    metrics = json.loads(Path("results/comparison/metrics.json").read_text())
    assert [name for name in metrics if name.startswith("glioma-outside-flair-orbital-cnn")]
    assert len(metrics) == 3
    assert len(pd.read_csv("results/outside/glioma/flair-orbital-cnn/predictions.csv")) == 24
    for file in filter(Path.is_file, [*Path("results").rglob("*"), Path("mlflow.db")]):
        assert b"PLANTED" not in file.read_bytes(), file
        assert PATIENT.format(0)[:-3].encode() not in file.read_bytes(), file


@pytest.mark.parametrize(
    ("file", "stage"),
    [("dvc.yaml", name) for name in ("prepare", "experiment", "compare")]
    + [("tuning/dvc.yaml", "tune")],
)
def test_a_stage_depends_on_all_that_it_imports(file, stage):
    """Each model's own code is in a manifest instead, so that only its users rerun."""
    entry = YAML().load(REPOSITORY / file)["stages"][stage]
    deps = [dep for dep in entry.get("do", entry)["deps"] if dep.startswith("src/")]
    covered = tuple(
        f"{dep.removeprefix('src/').removesuffix('.py').replace('/', '.')}." for dep in deps
    )
    workflow = f"tumorlab.workflows.{stage}"
    imported = grimp.build_graph("tumorlab", cache_dir=None).find_upstream_modules(workflow)
    assert [name for name in (workflow, *imported) if not f"{name}.".startswith(covered)] == []


def test_every_architectures_code_is_in_its_manifest():
    graph = grimp.build_graph("tumorlab", cache_dir=None)
    for each in ARCHITECTURES.values():
        imported = graph.find_upstream_modules(f"tumorlab.architectures.{each.module}")
        helpers = {name.rpartition(".")[2] for name in imported if ".architectures." in name}
        assert helpers == set(each.helpers)
