"""Charts as Vega-Lite, so that pages, notebooks and image files all draw the same one."""
