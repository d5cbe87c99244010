"""One operation over a block of lanes, in loops that the compiler turns into vector code."""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport (
    M_PI, M_SQRT1_2, NAN, atan, cos, erf, erfc, exp, expm1, fabs, floor, log, log1p, pow, sin, sqrt, tanh,
)

from bayeskit.kernels.vector cimport larger, padded, smaller, vectorised

ctypedef double (*Function)(int, double, double, double) noexcept nogil

cdef Function from_scipy = NULL


cdef int prepare(int op) except -1:
    """Load the special functions if an operation needs them. SciPy takes longer to import than most jobs to run."""
    global from_scipy
    if from_scipy == NULL and (op >= TAN or op == LOG_NDTR or op == MILLS):
        from bayeskit.kernels.special import FUNCTION
        from_scipy = <Function> PyCapsule_GetPointer(FUNCTION, NULL)
    return 0


cdef double special(int op, double a, double b, double c) noexcept nogil:
    """One value of an operation that has been prepared."""
    return from_scipy(op, a, b, c)


cdef void apply(int op, int lanes, double* out, const double* a, const double* b, const double* c) noexcept nogil:
    """Write an operation's results, padded to whole vectors. The result must not share an operand's block."""
    cdef int i, n = padded(lanes)
    if op < EXP:
        arithmetic(op, n, out, a, b, c)
    elif op < LOG_NDTR:
        elementary(op, n, out, a, b)
    elif op < STIRLING:
        normal_tail(op, n, out, a)
    elif op < TAN:
        stirling(op, n, out, a)
    else:
        for i in range(lanes):
            out[i] = special(op, a[i], b[i], c[i])
        for i in range(lanes, n):
            out[i] = out[0]


cdef void fill(int lanes, double* out, double value) noexcept nogil:
    repeat(lanes, out, value)


cdef vectorised repeat(int n, double* out, double value) noexcept nogil:
    cdef int i
    for i in range(n):
        out[i] = value


cdef inline double truth(bint holds, double a, double b) noexcept nogil:
    """A comparison as 0 or 1. One with NaN is NaN, so that no branch hides a failure."""
    return NAN if (a != a) | (b != b) else (1.0 if holds else 0.0)


