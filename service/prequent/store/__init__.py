"""Records and results to and from SQL."""
