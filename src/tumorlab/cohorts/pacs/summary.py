from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ImportSummary:
    """What an import did. It names real patients, so it is for the terminal and is never logged.

    `patients` counts by class and `series` by sequence; `left_out` counts files by reason.
    """

    out: Path
    series_table: Path
    pseudonym_table: Path
    patients: Counter[str]
    series: Counter[str]
    series_not_included: Counter[str]
    masks: int
    guessed_segments: Sequence[str]
    left_out: Counter[str]
    unmatched_rows: Sequence[str]
    unmatched_studies: Sequence[str]
    rows_without_series: Sequence[str]
    incomplete: Sequence[str]
    unknown_contrast: Sequence[str]
    gaps: Sequence[str]
    columns_carried: Sequence[str]
    columns_left_out: Sequence[str]
    unread_sheets: Sequence[str]
    volumes_without_slices: int

    def lines(self) -> list[str]:
        lines = [f"Wrote {self.series.total()} series to {self.out}"]
        facts = {
            "Patients by class": "" if "" in self.patients else counted(self.patients),
            "Series by sequence": counted(self.series),
            "Series not included": counted(self.series_not_included),
            "Series with a mask": self.masks,
            "Segments taken as the lesion (--segment chooses)": ", ".join(self.guessed_segments),
            "Files left out": counted(self.left_out),
            "Spreadsheet columns carried": ", ".join(self.columns_carried),
            "Spreadsheet columns left out, unless --traits names them": ", ".join(
                self.columns_left_out
            ),
            "Sheets not read, because they have other headers": ", ".join(self.unread_sheets),
        }
        lines += [f"{title}: {fact}" for title, fact in facts.items() if fact]
        lists = {
            "In the spreadsheet but not imported": self.unmatched_rows,
            "In the export but with no label": self.unmatched_studies,
            "Matched, but with no series included": self.rows_without_series,
            "Imported, but without the sequence in brackets": self.incomplete,
            "Contrast is unknown; set contrast and include in the series table": (
                self.unknown_contrast
            ),
            "Slices are missing": self.gaps,
        }
        for title, items in lists.items():
            if items:
                lines += [f"{title} ({len(items)}):", *(f"  {item}" for item in items)]
        if self.volumes_without_slices:
            lines.append(
                f"No slices are chosen for {self.volumes_without_slices} series, so `train` takes "
                "them whole. For the papers' models, fill in the series table's slices column "
                "(8-12), or state a rule (middle:3)."
            )
        if "" in self.patients:
            lines.append("The spreadsheet has no label. Choose a column later, with --target.")
        return [
            *lines,
            f"Check the series table, edit it and run this command again: {self.series_table}",
            f"Pseudonyms, with each series' imported file: {self.pseudonym_table}",
            "Both hold real IDs and stay on this machine.",
        ]


def counted(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))
