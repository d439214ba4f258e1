"""What is wrong with a cohort, and which of its slices must stay on one side of a split."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tumorlab.auditing.copies import find_copies
from tumorlab.auditing.descriptor import Descriptor, describe
from tumorlab.auditing.groups import find_groups, refuse_patients_as_classes
from tumorlab.auditing.oddities import find_oddities
from tumorlab.auditing.shared_slices import scans_sharing_slices
from tumorlab.auditing.shortcuts import Shortcut, border_features, find_shortcuts
from tumorlab.cohorts import Cohort, load_cohort
from tumorlab.cohorts.cases import as_cases
from tumorlab.common.errors import InputError
from tumorlab.common.words import counted
from tumorlab.reading.appearance import BLANK, signs_of_no_scan
from tumorlab.reading.pixels import grey
from tumorlab.settings.schema import DataSettings

_MOST_HASHES = 200


class _Measures(NamedTuple):
    descriptor: Descriptor
    border: np.ndarray
    signs: tuple[str, ...]


@dataclass(frozen=True)
class Audit:
    """Rows are those of `cohort.table`, which has gained the column `group`.

    signatures: per row, a perceptual hash for `copies.match_signatures`.
    copies: sets of rows that show one picture.
    oddities: rows by what is odd about them.
    signs: per row, those that its picture is no scan.
    shortcuts: None if they were not measured.
    external: the audit of the held-out patients, who are no part of this one.
    """

    cohort: Cohort
    signatures: list[str]
    copies: list[list[int]]
    oddities: dict[str, list[int]]
    signs: list[tuple[str, ...]]
    shortcuts: list[Shortcut] | None
    external: Audit | None = None

    def copies_across(self, column: str) -> list[list[int]]:
        """The sets of copies that have more than one value in a column, such as `label`."""
        values = self.cohort.table[column].to_numpy()
        return [rows for rows in self.copies if len(set(values[rows]) - {""}) > 1]

    @cached_property
    def shared_with_test(self) -> list[int]:
        """Rows outside a given test set that share a patient or a picture with it."""
        table = self.cohort.table
        tested = table["given_split"] == "test"
        shared = ~tested & table["group"].isin(table.loc[tested, "group"])
        return np.flatnonzero(shared).tolist()

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """Sentences that belong beside every result on this cohort."""
        return (*self._shortcut_warnings(), *self._grouping_warnings(), *self._label_warnings())

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The short form, fit for JSON. It names images by hash alone."""
        table = self.cohort.table
        images = table["image"].to_numpy()
        return {
            "images": len(table),
            "patients": self._patients,
            "groups": table["group"].nunique(),
            "images_by_class": table["label"].value_counts().sort_index().to_dict(),
            "images_by_sequence": table["sequence"].value_counts().sort_index().to_dict(),
            "passed_over": dict(self.cohort.passed_over),
            "copies": {
                "sets": len(self.copies),
                "images": sum(map(len, self.copies)),
                "across_labels": len(self.copies_across("label")),
                "across_patients": len(self.copies_across("patient")),
                "first_sets": [
                    sorted(set(images[rows]))[:_MOST_HASHES] for rows in self.copies[:_MOST_HASHES]
                ],
            },
            "shared_with_given_test": len(self.shared_with_test),
            "odd": {
                reason: {"images": len(rows), "first": images[rows[:_MOST_HASHES]].tolist()}
                for reason, rows in self.oddities.items()
            },
            "shortcuts": [
                {key: getattr(each, key) for key in ("family", "sequence", "auc", "bar", "flagged")}
                for each in self.shortcuts or ()
            ],
            "warnings": list(self.warnings),
        }

    def lines(self) -> list[str]:
        """The findings in a few sentences, without paths or IDs. `warnings` come on top."""
        summary = self.summary
        classes = ", ".join(
            f"{count:,} {name}" for name, count in summary["images_by_class"].items()
        )
        patients = f" of {counted(self._patients, 'patient')}" if self._patients else ""
        lines = [
            f"{counted(summary['images'], self.noun)} ({classes}){patients}, "
            f"in {counted(summary['groups'], 'group')} that must not be divided between training "
            "and test.",
            f"{summary['copies']['images']:,} {self.noun}s are copies of one another, "
            f"in {counted(len(self.copies), 'set')}."
            if self.copies
            else "No copies were found.",
        ]
        if self.cohort.patient_source:
            lines.insert(1, f"Patients were told apart by {self.cohort.patient_source}.")
        if self.cohort.is_whole:
            cases = counted(self.cohort.table["case"].nunique(), "case")
            lines.insert(1, f"Each scan is taken whole, and those of one visit together: {cases}.")
        elif rules := self._chosen_by:
            lines.insert(1, f"Slices of the volumes were chosen by {' and '.join(rules)}.")
        if self.oddities:
            odd = ", ".join(f"{reason} ({len(rows):,})" for reason, rows in self.oddities.items())
            lines.append(f"Odd {self.noun}s, all kept: {odd}.")
        if self.shortcuts:
            best = max(self.shortcuts, key=lambda each: each.auc)
            lines.append(f"The highest shortcut score is AUC {best.auc:.2f} ({best.family}).")
        elif self.shortcuts is not None:
            lines.append("No shortcut was scored: too few groups, or nothing that varies.")
        if self.external:
            lines.append(f"Held out: {self.external.lines()[0].partition(', in ')[0]}.")
        if passed_over := self.cohort.passed_over:
            reasons = ", ".join(f"{reason} ({count:,})" for reason, count in passed_over.items())
            lines.append(f"Passed over: {reasons}.")
        return lines

    def strongest_shortcut(self, sequence: str) -> Shortcut | None:
        """Of those that are flagged."""
        flagged = [s for s in self.shortcuts or () if s.flagged and s.sequence == sequence]
        return max(flagged, key=lambda each: each.auc, default=None)

    @property
    def noun(self) -> str:
        return "whole scan" if self.cohort.is_whole else "image"

    @property
    def _shown(self) -> str:
        return "scan" if self.cohort.is_whole else "picture"

    @property
    def _chosen_by(self) -> list[str]:
        rules = set(self.cohort.table.rule[self.cohort.details.slices_in_scan > 1])
        return [f"the rule {rule}" if rule else "masks or ranges" for rule in sorted(rules)]

    @property
    def _patients(self) -> int:
        return len(set(self.cohort.table["patient"]) - {""})

    def _shortcut_warnings(self) -> Iterator[str]:
        flagged = sorted((s for s in self.shortcuts or () if s.flagged), key=lambda s: -s.auc)
        for sequence in sorted({each.sequence for each in flagged}):
            scores = [f"{s.family} (AUC {s.auc:.2f})" for s in flagged if s.sequence == sequence]
            yield (
                f"Shortcut{f' in {sequence}' if sequence else ''}: the label can be told without "
                f"the anatomy, from {', '.join(scores)}."
            )

    def _grouping_warnings(self) -> Iterator[str]:
        unknown = int((self.cohort.table["patient"] == "").sum())
        if unknown:
            which = f"for {counted(unknown, 'image')}" if self._patients else "in this data"
            yield (
                f"There are no patient IDs {which}, so only copies and slices that look like "
                "neighbours in one scan were grouped: slices of one patient may be in both "
                "training and test."
            )
        if joined := self.copies_across("patient"):
            yield (
                f"Copies of {counted(len(joined), self._shown)} are filed under different "
                "patients, who were grouped as one."
            )
        if self.shared_with_test:
            yield (
                "The given test set shares a patient or a picture with "
                f"{counted(len(self.shared_with_test), 'image')} outside it, "
                "which a split by group leaves out of training."
            )

    def _label_warnings(self) -> Iterator[str]:
        if mixed := self.copies_across("label"):
            yield (
                f"Copies of {counted(len(mixed), self._shown)} have different labels; "
                "`tumorlab audit` names the files."
            )
        if blank := self.oddities.get(BLANK):
            yield f"The data holds {counted(len(blank), f'blank {self.noun}')}."


