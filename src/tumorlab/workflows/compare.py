"""DVC's last stage: a report, with the files that `dvc metrics` and `dvc plots` read."""

from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_curve

from tumorlab.common.files import write_csv, write_json
from tumorlab.reporting.report import write_report
from tumorlab.reporting.tables import Table
from tumorlab.results.collecting import distinct, results_in
from tumorlab.settings.pipeline import Pipeline

_DVC_METRICS = ("accuracy", "balanced_accuracy", "roc_auc", "train_seconds")


def compare_for_dvc(pipeline: Pipeline, folder: Path, out: Path) -> list[Table]:
    places = {name: folder / name for name in pipeline.experiments}
    places |= {f"{name}-outside": folder / "outside" / name for name in pipeline.outside}
    named = {
        "-".join([name, each.name, *each.marks]): each
        for name, place in places.items()
        for each in results_in(place)
    }
    metrics = {
        name: {key: result.metrics[key] for key in _DVC_METRICS if key in result.metrics}
        for name, result in named.items()
    }
    write_json(out / "metrics.json", metrics)
    curves, rocs = [], []
    for name, result in named.items():
        if not result.history.empty:
            curves.append(result.mean_history.validation_loss.reset_index().assign(model=name))
        scored = result.scored
        false, true, _ = roc_curve(scored.labels == 1, scored.probabilities[:, 1])
        rocs.append(pd.DataFrame({"false_positives": false, "sensitivity": true, "model": name}))
    write_csv(out / "curves.csv", pd.concat(curves))
    write_csv(out / "roc.csv", pd.concat(rocs))
    return write_report(
        out, "tumorlab experiments", distinct(list(named.values())), for_a_paper=True
    )
