"""From a classifier's test predictions to a result's folder, for training runs and `evaluate`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tumorlab.cohorts import Cohort, identity
from tumorlab.common.files import write_csv, write_json
from tumorlab.evaluation.scored import Scored
from tumorlab.evaluation.subgroups import characteristics, levels_of, subgroup_results
from tumorlab.evaluation.summary import proportion, summarise
from tumorlab.experiments.outputs import prediction_table
from tumorlab.inference.classifier import Answers, Classifier
from tumorlab.inputs.crop import input_window
from tumorlab.inputs.filters import apply_filters
from tumorlab.inputs.prepared import Prepared
from tumorlab.reporting.figures import draw_result
from tumorlab.reporting.lettering import class_captions
from tumorlab.reporting.pictures import with_heat, write_sheet
from tumorlab.reporting.report import write_report
from tumorlab.results.result import Result, scored_images, scored_patients
from tumorlab.tracking.results import count_configurations

_ERRORS_SHOWN, _CORRECT_SHOWN = 8, 4
_UNDECIDED = 0.05
_MOST_LOCALISED = 400
_EXPLAINED_AT_ONCE = 32
_SUBGROUP_DETAILS = ["age", "sex", "manufacturer", "scanner", "field_strength"]


def predictions_from(
    rows: pd.DataFrame, answers: list[Answers], classes: tuple[str, ...]
) -> pd.DataFrame:
    """`rows` has row, image, variant, filters, group, person, fold and label."""
    probabilities, thresholds, predicted = map(np.concatenate, zip(*answers, strict=True))
    named = rows[["row", "image", "variant", "filters", "group", "person", "fold"]]
    return named.reset_index(drop=True).assign(
        label=rows.label.map(classes.index).to_numpy(),
        predicted=predicted,
        threshold=thresholds,
        **{f"p{index}": column for index, column in enumerate(probabilities.T)},
    )


def describe_data(prepared: Prepared) -> dict[str, Any]:
    """The part of a result's `about` that all results on this data share."""
    table = prepared.cohort.table
    return {
        "experiment": prepared.settings.experiment,
        "source": prepared.source_name,
        "fingerprint": prepared.fingerprint,
        "sketch": identity.cohort_sketch(prepared.audit.cohort.table),
        "cohort_images": len(table),
        "has_patients": bool((table.patient != "").any()),
        "classes": list(prepared.cohort.classes),
        "marks": prepared.marks,
        "notes": prepared.notes,
        "audit": prepared.audit.lines(),
    }


def flow_to(prepared: Prepared, sequence: str) -> list[tuple[str, str]]:
    """The steps from files to the images of one sequence."""
    read, used = prepared.audit.cohort, prepared.cohort.table
    used = used[used.sequence == sequence]
    steps = [(f"Files passed over: {why}", str(count)) for why, count in read.passed_over.items()]
    steps.append(("Read", counted(read.table)))
    if len(used) < len(read.table):
        steps.append((f"Used{f' ({sequence})' if sequence else ''}", counted(used)))
    return steps


def counted(rows: pd.DataFrame) -> str:
    by_class = ", ".join(f"{n} {label}" for label, n in rows.groupby("label").size().items())
    return f"{len(rows)} images ({by_class}) in {rows.group.nunique()} groups"


def write_result(
    folder: Path,
    prepared: Prepared,
    classifier: Classifier,
    predictions: pd.DataFrame,
    about: dict[str, Any],
    history: pd.DataFrame,
) -> Result:
    cohort, prevalence = prepared.cohort, prepared.settings.evaluation.prevalence
    scored = scored_images(predictions)
    levels = levels_of(cohort.traits.combine_first(cohort.details.filter(_SUBGROUP_DETAILS)))
    metrics = summarise(scored, cohort.classes, prevalence) | _timing(history)
    subgroups = levels.join(_shortcut_levels(prepared, about["sequence"]))
    by_patient = None
    if (predictions.person != "").any():
        by_patient = summarise(
            scored_patients(predictions, cohort.classes), cohort.classes, prevalence
        )
    flagged = sum(
        bool(classifier.scope.unusual(prepared.signs[each])) for each in predictions.image
    )
    notes = [*about["notes"], *_cautions(about["name"], scored, flagged)]
    about = about | {"notes": notes}
    metrics |= {
        "flagged": flagged,
        "patient_level": by_patient,
        "subgroups": subgroup_results(subgroups.loc[predictions.row], scored),
        "localisation": _localisation(cohort, classifier, predictions),
    }
    if collapsed := metrics["collapsed_folds"]:
        folds = predictions.fold.nunique()
        where = f" in {collapsed} of {folds} folds" if folds > 1 else ""
        note = f"Collapsed: {about['name']} gives one answer for every test image{where}."
        marks = about["marks"] + ["collapsed"] * bool(metrics["collapsed"])
        about = about | {"marks": marks, "notes": [*about["notes"], note]}
    own = cohort.table[cohort.table.sequence == about["sequence"]]
    counted_as = own.person if (own.person != "").all() else own.image
    about = about | {
        "characteristics": characteristics(levels.loc[own.index], own.label, counted_as),
        "configurations": count_configurations(about["sketch"], about["configuration"]),
    }
    metrics |= {"marks": about["marks"], "notes": about["notes"]}
    result = Result(folder, about, metrics, predictions, history)
    result.write()
    write_json(folder / "audit.json", prepared.audit.summary)
    write_csv(folder / "predictions.csv", prediction_table(result, predictions.image))
    draw_result(result)
    _draw_galleries(result, cohort, classifier)
    write_report(folder, result.title, [result])
    return result


