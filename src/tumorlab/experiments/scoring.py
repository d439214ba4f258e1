"""From a classifier's test predictions to a result's folder, for training runs and `evaluate`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tumorlab.common.files import write_csv, write_json
from tumorlab.evaluation.characteristics import characteristics
from tumorlab.evaluation.outlines import summarise_outlines
from tumorlab.evaluation.subgroups import levels_of, measured, subgroup_results
from tumorlab.evaluation.summary import proportion, summarise
from tumorlab.experiments.outputs import case_tables, prediction_table
from tumorlab.inputs.prepared import Prepared
from tumorlab.reporting.figures import draw_result
from tumorlab.reporting.report import write_report
from tumorlab.results.about import ALL, CLINICAL, About
from tumorlab.results.result import Result, scored_images, scored_patients
from tumorlab.tracking.results import count_configurations
from tumorlab.tracking.store import Store

if TYPE_CHECKING:
    from tumorlab.experiments.testing import Tester

_UNDECIDED = 0.05


def write_result(
    folder: Path,
    prepared: Prepared,
    predictions: pd.DataFrame,
    about: About,
    store: Store,
    history: pd.DataFrame | None = None,
    tester: Tester | None = None,
) -> Result:
    """With a `tester`, some answers are also explained in pictures."""
    predictions = predictions.drop(columns="by_fold", errors="ignore")
    history = pd.DataFrame() if history is None else history
    cohort, prevalence = prepared.cohort, prepared.settings.evaluation.prevalence
    scored = scored_images(predictions)
    levels = levels_of(cohort.facts)
    subgroups = levels.rename(columns=cohort.headers).join(
        _shortcut_levels(prepared, about.sequence)
    )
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
        "localisation": _localisation(predictions),
        "outlines": summarise_outlines(predictions),
    }
    # Covariates that tell nothing rightly give everyone the commonest class.
    is_collapsed = metrics["collapsed"] and about.model != CLINICAL
    learned: dict[str, Any] = {
        "marks": [*about.marks, "collapsed"] if is_collapsed else about.marks,
        "notes": [*about.notes, *_cautions(about, predictions, metrics["collapsed_folds"])],
        "characteristics": _characteristics(prepared),
        "configurations": count_configurations(store, about),
    }
    about = About(**about.model_dump() | learned)
    metrics |= {"marks": about.marks, "notes": about.notes}
    result = Result(folder, about, metrics, predictions, history)
    result.write()
    write_json(folder / "audit.json", prepared.audit.summary)
    for name, table in case_tables(result, prediction_table(result)).items():
        write_csv(folder / name, table)
    draw_result(result)
    if tester:
        from tumorlab.experiments.galleries import draw_galleries

        draw_galleries(result, tester)
    write_report(folder, result.title, [result], for_a_paper=about.experiment == "evaluate")
    return result


def _characteristics(prepared: Prepared) -> list[dict[str, Any]]:
    cohort, table = prepared.cohort, prepared.cohort.table
    persons = table.person if (table.person != "").all() else table.image
    quantities = measured(cohort.facts)
    return characteristics(cohort.facts, cohort.headers, table.label, persons, ALL, quantities)


def _cautions(about: About, predictions: pd.DataFrame, collapsed_folds: int) -> Iterator[str]:
    scored, folds = scored_images(predictions), predictions.fold.nunique()
    name, unit = about.name, about.unit
    if collapsed_folds and about.model != CLINICAL:
        where = f" in {collapsed_folds} of {folds} folds" if folds > 1 else ""
        yield f"Collapsed: {name} gives one answer for every test {unit}{where}."
    if len(objections := predictions.objection[predictions.objection != ""]):
        yield (
            f"{name}: {len(objections)} of {len(predictions)} test {unit}s are scored here, but "
            f"`predict` would give them no class. Most often: {objections.mode()[0]}"
        )
    from_chance = np.abs(scored.probabilities - 1 / scored.probabilities.shape[1]).max()
    if from_chance < _UNDECIDED and not about.covariates:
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


def _localisation(predictions: pd.DataFrame) -> dict[str, Any] | None:
    if "pointed" not in predictions:
        return None
    rows = predictions[predictions.pointed.notna()].drop_duplicates("image")
    share, interval = proportion(rows.pointed.to_numpy(bool), rows.group.to_numpy())
    return {"share": share, "interval": interval, "chance": rows.chance.mean(), "images": len(rows)}
