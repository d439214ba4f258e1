import json
import re
import shutil
from pathlib import Path

import pandas as pd
from PIL import Image
from ruamel.yaml import YAML

from tests.running import PATIENT, runs_in, slice_of, store_of, succeed, write_cohort


def repro(*arguments):
    """The stages that ran, other than the fetches, which always do."""
    ran = re.findall(r"Running stage '(.+)'", succeed("dvc", "repro", *arguments))
    return {stage for stage in ran if not stage.startswith("fetch")}


def shrink(experiment, **data):
    yaml = YAML()
    params = yaml.load(Path("params.yaml"))
    params["defaults"]["pool"]["size"] = 96
    params[experiment]["data"].update(data)
    params[experiment]["training"].update(models=["orbital-cnn"], epochs=1)
    params[experiment]["pool"]["per_class"] = 20
    params[experiment]["split"]["folds"] = 1
    params["defaults"]["tuning"].update(trials=2, inner_folds=1, space={"dropout": [0.1]})
    yaml.dump(params, Path("params.yaml"))


def test_the_pipeline_reruns_what_a_change_affects_and_its_data_travels(clone, tmp_path):
    pinned = Path("data.dvc").read_text()
    shrink("orbital", max_groups=6, sequences=["t1"])
    succeed("dvc", "repro", "fetch@orbital")
    assert Path("data.dvc").read_text() == pinned

    own = write_cohort(clone / "data/raw/mine")
    shrink("brain", source="data/raw/mine")
    assert len(repro()) == 5
    assert Path("data.dvc").read_text() != pinned
    assert "orbital-t1-orbital-cnn-synthetic" in succeed("dvc", "metrics", "show", "--json")
    assert "brain-orbital-cnn" in succeed("dvc", "plots", "show", "--json")
    traced = pd.read_csv("data/oversampled/brain/pool.csv")
    assert {"image", "variant", "filters"} <= set(traced)
    derived = [
        f
        for name in ("results", "data/oversampled", "data/manifests")
        for f in Path(name).rglob("*")
    ]
    for file in (*filter(Path.is_file, derived), Path("dvc.lock"), Path("data.dvc")):
        assert PATIENT.format(0)[:-3].encode() not in file.read_bytes(), file

    with Path("src/tumorlab/models/vgg16.py").open("a") as unused:
        unused.write("# changed\n")
    assert repro() == set()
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
    assert len(runs_in(store_of(clone))) == 8

    assert repro("tuning/dvc.yaml:tune@brain") == {"tuning/dvc.yaml:tune@brain"}
    assert len(pd.read_csv("results/tuning/brain/studies/orbital-cnn/trials.csv")) == 2
    assert (
        PATIENT.format(0)[:-3]
        not in Path("results/tuning/brain/orbital-cnn-tuned/split.csv").read_text()
    )
