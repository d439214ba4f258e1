"""Reading a CSV or xlsx table as people save it."""

import csv
import datetime
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import ftfy
import pandas as pd

from tumorlab.cohorts.entries import some
from tumorlab.common.errors import InputError
from tumorlab.reading.values import PLACEHOLDER

MAX_TABLE_BYTES = 200 * 2**20
HEADER_WITHIN_LINES = 50
_END = "\x04"
_INVISIBLE = re.compile("[\x00\u200b\u200e\u200f\u202a-\u202e\ufeff]")

_PATIENT = (
    "(patient|patienten|patiënt|pat|pt|paciente|paziente|pacient|pacjent|pacjenta|pasient|hasta"
    "|subj|proband|пациент|пациента|患者|病人|환자)"
)
_NUMBER = "(id|uid|identifier|no|nr|n|num|number|nummer|numero|número|code|key|番号|编号)"

# Each column's headers, as patterns, in order of preference:
# with both `Patient ID` and `Patient`, the second tends to hold names.
# Two headers of the same rank are ambiguous.
_HEADERS = {
    "path": ("path", "file_path image_path img_path", "file file_name", "image image_name folder"),
    "label": ("label", "labels class class_name class_label", "diagnosis category target"),
    "patient": (
        "patient_id",
        "patient_no patient_nr patient_number patient_code pat_id pid mrn medical_record_number",
        "patient",
        "subject subject_id participant participant_id",
        "case case_id",
        f"{_PATIENT}{_NUMBER} {_NUMBER}(de|del|du|do)?{_PATIENT} (subject|participant){_NUMBER}",
        f"{_PATIENT} (anon|anonymi[sz]ed|pseudo|study|hospital){_PATIENT}{_NUMBER}? pseudonym",
        f"case{_NUMBER}",
    ),
    "accession": ("accession", "accession_number accession_no accession_nr accession_id acc_no"),
    "sequence": ("sequence", "mri_sequence sequence_name weighting"),
    "slices": ("slices", "slice_range slice_numbers", "slice slice_number"),
    "mask": ("mask", "mask_path mask_file", "segmentation"),
    "split": ("split", "subset partition"),
    "age": ("age", "age_years age_y patient_age age_at_scan", r"age_(at|in)\w+ alter edad âge"),
    "sex": ("sex", "patient_sex", "gender", "geschlecht sexo sexe sesso"),
    "site": ("site", "hospital centre center institution"),
}

_WAYS_TO_CHOOSE = {
    "patient": ", or choose with --patient column:HEADER",
    "label": ", or choose with --target HEADER",
}

Row = tuple[int, list[str]]
Required = Sequence[str | tuple[str, ...]]


@dataclass(frozen=True)
class Sheet:
    """`cells` are text ("" when empty), indexed by their line in the file. `headers` give each
    column's header as it was typed."""

    cells: pd.DataFrame
    headers: dict[str, str]
    unread_sheets: tuple[str, ...] = ()

    def column_headed(self, header: str) -> str:
        """The name in `cells` of the column that a user calls so."""
        if name := column_among(self.headers, header):
            return name
        raise InputError(
            f"The table has no column '{header}'. It has: {', '.join(self.headers.values())}."
        )

    def with_label(self, header: str) -> Sheet:
        """With that column as `label`, and still under its own name."""
        name = self.column_headed(header)
        cells = self.cells.assign(label=self.cells[name])
        return replace(self, cells=cells, headers=self.headers | {"label": self.headers[name]})


def column_among(headers: Mapping[str, str], header: str) -> str | None:
    """`headers` are as `Sheet` has them."""
    for spelling in (str.strip, _squeezed):
        for name, typed in headers.items():
            if spelling(typed) == spelling(header):
                return name
    meanings = (name for name in ("age", "sex", "site") if _columns_for(name, [header], []))
    return next((name for name in (_snake_case(header), *meanings) if name in headers), None)


