"""The global mode, by branch and bound: a box is settled once it is too low, or rises or falls throughout."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, fabs
from libc.stdlib cimport free

from bayeskit.kernels.boxes cimport CAP, Box, Boxes
from bayeskit.kernels.cumulative cimport Entry, in_order
from bayeskit.kernels.report cimport DONE
from bayeskit.kernels.vector cimport larger, smaller


cdef inline bint falls(const Box* box) noexcept nogil:
    return box.up <= 0


cdef inline bint rises(const Box* box) noexcept nogil:
    """A flat box falls but does not rise, so that the mode of a flat top is its left end."""
    return box.down <= 0 and not falls(box)


cdef inline double margin(Peak peak, const Box* box) noexcept nogil:
    """A box whose height is closer than this to the peak's is tied with it."""
    return 4 * larger(peak.noise, smaller(box.noise, 1e-13)) + 1e-14


cdef inline bint is_stronger(const Box* pole, const Box* earlier) noexcept nogil:
    """Of two poles, the mode is the one that holds more mass in a window that shrinks to nothing."""
    if fabs(pole.top - earlier.top) > 1e-13:
        return pole.top < earlier.top
    return pole.log_mass > earlier.log_mass + 1e-9


cdef Peak highest_peak(Boxes boxes) noexcept nogil:
    """Of tied modes, the smallest."""
    cdef Peak peak = Peak(NAN, -INFINITY, 0)
    cdef bint busy = True
    cdef Box* box
    cdef int i
    cdef Box* pole = NULL
    for i in range(boxes.count):
        box = &boxes.at[i]
        if box.state == CAP and box.b - box.a < INFINITY and box.top < -1e-13 and box.log_mass > -INFINITY:
            pole = box if pole == NULL or is_stronger(box, pole) else pole
    if pole != NULL:
        return Peak(pole.anchor, INFINITY, 0)
    while busy and boxes.status == DONE:
        for i in range(boxes.count):
            box = &boxes.at[i]
            if box.state != CAP and larger(box.left, box.right) > peak.height and box.noise < INFINITY:
                peak.height, peak.noise = larger(box.left, box.right), box.noise
        busy = False
        for i in range(boxes.count):
            if is_unsettled(boxes, &boxes.at[i], peak):
                busy = True
                boxes.split(i, 8)
        boxes.bound()
    if boxes.status == DONE and fabs(peak.height) < INFINITY:
        peak.place = first_summit(boxes, peak)
    return peak


cdef bint is_unsettled(Boxes boxes, const Box* box, Peak peak) noexcept nogil:
    if box.state == CAP or box.top < peak.height - margin(peak, box) or box.top == -INFINITY:
        return False
    return not (falls(box) or rises(box) or larger(box.up, box.down) < 1e-250) and boxes.can_split(box)


cdef double first_summit(Boxes boxes, Peak peak) noexcept nogil:
    """The first end of a box that is as high as any, and from which the density does not go on rising."""
    cdef Entry* entries = in_order(boxes)
    cdef double place = NAN, enough, half_step = 0.5 if boxes.lattice else 0
    cdef Box* box
    cdef Box* after
    cdef bint goes_on
    cdef int i
    for i in range(boxes.count if entries != NULL else 0):
        box = &boxes.at[entries[i].index]
        after = &boxes.at[entries[i + 1].index] if i + 1 < boxes.count else NULL
        if box.state == CAP:
            continue
        enough = peak.height - margin(peak, box)
        if box.left >= enough and not rises(box):
            place = snapped(boxes, box, box.a + half_step)
            break
        # On the integers, the next box starts at another point, which is at best tied with this one.
        goes_on = after != NULL and after.state != CAP and after.left >= box.right - margin(peak, box)
        if box.right >= enough and (boxes.lattice or not goes_on):
            place = snapped(boxes, box, box.b - half_step)
            break
    free(entries)
    return place


cdef double snapped(Boxes boxes, const Box* box, double offset) noexcept nogil:
    """An offset as a point: the anchor or a kink itself, if it is within rounding of one."""
    cdef double slack = 64 * DBL_EPSILON * fabs(offset)
    cdef Py_ssize_t kink = boxes.kinks_below(box.anchor, offset - slack)
    if kink < boxes.kink_count and boxes.kinks[kink] - box.anchor <= offset + slack:
        return boxes.kinks[kink]
    return box.anchor if fabs(offset) < 1e-280 else box.anchor + offset
