# Cuts a job into segments of samples and panels of outputs, and picks each panel's kernel.

cdef enum:
    SEGMENT_BLOCKS = 48         # the most blocks that one panel takes before the next has its turn
    SEGMENT_BYTES = 1 << 14     # of samples, so that later panels find them in the cache

cdef enum Operation:
    LEARN   # sample by sample
    SUM     # chunk.out = W x + b
    ADD     # W += chunk.outᵀ x

cdef struct Segment:
    Operation operation
    Py_ssize_t first, size      # samples: a whole number of blocks, or fewer than one
    Block* blocks               # for later panels; NULL if there are none
    bint prepared


cdef inline bint is_plain_linear(const Rule* rule) noexcept nogil:
    """Whether δ / α is simply t − h."""
    return rule.activation.kind == LINEAR and rule.kind in (DELTA, PERCEPTRON)


cdef inline void sum_blocks(Shape shape, const Job* shared, Py_ssize_t first, Py_ssize_t n_blocks) noexcept nogil:
    cdef int b, v
    cdef Py_ssize_t _
    cdef Job job = shared[0]
    cdef Rows rows
    cdef vec bias
    cdef vec h[MAX_SAMPLES][MAX_VECTORS]
    for _ in range(n_blocks):
        point_at(shape, &rows, &job.chunk, first, job.layer.w.n_inputs)
        weighted_sums(shape, &job.layer.w, &rows, h)
        for v in range(shape.vectors):
            bias = load_outputs(shape, &job.layer.w, job.layer.bias, v)
            for b in range(shape.samples):
                store_outputs(shape, &job.layer.w, job.chunk.out + (first + b) * job.chunk.out_stride, v,
                              madd(splat(<real>job.layer.scale), h[b][v], bias))
        first += shape.samples


cdef inline void add_blocks(Shape shape, const Job* shared, Py_ssize_t first, Py_ssize_t n_blocks) noexcept nogil:
    cdef int b, v
    cdef Py_ssize_t _
    cdef Job job = shared[0]
    cdef Rows rows
    cdef vec delta[MAX_SAMPLES][MAX_VECTORS]
    for _ in range(n_blocks):
        point_at(shape, &rows, &job.chunk, first, job.layer.w.n_inputs)
        for b in range(shape.samples):
            for v in range(shape.vectors):
                delta[b][v] = splat(<real>(1 / job.layer.scale)) * load_outputs(
                    shape, &job.layer.w, job.chunk.out + (first + b) * job.chunk.out_stride, v)
        update(shape, &job.layer.w, &rows, delta)
        first += shape.samples


cdef inline void run_shape(Shape shape, Job* panel, const Segment* segment) noexcept nogil:
    cdef Py_ssize_t n_blocks = segment.size // shape.samples
    cdef bint linear = is_plain_linear(&panel.rule)
    if segment.operation == SUM:
        sum_blocks(shape, panel, segment.first, n_blocks)
    elif segment.operation == ADD:
        add_blocks(shape, panel, segment.first, n_blocks)
    elif linear and shape.samples > 1:
        learn_blocks(shape, True, panel, segment.first, n_blocks, segment.blocks, segment.prepared)
    else:
        learn_blocks(shape, False, panel, segment.first, n_blocks, segment.blocks, segment.prepared)


cdef inline void run_dense(Shape shape, Job* panel, const Segment* segment) noexcept nogil:
    if segment.size >= shape.samples:
        run_shape(shape, panel, segment)
    else:
        shape.samples = 1
        run_shape(shape, panel, segment)


cdef void run_dense_rows(Job* panel, const Segment* segment) noexcept nogil:
    cdef Py_ssize_t rows = panel.layer.w.n_outputs
    if rows == 1:
        run_dense(in_rows(ROW_SAMPLES, 1), panel, segment)
    elif rows == 2 or PANEL_ROWS == 2:
        run_dense(in_rows(ROW_SAMPLES, 2), panel, segment)
    elif rows == 3 or PANEL_ROWS == 3:
        run_dense(in_rows(ROW_SAMPLES, 3), panel, segment)
    else:
        run_dense(in_rows(ROW_SAMPLES, 4), panel, segment)


cdef void run_dense_tile(Job* panel, const Segment* segment) noexcept nogil:
    if panel.layer.w.n_outputs <= LANES:
        run_dense(in_tiles(TILE_SAMPLES, 1), panel, segment)
    else:
        run_dense(in_tiles(TILE_SAMPLES, TILE_VECTORS), panel, segment)


cdef void run_sparse(Job* panel, const Segment* segment) noexcept nogil:
    cdef Py_ssize_t outputs = panel.layer.w.n_outputs
    if panel.layer.w.tile == 1:
        run_shape(as_sparse(in_rows(1, 1)), panel, segment)
    elif outputs <= LANES:
        run_shape(as_sparse(in_tiles(1, 1)), panel, segment)
    elif outputs <= TILE_VECTORS * LANES:
        run_shape(as_sparse(in_tiles(1, TILE_VECTORS)), panel, segment)
    else:
        run_shape(as_sparse(in_tiles(1, SPARSE_VECTORS)), panel, segment)