def read_table(path: Path, required: Required, *, chosen: Collection[str] = ()) -> Sheet:
    """Headers become lower_snake_case, and synonyms such as `File name` take the usual name.

    The header is the first row that holds every `required` column; a tuple means any one of them.
    The user has `chosen` some columns by header, so nothing is taken as a synonym of those.
    """
    needs = [(need,) if isinstance(need, str) else need for need in required]
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise _too_large(path)
        read = _workbook_rows if zipfile.is_zipfile(path) else _text_file_rows
        rows, unread_sheets = read(path, needs)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a CSV or xlsx.") from error
    return Sheet(*_as_table(path, rows, needs, chosen), unread_sheets)


def without_placeholders(cells: pd.Series) -> pd.Series:
    """Empty where a cell only says that nothing is known. A dash stays: it can be a label."""
    return cells.mask(cells.str.fullmatch(PLACEHOLDER, case=False), "")


def as_ids(cells: pd.Series) -> pd.Series:
    """IDs that passed through a column of floats lose their `.0`."""
    return cells.str.replace(r"^(\d+)\.0$", r"\1", regex=True)


def _text_file_rows(
    path: Path, needs: list[tuple[str, ...]]
) -> tuple[Iterable[Row], tuple[str, ...]]:
    try:
        text = ftfy.guess_bytes(path.read_bytes())[0].removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is damaged. Save it again as 'CSV UTF-8' or xlsx.") from error
    seen: list[Row] = []
    for separator in ",;\t|":
        top = list(islice(_text_rows(path, text, separator), HEADER_WITHIN_LINES))
        if _has_header(top, needs):
            return _text_rows(path, text, separator), ()
        seen += top
    raise _no_header(path, seen, needs)


