cpdef enum Field:
    # The rows of the report that a quadrature writes, one column for each problem.
    STATUS
    LOG_TOTAL
    LOG_ERROR  # the log of the total's absolute error
    MEAN
    MEAN_ERROR
    VARIANCE
    VARIANCE_ERROR
    SPREAD  # a width that is finite even where the variance is not
    PLACE  # a point in the bulk; the mode, if that was asked for; or where the trouble lies
    FIELDS


cpdef enum Status:
    DONE
    DECLINED  # by the grid: the panels may still succeed
    DIVERGENT
    NOT_REAL
    TOO_ROUGH
    UNCERTAIN_END
    # These are found outside the kernels.
    IMPRECISE
    EMPTY
    UNDEFINED


cpdef enum Task:
    TOTAL
    MOMENTS
    MODE
    QUANTILES
    TAILS


cdef int check_shapes(
    const double[:, ::1] table, double[:, ::1] report, const double[:, :] asked, double[:, :, ::1] answers
) except -1
