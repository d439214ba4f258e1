import contextlib
import json
import shutil
from pathlib import Path

import mlflow
import nibabel
import numpy as np
import pandas as pd
import pytest
from pydicom import uid

import tumorlab
from tests.exports import SAGITTAL, write_series
from tests.pages import chromium, overflows_a_phone
from tests.promises.helpers import save
from tests.running import PATIENT, run, slice_of, start, wait_for
from tests.scans import dice, save_nifti
from tests.whole import (
    LESION_RADIUS,
    SHAPE,
    SMALL,
    SPACING,
    centred,
    whole_head,
    write_patient,
    write_whole_cohort,
)

BALL_ML = 4 / 3 * np.pi * (LESION_RADIUS / 10) ** 3


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    with contextlib.chdir(folder):
        write_whole_cohort(Path("data"))
        assert run("train", "--data", "data", *SMALL, "--out", "out") == 0
    return folder


@pytest.fixture
def model(workspace):
    return workspace / "out/dinov2"


def write_study(folder, seed, description, sequence="flair", **tags):
    """As write_series lays it: slices 4 mm apart from the origin on."""
    shape = (56, 64, 30)
    values = whole_head(seed, True, sequence, shape, centred(shape, (3, 3, 4)))[0]
    tags |= {"SeriesDescription": description, "PixelSpacing": (3, 3), "SliceThickness": 4}
    tags |= dict.fromkeys(
        ("StudyInstanceUID", "FrameOfReferenceUID"), uid.generate_uid(entropy_srcs=[str(seed)])
    )
    write_series(folder / description, values.T.astype(np.uint16), **tags)


def test_one_model_learns_from_all_sequences_and_outlines(model):
    metrics = json.loads((model / "metrics.json").read_text())
    assert (metrics["images"], metrics["accuracy"]) == (20, 1)
    outlines = metrics["outlines"]
    assert outlines["dice"] > 0.75
    assert (outlines["missed"], outlines["false_outlines"], outlines["healthy"]) == (0, 0, 10)
    assert metrics["localisation"]["share"] == 1
    rows = pd.read_csv(model / "predictions.csv").set_index("patient")
    assert rows.path.tolist() == rows.index.tolist()
    assert rows.sequences.value_counts().to_dict() == {"flair; t1": 18, "flair": 2}
    for file in (model.parents[1] / "mlruns").rglob("*.*"):
        assert file.is_dir() or b"PLANTED" not in file.read_bytes(), file


def test_predict_gives_the_runs_own_answers(model, workspace):
    expected = pd.read_csv(model / "predictions.csv")
    found = tumorlab.predict(model, [workspace / "data"])
    assert [Path(case).name for case in found.case] == expected.path.tolist()
    np.testing.assert_allclose(found.p_tumor, expected.p_tumor, atol=1e-5)
    assert found.key_slices.tolist() == expected.key_slices.tolist()


def test_a_new_patients_folder_gets_a_class_key_slices_and_an_outline(model):
    write_patient(Path("new/ill"), 101, True)
    write_patient(Path("new/well"), 102, False)
    assert run("predict", model, "new", "--outline", "--out", "p") == 0
    ill, well = pd.read_csv("p/patients.csv").itertuples()
    assert [(ill.case, ill.predicted), (well.case, well.predicted)] == [
        *[("new/ill", "tumor"), ("new/well", "normal")]
    ]
    mask, outline = (nibabel.load(path) for path in ("new/ill/mask.nii.gz", f"p/{ill.outline}"))
    np.testing.assert_allclose(outline.affine, mask.affine)
    assert dice(outline.get_fdata() > 0, mask.get_fdata() > 0) > 0.75
    areas = mask.get_fdata().sum(axis=(0, 1))
    assert areas[int(ill.key_slices.split(";")[0]) - 1] > 0.7 * areas.max()
    assert (ill.volume_ml, well.volume_ml) == (pytest.approx(BALL_ML, rel=0.3), 0)
    assert ill.longest_diameter_mm == pytest.approx(2 * LESION_RADIUS, rel=0.2)


