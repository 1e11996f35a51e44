# What everything that learns from rows of inputs and targets has in common.

from kernels.layers.samples cimport Chunk
from kernels.rule.equation cimport Function, Layer, Rule
from platform.real cimport MAX_LANES, real, round_up


cdef enum:
    WHOLE_BLOCKS = 24   # samples, for every kernel, so that cutting at its multiples changes no rounding
    FEW_INPUTS = 6      # that the plain loop of short_rows.pxi takes for up to a vector of outputs
    FEW_VECTORS = 3     # of inputs, that it takes for one output: each needs three registers
    SPARSE_COST = 8     # dense entries that fit in the time that a sparse one waits on memory
    LOSS_WIDTH = 64     # for the loss, narrower rows of outputs are laid end to end, so that they fill the lanes

cdef enum Call:
    ONE_STEP        # a single sample, which changes nothing if it fails
    EACH_SAMPLE     # chunk.out receives the outputs from before each update
    OPEN_BATCHES    # in the batches of `fit`, of which the last may go on in the next call; it receives net inputs
    WHOLE_BATCHES

cdef struct Descent:
    Py_ssize_t batch_size
    Py_ssize_t pending      # samples of the unfinished batch, whose deltas wait in the velocity
    double momentum
    bint completes          # whether the present segment ends its batch

cdef cppclass Learner:
    const Methods* methods
    Py_ssize_t n_inputs, n_outputs, n_weights, threads
    long long n_seen
    Rule rule
    double curvature        # that of the rule, before batches and momentum
    Descent descent         # of the present call
    Descent batches         # of `fit`, whose callback may make other calls
    bint fitting            # whether `fit` is setting an automatic rate, so that the scales stand still
    bint calls_back         # whether an activation is Python code
    Layer* output           # the last layer
    real* saved_peaks

cdef struct Methods:
    # Learn, and return the sample that failed, or −1. A failure may leave any state.
    Py_ssize_t (*train)(Learner*, const Chunk*, bint ends_batch) noexcept nogil
    # Learn from one sample, or return False and change nothing.
    bint (*step)(Learner*, const Chunk*) noexcept nogil
    # Write the outputs; False if they are not finite.
    bint (*forward)(Learner*, const Chunk*, const Function* activation) noexcept nogil
    # Add the gradient of E to each layer's total, with chunk.out as room; False if the outputs are not finite.
    bint (*backward)(Learner*, const Chunk*, Layer** totals) noexcept nogil

cdef cppclass SingleLayer(Learner):
    Layer* velocity
    real* outputs           # of one segment of a batch
    real* slopes
    Py_ssize_t segment_size


cdef inline Py_ssize_t cacheful(Py_ssize_t width) noexcept nogil:
    """Samples of this many values that stay in the first-level cache, in whole blocks of every kernel."""
    return round_up(4096 // width + 1, 8 * WHOLE_BLOCKS)


cdef inline Py_ssize_t loss_room(Py_ssize_t n_outputs) noexcept nogil:
    return round_up(max(n_outputs, <Py_ssize_t>LOSS_WIDTH), MAX_LANES)
