"""A Program run down whole columns, with a mark on each row whose result is in doubt."""

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport fabs
from libc.string cimport memcpy, memset

from bayeskit.kernels.columns cimport Column, column_of, read
from bayeskit.kernels.interpreter cimport Machine, forget_complaints
from bayeskit.kernels.vector cimport BLOCK, vectorised


cdef extern from "<fenv.h>" nogil:
    enum: FE_OVERFLOW, FE_UNDERFLOW
    int fetestexcept(int)
    int feclearexcept(int)


cdef enum:
    STRETCH = 16 * BLOCK  # reading the processor's flags takes as long as several operations on a block


cdef struct Sweep:
    const Column* inputs
    double* out
    Py_ssize_t rows
    Py_ssize_t out_step
    unsigned char* marks
    double least  # or negative, if the results are not tested


cdef bint left_the_range() noexcept nogil:
    """Whether a value has overflowed or underflowed since the last call."""
    if not fetestexcept(FE_OVERFLOW | FE_UNDERFLOW):
        return False
    feclearexcept(FE_OVERFLOW | FE_UNDERFLOW)
    return True


cdef vectorised count_small(int n, const double* values, double least, long* small) noexcept nogil:
    cdef Py_ssize_t i
    cdef long count = 0
    for i in range(n):
        count += not fabs(values[i]) >= least
    small[0] = count


cdef Py_ssize_t run_rows(Machine machine, Sweep sweep, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Write some rows' outputs, mark those whose first is too small, and count them."""
    cdef Py_ssize_t marked = 0
    cdef long small = 0
    cdef int i, lanes, first_input = machine.constants + machine.uniform
    while start < stop:
        lanes = min(stop - start, BLOCK)
        for i in range(machine.varying):
            machine.block[first_input + i] = read(sweep.inputs[i], start, lanes, machine.input(i))
        machine.target = sweep.out + start if machine.outputs == 1 and lanes == BLOCK else NULL
        machine.run(lanes, start, 1)
        for i in range(machine.outputs):
            if machine.output(i) != sweep.out + i * sweep.out_step + start:
                memcpy(sweep.out + i * sweep.out_step + start, machine.output(i), lanes * sizeof(double))
        if sweep.least >= 0:
            count_small(lanes, sweep.out + start, sweep.least, &small)
        if small:
            mark_small(lanes, sweep.marks + start, sweep.out + start, sweep.least)
        marked += small
        start += lanes
    return marked


cdef vectorised mark_small(int n, unsigned char* marks, const double* values, double least) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        marks[i] = not fabs(values[i]) >= least


cdef Py_ssize_t run_watching(Machine machine, Sweep sweep) noexcept nogil:
    """Run all the rows, in long stretches until a value leaves the range of doubles, and then block by block."""
    cdef Py_ssize_t start = 0, marked = 0, stop, small
    cdef Py_ssize_t stretch = STRETCH if sweep.rows > 2 * STRETCH and not machine.loops else BLOCK
    left_the_range()
    while start < sweep.rows:
        stop = min(start + stretch, sweep.rows)
        small = run_rows(machine, sweep, start, stop)
        if not left_the_range():
            start, marked = stop, marked + small
        elif stretch > BLOCK:
            stretch = BLOCK
        else:
            memset(sweep.marks + start, 1, stop - start)
            start, marked = stop, marked + stop - start
    return marked


def run(
    program, const double[::1] uniform, list varying, list series, double[:, ::1] out,
    unsigned char[::1] marks=None, least=None,
):
    """Run a program for each column of `out`, which has a row for each output.

    `marks` is set for the columns of every block in which some value overflowed or underflowed, and, if `least`
    is given, for those whose first output is NaN or smaller than that. The result is how many are set.
    """
    cdef Py_ssize_t i, marked = 0, rows = out.shape[1]
    cdef Machine machine = Machine(program, series, rows, min(rows, BLOCK))
    cdef tuple arrays = tuple(varying)
    cdef Sweep sweep = Sweep(NULL, &out[0, 0], rows, out.strides[0] // 8, NULL, -1)
    machine.expect(uniform.shape[0], len(arrays), out.shape[0])
    if marks is not None:
        if marks.shape[0] != rows:
            raise ValueError("there must be one mark for each column")
        sweep.marks, sweep.least = &marks[0], -1 if least is None or not machine.outputs else least
    cdef Column* inputs = <Column*> PyMem_Calloc(machine.varying + 1, sizeof(Column))
    if inputs == NULL:
        raise MemoryError
    try:
        for i in range(machine.varying):
            inputs[i] = column_of(arrays[i], rows)
        sweep.inputs = inputs
        with nogil:
            machine.set_uniform(&uniform[0], 1, min(rows, BLOCK))
            marked = run_watching(machine, sweep) if sweep.marks else run_rows(machine, sweep, 0, rows)
        forget_complaints()
    finally:
        PyMem_Free(inputs)
    return marked
