"""The trapezoid rule on an even grid, for densities that are proved log-concave.

Such a density has one peak and tails that fall at least as fast as they do at the ends of the grid, so no
mass can hide. If it is analytic the rule converges geometrically, and the spectrum of the samples shows
whether it has. The same samples give the cdf, by sinc interpolation.
"""

import numpy as np

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, exp, fabs, isfinite, log, sqrt
from libc.string cimport memcpy

from bayeskit.kernels.elementwise cimport POW, apply, fill
from bayeskit.kernels.interpreter cimport Machine, forget_complaints
from bayeskit.kernels.report cimport (
    DECLINED, DONE, LOG_ERROR, LOG_TOTAL, MEAN, MEAN_ERROR, MODE, PLACE, QUANTILES, SPREAD, STATUS, TAILS,
    VARIANCE, VARIANCE_ERROR, check_shapes,
)
from bayeskit.kernels.vector cimport BLOCK, WIDTH, larger, padded, smaller, total_of, vectorised


cdef enum:
    MOST_NODES = 1024
    DEGREE = 16  # coefficients of the cdf around a node
    NEWTON_STEPS = 60
    REACH_STEPS = 14

cdef enum:
    # What the variable t of the grid is.
    LINE
    LOGARITHM
    LOG_ODDS

cdef double WINDOW = 0.7  # how far from its node, in steps, a polynomial of the cdf holds


def _sinc_areas(starts, width):
    """The integrals of sinc over steps of at most one. SciPy's sici would serve, but is slow to import."""
    nodes, weights = np.polynomial.legendre.leggauss(8)
    return np.sinc(starts[:, None] + width * (nodes + 1) / 2) @ weights * width / 2


def _step_responses():
    """For each distance from a node, the integral of its sinc function, as a polynomial around that point."""
    points = np.cos(np.pi * (np.arange(DEGREE) + 0.5) / DEGREE)
    distances = np.arange(MOST_NODES, -MOST_NODES, -1)
    to_node = np.append(0, np.cumsum(_sinc_areas(np.arange(MOST_NODES), 1)))[abs(distances)] * np.sign(distances)
    integrals = [0.5 + to_node + _sinc_areas(distances, WINDOW * point) for point in points]
    return np.ascontiguousarray(np.linalg.solve(np.vander(points, increasing=True), integrals).T)


cdef const double[:, ::1] STEP_RESPONSES = _step_responses()
# A wave at 7/8 of the highest frequency that the grid holds. Unlike that one, it has both phases.
cdef const double[::1] COSINES = np.cos(7 * np.pi / 8 * (np.arange(MOST_NODES) % 16))
cdef const double[::1] SINES = np.sin(7 * np.pi / 8 * (np.arange(MOST_NODES) % 16))


cdef struct Sums:
    double total
    double first
    double second
    double wave  # the squared amplitude of the density at the test frequency
    double second_wave


cdef vectorised place_nodes(int n, double* out, double start, double step, int first) noexcept nogil:
    cdef int k
    for k in range(n):
        out[k] = start + step * (first + k)


cdef vectorised exponentiate(
    int n, double* density, double* shift, const double* log_density, const double* y, double peak, double centre
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n & -8):
        density[k] = exp(larger(-700, log_density[k] - peak))
    for k in range(n & -8):
        shift[k] = y[k] - centre


