cpdef enum Op:
    # The interpreter's own: loops over observations.
    LOOP
    LOAD
    SPREAD
    ACCUMULATE
    ACCUMULATE_LOG1P  # log(1 + a*b)
    ACCUMULATE_LOG1P_SQUARE  # log(1 + (a - b)^2*c)
    # Lane by lane.
    ADD
    SUB
    MUL
    MUL0
    DIV
    MUL_ADD
    NEG
    ABS
    NEG_ABS
    SQUARE
    SQRT
    FLOOR
    MIN
    MAX
    FMIN
    LESS
    LESS_EQUAL
    EQUAL
    SELECT
    SUM_RESIDUE
    PRODUCT_RESIDUE
    LOG_RESIDUE
    EXP
    EXPM1
    LOG
    LOG1P
    POW
    SIN
    COS
    ATAN
    TANH
    ERF
    ERFC
    LOG_NDTR
    MILLS
    STIRLING
    STIRLING_SLOPE
    STIRLING_CURVATURE
    # One lane at a time, in the module `special`.
    TAN
    ASIN
    ACOS
    SINH
    LOGGAMMA
    POLYGAMMA
    ZETA
    LOG_ZETA
    LOG_ZETA_SLOPE
    LOG_ZETA_CURVATURE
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


cdef int prepare(int op) except -1
cdef double special(int op, double a, double b, double c) noexcept nogil
cdef void apply(int op, int lanes, double* out, const double* a, const double* b, const double* c) noexcept nogil
cdef void fill(int lanes, double* out, double value) noexcept nogil
