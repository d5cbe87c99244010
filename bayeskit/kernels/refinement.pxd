from bayeskit.kernels.boxes cimport Box, Boxes


cdef struct Goal:
    # The integral of |x - centre|^order times the density, to `rtol` of exp(log_depth) of itself. An
    # integral below exp(log_least) needs only the accuracy that it would need at that size.
    int order
    double centre
    double rtol
    double log_depth
    double log_least


cdef struct Outcome:
    double log_total
    double log_error


cdef Outcome refine(Boxes boxes, Goal goal) noexcept nogil
cdef double relative_error(const Box* box, int order) noexcept nogil
cdef const double* gauss_nodes() noexcept nogil


cdef inline double distance(const Box* box, double centre) noexcept nogil:
    """From a point to the mean of an integrated box."""
    return ((box.anchor - centre) + box.origin) + box.shift
