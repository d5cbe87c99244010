"""Integration that cannot miss mass.

A box is integrated only when its bounds show that it is smooth enough to hide nothing between the nodes, and
it is left out only when its bound is negligible. Every other box is split.
"""

import numpy as np
from numpy.polynomial import legendre

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, cbrt, ceil, exp, fabs, hypot, log, sqrt

from bayeskit.kernels.boxes cimport CAP, OPEN, ORDER, PANEL, POINTS, STUCK, Box, Boxes, inner_edge, outer_edge
from bayeskit.kernels.elementwise cimport EXP, apply
from bayeskit.kernels.report cimport DONE, NOT_REAL, TOO_ROUGH
from bayeskit.kernels.vector cimport BLOCK, larger, smaller


cdef enum:
    GROUP = BLOCK // ORDER  # panels evaluated together
    # Summing a panel's polynomial over this many integers or more needs only one Euler-Maclaurin term.
    WIDE_LATTICE = 16384
    MOST_VISITS = 30000000  # to boxes, over all rounds: a peak that is lost in rounding draws them out

cdef double SMOOTH = 64  # the most curvature, times the squared width, in a panel
cdef double STEEP = 40  # the most that the log-density changes across a panel

_nodes, _weights = legendre.leggauss(ORDER)
_coefficients = np.linalg.inv(legendre.legvander(_nodes, ORDER - 1))
_end_slopes = legendre.legval([-1, 1], legendre.legder(_coefficients))
# On the unit interval: nodes, weights, the change in slope from end to end, and the last Legendre coefficients.
cdef const double[::1] NODES = (_nodes + 1) / 2
cdef const double[::1] WEIGHTS = _weights / 2
cdef const double[::1] SLOPE_CHANGE = 2 * (_end_slopes[:, 1] - _end_slopes[:, 0])
cdef const double[:, ::1] LAST_COEFFICIENTS = _coefficients[ORDER - 4:].copy()


cdef const double* gauss_nodes() noexcept nogil:
    return &NODES[0]


cdef Outcome refine(Boxes boxes, Goal goal) noexcept nogil:
    """Work on the boxes, the heaviest first, until all that matters to the goal is integrated."""
    cdef int[GROUP] group
    cdef int i, count, grouped, visits = 0
    cdef double floor, cut, log_total = -INFINITY
    cdef bint busy = True
    cdef Box* box
    for i in range(boxes.count):
        boxes.at[i].weight = INFINITY
    while busy and boxes.status == DONE:
        visits += boxes.count
        if visits > MOST_VISITS:
            boxes.fail(TOO_ROUGH, boxes.at[boxes.count - 1].anchor + boxes.at[boxes.count - 1].a)
        log_total = weigh(boxes, goal)
        floor = larger(goal.log_least, log_total) + goal.log_depth + log(0.05 * goal.rtol / max(boxes.count, 100))
        cut = larger(floor, first_in_line(boxes, floor) - 12)
        busy, grouped, count = False, 0, boxes.count
        for i in range(count):
            box = &boxes.at[i]
            if box.state == PANEL and box.weight > floor and box.truncation > larger(6 * box.noise, 2e-14):
                if box.weight + log(box.truncation) > floor and boxes.can_split(box):
                    busy = True
                    boxes.split(i, 2)
            elif box.state == OPEN and box.weight > floor and box.weight >= cut:
                busy = True
                if is_ready(boxes, box):
                    group[grouped] = i
                    grouped += 1
                elif boxes.can_split(box):
                    boxes.split(i, pieces_for(box))
                else:
                    box.state = STUCK
            if grouped == GROUP or (grouped and i == count - 1):
                integrate(boxes, group, grouped)
                grouped = 0
        boxes.bound()
    return Outcome(log_total, error_of(boxes, goal, log_total))


cdef double weigh(Boxes boxes, Goal goal) noexcept nogil:
    """Give new boxes their share of the goal, or a bound on it. Returns the log of the integrated shares."""
    cdef double reach, heaviest = -INFINITY, total = 0
    cdef Box* box
    cdef int i
    for i in range(boxes.count):
        box = &boxes.at[i]
        if box.weight == INFINITY:
            if box.state <= STUCK:
                box.weight = box.top + log(box.b - box.a)
                reach = larger(fabs(box.anchor - goal.centre + box.a), fabs(box.anchor - goal.centre + box.b))
            else:
                box.weight, reach = box.log_mass, hypot(distance(box, goal.centre), box.spread)
            if goal.order:
                box.weight += goal.order * log(larger(1e-300, reach))
        if box.weight != box.weight:
            boxes.fail(TOO_ROUGH, box.anchor + box.a)
        if box.state > STUCK:
            heaviest = larger(box.weight, heaviest)
    for i in range(boxes.count):
        box = &boxes.at[i]
        if box.state > STUCK and box.weight > heaviest - 45:
            total += exp(box.weight - heaviest)
    return heaviest + log(total)


cdef double first_in_line(Boxes boxes, double floor) noexcept nogil:
    """A likely weight of the heaviest open box, from the values at the ends. Lighter boxes wait their turn."""
    cdef double likely = -INFINITY
    cdef Box* box
    cdef int i
    for i in range(boxes.count):
        box = &boxes.at[i]
        if box.state == OPEN and floor < box.weight < INFINITY:
            likely = larger(box.weight + smaller(0, larger(box.left, box.right) - box.top), likely)
    return likely - 1e-9 * fabs(likely)


