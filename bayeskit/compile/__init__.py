"""From SymPy expressions to programs that the kernels run."""
