"""One saved model from a model's results on several sequences of slices."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from tumorlab.experiments.design import Arm, Design, model_names
from tumorlab.experiments.session import Finished, Session
from tumorlab.ownership import check_out, publish, purposes
from tumorlab.reporting.method_facts import PatientFacts
from tumorlab.reporting.model_card import model_card
from tumorlab.results.result import CLASSIFIER
from tumorlab.tracking.models import log_model, package_model
from tumorlab.tracking.runs import Run


def check_places(design: Design, session: Session) -> None:
    if session.out:
        for name in _combinations(design):
            check_out(session.out / name, purposes.COMBINED, design.prepared.inputs)


def save_combinations(
    design: Design, finished: Mapping[str, Finished], session: Session, work: Path, run: Run
) -> None:
    from tumorlab.inference.saving import save_combined

    for name, arms in _combinations(design).items():
        results, folder = [finished[arm.name].result for arm in arms], work / name
        shutil.rmtree(folder, ignore_errors=True)
        saved = work / f"{name}-parts" / CLASSIFIER.name
        shutil.rmtree(saved, ignore_errors=True)
        save_combined({r.about.sequence: r.folder / "model" / CLASSIFIER for r in results}, saved)
        package_model(saved, results[0].classes, folder / "model", by_case=True)
        if session.out:
            publish(folder, session.out / name, purposes.COMBINED)
        marks = dict.fromkeys(mark for result in results for mark in result.marks)
        registered = session.registered_as(design.settings.experiment, name, marks)
        logged = log_model(run, folder / "model", registered, model_card(results))
        session.notify.say(f"The sequences combined, as one model: {logged.uri}")


def _combinations(design: Design) -> dict[str, list[Arm]]:
    """Only where the run scores that mean: on patients with all the sequences and one label."""
    units = design.units
    sequences, patients = units.sequence.nunique(), PatientFacts.of(units)
    complete = units[units.person != ""].groupby("person").sequence.nunique() == sequences
    if sequences == 1 or patients.mixed or not complete.any() or design.settings.leaky:
        return {}
    return {
        f"combined-{name}": [arm for arm in design.arms if arm.model == model]
        for model, name in model_names(design.settings.training.models).items()
    }
