"""Special functions of one value at a time, from SciPy."""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport M_PI, M_SQRT1_2, NAN, acos, asin, exp, fabs, log, log1p, pow, sinh, sqrt, tan, tgamma
from scipy.special cimport cython_special as sc

from bayeskit.kernels.elementwise cimport (
    ACOS, ASIN, BETA_I, BETA_I_INV, BETA_IC, BETA_IC_INV, ERFINV, GAMMA_P, GAMMA_P_INV, GAMMA_Q, GAMMA_Q_INV, IV_RATIO,
    LOG_IV, LOG_NDTR, LOG_ZETA, LOG_ZETA_CURVATURE, LOGGAMMA, MILLS, NDTRI, POLYGAMMA, SINH, TAN, ZETA,
)

# SciPy's ive gives NaN a little past this.
cdef double LARGE_BESSEL = 1e8


cdef double[7] BERNOULLI = [1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6]


cdef void zeta_sums(double u, double x, double reach, double* sums) noexcept nogil:
    """Hurwitz's function of 1 + u, which cython_special lacks, and its first two derivatives in u.

    The terms are summed up to `reach`, and Euler-Maclaurin gives the rest.
    """
    cdef double term, rate, bend = 0
    cdef int k
    sums[0] = sums[1] = sums[2] = 0
    while x < reach:
        add_term(sums, pow(x, -u) / x, -log(x), 0)
        x += 1
    term, rate = pow(x, -u), -log(x)
    add_term(sums, term / u, rate - 1 / u, 1 / u / u)
    add_term(sums, term / (2 * x), rate, 0)
    for k in range(1, 14):
        term, rate, bend = term * (u + k) / ((k + 1) * x), rate + 1 / (u + k), bend - 1 / (u + k) / (u + k)
        if k % 2:
            add_term(sums, BERNOULLI[k // 2] * term / x, rate, bend)


cdef inline void add_term(double* sums, double term, double rate, double bend) noexcept nogil:
    """Add a term and its derivatives, from those of its log."""
    sums[0] += term
    sums[1] += term * rate
    sums[2] += term * (rate * rate + bend)


cdef double zeta(double s, double x) noexcept nogil:
    cdef double[3] sums
    if not (1 < s < 100 and x >= 0):
        return NAN
    zeta_sums(s - 1, x, 10 + 2 * s, sums)
    return sums[0]


cdef double log_zeta(double u, int order) noexcept nogil:
    """The log of Riemann's function of 1 + u, or a derivative."""
    cdef double[3] sums
    if not u > 1e-30:  # where it is -log(u) to the last bit
        return NAN if u < 0 else -log(u) if order == 0 else -1 / u if order == 1 else 1 / u / u
    zeta_sums(min(u, 2000), 2, 16, sums)
    cdef double slope = sums[1] / (1 + sums[0])
    return log1p(sums[0]) if order == 0 else slope if order == 1 else sums[2] / (1 + sums[0]) - slope * slope


cdef double polygamma(double order, double x) noexcept nogil:
    if order == 0:
        return sc.psi(x)
    return (1 if <long> order % 2 else -1) * tgamma(order + 1) * zeta(order + 1, x)


cdef double log_scaled_iv(double order, double x) noexcept nogil:
    """log(I(order, x)) - x."""
    cdef double quarter = x * x / 4, shift = 4 * order * order
    if order == 0:
        return log(sc.i0e(x))
    if x > LARGE_BESSEL:
        return log1p(-(shift - 1) / (8 * x) * (1 - (shift - 9) / (16 * x))) - log(2 * M_PI * x) / 2
    if quarter < 1e-9:
        return order * log(x / 2) - sc.gammaln(order + 1) + quarter / (order + 1) - x
    cdef double scaled = sc.ive(order, x)
    return log(scaled) if scaled > 1e-300 else NAN


cdef double iv_ratio(double order, double x) noexcept nogil:
    """I(order + 1, x) / I(order, x)."""
    if x > LARGE_BESSEL:
        return 1 - (order + 0.5) / x
    if order == 0:
        return sc.i1e(x) / sc.i0e(x)
    if fabs(x) < 1e-8:
        return x / (2 * order + 2)
    return sc.ive(order + 1, x) / sc.ive(order, x)


cdef inline bint is_unfinished(double a, double x) noexcept nogil:
    """Where SciPy cuts the incomplete gamma function's series short, and can be wrong in the third digit."""
    return a > 4e4 and 0.97 * a < x < a - 4.4 * sqrt(a)


cdef inline double if_finished(double a, double x) noexcept nogil:
    return NAN if is_unfinished(a, x) else x


cdef double gamma_below(double a, double x) noexcept nogil:
    """The lower tail. Where SciPy's fails, Temme's uniform expansion serves."""
    if not is_unfinished(a, x):
        return sc.gammainc(a, x)
    cdef double gap = (x - a) / a, fall = 0, eta, first, second
    cdef int k
    for k in range(14, 1, -1):  # (gap - log1p(gap))/gap^2, whose two terms cancel
        fall = 1.0 / k - gap * fall
    fall *= gap * gap
    eta = -sqrt(2 * fall)
    first = 1.0 / 864 + eta * (1.0 / 2835 - eta * 139 / 777600)
    first = -1.0 / 3 + eta * (1.0 / 12 + eta * (-2.0 / 135 + eta * first))
    second = -1.0 / 540 + eta * (-1.0 / 288 + eta * (1.0 / 378 - eta * 77 / 77760))
    return exp(-a * fall) * (
        sc.erfcx(sqrt(a * fall)) / 2 - (first + (second + 25.0 / 6048 / a) / a) / sqrt(2 * M_PI * a)
    )


cdef double special(int function, double a, double b, double c) noexcept nogil:
    """A function's value. Its parameters come first, and its argument last."""
    if function == LOG_NDTR:
        return sc.log_ndtr(a)
    elif function == MILLS:
        return sqrt(2 / M_PI) / sc.erfcx(-a * M_SQRT1_2)
    elif function == TAN:
        return tan(a)
    elif function == ASIN:
        return asin(a)
    elif function == ACOS:
        return acos(a)
    elif function == SINH:
        return sinh(a)
    elif function == LOGGAMMA:
        return sc.gammaln(a) if a >= 0 else NAN
    elif function == POLYGAMMA:
        return polygamma(a, b) if b >= 0 else NAN
    elif function == ZETA:
        return zeta(a, b)
    elif LOG_ZETA <= function <= LOG_ZETA_CURVATURE:
        return log_zeta(a, function - LOG_ZETA)
    elif function == NDTRI:
        return sc.ndtri(a)
    elif function == ERFINV:
        return sc.erfinv(a)
    elif function == LOG_IV:
        return log_scaled_iv(a, b) + b
    elif function == IV_RATIO:
        return iv_ratio(a, b)
    elif function == GAMMA_P:
        return gamma_below(a, b)
    elif function == GAMMA_Q:
        if 0 <= b < a - 10 * sqrt(a):
            return 1
        return 1 - gamma_below(a, b) if is_unfinished(a, b) else sc.gammaincc(a, b)
    elif function == GAMMA_P_INV:
        return if_finished(a, sc.gammaincinv(a, b))
    elif function == GAMMA_Q_INV:
        return if_finished(a, sc.gammainccinv(a, b))
    elif function == BETA_I:
        return sc.betainc(a, b, c)
    elif function == BETA_IC:
        return sc.betaincc(a, b, c)
    elif function == BETA_I_INV:
        return sc.betaincinv(a, b, c)
    elif function == BETA_IC_INV:
        return sc.betainccinv(a, b, c)
    return NAN


FUNCTION = PyCapsule_New(<void*> special, NULL, NULL)
