"""From files of any supported format to upright 8-bit slices that know where they lie.

Saved models carry this package, so it imports neither pandas nor scikit-learn.
"""

from tumorlab.reading.finding import Found, find_scans, find_volumes
from tumorlab.reading.parallel import read_parallel
from tumorlab.reading.pixels import pixel_hash
from tumorlab.reading.scans import Scan, Slice, scans_in_bytes

__all__ = [
    "Found",
    "Scan",
    "Slice",
    "find_scans",
    "find_volumes",
    "pixel_hash",
    "read_parallel",
    "scans_in_bytes",
]
