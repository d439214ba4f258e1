"""Synthetic MRI phantoms in the two papers' counts. They show no real patient."""

from tumorlab.datasets.demo.sets import VERSION, write_demo, write_scans

__all__ = ["VERSION", "write_demo", "write_scans"]
