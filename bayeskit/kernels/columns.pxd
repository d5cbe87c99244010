cdef struct Column:
    const char* data
    Py_ssize_t step  # in bytes
    int kind


cdef Column column_of(array, Py_ssize_t length) except *
cdef const double* read(Column column, Py_ssize_t start, int lanes, double* spare) noexcept nogil
