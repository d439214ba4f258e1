"""`evaluate`: a saved model on an outside cohort."""

from tumorlab.cohorts.covariates import column_of
from tumorlab.common.errors import InputError
from tumorlab.experiments.outputs import case_tables, copy_result, prediction_table, work_folder
from tumorlab.experiments.session import Finished, Outcome, Session
from tumorlab.inputs.prepared import prepare
from tumorlab.ownership import check_out, purposes
from tumorlab.reporting.model_card import run_note
from tumorlab.reporting.tables import tables_of
from tumorlab.results.result import marks_first
from tumorlab.settings.loading import with_changes
from tumorlab.settings.schema import Settings
from tumorlab.tracking.locating import locate_classifier
from tumorlab.tracking.results import log_result
from tumorlab.tracking.runs import start_run


def evaluate(model: str, settings: Settings, session: Session, *, match_patients: bool) -> Outcome:
    folder, out = locate_classifier(model, session.workspace), session.out

    # Imported here, so that a wrong name is refused without the wait for TensorFlow.
    from tumorlab.experiments.outside import (
        describe_outside,
        in_sequence,
        in_sequences,
        refuse_overlap,
        rows_to_test,
    )
    from tumorlab.experiments.scoring import write_result
    from tumorlab.experiments.testing import Tester
    from tumorlab.inference.combined import Combined
    from tumorlab.inference.saving import load_model

    classifier = load_model(folder)
    if isinstance(classifier, Combined):
        raise InputError(
            f"{model} combines a model for each of {', '.join(classifier.parts)}. Evaluate each of "
            "those; they lie beside it."
        )
    covariates = [covariate.name for covariate in classifier.covariates]
    prepared = prepare(
        with_changes(settings, {"covariates": covariates or None, "hold_out": None}),
        session.workspace,
        session.notify,
        classes=classifier.classes,
        whole_scans=classifier.layout is not None,
    )
    if classifier.layout:
        prepared = in_sequences(prepared, classifier.layout, classifier.scope)
    else:
        prepared = in_sequence(prepared, classifier.about.sequence)
    for name in covariates:
        column_of(prepared.cohort, name)
    refuse_overlap(prepared, classifier.about.trained_on, match_patients)
    if out:
        check_out(out, purposes.EVALUATION, [*prepared.inputs, folder.parents[1]])
    about, cohort = describe_outside(prepared, classifier, match_patients), prepared.cohort
    tester = Tester(prepared, classifier)
    with (
        work_folder(session.workspace, about.configuration) as work,
        start_run(session.store, f"evaluate {about.name}") as run,
    ):
        with session.notify.step(f"Predicting with {about.name}") as advance:
            predictions = tester.predictions(rows_to_test(prepared), advance)
        result = write_result(work, prepared, predictions, about, run.store, tester=tester)
        named = prediction_table(result, cohort)
        if out:
            local = {} if session.anonymous else case_tables(result, named)
            copy_result(result, out, purposes.EVALUATION, local)
        name = marks_first(f"evaluate {result.name} on {about.cohort}", result.marks)
        run.log(tags={"mlflow.runName": name})
        log_result(run, result, run_note([result]))
    return Outcome(run.id, {result.name: Finished(result, named, model)}, tables_of(result)[:1])
