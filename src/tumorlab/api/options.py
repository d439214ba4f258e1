"""The options that several functions share. The CLI makes its own from these: each has its help
beside it, and takes the first of its types on the command line."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypedDict

from tumorlab.common.progress import Listener

PathLike = str | os.PathLike[str]


class Surroundings(TypedDict, total=False):
    workspace: Annotated[
        PathLike | None,
        "The folder for runs, studies and caches. Default: the nearest with a params.yaml, else "
        "the current one.",
    ]
    progress: Annotated[Listener | None, "Hears each `Progress` and `Message`; `print` will do."]
    run_id: Annotated[str | None, "An MLflow run to log into, in place of a new one."]


class CohortOptions(Surroundings, total=False):
    target: Annotated[str | None, "The table's column to predict."]
    patient: Annotated[
        str | None,
        "Where the patient's ID is: column:HEADER, folder:N (1 is the file's own), name:REGEX "
        "(its first group, in the path), or none.",
    ]
    traits: Annotated[
        str | Sequence[str] | None, "Further columns of the table that may be logged, with commas."
    ]
    slices: Annotated[
        str | None, "Learn from chosen slices, not whole scans: mask, all, middle or middle:N."
    ]
    segment: Annotated[
        str | Sequence[str] | None,
        "The segments of a mask that are the lesion: names or numbers with commas, all or none.",
    ]


class DataOptions(CohortOptions, total=False):
    labels: Annotated[str | PathLike | None, "A spreadsheet with a row per patient of --data."]
    positive: Annotated[str | None, "The class that is the disease."]
    prevalence: Annotated[
        float | None, "How common the disease is where the model would be used, from 0 to 1."
    ]
    cohort_name: Annotated[str | None, "What reports and MLflow call the cohort."]
    settings: Annotated[
        Path | PathLike | Mapping[str, Any] | None,
        "Any settings of params.yaml: a YAML file, such as the one that `tune` writes.",
    ]
    out: Annotated[Path | PathLike | None, "Also write the results to this folder."]


class TrainingOptions(DataOptions, total=False):
    protocol: Annotated[str | None, "strict, or the leaky `paper`."]
    model: Annotated[
        str | Sequence[str] | None, "A model's name or FILE.py:FUNCTION, or several with commas."
    ]
    covariates: Annotated[
        str | Sequence[str] | None,
        "Columns such as age,sex for a clinical model, to see whether the images add to it.",
    ]
    hold_out: Annotated[
        str | None, "Patients for an external test, never trained on: site=B,C or year=2021.."
    ]
    folds: Annotated[int | None, "Cross-validation folds; 1 is one split."]
    repeats: Annotated[int | None, "Repeat the folds over this many seeds."]
    epochs: Annotated[int | None, "The most epochs."]
    learning_rate: Annotated[float | None, "Adam's learning rate."]
    dropout: Annotated[float | None, "The dropout rate."]
    seed: Annotated[int | None, "Seeds the split, the weights and the order."]
    control: Annotated[str | None, "shuffled-labels: nothing to learn."]
    quick: Annotated[bool, "A smoke run on a few images."]
    workers: Annotated[int | None, "Tasks to run at once, up to 256."]
    ray: Annotated[str | None, "Run the tasks on the Ray cluster at HOST:PORT."]
