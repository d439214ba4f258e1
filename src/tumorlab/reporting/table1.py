"""Table 1: who was in the cohort."""

from collections.abc import Sequence

from tumorlab.evaluation.characteristics import COUNT, MEDIAN, MISSING
from tumorlab.reporting.tables import Table
from tumorlab.results.about import ALL, Characteristic
from tumorlab.results.result import Result, marked, with_caveats


def table1(results: Sequence[Result], name: str = "table1") -> Table:
    """Of results on one split."""
    sides = {bool(result.about.held_out): result for result in reversed(results)}
    rows: dict[tuple[str, str], dict[str, str]] = {}
    spellings: dict[tuple[str, str], tuple[str, str]] = {}
    columns = []
    for is_external, result in sorted(sides.items()):
        found = {(row.trait, row.level): row for row in result.about.characteristics}
        everyone = found.get(("", COUNT))
        for label in (ALL, *result.classes) if everyone else result.classes:
            side = "External" if is_external else "Internal"
            columns.append(column := f"{side}: {label}" if len(sides) > 1 else label)
            total = everyone.patients.get(label, 0) if everyone else None
            for key, row in found.items():
                key = spellings.setdefault((key[0], key[1].lower()), key)
                rows.setdefault(key, {})[column] = _cell(row, label, total)
    about = results[0].about
    who = f"{about.unit.capitalize()}s" if any(r.caveat for r in results) else "Patients"
    traits = list(dict.fromkeys(trait for trait, _ in rows))
    table = [
        {"Characteristic": trait or who, "Value": level}
        | {column: rows[trait, level].get(column, _absent(level)) for column in columns}
        for trait, level in sorted(rows, key=lambda key: (traits.index(key[0]), key[1] == MISSING))
    ]
    caption = marked(f"{who} by {about.target or 'class'}, as n (%) or median (IQR)", about.marks)
    caption += "." + _twice(about.characteristics)
    return Table(name, with_caveats(caption, results), table)


def _cell(row: Characteristic, label: str, total: int | None) -> str:
    count = row.patients.get(label, 0)
    if row.level == MEDIAN and row.quartiles:
        if label not in row.quartiles:
            return _absent(MEDIAN)
        low, median, high = (f"{value:.4g}" for value in row.quartiles[label])
        return f"{median} ({low}{' to ' if low.startswith('-') else '–'}{high})"
    return f"{count} ({count / total:.0%})" if total and row.trait else str(count)


def _absent(level: str) -> str:
    return "none" if level == MEDIAN else "0 (0%)"


def _twice(rows: Sequence[Characteristic]) -> str:
    counts = next((row.patients for row in rows if not row.trait), {})
    if sum(counts.values()) > 2 * counts.get(ALL, 0):
        return " A patient with cases of two classes counts in both."
    return ""
