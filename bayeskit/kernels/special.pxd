cpdef enum Special:
    TAN = 100
    ASIN
    ACOS
    SINH
    LOGGAMMA
    POLYGAMMA
    ZETA
    NDTRI
    ERFINV
    LOG_IV
    IV_RATIO
    GAMMA_P
    GAMMA_Q
    GAMMA_P_INV
    GAMMA_Q_INV
    BETA_I
    BETA_IC
    BETA_I_INV
    BETA_IC_INV


cdef double special(int function, double a, double b, double c) noexcept nogil
cdef double far_log_ndtr(double x) noexcept nogil
cdef double far_mills(double x) noexcept nogil
