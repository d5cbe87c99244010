from bayeskit.kernels.boxes cimport Boxes


cdef void lay_out(Boxes boxes, const double* anchors, Py_ssize_t count) noexcept nogil
