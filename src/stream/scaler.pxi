# Standardises inputs on their way to the rule, so that one rate suits data of any scale.
#
# The weights stay in the user's units. They see x − centre and move along (x − centre)·precision,
# which is the delta rule on z = (x − centre)·√precision. So new estimates never change the outputs.

cdef enum:
    Z_LIMIT = 16        # z² stays below this: a rare or heavy-tailed input is scaled by its reach instead
    ALLOWANCE = 64      # the growth of z² past that limit which mature weights are trusted to withstand
    SUDDEN = 4          # the growth of z² past it, in one sample, that puts a weight to the test
    WELL_FOUNDED = 32   # typical values of an input, after which a lone far greater one is a glitch
    GLITCH_GAP = 8      # rows within which a second one shows a change of scale instead
    SPARSE_ROOM = 4096  # entries staged at once, beyond what one row can need
    ROWS_PER_ALLOWANCE = 200    # that a young stream must see to earn one more of it
    SURVEY_ALL = 1024   # samples after which the moments come from one in SURVEY_STRIDE
    SURVEY_STRIDE = 7   # a prime, so as not to fall in step with common periods

cdef struct Survey:
    long long n_rows    # staged so far
    long long last_glitch
    double n_merged     # behind `moments`
    Py_ssize_t n_fresh  # behind the running sums
    bint centre_all     # dense rows centre every input; sparse rows only those that are often non-zero
    double mean_norm    # of z


