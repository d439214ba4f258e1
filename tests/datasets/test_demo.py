from collections import Counter

import numpy as np
import pytest
from PIL import Image
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict

from tumorlab.auditing.copies import find_copies
from tumorlab.auditing.descriptor import describe
from tumorlab.cohorts import load_cohort
from tumorlab.common.errors import InputError
from tumorlab.datasets.demo import VERSION, write_demo, write_scans
from tumorlab.datasets.demo.drawing import Canvas, Dice
from tumorlab.datasets.demo.orbits import draw_orbits
from tumorlab.datasets.demo.tissues import T1, T2
from tumorlab.datasets.sources import demo_digest
from tumorlab.inputs.crop import head_window
from tumorlab.reading.pixels import stretch
from tumorlab.settings.loading import load_settings

# When the drawing changes: raise VERSION, pin the new digests under it, and update data.dvc.
# Those of a released version go into `sources._EARLIER_DEMOS`.
DIGESTS = {4: {"orbital": "e4a48341cbb56eb7b5fa", "brain": "95f325854a2bbf43e4c1"}}


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    root = tmp_path_factory.mktemp("phantoms")
    for kind in ("orbital", "brain"):
        write_demo(root / "demo" / kind, kind)
        write_demo(root / "fresh" / kind, kind, seed=1, patients=200)
    return root


def files_in(folder):
    return sorted(folder.rglob("*.bmp"), key=lambda path: path.as_posix())


def pixels_of(path):
    with Image.open(path) as image:
        assert image.mode == "L"
        return stretch(np.array(image))


def patients_in(folder):
    return {path.name for path in folder.iterdir()}


def images_by_class(folder):
    return Counter(path.parents[1].relative_to(folder).as_posix() for path in files_in(folder))


@pytest.mark.parametrize("kind", ["orbital", "brain"])
def test_the_bytes_are_pinned(drawn, kind):
    assert demo_digest(drawn / "demo" / kind) == DIGESTS[VERSION][kind]


def test_whole_scans_are_a_cohort_whose_masks_mark_a_few_slices(tmp_path):
    write_scans(tmp_path / "scans", patients=4)
    options = {"source": "scans", "slices": "mask,all"}
    cohort, _ = load_cohort(tmp_path / "scans", load_settings("train", options).data, np.mean)
    counts = cohort.table.groupby(["label", "patient", "sequence"]).size()
    assert len(counts) == 8
    assert counts["tumor"].between(3, 9).all() and counts["normal"].between(11, 12).all()
    assert set(cohort.traits) == {"age", "sex", "site"}


def test_the_demo_has_the_papers_counts(drawn):
    assert images_by_class(drawn / "demo") == {
        "orbital/t1/normal": 20,
        "orbital/t1/tumor": 113,
        "orbital/t2/normal": 24,
        "orbital/t2/tumor": 85,
        "brain/no": 98,
        "brain/yes": 155,
    }


def test_orbital_sequences_share_their_patients(drawn):
    t1, t2 = drawn / "demo/orbital/t1", drawn / "demo/orbital/t2"
    assert patients_in(t1 / "tumor") == patients_in(t2 / "tumor")
    assert patients_in(t1 / "normal") < patients_in(t2 / "normal")
    assert len(patients_in(t2 / "tumor")) == 30
    assert len(patients_in(t2 / "tumor") | patients_in(t2 / "normal")) == 54


def test_fresh_phantoms_are_new_patients_of_one_slice(drawn):
    assert list(images_by_class(drawn / "fresh").values()) == [100] * 6
    fresh, demo = files_in(drawn / "fresh"), files_in(drawn / "demo")
    assert len({path.parent for path in fresh}) == len(fresh)
    assert not {path.parent.name for path in fresh} & {path.parent.name for path in demo}
    assert len({path.read_bytes() for path in fresh + demo}) == len(fresh + demo)


def test_one_patient_is_refused(tmp_path):
    with pytest.raises(InputError, match="Give 2 or more"):
        write_demo(tmp_path, "brain", patients=1)


