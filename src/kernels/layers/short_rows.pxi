# The plain loop, for linear units with so few weights that these stay in registers, and for one on sparse rows.
#
# What limits it is the chain from one error to the next. Blocks would spend longer on their couplings.

cdef struct Run:        # what WHOLE_BLOCKS samples would leave. None of it is stored until they have proved stable
    vec w[FEW_INPUTS]
    vec bias, loss, largest_target, last_error, longest


cdef inline real plain_limit(const Job* job) noexcept nogil:
    """The ‖x‖² up to which every step is stable and at the rule's own rate; negative if steps vary anyway."""
    cdef const Rule* rule = &job.rule
    if job.chunk.gains or rule.normalize or rule.keep != 1 or job.layer.scale != 1 or not rule.rate > 1e-20:
        return -1
    return <real>min(2 / rule.curvature / rule.rate - rule.bias_input, LARGEST)


cdef inline void note_error(Run* run, vec t, vec error, vec length) noexcept nogil:
    run.loss, run.last_error = madd(error, error, run.loss), error
    run.largest_target, run.longest = larger(run.largest_target, t * t), larger(run.longest, length)


cdef inline void learn_few_inputs(int n, const Job* job, Py_ssize_t first, Run* run) noexcept nogil:
    """The outputs lie in the lanes."""
    cdef int i
    cdef Py_ssize_t sample, n_outputs = job.layer.w.n_outputs
    cdef const real* x
    cdef vec t, error, length, other, rate = splat(<real>job.rule.rate), bias_rate = rate * splat(job.rule.bias_input)
    for sample in range(first, first + WHOLE_BLOCKS):
        x, t = dense_row(&job.chunk, sample), load_first(targets_of(&job.chunk, sample), n_outputs)
        error, other, length = t - run.bias, splat(0), splat(0)
        for i in range(n):
            length = madd(splat(x[i]), splat(x[i]), length)
            if i % 2:
                other = madd(splat(x[i]), run.w[i], other)
            else:
                error = nmadd(splat(x[i]), run.w[i], error)
        error = error - other if n > 1 else error
        for i in range(n):
            run.w[i] = madd(rate * splat(x[i]), error, run.w[i])
        run.bias = madd(bias_rate, error, run.bias)
        note_error(run, t, error, length)
        if job.chunk.out:
            store_first(job.chunk.out + sample * job.chunk.out_stride, t - error, n_outputs)


cdef inline void learn_one_output(int vectors, const Job* job, Py_ssize_t first, Run* run) noexcept nogil:
    """The inputs lie in the lanes. The weights lag by one update, so that two sums are under way at once."""
    cdef int v
    cdef Py_ssize_t sample, last = job.layer.w.n_inputs - (vectors - 1) * LANES
    cdef const real* row
    cdef vec x[FEW_VECTORS]
    cdef vec previous[FEW_VECTORS]
    cdef vec t, h, coupling, length, error = splat(0), rate = splat(<real>job.rule.rate)
    cdef vec bias_rate = rate * splat(job.rule.bias_input)
    for v in range(vectors):
        previous[v] = splat(0)
    for sample in range(first, first + WHOLE_BLOCKS):
        row, t = dense_row(&job.chunk, sample), splat(targets_of(&job.chunk, sample)[0])
        h = coupling = length = splat(0)
        for v in range(vectors):
            x[v] = load(row + v * LANES) if v < vectors - 1 else load_first(row + v * LANES, last)
            h, coupling, length = madd(x[v], run.w[v], h), madd(x[v], previous[v], coupling), madd(x[v], x[v], length)
            run.w[v], previous[v] = madd(error, previous[v], run.w[v]), rate * x[v]
        h = totals(h, coupling, splat(0), splat(0), 2)
        run.bias = madd(bias_rate, error, run.bias)
        h = madd(splat(lane(h, 1)), error, splat(lane(h, 0)) + run.bias)
        error = t - h
        note_error(run, t, error, length)
        if job.chunk.out:
            job.chunk.out[sample] = lane(h, 0)
    for v in range(vectors):
        run.w[v] = madd(error, previous[v], run.w[v])
    # The lanes' longest parts add up to a bound on the longest row.
    run.bias, run.longest = madd(bias_rate, error, run.bias), splat(total(run.longest))


cdef inline const real* dense_row(const Chunk* chunk, Py_ssize_t sample) noexcept nogil:
    cdef Py_ssize_t later = min(sample + 4 * ROWS_AHEAD, chunk.size - 1)
    if chunk.inputs.order:
        prefetch(chunk.inputs.x + (chunk.inputs.order[later] + 1) * chunk.inputs.stride - 1)
        prefetch(targets_of(chunk, later))
    prefetch(chunk.inputs.x + row_of(chunk.inputs.order, later) * chunk.inputs.stride)
    return chunk.inputs.x + row_of(chunk.inputs.order, sample) * chunk.inputs.stride


