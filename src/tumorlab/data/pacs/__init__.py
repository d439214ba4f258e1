"""From a PACS export and a spreadsheet to a cohort that identifies no one."""

from tumorlab.data.pacs.importing import import_export
from tumorlab.data.pacs.summary import ImportSummary

__all__ = ["ImportSummary", "import_export"]
