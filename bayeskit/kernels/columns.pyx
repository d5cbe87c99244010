"""Arrays of one axis, in the usual number types, read as doubles a block at a time."""

import numpy as np

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, NAN, floor
from libc.stdint cimport int32_t, int64_t, uint64_t

from bayeskit.kernels.vector cimport BLOCK, WIDTH, Bits, larger, padded, smaller, vectorised

READABLE = tuple(map(np.dtype, (np.float64, np.float32, np.int64, np.int32)))

cdef enum:
    FLOAT64
    FLOAT32
    INT64
    INT32

cdef enum:
    ABREAST = 4 * WIDTH  # a loop of one vector would be unrolled into scalar code

ctypedef fused number:
    double
    float
    int64_t
    int32_t


cdef Column column_of(array, Py_ssize_t length) except *:
    """A view of an array, which the caller must keep alive."""
    cdef Py_buffer view
    cdef Column column
    if not (isinstance(array, np.ndarray) and array.dtype in READABLE and array.flags.aligned):
        raise ValueError("a column must be an aligned array of a type that the kernels read")
    if array.shape != (length,):
        raise ValueError(f"a column has the shape {array.shape}, not ({length},)")
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    column.data, column.step = <const char*> view.buf, view.strides[0]
    PyBuffer_Release(&view)
    column.kind = READABLE.index(array.dtype)
    return column


cdef inline void convert(const number* values, Py_ssize_t step, int lanes, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(lanes):
        out[i] = (<const number*> (<const char*> values + i * step))[0]


cdef vectorised convert_run(int kind, const char* data, double* out) noexcept nogil:
    """A whole block of neighbours. Only AVX-512 converts long integers, so small ones borrow a double's exponent."""
    cdef const uint64_t* whole = <const uint64_t*> data
    cdef uint64_t large = 0
    cdef Bits value
    cdef Py_ssize_t i
    if kind == FLOAT32:
        convert(<const float*> data, sizeof(float), BLOCK, out)
    elif kind == INT32:
        convert(<const int32_t*> data, sizeof(int32_t), BLOCK, out)
    else:
        for i in range(BLOCK):
            value.whole = whole[i] + 0x4338000000000000ULL
            large |= (value.whole >> 52) ^ 0x433
            out[i] = value.real - 1.5 * 2.0**52
        if large:
            convert(<const int64_t*> data, sizeof(int64_t), BLOCK, out)


cdef const double* read(Column column, Py_ssize_t start, int lanes, double* spare) noexcept nogil:
    """Some values, in whole vectors: in place if they lie so, and otherwise in `spare`."""
    cdef const char* data = column.data + start * column.step
    cdef int i
    if column.kind == FLOAT64 and column.step == sizeof(double) and lanes % WIDTH == 0:
        return <const double*> data
    if lanes == BLOCK and column.kind != FLOAT64 and column.step == (8 if column.kind == INT64 else 4):
        convert_run(column.kind, data, spare)
    elif column.kind == FLOAT64:
        convert(<const double*> data, column.step, lanes, spare)
    elif column.kind == FLOAT32:
        convert(<const float*> data, column.step, lanes, spare)
    elif column.kind == INT64:
        convert(<const int64_t*> data, column.step, lanes, spare)
    else:
        convert(<const int32_t*> data, column.step, lanes, spare)
    for i in range(lanes, padded(lanes)):
        spare[i] = spare[0]
    return spare


cdef struct Extents:
    double[ABREAST] least
    double[ABREAST] most
    double[ABREAST] fractions  # their total, which a NaN or an infinity spoils


cdef vectorised widen(Extents* found, const double* values) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double x, least, most, fractions
    for j in range(ABREAST):
        least, most, fractions = found.least[j], found.most[j], found.fractions[j]
        for i in range(BLOCK // ABREAST):
            x = values[i * ABREAST + j]
            least, most = smaller(least, x), larger(most, x)
            fractions += x - floor(x)
        found.least[j], found.most[j], found.fractions[j] = least, most, fractions


def extent(array):
    """The least and the greatest value, both NaN unless all are finite, and whether all are whole."""
    cdef Py_ssize_t start = 0, length = len(array)
    cdef Column column = column_of(array, length)
    cdef double[BLOCK] spare
    cdef double least = INFINITY, most = -INFINITY, fractions = 0
    cdef const double* values
    cdef Extents found
    cdef int j, lanes
    for j in range(ABREAST):
        found.least[j], found.most[j], found.fractions[j] = least, most, fractions
    with nogil:
        while start < length:
            lanes = min(length - start, BLOCK)
            values = read(column, start, lanes, spare)
            for j in range(BLOCK if lanes < BLOCK else 0):
                spare[j] = values[j if j < lanes else 0]
            widen(&found, <const double*> spare if lanes < BLOCK else values)
            start += lanes
    for j in range(ABREAST):
        least, most = smaller(least, found.least[j]), larger(most, found.most[j])
        fractions += found.fractions[j]
    if fractions != fractions:
        least = most = NAN
    return least, most, fractions == 0
