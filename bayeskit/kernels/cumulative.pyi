# Nothing here is called from Python: see cumulative.pxd.
