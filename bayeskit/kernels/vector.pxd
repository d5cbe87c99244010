from libc.stdint cimport uint64_t


cdef extern from "vector.h":
    # The return type of a function that is built once for each width of vector. Such a function must be
    # private to its module.
    ctypedef void vectorised "BAYESKIT_CLONED void"
    void prefetch "BAYESKIT_PREFETCH"(const void* address) noexcept nogil


cdef enum:
    BLOCK = 256  # lanes in a register
    WIDTH = 8  # lanes in the widest vector


cdef union Bits:
    uint64_t whole
    double real


cdef inline int padded(Py_ssize_t lanes) noexcept nogil:
    """Whole vectors: a scalar remainder would round differently, and a batch would differ from its rows."""
    return (lanes + WIDTH - 1) & -WIDTH


cdef inline double larger(double a, double b) noexcept nogil:
    return a if a > b else b


cdef inline double smaller(double a, double b) noexcept nogil:
    return a if a < b else b


cdef inline double total_of(const double* parts) noexcept nogil:
    """The sum of one vector."""
    return ((parts[0] + parts[4]) + (parts[2] + parts[6])) + ((parts[1] + parts[5]) + (parts[3] + parts[7]))


cdef inline double product_of_parts(const double* parts) noexcept nogil:
    """The product of one vector."""
    return ((parts[0] * parts[4]) * (parts[2] * parts[6])) * ((parts[1] * parts[5]) * (parts[3] * parts[7]))
