from pathlib import Path

from tumorlab import workspace
from tumorlab.data.audit import Audit
from tumorlab.reporting.audit_page import write_audit
from tumorlab.settings import Settings
from tumorlab.workflows.outputs import check_out
from tumorlab.workflows.prepare import prepare


def run_audit(settings: Settings, out: Path | None) -> tuple[Audit, Path]:
    """The audit and its page, which shows real paths and so stays local unless `out` is given."""
    prepared = prepare(settings)
    if out:
        check_out(out, data=prepared.location)
    folder = out or workspace.local_folder(f"audits/{prepared.fingerprint[:8]}")
    write_audit(prepared.audit, folder)
    return prepared.audit, folder / "audit.html"
