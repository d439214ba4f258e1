"""DVC's last stage: a report, with the files that `dvc metrics` and `dvc plots` read."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_curve

from tumorlab.common.files import write_csv, write_json
from tumorlab.reporting.report import write_report
from tumorlab.reporting.tables import Table
from tumorlab.results.collecting import distinct, results_in

_DVC_METRICS = ("accuracy", "balanced_accuracy", "roc_auc", "train_seconds")


def compare_for_dvc(folders: Sequence[Path], out: Path) -> list[Table]:
    results = [result for folder in folders for result in results_in(folder)]
    named = {"-".join([each.about.experiment, each.name, *each.marks]): each for each in results}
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
    return write_report(out, "tumorlab experiments", distinct(results))
