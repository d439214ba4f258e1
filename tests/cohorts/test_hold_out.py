import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tumorlab.cohorts.hold_out import HoldOut
from tumorlab.common.errors import InputError

SPELLINGS = ["%Y-%m-%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%b-%y", "%B %d, %Y"]
SPELLINGS += ["%Y-%m-%d 14:30:00", "%Y/%m/%d"]
DATES = st.dates(datetime.date(2019, 1, 1), datetime.date(2022, 12, 31))


def selected(rule, *cells):
    return HoldOut.parse(rule).selects(pd.Series(cells, dtype=str)).tolist()


@given(st.lists(DATES, max_size=8), DATES, st.sampled_from(SPELLINGS))
def test_dates_are_held_out_alike_in_any_spelling(dates, start, spelling):
    dates = [*dates, datetime.date(2023, 1, 25)]
    cells = [date.strftime(spelling) for date in dates]
    assert selected(f"date={start}..", *cells) == [date >= start for date in dates]
    assert selected("date=2021..", *cells) == [date.year >= 2021 for date in dates]


def test_values_and_ranges():
    assert selected("site = cs, HT", "CS", "DU", " ht", "") == [True, False, True, False]
    assert selected("year=2021..", "2020", "2021.0", "NA", "2023") == [False, True, False, True]
    assert selected("year=2020..2021", "2019", "2021", "2022") == [False, True, False]
    assert selected("date=..2020", "2020-12-31", "2021-01-01") == [True, False]
    assert selected("date=2021..", "44196", "44197") == [False, True]
    assert selected("tesla=3", "1.5", "3.0") == [False, True]


@pytest.mark.parametrize(
    ("rule", "cells", "cause"),
    [
        ("date=2021-03-01..", ["02/04/2021", "01/01/2022"], "day or month comes first"),
        ("year=2021-06-01..", ["2021", "2022"], "lack a day"),
        ("date=01/06/2021..", ["2021-07-01"], "year first"),
        ("date=2021..", ["2021-07-01", "soon"], "'soon' in 'date' is no date"),
        ("year=2030..", ["2021"], "no scan has"),
    ],
)
def test_what_is_ambiguous_is_refused(rule, cells, cause):
    with pytest.raises(InputError, match=cause):
        selected(rule, *cells)
