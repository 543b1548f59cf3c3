"""Probability boxes: distributions that are known only to lie between two others."""
