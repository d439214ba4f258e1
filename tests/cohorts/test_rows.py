import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from tumorlab.reading import Scan, pixel_hash


@pytest.fixture
def cohort(folder):
    folder.volume("yes/p1/v.nii.gz")
    folder.volume("no/p2/v.nii.gz")
    return folder.load(slices="all")


def test_pixels_repeat_what_was_measured_and_decode_each_volume_once(cohort, folder, monkeypatch):
    reads, read = [], Scan.read
    monkeypatch.setattr(Scan, "read", lambda *arguments: reads.append(1) or read(*arguments))
    with ThreadPoolExecutor(4) as threads:
        images = list(threads.map(cohort.pixels, range(24)))
    assert list(map(pixel_hash, images)) == cohort.table["image"].tolist()
    assert [image.sum() for image in images] == folder.measured
    assert len(reads) == 2


def test_a_subset_keeps_its_rows_together_in_another_process(cohort):
    subset = pickle.loads(pickle.dumps(cohort.subset([20, 3])))
    assert subset.table["path"].to_dict() == {0: "yes/p1/v.nii.gz#9", 1: "no/p2/v.nii.gz#4"}
    assert len(subset.details) == len(subset.traits) == 2
    assert pixel_hash(subset.pixels(0)) == cohort.table["image"][20]


@pytest.mark.parametrize(
    ("name", "slices", "patients", "classes"),
    [("navoneel", 253, 0, ("no", "yes")), ("glioma-cohort", 242, 54, ("normal", "tumor"))],
)
def test_public_sets(folder, real_data, name, slices, patients, classes):
    folder.root = real_data / name
    cohort = folder.load()
    assert (len(cohort.table), cohort.classes) == (slices, classes)
    assert len(set(cohort.table["patient"]) - {""}) == patients
