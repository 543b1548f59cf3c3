"""Keeps forecasts honest."""
