"""Files and frames to records."""
