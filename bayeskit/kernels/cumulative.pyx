"""Tail probabilities and quantiles from the boxes, each summed from its own end so that far tails keep their digits."""

import numpy as np
from numpy.polynomial import legendre

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, exp, fabs, log, pow
from libc.stdlib cimport free, malloc, qsort

from bayeskit.kernels.boxes cimport CAP, ORDER, PANEL, POINTS, STUCK, Box, Boxes
from bayeskit.kernels.refinement cimport Goal, refine, relative_error
from bayeskit.kernels.report cimport DONE, TOO_ROUGH
from bayeskit.kernels.vector cimport larger, smaller

# From a panel's values to the Legendre series of its integral from the left.
cdef const double[:, ::1] ANTIDERIVATIVE = np.ascontiguousarray(
    legendre.legint(np.linalg.inv(legendre.legvander(legendre.leggauss(ORDER)[0], ORDER - 1)), lbnd=-1).T / 2
)
cdef double DEEPEST = -730  # the log of the least probability that a double holds
cdef double TIE = 1e-12  # a cdf this close to a level, relatively, has reached it


cdef int compare(const void* first, const void* second) noexcept nogil:
    cdef const Entry* a = <const Entry*> first
    cdef const Entry* b = <const Entry*> second
    return a.half - b.half if a.half != b.half else (a.a > b.a) - (a.a < b.a)


cdef Entry* in_order(Boxes boxes) noexcept nogil:
    """The boxes from left to right, for the caller to free. NULL if memory ran out."""
    cdef Entry* entries = <Entry*> malloc((boxes.count + 1) * sizeof(Entry))
    cdef int i
    if entries == NULL:
        boxes.fail(TOO_ROUGH, NAN)
        return NULL
    for i in range(boxes.count):
        entries[i].half, entries[i].index, entries[i].a = boxes.at[i].half, i, boxes.at[i].a
    qsort(entries, boxes.count, sizeof(Entry), compare)
    return entries


cdef void accumulate(Boxes boxes, Entry* entries, double log_total) noexcept nogil:
    cdef double mass, error, share
    cdef Entry* entry
    cdef Box* box
    cdef int side, i
    for side in range(2):
        mass, error = 0, 0
        for i in range(boxes.count):
            entry = &entries[boxes.count - 1 - i if side else i]
            box = &boxes.at[entry.index]
            share = exp(box.weight - log_total)
            entry.mass = share if box.state > STUCK else 0
            error += share * relative_error(box, 0) if share else 0
            entry.before[side], entry.error[side] = mass, error
            mass += entry.mass


cdef void series_of(const Box* box, bint upper, double* series) noexcept nogil:
    cdef int j, k
    for k in range(ORDER + 1):
        series[k] = 0
    for j in range(ORDER):
        for k in range(ORDER + 1):
            series[k] += box.values[ORDER - 1 - j if upper else j] * ANTIDERIVATIVE[j, k]


cdef double share_within(const double* series, double fraction, double* slope) noexcept nogil:
    """A panel's share of its mass within a fraction of its width."""
    cdef double s = 2 * fraction - 1, before = 1, now = s, rate_before = 0, rate = 1
    cdef double share = series[0] + series[1] * s
    cdef int k
    slope[0] = 2 * series[1]
    for k in range(1, ORDER):
        rate_before, rate = rate, rate_before + (2 * k + 1) * now
        before, now = now, ((2 * k + 1) * s * now - k * before) * (1.0 / (k + 1))
        share += series[k + 1] * now
        slope[0] += 2 * series[k + 1] * rate
    return share


cdef double fraction_holding(const Box* box, bint upper, double share, double* slope) noexcept nogil:
    cdef double[ORDER + 1] series
    cdef double low = 0, high = 1, fraction = share, miss, move
    cdef int _
    series_of(box, upper, series)
    for _ in range(80):
        miss = share - share_within(series, fraction, slope)
        low, high = (fraction, high) if miss > 0 else (low, fraction)
        move = miss / slope[0]
        if fabs(move) < 1e-9 or high - low < 1e-15:
            return smaller(1, larger(0, fraction + move)) if fabs(move) < 1e-9 else fraction
        fraction = fraction + move if low < fraction + move < high else (low + high) / 2
    return fraction


cdef inline bint cap_starts_outside(const Box* cap, bint upper) noexcept nogil:
    """Whether a sum from this side meets the cap at its open end: the anchor, or infinity."""
    return (cap.b if upper else cap.a) != cap.origin


cdef inline double cap_power(const Box* cap) noexcept nogil:
    """The mass beyond a distance goes as this power of it."""
    return cap.decay if cap.b - cap.a < INFINITY else -cap.decay


cdef void mark_if_coarse(Boxes boxes, Box* box, double mass, double tail) noexcept nogil:
    """A panel cannot resolve a small part of its own mass, nor single integers."""
    if box.state == PANEL and boxes.can_split(box) and (mass > 100 * tail or (boxes.lattice and mass > 1e-15 * tail)):
        box.marked = True


