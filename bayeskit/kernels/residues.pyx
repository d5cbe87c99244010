"""What rounding took from a sum, a product or a log. The first two are exact, and the last is right to 1e-21."""

from libc.math cimport M_LN2, NAN, fabs, floor

from bayeskit.kernels.elementwise cimport PRODUCT_RESIDUE, SUM_RESIDUE
from bayeskit.kernels.vector cimport Bits, vectorised

cdef double LN2_HEAD = 0.6931471803691238  # 32 bits, so that its product with an exponent is exact
cdef double LN2_TAIL = 1.9082149292705877e-10


cdef struct Pair:
    double head
    double tail


cdef void residues(int op, int n, double* out, const double* a, const double* b) noexcept nogil:
    """One of the three operations, on whole vectors. For a log, b is the rounded log of a."""
    each(op, n, out, a, b)


cdef vectorised each(int op, int n, double* out, const double* a, const double* b) noexcept nogil:
    cdef Py_ssize_t i
    n &= -8
    if op == SUM_RESIDUE:
        for i in range(n):
            out[i] = of_sum(a[i], b[i])
    elif op == PRODUCT_RESIDUE:
        for i in range(n):
            out[i] = of_product(a[i], b[i])
    else:
        for i in range(n):
            out[i] = of_log(a[i], b[i])


cdef inline double of_sum(double a, double b) noexcept nogil:
    """By Knuth's method."""
    cdef double share = (a + b) - a
    return (a - ((a + b) - share)) + (b - share)


cdef inline Pair halves(double x) noexcept nogil:
    cdef double large = x * (2.0**27 + 1)
    return Pair(large - (large - x), x - (large - (large - x)))


cdef inline double of_product(double a, double b) noexcept nogil:
    """By Dekker's method, which needs no fused multiply-add."""
    cdef Pair u = halves(a), v = halves(b)
    return ((u.head * v.head - a * b) + u.head * v.tail + u.tail * v.head) + u.tail * v.tail


cdef inline Pair quotient(double a, double b, double b_tail) noexcept nogil:
    cdef double head = a / b
    return Pair(head, ((a - head * b) - of_product(head, b) - head * b_tail) / b)


cdef inline Pair product(Pair a, Pair b) noexcept nogil:
    return Pair(a.head * b.head, of_product(a.head, b.head) + a.head * b.tail + a.tail * b.head)


cdef inline Pair horner_step(Pair series, Pair z, double k) noexcept nogil:
    """1/k + z*series."""
    cdef Pair a = quotient(1, k, 0), b = product(z, series)
    return Pair(a.head + b.head, of_sum(a.head, b.head) + a.tail + b.tail)


cdef inline double of_log(double x, double rounded) noexcept nogil:
    """With x = 2^k (1 + s)/(1 - s), the log is k log(2) + 2 atanh(s), and |s| is below 0.172."""
    cdef double k = floor(rounded / M_LN2 + 0.5), m, rest = 0
    cdef Bits scale
    cdef Pair s, z, atanh
    cdef int j
    scale.real = (1023 - k) + 2.0**52
    scale.whole <<= 52
    m = x * scale.real
    s = quotient(m - 1, m + 1, of_sum(m, 1))
    z = product(s, s)
    for j in range(31, 5, -2):
        rest = 1.0 / j + z.head * rest
    atanh = product(s, horner_step(horner_step(horner_step(Pair(rest, 0), z, 5), z, 3), z, 1))
    rest = ((k * LN2_HEAD - rounded) + 2 * atanh.head) + k * LN2_TAIL + 2 * atanh.tail
    return rest if fabs(k) < 1000 else NAN
