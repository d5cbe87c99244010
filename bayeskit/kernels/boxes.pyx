"""A partition of the support into boxes, each with bounds on the log-density that hold all over it."""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, ceil, exp2, fabs, ldexp, log2, round
from libc.stdlib cimport free, realloc

from bayeskit.kernels.report cimport DONE, NOT_REAL, TOO_ROUGH
from bayeskit.kernels.vector cimport BLOCK, larger


cdef enum:
    MOST_BOXES = 100000
    MOST_PIECES = 8


@cython.final
cdef class Boxes:
    """The boxes of one problem at a time. After a failure, `status` is set and nothing more is added."""

    def __dealloc__(self):
        free(self.at)
        free(self.waiting)

    cdef void fail(self, int status, double place) noexcept nogil:
        if self.status == DONE:
            self.status, self.trouble = status, place

    cdef int add(self, double anchor, int half, double a, double b, State state) noexcept nogil:
        """A new box's index, or -1. Pointers to boxes do not outlive this call."""
        cdef void* grown
        if self.count == self.capacity and self.count < MOST_BOXES:
            grown = realloc(self.at, (2 * self.count + 256) * sizeof(Box))
            self.at = <Box*> grown if grown != NULL else self.at
            grown = realloc(self.waiting, (2 * self.count + 256) * sizeof(int)) if grown != NULL else NULL
            if grown != NULL:
                self.waiting, self.capacity = <int*> grown, 2 * self.count + 256
        if self.count >= min(self.capacity, MOST_BOXES):
            self.fail(TOO_ROUGH, anchor + a)
            return -1
        cdef Box* box = &self.at[self.count]
        box.anchor, box.half, box.a, box.b, box.state, box.marked = anchor, half, a, b, state, False
        if state == OPEN:
            self.waiting[self.waiting_count] = self.count
            self.waiting_count += 1
        self.count += 1
        return self.count - 1

    cdef void bound(self) noexcept nogil:
        """Bound the boxes that are new. Their ends are drawn in a little, to one side of any jump."""
        cdef int j, lanes, first = 0
        cdef double least = 0.5 if self.lattice else ldexp(1, -1000)
        cdef Box* box
        while first < self.waiting_count:
            lanes = min(BLOCK, self.waiting_count - first)
            for j in range(lanes):
                box = &self.at[self.waiting[first + j]]
                self.bounds.input(0)[j] = box.anchor
                self.bounds.input(1)[j] = box.a + larger(least, 2 * DBL_EPSILON * fabs(box.a))
                self.bounds.input(2)[j] = box.b - larger(least, 2 * DBL_EPSILON * fabs(box.b))
            self.bounds.run(lanes, self.row, 0)
            for j in range(lanes):
                box = &self.at[self.waiting[first + j]]
                box.left, box.right = self.bounds.output(0)[j], self.bounds.output(1)[j]
                box.noise = self.bounds.output(2 if box.left > box.right else 3)[j]
                box.top, box.roughness = self.bounds.output(4)[j], self.bounds.output(7)[j]
                box.up, box.down = self.bounds.output(5)[j], self.bounds.output(6)[j]
                box.weight = INFINITY
                if box.top != box.top:
                    box.top = INFINITY
                elif box.top < larger(box.left, box.right) - 1 - 1e-9 * fabs(box.top):
                    box.top = larger(box.left, box.right)
                # Within rounding of an anchor, a density that vanishes there may seem negative.
                if box.left != box.left and box.right != box.right and box.top > -INFINITY:
                    if inner_edge(box) > 1e-13 * fabs(box.anchor) and outer_edge(box) < 5 * inner_edge(box):
                        self.fail(NOT_REAL, box.anchor + box.a)
            first += lanes
        self.waiting_count = 0

    cdef bint can_split(self, const Box* box) noexcept nogil:
        return box.b - box.a > larger(1.5 if self.lattice else 1e-292, 32 * DBL_EPSILON * outer_edge(box))

    cdef void split(self, int index, int pieces) noexcept nogil:
        cdef double[MOST_PIECES + 1] edges
        cdef Box* box = &self.at[index]
        cdef double anchor = box.anchor, start, end = box.b
        cdef int i, half = box.half, cuts = self.cuts(box, pieces, edges)
        box.state, box.marked, box.b = OPEN, False, edges[0]
        self.waiting[self.waiting_count] = index
        self.waiting_count += 1
        edges[cuts] = end
        for i in range(cuts):
            start = edges[i]
            self.add(anchor, half, start, edges[i + 1], OPEN)

    cdef int cuts(self, const Box* box, int pieces, double* edges) noexcept nogil:
        """Rising points inside a box: its kinks if it has any, or else evenly spaced on the scale that suits."""
        cdef double near = inner_edge(box), far = outer_edge(box), margin = 8 * DBL_EPSILON * far, edge
        cdef Py_ssize_t first = self.kinks_below(box.anchor, box.a + 8 * DBL_EPSILON * fabs(box.a) + 1e-300)
        cdef Py_ssize_t inside = self.kinks_below(box.anchor, box.b - 8 * DBL_EPSILON * fabs(box.b)) - first
        cdef int i, k, count = 0
        if inside > 0:
            pieces = min(inside + 1, MOST_PIECES)
        elif near > 0 and far > 4 * near:
            pieces = <int> min(MOST_PIECES, larger(pieces, ceil((log2(far) - log2(near)) / 1.5)))
        for i in range(1, pieces):
            k = i if box.a >= 0 else pieces - i
            if inside > 0:
                edge = self.kinks[first + (i * (inside + 1)) // pieces - 1] - box.anchor
            else:
                if near == 0:
                    edge = ldexp(far, -(1 << (pieces - 1 - k)))
                elif far > 4 * near:
                    edge = exp2(log2(near) + (log2(far) - log2(near)) * k / pieces)
                else:
                    edge = near + (far - near) * k / pieces
                edge = (round(edge) if self.lattice else edge) * (1 if box.a >= 0 else -1)
            margin = larger(1e-298, 6 * DBL_EPSILON * fabs(edge))
            if (edges[count - 1] if count else box.a) + margin < edge < box.b - margin:
                edges[count] = edge
                count += 1
        if count == 0:
            edges[0] = round((box.a + box.b) / 2) if self.lattice else (box.a + box.b) / 2
        return max(count, 1)

    cdef Py_ssize_t kinks_below(self, double anchor, double offset) noexcept nogil:
        cdef Py_ssize_t middle, low = 0, high = self.kink_count
        while low < high:
            middle = (low + high) // 2
            if self.kinks[middle] - anchor < offset:
                low = middle + 1
            else:
                high = middle
        return low
