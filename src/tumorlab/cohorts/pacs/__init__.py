"""From a PACS export and a spreadsheet to a cohort that identifies no one."""

from tumorlab.cohorts.pacs.importing import Request, import_export
from tumorlab.cohorts.pacs.summary import ImportSummary

__all__ = ["ImportSummary", "Request", "import_export"]