def test_thin_slices_in_another_plane_give_nearly_the_same_answer(model):
    write_patient(Path("new/thick"), 101, True, ["flair"], masks=False)
    shape = (96, 64, 40)
    values = whole_head(101, True, "flair", shape, centred(shape, (2, 3, 3)))[0]
    sagittal = values.transpose(0, 2, 1)[:, ::-1].astype(np.uint16)
    tags = {"SeriesDescription": "3D FLAIR", "PixelSpacing": (3, 3), "PatientID": "T1000"}
    write_series(Path("new/thin"), sagittal, SAGITTAL, step=2, **tags)
    thick, thin = tumorlab.predict(model, "new", outline=True).itertuples()
    assert (thin.case, thin.predicted) == ("T1000", "tumor")
    assert thin.p_tumor == pytest.approx(thick.p_tumor, abs=0.1)
    assert thin.volume_ml == pytest.approx(thick.volume_ml, rel=0.25)


def test_of_a_study_it_picks_its_own_series_and_says_which(model, capsys):
    write_study(Path("pacs/1"), 101, "AX T2 FLAIR", PatientID="A1001")
    write_study(Path("pacs/1"), 101, "AX DWI", "t1", PatientID="A1001")
    write_study(Path("pacs/2"), 103, "AX DWI", PatientID="B1002")
    assert run("predict", model, "pacs", "--outline", "--out", "p") == 0
    first, second = pd.read_csv("p/patients.csv").itertuples()
    assert (first.case, first.predicted, first.sequences) == ("A1001", "tumor", "flair")
    assert Path("p", first.seg).is_file()
    assert "A1001 was answered without t1" in capsys.readouterr().out
    assert pd.isna(second.predicted)
    assert second.note == "This is dwi, and the model learned from flair, t1."


def test_what_the_run_did_not_validate_gets_no_class(model):
    affine, values = centred(SHAPE, SPACING), whole_head(101, True)[0]
    save(slice_of(1, "tumor"), "new/a/flair.png")
    save_nifti(Path("new/b/scan.nii"), values, affine)
    save_nifti(Path("new/c/flair.nii"), values[..., 4:7], affine)
    save_nifti(Path("new/d/flair.nii"), np.zeros_like(values), affine)
    save_nifti(Path("new/e/flair.nii"), values, affine[[0, 2, 1, 3]])
    found = tumorlab.predict(model, "new")
    assert found.predicted.isna().all()
    causes = ["single slice", "which sequence", "less than half", "blank", "coronal"]
    assert all(cause in note for cause, note in zip(causes, found.note, strict=True))
    assert tumorlab.predict(model, "new/b", sequence="flair").predicted.tolist() == ["tumor"]


@pytest.mark.parametrize(
    ("names", "cases"),
    [
        (("jones", "smith"), ["flair", "t1"]),
        (("001", "002"), ["flair", "t1"]),
        (("patient_1", "patient_2"), ["flair", "t1"]),
        (("301", "401"), ["flair; t1"]),
    ],
)
def test_files_in_one_folder_are_one_case_unless_their_names_may_be_patients(model, names, cases):
    for name, sequence in zip(names, ("flair", "t1"), strict=True):
        values = whole_head(101, True, sequence)[0]
        save_nifti(Path(f"new/{name}_{sequence}.nii"), values, centred(SHAPE, SPACING))
    assert tumorlab.predict(model, "new").sequences.tolist() == cases


def test_the_served_model_answers_by_case(model):
    folder = write_patient(Path("new"), 101, True, masks=False)
    write_study(Path("pacs"), 103, "FLAIR", PatientID="A1001")
    rows = [(file.read_bytes(), "a", file.name.partition(".")[0]) for file in folder.iterdir()]
    rows += [(file.read_bytes(), "b", None) for file in Path("pacs/FLAIR").iterdir()]
    rows.append((b"no image", None, None))
    served = mlflow.pyfunc.load_model(str(model / "model"))
    found = served.predict(pd.DataFrame(rows, columns=["image", "case", "sequence"]))
    expected = tumorlab.predict(model, ["new", "pacs"])
    np.testing.assert_allclose(found.p_tumor[:2].astype(float), expected.p_tumor, atol=1e-5)
    assert found.case.tolist() == ["a", "b", None]
    assert found.key_slices[:2].tolist() == expected.key_slices.tolist()
    assert "cannot be read" in found.error[2]


