from bayeskit.kernels.interpreter cimport Machine


cdef enum:
    ORDER = 32  # Gauss nodes in a panel
    HIGHEST_MOMENT = 2

cdef enum State:
    OPEN  # only bounded
    STUCK  # bounded, and too narrow to split
    PANEL  # integrated at Gauss nodes
    POINTS  # summed over its integers
    CAP  # what lies beyond the reach of doubles, at an end

cdef enum Verdict:
    FINITE
    INFINITE
    UNKNOWN


cdef struct Box:
    # The stretch from anchor + a to anchor + b. The anchor is an end, zero or a pole, and a and b share a sign.
    double anchor
    double a
    double b
    int half  # counts the stretches that run from an anchor to halfway, from the left
    State state
    bint marked
    # Bounds: the log-density at both ends and at most, its rounding, and its slope and curvature over the width.
    double left
    double right
    double top
    double noise
    double up
    double down
    double roughness
    # The integral, the mean's distance from `origin`, the standard deviation, and the rule's relative error.
    double log_mass
    double origin
    double shift
    double spread
    double truncation
    double weight
    double values[ORDER]
    # A cap falls as a power of the distance from the anchor: its mass as `decay`, and its density as `top`.
    double decay
    Verdict verdict[HIGHEST_MOMENT + 1]
    double cap_error[HIGHEST_MOMENT + 1]


cdef class Boxes:
    cdef Machine nodes, probe, bounds
    cdef Box* at
    cdef int count, capacity, status
    cdef double trouble
    cdef bint lattice
    cdef Py_ssize_t row
    cdef const double* kinks
    cdef Py_ssize_t kink_count
    cdef int* waiting
    cdef int waiting_count

    cdef void fail(self, int status, double place) noexcept nogil
    cdef int add(self, double anchor, int half, double a, double b, State state) noexcept nogil
    cdef void bound(self) noexcept nogil
    cdef bint can_split(self, const Box* box) noexcept nogil
    cdef void split(self, int index, int pieces) noexcept nogil
    cdef int cuts(self, const Box* box, int pieces, double* edges) noexcept nogil
    cdef Py_ssize_t kinks_below(self, double anchor, double offset) noexcept nogil


cdef inline double inner_edge(const Box* box) noexcept nogil:
    return box.a if box.a >= 0 else -box.b


cdef inline double outer_edge(const Box* box) noexcept nogil:
    return box.b if box.a >= 0 else -box.a
