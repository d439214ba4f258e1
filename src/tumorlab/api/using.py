"""Functions that use what was trained. `model` is a result's `model`, a folder or an MLflow URI."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from tumorlab.api.calling import (
    command,
    notifier_of,
    optional_path,
    session_of,
    settings_of,
    workspace_of,
)
from tumorlab.api.options import DataOptions, PathLike, Surroundings
from tumorlab.api.results import Predictions, Run

if TYPE_CHECKING:
    import pandas as pd

    from tumorlab.reporting.tables import Table


@command
def evaluate(
    model: PathLike,
    data: PathLike,
    *,
    other_hospital: bool = False,
    **options: Unpack[DataOptions],
) -> Run:
    """Score a saved model on an outside cohort.

    With `other_hospital`, patient IDs that equal the model's own are different people.

    >>> tumorlab.evaluate("out/resnet50", "other-cohort").best.metrics["images"]
    12
    """
    settings = settings_of("train", data, options)

    from tumorlab.workflows.evaluate import evaluate

    with session_of(options) as session:
        outcome = evaluate(os.fspath(model), settings, session, match_patients=not other_hospital)
        return Run.of(outcome, session.out)


@command
def predict(
    model: PathLike,
    inputs: PathLike | Sequence[PathLike],
    *,
    explain: bool = False,
    outline: bool = False,
    sequence: str | None = None,
    covariates: Mapping[str, Any] | str | None = None,
    labels: PathLike | None = None,
    out: PathLike | None = None,
    **options: Unpack[Surroundings],
) -> "pd.DataFrame":
    """A row for each case in these files, folders, DICOM series or volumes or, from a model of
    slices, for each slice.

    Where `predicted` is missing, `note` says why. `explain` writes a page for each case, and
    `outline` a mask of its lesion. `sequence` says what the files are, where their tags or names
    mislead. An unreadable file is an `InputError`; `predict_all` goes on without it.

    A `-clinical` model also needs one patient's `covariates`, such as `{"age": 61}`, or as `labels`
    a table with a row for each.

    >>> tumorlab.predict("out/resnet50", ["new-scans"])[["path", "predicted"]]
                  path predicted
    0  new-scans/a.png     tumor
    """
    found = predict_all(
        model,
        inputs,
        explain=explain,
        outline=outline,
        sequence=sequence,
        covariates=covariates,
        labels=labels,
        out=out,
        **options,
    )
    found.raise_if_unreadable()
    return found.patients if found.by_case else found.slices


@command
def predict_all(
    model: PathLike,
    inputs: PathLike | Sequence[PathLike],
    *,
    explain: bool = False,
    outline: bool = False,
    sequence: str | None = None,
    covariates: Mapping[str, Any] | str | None = None,
    labels: PathLike | None = None,
    out: PathLike | None = None,
    **options: Unpack[Surroundings],
) -> Predictions:
    """As `predict`, with the rows of both slices and patients, and with the unreadable files.

    >>> found = tumorlab.predict_all("out/resnet50", ["new-scans", "absent.png"])
    >>> found.patients.case.tolist(), len(found.unreadable)
    (['new-scans/a.png'], 1)
    """
    from tumorlab.workflows.predict import predict

    places = optional_path(out), workspace_of(options), notifier_of(options)
    paths = [Path(each).expanduser() for each in _several(inputs)]
    return Predictions(
        *predict(
            os.fspath(model),
            paths,
            *places,
            explain=explain,
            outline=outline,
            sequence=sequence,
            covariates=covariates,
            table=optional_path(labels),
        )
    )


@command
def report(
    runs: PathLike | Sequence[PathLike] = (),
    *,
    out: PathLike = "report",
    **options: Unpack[Surroundings],
) -> list["Table"]:
    """Write one page across runs, with paired comparisons where they share test images.

    `runs` are MLflow run IDs or `out` folders; by default the latest runs.

    >>> [table.name for table in tumorlab.report(["out"])]
    ['comparison', 'differences']
    """
    from tumorlab.workflows.report import report_on

    sources = [os.fspath(each) for each in _several(runs)]
    return report_on(sources, Path(out).expanduser(), workspace_of(options))


def _several(given: PathLike | Sequence[PathLike]) -> Sequence[PathLike]:
    return [given] if isinstance(given, str | os.PathLike) else given