cdef inline Py_ssize_t learn_runs(bint is_single, int n, Job* shared, Py_ssize_t first) noexcept nogil:
    """The weights are n vectors. Return the first sample that is left."""
    cdef int i
    cdef Job job = shared[0]
    cdef Layer* layer = &job.layer
    cdef vec limit = splat(plain_limit(shared))
    cdef Run run
    while first + WHOLE_BLOCKS <= job.chunk.size:
        for i in range(n):
            run.w[i] = load(layer.w.values + i * LANES)
        run.bias = splat(layer.bias[0]) if is_single else load(layer.bias)
        run.loss = run.largest_target = run.longest = splat(0)
        if is_single:
            learn_one_output(n, &job, first, &run)
        else:
            learn_few_inputs(n, &job, first, &run)
        if not (all_at_most(run.longest, limit) and all_at_most(run.loss, splat(LARGEST))):
            break
        for i in range(n):
            store(layer.w.values + i * LANES, run.w[i])
        store_lanes(layer.bias, run.bias, 1 if is_single else LANES)
        store_lanes(layer.peak, follow_peak(load(layer.peak), run.largest_target, run.last_error * run.last_error,
                                            WHOLE_BLOCKS), 1 if is_single else LANES)
        for i in range(1 if is_single else LANES):
            layer.loss[i] += lane(run.loss, i)
        first += WHOLE_BLOCKS
    return first


cdef Py_ssize_t learn_sparse_run(Job* shared, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
    """The weights stay in memory, so each sample is checked before its update. Return the first that is left."""
    cdef Job job = shared[0]
    cdef Py_ssize_t start = first
    cdef Rows rows
    cdef real t, h, error = 0, loss = 0, largest_target = 0
    cdef real bias = job.layer.bias[0], rate = <real>job.rule.rate, limit = plain_limit(shared)
    while first < end:
        point_at(as_sparse(in_rows(1, 1)), &rows, &job.chunk, first, job.layer.w.n_inputs)
        t = targets_of(&job.chunk, first)[0]
        h = sparse_dot(job.layer.w.values, rows.columns, rows.x[0], rows.size) + bias
        if not (dot(rows.x[0], rows.x[0], rows.size) <= limit and loss + (t - h) * (t - h) <= LARGEST):
            break
        error = t - h
        update_sparse_row(&job.layer.w, &rows, rate * error)
        bias += job.rule.bias_input * rate * error
        loss, largest_target = loss + error * error, max(largest_target, t * t)
        if job.chunk.out:
            job.chunk.out[first] = h
        first += 1
    job.layer.bias[0], job.layer.loss[0] = bias, job.layer.loss[0] + loss
    job.layer.peak[0] = lane(follow_peak(splat(job.layer.peak[0]), splat(largest_target), splat(error * error),
                                         first - start), 0)
    return first


cdef inline bint has_short_rows(const Job* job) noexcept nogil:
    cdef const Weights* w = &job.layer.w
    if not is_plain_linear(&job.rule) or plain_limit(job) < 0:
        return False
    if job.chunk.inputs.starts:
        return w.n_outputs == w.tile == 1
    return w.n_inputs <= (FEW_VECTORS * LANES if w.n_outputs == w.tile == 1 else FEW_INPUTS * (w.tile == LANES))


cdef Py_ssize_t learn_stable_runs(Job* job, Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t end = first, n = job.layer.w.n_inputs
    if job.chunk.inputs.starts:
        while first == end < job.chunk.size:
            end = min(first + WHOLE_BLOCKS, job.chunk.size)
            first = learn_sparse_run(job, first, end)
        return first
    if job.layer.w.tile == 1:
        n = round_up(n, LANES) // LANES
        return (learn_runs(True, 1, job, first) if n == 1 else learn_runs(True, 2, job, first) if n == 2 else
                learn_runs(True, FEW_VECTORS, job, first))
    return (learn_runs(False, 1, job, first) if n == 1 else learn_runs(False, 2, job, first) if n == 2 else
            learn_runs(False, 3, job, first) if n == 3 else learn_runs(False, 4, job, first) if n == 4 else
            learn_runs(False, 5, job, first) if n == 5 else learn_runs(False, FEW_INPUTS, job, first))


cdef void learn_short_rows(Job* job) noexcept nogil:
    """Blocks take any run in which a step may be unstable, and the end."""
    cdef Py_ssize_t first = 0
    cdef Job part = job[0]
    while job.failed < 0:
        first = learn_stable_runs(job, first)
        if first >= job.chunk.size:
            break
        part.chunk = part_of(&job.chunk, first, min(<Py_ssize_t>WHOLE_BLOCKS, job.chunk.size - first))
        run_job(&part, LEARN)
        job.failed, first = part.failed + (part.failed >= 0) * first, first + WHOLE_BLOCKS
