"""A report across runs, from the MLflow store or from results folders."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_curve

from tumorlab.common.errors import InputError
from tumorlab.common.files import PARTIAL, write_csv, write_json
from tumorlab.ownership import check_out, publishing, purposes
from tumorlab.reporting.report import write_report
from tumorlab.reporting.tables import Table
from tumorlab.results.result import RESULT_FILE, Result

_MOST_FROM_STORE = 40
_DVC_METRICS = ("accuracy", "balanced_accuracy", "roc_auc", "train_seconds")


def report_on(sources: Sequence[str], out: Path) -> list[Table]:
    with tempfile.TemporaryDirectory() as scratch:
        results = [each for source in sources or [""] for each in _results(source, Path(scratch))]
        if not results:
            raise InputError("There is no finished run to report on. Train a model first.")
        check_out(out, purposes.REPORT)
        with publishing(out, purposes.REPORT) as draft:
            return write_report(draft, "tumorlab runs", _distinct(results))


def compare_for_dvc(folders: Sequence[Path], out: Path) -> list[Table]:
    """The report, with the files that `dvc metrics` and `dvc plots` read."""
    results = [result for folder in folders for result in _in_folder(folder)]
    named = {"-".join([each.about["experiment"], each.name, *each.marks]): each for each in results}
    metrics = {
        name: {key: result.metrics[key] for key in _DVC_METRICS} for name, result in named.items()
    }
    write_json(out / "metrics.json", metrics)
    curves, rocs = [], []
    for name, result in named.items():
        means = result.mean_history.validation_loss
        curves.append(means.reset_index().assign(model=name))
        scored = result.scored
        false, true, _ = roc_curve(scored.labels == 1, scored.probabilities[:, 1])
        rocs.append(pd.DataFrame({"false_positives": false, "sensitivity": true, "model": name}))
    write_csv(out / "curves.csv", pd.concat(curves))
    write_csv(out / "roc.csv", pd.concat(rocs))
    return write_report(out, "tumorlab experiments", _distinct(results))


def _results(source: str, scratch: Path) -> list[Result]:
    if source and Path(source).is_dir():
        return _in_folder(Path(source))

    from tumorlab.tracking.results import download_result, result_runs

    run_ids = result_runs(source or None)[: None if source else _MOST_FROM_STORE]
    if source and not run_ids:
        raise InputError(f"Run {source} has no finished result. Choose another in `tumorlab ui`.")
    return [download_result(run_id, scratch) for run_id in reversed(run_ids)]


def _in_folder(folder: Path) -> list[Result]:
    files = sorted(file for file in folder.rglob(RESULT_FILE) if PARTIAL not in str(file))
    if not files:
        raise InputError(f"{folder} holds no results. Give a folder that --out wrote.")
    return [Result.read(file.parent) for file in files]


def _distinct(results: Sequence[Result]) -> list[Result]:
    """One result per configuration, under names that tell them apart."""
    kept = list({result.about["configuration"]: result for result in results}.values())
    titles = Counter((result.about["split_key"], result.name) for result in kept)
    return [
        replace(each, about=each.about | {"name": f"{each.name} {each.about['configuration'][:6]}"})
        if titles[each.about["split_key"], each.name] > 1
        else each
        for each in kept
    ]
