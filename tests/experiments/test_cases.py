from dataclasses import replace

import pytest

from tests.promises.helpers import save
from tests.running import slice_of
from tumorlab.common.progress import SILENT
from tumorlab.common.workspace import Workspace
from tumorlab.experiments.design import lay_out
from tumorlab.experiments.running import run_design
from tumorlab.experiments.session import Session
from tumorlab.inference.prediction import Case, answer_cases
from tumorlab.inference.saving import load_classifier
from tumorlab.inputs.prepared import prepare
from tumorlab.results.result import CLASSIFIER
from tumorlab.settings.loading import load_settings
from tumorlab.tracking.store import Store


def test_a_case_of_several_slices_has_one_label_loss_and_answer(tmp_path):
    """Only one of a tumour patient's slices shows it, and patients differ in their number."""
    for patient in range(24):
        label = ("normal", "tumor")[patient % 2]
        for index in range(2 + patient % 3):
            pixels = slice_of(100 * patient + index, label if index == 1 else "normal")
            save(pixels, f"data/{label}/P{patient}/{index}.png")
    changes = {"source": "data", "size": 96, "folds": 2, "epochs": 20, "batch_size": 4, "views": 2}
    prepared = prepare(load_settings("train", changes), Workspace.find())
    cohort = prepared.cohort
    cohort = replace(cohort, table=cohort.table.assign(case=cohort.table.patient))
    design = lay_out(replace(prepared, cohort=cohort))
    outcome = run_design(design, Session(Store(Workspace.find()), SILENT), tmp_path)

    finished = outcome.finished["dinov2"]
    assert sorted(finished.predictions.patient) == sorted(set(cohort.table.patient))
    assert finished.result.metrics["roc_auc"] > 0.9
    slices = [cohort.pixels(row) for row in cohort.table.index[cohort.table.patient == "P5"]]
    ((_, answer),) = answer_cases(
        load_classifier(finished.model / CLASSIFIER), [Case(None, slices)]
    )
    in_the_run = finished.predictions.set_index("patient").p_tumor["P5"]
    assert answer.probabilities[1] == pytest.approx(in_the_run, abs=1e-4)
