"""What the quadratures are asked, and how they answer."""


cdef int check_shapes(
    const double[:, ::1] table, double[:, ::1] report, const double[:, :] asked, double[:, :, ::1] answers
) except -1:
    """Each problem has a column of `table` and `report`, a row of `asked`, and a value and error for each."""
    cdef Py_ssize_t rows = report.shape[1]
    if (
        report.shape[0] != FIELDS
        or table.shape[1] != rows
        or asked.shape[0] != rows
        or (answers.shape[0], answers.shape[1], answers.shape[2]) != (2, rows, asked.shape[1])
    ):
        raise ValueError("the arrays do not have the shapes of one batch")
    return 0
