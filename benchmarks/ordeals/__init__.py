"""Trials of the store and the service. `durability.py` runs them long, and the tests short."""
