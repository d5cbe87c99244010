from cpython.exc cimport PyErr_Clear


cdef struct Instruction:
    int op
    int result
    int a
    int b
    int c
    int carry  # the register in which a sum keeps its work in hand


cdef struct Series:
    const double* data
    Py_ssize_t row_step
    Py_ssize_t step
    Py_ssize_t length


cdef struct Tile:
    # The part of a loop that one block holds: `count` observations from `start`, for each of `lanes` lanes.
    int lane
    int lanes
    Py_ssize_t start
    int count


cdef class Machine:
    cdef bytes text
    cdef list arrays
    cdef const Instruction* code
    cdef int instructions, constants, uniform, varying, outputs, loops
    cdef void* memory
    cdef double* store
    cdef const double** block
    cdef int* output_register
    cdef Series* series
    cdef double* target  # if set, where the last instruction writes, in place of its register
    cdef Py_ssize_t row
    cdef int row_step

    cdef int check(self, int registers, Py_ssize_t rows) except -1
    cdef int expect(self, int uniform, int varying, int outputs) except -1
    cdef void set_uniform(self, const double* values, Py_ssize_t step, int lanes) noexcept nogil
    cdef double* input(self, int index) noexcept nogil
    cdef void attach(self, int index, const double* values, Py_ssize_t step, int lanes) noexcept nogil
    cdef const double* output(self, int index) noexcept nogil
    cdef void run(self, int lanes, Py_ssize_t row, int row_step) noexcept nogil
    cdef void step(self, const Instruction* at, int lanes) noexcept nogil
    cdef void loop(self, const Instruction* head, int lanes) noexcept nogil
    cdef void run_tile(self, const Instruction* head, Tile tile) noexcept nogil
    cdef void load(self, const Instruction* at, Tile tile) noexcept nogil


cdef inline void forget_complaints() noexcept:
    """After a run. Under `scipy.special.errstate`, SciPy sets an exception for a NaN that the caller deals with."""
    PyErr_Clear()
