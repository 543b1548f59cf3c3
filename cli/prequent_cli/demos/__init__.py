"""The scripts of the demos."""
