"""The block interpreter: it runs a Program over up to 256 lanes at a time, without the GIL."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY, isfinite, log

from bayeskit.kernels.elementwise cimport (
    ACCUMULATE, ACCUMULATE_LOG1P_SQUARE, ADD, BETA_I_INV, GAMMA_P_INV, LOAD, LOG, LOG1P, LOG_RESIDUE, LOOP,
    SUM_RESIDUE, apply, fill, prepare,
)
from bayeskit.kernels.medians cimport quantiles
from bayeskit.kernels.residues cimport residues
from bayeskit.kernels.vector cimport BLOCK, WIDTH, padded, prefetch, product_of_parts, total_of, vectorised


cdef enum:
    SHORT_SERIES = 24  # below this, a loop takes one observation at a time across all lanes
    ALIGNMENT = 64

cdef double FULL = 1e150  # two products below this can be multiplied


@cython.final
cdef class Machine:
    """A Program with its registers and its observations. One thread uses it at a time.

    Each array of `series` has a row for each of `rows` problems and a column for each observation.
    """

    def __cinit__(self, program, series, Py_ssize_t rows, int lanes=BLOCK):
        cdef int i, registers = program.registers
        cdef const double[:, :] view
        self.text, self.arrays = program.code, list(series)
        self.code = <const Instruction*> <const char*> self.text
        self.instructions = len(self.text) // sizeof(Instruction)
        constants, outputs = tuple(program.constants), tuple(program.outputs)
        self.constants, self.outputs = len(constants), len(outputs)
        self.uniform, self.varying = program.uniform, program.varying
        if min(self.uniform, self.varying) < 0 or not (
            <long long> self.constants + self.uniform + self.varying <= registers < 1 << 20
        ):
            raise ValueError("the program's inputs do not fit its registers")
        if len(self.arrays) != program.series:
            raise ValueError(f"the program reads {program.series} series, not {len(self.arrays)}")

        # One block is spare, so that the others can start on a cache line.
        cdef char* memory = <char*> PyMem_Malloc((registers + 1) * BLOCK * sizeof(double))
        if memory != NULL:
            self.store = <double*> ((<size_t> memory + ALIGNMENT) & -ALIGNMENT)
            self.memory = memory
        self.block = <const double**> PyMem_Calloc(registers + 1, sizeof(double*))
        self.output_register = <int*> PyMem_Calloc(self.outputs + 1, sizeof(int))
        self.series = <Series*> PyMem_Calloc(len(self.arrays) + 1, sizeof(Series))
        if memory == NULL or self.block == NULL or self.output_register == NULL or self.series == NULL:
            raise MemoryError

        for i in range(self.outputs):
            self.output_register[i] = outputs[i]
        for i in range(len(self.arrays)):
            view = self.arrays[i]
            if view.shape[0] != rows:
                raise ValueError(f"series {i} has {view.shape[0]} rows, not {rows}")
            self.series[i] = Series(&view[0, 0], view.strides[0] // 8, view.strides[1] // 8, view.shape[1])
        self.check(registers, rows)
        for i in range(registers):
            self.block[i] = self.store + i * BLOCK
        lanes = BLOCK if self.loops else padded(max(1, min(lanes, BLOCK)))
        for i in range(self.constants):
            fill(lanes, self.store + i * BLOCK, constants[i])

    def __dealloc__(self):
        PyMem_Free(self.memory)
        PyMem_Free(self.block)
        PyMem_Free(self.output_register)
        PyMem_Free(self.series)

    cdef int check(self, int registers, Py_ssize_t rows) except -1:
        """Refuse a program that would read or write outside its memory."""
        cdef int i, loop_end = -1, inputs = self.constants + self.uniform + self.varying
        cdef Py_ssize_t length = 0, count = len(self.arrays)
        cdef Instruction at
        cdef bint sound
        for i in range(self.instructions):
            at = self.code[i]
            if at.op == LOOP:
                sound = i > loop_end and 0 <= at.a < count and 0 <= at.b < self.instructions - i
                if sound:
                    loop_end, length, self.loops = i + at.b, self.series[at.a].length, True
            else:
                sound = inputs <= at.result < registers and 0 <= at.b < registers and 0 <= at.c < registers
                sound &= 0 <= at.carry < registers
                sound &= at.op >= ADD or (at.op > LOOP and i <= loop_end)
                if at.op == LOAD:
                    sound &= 0 <= at.a < count and self.series[at.a].length == length
                else:
                    sound &= 0 <= at.a < registers
            if not sound:
                raise ValueError(f"instruction {i} is malformed, or reads series of unequal length")
            prepare(at.op)
        for i in range(self.outputs):
            if not 0 <= self.output_register[i] < registers:
                raise ValueError(f"output {i} is not a register")
        return 0

    cdef int expect(self, int uniform, int varying, int outputs) except -1:
        """Refuse a program whose inputs and outputs are not those that a kernel uses."""
        if self.uniform != uniform or self.varying != varying or self.outputs != outputs:
            raise ValueError(f"the program must have {uniform} + {varying} inputs and {outputs} outputs")
        return 0

    cdef void set_uniform(self, const double* values, Py_ssize_t step, int lanes) noexcept nogil:
        cdef int i
        lanes = BLOCK if self.loops else padded(lanes)
        for i in range(self.uniform):
            fill(lanes, self.store + (self.constants + i) * BLOCK, values[i * step])

    cdef double* input(self, int index) noexcept nogil:
        """The block of a varying input, for the caller to fill."""
        index += self.constants + self.uniform
        self.block[index] = self.store + index * BLOCK
        return self.store + index * BLOCK

    cdef void attach(self, int index, const double* values, Py_ssize_t step, int lanes) noexcept nogil:
        """Take a varying input from an array: in place if it lies in whole vectors."""
        cdef double* own = self.input(index)
        cdef int i
        if step == 1 and lanes % WIDTH == 0:
            self.block[self.constants + self.uniform + index] = values
        else:
            for i in range(lanes):
                own[i] = values[i * step]

    cdef const double* output(self, int index) noexcept nogil:
        return self.block[self.output_register[index]]

    cdef void run(self, int lanes, Py_ssize_t row, int row_step) noexcept nogil:
        """Run the program. Lane j reads the observations of the problem row + j*row_step."""
        cdef const Instruction* at = self.code
        cdef int i
        self.row, self.row_step = row, row_step
        if lanes % WIDTH:
            for i in range(self.varying):
                pad(self.input(i), lanes)
        while at < self.code + self.instructions:
            if at.op == LOOP:
                self.loop(at, lanes)
                at += at.b
            else:
                self.step(at, lanes)
            at += 1

    cdef void step(self, const Instruction* at, int lanes) noexcept nogil:
        cdef bint is_redirected = self.target != NULL and at == self.code + self.instructions - 1
        cdef double* out = self.target if is_redirected else self.store + at.result * BLOCK
        if at.op == GAMMA_P_INV or at.op == BETA_I_INV:
            quantiles(at.op, lanes, out, self.block[at.a], self.block[at.b], self.block[at.c])
        elif SUM_RESIDUE <= at.op <= LOG_RESIDUE:
            residues(at.op, padded(lanes), out, self.block[at.a], self.block[at.b])
        else:
            apply(at.op, lanes, out, self.block[at.a], self.block[at.b], self.block[at.c])
        self.block[at.result] = out

    cdef void loop(self, const Instruction* head, int lanes) noexcept nogil:
        """Sum over the observations. Each sum has its register, and a second for work in hand."""
        cdef Py_ssize_t start, length = self.series[head.a].length
        cdef int i, lane = 0, count = 1 if length < SHORT_SERIES else min(length, BLOCK)
        cdef const Instruction* at
        cdef double[BLOCK] logs
        for i in range(head.b):
            at = head + 1 + i
            if ACCUMULATE <= at.op < ADD:
                self.block[at.result] = self.store + at.result * BLOCK
                fill(padded(lanes), self.store + at.result * BLOCK, 0)
                fill(padded(lanes), self.store + at.carry * BLOCK, at.op > ACCUMULATE)
        while lane < lanes:
            start = 0
            while start < length:
                self.run_tile(head, Tile(lane, min(BLOCK // count, lanes - lane), start, min(count, length - start)))
                start += count
            lane += BLOCK // count
        for i in range(head.b):
            at = head + 1 + i
            if ACCUMULATE < at.op < ADD:
                apply(LOG, lanes, logs, self.store + at.carry * BLOCK, NULL, NULL)
                accumulate(Tile(0, lanes, 0, 1), logs, self.store + at.result * BLOCK, NULL)
            if ACCUMULATE <= at.op < ADD:
                pad(self.store + at.result * BLOCK, lanes)

    cdef void run_tile(self, const Instruction* head, Tile tile) noexcept nogil:
        cdef const Instruction* at
        cdef double* out
        cdef int i, j
        cdef Series series = self.series[head.a]
        cdef const double* later = (
            series.data + (self.row + tile.lane * self.row_step) * series.row_step + tile.start + 2 * BLOCK
        )
        for i in range(head.b):
            at = head + 1 + i
            out = self.store + at.result * BLOCK
            if at.op >= ADD:
                self.step(at, tile.lanes * tile.count)
            elif at.op == LOAD:
                self.load(at, tile)
            elif at.op == ACCUMULATE:
                accumulate(tile, self.block[at.a], out + tile.lane, self.store + at.carry * BLOCK + tile.lane)
            elif at.op > ACCUMULATE:
                multiply(
                    tile, Factors(self.block[at.a], self.block[at.b], self.block[at.c], later),
                    at.op == ACCUMULATE_LOG1P_SQUARE, out + tile.lane, self.store + at.carry * BLOCK + tile.lane,
                )
            elif tile.count == 1 and tile.lane == 0:  # what is left is SPREAD
                self.block[at.result] = self.block[at.a]
            else:
                for j in range(tile.lanes):
                    fill(tile.count, out + j * tile.count, self.block[at.a][tile.lane + j])
                pad(out, tile.lanes * tile.count)
                self.block[at.result] = out

    cdef void load(self, const Instruction* at, Tile tile) noexcept nogil:
        cdef Series series = self.series[at.a]
        cdef Py_ssize_t j, k, lane_step = series.row_step * self.row_step
        cdef const double* data = (
            series.data + self.row * series.row_step + tile.lane * lane_step + tile.start * series.step
        )
        cdef double* out = self.store + at.result * BLOCK
        cdef int size = tile.lanes * tile.count
        self.block[at.result] = out
        if tile.count == 1 and lane_step == 0:
            fill(padded(size), out, data[0])
        elif series.step == 1 and size % WIDTH == 0 and (tile.lanes == 1 or lane_step == tile.count):
            self.block[at.result] = data
        else:
            for j in range(tile.lanes):
                for k in range(tile.count):
                    out[j * tile.count + k] = data[j * lane_step + k * series.step]
            pad(out, size)


cdef inline void pad(double* block, int lanes) noexcept nogil:
    """Fill out the last vector with an ordinary value: stray ones send vector maths down its slow path."""
    cdef int i
    for i in range(lanes, padded(lanes)):
        block[i] = block[0]


cdef inline double sum_of(const double* terms, int count) noexcept nogil:
    cdef double[WIDTH] parts = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t i, j
    cdef double rest = 0
    for i in range(count // WIDTH):
        for j in range(WIDTH):
            parts[j] += terms[i * WIDTH + j]
    for i in range(count & -WIDTH, count):
        rest += terms[i]
    return total_of(parts) + rest


cdef struct Factors:
    # The terms under a sum of logs: a*b, or else (a - b)^2*c. None is negative.
    const double* a
    const double* b
    const double* c
    const double* later  # observations that will soon be wanted


cdef inline double term_at(Factors terms, bint is_square, Py_ssize_t i) noexcept nogil:
    return (terms.a[i] - terms.b[i]) * (terms.a[i] - terms.b[i]) * terms.c[i] if is_square else terms.a[i] * terms.b[i]


cdef inline double product_of(Factors terms, bint is_square, Py_ssize_t start, int count) noexcept nogil:
    """The product of one plus each term."""
    cdef double[WIDTH] parts = [1, 1, 1, 1, 1, 1, 1, 1]
    cdef Py_ssize_t i, j
    cdef double rest = 1
    for i in range(count // WIDTH):
        for j in range(WIDTH):
            parts[j] *= 1 + term_at(terms, is_square, start + i * WIDTH + j)
    for i in range(count & -WIDTH, count):
        rest *= 1 + term_at(terms, is_square, start + i)
    return product_of_parts(parts) * rest


cdef double sum_of_logs(Factors terms, bint is_square, Py_ssize_t start, int count) noexcept nogil:
    cdef double[BLOCK] work, logs
    cdef int i
    for i in range(BLOCK):
        work[i] = term_at(terms, is_square, start + i) if i < count else 0
    apply(LOG1P, count, logs, work, work, work)
    return sum_of(logs, count)


cdef vectorised multiply(Tile tile, Factors terms, bint is_square, double* total, double* product) noexcept nogil:
    """Sum log1p of the terms with one log for many of them: their product serves until it would overflow."""
    cdef Py_ssize_t i, j
    cdef long full = tile.count > 1
    cdef double factor
    for j in range(0 if full else tile.lanes):
        full += (term_at(terms, is_square, j) > FULL) | (product[j] > FULL)
    if not full:
        for j in range(tile.lanes):
            product[j] *= 1 + term_at(terms, is_square, j)
        return
    for j in range(tile.lanes):
        # A few lines at a time, so that memory delivers later observations while these are worked on.
        for i in range(tile.count // WIDTH):
            prefetch(terms.later + j * tile.count + i * WIDTH)
        # Each form is spelled out, so that each gets a vector loop of its own.
        if is_square:
            factor = product_of(terms, True, j * tile.count, tile.count)
        else:
            factor = product_of(terms, False, j * tile.count, tile.count)
        if factor == INFINITY:
            total[j] += sum_of_logs(terms, is_square, j * tile.count, tile.count)
        elif factor > FULL or product[j] > FULL:
            total[j] += log(product[j])
            product[j] = factor
        else:
            product[j] *= factor


cdef vectorised accumulate(Tile tile, const double* terms, double* total, double* lost) noexcept nogil:
    cdef double term, before
    cdef Py_ssize_t j
    if tile.count == 1:
        for j in range(tile.lanes):
            total[j] += terms[j]
        return
    for j in range(tile.lanes):
        # Kahan's summation, from block to block.
        term, before = sum_of(terms + j * tile.count, tile.count) + lost[j], total[j]
        total[j] += term
        lost[j] = term - (total[j] - before) if isfinite(total[j]) else 0
