"""Medians of beta and gamma laws, a block at a time. Other quantiles, and the smallest shapes, go to SciPy."""

from libc.math cimport M_LN2, M_PI, NAN, exp, fabs, log, log1p

from bayeskit.kernels.elementwise cimport GAMMA_P_INV, STIRLING, apply, special
from bayeskit.kernels.vector cimport BLOCK, larger, padded, smaller, vectorised


# The log-odds of the median of Beta(a, b) is log(a/b) plus a series in e = 1/a + 1/b, which follows from
# Temme's uniform expansion of the cdf. The coefficient of e^k is an odd polynomial in d = (1/a - 1/b)/e,
# whose k coefficients stand here in turn. With 1/b = 0 it is the series of the gamma median's log.
cdef double[45] MEDIAN_SERIES = [
    -0.3333333333333333,
    -0.03333333333333333, -0.0024691358024691358,
    0.002380952380952381, -0.0013227513227513227, 0.0003919263178522438,
    0.0011904761904761906, 0.0006084656084656085, 0.0002175191064079953, -4.674084235126759e-05,
    -0.00027056277056277056, -0.00035610068943402277, 5.826341011526197e-05, -1.789005081186151e-05,
    2.5687897116710474e-06,
    -0.00016858141858141858, -0.000426139997568569, -0.00010982046564057146, 3.7485467624601465e-07,
    -1.484222429055171e-06, 3.289024260845619e-07,
    6.555944055944056e-05, 0.00027127171770028913, 9.252544927148102e-05, -8.6675595689901e-07,
    -7.406442749487146e-07, 2.96533131813597e-07, -3.796030202381969e-08,
    4.9919443301796246e-05, 0.0002921229440086983, 0.00023986962240239108, 2.8709375788013828e-05,
    1.1687144702930909e-06, -5.224169376884491e-07, 1.6540764667292938e-07, -2.278592199481215e-08,
    -2.74775211888215e-05, -0.00022567434764945348, -0.00026699411084865735, -4.503931783122611e-05,
    9.585042778058752e-07, -3.5994012880473945e-07, 1.470402869165956e-07, -3.660357104491621e-08,
    3.9319723662322825e-09,
]
cdef double MEDIAN_REACH = 1.0 / 16  # up to this e, the first term left out is below 1e-15
cdef double LEAST_SHAPE = 1.0 / 8  # the iteration's rounding error grows as the inverse of the shape
cdef double ENDLESS = 1e30  # with this b, b times a beta variable is a gamma variable

cdef enum:
    HALLEY_STEPS = 6


cdef void quantiles(int op, int lanes, double* out, const double* a, const double* b, const double* c) noexcept nogil:
    """The operation GAMMA_P_INV or BETA_I_INV, padded to whole vectors."""
    cdef bint is_gamma = op == GAMMA_P_INV
    cdef const double* level = b if is_gamma else c
    cdef double[BLOCK] least, most, found
    cdef int[BLOCK] lane
    cdef int i, k, left = 0
    cdef double other
    by_expansion(padded(lanes), out, a, b, is_gamma)
    for i in range(lanes):
        if level[i] != 0.5 or out[i] != out[i]:
            other = ENDLESS if is_gamma else b[i]
            if level[i] == 0.5 and LEAST_SHAPE <= a[i] <= ENDLESS and LEAST_SHAPE <= other <= ENDLESS:
                lane[left], least[left], most[left] = i, smaller(a[i], other), larger(a[i], other)
                left += 1
            else:
                out[i] = special(op, a[i], b[i], c[i])
    for k in range(left, padded(left)):
        least[k], most[k] = least[0], most[0]
    if left:
        by_iteration(padded(left), found, least, most)
    for k in range(left):
        i = lane[k]
        if found[k] != found[k]:
            out[i] = special(op, a[i], b[i], c[i])
        elif is_gamma:
            out[i] = found[k] * ENDLESS
        else:
            out[i] = found[k] if a[i] < b[i] else 1 - found[k] if a[i] > b[i] else 0.5
    for i in range(lanes, padded(lanes)):
        out[i] = out[0]