def test_evaluate_takes_a_cohort_that_lacks_a_sequence_and_refuses_a_known_scan(model, capsys):
    outside = write_whole_cohort(Path("outside"), 6, first=50, sequences=["flair"])
    result = tumorlab.evaluate(model, outside).best
    assert (result.metrics["accuracy"], result.metrics["outlines"]["dice"] > 0.7) == (1, True)
    learned = pd.read_csv(model / "split.csv").query("split == 'train'").path.iloc[0]
    shutil.copy(model.parents[1] / "data" / learned / "flair.nii.gz", outside / PATIENT.format(50))
    assert run("evaluate", model, "--data", outside) == 2
    assert f"{PATIENT.format(50)}: a copy" in capsys.readouterr().err


@pytest.mark.slow
def test_the_page_works_in_a_browser(model):
    from selenium.webdriver import ActionChains
    from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

    name = "<img src=x onerror=alert(1)>"
    write_patient(Path("new", name), 101, True)
    write_patient(Path("new/well"), 102, False)
    found = tumorlab.predict(model, "new", explain=True, outline=True, out="p")
    with chromium() as browser:

        def part(selector):
            return browser.find_element("css selector", selector)

        def most_opaque():
            return browser.execute_async_script("""
                const [image, done] = [document.querySelector(".overlay"), arguments[0]];
                image.decode().then(() => {
                  const pen = new OffscreenCanvas(64, 64).getContext("2d");
                  pen.drawImage(image, 0, 0, 64, 64);
                  const colours = pen.getImageData(0, 0, 64, 64).data;
                  done(Math.max(...colours.filter((_, i) => i % 4 == 3)));
                });""")

        browser.get(Path("p", found.page[0]).absolute().as_uri())
        key = int(found.key_slices[0].split(";")[0])
        assert (part("h1").text, part(".answer").text) == (f"new/{name}", "tumor")
        assert part("output").text == f"Slice {key} of 12"
        assert [side.text for side in browser.find_elements("class name", "side")] == ["R", "L"]
        assert most_opaque() > 100
        wheel = ScrollOrigin.from_element(part(".screen"))
        ActionChains(browser).scroll_from_origin(wheel, 0, 100).perform()
        wait_for(lambda: part("output").text == f"Slice {key + 1} of 12")
        flair = part(".slice").get_attribute("src")
        part(".sequences button[value='1']").click()
        assert part(".slice").get_attribute("src") != flair
        part("[type=checkbox]").click()
        assert not part(".overlay").is_displayed()
        assert not overflows_a_phone(browser)
        browser.get(Path("p", found.page[1]).absolute().as_uri())
        assert most_opaque() < 20
        assert not browser.get_log("browser")
        assert not browser.execute_script("return performance.getEntriesByType('resource')")


@pytest.mark.slow
def test_scan_labels_alone_find_the_slices_but_give_no_outline(capsys):
    write_whole_cohort(Path("data"), masks=False)
    assert run("tune", "train", "--data", "data", *SMALL[2:], "--trials", 2, "--out", "out") == 0
    write_patient(Path("new"), 101, True)
    (row,) = tumorlab.predict("out/dinov2-tuned", "new").itertuples()
    assert row.predicted == "tumor"
    assert whole_head(101, True)[1][..., int(row.key_slices.split(";")[0]) - 1].any()
    assert run("predict", "out/dinov2-tuned", "new", "--outline") == 2
    assert "did not learn that from masks" in capsys.readouterr().err


@pytest.mark.slow
def test_a_killed_run_goes_on_to_the_same_result(workspace, model):
    command = ["train", "--data", workspace / "data", *SMALL, "--out", "out"]
    process = start("tumorlab", *command)
    wait_for(lambda: list(Path(".tumorlab/work").glob("*/*.safetensors")), process)
    process.kill()
    process.communicate()
    shutil.rmtree(".tumorlab/features")  # so that the outliner too must come out the same
    assert run(*command) == 0
    assert Path("out/dinov2/predictions.csv").read_text() == (model / "predictions.csv").read_text()