cdef vectorised add_up(int n, const double* density, const double* shift, Sums* sums) noexcept nogil:
    cdef double[7][WIDTH] parts
    cdef const double* cosines = &COSINES[0]
    cdef const double* sines = &SINES[0]
    cdef Py_ssize_t i, j, k
    cdef double f, first, second
    for i in range(7):
        for j in range(WIDTH):
            parts[i][j] = 0
    for i in range(n // WIDTH):
        for j in range(WIDTH):
            k = i * WIDTH + j
            f = density[k]
            first = f * shift[k]
            second = first * shift[k]
            parts[0][j] += f
            parts[1][j] += first
            parts[2][j] += second
            parts[3][j] += f * cosines[k]
            parts[4][j] += f * sines[k]
            parts[5][j] += second * cosines[k]
            parts[6][j] += second * sines[k]
    sums.total, sums.first, sums.second = total_of(parts[0]), total_of(parts[1]), total_of(parts[2])
    f, second = 1 / sums.total, 1 / sums.second
    sums.wave = (total_of(parts[3]) * f) ** 2 + (total_of(parts[4]) * f) ** 2
    sums.second_wave = (total_of(parts[5]) * second) ** 2 + (total_of(parts[6]) * second) ** 2


cdef vectorised cdf_around(int node, int n, const double* density, double* coefficients) noexcept nogil:
    cdef const double* responses = &STEP_RESPONSES[MOST_NODES - node, 0]
    cdef double[2 * DEGREE] parts
    cdef Py_ssize_t k, j
    for j in range(2 * DEGREE):
        parts[j] = 0
    for k in range(n // 2):
        for j in range(DEGREE):
            parts[j] += density[2 * k] * responses[2 * k * DEGREE + j]
            parts[DEGREE + j] += density[2 * k + 1] * responses[(2 * k + 1) * DEGREE + j]
    for j in range(DEGREE):
        coefficients[j] = parts[j] + parts[DEGREE + j]


cdef inline double polynomial(const double* c, double s, double* slope) noexcept nogil:
    """The value and slope, by even and odd parts, which run side by side."""
    cdef double even = 0, odd = 0, even_slope = 0, odd_slope = 0, square = s * s
    cdef int k
    for k in range(DEGREE // 2 - 1, -1, -1):
        even_slope, odd_slope = even_slope * square + even, odd_slope * square + odd
        even, odd = even * square + c[2 * k], odd * square + c[2 * k + 1]
    slope[0] = odd + 2 * s * (even_slope + s * odd_slope)
    return even + s * odd


cdef inline double beyond(double last, double inner) noexcept nogil:
    """The sum of a tail that goes on falling in the ratio of its last two terms."""
    if last < 1e-290:
        return 0
    return last * inner / (inner - last) if last < inner else INFINITY


@cython.final
cdef class Grid:
    """A block of problems. Peaks and ranges are found for all at once, and then each gets its own grid."""

    cdef Machine curve, noise, nodes
    cdef const double[:, ::1] table
    cdef int kind, lanes
    cdef bint centred
    cdef double rtol
    cdef Py_ssize_t start
    # For each lane: the peak's place, height and curvature, and the reach of the grid on either side.
    cdef double[BLOCK] centre, peak, curvature, end_curvature, value_noise, y_noise
    cdef double[2][BLOCK] reach
    cdef bint[BLOCK] found
    # The grid of the problem at hand.
    cdef double[MOST_NODES] density, shift
    cdef int count
    cdef double left, step, error
    cdef Sums sums

    cdef void load(self, Py_ssize_t start, int lanes) noexcept nogil:
        cdef int i
        self.start, self.lanes = start, lanes
        for i in range(self.table.shape[0]):
            self.curve.attach(1 + i, &self.table[i, start], 1, lanes)
            self.noise.attach(2 + i, &self.table[i, start], 1, lanes)

    cdef void find_peaks(self, bint exactly) noexcept nogil:
        """Newton's method, kept within a growing radius until the peak is bracketed, and then in the bracket."""
        cdef double[BLOCK] low, high, radius
        cdef double* t = self.curve.input(0)
        cdef const double* value
        cdef const double* slope
        cdef const double* bend
        cdef double move, scale
        cdef int j, _, left = self.lanes
        for j in range(self.lanes):
            t[j], low[j], high[j], radius[j], self.found[j] = 0, -INFINITY, INFINITY, 0, False
        for _ in range(NEWTON_STEPS):
            self.curve.run(self.lanes, self.start, 1)
            value, slope, bend = self.curve.output(0), self.curve.output(1), self.curve.output(2)
            for j in range(self.lanes):
                if self.found[j]:
                    continue
                move = -slope[j] / bend[j]
                if bend[j] < 0 and -move * move * bend[j] < (1e-16 if exactly else 0.1):
                    scale = fabs(t[j]) if self.kind == LINE else 1
                    if not exactly or fabs(move) <= 1e-8 * scale:
                        self.centre[j] = t[j] + move if exactly else t[j]
                        self.peak[j], self.curvature[j], self.found[j] = value[j], -bend[j], True
                        left -= 1
                        continue
                if slope[j] > 0 or (slope[j] != slope[j] and t[j] < low[j] + high[j] - t[j]):
                    low[j] = t[j]
                else:
                    high[j] = t[j]
                if radius[j] == 0:
                    radius[j] = 4 / sqrt(-bend[j]) if bend[j] < 0 and self.kind == LINE else 2
                    radius[j] = larger(radius[j], smaller(fabs(move), 2))
                if isfinite(high[j] - low[j]):
                    if not (low[j] < t[j] + move < high[j] and fabs(move) < 0.6 * radius[j]):
                        move = (low[j] + high[j]) / 2 - t[j]
                    radius[j] = fabs(move)
                elif not (bend[j] < 0 and fabs(move) < radius[j]):
                    move = radius[j] if low[j] == t[j] else -radius[j]
                    radius[j] *= 4
                t[j] += move
            if left == 0:
                break
        for j in range(self.lanes):
            if not self.found[j]:
                self.centre[j], self.peak[j], self.curvature[j] = 0, 0, 1

    cdef void find_reach(self, int side) noexcept nogil:
        """How far the density takes to become negligible: its fall is taken to be a power of the distance."""
        cdef double[BLOCK] ratio, power, factor
        cdef bint[BLOCK] settled
        cdef double* t = self.curve.input(0)
        cdef double* reach = self.reach[side]
        cdef double wanted = 5.5 - log(self.rtol), direction = 2 * side - 1, fall, rate, growing
        cdef int j, _, left
        fill(BLOCK, ratio, 1)
        fill(BLOCK, power, 1)
        for j in range(self.lanes):
            reach[j], settled[j] = sqrt(2 * wanted / self.curvature[j]), not self.found[j]
        for _ in range(REACH_STEPS):
            for j in range(self.lanes):
                t[j] = self.centre[j] + direction * reach[j]
            self.curve.run(self.lanes, self.start, 1)
            left = 0
            for j in range(self.lanes):
                ratio[j] = 1
                if settled[j]:
                    continue
                # The variance weighs this side by exp(2 t), for this distance.
                growing = 0 if self.kind == LINE else larger(0, -direction * self.centre[j])
                if self.kind == LOGARITHM:
                    growing = INFINITY if side else 0
                fall = self.peak[j] - self.curve.output(0)[j] - 2 * smaller(growing, reach[j])
                rate = -direction * self.curve.output(1)[j] - (2 if reach[j] < growing else 0)
                if 0 < fall < INFINITY and 0 < rate < INFINITY:
                    ratio[j], power[j] = wanted / fall, smaller(1, fall / (reach[j] * rate))
                    settled[j] = 0.6 < ratio[j] < 1.6
                else:
                    ratio[j], power[j] = 3 if isfinite(fall + rate) else 0.25, 1
                if settled[j]:
                    self.end_curvature[j] = larger(self.end_curvature[j], -self.curve.output(2)[j])
                else:
                    left += 1
            apply(POW, self.lanes, factor, ratio, power, power)
            for j in range(self.lanes):
                reach[j] *= factor[j]
            if left == 0:
                return
        for j in range(self.lanes):
            self.found[j] = self.found[j] and settled[j]

    cdef void find_noise(self, double distance) noexcept nogil:
        cdef double* base = self.noise.input(0)
        cdef double* offset = self.noise.input(1)
        cdef int j
        for j in range(self.lanes):
            base[j], offset[j] = self.centre[j], distance / sqrt(self.curvature[j])
        self.noise.run(self.lanes, self.start, 1)
        memcpy(self.value_noise, self.noise.output(0), self.lanes * sizeof(double))
        memcpy(self.y_noise, self.noise.output(1), self.lanes * sizeof(double))

    cdef double y_at(self, int j, double offset) noexcept nogil:
        if self.kind == LINE:
            return self.centre[j] + offset
        if self.kind == LOGARITHM:
            return exp(self.centre[j]) * exp(offset)
        return 1 / (1 + exp(-self.centre[j]) * exp(-offset))

    cdef double y_slope(self, double y) noexcept nogil:
        return 1 if self.kind == LINE else y if self.kind == LOGARITHM else y * (1 - y)

    cdef void sample(self, int j, double middle) noexcept nogil:
        cdef int n, first = 0
        self.nodes.set_uniform(&self.table[0, self.start + j], self.table.shape[1], min(self.count, BLOCK))
        while first < self.count:
            n = min(BLOCK, self.count - first)
            fill(n, self.nodes.input(0), self.centre[j])
            place_nodes(n, self.nodes.input(1), self.left, self.step, first)
            self.nodes.run(n, self.start + j, 0)
            exponentiate(
                n, &self.density[first], &self.shift[first], self.nodes.output(0), self.nodes.output(1),
                0 if self.centred else self.peak[j], 0 if self.centred or self.kind == LINE else middle,
            )
            first += n
        add_up(self.count, self.density, self.shift, &self.sums)

    cdef double left_out(self, int last, int inner) noexcept nogil:
        """The share of the mass, and of the second moment, beyond one end of the grid."""
        cdef double* f = self.density
        cdef double* y = self.shift
        return larger(
            beyond(f[last], f[inner]) / self.sums.total,
            beyond(f[last] * y[last] ** 2, f[inner] * y[inner] ** 2) / self.sums.second / 4,
        )

    cdef bint integrate(self, int j, double middle) noexcept nogil:
        """Sample on finer or wider grids until the error is small enough."""
        cdef double low = self.reach[0][j], high = self.reach[1][j], low_tail, high_tail, wave
        cdef double sharpness = sqrt(sqrt(self.curvature[j] * self.end_curvature[j]))
        cdef double nodes = (low + high) * sharpness * sqrt(-log(self.rtol)) * 0.53
        while nodes <= MOST_NODES:
            self.count = padded(<int> nodes + 1) if nodes < MOST_NODES - 1 else MOST_NODES
            self.left, self.step = -low, (low + high) / (self.count - 1)
            self.sample(j, middle)
            low_tail, high_tail = self.left_out(0, 1), self.left_out(self.count - 1, self.count - 2)
            wave = sqrt(larger(self.sums.wave, self.sums.second_wave / 2500))
            self.error = wave / 4 + low_tail + high_tail
            if self.error < self.rtol / 2:
                return self.sums.second > 0
            if low_tail > self.rtol / 8:
                low *= 1.25
            if high_tail > self.rtol / 8:
                high *= 1.25
            nodes = self.count * 1.3
        return False

    cdef double cdf(self, int j, double y, double* error) noexcept nogil:
        """The mass below a value of y, which must lie inside the support."""
        cdef double[DEGREE] coefficients
        cdef double slope, t = y if self.kind == LINE else log(y if self.kind == LOGARITHM else y / (1 - y))
        cdef double place = (t - self.centre[j] - self.left) / self.step
        error[0] = self.error
        if not 0 <= place <= self.count - 1:
            return 0 if place < 0 else 1 if place > 0 else NAN
        cdef int node = <int> (place + 0.5)
        cdf_around(node, self.count, self.density, coefficients)
        cdef double mass = polynomial(coefficients, (place - node) / WINDOW, &slope) / self.sums.total
        cdef double rounding = 0 if self.kind == LINE else DBL_EPSILON * (fabs(t) + y / self.y_slope(y))
        error[0] += rounding * fabs(slope) / (self.sums.total * WINDOW * self.step)
        return smaller(1, larger(0, mass))

    cdef double quantile(self, double level, double* error) noexcept nogil:
        """The offset at which the cdf reaches a level."""
        cdef double[DEGREE] coefficients
        cdef double wanted = level * self.sums.total, below = self.density[0], s, slope, move
        cdef int _, node = 0
        while below < wanted and node < self.count - 1:
            node += 1
            below += self.density[node]
        cdf_around(node, self.count, self.density, coefficients)
        s = (wanted - coefficients[0]) / coefficients[1]
        s -= s * s * (coefficients[2] + s * coefficients[3]) / (coefficients[1] + 2 * s * coefficients[2])
        for _ in range(8):
            move = (wanted - polynomial(coefficients, s, &slope)) / slope
            s += move
            if fabs(move) < 1e-6:
                break
        if not (fabs(s) <= 1 and fabs(move) < 1e-6):
            return NAN
        error[0] = (self.error * self.sums.total / slope + move * move) * WINDOW * self.step
        return self.left + (node + s * WINDOW) * self.step


def integrate(
    int task, programs, const double[:, ::1] table, list series, int kind, bint centred, double rtol,
    double[:, ::1] report, const double[:, :] asked, double[:, :, ::1] answers,
):
    """Report on y = t, exp(t) or logistic(t), by `kind`. PLACE is in t, unless it is the mode. TAILS are lower.

    If `centred`, the log-density at the nodes, and so the total, is relative to its value at PLACE.
    """
    check_shapes(table, report, asked, answers)
    cdef Py_ssize_t row, k, rows = report.shape[1]
    cdef int j
    cdef double middle, mean, variance, y, sd, offset, error = 0
    cdef Grid grid = Grid()
    grid.curve, grid.noise, grid.nodes = [Machine(program, series, rows) for program in programs]
    grid.curve.expect(0, 1 + table.shape[0], 3)
    grid.noise.expect(0, 2 + table.shape[0], 2)
    grid.nodes.expect(table.shape[0], 2, 2)
    grid.table, grid.kind, grid.centred, grid.rtol = table, kind, centred, rtol
    with nogil:
        for row in range(rows):
            j = row % BLOCK
            if j == 0:
                grid.load(row, min(BLOCK, rows - row))
                grid.find_peaks(task == MODE)
                grid.find_noise(0 if task == MODE else 2 if centred else 1)
                if task != MODE:
                    memcpy(grid.end_curvature, grid.curvature, sizeof(grid.curvature))
                    grid.find_reach(0)
                    grid.find_reach(1)
            report[<int> STATUS, row] = <int> DECLINED
            if not grid.found[j]:
                continue
            middle = grid.centre[j] if kind == LINE else grid.y_at(j, 0)
            if task == MODE:
                report[<int> STATUS, row], report[<int> PLACE, row] = <int> DONE, middle
                report[<int> SPREAD, row] = grid.y_slope(middle) / sqrt(grid.curvature[j])
                report[<int> MEAN_ERROR, row] = grid.y_slope(middle) * grid.value_noise[j] / grid.curvature[j] / 8
                continue
            # The bound on rounding is for the worst case at one node. Over the nodes it largely cancels, and
            # what does not shows in the spectrum.
            error = grid.value_noise[j] / 8
            if not error < rtol / 2 + 1e-11:
                report[<int> STATUS, row], report[<int> LOG_ERROR, row] = <int> DONE, INFINITY
                continue
            if not grid.integrate(j, middle):
                continue
            mean = grid.sums.first / grid.sums.total
            variance = grid.sums.second / grid.sums.total - mean * mean
            sd = sqrt(variance)
            grid.error += error + grid.y_noise[j] / sd / 8 + 4 * DBL_EPSILON
            report[<int> STATUS, row], report[<int> PLACE, row] = <int> DONE, grid.centre[j]
            report[<int> LOG_TOTAL, row] = log(grid.sums.total * grid.step) + (0 if centred else grid.peak[j])
            report[<int> LOG_ERROR, row] = report[<int> LOG_TOTAL, row] + log(grid.error)
            report[<int> MEAN, row], report[<int> MEAN_ERROR, row] = middle + mean, grid.error * sd
            report[<int> VARIANCE, row], report[<int> VARIANCE_ERROR, row] = variance, 2 * grid.error * variance
            report[<int> SPREAD, row] = sd
            for k in range(asked.shape[1] if task == QUANTILES else 0):
                offset = grid.quantile(asked[row, k], &error)
                y = grid.y_at(j, offset)
                answers[0, row, k], answers[1, row, k] = y, error * grid.y_slope(y)
            for k in range(asked.shape[1] if task == TAILS else 0):
                answers[0, row, k] = grid.cdf(j, asked[row, k], &error)
                answers[1, row, k] = error
    forget_complaints()
