# Nothing here is called from Python: see ends.pxd.