cdef double relative_error(const Box* box, int order) noexcept nogil:
    """A box's error, as a multiple of its weight."""
    if box.state <= STUCK:
        return 1
    return box.cap_error[order] if box.state == CAP else box.truncation + box.noise


cdef double error_of(Boxes boxes, Goal goal, double log_total) noexcept nogil:
    cdef double error = 0, scale = log_total
    cdef int i
    for i in range(boxes.count):
        scale = larger(boxes.at[i].weight, scale)
    if not fabs(scale) < INFINITY:
        return scale
    for i in range(boxes.count):
        if boxes.at[i].weight > scale - 700:
            error += exp(boxes.at[i].weight - scale) * relative_error(&boxes.at[i], goal.order)
    return scale + log(error) if error == error else INFINITY


cdef inline bint is_few_points(Boxes boxes, const Box* box) noexcept nogil:
    return boxes.lattice and box.b - box.a <= ORDER


cdef bint is_ready(Boxes boxes, const Box* box) noexcept nogil:
    if boxes.lattice and box.b - box.a < WIDE_LATTICE:
        return is_few_points(boxes, box)
    if 0 < inner_edge(box) < outer_edge(box) / 4.5:
        return False
    return box.roughness <= SMOOTH and fabs(box.left - box.right) <= STEEP


cdef int pieces_for(const Box* box) noexcept nogil:
    cdef double need = larger(fabs(box.left - box.right) / STEEP, cbrt(box.roughness / SMOOTH))
    return <int> larger(2, ceil(need)) if 1 < need < 8 else 8


cdef void integrate(Boxes boxes, const int* group, int count) noexcept nogil:
    cdef double* base = boxes.nodes.input(0)
    cdef double* offset = boxes.nodes.input(1)
    cdef double start, rest, width
    cdef Box* box
    cdef int i, j
    for i in range(count):
        box = &boxes.at[group[i]]
        box.state = POINTS if is_few_points(boxes, box) else PANEL
        start, width = box.anchor + box.a, box.b - box.a
        rest = (box.anchor - start) + box.a if fabs(box.anchor) > fabs(box.a) else (box.a - start) + box.anchor
        for j in range(ORDER):
            base[i * ORDER + j] = start
            offset[i * ORDER + j] = rest + (smaller(j + 0.5, width - 0.5) if box.state == POINTS else width * NODES[j])
    boxes.nodes.run(count * ORDER, boxes.row, 0)
    for i in range(count):
        summarise(boxes, &boxes.at[group[i]], boxes.nodes.output(0) + i * ORDER, boxes.nodes.output(1) + i * ORDER)


cdef void summarise(Boxes boxes, Box* box, const double* log_density, const double* noise) noexcept nogil:
    cdef double[ORDER] scaled
    cdef double width = box.b - box.a, peak = -INFINITY, total = 0, first = 0, second = 0, rounding = 0
    cdef double share, at, coefficient, correction = 1 / (24 * width * width) if boxes.lattice else 0
    cdef int j, k, highest = 0, count = <int> width if box.state == POINTS else ORDER
    for j in range(count):
        if not log_density[j] < INFINITY:
            boxes.fail(NOT_REAL, box.anchor + box.a + (j + 0.5 if box.state == POINTS else width * NODES[j]))
        if log_density[j] > peak:
            peak, highest = log_density[j], j
    for j in range(ORDER):
        scaled[j] = log_density[j] - peak if j < count and peak > -INFINITY else -INFINITY
    apply(EXP, ORDER, box.values, scaled, scaled, scaled)
    # Moments about the highest node do not cancel, even if it holds nearly all the mass.
    for j in range(count):
        if box.state == POINTS:
            share, at = box.values[j] / width, (j - highest) / width
        else:
            share, at = box.values[j] * (WEIGHTS[j] - correction * SLOPE_CHANGE[j]), NODES[j] - NODES[highest]
        total, first, second = total + share, first + share * at, second + share * at * at
        rounding += share * noise[j] if share else 0
    box.log_mass, box.origin, box.weight = peak + log(total * width), box.a, INFINITY
    box.shift, box.spread, box.truncation, box.noise = width / 2, 0, 0, 0
    if not total > 0:
        return
    first /= total
    box.shift, box.spread = width * first, width * sqrt(larger(0, second / total - first * first))
    if box.state == POINTS:
        box.origin += highest + 0.5
    else:
        box.shift += width * NODES[highest]
    # The bound is for the worst case of every operation at once. Its mean error is several times smaller.
    box.noise = rounding / total / 6 + DBL_EPSILON * (4 + fabs(box.log_mass) / 2)
    for j in range(ORDER):
        box.values[j] /= total if box.state == PANEL else total * width
    for k in range(4 if box.state == PANEL else 0):
        coefficient = 0
        for j in range(ORDER):
            coefficient += LAST_COEFFICIENTS[k, j] * box.values[j]
        box.truncation += fabs(coefficient) / 8
