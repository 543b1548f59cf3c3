"""Distributions, scores, pools and tests of calibration, on arrays."""
