"""The audit as files for its user. They show real paths, so they stay on the user's machine."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tumorlab.auditing.audit import Audit
from tumorlab.auditing.shortcuts import BORDER_SHARE
from tumorlab.common.files import replacing, write_csv
from tumorlab.reading import read_parallel
from tumorlab.reporting.advice import with_advice
from tumorlab.reporting.pages import render, thumbnail_uri

_THUMBNAIL_SIDE = 128
_MOST_ON_SHEETS = 360
_MOST_PER_GALLERY = 24
_MOST_PER_SET = 7
_MOST_SETS = 60
_MOST_PATIENTS = 500
_MOST_NAMES = 500
_EXPORT_ALIKE = "Export every class from the PACS in the same way."
_SCAN_ALIKE = "Use scans of the same protocol for every class."
# What a flag on each family means, and what to do about it.
_SHORTCUTS = {
    "image size": f"The classes' pictures differ in size. {_EXPORT_ALIKE}",
    "file format": f"The classes were saved in different formats. {_EXPORT_ALIKE}",
    "compression": f"The classes were compressed differently. {_EXPORT_ALIKE}",
    "file properties": f"Size, format and compression together differ. {_EXPORT_ALIKE}",
    "scanner tags": "The classes come from different scanners, planes or sites. Add each class "
    "from each of them, and test on one that you keep aside with --hold-out.",
    "age and sex": "The classes differ in age or sex, which a scan shows. Train with --covariates "
    "age,sex to see whether the images add anything to those.",
    "border": "The pictures' edges differ by class, from cropping, captions, the level of the "
    "slice or the site. Compare the contact sheets below, and remove what is not anatomy.",
    "slice count": f"The classes' scans have different numbers of slices. {_SCAN_ALIKE}",
    "coverage": f"The classes' scans cover different lengths. {_SCAN_ALIKE}",
    "spacing": f"The classes' scans differ in resolution. {_SCAN_ALIKE}",
    "missing sequences": "One class lacks a sequence more often. Keep to those that everyone has, "
    "with --set sequences=A,B.",
}
_ODDITIES = {
    "blank": "These show nothing. Remove them.",
    "very small": "These may be thumbnails. Export them again at full size.",
    "long and narrow": "These may be several slices side by side. Save each as a file of its own.",
    "few grey levels": "These may be masks, or slices of air. Remove those that are no scans.",
    "mostly noise": "These may be failed scans, or slices of air. Remove them if so.",
    "flat areas and lines": "These may be screenshots or masks. Use the original scans instead.",
    "bright border": "These may have a white frame, or be inverted. Crop or replace them.",
    "in colour": "These may be screenshots, or carry drawn marks that give the label away. Use "
    "the original scans instead.",
}


class _Gallery(NamedTuple):
    title: str
    rows: Sequence[int]
    total: int
    alarming: bool = False
    advice: str = ""


def write_audit(audit: Audit, notes: Sequence[str], out: Path) -> None:
    """Write `cohort.csv`, which lists every slice, and `audit.html`, whose size is bounded."""
    write_csv(out / "cohort.csv", slice_table(audit))
    page = _page(audit, notes)
    with replacing(out / "audit.html") as draft:
        draft.write_text(page, encoding="utf-8")


def slice_table(audit: Audit) -> pd.DataFrame:
    columns = ["path", "label", "patient", "group", "sequence", "image"]
    return audit.cohort.table[columns].assign(**_findings(audit))


def _findings(audit: Audit) -> dict[str, np.ndarray]:
    copy_set, odd = np.full((2, len(audit.cohort.table)), "", object)
    for number, rows in enumerate(audit.copies, 1):
        copy_set[rows] = str(number)
    for reason, rows in audit.oddities.items():
        odd[rows] = [f"{earlier}; {reason}" if earlier else reason for earlier in odd[rows]]
    return {"copy_set": copy_set, "odd": odd}


def _page(audit: Audit, notes: Sequence[str]) -> str:
    table = audit.cohort.table
    galleries = {
        "sheets": _contact_sheets(table),
        "copies": _copy_galleries(audit),
        "oddities": [
            _Gallery(
                reason.capitalize(),
                rows[:_MOST_PER_GALLERY],
                len(rows),
                advice=_ODDITIES.get(reason, ""),
            )
            for reason, rows in audit.oddities.items()
        ],
    }
    shown = sorted({row for part in galleries.values() for each in part for row in each.rows})
    pictures = read_parallel(lambda row: _picture(audit, row), shown)
    known = table[table["patient"] != ""]
    by_patient = known.groupby(["patient", "label", "sequence"]).size()
    mislabelled = audit.copies_across("label")
    return render(
        "audit.html",
        audit=audit,
        caveats=[with_advice(note) for note in notes],
        shortcut_advice=_SHORTCUTS,
        **galleries,
        pictures=dict(zip(shown, pictures, strict=True)),
        has_sequences=(table["sequence"] != "").any(),
        by_class=_class_counts(table),
        by_patient=list(by_patient.head(_MOST_PATIENTS).items()),
        patient_rows=len(by_patient),
        mislabelled=table.iloc[[row for rows in mislabelled for row in rows][:_MOST_NAMES]],
        shared_paths=table["path"].iloc[audit.shared_with_test[:_MOST_NAMES]].tolist(),
        most_names=_MOST_NAMES,
        border_share=BORDER_SHARE,
    )


def _picture(audit: Audit, row: int) -> dict[str, Any]:
    pixels = audit.cohort.pixels(row)
    return dict(
        audit.cohort.table.iloc[row],
        uri=thumbnail_uri(pixels, _THUMBNAIL_SIDE),
        size=f"{pixels.shape[1]}×{pixels.shape[0]}",
    )


def _class_counts(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        {
            "sequence": sequence,
            "label": label,
            "images": len(part),
            "patients": len(set(part["patient"]) - {""}),
            "groups": part["group"].nunique(),
        }
        for (sequence, label), part in table.groupby(["sequence", "label"])
    ]


def _contact_sheets(table: pd.DataFrame) -> list[_Gallery]:
    """A sample of each class that shows every group once before any group twice."""
    parts = table.sort_values("image", kind="stable").groupby(["sequence", "label"])
    per_sheet = min(_MOST_PER_GALLERY, max(1, _MOST_ON_SHEETS // len(parts)))
    sheets = []
    for names, part in parts:
        turn = part.groupby("group").cumcount().sort_values(kind="stable")
        title = ", ".join(filter(None, names))
        sheets.append(_Gallery(title, turn.index[:per_sheet].tolist(), len(part)))
    return sheets[:_MOST_ON_SHEETS]


def _copy_galleries(audit: Audit) -> list[_Gallery]:
    """The sets that need a decision come first."""
    conflicts = {
        noun: {rows[0] for rows in audit.copies_across(column)}
        for column, noun in [
            ("label", "labels"),
            ("patient", "patients"),
            ("given_split", "splits"),
        ]
    }
    galleries = []
    for number, rows in enumerate(audit.copies, 1):
        differing = " and ".join(noun for noun, firsts in conflicts.items() if rows[0] in firsts)
        title = f"Set {number}: different {differing}" if differing else f"Set {number}"
        galleries.append(_Gallery(title, rows[:_MOST_PER_SET], len(rows), bool(differing)))
    return sorted(
        galleries, key=lambda each: (each.rows[0] not in conflicts["labels"], not each.alarming)
    )[:_MOST_SETS]
