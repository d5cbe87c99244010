cdef void residues(int op, int n, double* out, const double* a, const double* b) noexcept nogil
