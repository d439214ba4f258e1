"""From a folder or a label table to labelled slices."""

from tumorlab.cohorts.cohort import Cohort
from tumorlab.cohorts.loading import load_cohort, source_files

__all__ = ["Cohort", "load_cohort", "source_files"]
