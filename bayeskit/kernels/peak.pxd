from bayeskit.kernels.boxes cimport Boxes


cdef struct Peak:
    double place
    double height
    double noise


cdef Peak highest_peak(Boxes boxes) noexcept nogil
