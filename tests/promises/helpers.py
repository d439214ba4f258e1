"""These tests use commands and files alone, as a user does."""

import json
from pathlib import Path

import pandas as pd
from PIL import Image

from tests.running import run, slice_of, store_of, tiny

CNN = ["--model", "orbital-cnn", "--folds", "1"]


def contents(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return {file: file.read_bytes() for file in files if ".tumorlab" not in file.parts}


def save(pixels, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def draw(layout, patients=12, slices=2, root="data"):
    """Returns a row for each image. `layout` can use label, patient (a number) and slice."""
    rows = []
    for patient in range(patients):
        for index in range(slices):
            row = {"label": ("normal", "tumor")[patient % 2], "patient": patient, "slice": index}
            row["path"] = layout(**row) if callable(layout) else layout.format(**row)
            save(slice_of(100 * patient + index, row["label"]), Path(root, row["path"]))
            rows.append(row)
    return pd.DataFrame(rows)


def audited(data="data", *options):
    assert run("audit", "--data", data, "--out", "audit", *options) == 0
    return table("audit/cohort.csv")


def train(data, *options, out="out", epochs=1):
    assert run("train", *tiny(data, epochs), *CNN, *options, "--out", out) == 0


def table(path):
    return pd.read_csv(path, keep_default_na=False)


def first_model():
    """A model of one epoch may be registered as collapsed."""
    return min(store_of(Path.cwd()).search_model_versions(), key=lambda v: v.creation_timestamp)


def result(folder):
    return json.loads(Path(folder, "result.json").read_text())
