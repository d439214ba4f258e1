"""From a source of images to an audited cohort and its pool."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd
from filelock import FileLock

from tumorlab.auditing.audit import Audit
from tumorlab.auditing.kept import kept_audit
from tumorlab.cohorts import Cohort, identity, source_files
from tumorlab.cohorts.cases import as_cases
from tumorlab.cohorts.classes import check_positive_is_known
from tumorlab.cohorts.selection import few_groups, shuffle_labels
from tumorlab.common.errors import InputError
from tumorlab.common.files import write_csv
from tumorlab.common.progress import SILENT, Notifier
from tumorlab.common.words import counted
from tumorlab.common.workspace import Workspace
from tumorlab.datasets.sources import NAMES, is_demo, locate
from tumorlab.inputs.filters import check_filters
from tumorlab.inputs.kept_pools import PoolClaim
from tumorlab.inputs.pool import Pool, open_pool, pool_key
from tumorlab.settings.schema import Settings

_LONGEST_QUESTION = 32
_MARK_NOTES = {
    "synthetic": "Synthetic: the images are drawn phantoms, and say nothing about patients.",
    "leaky": "Leaky: test images share scans, patients or filters with training images, so the "
    "figures are inflated.",
    "quick": "Quick: a smoke run on a few images, not a result.",
    "shuffled labels": "Control: labels were shuffled between groups, so nothing can be learned.",
}


@dataclass(frozen=True)
class Prepared:
    """`cohort` is the audited one with a row per case, after any selection or shuffling, and with
    the column `person`. `external` is the same of the held-out patients."""

    workspace: Workspace
    settings: Settings
    location: Path
    audit: Audit
    cohort: Cohort
    external: Prepared | None = None

    @cached_property
    def fingerprint(self) -> str:
        return identity.cohort_fingerprint(self.cohort.table)

    @cached_property
    def signs(self) -> dict[str, tuple[str, ...]]:
        """For each image's hash, the signs that it is no scan."""
        return dict(zip(self.audit.cohort.table.image, self.audit.signs, strict=True))

    @cached_property
    def inputs(self) -> list[Path]:
        """What no output may change."""
        data = self.settings.data
        if not self.location.is_dir():
            return source_files(self.location, data)
        return [self.location, *([Path(data.labels).expanduser()] if data.labels else [])]

    @property
    def unit(self) -> str:
        return "case" if self.cohort.is_whole else "image"

    @property
    def source_name(self) -> str:
        """Never a path, which could name a patient."""
        return self.settings.data.source if self.settings.data.source in NAMES else "own data"

    @property
    def cohort_name(self) -> str:
        """Unless the user gives one, what tells it from their others without naming anybody."""
        data, table = self.settings.data, self.cohort.table
        if data.cohort_name or data.source in NAMES:
            return data.cohort_name or data.source
        size = counted(len(table), self.unit)
        if (table.person != "").all():
            size = counted(table.person.nunique(), "patient")
        question = data.target or "/".join(self.cohort.classes)
        return f"{question[:_LONGEST_QUESTION]}, {size} ({self.fingerprint[:4]})"

    @property
    def marks(self) -> list[str]:
        applies = {
            "synthetic": is_demo(self.location),
            "leaky": self.settings.leaky,
            "quick": self.settings.quick,
            "shuffled labels": self.settings.data.control == "shuffled-labels",
        }
        return [mark for mark, true in applies.items() if true]

    @property
    def notes(self) -> list[str]:
        marks = [_MARK_NOTES[mark] for mark in self.marks]
        return [*marks, *self.audit.warnings, *self.cohort.notes]

    @property
    def data_notes(self) -> list[str]:
        """The notes that hold whatever is trained."""
        synthetic = [_MARK_NOTES["synthetic"]] if "synthetic" in self.marks else []
        return [*synthetic, *self.audit.warnings, *self.audit.cohort.notes]


def prepare(
    settings: Settings,
    workspace: Workspace,
    notify: Notifier = SILENT,
    *,
    classes: tuple[str, ...] | None = None,
    only_to_audit: bool = False,
    whole_scans: bool = False,
) -> Prepared:
    """A model's `classes` fix the cohort's. `whole_scans` is whether the models read those."""
    check_filters("pool.normal_filters", settings.pool.normal_filters)
    check_filters("pool.tumor_filters", settings.pool.tumor_filters)
    location = locate(settings.data.source, settings.experiment, workspace, notify)
    if location.is_dir() and workspace.root.is_relative_to(location.resolve()):
        raise InputError(
            f"tumorlab would write to {workspace.root}, inside the data folder {location}. "
            "Run the command from another folder."
        )
    with notify.step("Reading and auditing the images"):
        audit = kept_audit(location, settings.data, classes, workspace, whole_scans=whole_scans)
    if not (classes or only_to_audit):
        check_positive_is_known(audit.cohort.classes, settings.data.positive)
    for line in audit.lines():
        notify.say(line)
    for remark in audit.cohort.remarks:
        notify.warn(remark)
    return select(workspace, settings, location, audit)


def select(workspace: Workspace, settings: Settings, location: Path, audit: Audit) -> Prepared:
    cohort = as_cases(audit.cohort)
    cohort = replace(cohort, table=cohort.table.assign(person=identity.persons(cohort.table)))
    if settings.data.max_groups:
        cohort = few_groups(cohort, settings.data.max_groups)
    if settings.data.control == "shuffled-labels":
        cohort = shuffle_labels(cohort, settings.pool.data_seed)
    external = select(workspace, settings, location, audit.external) if audit.external else None
    prepared = Prepared(workspace, settings, location, audit, cohort, external)
    names = cohort.table[["image", "group", "person", "path", "patient"]]
    write_csv(workspace.local("identity") / f"{prepared.fingerprint}.csv", names)
    return prepared


def pool_of(prepared: Prepared, folder: Path | None = None) -> Pool:
    """In `folder`, or among the last few pools kept locally. Its table gains the groups."""
    cohort, settings = prepared.cohort, prepared.settings.pool
    with FileLock(prepared.workspace.local("locks") / "pools.lock"):
        if folder:
            pool = open_pool(folder, cohort, settings)
        else:
            claim = PoolClaim(pool_key(cohort, settings), prepared.workspace)
            pool = replace(open_pool(claim.folder, cohort, settings), claim=claim)
    columns: pd.DataFrame = cohort.table[["group", "person", "given_split"]]
    return replace(pool, table=pool.table.join(columns, on="row"))
