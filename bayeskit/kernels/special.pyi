FUNCTION: object  # a capsule, which elementwise.pyx opens
