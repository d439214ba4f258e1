from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

import tumorlab
from tests.promises.helpers import save
from tests.running import PATIENT, run, slice_of, tiny, write_cohort


@pytest.mark.slow
def test_the_mean_of_two_sequences_is_a_model_that_gives_the_runs_own_answers():
    cohort = write_cohort(Path("data"), 12, sequences=("t1", "t2"))
    options = ["--model", "orbital-cnn", "--folds", 2, "--out", "out"]
    assert run("train", *tiny(cohort), *options) == 0
    parts = [pd.read_csv(f"out/{name}-orbital-cnn/predictions.csv") for name in ("t1", "t2")]
    expected = sum(part.groupby("patient").p_tumor.mean() for part in parts) / 2

    found = tumorlab.predict("models:/train-combined-orbital-cnn/1", cohort)
    found = found.set_index(found.case.map(lambda case: Path(case).name)).loc[expected.index]
    np.testing.assert_allclose(found.p_tumor, expected, atol=1e-5)
    assert set(found.sequences) == {"t1; t2"}

    files = sorted(cohort.glob(f"*/*/{PATIENT.format(1)}/*.png"))
    rows = [{"image": f.read_bytes(), "case": "one", "sequence": f.parts[1]} for f in files]
    served = mlflow.pyfunc.load_model("out/combined-orbital-cnn/model").predict(pd.DataFrame(rows))
    np.testing.assert_allclose(served.p_tumor[0], expected[PATIENT.format(1)], atol=1e-5)

    save(slice_of(7000, "tumor"), "new/a/t2/0.png")
    save(slice_of(7001, "tumor"), "new/b/0.png")
    lacking, unknown = tumorlab.predict("out/combined-orbital-cnn", "new").itertuples()
    assert (lacking.case, lacking.sequences) == ("new/a", "t2")
    assert pd.isna(unknown.predicted) and "Put it into a folder" in unknown.note

    for name in (
        "smith_t1_1",
        "smith_t1_2",
        "smith_t2",
        "jones_t2",
        "t1/patient 3",
        "t1/patient 4",
    ):
        save(slice_of(len(name), "tumor"), f"flat/{name}.png")
    found = tumorlab.predict("out/combined-orbital-cnn", "flat")
    assert dict(zip(found.case, found.sequences, strict=True)) == {
        "flat/smith": "t1; t2",
        "flat/jones": "t2",
        "flat/patient_3": "t1",
        "flat/patient_4": "t1",
    }
