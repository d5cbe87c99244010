# Nothing here is called from Python: see medians.pxd.