cdef inline Py_ssize_t panel_width(const Job* job, Py_ssize_t outputs_left) noexcept nogil:
    cdef bint sparse = job.chunk.inputs.starts != NULL
    if job.layer.w.tile == 1:
        return 1 if sparse else PANEL_ROWS
    if sparse and outputs_left > (SPARSE_VECTORS - 1) * LANES:
        return SPARSE_VECTORS * LANES
    return job.layer.w.tile


cdef inline void narrow_to(Job* job, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """Restrict a job to `count` outputs from `first`, which starts a tile."""
    job.layer.w.values = weight_at(&job.layer.w, first, 0)
    job.layer.w.n_outputs = count
    job.layer.bias += first
    job.layer.peak += first
    job.layer.loss += first
    if job.chunk.t:
        job.chunk.t += first
    if job.chunk.out:
        job.chunk.out += first


cdef inline void run_panel(Job* panel, const Segment* segment) noexcept nogil:
    if panel.chunk.inputs.starts:
        run_sparse(panel, segment)
    elif panel.layer.w.tile == 1:
        run_dense_rows(panel, segment)
    else:
        run_dense_tile(panel, segment)


cdef void run_panels(Job* job, Segment* segment) noexcept nogil:
    cdef Py_ssize_t first = 0, width, outputs = job.layer.w.n_outputs
    cdef Job panel
    segment.prepared = False
    if outputs <= panel_width(job, outputs):
        run_panel(job, segment)
        return
    while first < outputs:
        width = min(panel_width(job, outputs - first), outputs - first)
        panel = job[0]
        narrow_to(&panel, first, width)
        run_panel(&panel, segment)
        segment.prepared = True
        job.layer.scale = panel.layer.scale
        if panel.failed != job.failed:
            # A later panel may fail sooner. It needs only the blocks up to here, which are prepared.
            job.failed = panel.failed
            segment.size = min(segment.size, round_up(job.failed + 1 - segment.first, block_size(job)))
        first += width


cdef inline Py_ssize_t block_size(const Job* job) noexcept nogil:
    if job.chunk.inputs.starts:
        return 1
    return ROW_SAMPLES if job.layer.w.tile == 1 else TILE_SAMPLES


cdef void run_job(Job* job, Operation operation) noexcept nogil:
    """Apply an operation to all of a job's samples and outputs, on this thread."""
    cdef Block blocks[SEGMENT_BLOCKS]
    cdef const Weights* w = &job.layer.w
    cdef Py_ssize_t block = block_size(job), longest = SEGMENT_BLOCKS * block
    cdef Segment segment = Segment(operation, 0, 0, &blocks[0], False)
    cdef bint threshold = is_threshold(&job.rule.activation)
    if job.chunk.inputs.column_stride:
        sum_columns(job)
        return
    # The sums of threshold units are settled below, but their updates must be added in order.
    if operation == SUM or (operation == ADD and not threshold):
        segment.first = run_single_output(job, operation == ADD)
    if w.n_outputs <= panel_width(job, w.n_outputs):
        segment.blocks = NULL
    elif w.tile == 1 and job.chunk.size > block > 1:
        longest = min(longest, round_up(SEGMENT_BYTES // (max(w.n_inputs, 1) * REAL_BYTES) + 1, block))
    while segment.first < job.chunk.size and job.failed < 0:
        segment.size = min(longest, job.chunk.size - segment.first)
        if operation == LEARN and job.rule.keep != 1:
            segment.size = make_room_to_decay(&job.layer.scale, w.values, stored_size(w), job.rule.keep, segment.size)
        if segment.size > block:
            segment.size -= segment.size % block
        run_panels(job, &segment)
        segment.first += segment.size
    if operation == SUM and threshold and w.tile == 1:
        resum_near_zero(job)


cdef bint prefers_tiles(Py_ssize_t n_inputs, Py_ssize_t n_outputs, bint sparse) noexcept nogil:
    """Whether the tile layout is the faster: it wastes spare lanes, where rows must add their lanes up."""
    if n_outputs == 1 or sparse or n_outputs >= 16 or n_inputs <= FEW_INPUTS:
        return n_outputs > 1
    # Multiply-adds of vectors for each sample. Adding up the lanes of a panel of rows costs about as much as 20.
    cdef Py_ssize_t panels = round_up(n_outputs, PANEL_ROWS) // PANEL_ROWS
    cdef Py_ssize_t in_rows = 20 * panels + n_outputs * (round_up(n_inputs, LANES) // LANES)
    cdef Py_ssize_t in_tiles = (n_inputs + 16) * (round_up(n_outputs, LANES) // LANES)
    return in_tiles < in_rows