cdef vectorised by_expansion(int n, double* out, const double* a, const double* b, bint is_gamma) noexcept nogil:
    """The medians within the reach of the series, and NaN for the others."""
    cdef double[BLOCK] e, d, square, coefficient
    cdef double first, second, odds, term
    cdef Py_ssize_t i
    cdef int j, k
    n &= -8
    for i in range(n):
        first, second = 1 / a[i], 0 if is_gamma else 1 / b[i]
        e[i] = first + second if (first > 0) & (second >= 0) & (first + second <= MEDIAN_REACH) else NAN
        d[i] = (first - second) / e[i]
        square[i], out[i] = d[i] * d[i], 0
    for k in range(9, 0, -1):
        for i in range(n):
            coefficient[i] = 0
        for j in range(k - 1, -1, -1):
            term = MEDIAN_SERIES[k * (k - 1) // 2 + j]
            for i in range(n):
                coefficient[i] = coefficient[i] * square[i] + term
        for i in range(n):
            out[i] = (out[i] + coefficient[i]) * e[i]
    for i in range(n):
        # A NaN would send the vector exp down its slow path.
        odds = a[i] * exp(out[i] * d[i] if e[i] == e[i] else 0)
        out[i] = NAN if e[i] != e[i] else odds if is_gamma else odds / (odds + b[i])


cdef vectorised by_iteration(int n, double* x, const double* a, const double* b) noexcept nogil:
    """The medians for a <= b, by Halley's method on the log of the cdf, in w = log(x/mean). NaN if it fails.

    The cdf is x^a (1 - x)^b / (a B(a, b)) times a hypergeometric series, which converges as 2^-k or faster.
    """
    cdef double[BLOCK] mean, level, w, highest, series, moving
    cdef double miss, slope, bend, move, start
    cdef Py_ssize_t i
    cdef long left
    n &= -8
    log_scale(n, level, a, b)
    for i in range(n):
        mean[i] = a[i] / (a[i] + b[i])
        highest[i], moving[i] = -log(2 * mean[i]), 1
        level[i] -= M_LN2
        # From a = 1 the median is near (a - 1/3)/(a + b - 2/3). Below that, x^a is most of the cdf.
        start = log((1 - 1 / (3 * larger(a[i], 1))) / (1 - 2 / (3 * larger(a[i] + b[i], 2))))
        w[i] = smaller(highest[i], start if a[i] >= 1 else level[i] / a[i])
        x[i] = mean[i] * exp(w[i])
    for _ in range(HALLEY_STEPS):
        hypergeometric(n, series, a, b, x)
        left = 0
        for i in range(n):
            miss = a[i] * w[i] + b[i] * log1p(-x[i]) + log(series[i]) - level[i]
            slope = a[i] / ((1 - x[i]) * series[i])
            bend = a[i] - (b[i] - 1) * x[i] / (1 - x[i]) - slope
            # A lane that has settled stays, so that its result does not depend on its neighbours.
            move = -miss / (slope - miss * bend / 2) * moving[i]
            w[i] = smaller(highest[i], w[i] + move)
            x[i] = mean[i] * exp(w[i])
            moving[i] = 0.0 if fabs(move) < 1e-6 else 1.0
            left += moving[i] != 0
        if left == 0:
            return
    for i in range(n):
        x[i] = NAN if moving[i] else x[i]


cdef vectorised log_scale(int n, double* out, const double* a, const double* b) noexcept nogil:
    """log(a B(a, b) / mean^a), by Stirling's formula and its remainders."""
    cdef double[BLOCK] total, of_a, of_b
    cdef Py_ssize_t i
    n &= -8
    for i in range(n):
        total[i] = a[i] + b[i]
    apply(STIRLING, n, of_a, a, a, a)
    apply(STIRLING, n, of_b, b, b, b)
    apply(STIRLING, n, out, total, total, total)
    for i in range(n):
        out[i] = of_a[i] + (of_b[i] - out[i]) + (b[i] - 0.5) * log1p(-a[i] / total[i]) + log(2 * M_PI * a[i]) / 2


cdef vectorised hypergeometric(int n, double* out, const double* a, const double* b, const double* x) noexcept nogil:
    """2F1(a + b, 1; a + 1; x), up to the term at which no lane's sum changes."""
    cdef double[BLOCK] term
    cdef Py_ssize_t i
    cdef long left = n
    cdef double k = 0
    n &= -8
    for i in range(n):
        out[i], term[i] = 1, 1
    while left and k < 1000:
        left = 0
        for i in range(n):
            # The floor keeps the lanes that are done from underflowing.
            term[i] = larger(1e-30, term[i] * ((a[i] + b[i] + k) * x[i] / (a[i] + 1 + k)))
            out[i] += term[i]
            left += term[i] > 5e-17 * out[i]
        k += 1
