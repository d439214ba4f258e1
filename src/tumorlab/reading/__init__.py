"""From files of any supported format to upright 8-bit slices with one contrast rule.

Saved models carry this package, so it imports neither pandas nor scikit-learn.
"""

from tumorlab.reading.finding import Found, find_one_scan, find_scans, read_masks
from tumorlab.reading.parallel import read_parallel
from tumorlab.reading.pixels import pixel_hash
from tumorlab.reading.scans import Scan, Slice, read_bytes

__all__ = [
    "Found",
    "Scan",
    "Slice",
    "find_one_scan",
    "find_scans",
    "pixel_hash",
    "read_bytes",
    "read_masks",
    "read_parallel",
]
