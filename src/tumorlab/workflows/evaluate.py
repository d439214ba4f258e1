"""A saved model on an outside cohort."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from tumorlab.auditing.copies import match_signatures
from tumorlab.cli import terminal
from tumorlab.cohorts import identity
from tumorlab.common.errors import InputError, listing
from tumorlab.common.files import digest
from tumorlab.experiments.outputs import copy_result, prediction_table, work_folder
from tumorlab.inputs.prepared import Prepared, prepare
from tumorlab.ownership import check_out, purposes
from tumorlab.reading import read_parallel
from tumorlab.reporting import tables
from tumorlab.reporting.methods import PatientFacts, evaluate_command, evaluation_sentences
from tumorlab.settings.schema import Settings
from tumorlab.tracking.locating import locate_classifier
from tumorlab.tracking.results import log_result
from tumorlab.tracking.runs import start_run
from tumorlab.workflows.experiment import Outcome, announce

if TYPE_CHECKING:
    from tumorlab.inference.classifier import Classifier

_BLOCK = 128


def evaluate(model: str, settings: Settings, out: Path | None, *, match_patients: bool) -> Outcome:
    folder = locate_classifier(model)

    from tumorlab.experiments.scoring import write_result
    from tumorlab.inference.saving import load_classifier

    classifier = load_classifier(folder)
    prepared = prepare(settings, classes=classifier.classes)
    announce(prepared)
    prepared = _in_sequence(prepared, classifier.about["sequence"])
    _refuse_overlap(prepared, classifier.about["trained_on"], match_patients)
    if out:
        check_out(out, purposes.EVALUATION, [*prepared.inputs, folder.parents[1]])
    about = _describe(prepared, classifier, match_patients)
    with work_folder(about["configuration"]) as work, start_run(f"evaluate {about['name']}") as run:
        predictions = _predictions(prepared, classifier)
        result = write_result(work, prepared, classifier, predictions, about, pd.DataFrame())
        if out:
            named = prediction_table(result, prepared.cohort.table.path[predictions.row])
            copy_result(result, out, purposes.EVALUATION, {"predictions.csv": named})
        run.log(tags={"mlflow.runName": f"evaluate {result.title}"})
        log_result(run, result)
    return Outcome(run.id, [result], tables.tables_of(result)[:1])


def _in_sequence(prepared: Prepared, sequence: str) -> Prepared:
    """The rows of the model's own sequence. Another is scored only if the user chose it."""
    sequences = prepared.cohort.table.sequence
    found = sorted(sequences.unique())
    if sequence in found:
        rows = sequences.index[sequences == sequence]
        return replace(prepared, cohort=prepared.cohort.subset(rows.tolist()))
    if len(found) == 1 and (not sequence or not found[0] or prepared.settings.data.sequences):
        return prepared
    raise InputError(
        f"The model was trained on {sequence or 'one unnamed sequence'}, and the data holds "
        f"{', '.join(found)}. Choose one with --set sequences={found[0]}."
    )


def _refuse_overlap(prepared: Prepared, trained_on: dict[str, Any], match_patients: bool) -> None:
    whole = prepared.audit.cohort.table
    matches = match_signatures(prepared.audit.signatures, list(trained_on["images"].values()))
    seen = {*trained_on["images"], *whole.image[[row for row, _ in matches]]}
    table = prepared.cohort.table
    problems = [
        f"{path}: a copy of a training image" for path in table.path[table.image.isin(seen)]
    ]
    if match_patients:
        known = set(trained_on["patients"])
        tokens = identity.patient_tokens(table.patient, trained_on["salt"]) if known else {}
        problems[:0] = [f"patient {name}" for name, token in tokens.items() if token in known]
    if problems:
        raise InputError(
            "The model was trained on part of this cohort, so its score would be inflated. Remove "
            "these patients and the patients of these images (if equal IDs are different people, "
            f"add --other-hospital):{listing(problems)}"
        )


def _predictions(prepared: Prepared, classifier: "Classifier") -> pd.DataFrame:
    from tumorlab.experiments.scoring import predictions_from

    cohort, answers = prepared.cohort, []
    total = len(cohort.table)
    with terminal.progress(f"Predicting with {classifier.about['name']}") as advance:
        for start in range(0, total, _BLOCK):
            end = min(start + _BLOCK, total)
            slices = list(read_parallel(cohort.pixels, range(start, end)))
            answers.append(
                classifier.answer(classifier.features(slices), classifier.voters(slices))
            )
            advance(end, total, f"{end} of {total} slices")
    rows = cohort.table.assign(row=cohort.table.index, variant=0, filters="", fold=1)
    return predictions_from(rows, answers, cohort.classes)


def _other_kinds(prepared: Prepared, classifier: "Classifier") -> list[str]:
    told = prepared.cohort.details.reindex(columns=["sequence", "plane"], fill_value="").fillna("")
    objections = Counter(classifier.scope.objection_to_scan(*each) for each in told.to_numpy())
    return [
        f"{count} images are scored here, and `predict` would give them no class. {objection}"
        for objection, count in objections.items()
        if objection
    ]


def _describe(prepared: Prepared, classifier: "Classifier", match_patients: bool) -> dict[str, Any]:
    from tumorlab.experiments.scoring import describe_data, flow_to

    about, model = describe_data(prepared), classifier.about
    sequence = prepared.cohort.table.sequence.iloc[0]
    # A leak in the model's own split does not reach an outside cohort; its other marks do.
    inherited = [mark for mark in model["marks"] if mark != "leaky"]
    return about | {
        "experiment": "evaluate",
        "name": model["name"],
        "model": classifier.blueprint.model,
        "sequence": sequence,
        "precision": classifier.blueprint.precision,
        "marks": list(dict.fromkeys(about["marks"] + inherited)),
        "settings": {"data.source": about["source"], "trained_as": model["configuration"]},
        "departures": {},
        "published": None,
        "split_key": digest("outside", prepared.fingerprint),
        "method_key": model["configuration"],
        "configuration": digest(model["configuration"], prepared.fingerprint),
        "flow": flow_to(prepared, sequence),
        "methods": f"A saved model ({model['name']}) was scored, unchanged, on an outside cohort "
        f"of {about['cohort_images']} slices, none a copy of its training images. "
        + evaluation_sentences(PatientFacts.of(prepared.cohort.table)),
        "command": evaluate_command(prepared.settings, other_hospital=not match_patients),
        "notes": [*about["notes"], *_other_kinds(prepared, classifier)],
    }
