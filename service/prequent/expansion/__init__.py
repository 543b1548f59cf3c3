"""Draper's model expansion: a data table in, weighted structural alternatives out. No I/O."""
