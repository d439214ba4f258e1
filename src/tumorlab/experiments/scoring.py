"""From a classifier's test predictions to a result's folder, for training runs and `evaluate`."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tumorlab.cohorts import Cohort
from tumorlab.common.files import write_csv, write_json
from tumorlab.common.progress import Advance
from tumorlab.evaluation.subgroups import characteristics, levels_of, subgroup_results
from tumorlab.evaluation.summary import proportion, summarise
from tumorlab.experiments.outputs import prediction_table
from tumorlab.inference.classifier import Classifier
from tumorlab.inference.prediction import Case, Embedders, answer_cases
from tumorlab.inputs.crop import input_window
from tumorlab.inputs.filters import apply_filters
from tumorlab.inputs.prepared import Prepared
from tumorlab.reading import read_parallel
from tumorlab.reporting.figures import draw_result
from tumorlab.reporting.lettering import class_captions
from tumorlab.reporting.pictures import with_heat, write_sheet
from tumorlab.reporting.report import write_report
from tumorlab.results.about import About
from tumorlab.results.result import Result, scored_images, scored_patients
from tumorlab.tracking.results import count_configurations
from tumorlab.tracking.store import Store
from tumorlab.training.task import by_case, case_rows

_ERRORS_SHOWN, _CORRECT_SHOWN = 8, 4
_UNDECIDED = 0.05
_MOST_LOCALISED = 400
_EXPLAINED_AT_ONCE = 32
_SUBGROUP_DETAILS = ["age", "sex", "manufacturer", "scanner", "field_strength"]


def predict_rows(
    rows: pd.DataFrame,
    cohort: Cohort,
    classifier: Classifier,
    *,
    embedders: Embedders | None = None,
    advance: Advance = lambda done, total, detail, seconds_left=None: None,
) -> pd.DataFrame:
    """A row per case, from its files, as for a new scan. `rows` has row, case, image, variant,
    filters, group, person, fold and label, and may have `voters`."""
    (slices, sizes), firsts = by_case(rows), case_rows(rows)
    told = cohort.details.reindex(columns=["sequence", "plane"], fill_value="").fillna("")
    pixels = read_parallel(lambda row: _slice_of(cohort, row), slices.itertuples())
    voters = firsts.get("voters", [None] * len(firsts))
    cases = (
        Case(None, list(islice(pixels, size)), sequence, plane, own_voters)
        for size, (sequence, plane), own_voters in zip(
            sizes, told.to_numpy()[firsts.row], voters, strict=True
        )
    )
    answers = []
    for _, answer in answer_cases(classifier, cases, embedders=embedders):
        answers.append(answer)
        advance(len(answers), len(firsts), f"{len(answers)} of {len(firsts)}")
    probabilities = np.array([answer.probabilities for answer in answers])
    named = firsts[["row", "image", "variant", "filters", "group", "person", "fold"]]
    return named.reset_index(drop=True).assign(
        label=firsts.label.map(cohort.classes.index).to_numpy(),
        predicted=[answer.predicted for answer in answers],
        threshold=[answer.threshold for answer in answers],
        objection=[answer.objection for answer in answers],
        **{f"p{index}": column for index, column in enumerate(probabilities.T)},
    )


def write_result(
    folder: Path,
    prepared: Prepared,
    classifier: Classifier,
    predictions: pd.DataFrame,
    about: About,
    history: pd.DataFrame,
    store: Store,
) -> Result:
    cohort, prevalence = prepared.cohort, prepared.settings.evaluation.prevalence
    scored = scored_images(predictions)
    levels = levels_of(cohort.traits.combine_first(cohort.details.filter(_SUBGROUP_DETAILS)))
    subgroups = levels.join(_shortcut_levels(prepared, about.sequence))
    by_patient = None
    if (predictions.person != "").any():
        by_patient = summarise(
            scored_patients(predictions, cohort.classes), cohort.classes, prevalence
        )
    metrics: dict[str, Any] = summarise(scored, cohort.classes, prevalence) | _timing(history)
    metrics |= {
        "flagged": int((predictions.objection != "").sum()),
        "patient_level": by_patient,
        "subgroups": subgroup_results(subgroups.loc[predictions.row], scored),
        "localisation": _localisation(cohort, classifier, predictions),
    }
    own = cohort.table[cohort.table.sequence == about.sequence]
    counted_as = own.person if (own.person != "").all() else own.image
    learned: dict[str, Any] = {
        "marks": [*about.marks, "collapsed"] if metrics["collapsed"] else about.marks,
        "notes": [*about.notes, *_cautions(about.name, predictions, metrics["collapsed_folds"])],
        "characteristics": characteristics(levels.loc[own.index], own.label, counted_as),
        "configurations": count_configurations(store, about.sketch, about.configuration),
    }
    about = About(**about.model_dump() | learned)
    metrics |= {"marks": about.marks, "notes": about.notes}
    result = Result(folder, about, metrics, predictions, history)
    result.write()
    write_json(folder / "audit.json", prepared.audit.summary)
    write_csv(folder / "predictions.csv", prediction_table(result))
    draw_result(result)
    _draw_galleries(result, cohort, classifier)
    write_report(folder, result.title, [result])
    return result


def _slice_of(cohort: Cohort, row: Any) -> np.ndarray:
    return apply_filters(cohort.pixels(row.row), row.filters)


def _cautions(name: str, predictions: pd.DataFrame, collapsed_folds: int) -> Iterator[str]:
    scored, folds = scored_images(predictions), predictions.fold.nunique()
    if collapsed_folds:
        where = f" in {collapsed_folds} of {folds} folds" if folds > 1 else ""
        yield f"Collapsed: {name} gives one answer for every test image{where}."
    if len(objections := predictions.objection[predictions.objection != ""]):
        yield (
            f"{name}: {len(objections)} of {len(predictions)} test images are scored here, but "
            f"`predict` would give them no class. Most often: {objections.mode()[0]}"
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
        slices = [_slice_of(cohort, row) for row in block.itertuples()]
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