cdef double quantile(Boxes boxes, const Entry* entries, double level, bint upper, double* error) noexcept nogil:
    if level > 0.5:
        level, upper = 1 - level, not upper
    # Where the cdf stays at the level for a while, the answer is the left end of that stretch.
    cdef double reached = level * (1 + TIE if upper else 1 - TIE), slope = 0, fraction, offset
    cdef int j, middle = 0, low = 0, high = boxes.count - 1
    cdef const Entry* entry
    while low < high:
        middle = (low + high) // 2
        entry = &entries[boxes.count - 1 - middle if upper else middle]
        if entry.before[upper] + entry.mass < reached:
            low = middle + 1
        else:
            high = middle
    entry = &entries[boxes.count - 1 - low if upper else low]
    # With no such stretch, the level itself decides.
    while not boxes.lattice and entry < &entries[boxes.count - 1] and entry[1].mass > 0 and (
        entry.before[1] > level if upper else entry[1].before[0] < level
    ):
        entry += 1
    cdef Box* box = &boxes.at[entry.index]
    cdef double share = smaller(1, larger(0, (level - entry.before[upper]) / entry.mass)), width = box.b - box.a
    cdef double doubt = (entry.error[upper] + level * entries[0].error[1]) / entry.mass + 4 * DBL_EPSILON
    if box.state == POINTS:
        share, error[0] = (reached - entry.before[upper]) / entry.mass, 0
        for j in range(<int> width):
            middle = <int> width - 1 - j if upper else j
            share -= box.values[middle]
            if share <= 0:
                break
        return box.anchor + 0.5 + box.a + middle
    if box.state == CAP:
        share = share if cap_starts_outside(box, upper) else 1 - share
        offset = box.origin * pow(share, 1 / cap_power(box))
        error[0] = fabs(offset) * (doubt / share / box.decay + box.truncation) if offset else 0
        error[0] = smaller(error[0], width)
        return box.anchor + offset
    mark_if_coarse(boxes, box, entry.mass, level)
    fraction = fraction_holding(box, upper, share, &slope)
    error[0] = width * (doubt / slope + 4 * DBL_EPSILON) if slope > 0 else INFINITY
    return box.anchor + (box.b - fraction * width if upper else box.a + fraction * width)


cdef double tail(Boxes boxes, const Entry* entries, double x, bint upper, double* error) noexcept nogil:
    cdef double[ORDER + 1] series
    cdef int j, middle = 0, low = 0, high = boxes.count - 1
    cdef double share = 0, slope, total
    cdef Box* box
    while low < high:
        middle = (low + high + 1) // 2
        box = &boxes.at[entries[middle].index]
        if x - box.anchor >= box.a:
            low = middle
        else:
            high = middle - 1
    cdef const Entry* entry = &entries[low]
    box = &boxes.at[entry.index]
    cdef double offset = x - box.anchor, width = box.b - box.a
    if not box.a < offset < box.b:
        share = (offset <= box.a) == upper
    elif box.state == POINTS:
        for j in range(<int> width):
            share += box.values[j] if (box.a + j + 0.5 > offset) == upper else 0
    elif box.state == CAP:
        share = pow(offset / box.origin, cap_power(box))
        share = share if cap_starts_outside(box, upper) else 1 - share
    elif box.state == PANEL:
        series_of(box, upper, series)
        share = share_within(series, (box.b - offset if upper else offset - box.a) / width, &slope)
        share = smaller(1, larger(0, share))
        mark_if_coarse(boxes, box, entry.mass, entry.before[upper] + share * entry.mass)
    total = entry.before[upper] + share * entry.mass
    error[0] = entry.error[upper] + total * entries[0].error[1]
    if share == 0 and not box.a < offset < box.b:
        error[0] = larger(0, error[0] - entry.mass * relative_error(box, 0)) if total else 0
    elif box.state == CAP and box.truncation:
        error[0] += entry.mass
    return smaller(1, total)


cdef void answer(
    Boxes boxes, bint quantiles, bint upper, double rtol, const double[:] asked, double* values, double* errors
) noexcept nogil:
    """Quantiles at levels, or tail masses at points, refining until the smallest tail among them is resolved."""
    cdef Goal goal = Goal(0, 0, rtol, 0, -INFINITY)
    cdef double least, log_total
    cdef Entry* entries
    cdef Py_ssize_t k
    cdef int i
    cdef bint again = True
    for k in range(asked.shape[0] if quantiles else 0):
        goal.log_depth = smaller(log(smaller(asked[k], 1 - asked[k])), goal.log_depth)
    while again:
        log_total = refine(boxes, goal).log_total
        entries = in_order(boxes) if boxes.status == DONE and log_total > -INFINITY else NULL
        if entries == NULL:
            return
        accumulate(boxes, entries, log_total)
        least = 1
        for k in range(asked.shape[0]):
            if asked[k] != asked[k]:
                values[k], errors[k] = NAN, 0
            elif quantiles:
                values[k] = quantile(boxes, entries, asked[k], upper, &errors[k])
            else:
                values[k] = tail(boxes, entries, asked[k], upper, &errors[k])
                least = smaller(values[k], least)
        free(entries)
        again = goal.log_depth > DEEPEST and log(least) < goal.log_depth - 2
        if again:
            goal.log_depth = larger(DEEPEST, log(least) if least > 0 else 3 * goal.log_depth - 30)
        for i in range(boxes.count):
            if boxes.at[i].marked:
                again = True
                boxes.split(i, 8 if boxes.lattice or boxes.at[i].a * boxes.at[i].b == 0 else 3)
        boxes.bound()
