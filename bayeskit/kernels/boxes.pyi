# Nothing here is called from Python: see boxes.pxd.
