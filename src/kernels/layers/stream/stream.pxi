# The rule at the automatic rate, the Kalman gain:  W += δ (P z)ᵀ,  with δ = (t − y) g′(h) / (1 + zᵀP z).
#
# gain.pxi keeps P, errors.pxi finds δ, and renewal.pxi forgets. Samples are staged a block at a time, on the guess
# that P will stand; the first that changes it ends the block. Blocks therefore change only the rounding.

cdef enum:
    BLOCK_BYTES = 1 << 14   # of staged rows and their directions, so that they stay in the first-level cache


# ---- The two products. Tiles take a whole block at once; rows go sample by sample.


cdef inline void find_nets(Stream* stream, Py_ssize_t b, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j, c, stride = stream.gain.stride
    cdef Layer* layer = stream.output
    cdef Layer unbiased
    cdef const real* z = stream.gain.z[b]
    cdef real* h = stream.nets[b]
    if stream.gain.table:
        memcpy(h, layer.bias, stream.padded * sizeof(real))
        if stream.gain.n_steady:
            add_at(stream.gain, layer, stream.gain.steady.centre, -1, h)
        entry_products(layer, stream.entries, h, SUM)
    elif layer.w.tile == 1:
        for j in range(stream.n_outputs):
            h[j] = layer.bias[j] + <real>layer.scale * dot(layer.w.values + j * layer.w.tile_stride, z, stride)
    else:
        if not b:
            unbiased = layer[0]
            unbiased.bias = stream.zeros
            run_products(&unbiased, dense_chunk(z, n, stride), h, stream.padded, SUM)
        for c in range(b):  # the updates of the block's earlier samples
            stream.room[c] = dot(z, stream.gain.directions[c], stride)
        add_scaled_rows(h, stream.deltas[0], stream.padded, b, stream.room, 1)
        combine(h, 1, h, 1, layer.bias, stream.padded)


cdef inline void update_now(Stream* stream, Py_ssize_t b) noexcept nogil:
    cdef Py_ssize_t j
    cdef const Layer* layer = stream.output
    cdef const real* direction = stream.gain.directions[b]
    cdef real* deltas = stream.deltas[b]
    if stream.gain.table:
        entry_products(layer, Entries(stream.gain.columns, direction, stream.gain.n_steady), deltas, ADD)
        direction = stream.gathered.directions
        entry_products(layer, Entries(stream.entries.columns, direction, stream.entries.size), deltas, ADD)
    elif layer.w.tile == 1:
        for j in range(stream.n_outputs):
            add_rows_at(1, layer.w.values + j * layer.w.tile_stride, direction, stream.gain.stride, deltas + j, 0,
                        1 if layer.scale == 1 else <real>(1 / layer.scale))


cdef inline void close_block(Stream* stream, Py_ssize_t n, const double* weights, const Trial* trials) noexcept nogil:
    cdef Py_ssize_t j, stride = stream.gain.stride
    cdef Layer* scores = stream.gain.scores
    cdef real* deltas = stream.deltas[0]
    cdef real one = 1
    if stream.gain.table:
        stream.gain.tally.entries += max(stream.entries.size - stream.gain.n_steady, 0)
        record_sightings(occasional_of(stream.gain), stream.entries, stream.gathered, <real>weights[0])
    elif scores.w.tile > 1:
        run_products(stream.output, dense_chunk(stream.gain.directions[0], n, stride), deltas,
                     stream.padded, ADD)
    if not stream.gain.n_steady:
        return
    add_information(stream.gain, &stream.setting.constants, n, weights, trials)
    add_scaled_rows(scores.bias, deltas, stream.padded, n, &one, 0)
    if scores.w.tile > 1:
        run_products(scores, dense_chunk(stream.gain.z[0], n, stride), deltas, stream.padded, ADD)
        return
    for j in range(stream.n_outputs):
        add_scaled_rows(scores.w.values + j * scores.w.tile_stride, stream.gain.z[0], stride, n, deltas + j,
                        stream.padded)


# ---- Learning.


cdef inline Verdict answer_and_judge(Stream* stream, const Chunk* chunk, Py_ssize_t sample, Py_ssize_t b,
                                     Trial* trial) noexcept nogil:
    cdef const Constants* c = &stream.setting.constants
    cdef const Tally* tally = &stream.gain.tally
    cdef real* h = stream.nets[b]
    cdef real* bias = stream.output.bias
    if chunk.out:
        restrain(c, &stream.gain.errors, stream.n_outputs, leverage_of(trial), stream.setting.unit.bounded, bias, h,
                 chunk.out + sample * chunk.out_stride)
        if stream.rule.activation.kind == EXP:
            restrain_counts(c, &stream.setting.unit, &stream.gain.errors, stream.n_outputs, leverage_of(trial),
                            chunk.out + sample * chunk.out_stride)
    if stream.rule.activation.kind == SOFTMAX:
        to_log_odds(h, stream.n_outputs, stream.room)
    trial.t, trial.weight = targets_of(chunk, sample), <real>chunk.gains[sample] if chunk.gains else 1
    trial.information, trial.first = <real>tally.information, not tally.count
    trial.slow = <real>(1 / min(tally.count + 2, c.least_memory))
    trial.quickest, trial.quick = stream.quickest, max(stream.quick, trial.slow)
    if stream.setting.takes_gaps and not all_finite(trial.t, stream.n_outputs):
        return judge_known(c, &stream.setting.unit, &stream.gain.errors, stream.n_outputs, trial, h, bias,
                           stream.deltas[b])
    return judge(c, &stream.setting.unit, &stream.gain.errors, stream.n_outputs, trial, h, bias, stream.deltas[b])


cdef void question_prior(Stream* stream) noexcept nogil:
    memset(stream.room, 0, stream.padded * sizeof(real))
    entry_products(stream.output, shrunk_entries(occasional_of(stream.gain), stream.entries, stream.gathered),
                   stream.room, SUM)
    calibrate(stream.gain, &stream.setting, stream.room, stream.deltas[0])


cdef Py_ssize_t learn_block(Stream* stream, const Chunk* chunk, Py_ssize_t first, Py_ssize_t n, Trial* trials,
                            real heaviest) noexcept nogil:
    """Learn staged samples until one changes P. Return how many, or −1 − the place of one that is not finite."""
    cdef const Constants* c = &stream.setting.constants
    cdef Tally* tally = &stream.gain.tally
    cdef Py_ssize_t b = 0
    cdef double weights[MAX_STAGED]
    cdef Verdict verdict
    cdef bint notable = False
    while b < n and not notable:
        find_nets(stream, b, n)
        verdict = answer_and_judge(stream, chunk, first + b, b, trials + b)
        if not (verdict.weight <= heaviest and leverage_of(trials + b) <= LARGEST):
            return -1 - b
        if stream.gain.table and is_picked(<unsigned long long>tally.count, 2 * THINNING):
            question_prior(stream)
        if stream.rule.keep != 1:
            decay(stream.output, stream.rule.keep)
        update_now(stream, b)
        notable = verdict.weight * trials[b].notability > c.staleness
        if notable:
            take_note(stream.gain, c, b, verdict.weight, trials[b].whole_leverage)
        if notable or tally.count < 4 * c.window:
            follow_scales(stream.gain, c, b)
        notable |= verdict.surprised
        tally.due |= verdict.surprised
        tally.count, tally.information = tally.count + 1, tally.information + verdict.weight
        tally.window_weight += verdict.weight
        stream.n_doubted += verdict.doubted
        weights[b], b = verdict.weight, b + 1
    close_block(stream, b, weights, trials)
    tally.since_renewal, tally.since_review = tally.since_renewal + b, tally.since_review + b
    tally.block = b if notable else min(2 * tally.block + 1, <Py_ssize_t>MAX_STAGED)
    return b


cdef inline Py_ssize_t longest_block(Stream* stream) noexcept nogil:
    if stream.gain.table or stream.rule.keep != 1:
        return 1
    if stream.output.w.tile > 1:    # the couplings of a longer block are repaid by many outputs
        return 2 * TILE_SAMPLES if stream.n_outputs > 4 * TILE_SAMPLES else TILE_SAMPLES
    return MAX_STAGED if 2 * MAX_STAGED * stream.gain.stride * REAL_BYTES <= BLOCK_BYTES else MATRIX_SAMPLES


cdef Py_ssize_t learn_stream(Stream* stream, const Chunk* chunk, bint has_snapshot) noexcept nogil:
    """Return the sample that failed, or −1.

    Without a snapshot, so does one in which an input first varies, or whose weight could overflow the sums.
    """
    cdef const Constants* c = &stream.setting.constants
    cdef Layer* layer = stream.output
    cdef Py_ssize_t n, first = 0
    cdef Trial trials[MAX_STAGED]
    cdef bint forgets
    while first < chunk.size:
        if not teaches(stream, chunk, first):
            if not pass_over(stream, chunk, first):
                return first
            first += 1
            continue
        stream.level_is_current = False
        n = min(stream.gain.tally.block, longest_block(stream), chunk.size - first, until_review(stream.gain, c),
                until_renewal(stream.gain, c))
        n = stage_block(stream, chunk, first, max(n, 1), trials)
        if not n:
            if not has_snapshot:
                return first
            meet_inputs(stream.gain, &stream.setting, layer, stream.gain.z[0])
            multiply(stream.gain.z[0], stream.gain.z[0], stream.gain.n_steady)
            if not all_finite(stream.gain.z[0], stream.gain.n_steady):
                return first
            admit_inputs(stream.gain, c, layer, stream.gain.z[0])
            renew(stream.gain, &stream.setting, layer)
            continue
        n = learn_block(stream, chunk, first, n, trials, LARGEST if has_snapshot else <real>sqrt(sqrt(LARGEST)))
        if n < 0:
            return first - 1 - n
        first += n
        forgets = until_review(stream.gain, c) <= 0 and review(stream.gain, &stream.setting)
        if forgets or until_renewal(stream.gain, c) <= 0:
            renew(stream.gain, &stream.setting, layer)
        if stream.gain.table and not stream.opening and audition(stream.gain, c, stream.entries):
            seat_candidates(stream.gain, &stream.setting, layer, stream.entries)
    return -1
