import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tumorlab.common.errors import InputError
from tumorlab.reading.values import Covariate

SPELLINGS = [
    "{:g}".format,
    lambda number: f"{number:.2f}".replace(".", ","),
    " {:g} Years ".format,
    "{:g}y".format,
]


def read(name, *cells):
    cells = pd.Series(cells, dtype=str)
    return Covariate.of(name, name, cells).read(cells).tolist()


@given(st.lists(st.tuples(st.integers(0, 400), st.sampled_from(SPELLINGS)), min_size=1))
def test_a_number_reads_the_same_however_it_is_spelled(drawn):
    cells = [spell(quarters / 4) for quarters, spell in drawn]
    found = read("age", *cells, "", "N/A", "-", "[Not Available]")
    np.testing.assert_array_equal(found, [quarters / 4 for quarters, _ in drawn] + [np.nan] * 4)


@pytest.mark.parametrize("unclear", [">89", "40-50", "6 months", "1,250", "1e999"])
def test_a_number_that_could_be_misread_is_named(unclear):
    with pytest.raises(InputError, match=unclear):
        read("age", "40 y", "51 y", "62", unclear)


def test_thousands_are_read_where_the_decimals_show_them():
    assert read("volume", "1,250.75", "1.250,75", "1 250,75", "3") == [1250.75] * 3 + [3]


def test_categories_are_one_in_any_spelling():
    assert read("sex", "F", "female ", "W", "Male", "m") == ["female"] * 3 + ["male"] * 2
    assert read("sex", "1", "2.0") == ["1", "2"]
    assert read("smoker", "Y", "yes", "FALSE") == ["yes", "yes", "no"]
    assert read("mgmt", "+", "-") == ["+", "-"]
    assert read("stage", "1a", "1b", "2a", "2b", "3c") == ["1a", "1b", "2a", "2b", "3c"]
