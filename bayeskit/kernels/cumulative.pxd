from bayeskit.kernels.boxes cimport Boxes


cdef struct Entry:
    int half
    int index
    double a
    # The box's share of the mass; then the share, and its error, of all the boxes below it and above it.
    double mass
    double before[2]
    double error[2]


cdef Entry* in_order(Boxes boxes) noexcept nogil
cdef void answer(
    Boxes boxes, bint quantiles, bint upper, double rtol, const double[:] asked, double* values, double* errors
) noexcept nogil
