"""From a folder or a label table to labelled slices."""

from tumorlab.data.cohort.loading import load_cohort, source_files
from tumorlab.data.cohort.rows import Cohort

__all__ = ["Cohort", "load_cohort", "source_files"]
