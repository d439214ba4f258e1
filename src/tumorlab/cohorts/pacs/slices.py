"""Each included series' `slices` cell, checked now as training will check it later."""

from collections import defaultdict
from pathlib import Path

from tumorlab.cohorts.entries import Entry
from tumorlab.cohorts.pacs.choices import Choice
from tumorlab.cohorts.slices import check_rule, choose_slices
from tumorlab.common.errors import InputError, listing


def chosen_slices(
    included: list[Choice], default: str | None, series_table: Path, spreadsheet: Path
) -> list[str]:
    """The series table's cell, else the spreadsheet's, else `default`, else empty."""
    stacks = defaultdict(set)
    for choice in included:
        if not choice.slices:
            stacks[choice.match.line].add(choice.match.series.scan.stacking)
    cells, problems = [], []
    for choice in included:
        match = choice.match
        if choice.slices:
            cell, origin = choice.slices, str(series_table)
        elif cell := match.row.get("slices", ""):
            origin = f"{spreadsheet}, line {match.line}"
            if cell.lstrip("#")[:1].isdigit() and len(stacks[match.line]) > 1:
                problems.append(
                    f"{origin}: the slices '{cell}' cannot hold for series that differ in plane, "
                    f"length or place. Give each its own in {series_table}."
                )
                continue
        else:
            cell, origin = default or "", "--slices"
        try:
            if cell.strip().lower().startswith("mask"):
                check_rule(cell)
            elif cell:
                choose_slices(Entry(match.series.scan, "", "", slices=cell), [], None)
        except InputError as error:
            problems.append(f"{origin}, series {match.series.key} of {match.patient}: {error}")
        # Nothing checks a lone slice's cell, so it might hold anything, and it is not needed.
        cells.append(cell if match.series.scan.count > 1 else "")
    if problems:
        raise InputError(f"These slices cannot be used:{listing(list(dict.fromkeys(problems)))}")
    return cells
