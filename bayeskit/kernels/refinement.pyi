# Nothing here is called from Python: see refinement.pxd.