def _cautions(name: str, scored: Scored, flagged: int) -> Iterator[str]:
    if flagged:
        yield (
            f"{name}: {flagged} of {len(scored.labels)} test images do not look like scans. They "
            "are scored here, and `predict` would give them no class. `tumorlab audit` shows them."
        )
    from_chance = np.abs(scored.probabilities - 1 / scored.probabilities.shape[1]).max()
    if from_chance < _UNDECIDED:
        yield (
            f"Undecided: every probability of {name} is within {_UNDECIDED} of chance. It has "
            "hardly learned, and needs more patients or epochs."
        )


def _shortcut_levels(prepared: Prepared, sequence: str) -> pd.DataFrame:
    """A model that leans on a shortcut fails on the images where the shortcut does."""
    images, shortcut = prepared.cohort.table.image, prepared.audit.strongest_shortcut(sequence)
    if shortcut is None or "shuffled labels" in prepared.marks:
        return pd.DataFrame(index=images.index)
    levels = images.map(shortcut.tells).map({True: "is right", False: "is wrong"})
    return levels.fillna("not scored").to_frame(f"shortcut ({shortcut.family})")


def _timing(history: pd.DataFrame) -> dict[str, float]:
    if history.empty:
        return {}
    # The first epoch also compiles the steps.
    steady = history[history.epoch > 1] if history.epoch.max() > 1 else history
    return {
        "train_seconds": history.seconds.sum(),
        "train_seconds_per_epoch": history.seconds.mean(),
        "train_images_per_second": steady.images.sum() / steady.seconds.sum(),
        "train_cached_share": history.cached_images.sum() / history.images.sum(),
        "epochs_trained": len(history),
    }


def _explained(
    cohort: Cohort, classifier: Classifier, rows: pd.DataFrame
) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
    """Each row with its slice and explanation."""
    for start in range(0, len(rows), _EXPLAINED_AT_ONCE):
        block = rows.iloc[start : start + _EXPLAINED_AT_ONCE]
        slices = [apply_filters(cohort.pixels(row.row), row.filters) for row in block.itertuples()]
        heats = classifier.explain(slices, block.predicted.to_numpy())
        yield from zip(block.itertuples(), slices, heats, strict=True)


def _localisation(
    cohort: Cohort, classifier: Classifier, predictions: pd.DataFrame
) -> dict[str, Any] | None:
    masked = predictions[cohort.table.lesion[predictions.row].to_numpy() != ""]
    # Hash order is a fair sample, and the same one for every model.
    sample = masked.drop_duplicates("image").sort_values("image").head(_MOST_LOCALISED)
    hits, chances, groups = [], [], []
    for row, pixels, heat in _explained(cohort, classifier, sample.sort_values("row")):
        mask = cohort.mask(row.row)
        if mask is not None and mask.any():
            hits.append(bool(heat.any() and mask.flat[heat.argmax()]))
            chances.append(input_window(pixels, classifier.preprocessing).cut(mask).mean())
            groups.append(row.group)
    if not hits:
        return None
    share, interval = proportion(np.array(hits), np.array(groups))
    return {"share": share, "interval": interval, "chance": np.mean(chances), "images": len(hits)}


def _draw_galleries(result: Result, cohort: Cohort, classifier: Classifier) -> None:
    scored, classes = result.scored, class_captions(result.classes)
    rows = result.predictions.assign(
        right=scored.probabilities[np.arange(len(scored.labels)), scored.labels],
        chosen=scored.probabilities[np.arange(len(scored.labels)), scored.predicted],
    )
    wrong = rows.label != rows.predicted
    with_finding = (rows.label == 1) | (len(classes) > 2)
    galleries = {
        "errors": rows[wrong].sort_values("right").drop_duplicates("group").head(_ERRORS_SHOWN),
        "explanations": rows[~wrong & with_finding]
        .sort_values("image")
        .drop_duplicates("group")
        .head(_CORRECT_SHOWN),
    }
    for name, chosen in galleries.items():
        tiles = [
            (
                with_heat(pixels, heat, cohort.mask(row.row)),
                f"{classes[row.label]}, called {classes[row.predicted]} ({row.chosen:.2f})\n"
                f"image {row.image[:10]}",
            )
            for row, pixels, heat in _explained(cohort, classifier, chosen)
        ]
        if tiles:
            write_sheet(result.folder / "figures" / f"{name}.png", result.title, tiles)