def audit_cohort(
    source: Path,
    settings: DataSettings,
    classes: tuple[str, ...] | None = None,
    shortcuts: bool = True,
    *,
    whole_scans: bool = False,
) -> Audit:
    """Read every slice once. `classes` and `whole_scans` are as in `load_cohort`."""
    cohort, measures = load_cohort(source, settings, _measure, classes, whole_scans=whole_scans)
    audit = _audited(cohort, measures, shortcuts)
    if not (classes or settings.positive or settings.patient):
        refuse_patients_as_classes(audit.cohort)
    if not settings.hold_out:
        return audit
    held_out = load_cohort(
        source, settings, _measure, cohort.classes, whole_scans=whole_scans, external=True
    )
    unrelated = _unrelated(*held_out, cohort, measures)
    return replace(audit, external=_audited(*unrelated, shortcuts=False))


def _audited(cohort: Cohort, measures: list[_Measures], shortcuts: bool) -> Audit:
    descriptors = [each.descriptor for each in measures]
    blank = np.array([each.blank for each in descriptors])
    first_of_case = ~cohort.table["case"].duplicated().to_numpy()
    borders = np.stack([each.border for each in measures])[first_of_case]
    copies = _copies(cohort.table, descriptors)
    if cohort.is_whole:
        copies = scans_sharing_slices(cohort, copies)
    cohort = replace(cohort, table=cohort.table.assign(group=find_groups(cohort, copies, blank)))
    signs = [each.signs for each in measures]
    return Audit(
        cohort=cohort,
        signatures=[each.signature for each in descriptors],
        copies=copies,
        oddities=find_oddities(cohort.details, signs),
        signs=signs,
        shortcuts=find_shortcuts(as_cases(cohort), borders) if shortcuts else None,
    )


