"""DVC's stage that scores an experiment's models on the outside cohort that params.yaml names."""

from pathlib import Path

from tumorlab.common.errors import InputError
from tumorlab.experiments.outside import name_among
from tumorlab.experiments.session import Outcome, Session
from tumorlab.inputs.prepared import prepare
from tumorlab.results.collecting import results_in
from tumorlab.settings.pipeline import outside_settings, read_pipeline
from tumorlab.settings.schema import Settings
from tumorlab.workflows.evaluate import evaluate


def evaluate_outside(trained: Settings, results: Path, session: Session) -> list[Outcome]:
    """Each model of a sequence that the cohort has."""
    outside = read_pipeline(trained.own_params).outside[trained.experiment]
    settings, found = outside_settings(trained, outside), results_in(results)
    found = [result for result in found if (result.folder / "model").is_dir()]
    classes = tuple(found[0].about.classes)
    whole_scans = found[0].about.whole_scans
    prepared = prepare(settings, session.workspace, classes=classes, whole_scans=whole_scans)
    sequences = set(prepared.cohort.table.sequence)
    several = len({result.about.sequence for result in found}) > 1
    outcomes = []
    for result in found:
        if several and name_among(sequences, result.about.sequence) is None:
            session.notify.warn(f"The outside cohort has no {result.about.sequence} to score.")
        else:
            within, match = session.within(result.name), not outside.other_hospital
            outcomes.append(evaluate(str(result.folder), settings, within, match_patients=match))
    if not outcomes:
        raise InputError("The outside cohort has none of the models' sequences. Name them alike.")
    return outcomes
