# A single layer at the automatic rate, and its gain.

INPUT_ROWS = ("centre", "scale", "changes", "previous", "unvaried", "sums", "squares", "precision", "prior", "pull",
              "settled", "held", "window_sums", "window_squares", "mean")
OUTPUT_ROWS = ("noise", "spread", "mean", "curvature", "surprise", "tail", "carry", "carry_share", "lean", "residual",
               "usual_share", "information", "kept", "energy", "extent")


@cython.final
cdef class Gain:
    """All that a stream knows besides its weights. `seats` are the columns of the steady inputs; None for all."""

    cdef stream.Gain c
    cdef readonly cnp.ndarray inputs, outputs   # with the rows named in INPUT_ROWS and OUTPUT_ROWS
    cdef readonly cnp.ndarray matrices          # A and P
    cdef readonly cnp.ndarray varied            # the seat of each of their rows after the first
    cdef readonly cnp.ndarray sightings         # with room for as many columns as the layer has
    cdef readonly Layer scores
    cdef cnp.ndarray staged, columns
    cdef Py_ssize_t whole_inputs

    def __init__(self, Layer layer not None, seats, Py_ssize_t whole_inputs):
        cdef stream.Gain* c = &self.c
        cdef Py_ssize_t n_steady = layer.c.w.n_inputs if seats is None else len(seats)
        cdef Py_ssize_t room = n_steady if seats is None else max(n_steady, whole_inputs)   # for late arrivals
        cdef Py_ssize_t stride = round_up(max(room, 1), layer.lanes), capacity = min(room, whole_inputs)
        c.n_outputs, self.whole_inputs = layer.c.w.n_outputs, whole_inputs
        self.inputs = aligned_zeros((len(INPUT_ROWS), stride))
        self.outputs = aligned_zeros((len(OUTPUT_ROWS), round_up(c.n_outputs, layer.lanes)))
        self.inputs[INPUT_ROWS.index("unvaried"), :n_steady] = 1
        self.scores = Layer(max(room, 1), c.n_outputs, layer.tiled, layer.lanes)
        self.staged = aligned_zeros((2, MAX_STAGED, stride))
        c.scores = &self.scores.c
        stream.count_seats(c, n_steady, layer.lanes, whole_inputs)
        point_at_rows(&c.steady, self.inputs)
        point_at_rows(&c.errors, self.outputs)
        point_at_rows(c.z, self.staged[0])
        point_at_rows(c.directions, self.staged[1])

        cdef Py_ssize_t width = round_up(capacity + 1, layer.lanes * REAL_BYTES // 8)
        storage = aligned_zeros((2 * width + 2 * MAX_STAGED, width * 8 // REAL_BYTES)).view(np.float64)
        self.matrices, self.varied = storage[:2 * width].reshape(2, width, width), np.zeros(capacity, np.intc)
        c.information = Symmetric(<double*>cnp.PyArray_DATA(self.matrices), 1, width)
        c.inverse = Symmetric(c.information.values + width * width, 1, width)
        c.order = <int*>cnp.PyArray_DATA(self.varied)
        point_at_rows(c.wide, storage[2 * width:])
        if seats is not None:
            self.columns = np.zeros(room, np.intc)
            self.columns[:n_steady], c.columns = seats, <int*>cnp.PyArray_DATA(self.columns)
            self.reserve(layer.capacity())
            self.sightings[self.seats, 1] = -1 - np.arange(n_steady)

    cdef int reserve(self, Py_ssize_t capacity) except -1:
        sightings = aligned_zeros((capacity, 2))
        if self.sightings is not None:
            sightings[:len(self.sightings)] = self.sightings
        self.sightings, self.c.table = sightings, <stream.Sightings*>data(sightings)
        return 0

    @property
    def seats(self):
        return None if self.columns is None else self.columns[:self.c.n_steady]

    @property
    def n_steady(self):
        return self.c.n_steady

    @n_steady.setter
    def n_steady(self, Py_ssize_t n_steady):
        stream.count_seats(&self.c, min(n_steady, self.c.n_steady), self.scores.lanes, self.whole_inputs)

    def is_whole(self) -> bool:
        return stream.is_whole(&self.c)

    @property
    def tally(self):
        return self.c.tally

    @tally.setter
    def tally(self, stream.Tally tally):
        self.c.tally = tally


@cython.final
cdef class Stream(Learner):
    cdef stream.Stream own
    cdef Gain held
    cdef readonly cnp.ndarray level     # the bias for the user's inputs, once it is published
    cdef cnp.ndarray staged, saved
    cdef vector[real] values            # room for a row's entries
    cdef vector[int] columns

    def __init__(self, Py_ssize_t n_inputs, Py_ssize_t n_outputs, Activation activation not None, bint tiled):
        cdef stream.Stream* c = &self.own
        self.set_up(c, &self.kernels.stream, n_inputs, n_outputs, n_inputs * n_outputs,
                    Layer(n_inputs, n_outputs, tiled, self.kernels.lanes), activation)
        c.padded = round_up(n_outputs, self.kernels.lanes)
        self.staged = aligned_zeros((2, MAX_STAGED, c.padded))
        point_at_rows(c.nets, self.staged[0])
        point_at_rows(c.deltas, self.staged[1])
        self.level, zeros, room = aligned_zeros((3, max(c.padded, <Py_ssize_t>MAX_STAGED)))
        c.level, c.zeros, c.room = data(self.level), data(zeros), data(room)
        self.saved = aligned_zeros((stream.N_OUTPUT_ROWS + 1, c.padded))
        c.saved, c.level_is_current, c.opening = data(self.saved), True, True

    def configure(self, stream.Constants constants, double memory, double l2, double steepest, bint bounded,
                  bint takes_gaps):
        """Call after `set_rule` and `set_decay`."""
        cdef const Rule* rule = &self.c.rule
        cdef stream.Unit unit = stream.Unit(
            rule.activation, rule.kind, <real>steepest, bounded, bounded or rule.activation.kind == EXP, 1)
        if rule.activation.kind == SOFTMAX:
            unit.function.kind, unit.doubling = LOGISTIC, 2
        self.own.quickest, self.own.quick = <real>(1 / constants.recent), <real>(1 / constants.window)
        self.own.setting = stream.Setting(constants, unit, memory, l2, 1 - rule.keep, rule.bias_input, takes_gaps)
        self.takes_gaps, self.reads_columns = takes_gaps, not takes_gaps

    cdef int make_room(self, const Chunk* chunk) except -1:
        cdef Py_ssize_t sample, room = 0
        if not (self.takes_gaps or (self.own.gain and self.own.gain.table)):
            return 0
        for sample in range(chunk.size):
            room = max(room, row_size(&chunk.inputs, sample, self.n_inputs))
        room = round_up(room + 1, MAX_LANES)
        if <Py_ssize_t>self.columns.size() < room:
            self.values.resize(6 * room)
            self.columns.resize(room)
        cdef real* first = self.values.data()
        self.own.gathered = stream.Gathered(first, first + room, first + 2 * room, first + 3 * room)
        self.own.values, self.own.filled, self.own.columns = first + 4 * room, first + 5 * room, self.columns.data()
        return 0

    cdef bint can_widen(self) noexcept:
        return self.own.gain and self.own.gain.table and not self.own.opening

    cdef int reserve(self, Py_ssize_t n_inputs) except -1:
        Learner.reserve(self, n_inputs)
        if self.own.gain and self.own.gain.table and len(self.held.sightings) < n_inputs:
            self.held.reserve(self.output.capacity())
        return 0

    @property
    def gain(self):
        return self.held

    @gain.setter
    def gain(self, Gain gain):
        self.held, self.own.gain = gain, <stream.Gain*>NULL if gain is None else &gain.c

    @property
    def n_doubted(self):
        return self.own.n_doubted

    @n_doubted.setter
    def n_doubted(self, long long n_doubted):
        self.own.n_doubted = n_doubted

    @property
    def opening(self):
        return self.own.opening

    @opening.setter
    def opening(self, bint opening):
        self.own.opening = opening

    @property
    def level_is_current(self):
        return self.own.level_is_current

    @level_is_current.setter
    def level_is_current(self, bint level_is_current):
        self.own.level_is_current = level_is_current

    @property
    def is_learning(self):
        return self.own.is_learning

    def memory(self, Py_ssize_t n_inputs):
        """In samples, once this many inputs have varied."""
        return self.kernels.memory_for(&self.own.setting, n_inputs, 1)

    @property
    def has_bias(self):
        return self.c.rule.bias_input != 0

    @property
    def steepest(self):
        return self.own.setting.unit.steepest

    @property
    def decays(self):
        return self.c.rule.keep != 1

    def set_share(self, double share):
        self.own.setting.constants.share = share

    def begin(self, Gain gain not None, real[::1] scales not None):
        """Take on a new gain, whose inputs have these scales where they are known. The outputs stay as they are."""
        self.gain = gain
        self.kernels.begin_stream(&self.own, &scales[0])

    def centre_bias(self):
        """Make `level` the bias."""
        self.kernels.centre_bias(&self.own)

    def publish(self):
        """Bring `level` up to date."""
        self.kernels.published(&self.own)

    def rescale_sightings(self):
        """Do now, if it is near, the one thing by which a short call could change the inputs that it lacks."""
        self.kernels.rescale_sightings(self.own.gain, self.n_inputs)
