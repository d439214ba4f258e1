import pandas as pd
import pytest

from tumorlab.cohorts.tables import Sheet
from tumorlab.cohorts.traits import allowed_columns
from tumorlab.common.errors import InputError


def is_shared(header, values, named=()):
    """Four patients, each on three rows."""
    table = pd.DataFrame({"patient": list("abcd") * 3, header: values.split("|") * 3})
    return allowed_columns(Sheet(table, {name: name for name in table}), named) == [header]


def test_any_other_column_must_be_named():
    assert not is_shared("smoker", "yes|no|yes|no")
    assert is_shared("smoker", "yes|no|yes|no", ["Smoker"])
    with pytest.raises(InputError, match="no column 'smoking'"):
        is_shared("smoker", "yes|no|yes|no", ["smoking"])
    with pytest.raises(InputError, match="no trait"):
        is_shared("smoker", "yes|no|yes|no", ["patient"])


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("age", "61|7|45,5|"),
        ("sex", "F|M|M|M"),
        ("site", "North Campus|South Campus|East|West"),
        ("who_grade", "I|II|III|IV"),
        ("scanner", "Model 3T|Model 3T|Model 1.5T|"),
        ("diameter", "1.5|22|3.25|8"),
    ],
)
def test_traits_stay(header, values):
    assert is_shared(header, values)


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("surname", "planted|planted|other|other"),
        ("dob", "1|1|2|2"),
        ("study_id", "1|1|2|2"),
        ("notes", "none|none|none|none"),
        ("accession", "A|A|B|B"),
        ("who", "Planteda|Plantedb|Plantedc|Plantedd"),
        ("seen", "Planted Name|Planted Name|Planted Other|Planted Other"),
        ("when", "1.2.61|1.2.61|3.4.75|3.4.75"),
        ("record", "1|2|3|4"),
        ("age", "61|7|1961-02-01|8"),
        ("site", "PLANTED^NAME|A|A|A"),
        ("grade", "I|I|II|as the patient said on the telephone"),
    ],
)
def test_what_might_identify_goes(header, values):
    assert not is_shared(header, values)
