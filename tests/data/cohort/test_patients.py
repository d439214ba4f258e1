import itertools
import random

import pytest

from tumorlab.data.cohort.patients import join_patients
from tumorlab.errors import InputError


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


def test_an_anonymisers_placeholder_joins_nobody():
    assert join_patients(["a", "b", ""], ["Anonymous"] * 3) == ["a", "b", ""]


def test_one_id_for_everybody_is_refused():
    with pytest.raises(InputError, match="all 3 patients carry the same"):
        join_patients(["a", "b", "c"], ["STUDY"] * 3)
