# Nothing here is called from Python: see interpreter.pxd.
