"""Whatever the layout, a patient is on one side of every split, or the input is refused."""

import re
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.cohorts.conftest import Folder
from tumorlab.common.errors import InputError
from tumorlab.experiments.split import plan_folds
from tumorlab.settings.schema import SplitSettings

SURNAMES = [
    "Abara",
    "Bianchi",
    "Castro",
    "Dubois",
    "Eriksen",
    "Fujita",
    "Gruber",
    "Haddad",
    "Ivanov",
    "Jansen",
]
IDS = st.sampled_from(
    [
        *(form.format for form in ("P{:03}", "sub-{:02}", "Patient {}", "10457{}", "{}", "MR0{}X")),
        SURNAMES.__getitem__,
    ]
)
SLICE_COUNTS = st.lists(st.integers(1, 3), min_size=8, max_size=10).filter(lambda n: max(n) > 1)
LAYOUTS = st.tuples(
    st.sampled_from(["", "archive/", "t1/"]),
    st.sampled_from(["", "", "axial/", "batch{n}/", "{word}/"]),
    st.sampled_from(
        [
            *("{id}/{n}.png", "{id}/slice{n}.png", "{id}/visit{n}/a.png", "{id}/{word}/a.png"),
            *("{id}_201{n}/a.png", "{id}_{word}/a.png", "{id} axial/IM{n}.png"),
            *("{id}_{n}.png", "{id}-slice{n}.png", "{id} ({n}).png", "z{n}_{id}.png"),
            *("img_{id}_t1_{n}.png", "{id}_201{n}_z.png", "{word}_{id}.png"),
        ]
    ),
)
HEADERS = st.sampled_from(
    ["Patient", "Pt ID", "Patienten-ID", "ID", "Study ID", "case_no", "Paciente", "wer", "Code"]
)


def slices_of(counts, name):
    return [
        {"id": name(number), "n": n, "word": ("eins", "zwei", "drei")[n]}
        | {"label": ("normal", "tumor")[number % 2]}
        for number, count in enumerate(counts)
        for n in range(count)
    ]


def assert_whole_or_asked(folder, truth):
    """A question must offer an answer that keeps every patient whole, and apart from the others."""
    try:
        table = folder.load().table
    except InputError as question:
        offered = re.findall(r'--patient "(.+)"   ', str(question))
        assert offered, question
        assert any(is_right(folder, truth, option) for option in offered), question
        return
    assert (table.groupby(table.path.map(truth)).patient.nunique() == 1).all()
    several = table.groupby(table.path.map(truth)).path.transform("size") > 1
    assert (table.patient[several] != "").all()


def is_right(folder, truth, option):
    try:
        table = folder.load(patient=option).table
    except InputError:
        return False
    pairs = set(zip(table.path.map(truth), table.patient, strict=True))
    return len(pairs) == len(set(truth.values())) == table.patient.nunique()


@settings(max_examples=120)
@given(SLICE_COUNTS, IDS, LAYOUTS)
def test_in_any_folder_layout(counts, name, layout):
    above, between, last = layout
    # Nothing tells the folders of one patient's visits from those of Smith_Ann and Smith_Bob.
    assume(not (name(0) in SURNAMES and last.startswith("{id}_{word}/")))
    truth = {
        f"{above}{{label}}/{between}{last}".format(**each): each["id"]
        for each in slices_of(counts, name)
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = Folder(Path(scratch, "cohort"))
        folder.images(*truth)
        assert_whole_or_asked(folder, truth)


@given(SLICE_COUNTS, IDS, HEADERS, st.sampled_from(",;\t"), st.booleans(), st.randoms())
def test_in_any_table(counts, name, header, separator, is_sloppy, random):
    rows = [
        {"Image no": row, "File": f"{row}.png", header: each["id"], "Class": each["label"]}
        | {"Room": each["word"], "Age": 40 + each["n"]}
        for row, each in enumerate(slices_of(counts, name))
    ]
    truth = {row["File"]: row[header] for row in rows}
    random.shuffle(rows)
    if is_sloppy:
        rows[0][header] = f" {rows[0][header].upper()}\u00a0"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Folder(Path(scratch, "cohort"))
        folder.images(*truth)
        folder.table(pd.DataFrame(rows).to_csv(index=False, sep=separator))
        assert_whole_or_asked(folder, truth)


@given(
    st.lists(
        st.tuples(st.integers(0, 24), st.sampled_from("ab"), st.sampled_from(["t1", "t2"])),
        min_size=60,
    ),
    st.integers(1, 4),
    st.sampled_from([[""], ["train", "test"], ["train", "train", "validation", "test"]]),
    st.integers(0, 99),
)
def test_in_any_split(rows, folds, given_parts, seed):
    table = pd.DataFrame(rows, columns=["group", "label", "sequence"]).astype(str)
    # Images 7 apart cross the given split, whatever their patient.
    table["given_split"] = [
        given_parts[0 if row % 7 else row % len(given_parts)] for row in table.index
    ]
    split = SplitSettings(
        by="group", folds=folds, repeats=1, copies_in="training", proportions=(70, 15, 15)
    )
    try:
        planned = plan_folds(table, split, seed)
    except InputError:
        assume(False)
    for fold in planned:
        used = fold.parts != "unused"
        assert fold.parts[used].groupby(table.group).nunique().max() == 1


@pytest.mark.parametrize(
    "names",
    [
        lambda part, kind: [
            f"{part[:2]}-{kind[:2]}{'Tr' if n < 10 else ''}_{n:04}" for n in range(25)
        ],
        lambda part, kind: (
            [f"{kind[0]}{k}({n})" for k in ("", "1", "2", "3") for n in range(6)]
            if kind == "meningioma"
            else [f"{'gg ' if kind == 'glioma' else 'image'}({n})" for n in range(20)]
        ),
        lambda part, kind: [
            form.format(n) for form in ("{} no", "no {}", "N{}", "No{}") for n in range(6)
        ],
    ],
)
def test_kaggles_file_names_are_no_patients(folder, names):
    for part in ("Training", "Testing"):
        for kind in ("glioma", "meningioma", "notumor"):
            folder.images(*(f"{part}/{kind}/{name}.jpg" for name in names(part, kind)))
    assert set(folder.load().table.patient) == {""}
