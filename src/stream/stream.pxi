# The rule at an automatic rate: on standardised inputs, with a falling step and averaged weights.
#
# `parameters` learns fast and noisily. `average` catches up with it at each review, and the weights
# that the user sees lie between the two. Reviews fall at fixed sample counts, so chunking is immaterial.
# Step and averaging window stop changing at maturity, so that a drifting target is still followed.

cdef extern from *:
    # Tuned on one pass over small real data sets.
    const double BOLDNESS "1.5"     # the first rate, over one that cancels a typical sample's error
    const double AGEING "2.0"       # how fast the rate falls
    const double OVERSHOOT "1.25"   # allowed to a long sample, which offsets its smaller rate

cdef enum:
    MATURITY_PER_WEIGHT = 200   # samples; the steady excess error is then about 1% of the noise
    LEAST_MATURITY = 2000
    WARM_UP = 16                # samples over which the rate rises, while the scales are still rough
    GUARDED_WARM_UP = 128       # the same from given weights, which may be good already
    GUARDED_SLOWING = 25        # squared
    REVIEWS_PER_AGE = 16
    WINDOWS_PER_AGE = 4
    LEAST_EVIDENCE = 16         # samples since the last review, to measure the noise that drift must exceed
    FIRST_SPARSE_REVIEW = 64    # samples, at most
    SPARSE_LOOKAHEAD = 96       # rows whose entries are counted at a time
    SPARSE_REVIEW_COST = 8      # sparse entries per input between reviews, so that cost follows the non-zeros

cdef struct Schedule:
    double age              # samples before the last review, up to maturity
    Py_ssize_t since        # samples after it
    Py_ssize_t entries      # sparse entries after it
    double rate
    bint overdue            # whether a review must come before the next sample


cdef void add_at_centre(State* state, Scaler scaler, real sign, real* spare) noexcept nogil:
    """bias += sign · W centre: +1 turns a bias for raw inputs into one for centred inputs, −1 turns it back."""
    if not scaler.centred_span[1]:
        return
    cdef Batch centre = scaler.centre_row()
    cdef Job job = plain_job(state, &centre)
    job.state.scale *= sign
    job.batch.out = spare
    run_job(&job, SUM)
    memcpy(state.bias, spare, state.w.n_outputs * sizeof(real))


