"""The first boxes, and what the density does where doubles run out: at infinity, and next to a pole.

Boxes cover distances from 2^-960 to 2^960 of each anchor. Beyond that the density is taken to go on as it
does there: as a power of the distance, perhaps times a power of its logarithm. That decides which integrals
are finite, and gives their remainders.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, M_LN2, exp2, fabs, floor, isfinite, isinf, ldexp, log, sqrt

from bayeskit.kernels.boxes cimport CAP, FINITE, HIGHEST_MOMENT, INFINITE, OPEN, UNKNOWN, Box, Boxes, Verdict
from bayeskit.kernels.report cimport DIVERGENT, DONE, NOT_REAL, UNCERTAIN_END
from bayeskit.kernels.vector cimport larger, smaller


cdef enum:
    EXTREME = 960
    RUNGS = 64
    RUNG = 30  # octaves between probes

cdef double OVERWHELMING = 1e100  # a log-density of this size is on its way to overflow


cdef struct Half:
    double anchor
    double direction
    double reach
    int index


cdef struct Probe:
    double octave
    double log_density
    double noise
    double power


cdef void lay_out(Boxes boxes, const double* anchors, Py_ssize_t count) noexcept nogil:
    """Cover the support. The anchors rise from its lower end to its upper end, and some are finite."""
    cdef Py_ssize_t i
    cdef double low, high, middle
    for i in range(count - 1):
        low, high = anchors[i], anchors[i + 1]
        if not low < high or boxes.status != DONE:
            continue
        middle = high if isinf(high) else low if isinf(low) else low + (high - low) / 2
        if boxes.lattice and isfinite(middle):
            middle = low + floor(middle - low)
        if isfinite(low) and middle > low:
            lay_half(boxes, Half(low, 1, middle - low, 2 * i))
        if isfinite(high) and middle < high:
            lay_half(boxes, Half(high, -1, high - middle, 2 * i + 1))
    boxes.bound()


cdef int add_box(Boxes boxes, Half half, double near, double far, bint is_cap) noexcept nogil:
    if half.direction < 0:
        near, far = -far, -near
    return boxes.add(half.anchor, half.index, near + 0.0, far + 0.0, CAP if is_cap else OPEN)


cdef void lay_half(Boxes boxes, Half half) noexcept nogil:
    """Boxes whose ends lie 1, 2, 4, 8 ... octaves either side of a unit distance."""
    cdef double near = 0 if boxes.lattice or is_regular(boxes, half) else close_off(boxes, half, -1)
    cdef double far = close_off(boxes, half, 1) if isinf(half.reach) else half.reach
    cdef double edge, unit = 16 if boxes.lattice else smaller(1, far)
    cdef int k
    if not near < far:
        boxes.fail(UNCERTAIN_END, half.anchor)
    for k in range(-9 if near else 0, 10):
        edge = ldexp(unit, 0 if k == 0 else 1 << k if k > 0 else -(1 << -k))
        if 1.5 * near < edge < far / 1.5:
            add_box(boxes, half, near, edge, False)
            near = edge
    add_box(boxes, half, near, far, False)


cdef void bound_over(Boxes boxes, Half half, double near, double far) noexcept nogil:
    boxes.bounds.input(0)[0] = half.anchor
    boxes.bounds.input(1)[0] = near if half.direction > 0 else -far
    boxes.bounds.input(2)[0] = far if half.direction > 0 else -near
    boxes.bounds.run(1, boxes.row, 0)


cdef bint is_regular(Boxes boxes, Half half) noexcept nogil:
    """Whether the density is smooth, or zero, right up to the anchor."""
    bound_over(boxes, half, ldexp(1, -1000), ldexp(1, -EXTREME))
    cdef double top = boxes.bounds.output(4)[0], change = fabs(top - boxes.bounds.output(0)[0])
    return top == -INFINITY or (boxes.bounds.output(7)[0] < 1e-100 and change < 1e-3 * (1 + fabs(top)))


cdef int climb(Boxes boxes, Half half, double start, double step, int rungs, Probe* probes) noexcept nogil:
    """Probe at octaves from the outside in. Gives the first probe that can be trusted, or RUNGS."""
    cdef int j, first = RUNGS
    for j in range(rungs):
        probes[j].octave = start + step * j
        boxes.probe.input(0)[j] = half.anchor
        boxes.probe.input(1)[j] = half.direction * exp2(probes[j].octave)
    boxes.probe.run(rungs, boxes.row, 0)
    for j in range(rungs - 1, -1, -1):
        probes[j].log_density, probes[j].noise = boxes.probe.output(0)[j], boxes.probe.output(1)[j]
        probes[j].power = boxes.probe.output(2)[j]
        if is_sound(probes[j]) and (0.5 if boxes.lattice else 0) < exp2(probes[j].octave) < half.reach / 2:
            first = j
    return first


cdef inline bint is_sound(Probe probe) noexcept nogil:
    return isfinite(probe.log_density + probe.power) and probe.noise <= 1e-6 * larger(1, fabs(probe.log_density))


cdef bint has_kinks_beyond(Boxes boxes, Half half, int outward, double distance) noexcept nogil:
    cdef double a = half.direction * distance, b = half.direction * (INFINITY if outward > 0 else 1e-300)
    return boxes.kinks_below(half.anchor, a) != boxes.kinks_below(half.anchor, b)


cdef double close_off(Boxes boxes, Half half, int outward) noexcept nogil:
    """Add the cap at infinity (outward is 1) or at the anchor (-1), and give the distance at which it starts."""
    cdef Probe[RUNGS] probes, closer
    cdef int zoomed, j = climb(boxes, half, outward * EXTREME, -outward * RUNG, 8, probes)
    if j > 0:
        j = climb(boxes, half, outward * EXTREME, -outward * RUNG, RUNGS, probes)
    cdef Probe last = probes[min(j, RUNGS - 1)]
    if j == 0 or (j < RUNGS and not has_kinks_beyond(boxes, half, outward, exp2(last.octave))):
        # If the formula overflows further out, the density must plainly have taken its course by here.
        if fabs(last.log_density) < OVERWHELMING and j < RUNGS - 2 and has_trend(&probes[j]):
            if outward * last.octave >= (3 if is_steady(last.power, probes[j + 1].power) else 10) * RUNG:
                return add_cap(boxes, half, outward, &probes[j])
        if fabs(last.log_density) < OVERWHELMING and j > 0:
            zoomed = climb(boxes, half, probes[j - 1].octave, -outward * RUNG / (RUNGS - 1.0), RUNGS, closer)
            last = closer[zoomed] if zoomed < RUNGS else last
        if last.log_density >= OVERWHELMING:
            boxes.fail(DIVERGENT, half.anchor + half.direction * (INFINITY if outward > 0 else 0))
        if fabs(last.log_density) >= OVERWHELMING:
            return floor(exp2(last.octave)) + 1 if boxes.lattice else exp2(last.octave)
    if j == RUNGS and probes[RUNGS // 2 - 1].log_density != probes[RUNGS // 2 - 1].log_density:
        boxes.fail(NOT_REAL, half.anchor)
    return add_bounded_cap(boxes, half, outward)


cdef bint has_trend(const Probe* probes) noexcept nogil:
    """Whether the slopes at three probes account for the change between them, as they do not on a staircase."""
    cdef double secant, slack
    cdef int i
    for i in range(2):
        secant = (probes[i].log_density - probes[i + 1].log_density) / (probes[i].octave - probes[i + 1].octave)
        slack = fabs(probes[i].power - probes[i + 1].power) + 1e-6 * larger(1, fabs(probes[i].power))
        if not (is_sound(probes[i + 1]) and fabs(secant / M_LN2 - probes[i].power) <= slack):
            return False
    return True


cdef inline bint is_steady(double power, double inner) noexcept nogil:
    return fabs(power - inner) <= 16 * DBL_EPSILON * larger(1, fabs(power))


cdef Box* new_cap(Boxes boxes, Half half, int outward, double edge) noexcept nogil:
    cdef int index = add_box(boxes, half, edge if outward > 0 else 0, INFINITY if outward > 0 else edge, True)
    if index < 0:
        return NULL
    cdef Box* cap = &boxes.at[index]
    cap.origin, cap.shift, cap.spread, cap.noise = half.direction * edge, 0, 0, 0
    return cap


cdef double add_bounded_cap(Boxes boxes, Half half, int outward) noexcept nogil:
    """With no trend to follow, the bound over the last octave stands for the rest, and is all error."""
    cdef double edge = ldexp(1, outward * EXTREME)
    cdef int k
    bound_over(boxes, half, edge / 2, edge)
    cdef double top = boxes.bounds.output(4)[0]
    cdef Box* cap = new_cap(boxes, half, outward, edge) if top != -INFINITY else NULL
    if cap != NULL:
        cap.log_mass, cap.decay, cap.truncation, cap.top = top + log(edge), 1, INFINITY, 0
        for k in range(HIGHEST_MOMENT + 1):
            cap.verdict[k], cap.cap_error[k] = FINITE if top < INFINITY else UNKNOWN, 1e3
        if cap.verdict[0] == UNKNOWN:
            boxes.fail(UNCERTAIN_END, half.anchor + half.direction * (INFINITY if outward > 0 else 0))
    return edge


cdef double add_cap(Boxes boxes, Half half, int outward, const Probe* probes) noexcept nogil:
    cdef double edge = exp2(probes[0].octave)
    cdef double[HIGHEST_MOMENT + 1] integral
    cdef int k
    cdef Box* cap = new_cap(boxes, half, outward, edge)
    if cap == NULL:
        return edge
    for k in range(HIGHEST_MOMENT + 1):
        cap.verdict[k] = judge(probes, outward, k if outward > 0 else 0, &integral[k], &cap.cap_error[k])
        cap.cap_error[k] += probes[0].noise
    if cap.verdict[0] != FINITE:
        boxes.fail(
            DIVERGENT if cap.verdict[0] == INFINITE else UNCERTAIN_END,
            half.anchor + half.direction * (INFINITY if outward > 0 else 0),
        )
    cap.log_mass, cap.decay = probes[0].log_density + log(edge) + log(integral[0]), 1 / integral[0]
    cap.truncation = 0 if is_steady(probes[0].power, probes[1].power) else INFINITY
    cap.top = probes[0].power
    if outward > 0 and cap.verdict[1] == FINITE:
        cap.shift = cap.origin * (integral[1] / integral[0] - 1)
        if cap.verdict[2] == FINITE:
            cap.spread = edge * sqrt(larger(0, integral[2] / integral[0] - (integral[1] / integral[0]) ** 2))
    return edge


cdef Verdict judge(const Probe* probes, int outward, int order, double* integral, double* error) noexcept nogil:
    """Whether distance^order times the density has a finite integral past the first of three probes.

    In s = |log distance| the integrand falls at some rate. `integral` is in units of its value at the probe.
    """
    cdef double[3] rate
    cdef double step = RUNG * M_LN2, rounding = 16 * DBL_EPSILON * larger(1, fabs(probes[0].power))
    cdef int i
    for i in range(3):
        rate[i] = -outward * (probes[i].power + 1 + order)
    integral[0], error[0] = 1 / rate[0], rounding / 8 / fabs(rate[0])
    if is_steady(probes[0].power, probes[1].power):
        return FINITE if rate[0] > 100 * rounding else INFINITE
    # A factor s^-b adds b/s to the rate, so that this much of the rate is still to fade.
    cdef double drift = rate[0] - rate[1], fading = drift * fabs(probes[0].octave) / RUNG
    if rate[0] <= 100 * rounding:
        if drift <= 100 * rounding or (drift < 0.99 * (rate[1] - rate[2]) and rate[0] + 0.9 * fading <= 0):
            return INFINITE
        return UNKNOWN
    # With that factor alone, 1/rate grows by 1/b for each unit of s, and the integral needs b > 1.
    cdef double growth = (1 / rate[0] - 1 / rate[1]) / step, before = (1 / rate[1] - 1 / rate[2]) / step
    if drift < 0 and growth >= 1 - 1e-6:
        return INFINITE
    if drift < 0 and rate[0] + 0.9 * fading < 0:
        return UNKNOWN
    if drift > 0 and not -1 < growth < 0:
        error[0] = 1
        return FINITE
    integral[0] /= 1 - growth
    error[0] += smaller(10, 4 * fabs(growth - before) * larger(1, 1 / (step * rate[0])) / (1 - growth) ** 2)
    return FINITE
