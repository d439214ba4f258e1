"""The steps of an import, in order."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tumorlab.cohorts.classes import tidy_label
from tumorlab.cohorts.entries import Inventory
from tumorlab.cohorts.found_masks import attach_masks
from tumorlab.cohorts.kinds import sequence_names
from tumorlab.cohorts.pacs.choices import Choice, choose_series
from tumorlab.cohorts.pacs.matching import Join, join, with_filed_patients
from tumorlab.cohorts.pacs.private import PSEUDONYM_TABLE, PrivateFiles
from tumorlab.cohorts.pacs.pseudonyms import Pseudonyms
from tumorlab.cohorts.pacs.series import Export
from tumorlab.cohorts.pacs.slices import chosen_slices
from tumorlab.cohorts.pacs.summary import ImportSummary, counted
from tumorlab.cohorts.pacs.writing import Output, write_cohort
from tumorlab.cohorts.patients.places import Place
from tumorlab.cohorts.sorting import incomplete_patients
from tumorlab.cohorts.tables import Sheet
from tumorlab.cohorts.targets import read_labelled
from tumorlab.cohorts.traits import allowed_columns
from tumorlab.common.errors import InputError, listing
from tumorlab.common.files import write_csv
from tumorlab.common.workspace import Workspace
from tumorlab.ownership import check_out, purposes
from tumorlab.reading.archives import is_archive, unpacking
from tumorlab.reading.masks import Mask

_USED_COLUMNS = ("patient", "accession", "label", "slices")
_NEVER_TARGETS = {
    "age",
    "sex",
    "site",
    "year",
    "split",
    "manufacturer",
    "scanner",
    "field_strength",
}


@dataclass(frozen=True)
class Request:
    """`slices` applies to each series for which neither table chooses any."""

    target: str | None = None
    patient: str | None = None
    slices: str | None = None
    traits: Sequence[str] = ()
    segments: Sequence[str] = ()


def import_export(
    export: Path, labels: Path, out: Path, workspace: Workspace, request: Request
) -> ImportSummary:
    """Write the cohort `out` from a folder or archive of scans and a table with a row per patient.

    Running it again reads the edits made to the series table, whose path the summary gives.
    """
    target = out.resolve()
    _check_places(export, labels, target, workspace)
    place = Place.parse(request.patient) if request.patient else None
    sheet = read_labelled(labels, request.target, place, [("patient", "accession", "label")])
    carried = _carried_columns(sheet, request, labels)
    files = PrivateFiles(target, workspace)
    pseudonyms = files.open_key()
    with unpacking(workspace) as unpacked:
        found = Export(export, unpacked)
        inventory = found.inventory
        if not inventory.entries:
            raise InputError(
                f"{export} holds no usable series (left out: "
                f"{counted(+inventory.passed_over) or 'nothing'}); name the folder or the zip "
                "file that the PACS wrote"
            )
        cells = with_filed_patients(inventory, sheet, place, labels)
        series = found.series(pseudonyms)
        files.check_key(pseudonyms, {key for one in series for key in (one.key, *one.whole_keys)})
        joined = join(series, cells, labels)
        _check_some_match(joined, export, labels)

        private = files.folder()
        series_table, pseudonym_table = private / "series.csv", private / PSEUDONYM_TABLE
        choices = choose_series(joined.matches, series_table, pseudonyms, unpacked.as_given)
        included = [choice for choice in choices if choice.include]
        unknown = [_described(choice) for choice in choices if choice.kind.contrast is None]
        if not included:
            ask = (
                f", and contrast to yes or no where it is unknown:{listing(unknown)}"
                if unknown
                else ""
            )
            raise InputError(
                f"{series_table} includes no series; set include to yes in some rows{ask}"
            )
        ranges = chosen_slices(included, request.slices, series_table, labels)
        masks = _masks(included, inventory, request.segments)
        outputs = _outputs(included, ranges, masks, carried, pseudonyms)
        paths, guessed = write_cohort(outputs, target)
    _write_pseudonym_table(pseudonym_table, included, outputs, paths, target)

    patients = {(output.row["patient"], output.row.get("label", "")) for output in outputs}
    sequences = [
        (c.match.patient, o.row["sequence"]) for c, o in zip(included, outputs, strict=True)
    ]
    return ImportSummary(
        out=out,
        series_table=series_table,
        pseudonym_table=pseudonym_table,
        patients=Counter(label for _, label in patients),
        series=Counter(sequence for _, sequence in sequences),
        series_not_included=_not_included(choices),
        masks=sum(mask is not None for mask in masks),
        guessed_segments=sorted(guessed),
        left_out=+inventory.passed_over,
        unmatched_rows=joined.unmatched_rows,
        unmatched_studies=joined.unmatched_studies,
        rows_without_series=_rows_without_series(choices),
        incomplete=incomplete_patients(sequences),
        unknown_contrast=unknown,
        gaps=[f"{_described(c)}: {gap}" for c in included for gap in c.match.series.scan.gaps],
        columns_carried=carried,
        columns_left_out=[name for name in sheet.cells if name not in (*_USED_COLUMNS, *carried)],
        unread_sheets=sheet.unread_sheets,
        volumes_without_slices=sum(
            each.scan.count > 1 and not (each.row["slices"] or each.mask) for each in outputs
        ),
    )


def _check_places(export: Path, labels: Path, out: Path, workspace: Workspace) -> None:
    if not (export.is_dir() or is_archive(export)):
        raise InputError(f"{export} is no folder or zip file; name the one that the PACS wrote")
    if out.is_relative_to(export.resolve()):
        raise InputError(f"{out} is inside the export, which is never changed; give another folder")
    check_out(out, purposes.COHORT)
    for private in (export, labels, workspace.local("imports")):
        if private.resolve().is_relative_to(out):
            raise InputError(f"{out} would hold {private}, with real IDs; give another folder")


def _carried_columns(sheet: Sheet, request: Request, labels: Path) -> list[str]:
    """Without a label, any of them can be the target later."""
    carried = allowed_columns(sheet, request.traits)
    if "label" not in sheet.cells and not set(carried) - _NEVER_TARGETS:
        raise InputError(
            f"{labels} has no column 'label', but {', '.join(sheet.headers.values())}. Choose the "
            "one to predict with --target HEADER."
        )
    return [*carried, "split"] if "split" in sheet.cells else carried


def _check_some_match(joined: Join, export: Path, labels: Path) -> None:
    if not joined.matches:
        raise InputError(
            f"No row of {labels} matches a series of {export}; make its patient IDs or accession "
            f"numbers those of the export.\nIn the spreadsheet:{listing(joined.unmatched_rows)}"
            f"\nIn the export:{listing(joined.unmatched_studies)}"
        )


def _described(choice: Choice) -> str:
    series = choice.match.series
    number = series.tags["SeriesNumber"]
    return f"patient {choice.match.patient}, series {number or series.key}"


def _masks(included: list[Choice], found: Inventory, segments: Sequence[str]) -> list[Mask | None]:
    """A mask reaches an included series through the one on which it was drawn, if need be."""
    patients = {choice.match.series.patient for choice in included}
    found.masks = [mask for mask in found.masks if mask.patient in patients]
    attach_masks(found, segments)
    if found.problems:
        raise InputError(f"These masks cannot be used:{listing(found.problems)}")
    masks = {entry.scan: entry.mask for entry in found.entries}
    return [masks[choice.match.series.scan] for choice in included]


def _outputs(
    included: list[Choice],
    ranges: list[str],
    masks: list[Mask | None],
    carried: list[str],
    pseudonyms: Pseudonyms,
) -> list[Output]:
    names = sequence_names({choice.kind for choice in included})
    outputs = []
    for choice, slices, mask in zip(included, ranges, masks, strict=True):
        match = choice.match
        patient = pseudonyms.name("p", match.patient)
        row = {"label": tidy_label(match.row["label"])} if "label" in match.row else {}
        row |= {"patient": patient, "sequence": names[choice.kind], "slices": slices}
        row |= {name: match.row[name] for name in carried}
        outputs.append(Output(match.series.scan, mask, f"images/{patient}/{match.series.key}", row))
    return outputs


def _write_pseudonym_table(
    path: Path, included: list[Choice], outputs: list[Output], paths: dict[str, str], out: Path
) -> None:
    rows = [
        {
            "patient": choice.match.patient,
            "accession": choice.match.series.accession,
            "pseudonym": output.row["patient"],
            "series": choice.match.series.key,
            "file": str(out / paths[output.stem]),
        }
        for choice, output in zip(included, outputs, strict=True)
    ]
    write_csv(path, pd.DataFrame(rows))


def _not_included(choices: list[Choice]) -> Counter[str]:
    names = sequence_names({choice.kind for choice in choices})
    return Counter(names[choice.kind] for choice in choices if not choice.include)


def _rows_without_series(choices: list[Choice]) -> list[str]:
    patients = {choice.match.line: choice.match.patient for choice in choices}
    served = {choice.match.line for choice in choices if choice.include}
    return [f"line {line}: patient {patients[line]}" for line in sorted(patients.keys() - served)]