@cython.final
cdef class Stream(Layer):
    cdef readonly Parameters average, published
    cdef public Parameters anchor   # see jumps.pxi; None for zeros
    cdef readonly Scaler scaler
    cdef public Schedule schedule
    cdef public Layer whitener      # if set, turns centred inputs into directions
    cdef readonly double largest_step   # the rate·‖z‖² that cancels an error where g is steepest
    cdef real[::1] average_outputs

    def __init__(self, Py_ssize_t n_inputs, Py_ssize_t n_outputs, Activation activation, bint tiled, bint bias,
                 double largest_step):
        super().__init__(n_inputs, n_outputs, activation, tiled)
        self.average, self.published = self.parameters.blank(), self.parameters.blank()
        self.largest_step = largest_step
        # Staged rows should stay in the first-level cache, unless loading the weights costs more.
        cdef Py_ssize_t rows = max(8192 // (n_inputs * REAL_BYTES), 3 * n_outputs)
        rows = round_up(min(rows, 8 * WHOLE_BLOCKS), TILE_SAMPLES if tiled else ROW_SAMPLES)
        self.scaler = Scaler(n_inputs, bias, rows)
        self.scaler.skips_glitches = True
        self.average_outputs = aligned_zeros((max(rows, self.scaler.starts.shape[0]) * n_outputs,))

    cdef inline double maturity(self) noexcept nogil:
        return max(MATURITY_PER_WEIGHT * (self.n_inputs + 1.), <double>LEAST_MATURITY)

    cdef inline real freshness(self, Py_ssize_t since) noexcept nogil:
        """The share of the fast weights in the published ones."""
        return <real>(since / (since + self.schedule.age / WINDOWS_PER_AGE)) if since else 0

    cdef inline void mix(self, State* out, real share) noexcept nogil:
        blend(out, &self.average.state, &self.parameters.state, share)

    cdef void shift_biases(self, real sign) noexcept nogil:
        add_at_centre(&self.parameters.state, self.scaler, sign, &self.average_outputs[0])
        add_at_centre(&self.average.state, self.scaler, sign, &self.average_outputs[0])

    cdef void review(self, bint drifts=False) noexcept nogil:
        cdef Schedule* schedule = &self.schedule
        self.mix(&self.average.state, self.freshness(schedule.since))
        if drifts:
            follow_drift(&self.average.state, &self.parameters.state, self.scaler.precision,
                         schedule.rate / schedule.since)
        memset(self.parameters.state.loss, 0, self.n_outputs * sizeof(double))
        schedule.age = min(schedule.age + schedule.since, self.maturity())
        schedule.since = schedule.entries = schedule.overdue = 0
        self.shift_biases(-1)
        self.scaler.merge(max(self.maturity() / SURVEY_STRIDE, <double>SURVEY_ALL) if self.scaler.skips_glitches
                          else INFINITY)
        self.shift_biases(1)
        schedule.rate = self.scheduled_rate()

    cdef double scheduled_rate(self) noexcept nogil:
        """It falls as 1 / √(samples per weight). Given weights may be good already, and get an older stream's."""
        cdef bint given = self.parameters.state.start > 0
        cdef double norm = max(self.scaler.survey.mean_norm + self.rule.bias_input, 1.)
        cdef double warmth = min(1., self.schedule.age / (GUARDED_WARM_UP if given else WARM_UP))
        cdef double slowing = sqrt((GUARDED_SLOWING if given else 1) + AGEING * self.schedule.age / (self.n_inputs + 1))
        return BOLDNESS * warmth * self.largest_step / (norm * slowing)

    cdef inline Py_ssize_t samples_owed(self, bint sparse) noexcept nogil:
        """The samples that must still come before the next review."""
        if sparse and not self.schedule.age:    # the first centres are one sample's values, and should not stay long
            return min(self.n_inputs // 8 + 1, <Py_ssize_t>FIRST_SPARSE_REVIEW) - self.schedule.since
        return <Py_ssize_t>(self.schedule.age / REVIEWS_PER_AGE) + 1 - self.schedule.since

    cdef inline Py_ssize_t entries_owed(self, bint sparse) noexcept nogil:
        return SPARSE_REVIEW_COST * self.n_inputs - self.schedule.entries if sparse and self.schedule.age else 0

    cdef Py_ssize_t until_review(self, const Batch* batch) noexcept nogil:
        """How many of the samples to take next, without passing a review."""
        cdef bint sparse = batch.inputs.starts != NULL
        cdef Py_ssize_t n = 0, entries = self.entries_owed(sparse)
        if entries <= 0:
            return min(max(1, self.samples_owed(sparse)), batch.size)
        while n < min(batch.size, <Py_ssize_t>SPARSE_LOOKAHEAD) and entries > 0:
            entries -= row_size(&batch.inputs, n, self.n_inputs) + 1
            n += 1
        return n

    cdef Batch next_rows(self, const Batch* batch, Py_ssize_t first) noexcept nogil:
        """The samples from `first` up to the next review, with the rule and scaler made ready for them."""
        cdef Batch rest = part_of(batch, first, batch.size - first)
        cdef bint dense = not batch.inputs.starts
        self.scaler.trusted = (self.anchor_weights() == NULL if self.parameters.state.start
                               else not self.steered and self.schedule.age >= self.maturity())
        if self.steered:
            if self.descent.batch_size > 1:
                rest.size = min(rest.size, self.descent.batch_size - self.descent.pending)
            return rest
        if not self.scaler.survey.n_rows:
            self.scaler.survey.centre_all = dense
            self.schedule.rate = self.largest_step / (GUARDED_WARM_UP if self.parameters.state.start else 1)
            if self.scaler.centres:
                self.shift_biases(-1)
                self.scaler.centre_on(&rest.inputs)
                self.shift_biases(1)
        elif self.schedule.overdue or self.scaler.survey.centre_all != dense:
            self.scaler.survey.centre_all = dense
            self.review()
        self.rule.rate = self.schedule.rate
        self.rule.cap = self.largest_step * (OVERSHOOT if self.schedule.age else 1)  # the first sets the bias
        if self.parameters.state.start and self.schedule.age < GUARDED_WARM_UP:
            self.rule.cap *= (self.schedule.age + 1) / GUARDED_WARM_UP
        rest.size = self.until_review(&rest)
        if self.anchor_weights() or not self.scaler.survey.n_rows:  # until a set sample
            rest.size = 1
        return rest

    cdef void count(self, const Batch* raw) noexcept nogil:
        """Count samples as done, and hold a review if they make one due."""
        cdef bint sparse = raw.inputs.starts != NULL
        if self.steered or not raw.size:
            return
        self.schedule.since += raw.size
        if sparse:
            self.schedule.entries += count_entries(raw, self.n_inputs) + raw.size
        if self.samples_owed(sparse) <= 0 and self.entries_owed(sparse) <= 0:
            # After a long interval the average catches up anyway.
            self.review(LEAST_EVIDENCE <= self.schedule.since <= self.schedule.age / 8)

    cdef Py_ssize_t train(self, const Batch* batch, bint ends_batch) noexcept nogil:
        cdef Py_ssize_t failed, calm, first = 0
        cdef Batch raw, staged, part
        while first < batch.size:
            raw = self.next_rows(batch, first)
            staged = self.scaler.stage(&raw)
            if self.whitener is not None:
                part = dense_batch(staged.inputs.x, staged.size, staged.inputs.stride)
                part.out, part.out_stride = <real*>staged.inputs.direction, staged.inputs.stride
                self.whitener.write_sums(&self.whitener.parameters.state, &part)
            calm = staged.size - (not self.scaler.jumps.empty() or self.scaler.glitch)
            part = part_of(&staged, 0, calm)
            failed = Layer.train(self, &part, ends_batch and first + calm == batch.size)
            if failed >= 0:
                return first + failed
            if part.out:
                self.blend_outputs(&part)
            raw.size = calm
            self.count(&raw)
            first += calm
            if calm < staged.size:
                raw, part = part_of(&raw, calm, 1), part_of(&staged, calm, 1)
                if not self.train_after_jump(&raw, &part, ends_batch and first + 1 == batch.size):
                    return first
                first += 1
        return -1

    cdef void blend_outputs(self, const Batch* staged) noexcept nogil:
        """Turn the fast weights' net inputs into those of the published weights."""
        cdef Py_ssize_t sample, m = self.n_outputs
        cdef real share
        cdef Batch slow = staged[0]
        slow.out = &self.average_outputs[0]
        self.write_sums(&self.average.state, &slow)
        for sample in range(staged.size):
            share = self.freshness(self.schedule.since + sample)
            if m == 1:
                staged.out[sample] = (1 - share) * slow.out[sample] + share * staged.out[sample]
            else:
                combine(staged.out + sample * m, 1 - share, slow.out + sample * m, share, staged.out + sample * m, m)

    cdef inline const Weights* anchor_weights(self) noexcept nogil:
        """Given weights hold while the scales are rough. Later they may long have been abandoned."""
        if self.anchor is None or self.scaler.survey.n_rows >= GUARDED_WARM_UP:
            return NULL
        return &self.anchor.state.w

    @property
    def anchored(self):
        return self.anchor_weights() != NULL

    cdef inline Py_ssize_t shrink(self, const State* state, const Batch* staged) noexcept nogil:
        cdef Job job = Job(state[0], self.rule, staged[0], -1)
        job.state.peak = self.parameters.state.peak
        return shrink_unfounded(&job, self.anchor_weights(), self.scaler.jumps, &self.average_outputs[0])

    cdef bint train_after_jump(self, const Batch* raw, Batch* staged, bint ends_batch) noexcept nogil:
        """Answer for a sample, shrink the weights that it proves unfounded, then learn it unless it is a glitch."""
        cdef Py_ssize_t doubted, start = row_start(&staged.inputs, 0)
        if staged.out:
            damp_jumps(self.scaler.jumps, ANSWER)
            self.write_sums(&self.parameters.state, staged)
            self.blend_outputs(staged)
            add_anchored(staged.out, self.anchor_weights(), self.scaler.jumps)
            damp_jumps(self.scaler.jumps, NONE)
        doubted = self.shrink(&self.average.state, staged)
        if doubted < 0 or self.shrink(&self.parameters.state, staged) < 0:
            return False
        if not doubted:
            self.scaler.trust_tested()
        staged.out = NULL
        if self.scaler.glitch:  # it is checked as any other, but its error is not the weights' fault
            if not (all_finite(staged.inputs.x + start, row_size(&staged.inputs, 0, self.n_inputs))
                    and all_finite(targets_of(staged, 0), self.n_outputs)):
                return False
        elif Layer.train(self, staged, ends_batch) >= 0:
            return False
        self.count(raw)
        return True

    cdef bint train_one(self, const Batch* batch) noexcept nogil:
        # Values far from overflow cannot fail. Others, and a user's function, take the path that can roll back.
        cdef double size = dot(batch.inputs.x, batch.inputs.x, self.n_inputs) + dot(batch.t, batch.t, self.n_outputs)
        return size < sqrt(LARGEST) * 1e6 and not self.calls_back and self.train(batch, True) < 0

    cdef const State* answering(self, const Batch* batch) noexcept nogil:
        """Bring `published` up to date: wholly, or as far as a few sparse rows need it."""
        cdef State* out = &self.published.state
        cdef real share = self.freshness(self.schedule.since)
        cdef Batch centre = self.scaler.centre_row()
        if batch and batch.inputs.starts and 16 * count_entries(batch, self.n_inputs) < self.n_inputs:
            blend_columns(out, &self.average.state, &self.parameters.state, share, batch)
            blend_columns(out, &self.average.state, &self.parameters.state, share, &centre)
            combine(out.bias, 1 - share, self.average.state.bias, share, self.parameters.state.bias, self.n_outputs)
        else:
            self.mix(out, share)
        add_at_centre(out, self.scaler, -1, &self.average_outputs[0])
        return out

    def publish(self) -> Parameters:
        """The weights and bias that the user sees."""
        self.answering(NULL)
        return self.published

    def observe(self, Samples samples not None):
        """Learn the inputs' scales, and nothing else."""
        cdef Py_ssize_t first = 0
        cdef Batch raw
        self.scaler.skips_glitches = False
        with nogil:
            while first < samples.batch.size:
                raw = self.next_rows(&samples.batch, first)
                raw.size = self.scaler.stage(&raw).size
                self.count(&raw)
                first += raw.size

    def hold_review(self):
        self.review()

    def catch_up(self, real share):
        """Move the average this share of the way to the fast weights."""
        self.mix(&self.average.state, share)

    def move_centre(self, centre):
        """Centre the inputs elsewhere, leaving the outputs as they are. A review must come just before."""
        self.shift_biases(-1)
        self.scaler.running[0, :self.n_inputs] = centre
        self.scaler.list_centred()
        self.shift_biases(1)

    def uncentre(self):
        """Take raw inputs until the next sample, so that weights and bias can be set exactly."""
        if not self.steered:
            self.review()
        self.move_centre(0)
        self.schedule.overdue = True

    def steer(self):
        """Stop the reviews. Saved meanwhile, the stream goes on as a mature one."""
        self.steered = True
        self.schedule.age, self.schedule.overdue = self.maturity(), True

    def resume(self):
        """Go on from the average as a mature stream, once `fit` has stopped steering."""
        self.steered, self.whitener, self.anchor, self.scaler.skips_glitches = False, None, None, True
        memcpy(self.parameters.state.w.values, self.average.state.w.values,
               stored_size(&self.average.state.w) * sizeof(real))
        self.parameters.bias[:] = self.average.bias
        self.parameters.state.scale = 1

    def columns_touched(self, columns, Py_ssize_t n_samples):
        cdef Py_ssize_t entries = self.schedule.entries + len(columns) + n_samples
        if (not self.schedule.age or self.schedule.overdue or self.scaler.survey.centre_all
                or entries >= SPARSE_REVIEW_COST * self.n_inputs
                or super().columns_touched(columns, n_samples) is None):
            return None
        return np.concatenate([columns, self.scaler.centred[:self.scaler.centred_span[1]]])
