"""Columns and parts of file names that could be the patient, because they tie images together."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import pandas as pd

from tumorlab.cohorts.classes import names_a_class, spelling_key
from tumorlab.cohorts.entries import Entry
from tumorlab.cohorts.patients.names import names_no_patient
from tumorlab.cohorts.patients.places import Place
from tumorlab.reading.sequences import sequence_in_name

_ID_HEADER = re.compile(
    r"(?i)(id|uid)\b|\b(no|nr|num|number|nummer|code|key|study|exam|accession)\b|name|nom\b|^id"
)
_IMAGE_HEADER = re.compile(
    r"(?i)(slice|instance|frame|image|img|fold|row|width|height)[\s_-]*(no|nr|number|index|idx)?\.?"
)
_RANDOM_NAME = re.compile(r"(?i).*[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}.*")
_COUNTER = re.compile(r"\D*\d{1,4}\D*|.{0,2}|.*\(\d+\)|(?i:im(g|age)?)\D*\d+")
# Fewer could not fill training, validation and test, and public sets have as many prefixes.
_FEWEST_PATIENTS = 4
_START = "(?<![^/])"


@dataclass(frozen=True)
class Candidate:
    """`ids` has one for each entry."""

    place: Place
    ids: list[str]

    def described(self) -> str:
        distinct = list(dict.fromkeys(filter(None, self.ids)))
        return f"{len(distinct):,} patients, such as {', '.join(distinct[:3])}"


def is_id_header(header: str) -> bool:
    spaced = header.replace("_", " ")
    return bool(_ID_HEADER.search(spaced)) and not _IMAGE_HEADER.fullmatch(header)


def column_candidates(entries: Sequence[Entry], headers: Sequence[str]) -> list[Candidate]:
    """Those headed like an ID come first."""
    images, found = _images(entries), []
    for header in sorted(headers, key=is_id_header, reverse=True):
        place = Place("column", header)
        rows = images.assign(id=[place.id_of(entry) for entry in entries])
        rows = rows.drop_duplicates(["path", "id"])
        named = rows.id[rows.id != ""]
        if _IMAGE_HEADER.fullmatch(header) or not named.duplicated().any():
            continue
        if (is_id_header(header) and named.nunique() > 1) or named.nunique() >= _FEWEST_PATIENTS:
            found.append(Candidate(place, [place.id_of(entry) for entry in entries]))
    return found


def name_candidates(entries: Sequence[Entry]) -> list[Candidate]:
    """Of those that group the images alike, only the first."""
    images = _images(entries)
    paths = images.path.mask(images.stem.map(_RANDOM_NAME.fullmatch).notna(), "")
    found: dict[bytes, Candidate] = {}
    tried = set()
    for pattern, least_share in _name_patterns():
        search = re.compile(pattern).search
        ids = [match[1].strip() if (match := search(path)) else "" for path in paths]
        named = [each.casefold() for each in ids if each]
        if tuple(ids) in tried or not _FEWEST_PATIENTS <= len(set(named)) < len(named):
            continue
        tried.add(tuple(ids))
        rows = _telling(images.assign(id=ids).drop_duplicates("path"))
        if _ties_together(rows, least_share):
            grouping = pd.factorize(pd.Series(ids))[0].tobytes()
            found.setdefault(grouping, Candidate(Place("name", pattern), ids))
    return list(found.values())


def _images(entries: Sequence[Entry]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "path": [entry.path for entry in entries],
            "stem": [PurePosixPath(entry.path).stem.casefold() for entry in entries],
            "label": [spelling_key(entry.label) for entry in entries],
            "split": [entry.given_split for entry in entries],
        }
    )


def _name_patterns() -> Iterator[tuple[str, float]]:
    """Each with the share of a class's names that it must fit. `[^/]*$` keeps it to the file."""
    for separators in ("_", "-", " ", " _-"):
        part = f"[^/({separators}]+"
        gap = separators if len(separators) == 1 else f"[{separators}]+"
        for before in range(4):
            yield f"{_START}({(part + gap) * before}{part}){gap}[^/]*$", 0.5
        for before in range(1, 5):
            yield f"{_START}{(part + gap) * before}([^/(.{separators}]+)[^/]*$", 0.5
    yield r"([^/(]+)\(\d+\)[^/]*$", 0.5  # as Windows numbers the files that it renames
    yield r"([^/.]+)\.[^/]*$", 0.5
    # Names without separators must nearly all fit, because random ones often do.
    yield rf"{_START}([^/\d]+)\d+\.\w+$", 0.9
    yield rf"{_START}([A-Za-z]*\d+)[A-Za-z]+\d*\.\w+$", 0.9


def _telling(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the IDs that are a class, its abbreviation, a sequence or a word such as `slice3`."""
    pairs = set(zip(rows.id, rows.label, strict=True))
    idle = {pair for pair in pairs if _is_idle(*pair)}
    ids = ["" if pair in idle else pair[0] for pair in zip(rows.id, rows.label, strict=True)]
    return rows.assign(id=[each.casefold() for each in ids])


def _is_idle(text: str, label: str) -> bool:
    key = spelling_key(text).strip("_- ")
    numbered_image = re.fullmatch(r"(im|img|image|scan|study|mri?)\d+", key)
    if numbered_image or not key:
        return not key
    is_word = names_no_patient(key) and not key.isdigit()
    return is_word or label.startswith(key) or names_a_class(key) or bool(sequence_in_name(key))


def _ties_together(rows: pd.DataFrame, least_share: float) -> bool:
    """Whether the IDs join some images, in sets far smaller than a class."""
    beside = ["label", "split"]
    with_id = rows.groupby([*beside, "id"]).stem
    sizes = with_id.transform("size")
    small = (2 * sizes < rows.groupby(beside).stem.transform("size")) | (sizes == 1)
    usable = small & (rows.id != "")
    if rows.id[usable].nunique() < _FEWEST_PATIENTS:
        return False
    # Each class may count its files from 1, so a counter joins only names that go on to differ.
    counts = rows.id.map(_COUNTER.fullmatch).notna()
    numbers = rows.stem.str.replace(r"\D+", " ", regex=True).str.strip()
    leads = [stem.startswith(name) for stem, name in zip(rows.stem, rows.id, strict=True)]
    across = rows.assign(numbers=numbers).groupby("id")
    joins = with_id.transform("nunique") > 1
    joins |= ~counts & (across.stem.transform("size") > 1)
    joins |= pd.Series(leads, rows.index) & (across.numbers.transform("nunique") > 1)
    fitting = usable.groupby(rows.label).transform("mean") >= least_share
    return bool((joins & usable & fitting).any())