@cython.final
cdef class Scaler:
    cdef readonly cnp.ndarray running       # centre, precision, Σr and Σr² since the last merge, with r = x − centre
    cdef readonly cnp.ndarray moments       # mean, variance, reach and strain
    cdef public Survey survey
    cdef Py_ssize_t n_inputs
    cdef readonly bint centres
    cdef real* centre
    cdef real* precision
    cdef real* sums
    cdef real* squares
    cdef double[::1] mean, variance
    cdef double[::1] reach                  # the last |r| that passed the limit
    cdef double[::1] strain                 # the recent growth in variance that the weights have not followed
    cdef int[::1] centred, slot             # the inputs with a centre, and each input's place among them or −1
    cdef real[::1] centred_values
    cdef Py_ssize_t[::1] centred_span       # with the two above, the centre as a sparse row
    cdef vector[Jump] jumps                 # of the last staged row, with room for one per input
    cdef bint trusted                       # whether the weights have matured, or come from `fit` or the user
    cdef bint skips_glitches, glitch        # glitch: whether the last staged row is not to be learned
    cdef real[::1] x, direction             # the staged rows
    cdef int[::1] columns
    cdef Py_ssize_t[::1] starts
    cdef Py_ssize_t stride, max_rows

    def __init__(self, Py_ssize_t n_inputs, bint centres, Py_ssize_t max_rows):
        self.n_inputs, self.centres, self.max_rows = n_inputs, centres, max_rows
        self.stride = round_up(n_inputs, LANES)
        self.running = aligned_zeros((4, self.stride))
        self.running[1] = LARGEST           # so that a constant input passes the limit as soon as it varies
        self.centre = data(self.running)
        self.precision, self.sums = self.centre + self.stride, self.centre + 2 * self.stride
        self.squares = self.centre + 3 * self.stride
        self.moments = np.zeros((4, n_inputs))
        self.mean, self.variance, self.reach, self.strain = self.moments
        self.centred, self.slot = np.zeros((2, n_inputs), np.intc)
        self.centred_values = np.zeros(n_inputs, dtype)
        self.jumps.reserve(n_inputs)
        self.centred_span = np.zeros(2, np.intp)
        self.x, self.direction = aligned_zeros((2, max(max_rows * self.stride, 2 * self.stride + SPARSE_ROOM)))
        self.columns = np.zeros(2 * self.stride + SPARSE_ROOM, np.intc)
        self.starts = np.zeros(SEGMENT_BLOCKS * 4 + 1, np.intp)
        self.list_centred()

    cpdef void list_centred(self) noexcept nogil:
        """To be called whenever the centres change."""
        cdef int i, count = 0
        for i in range(self.n_inputs):
            self.slot[i] = count if self.centre[i] else -1
            if self.centre[i]:
                self.centred[count], self.centred_values[count] = i, self.centre[i]
                count += 1
        self.centred_span[1] = count

    cdef Batch centre_row(self) noexcept nogil:
        cdef Batch row = dense_batch(&self.centred_values[0], 1, 0)
        row.inputs.columns, row.inputs.starts = &self.centred[0], &self.centred_span[0]
        return row

    cdef void centre_on(self, const Inputs* inputs) noexcept nogil:
        """Take the first sample as the first centre."""
        cdef Py_ssize_t k, start = row_start(inputs, 0)
        memset(self.centre, 0, self.n_inputs * sizeof(real))
        for k in range(row_size(inputs, 0, self.n_inputs)):
            self.centre[inputs.columns[start + k] if inputs.starts else k] = inputs.x[start + k]
        self.list_centred()

    cdef inline real precision_of(self, Py_ssize_t i, double mean_square) noexcept nogil:
        # The margin keeps a repeat of the largest value from passing the limit by rounding.
        cdef double spread = max(mean_square, self.reach[i] * self.reach[i] * (1.25 / Z_LIMIT))
        return <real>(1 / spread) if spread * LARGEST > 1 else LARGEST

    cdef void widen(self, Py_ssize_t i, real* staged) noexcept nogil:
        """Make room for a value that passes the limit, unless it is a glitch.

        Once an input has outgrown its allowance, its weights were fitted to too narrow a range, and may have
        to shrink as it grows. The less that has been seen, the smaller the allowance.
        """
        cdef real r = staged[0]
        cdef double excess = <double>r * r * self.precision[i] / Z_LIMIT
        cdef real trial = <real>(1 / sqrt(excess)) if excess > SUDDEN else 1
        cdef double earned = 0.1 + <double>self.survey.n_rows / ROWS_PER_ALLOWANCE
        cdef double allowance = ALLOWANCE if self.trusted else min(earned, ALLOWANCE)
        if (excess > ALLOWANCE and self.skips_glitches and self.survey.n_rows > self.survey.last_glitch + GLITCH_GAP
                and self.survey.n_merged * self.variance[i] * self.precision[i] > WELL_FOUNDED):
            self.glitch = True
            return
        # An input that has never varied has no learned weights, but one too faint to measure may.
        cdef bint has_weights = self.precision[i] < LARGEST or self.survey.centre_all
        self.reach[i] = fabs(r)
        self.precision[i] = self.precision_of(i, <double>r * r / min(self.survey.n_rows + 1, Z_LIMIT))
        if has_weights:
            excess = min(excess * (1 + self.strain[i]), 1e300)
            if excess > allowance or (trial < 1 and self.trusted):
                self.jumps.push_back(Jump(i, staged, r, <real>sqrt(min(allowance / excess, 1.)), trial))
            excess = min(excess, allowance, ALLOWANCE)
            self.strain[i] = max(excess * Z_LIMIT / (<double>r * r * self.precision[i]) - 1, 0.)

    cdef void trust_tested(self) noexcept nogil:
        """Forget the strain on the weights that the last staged row has borne out."""
        cdef size_t k
        for k in range(self.jumps.size()):
            if self.jumps[k].trial < 1:
                self.strain[self.jumps[k].column] = 0

    cdef inline bint count_row(self) noexcept nogil:
        """Return whether the row is one of those that the moments come from."""
        self.survey.n_rows += 1
        if self.glitch:
            self.survey.last_glitch = self.survey.n_rows
            return False
        if self.survey.n_rows > SURVEY_ALL and self.survey.n_rows % SURVEY_STRIDE:
            return False
        self.survey.n_fresh += 1
        return True

    cdef inline void stage_dense_row(self, const real* row, const real* ahead, real* x, real* direction,
                                     bint counts) noexcept nogil:
        cdef Py_ssize_t i = 0, n = self.n_inputs
        cdef const real* centre = self.centre
        cdef const real* precision = self.precision
        cdef vec r, scaled, largest = splat(0)
        while i < n:
            r = load_upto(row + i, n - i) - load(centre + i)
            prefetch(ahead + i)
            scaled = r * load(precision + i)
            store(x + i, r)
            store(direction + i, scaled)
            largest = larger(largest, r * scaled)
            i += LANES
        if not counts:
            memset(direction, 0, n * sizeof(real))
            return
        if not all_at_most(largest, splat(Z_LIMIT)):
            for i in range(n):
                if x[i] * direction[i] > Z_LIMIT:
                    self.widen(i, x + i)
                    direction[i] = x[i] * precision[i]
        if self.count_row():
            i = 0
            while i < n:
                r = load(x + i)
                store(self.sums + i, load(self.sums + i) + r)
                store(self.squares + i, madd(r, r, load(self.squares + i)))
                i += LANES

    cdef inline Py_ssize_t stage_sparse_row(self, const real* values, const int* columns, Py_ssize_t size,
                                            Py_ssize_t at, bint counts) noexcept nogil:
        """Stage the centred inputs and then the row's others, from position `at`. Return where they end."""
        cdef Py_ssize_t k, n_centred = self.centred_span[1], end = at + n_centred
        cdef real* x = &self.x[0]
        cdef real* direction = &self.direction[0]
        cdef int* staged = &self.columns[0]
        cdef const real* precision = self.precision
        for k in range(n_centred):
            staged[at + k], x[at + k] = self.centred[k], -self.centred_values[k]
        if not n_centred:
            memcpy(staged + at, columns, size * sizeof(int))
            memcpy(x + at, values, size * sizeof(real))
            end += size
        if n_centred:
            for k in range(size):
                if self.slot[columns[k]] >= 0:
                    x[at + self.slot[columns[k]]] += values[k]
                else:
                    staged[end], x[end] = columns[k], values[k]
                    end += 1
        if not counts:
            memset(direction + at, 0, (end - at) * sizeof(real))
            return end
        for k in range(at, end):
            direction[k] = x[k] * precision[staged[k]]
        for k in range(at, end):
            if x[k] * direction[k] > Z_LIMIT:
                self.widen(staged[k], x + k)
                direction[k] = x[k] * precision[staged[k]]
        if self.count_row():
            for k in range(at, end):
                self.sums[staged[k]] += x[k]
                self.squares[staged[k]] += x[k] * x[k]
        return end

    cdef Batch stage(self, const Batch* raw) noexcept nogil:
        """Stage as many samples as fit, at least one. One with a jump or a glitch is the last."""
        cdef Batch staged = raw[0]
        cdef const Inputs* inputs = &raw.inputs
        cdef const real* ahead
        cdef bint counts
        cdef Py_ssize_t start, size, n = 0
        cdef Py_ssize_t limit = min(raw.size, self.starts.shape[0] - 1 if inputs.starts else self.max_rows)
        staged.inputs = Inputs(&self.x[0], &self.direction[0], self.stride, NULL, NULL, NULL, 0)
        if inputs.starts:
            staged.inputs.starts, staged.inputs.columns = &self.starts[0], &self.columns[0]
        self.jumps.clear()
        self.glitch = False
        while n < limit and self.jumps.empty() and not self.glitch:
            counts = not raw.gains or raw.gains[n] > 0      # a sample without weight must not sway the scales
            start, size = row_start(inputs, n), row_size(inputs, n, self.n_inputs)
            if inputs.order or inputs.starts:
                fetch_row(raw, n + ROWS_AHEAD, self.n_inputs)
            if not inputs.starts:
                ahead = inputs.x + start + (0 if inputs.order else 8192 // REAL_BYTES)
                self.stage_dense_row(inputs.x + start, ahead, &self.x[n * self.stride],
                                     &self.direction[n * self.stride], counts)
            elif self.starts[n] + self.centred_span[1] + size <= self.columns.shape[0]:
                self.starts[n + 1] = self.stage_sparse_row(inputs.x + start, inputs.columns + start, size,
                                                           self.starts[n], counts)
            else:
                break
            n += 1
        staged.size = n
        return staged

    cdef void merge(self, double memory) noexcept nogil:
        """Merge the running sums into the moments (Chan, Golub and LeVeque), and renew centres and precisions.

        Moments older than `memory` surveyed rows fade, so that a past scale cannot hold learning back.
        """
        cdef Py_ssize_t i
        cdef double mean, variance, gap, offset, before, norm = 0
        cdef double fresh = self.survey.n_fresh
        cdef bint fades = self.survey.n_merged > memory
        self.survey.n_merged = min(self.survey.n_merged, memory)
        cdef double share = fresh / max(self.survey.n_merged + fresh, 1.), per_row = 1 / max(fresh, 1.)
        for i in range(self.n_inputs):
            mean = self.sums[i] * per_row
            variance = max(self.squares[i] * per_row - mean * mean, 0.)
            gap = self.centre[i] - self.mean[i] + mean
            self.mean[i] += share * gap
            self.variance[i] += share * (variance - self.variance[i] + (1 - share) * gap * gap)
            if fades and variance > 1e-3 * mean * mean:     # an idle input keeps its scale
                self.reach[i] *= 1 - share
            if self.reach[i] * self.reach[i] < self.variance[i]:
                self.reach[i] = sqrt(self.variance[i])
            self.sums[i] = self.squares[i] = 0
            # mean² exceeds a quarter of the variance only if a fifth of the values are non-zero.
            if self.centres and (self.survey.centre_all or 4 * self.mean[i] * self.mean[i] > self.variance[i]):
                self.centre[i] = <real>self.mean[i]
            else:
                self.centre[i] = 0
            offset = self.mean[i] - self.centre[i]
            variance = self.variance[i] + offset * offset
            before, self.precision[i] = self.precision[i], self.precision_of(i, variance)
            if before < LARGEST:    # the weights are taken to follow a tenth of the growth between two reviews
                self.strain[i] = max(min(0.9 * (1 + self.strain[i]) * before / self.precision[i], 1e6) - 1, 0.)
            norm += variance * self.precision[i]
        self.survey.n_merged += fresh
        self.survey.n_fresh = 0
        self.survey.mean_norm = norm
        self.list_centred()
