# Nothing here is called from Python: see peak.pxd.
