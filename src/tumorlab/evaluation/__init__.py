"""Metrics, intervals, comparisons and calibration: arrays in, numbers out."""
