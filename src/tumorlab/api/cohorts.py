"""Functions for getting a cohort ready."""

from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from tumorlab.api.calling import command, notifier_of, optional_path, settings_of, workspace_of
from tumorlab.api.options import CohortOptions, DataOptions, PathLike, Surroundings
from tumorlab.api.results import Audit

if TYPE_CHECKING:
    from tumorlab.cohorts.pacs import ImportSummary


@command
def audit(data: PathLike | None = None, **options: Unpack[DataOptions]) -> Audit:
    """Look for copies, odd images and shortcuts in a cohort.

    >>> found = tumorlab.audit("cohort")
    >>> found.summary["patients"], len(found.table)
    (16, 32)
    """
    settings = settings_of("train", data, options)

    from tumorlab.reporting.audit_page import slice_table
    from tumorlab.workflows.audit import run_audit

    out = optional_path(options.get("out"))
    prepared, page = run_audit(settings, out, workspace_of(options), notifier_of(options))
    found = prepared.audit
    findings = [*found.lines(), *found.cohort.remarks]
    return Audit(findings, prepared.data_notes, slice_table(found), found.summary, page)


@command
def import_(
    export: PathLike, *, labels: PathLike, out: PathLike, **options: Unpack[CohortOptions]
) -> "ImportSummary":
    """Turn a PACS export or patients' folders, and a spreadsheet, into a cohort without names.

    The name has an underscore because `import` is Python's own word.

    >>> summary = tumorlab.import_("export", labels="patients.csv", out="imported", slices="middle")
    >>> dict(summary.series)
    {'t1': 4}
    """
    from tumorlab.cohorts.pacs import Request, import_export
    from tumorlab.settings.schema import as_list

    request = Request(
        options.get("target"),
        options.get("patient"),
        options.get("slices"),
        as_list(options.get("traits") or ()),
        as_list(options.get("segment") or ()),
    )
    places = Path(export).expanduser(), Path(labels).expanduser(), Path(out).expanduser()
    return import_export(*places, workspace_of(options), request)


@command
def demo(out: PathLike, **options: Unpack[Surroundings]) -> Path:
    """Write drawn scans, their spreadsheet and one new patient, to try the commands on.

    >>> sorted(path.name for path in tumorlab.demo("practice").glob("[a-z]*"))
    ['new-patient', 'patients.csv', 'scans']
    """
    from tumorlab.workflows.demo import write_practice

    write_practice(folder := Path(out).expanduser(), workspace_of(options))
    return folder


@command
def preview(file: PathLike, *, out: PathLike, **options: Unpack[Surroundings]) -> int:
    """Draw a slice as it is read, or a volume's numbered slices. Returns how many.

    >>> tumorlab.preview("new-scans/a.png", out="preview.png")
    1
    """
    from tumorlab.reporting.montage import write_preview

    return write_preview(Path(file).expanduser(), Path(out).expanduser())