def _text_rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    # A quotation mark left open swallows the rows after it, and with them this last line.
    lines = io.StringIO(f"{text}\n{_END}", newline=None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    with suppress(csv.Error):
        for cells in reader:
            if cells == [_END]:
                return
            if not cells or not cells[-1].endswith(_END):
                yield line, [_tidy(cell) for cell in cells]
                line = reader.line_num + 1
    raise InputError(f"{path}, line {line}: a quotation mark is left open. Close or remove it.")


def _workbook_rows(
    path: Path, needs: list[tuple[str, ...]]
) -> tuple[Iterable[Row], tuple[str, ...]]:
    try:
        sheets = _visible_sheets(path)
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for damaged files
        raise InputError(f"{path} is not a readable xlsx. Save it again as xlsx or CSV.") from error
    fitting = [name for name, rows in sheets.items() if _has_header(rows, needs)]
    if not fitting:
        tops = [row for rows in sheets.values() for row in rows[:HEADER_WITHIN_LINES]]
        raise _no_header(path, tops, needs)
    if len(fitting) > 1:
        raise InputError(
            f"{path}: the sheets {', '.join(fitting)} each hold such a table. "
            "Merge them, or hide all but one."
        )
    return sheets.pop(fitting[0]), tuple(name for name, rows in sheets.items() if rows)


def _visible_sheets(path: Path) -> dict[str, list[Row]]:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_TABLE_BYTES:
            raise _too_large(path)
    sheets = {}
    with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
        for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some programs store a wrong size
                rows = ([_shown(cell) for cell in row] for row in sheet.iter_rows())
                sheets[sheet.title] = [row for row in enumerate(rows, 1) if any(row[1])]
    return sheets


def _shown(cell: Any) -> str:
    """A cell as its owner sees it: 7 under the format `000` is patient 007."""
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    if type(value) in (int, float) and value % 1 == 0:
        padded = re.fullmatch("0+", cell.number_format or "")
        return str(int(value)).zfill(len(padded[0]) if padded else 0)
    return "" if value is None else _tidy(str(value))


def _tidy(cell: str) -> str:
    """Undo what keeps text as text in a spreadsheet: a leading apostrophe, or `="007"`."""
    cell = _INVISIBLE.sub("", cell).strip()
    if cell.startswith(("'=", "'+", "'-", "'@")):
        return cell[1:]
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def _has_header(rows: list[Row], needs: list[tuple[str, ...]]) -> bool:
    return any(not _lacking(cells, needs) for _, cells in rows[:HEADER_WITHIN_LINES])


def _lacking(cells: list[str], needs: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    if sum(map(bool, cells)) < 2:
        return needs  # a title, though it may be a header's word
    return [need for need in needs if not any(_columns_for(name, cells, needs) for name in need)]


def _columns_for(name: str, header: list[str], needs: list[tuple[str, ...]]) -> list[int]:
    """The positions of the headers that best mean `name`."""
    ranks = _HEADERS.get(name, (_squeezed(name),))
    if name == "patient" and any(name in need for need in needs):
        ranks += ("id",)  # where rows are images, a bare ID may count those
    elif name == "patient":
        ranks += (f"{_PATIENT}s?(name|nom|nombre) (name|nom|nombre)(de|del|du)?{_PATIENT}",)
    squeezed = [_squeezed(cell) for cell in header]
    for rank in ranks:
        spellings = re.compile(rank.replace("_", "").replace(" ", "|"))
        if found := [place for place, cell in enumerate(squeezed) if spellings.fullmatch(cell)]:
            return found
    return []


def _squeezed(header: str) -> str:
    return _snake_case(header).replace("_", "")


def _snake_case(header: str) -> str:
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", header))
    return "_".join(re.findall(r"[^\W_]+", spaced.lower()))


def _column_names(
    path: Path, header: list[str], needs: list[tuple[str, ...]], chosen: Collection[str]
) -> dict[int, str]:
    names: dict[int, str] = {}
    for name in _HEADERS:
        places = [] if name in chosen else _columns_for(name, header, needs)
        if name == "age":
            places = places[:1]  # ages at diagnosis and at surgery hardly differ
        if len(places) > 1:
            rivals = " and ".join(f"'{header[place]}'" for place in places)
            choose = _WAYS_TO_CHOOSE.get(name, "")
            raise InputError(
                f"{path}: the columns {rivals} both mean '{name}'. Rename one{choose}."
            )
        names |= dict.fromkeys(places, name)
    for place, cell in enumerate(header):
        if place not in names and (name := _snake_case(cell)):
            names[place] = f"{name}_{place + 1}" if name in names.values() else name
    return dict(sorted(names.items()))


def _as_table(
    path: Path, rows: Iterable[Row], needs: list[tuple[str, ...]], chosen: Collection[str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    filled = (row for row in rows if any(row[1]))
    header = next(cells for _, cells in filled if not _lacking(cells, needs))
    names = _column_names(path, header, needs, chosen)
    lines, records = [], []
    for line, cells in filled:
        if cells == header or (cells[0].startswith("# ") and not any(cells[1:])):
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: there are more cells than headers. Name every column, and "
                "put quotation marks around a value that holds the separator."
            )
        lines.append(line)
        records.append([cells[place] if place < len(cells) else "" for place in names])
    if not records:
        raise InputError(f"{path} has a header but no rows. Fill it in.")
    table = pd.DataFrame(records, index=lines, columns=list(names.values()), dtype=str)
    for name in {"patient", "accession"} & set(table):
        table[name] = as_ids(table[name])
    return table, {name: header[place] for place, name in names.items()}


def _no_header(path: Path, rows: list[Row], needs: list[tuple[str, ...]]) -> InputError:
    lacking = min((_lacking(cells, needs) for _, cells in rows), key=len, default=needs)
    wanted = " and no column ".join(" or ".join(f"'{name}'" for name in need) for need in lacking)
    likeliest = max((cells for _, cells in rows), key=lambda c: sum(map(bool, c)), default=[])
    seen = f", but {some(filter(None, likeliest), 20)}" if sum(map(bool, likeliest)) > 1 else ""
    choose = " Choose the one to predict with --target HEADER." if ("label",) in lacking else ""
    return InputError(
        f"{path} has no column {wanted}{seen}.{choose} Name the columns in a header row within "
        f"the first {HEADER_WITHIN_LINES} lines, and save the table as 'CSV UTF-8' or xlsx."
    )


def _too_large(path: Path) -> InputError:
    return InputError(
        f"{path} holds more than {MAX_TABLE_BYTES // 2**20} MB, the limit for a table. "
        "Keep only the rows and columns that describe the images."
    )
