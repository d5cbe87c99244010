"""Adaptive quadrature of any density of one variable, for a batch of problems."""

from libc.math cimport INFINITY, NAN, exp, fabs, hypot

from bayeskit.kernels.boxes cimport (
    CAP, INFINITE, ORDER, PANEL, POINTS, STUCK, UNKNOWN, Box, Boxes,
)
from bayeskit.kernels.cumulative cimport answer
from bayeskit.kernels.ends cimport lay_out
from bayeskit.kernels.interpreter cimport Machine, forget_complaints
from bayeskit.kernels.peak cimport Peak, highest_peak
from bayeskit.kernels.refinement cimport Goal, Outcome, distance, gauss_nodes, refine
from bayeskit.kernels.report cimport (
    DONE, LOG_ERROR, LOG_TOTAL, MEAN, MEAN_ERROR, MODE, MOMENTS, PLACE, QUANTILES, SPREAD, STATUS, TAILS,
    TOTAL, VARIANCE, VARIANCE_ERROR, check_shapes,
)
from bayeskit.kernels.vector cimport BLOCK, larger


cdef struct Estimate:
    double value
    double error


cdef Boxes boxes_for(programs, const double[:, ::1] table, list series, const double[:, ::1] anchors, kinks, lattice):
    cdef Boxes boxes = Boxes()
    boxes.nodes, boxes.probe, boxes.bounds = [Machine(program, series, table.shape[1]) for program in programs]
    boxes.nodes.expect(table.shape[0], 2, 2)
    boxes.probe.expect(table.shape[0], 2, 3)
    boxes.bounds.expect(table.shape[0], 3, 8)
    if not anchors.shape[0] == len(kinks) == table.shape[1]:
        raise ValueError("each problem needs a row of anchors and a row of kinks")
    boxes.lattice = lattice
    return boxes


cdef void begin(
    Boxes boxes, Py_ssize_t row, const double[:, ::1] table, const double[:, ::1] anchors, const double[:, ::1] kinks
) noexcept nogil:
    boxes.row, boxes.count, boxes.waiting_count, boxes.status = row, 0, 0, DONE
    boxes.kinks, boxes.kink_count = &kinks[row, 0], kinks.shape[1]
    boxes.nodes.set_uniform(&table[0, row], table.shape[1], BLOCK)
    boxes.probe.set_uniform(&table[0, row], table.shape[1], BLOCK)
    boxes.bounds.set_uniform(&table[0, row], table.shape[1], BLOCK)
    lay_out(boxes, &anchors[row, 0], anchors.shape[1])


cdef Estimate bulk(Boxes boxes) noexcept nogil:
    """The middle of the heaviest panel, and about how far from it the boxes that are not light reach."""
    cdef double heaviest = -INFINITY, place = NAN, spread = 0
    cdef Box* box
    cdef int i
    for i in range(boxes.count):
        box = &boxes.at[i]
        if STUCK < box.state < CAP and box.log_mass > heaviest:
            heaviest, place = box.log_mass, distance(box, 0)
            if box.state == POINTS:
                place = box.anchor + box.origin
    for i in range(boxes.count):
        box = &boxes.at[i]
        if STUCK < box.state < CAP and box.log_mass > heaviest - 3:
            spread = larger(hypot(distance(box, place), box.spread), spread)
    return Estimate(place, spread)


cdef Estimate lacking(Boxes boxes, int order) noexcept nogil:
    """A moment that the tails rule out: infinite, undefined (NaN) or of unknown error. Otherwise zero."""
    cdef Estimate moment = Estimate(0, 0)
    cdef Box* box
    cdef int i
    for i in range(boxes.count):
        box = &boxes.at[i]
        if box.state == CAP and box.verdict[order] == INFINITE:
            moment.value += INFINITY * (1 if box.origin > 0 or order == 2 else -1)
        elif box.state == CAP and box.verdict[order] == UNKNOWN:
            moment.error = INFINITY
    return moment


cdef Estimate moment_about(Boxes boxes, double centre, int order, double rtol, double log_total) noexcept nogil:
    cdef Estimate moment = lacking(boxes, order)
    if moment.value != 0 or moment.error != 0:
        return moment
    cdef Outcome outcome = refine(boxes, Goal(order, centre, rtol, 0, -INFINITY))
    cdef double root
    cdef Box* box
    cdef int i
    moment.error = exp(outcome.log_error - log_total)
    for i in range(boxes.count):
        box = &boxes.at[i]
        if box.state > STUCK:
            # A far box's mass can underflow, and its distance squared overflow, when their product does not.
            root = exp((box.log_mass - log_total) / 2)
            if order == 1:
                moment.value += root * distance(box, centre) * root
            else:
                moment.value += (root * hypot(distance(box, centre), box.spread)) ** 2
    return moment


