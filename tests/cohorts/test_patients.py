import itertools
import random

import pytest

from tumorlab.cohorts.patients.joining import join_patients
from tumorlab.cohorts.patients.names import without_visits
from tumorlab.common.errors import InputError


@pytest.mark.parametrize("seed", range(20))
def test_rows_that_share_a_name_or_an_id_share_their_patient(seed):
    draw = random.Random(seed)
    given = ["apart", *draw.choices(["", *"abcdefgh"], k=14)]
    own = ["", *draw.choices(["", *"12345678"], k=14)]
    patients = join_patients(given, own)
    assert patients.count("apart") == 1
    for a, b in itertools.combinations(range(15), 2):
        if any(names[a] and names[a] == names[b] for names in (given, own)):
            assert patients[a] == patients[b] != ""
    assert join_patients(given[::-1], own[::-1]) == patients[::-1]


def test_an_anonymisers_placeholder_joins_nobody(folder):
    for name in ("yes/a", "yes/b", "no"):
        folder.series(name, patient="Anonymous")
    assert folder.rows("patient") == [[""], ["a"], ["b"]]


@pytest.mark.parametrize(
    ("names", "patients"),
    [
        (["P021_2019", "P021_2020-03-01", "2021_P021", "P022"], 2),
        (["Smith_pre", "Smith_post", "Smith (2)", "Jones axial", "Jones cor"], 2),
        ([f"P{n:02}{visit}" for n in range(8) for visit in ("_a", "_77001")], 8),
        ([f"10{n}{visit}" for n in range(8) for visit in ("", "b")], 8),
        ([f"STUDY-{year}" for year in range(2001, 2021)], 20),
        ([f"{year}_{n:03}" for year in (2019, 2020) for n in range(4)], 8),
        ([f"{site:02}-{n:02}" for site in range(8) for n in range(2)], 16),
        ([f"{kind}_{n}" for kind in ("glioma", "normal") for n in range(3)], 6),
        ([f"TCGA_HT_A6{n}{letter}" for n in range(8) for letter in "AB"], 16),
    ],
)
def test_visits_are_one_patient_and_numbered_patients_are_not(names, patients):
    assert len(set(without_visits(names, numbered=True).values())) == patients


def test_one_id_for_everybody_is_refused():
    with pytest.raises(InputError, match="all 3 patients carry the same"):
        join_patients(["a", "b", "c"], ["STUDY"] * 3)
