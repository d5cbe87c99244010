cdef void quantiles(int op, int lanes, double* out, const double* a, const double* b, const double* c) noexcept nogil
