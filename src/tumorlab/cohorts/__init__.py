"""From a folder or a label table to labelled slices."""

from tumorlab.cohorts.cohort import Cohort
from tumorlab.cohorts.inventory import source_files
from tumorlab.cohorts.loading import load_cohort

__all__ = ["Cohort", "load_cohort", "source_files"]