cdef void report_moments(Boxes boxes, double rtol, double[:] report) noexcept nogil:
    cdef double log_total = report[<int> LOG_TOTAL], centre = report[<int> PLACE]
    cdef double doubt = exp(report[<int> LOG_ERROR] - log_total)
    cdef Estimate second, first = moment_about(boxes, centre, 1, rtol, log_total)
    report[<int> MEAN], report[<int> MEAN_ERROR] = centre + first.value, first.error
    report[<int> VARIANCE], report[<int> VARIANCE_ERROR] = fabs(first.value), first.error
    if fabs(first.value) < INFINITY and first.error < INFINITY:
        report[<int> MEAN_ERROR] += doubt * fabs(first.value)
        second = moment_about(boxes, centre + first.value, 2, rtol, log_total)
        # The mean was rounded to a double.
        report[<int> VARIANCE] = second.value - ((centre - (centre + first.value)) + first.value) ** 2
        report[<int> VARIANCE_ERROR] = second.error + (doubt * second.value if second.value < INFINITY else 0)


def integrate(
    int task, programs, const double[:, ::1] table, list series, const double[:, ::1] anchors,
    const double[:, ::1] kinks, bint lattice, bint upper, double rtol, double[:, ::1] report,
    const double[:, :] asked, double[:, :, ::1] answers,
):
    """Fill the report, and the answers at the levels or points asked, which count from above if `upper`.

    Each row of `anchors` rises from the support's lower end, through zero and any poles, to its upper end. On
    a lattice they lie between the integers. Each row of `kinks` rises too. For the mode, LOG_TOTAL is its
    height and MEAN_ERROR the rounding error of that. For the total, `asked` may give the log of a size below
    which it needs no relative accuracy.
    """
    check_shapes(table, report, asked, answers)
    cdef Boxes boxes = boxes_for(programs, table, series, anchors, kinks, lattice)
    cdef Py_ssize_t row
    cdef Outcome outcome
    cdef Estimate middle
    cdef Peak peak
    cdef double least
    with nogil:
        for row in range(report.shape[1]):
            begin(boxes, row, table, anchors, kinks)
            if task == MODE:
                peak = highest_peak(boxes)
                report[<int> PLACE, row], report[<int> LOG_TOTAL, row] = peak.place, peak.height
                report[<int> MEAN_ERROR, row] = peak.noise
            elif boxes.status == DONE:
                least = asked[row, 0] if task == TOTAL and asked.shape[1] else -INFINITY
                outcome = refine(boxes, Goal(0, 0, rtol, 0, least))
                middle = bulk(boxes)
                report[<int> LOG_TOTAL, row], report[<int> LOG_ERROR, row] = outcome.log_total, outcome.log_error
                report[<int> PLACE, row], report[<int> SPREAD, row] = middle.value, middle.error
            if boxes.status == DONE and task == MOMENTS:
                report_moments(boxes, rtol, report[:, row])
            elif boxes.status == DONE and task in (QUANTILES, TAILS) and asked.shape[1]:
                answer(boxes, task == QUANTILES, upper, rtol, asked[row], &answers[0, row, 0], &answers[1, row, 0])
            report[<int> STATUS, row] = boxes.status
            if boxes.status != DONE:
                report[<int> PLACE, row] = boxes.trouble
    forget_complaints()


def outline(
    programs, const double[:, ::1] table, list series, const double[:, ::1] anchors, const double[:, ::1] kinks,
    bint lattice, double rtol,
):
    """Rising points that show every feature of the first problem's density that carries any mass."""
    cdef Boxes boxes = boxes_for(programs, table, series, anchors, kinks, lattice)
    if table.shape[1] == 0:
        return []
    begin(boxes, 0, table, anchors, kinks)
    refine(boxes, Goal(0, 0, rtol, 0, -INFINITY))
    forget_complaints()
    points = []
    cdef Box* box
    for i in range(boxes.count):
        box = &boxes.at[i]
        if box.state == POINTS:
            points.extend([box.anchor + box.a + j + 0.5 for j in range(<int> (box.b - box.a))])
        elif box.state == PANEL:
            points.extend([box.anchor + (box.a + (box.b - box.a) * gauss_nodes()[j]) for j in range(ORDER)])
    return sorted(points)
