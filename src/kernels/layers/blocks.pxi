# Sample-by-sample learning, computed a block of samples at a time.
#
# Sample c's update changes a later sample b's net input by δ_c (x_b·x_c + 1). So a block takes all
# its weighted sums from the weights before it, corrects them in order as each δ becomes known, and
# then applies all updates at once. The result is that of the plain loop, but each weight is loaded
# once per block and nothing waits on memory.

cdef struct Block:
    real scale[MAX_SAMPLES]     # of the weights, as each sample meets them
    real rate[MAX_SAMPLES]
    real stored_rate[MAX_SAMPLES]   # α for the stored weights: over their scale after the sample's decay
    real norm[MAX_SAMPLES]
    real coupling[MAX_SAMPLES][MAX_SAMPLES]     # [b][c]: the change in h_b per unit of c's signal
    bint stable

cdef struct Units:
    # A panel's per-output state, in registers while a run of blocks passes.
    vec bias[MAX_VECTORS]
    vec peak[MAX_VECTORS]
    vec loss[MAX_VECTORS]


cdef inline void gram_square(Block* block, Rows* rows, int row, int column, int side) noexcept nogil:
    """One square of `gram_matrix`."""
    cdef int p, q, count
    cdef bint diagonal = row == column
    cdef vec sums[SQUARE][SQUARE]
    lane_products(sums, rows.x + row, side, rows.x + column, side, diagonal, rows.size, rows.ahead + 2,
                  2 if side == SQUARE and row == 0 else 0)
    for p in range(side):
        count = p + 1 if diagonal else side
        for q in range(SQUARE):
            if q < count and q % LANES == 0:
                store_lanes(&block.coupling[row + p][column + q],
                            totals(sums[p][q], sums[p][q + 1], sums[p][2], sums[p][3], count),
                            min(<int>SQUARE, <int>LANES))


cdef inline void gram_matrix(int samples, Block* block, Rows* rows) noexcept nogil:
    """coupling[b][c] = x[b]·x[c] for c ≤ b."""
    cdef int side = samples if samples <= SQUARE else samples // 2
    if samples == 1:
        block.coupling[0][0] = dot(rows.x[0], rows.x[0], rows.size)
        return
    gram_square(block, rows, 0, 0, side)
    if samples > SQUARE:
        gram_square(block, rows, side, 0, side)
        gram_square(block, rows, side, side, side)


cdef inline void prepare_block(Shape shape, Block* block, Job* job, Rows* rows, Py_ssize_t first) noexcept nogil:
    """Work out the rates and couplings, which all outputs share, and decay the weights."""
    cdef int b, c
    cdef const Rule* rule = &job.rule
    gram_matrix(shape.samples, block, rows)
    block.stable = True
    for b in range(shape.samples):
        block.norm[b] = block.coupling[b][b] + rule.bias_input
        block.rate[b] = block.stored_rate[b] = sample_rate(rule, job.chunk.gains, first + b, block.norm[b])
        block.stable &= is_stable(rule, block.rate[b], block.norm[b])
        block.scale[b] = <real>job.layer.scale
        if rule.keep != 1:
            job.layer.scale *= rule.keep
            block.stored_rate[b] = <real>(block.rate[b] / job.layer.scale)
        for c in range(b):
            block.coupling[b][c] = (block.coupling[b][c] * (block.scale[b] * block.stored_rate[c])
                                    + rule.bias_input * block.rate[c])


cdef inline int first_failure(Shape shape, const Job* job, const Block* block, const Units* units,
                              vec squared_error[][MAX_VECTORS], vec delta[][MAX_VECTORS]) noexcept nogil:
    """The block's first sample whose error is not finite or has run away; or −1.

    A single sample may have no snapshot behind it, so its update is checked too.
    """
    cdef int b, v
    cdef bint passed = block.stable
    for v in range(shape.vectors):
        passed &= all_at_most(units.loss[v], splat(LARGEST))
        if shape.samples == 1 and not is_safe_update(delta[0][v], block.norm[0]):
            return 0
    if not passed:
        for b in range(shape.samples):
            for v in range(shape.vectors):
                if has_failed(job, block.rate[b], 0 if block.stable else block.norm[b], squared_error[b][v],
                              units.peak[v]):
                    return b
    return -1


