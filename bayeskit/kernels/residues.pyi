# Nothing here is called from Python: see residues.pxd.
