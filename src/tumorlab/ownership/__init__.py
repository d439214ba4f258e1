"""A command replaces only what tumorlab wrote for the same purpose, and nobody has edited since."""

from tumorlab.ownership import purposes
from tumorlab.ownership.publishing import check_out, owned_files, publish, publishing

__all__ = ["check_out", "owned_files", "publish", "publishing", "purposes"]
