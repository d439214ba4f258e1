"""`audit`."""

from pathlib import Path

from tumorlab.common.progress import Notifier
from tumorlab.common.workspace import Workspace
from tumorlab.inputs.prepared import Prepared, prepare
from tumorlab.models.registry import read_whole_scans
from tumorlab.ownership import check_out, publishing, purposes
from tumorlab.reporting.audit_page import write_audit
from tumorlab.settings.schema import Settings


def run_audit(
    settings: Settings, out: Path | None, workspace: Workspace, notify: Notifier
) -> tuple[Prepared, Path]:
    """The audited cohort and its page, which shows real paths and so stays local without `out`."""
    whole_scans = read_whole_scans(settings.training.models)
    prepared = prepare(settings, workspace, notify, only_to_audit=True, whole_scans=whole_scans)
    folder = out or workspace.local(f"audits/{prepared.fingerprint[:8]}")
    check_out(folder, purposes.AUDIT, prepared.inputs)
    with publishing(folder, purposes.AUDIT) as draft:
        write_audit(prepared.audit, prepared.data_notes, draft)
    return prepared, folder / "audit.html"
