"""Special functions of one value at a time, from SciPy."""

from libc.math cimport M_PI, M_SQRT1_2, NAN, acos, asin, exp, fabs, log, log1p, pow, sinh, sqrt, tan, tgamma
from scipy.special cimport cython_special as sc


# SciPy's ive gives NaN a little past this.
cdef double LARGE_BESSEL = 1e8


cdef double far_log_ndtr(double x) noexcept nogil:
    return sc.log_ndtr(x)


cdef double far_mills(double x) noexcept nogil:
    return sqrt(2 / M_PI) / sc.erfcx(-x * M_SQRT1_2)


cdef double zeta(double s, double x) noexcept nogil:
    """Hurwitz's function, which cython_special lacks: the first terms, then Euler-Maclaurin for the rest."""
    cdef double[7] bernoulli = [1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6]
    cdef double total = 0, term
    cdef int k
    if not (1 < s < 100 and x >= 0):
        return NAN
    while x < 10 + 2 * s:
        total += pow(x, -s)
        x += 1
    term = pow(x, 1 - s)
    total += term * (1 / (s - 1) + 0.5 / x)
    for k in range(7):
        term *= (s + 2 * k - 1 if k else 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2) * x * x)
        total += bernoulli[k] * term
    return total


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


cdef double median_factor(double inverse_a, double inverse_b) noexcept nogil:
    """The odds of the median over a/b."""
    cdef double e = inverse_a + inverse_b, d = (inverse_a - inverse_b) / e, series = 0, coefficient
    cdef int k, j
    for k in range(9, 0, -1):
        coefficient = 0
        for j in range(k - 1, -1, -1):
            coefficient = coefficient * (d * d) + MEDIAN_SERIES[k * (k - 1) // 2 + j]
        series = (series + coefficient) * e
    return exp(series * d)


cdef inline bint is_unfinished(double a, double x) noexcept nogil:
    """Where SciPy cuts the incomplete gamma function's series short, and can be wrong in the third digit."""
    return a > 4e4 and 0.97 * a < x < a - 4.4 * sqrt(a)


cdef inline double if_finished(double a, double x) noexcept nogil:
    return NAN if is_unfinished(a, x) else x


cdef double gamma_quantile(double a, double level) noexcept nogil:
    if level == 0.5 and 0 < 1 / a <= MEDIAN_REACH:
        return a * median_factor(1 / a, 0)
    return if_finished(a, sc.gammaincinv(a, level))


cdef double beta_quantile(double a, double b, double level) noexcept nogil:
    if level == 0.5 and a > 0 and b > 0 and 0 < 1 / a + 1 / b <= MEDIAN_REACH:
        a *= median_factor(1 / a, 1 / b)
        return a / (a + b)
    return sc.betaincinv(a, b, level)


cdef double special(int function, double a, double b, double c) noexcept nogil:
    """A function's value. Its parameters come first, and its argument last."""
    if function == TAN:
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
    elif function == NDTRI:
        return sc.ndtri(a)
    elif function == ERFINV:
        return sc.erfinv(a)
    elif function == LOG_IV:
        return log_scaled_iv(a, b) + b
    elif function == IV_RATIO:
        return iv_ratio(a, b)
    elif function == GAMMA_P:
        return sc.gammainc(a, if_finished(a, b))
    elif function == GAMMA_Q:
        return 1 if 0 <= b < a - 10 * sqrt(a) else sc.gammaincc(a, if_finished(a, b))
    elif function == GAMMA_P_INV:
        return gamma_quantile(a, b)
    elif function == GAMMA_Q_INV:
        return if_finished(a, sc.gammainccinv(a, b))
    elif function == BETA_I:
        return sc.betainc(a, b, c)
    elif function == BETA_IC:
        return sc.betaincc(a, b, c)
    elif function == BETA_I_INV:
        return beta_quantile(a, b, c)
    elif function == BETA_IC_INV:
        return sc.betainccinv(a, b, c)
    return NAN
