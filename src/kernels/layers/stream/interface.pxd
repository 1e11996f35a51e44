# What a stream at the automatic rate keeps.

from kernels.layers.learner cimport Learner
from kernels.rule.equation cimport Function, Layer
from kernels.rule.matrices cimport Symmetric
from platform.real cimport real, round_up


cdef enum:
    MAX_STAGED = 16     # samples in a block
    N_OUTPUT_ROWS = 15  # in Outputs

cdef struct Constants:  # their values and reasons are in deltarule/_layers/stream/constants.py
    double gate, share, surprise, significance, carry_rate, prior_rate
    double recent, window, least_memory, memory_per_input, staleness
    double whole_prior, diagonal_prior, discount, floor
    Py_ssize_t whole_inputs

cdef struct Outputs:    # in the order of OUTPUT_ROWS
    real* noise         # the mean squared error of a sample without leverage
    real* spread        # the variance of the targets
    real* mean
    real* curvature     # the mean of the loss's second derivative in h
    real* surprise      # the recent squared errors, over those expected
    real* tail          # the gate for errors that the targets bear out; it widens as they recur
    real* carry         # the part of the bias that follows the last few errors, and that the weights do not see
    real* carry_share   # of each error, that joins it
    real* lean          # the recent mean of the errors that it leaves, in standard deviations
    real* residual      # their recent mean square
    real* usual_share   # the mean of the carry's share
    real* information   # the weight of the samples learned; where it is below the gain's, steps grow in proportion
    real* kept          # the share of it that the next renewal will leave
    real* energy        # Σ δ² since the last review
    real* extent        # Σ |δ|

cdef struct Unit:
    Function function
    int rule
    real steepest       # curvature
    bint bounded
    bint countable      # whether the outputs' variance is at least g′, as that of probabilities and counts is
    real doubling       # 2 for a softmax, where the rivals of an output move too; otherwise 1

cdef struct Setting:
    Constants constants
    Unit unit
    double memory       # in samples; 0 to follow the number of inputs
    double l2           # negative to follow the evidence
    double decay
    real bias_input
    bint takes_gaps     # whether NaN means "missing"

cdef struct Steady:         # in the order of INPUT_ROWS
    real* centre
    real* scale             # the running mean of the squared changes from one row to the next
    real* changes           # how many it rests on; −1 until an input has shown a first value
    real* previous          # z
    real* unvaried          # 1 until an input has a scale
    real* sums              # Σ weight · z
    real* squares           # the diagonal of A
    real* precision         # the diagonal gain
    real* prior             # its information
    real* pull              # the part of the prior that is centred on zero
    real* settled           # the scale behind the other part, which is centred on the weight itself
    real* held              # information that fading may not take: the best ever known, over the memory
    real* window_sums       # `sums` and `squares` since the last review
    real* window_squares
    real* mean              # at the last renewal

cdef struct Tally:
    double count                # of samples learned
    double age                  # the same, as far as they are remembered
    double information          # their weight
    double window_weight
    double entries              # occasional ones, in all
    double worth                # of the starting weights, in samples
    double unexplained          # the share of the targets' variance
    double strength             # of the prior, in units of an input's scale
    double level_precision      # the bias's entry in a diagonal gain
    double removed              # the shares of uncertainty that samples have removed since the last renewal
    double caution, slopes      # the factor on the occasional inputs' prior, and its squared gradients
    double fade, occasional_prior
    Py_ssize_t since_renewal, since_review, n_varied, n_sighted
    Py_ssize_t candidate, lead  # the column that may be steady, and by how many rows its presence leads
    Py_ssize_t block            # the samples to stage next
    bint due                    # whether a renewal should come as soon as it can be afforded
    bint shuffled               # whether the matrices' rows are in another order than the seats

cdef struct Sightings:
    real count          # their weight, over the table's `fade`
    real square         # the running mean of x²; 0 before the first; −1 − its seat for a steady input

cdef struct Entries:    # of one sparse row
    const int* columns
    const real* x
    Py_ssize_t size

cdef struct Gathered:   # room for a row's entries, in whole vectors
    real* counts
    real* squares
    real* directions
    real* shrunk

cdef struct Gain:
    Tally tally
    Py_ssize_t n_steady, stride, n_outputs
    Py_ssize_t capacity         # the inputs that the matrices have room for
    Steady steady
    Outputs errors
    Symmetric information, inverse  # A and P
    int* order                  # the seat of each of their rows after the first
    int* columns                # the column of each seat, and
    Sightings* table            # an entry for each column; NULL where all inputs are steady
    Layer* scores               # Σ δ zᵀ since the last review
    double* wide[2 * MAX_STAGED]    # a block's z and P z over the matrices' rows
    real* z[MAX_STAGED]             # the same by seat
    real* directions[MAX_STAGED]

cdef cppclass Stream(Learner):
    # The output layer holds the bias for centred inputs, and `level` that for the user's.
    Gain* gain
    Setting setting
    long long n_doubted
    bint opening                # whether Python is still keeping the samples, to learn them again
    bint is_learning            # a user's activation can see this, and must then leave the stream alone
    real* level
    bint level_is_current
    real quickest, quick        # as in a Trial
    Py_ssize_t padded           # the room for one sample's outputs
    real* nets[MAX_STAGED]
    real* deltas[MAX_STAGED]
    real* zeros
    real* room
    real* saved                 # the Outputs and the bias from before a single step
    Entries entries             # of the staged row, where there are occasional inputs
    Gathered gathered
    int* columns                # room for the entries of a dense row
    real* values
    real* filled                # room for a row without its gaps


cdef inline bint is_whole(const Gain* gain) noexcept nogil:
    return gain.tally.n_varied <= gain.capacity and gain.capacity > 0


cdef inline void count_seats(Gain* gain, Py_ssize_t n, Py_ssize_t lanes, Py_ssize_t whole_inputs) noexcept nogil:
    gain.n_steady, gain.capacity, gain.scores.w.n_inputs = n, min(n, whole_inputs), max(n, 1)
    gain.stride = round_up(max(n, 1), lanes)
