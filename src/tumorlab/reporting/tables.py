"""Results as tables of text, written once for the terminal, HTML, CSV, LaTeX and MLflow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from tumorlab.common.files import write_csv
from tumorlab.reporting.latex import latex_table
from tumorlab.results.result import Result, with_caveats

HEADINGS = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "recall": "Recall (sensitivity)",
    "specificity": "Specificity",
    "f1": "F1",
    "roc_auc": "ROC-AUC",
    "roc_auc_within_folds": "ROC-AUC, mean within folds",
    "ppv": "PPV at the stated prevalence",
    "npv": "NPV at the stated prevalence",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
}
_PREDICTIVE_VALUES = ("ppv", "npv")


@dataclass(frozen=True)
class Table:
    """The terminal leaves out the columns in `details`."""

    name: str
    caption: str
    rows: list[dict[str, str]]
    details: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))

    @property
    def cells(self) -> list[list[str]]:
        return [[row.get(column, "") for column in self.columns] for row in self.rows]

    @property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.cells, columns=self.columns)

    def write(self, folder: Path) -> None:
        write_csv(folder / f"{self.name}.csv", self.frame)
        text = latex_table(self.caption, self.columns, self.cells)
        (folder / f"{self.name}.tex").write_text(text, encoding="utf-8")


def estimate(metrics: Mapping[str, Any], name: str) -> str:
    return with_interval(metrics.get(name), metrics["intervals"].get(name))


def with_interval(value: float | None, interval: Sequence[float] | None) -> str:
    if value is None:
        return "undefined"
    if interval is None:
        return f"{_number(value, 3)} (no interval)"
    joint = " to " if interval[0] < 0 else "–"
    return f"{_number(value, 3)} ({_number(interval[0], 2)}{joint}{_number(interval[1], 2)})"


def correct(metrics: Mapping[str, Any]) -> str:
    return f"{metrics['correct']} of {metrics['images']}"


def training_time(result: Result) -> str:
    if "train_seconds" not in result.metrics:
        return ""
    cached = result.metrics["train_cached_share"]
    return f"{result.metrics['train_seconds']:.0f} s" + (f", {cached:.0%} cached" if cached else "")


def published_value(result: Result, metric: str) -> str:
    value = result.about.published.metric(metric) if result.about.published else None
    return "" if value is None else f"{value:.2f}"


def published_caveat(results: Sequence[Result]) -> str:
    """What must stand beside a published figure, or nothing if none is shown."""
    papers = {each.citation: each.data for r in results if (each := r.about.published)}
    return " ".join(
        f"Published figures ({citation}) are on {data}, split by image with a tiny test set, and "
        "are inflated by that leak."
        for citation, data in papers.items()
    )


def _test_set(result: Result) -> str:
    about = result.about
    return f"external ({about.held_out})" if about.held_out else "internal"


def overview(results: Sequence[Result], name: str = "comparison") -> Table:
    rows, has_external = [], any(result.about.held_out for result in results)
    for result in sorted(results, key=lambda result: result.about.held_out):
        metrics, row = result.metrics, {"Model": result.title}
        if has_external:
            row["Test set"] = _test_set(result)
        row["Correct"] = correct(metrics)
        row["Accuracy"] = estimate(metrics, "accuracy")
        row["Majority class"] = f"{metrics['majority_accuracy']:.3f}"
        row |= {HEADINGS[key]: estimate(metrics, key) for key in ("balanced_accuracy", "roc_auc")}
        if (outlines := metrics.get("outlines")) and outlines["lesions"]:
            row["Dice"] = estimate(outlines, "dice")
        if time := training_time(result):
            row["Training"] = time
        if published := published_value(result, "accuracy"):
            row["Published accuracy"] = published
        if result.caveat:
            row["Caveat"] = result.caveat.partition(":")[0]
        rows.append(row)
    caption = f"Test {results[0].about.unit}s, with 95% intervals. {published_caveat(results)}"
    return Table(name, caption.strip(), rows, details=("Caveat", "Test set"))


def differences(comparisons: Sequence[Mapping[str, Any]], name: str, caption: str) -> Table:
    rows = [
        {
            "First − second": f"{row['first']} − {row['second']}",
            "Metric": HEADINGS[row["metric"]],
            "Difference": with_interval(row["difference"], row["interval"]),
            "p": p_value(row["p_value"]),
            "p, Holm": p_value(row["p_adjusted"]),
            "Groups": str(row["groups"]),
        }
        for row in comparisons
    ]
    return Table(name, caption, rows, details=("p", "Groups"))


def tables_of(result: Result) -> list[Table]:
    """All that is tabulated about one result. Tables without rows are left out."""
    about, metrics = result.about, result.metrics
    units = f"{about.unit}s"
    tables = {
        "metrics": _metrics(result),
        "outlines": (f"Outlines of the test {units}, with 95% intervals.", _outlines(result)),
        "classes": (
            "Each class against the others.",
            [
                {"Class": name, units.capitalize(): str(scores["images"])} | _estimates(scores)
                for name, scores in metrics["per_class"].items()
            ],
        ),
        "flow": (
            "From files to splits.",
            [{"Step": step, "Count": count} for step, count in about.flow],
        ),
        "odds-ratios": _odds_ratios(result),
        "subgroups": (
            f"Test {units} by subgroup.",
            [
                {
                    "Trait": row["trait"],
                    "Level": row["level"],
                    units.capitalize(): str(row["images"]),
                }
                | _estimates(row)
                for row in metrics["subgroups"]
            ],
        ),
        "departures": (
            "Departures from the paper.",
            [
                {"Setting": key, "Paper": str(its), "This run": str(ours)}
                for key, (its, ours) in about.departures.items()
            ],
        ),
    }
    return [
        Table(name, with_caveats(f"{result.title}. {caption}", [result]), rows)
        for name, (caption, rows) in tables.items()
        if rows
    ]


def _metrics(result: Result) -> tuple[str, list[dict[str, str]]]:
    metrics = result.metrics
    levels = {f"{result.about.unit.capitalize()}s": metrics}
    if metrics["patient_level"]:
        levels["Patients"] = metrics["patient_level"]
    rows = [
        {"Metric": "Correct"} | {level: correct(scores) for level, scores in levels.items()},
        {"Metric": "Always the majority class"}
        | {level: f"{scores['majority_accuracy']:.3f}" for level, scores in levels.items()},
    ]
    rows += [
        {"Metric": heading}
        | {level: estimate(scores, name) for level, scores in levels.items()}
        | ({"Published": value} if (value := published_value(result, name)) else {})
        for name, heading in HEADINGS.items()
        if name in metrics and (metrics["prevalence"] or name not in _PREDICTIVE_VALUES)
    ]
    basis = "Metrics of a class are averaged over the classes."
    if len(result.classes) == 2:
        basis = f"The positive class is {result.classes[1]}."
        if prevalence := metrics["prevalence"]:
            basis += f" Predictive values assume a prevalence of {prevalence:.1%}."
    return f"Test results with 95% intervals. {basis} {published_caveat([result])}".strip(), rows


def _odds_ratios(result: Result) -> tuple[str, list[dict[str, str]]]:
    caption = (
        f"Odds of each class against {result.classes[0]}, as the mean over the folds. The penalty "
        "draws them towards 1, and the range is no confidence interval."
    )
    if weights := result.about.image_weights:
        caption += f" The network's weight by fold: {', '.join(f'{w:.2f}' for w in weights)}."
    return caption, [
        {
            "Covariate": each.term,
            "Class": each.outcome,
            "Odds ratio": f"{each.mean:.3g}",
            "Range over folds": f"{each.lowest:.3g}–{each.highest:.3g}",
        }
        for each in result.about.odds_ratios
    ]


def _outlines(result: Result) -> list[dict[str, str]]:
    if not (found := result.metrics.get("outlines")):
        return []
    unit = result.about.unit
    rows: dict[str, str] = {}
    if lesions := found["lesions"]:
        owner = "patient" if result.about.has_patients else "group"
        rows |= {
            f"Mean Dice by {owner} ({found['patients']})": estimate(found, "dice"),
            f"Median Dice by {owner}": f"{found['median_dice']:.3f}",
            f"Mean Dice by {unit} ({lesions})": estimate(found, "dice_by_case"),
            "Lesions missed": _share_of(found, "missed", lesions),
            "Median error in size": f"{found['median_size_error']:.0%}",
        }
    if found["volume_bias_ml"] is not None:
        rows["Mean error in volume, mL (outline − mask)"] = estimate(found, "volume_bias_ml")
    if healthy := found["healthy"]:
        rows[f"False outlines on healthy {unit}s"] = _share_of(found, "false_outlines", healthy)
    return [{"Measure": name, "Result": value} for name, value in rows.items()]


def _share_of(metrics: Mapping[str, Any], name: str, count: int) -> str:
    return f"{round(metrics[name] * count)} of {count}, {estimate(metrics, name)}"


def _estimates(metrics: Mapping[str, Any]) -> dict[str, str]:
    return {HEADINGS[name]: estimate(metrics, name) for name in HEADINGS if name in metrics}


def _number(value: float, digits: int) -> str:
    return f"{value:z.{digits}f}".replace("-", "−")


def p_value(value: float | None) -> str:
    if value is None:
        return "undefined"
    return "<0.001" if value < 0.001 else f"{value:.3f}"
