# A filter, and the table through which the bindings reach one instruction set's kernels.
#
# A real signal has one *part*, and a complex one two. In a frame, each sample's parts lie together. In a delay line
# and in the weights, each part of each reference has a *plane*, with the oldest tap first.

from platform.real cimport MAX_LANES, real


cdef enum:
    MAX_BLOCK = 32                          # samples that an algorithm takes at once
    OVERHANG = 2 * MAX_BLOCK + MAX_LANES    # that it may read past the newest
    MAX_ARRAYS = 12
    SHARED_ARRAYS = 4                       # that every filter has

cdef cppclass DelayLine:
    real* signal                # at the oldest tap of the next sample
    Py_ssize_t taps, n_planes, signal_stride
    Py_ssize_t past             # the samples that it keeps before that
    Py_ssize_t position, capacity   # the samples taken in since it was last shifted back, and the most
    real* centre                # per plane, taken from each sample as it comes in; or NULL

cdef struct Frame:
    Py_ssize_t size
    const real* x
    const real* d
    const real* factors     # on each sample's update; or NULL, and
    real factor             # the same for all
    real* y
    real* e
    bint was_played         # whether y is given, as the weights gave it before the frame

cdef struct Progress:
    long long n_seen
    double scale            # w = scale · weights; see ../rule/decay.pxi
    double start            # the squared length of the starting weights

cdef struct Array:
    char* start
    Py_ssize_t n_bytes
    bint is_double          # or else of `real`

cdef struct Algorithm:
    # Filter a frame whose references are in the delay line. Return the sample that failed, or −1.
    Py_ssize_t (*run)(Filter*, const Frame*) noexcept nogil
    # The size of `scratch`; or NULL.
    Py_ssize_t (*scratch_bytes)(const Filter*) noexcept nogil
    # In a frame up to this long, it checks the signals itself, and calls `take_snapshot` before any write that a
    # failure would have to undo. At 0 the driver does both.
    Py_ssize_t checks_ahead
    bint uses_given_outputs      # whether it learns from a frame that `was_played`, and not from its own outputs

cdef struct Loop:
    double xx, yy, ee           # fading sums of squares, with x and y as the secondary path gives them
    double age                  # the samples since y was last negligible in e
    double first_xx, first_ee   # from early in that time

cdef struct Player:
    # What lies between `filter` and `update`.
    DelayLine sent          # the references as they came
    DelayLine heard         # the outputs
    const real* path        # the secondary path, in planes; or NULL
    Loop loop               # which changes no result, and is not saved
    Py_ssize_t size         # the samples that wait for their errors
    real* x                 # their references, through the path
    real* y                 # their outputs, likewise
    real* buffers[3]        # each as large

cdef cppclass Filter(DelayLine):
    Algorithm algorithm
    Py_ssize_t n_references, n_outputs
    Py_ssize_t width        # the values of one sample of d
    int parts
    double rate, keep       # keep is 1 − decay, or the forgetting factor
    double eps
    bint has_bias
    Progress progress
    real* weights           # (outputs, planes, weight_stride)
    Py_ssize_t weight_stride
    real* bias              # (outputs, parts), for centred references
    real* peak              # per output, the largest recent |d|²
    Array arrays[MAX_ARRAYS]    # the algorithm's state, in the order of its Python class; then those above
    Py_ssize_t n_arrays
    const double* constants     # the algorithm's; or NULL
    void* scratch           # zeros at first, and not saved
    char* snapshot          # room for all the arrays, and the history
    bint has_snapshot
    Player player

cdef struct Kernels:
    Py_ssize_t lanes
    Algorithm (*algorithm_named)(str name) except *
    # Each returns the sample that failed, or −1. A failure changes nothing in a frame that `can_roll_back`.
    Py_ssize_t (*adapt)(Filter*, Frame) noexcept nogil
    Py_ssize_t (*play)(Filter*, Frame) noexcept nogil
    Py_ssize_t (*update)(Filter*, const real* e) noexcept nogil


cdef inline bint can_roll_back(const Filter* f, Py_ssize_t size) noexcept nogil:
    return size <= f.capacity


cdef inline Frame part_of(const Filter* f, const Frame* whole, Py_ssize_t first, Py_ssize_t size) noexcept nogil:
    cdef Frame part = whole[0]
    cdef Py_ssize_t at = first * f.width
    part.size, part.x, part.d, part.y, part.e = size, part.x + first * f.n_planes, part.d + at, part.y + at, part.e + at
    if part.factors:
        part.factors += first
    return part