def _unrelated(
    held_out: Cohort, its_measures: list[_Measures], cohort: Cohort, measures: list[_Measures]
) -> tuple[Cohort, list[_Measures]]:
    """The held-out rows that share no group with `cohort`. It is they that give way, so that
    nothing in their pictures decides what a model learns from."""
    if held_out.is_whole != cohort.is_whole:
        raise InputError("--hold-out has whole scans on one side and slices on the other.")
    count = len(held_out.table)
    apart = held_out.table.assign(case="held out " + held_out.table["case"].astype(str))
    both = replace(
        cohort,
        table=pd.concat([apart, cohort.table.astype({"case": str})], ignore_index=True),
        details=pd.concat([held_out.details, cohort.details], ignore_index=True),
        origins=held_out.origins + cohort.origins,
    )
    groups = _audited(both, its_measures + measures, shortcuts=False).cohort.table["group"]
    rows = np.flatnonzero(~groups[:count].isin(groups[count:])).tolist()
    if not rows:
        raise InputError("Every held-out patient shares a scan with the others, so none is new.")
    if len(rows) < count:
        note = (
            f"Left out of the external test: {counted(count - len(rows), 'scan')} of patients who "
            "share a picture with the training data."
        )
        held_out = replace(held_out, notes=(*held_out.notes, note))
    return held_out.subset(rows), [its_measures[row] for row in rows]


def _measure(pixels: np.ndarray) -> _Measures:
    frame = grey(pixels)
    return _Measures(describe(frame), border_features(frame), signs_of_no_scan(pixels))


def _copies(table: pd.DataFrame, descriptors: list[Descriptor]) -> list[list[int]]:
    """Identical slices are searched once, and in hash order, so that file names change nothing."""
    identical = [rows.tolist() for _, rows in sorted(table.groupby("image").indices.items())]
    identical = [rows for rows in identical if not descriptors[rows[0]].blank]
    patients = table["patient"].to_numpy()
    alike = find_copies(
        [descriptors[rows[0]] for rows in identical], [min(patients[rows]) for rows in identical]
    )
    merged = {position for positions in alike for position in positions}
    sets = [sorted(row for each in positions for row in identical[each]) for positions in alike]
    sets += [rows for each, rows in enumerate(identical) if len(rows) > 1 and each not in merged]
    return sorted(sets)
