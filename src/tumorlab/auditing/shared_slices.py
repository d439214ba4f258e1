"""Whole scans that hold the same slices, though one may have lost some at its ends."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from tumorlab.auditing.groups import joined_rows
from tumorlab.cohorts import Cohort

_SHARED = 0.8  # of the shorter scan's slices
_FEWEST = 3
# A slice that more scans have is a caption or a test pattern.
_MOST_HOLDERS = 20


def scans_sharing_slices(cohort: Cohort, copies: Sequence[Sequence[int]]) -> list[list[int]]:
    """The sets of `copies`, joined with those of such scans."""
    rows = range(len(cohort.table))
    patterns = [scan.patterns for row in rows for scan in cohort.examination(row).scans.values()]
    holders = defaultdict(list)
    for row in rows:
        for pattern in patterns[row]:
            holders[pattern].append(row)
    together = list(copies)
    for row in rows:
        lists = (holders[pattern] for pattern in patterns[row])
        shared = Counter(other for each in lists if len(each) <= _MOST_HOLDERS for other in each)
        for other, count in shared.items():
            if count >= max(_FEWEST, _SHARED * len(patterns[row])):
                together.append((row, other))
    return sorted(members for members in joined_rows(len(rows), together) if len(members) > 1)