cdef inline void block_deltas(Shape shape, bint linear, const Job* job, const Block* block, Py_ssize_t first,
                              Units* units, vec h[][MAX_VECTORS], vec signals[][MAX_VECTORS],
                              vec delta[][MAX_VECTORS], vec squared_error[][MAX_VECTORS]) noexcept nogil:
    """Turn a block's weighted sums into its net inputs and its deltas, sample by sample."""
    cdef int b, c, v
    cdef vec net, t, y, slope, signal, error
    cdef vec largest[MAX_VECTORS]
    cdef const Weights* w = &job.layer.w
    for b in range(shape.samples):
        for v in range(shape.vectors):
            t = load_outputs(shape, w, targets_of(&job.chunk, first + b), v)
            net = madd(splat(block.scale[b]), h[b][v], units.bias[v])
            for c in range(b):  # the updates of the block's earlier samples
                net = madd(splat(block.coupling[b][c]), signals[c][v], net)
            if linear:          # g(h) = h and g′(h) = 1
                signal = error = t - net
            else:
                activate(&job.rule.activation, net, outputs_in(shape, w, v), &y, &slope)
                signal = learning_signal(job.rule.kind, t, y, slope)
                error = (t - y) * first_lanes(outputs_in(shape, w, v))
            delta[b][v] = splat(block.stored_rate[b]) * signal

            h[b][v], signals[b][v], squared_error[b][v] = net, signal, error * error
            units.loss[v] = units.loss[v] + error * error
            largest[v] = larger(largest[v], t * t) if b else t * t
    for v in range(shape.vectors):
        units.peak[v] = follow_peak(units.peak[v], largest[v], squared_error[shape.samples - 1][v], shape.samples)


cdef inline void store_net_inputs(Shape shape, const Job* job, Py_ssize_t first, vec h[][MAX_VECTORS]) noexcept nogil:
    cdef int b, v
    for b in range(shape.samples):
        for v in range(shape.vectors):
            store_outputs(shape, &job.layer.w, job.chunk.out + (first + b) * job.chunk.out_stride, v, h[b][v])


cdef inline void update_bias(Shape shape, const Job* job, const Block* block, Units* units,
                             vec signals[][MAX_VECTORS]) noexcept nogil:
    """b += Σ δ"""
    cdef int b, v
    for b in range(shape.samples):
        for v in range(shape.vectors):
            units.bias[v] = madd(splat(job.rule.bias_input * block.rate[b]), signals[b][v], units.bias[v])


cdef inline void learn_blocks(Shape shape, bint linear, Job* shared, Py_ssize_t first, Py_ssize_t n_blocks,
                              Block* blocks, bint prepared) noexcept nogil:
    """Learn a run of blocks on one panel. Its first panel prepares `blocks` for the others, if there are any."""
    cdef int v, failed
    cdef Py_ssize_t i, j
    cdef Job job = shared[0]    # a local copy cannot alias the weights, so its fields stay in registers
    cdef Rows rows
    cdef Units units
    cdef Block only
    cdef Block* block
    cdef vec h[MAX_SAMPLES][MAX_VECTORS]
    cdef vec signals[MAX_SAMPLES][MAX_VECTORS]  # δ / α
    cdef vec delta[MAX_SAMPLES][MAX_VECTORS]
    cdef vec squared_error[MAX_SAMPLES][MAX_VECTORS]
    shape.learns = True
    for v in range(shape.vectors):
        units.bias[v] = load_outputs(shape, &job.layer.w, job.layer.bias, v)
        units.peak[v] = load_outputs(shape, &job.layer.w, job.layer.peak, v)
        units.loss[v] = splat(0)

    for i in range(n_blocks):
        block = blocks + i if blocks else &only
        point_at(shape, &rows, &job.chunk, first, job.layer.w.n_inputs)
        if not prepared:
            prepare_block(shape, block, &job, &rows, first)
        weighted_sums(shape, &job.layer.w, &rows, h)
        block_deltas(shape, linear, &job, block, first, &units, h, signals, delta, squared_error)
        if job.chunk.out:
            store_net_inputs(shape, &job, first, h)
        failed = first_failure(shape, shared, block, &units, squared_error, delta)
        if failed >= 0:
            fail_at(shared, first + failed)
            return
        update_bias(shape, &job, block, &units, signals)
        update(shape, &job.layer.w, &rows, delta)
        first += shape.samples

    shared.layer.scale = job.layer.scale
    for v in range(shape.vectors):
        store_outputs(shape, &job.layer.w, job.layer.bias, v, units.bias[v])
        store_outputs(shape, &job.layer.w, job.layer.peak, v, units.peak[v])
        for j in range(min(outputs_in(shape, &job.layer.w, v), <Py_ssize_t>LANES)):
            job.layer.loss[v * LANES + j] += lane(units.loss[v], j)
