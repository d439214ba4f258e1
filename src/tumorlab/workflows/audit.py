from pathlib import Path

from tumorlab import workspace
from tumorlab.data.audit import Audit
from tumorlab.reporting.audit_page import write_audit
from tumorlab.settings import Settings
from tumorlab.workflows.outputs import check_out
from tumorlab.workflows.prepare import prepare, refuse_writing_into


def run_audit(settings: Settings, out: Path | None) -> tuple[Audit, Path]:
    """The audit and its page, which shows real paths and so stays local unless `out` is given."""
    prepared = prepare(settings)
    if out:
        refuse_writing_into(prepared.location, out, "Choose another --out.")
        check_out(out, [])
    folder = out or workspace.local_folder(f"audits/{prepared.fingerprint[:8]}")
    write_audit(prepared.audit, folder)
    return prepared.audit, folder / "audit.html"