cdef vectorised arithmetic(
    int op, int n, double* out, const double* a, const double* b, const double* c
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double x, y, z
    n &= -8
    if op == ADD:
        for i in range(n):
            out[i] = a[i] + b[i]
    elif op == SUB:
        for i in range(n):
            out[i] = a[i] - b[i]
    elif op == MUL:
        for i in range(n):
            out[i] = a[i] * b[i]
    elif op == MUL0:  # zero times anything is zero, as in 0 log 0
        for i in range(n):
            x, y = a[i], b[i]
            out[i] = 0.0 if (x == 0) | (y == 0) else x * y
    elif op == DIV:
        for i in range(n):
            out[i] = a[i] / b[i]
    elif op == MUL_ADD:
        for i in range(n):
            out[i] = a[i] * b[i] + c[i]
    elif op == NEG:
        for i in range(n):
            out[i] = 0.0 - a[i]
    elif op == ABS:
        for i in range(n):
            out[i] = fabs(a[i])
    elif op == NEG_ABS:
        for i in range(n):
            out[i] = -fabs(a[i])
    elif op == SQUARE:
        for i in range(n):
            out[i] = a[i] * a[i]
    elif op == SQRT:
        for i in range(n):
            out[i] = sqrt(a[i])
    elif op == FLOOR:
        for i in range(n):
            out[i] = floor(a[i])
    elif op == MIN:
        for i in range(n):
            x, y = a[i], b[i]
            out[i] = x if x != x else smaller(x, y)
    elif op == MAX:
        for i in range(n):
            x, y = a[i], b[i]
            out[i] = x if x != x else larger(x, y)
    elif op == FMIN:  # passes over a NaN
        for i in range(n):
            x, y = a[i], b[i]
            out[i] = x if y != y else smaller(x, y)
    elif op == LESS:
        for i in range(n):
            out[i] = truth(a[i] < b[i], a[i], b[i])
    elif op == LESS_EQUAL:
        for i in range(n):
            out[i] = truth(a[i] <= b[i], a[i], b[i])
    elif op == EQUAL:
        for i in range(n):
            out[i] = truth(a[i] == b[i], a[i], b[i])
    elif op == SELECT:
        for i in range(n):
            x, y, z = a[i], b[i], c[i]
            y = z if x == 0 else y
            out[i] = x if x != x else y


cdef vectorised elementary(int op, int n, double* out, const double* a, const double* b) noexcept nogil:
    cdef Py_ssize_t i
    n &= -8
    if op == EXP:
        for i in range(n):
            out[i] = exp(a[i])
    elif op == EXPM1:
        for i in range(n):
            out[i] = expm1(a[i])
    elif op == LOG:
        for i in range(n):
            out[i] = log(a[i])
    elif op == LOG1P:
        for i in range(n):
            out[i] = log1p(a[i])
    elif op == POW:
        for i in range(n):
            out[i] = pow(a[i], b[i])
    elif op == SIN:
        for i in range(n):
            out[i] = sin(a[i])
    elif op == COS:
        for i in range(n):
            out[i] = cos(a[i])
    elif op == ATAN:
        for i in range(n):
            out[i] = atan(a[i])
    elif op == TANH:
        for i in range(n):
            out[i] = tanh(a[i])
    elif op == ERF:
        for i in range(n):
            out[i] = erf(a[i])
    elif op == ERFC:
        for i in range(n):
            out[i] = erfc(a[i])


cdef vectorised normal_tail(int op, int n, double* out, const double* a) noexcept nogil:
    """log Phi, or its derivative phi/Phi. Where the tail would underflow, SciPy's scaled forms take over."""
    cdef Py_ssize_t i
    cdef double tail, cdf, lost
    cdef long far = 0
    n &= -8
    for i in range(n):
        out[i] = erfc(fabs(a[i]) * M_SQRT1_2) / 2
        far += a[i] < -30
    if op == LOG_NDTR:
        for i in range(n):
            tail = out[i]
            cdf = 1 - tail if a[i] > 0 else tail
            lost = (1 - cdf) - tail if a[i] > 0 else 0.0
            out[i] = log(cdf) + lost
    else:
        for i in range(n):
            tail = out[i]
            out[i] = exp(-a[i] * a[i] / 2) / (sqrt(2 * M_PI) * (1 - tail if a[i] > 0 else tail))
    for i in range(n if far else 0):
        if a[i] < -30:
            out[i] = special(op, a[i], 0, 0)


cdef inline double bernoulli_series(double r, int order) noexcept nogil:
    """The asymptotic series of Stirling's remainder, or of a derivative, at 1/r >= 10."""
    cdef double[7] terms = [1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188, -691.0 / 360360, 1.0 / 156]
    cdef double series = 0
    cdef int k
    for k in range(6, -1, -1):
        series = series * (r * r) + terms[k] * (1 if order == 0 else (2 * k + 1) * (1 if order == 1 else 2 * k + 2))
    return series * (r if order == 0 else -r * r if order == 1 else r * r * r)


cdef vectorised stirling(int op, int n, double* out, const double* a) noexcept nogil:
    """loggamma(x) - (x - 1/2) log x + x - log(2 pi)/2, or its first or second derivative.

    Below 10 it comes from its value at x + 10, by the recurrence of the gamma function.
    """
    cdef Py_ssize_t i
    cdef int k
    cdef long small = 0
    cdef double x, y, steps, change
    n &= -8
    for i in range(n):
        out[i] = 1 / (a[i] + 10 if a[i] < 10 else a[i])
        small += a[i] < 10
    if op == STIRLING:
        for i in range(n):
            out[i] = bernoulli_series(out[i], 0)
        for i in range(n if small else 0):
            x = smaller(10, a[i])
            y = x + 10
            steps = 1
            for k in range(1, 10):
                steps *= (x + k) / y
            change = (x + 0.5) * log(y / x) - 10 - log(steps)
            out[i] += change if a[i] < 10 else 0.0
    elif op == STIRLING_SLOPE:
        for i in range(n):
            out[i] = bernoulli_series(out[i], 1)
        for i in range(n if small else 0):
            x = smaller(10, a[i])
            y = x + 10
            steps = 0.5 / x + 0.5 / y
            for k in range(1, 10):
                steps += 1 / (x + k)
            change = log(y / larger(1e-300, x)) - steps
            out[i] += change if a[i] < 10 else 0.0
    else:
        for i in range(n):
            x = smaller(10, a[i])
            y = x + 10
            steps = (0.5 / x - 1) / x + (0.5 / y + 1) / y
            for k in range(1, 10):
                steps += 1 / ((x + k) * (x + k))
            out[i] = bernoulli_series(out[i], 2) + (steps if a[i] < 10 else 0.0)