@pytest.mark.parametrize("images", ["orbital/t1", "orbital/t2", "brain"])
@pytest.mark.parametrize("source", ["demo", "fresh"])
def test_mean_size_and_border_do_not_tell_the_class(drawn, source, images):
    files = files_in(drawn / source / images)
    tumor = [path.parents[1].name in ("tumor", "yes") for path in files]
    features = np.array(
        [
            [p.mean(), *p.shape, np.concatenate([p[0], p[-1], p[:, 0], p[:, -1]]).mean()]
            for p in map(pixels_of, files)
        ]
    )
    for feature in features.T:
        assert 0.35 < roc_auc_score(tumor, feature) < 0.65
    together = cross_val_predict(
        RandomForestClassifier(30, min_samples_leaf=2, random_state=0),
        features,
        tumor,
        groups=[path.parent.name for path in files],
        cv=StratifiedGroupKFold(5, shuffle=True, random_state=0),
        method="predict_proba",
    )
    assert roc_auc_score(tumor, together[:, 1]) < 0.65


@pytest.mark.parametrize("images", ["orbital/t1", "orbital/t2", "brain/no"])
def test_no_two_patients_pass_for_copies(drawn, images):
    files = [path for path in files_in(drawn / "demo" / images) if path.stem == "slice-1"]
    prints = [describe(pixels_of(path)) for path in files]
    assert find_copies(prints, [path.parent.name for path in files]) == []


def test_a_slice_is_most_like_one_of_the_same_patient(drawn):
    files = files_in(drawn / "demo/orbital/t1/tumor")
    small = [np.ravel(Image.fromarray(pixels_of(path)).resize((48, 48))) for path in files]
    nearest = (np.corrcoef(small) - np.eye(len(files))).argmax(axis=1)
    assert [files[other].parent for other in nearest] == [path.parent for path in files]


def test_the_crop_finds_heads_in_margins_of_varied_width(drawn):
    shares = []
    for pixels in map(pixels_of, files_in(drawn / "demo/brain")):
        head = head_window(pixels).cut(pixels)
        assert np.count_nonzero(head > 60) > 0.99 * np.count_nonzero(pixels > 60)
        shares.append(head.size / pixels.size)
    assert 0.25 < min(shares) < 0.4
    assert 0.6 < max(shares) < 0.85


@pytest.mark.parametrize("seed", range(5))
def test_vitreous_is_dark_on_t1_and_bright_on_t2(seed):
    eyes = (np.array([-32.0, 32.0]), np.array([2.0, 2.0]))
    t1, t2 = (draw_orbits(Dice(seed), each, tumor=False, level=0) for each in (T1, T2))
    assert t1.look_up(t1.signal, *eyes).max() < 0.2
    assert t2.look_up(t2.signal, *eyes).min() > 0.8


@pytest.mark.parametrize("contrast", [T1, T2], ids=["t1", "t2"])
@pytest.mark.parametrize("seed", range(5))
def test_a_mass_lies_in_one_orbit_and_pushes_that_eye_forwards(seed, contrast):
    healthy, ill = (draw_orbits(Dice(seed), contrast, tumor=t, level=4) for t in (False, True))
    behind_eyes = (np.array([-28.0, 28.0]), np.array([20.0, 20.0]))
    mass = ill.look_up(ill.signal, *behind_eyes) - healthy.look_up(healthy.signal, *behind_eyes)
    assert np.count_nonzero(mass > 0.1) == 1

    def front(canvas):
        column = np.abs(canvas.x - behind_eyes[0][mass.argmax()] * 32 / 28).argmin()
        return canvas.y[np.argmax(canvas.signal[:, column] > 0.05), 0]

    assert front(ill) < front(healthy) - 1


@pytest.mark.parametrize("seed", range(5))
def test_an_oval_covers_its_area(seed):
    dice, canvas = Dice(seed), Canvas(centre=(0, 0), size=(100, 100), step=0.9)
    radii = (dice.between(4, 20), dice.between(4, 20))
    canvas.paint(canvas.oval((dice.near(0, 20), dice.near(0, 20)), radii, dice.near(0, 0.3)), 1.0)
    assert canvas.signal.sum() * 0.9**2 == pytest.approx(np.pi * radii[0] * radii[1], rel=0.02)
