# The two products for one output at a time, over many samples. On rows that are sparse or fit in a vector,
# the general kernels would spend more on each sample than on its products.


cdef inline void fold_pairs(vec* sums, int count) noexcept nogil:
    cdef int b
    for b in range(count // 2):
        sums[b] = fold(sums[2 * b], sums[2 * b + 1])


cdef inline vec fold_all(vec* sums, int count) noexcept nogil:
    """The sum of each run of `count` lanes, through all `count` vectors."""
    fold_pairs(sums, count)
    fold_pairs(sums, count // 2)
    fold_pairs(sums, count // 4)
    fold_pairs(sums, count // 8)
    return sums[0]


cdef inline vec row_by_row_sums(const real* w, Py_ssize_t n, const real* x, Py_ssize_t stride) noexcept nogil:
    """w·x for a vector of samples."""
    cdef int b
    cdef vec sums[MAX_LANES]
    for b in range(LANES):
        sums[b] = load_first(x + b * stride, n) * load(w)
    return fold_all(sums, LANES)


cdef inline vec packed_sums(int slot, const real* padded, Py_ssize_t n, const real* x) noexcept nogil:
    """`row_by_row_sums` for adjoining rows that fit in a slot of the lanes, so that several share a vector.

    Each load also covers the neighbouring rows, which meet the zeros that lie around the weights in `padded`.
    """
    cdef int b, shift
    cdef vec sums[MAX_LANES]
    for b in range(LANES):
        shift = b * slot % LANES
        sums[b * slot // LANES] = madd(load(x + b * n - shift), load(padded + LANES - shift),
                                       sums[b * slot // LANES] if shift else splat(0))
    return fold_all(sums, slot)


cdef void sum_single(const Job* job, Py_ssize_t size) noexcept nogil:
    """chunk.out = w·x + b"""
    cdef Py_ssize_t first = 0, n = job.layer.w.n_inputs, stride = job.chunk.inputs.stride
    cdef const real* x = job.chunk.inputs.x
    cdef real* out = job.chunk.out
    cdef vec h, scale = splat(<real>job.layer.scale), bias = splat(job.layer.bias[0])
    cdef real padded[2 * MAX_LANES]
    cdef bint surrounded
    store(padded, splat(0))
    store(padded + LANES, load(job.layer.w.values))
    while first < size:
        surrounded = stride == n and 0 < first < size - LANES
        if surrounded and n <= 4 < LANES:
            h = packed_sums(4, padded, n, x)
        elif surrounded and n <= 8 < LANES:
            h = packed_sums(8, padded, n, x)
        else:
            h = row_by_row_sums(job.layer.w.values, n, x, stride)
        store(out + first, madd(scale, h, bias))
        x, first = x + LANES * stride, first + LANES


cdef void sum_sparse_rows(const Job* job) noexcept nogil:
    """chunk.out = W x + b, for sparse samples in their own order and weights in rows, each a single output."""
    cdef Py_ssize_t sample, j
    cdef Layer layer = job.layer
    cdef Chunk chunk = job.chunk
    cdef const Py_ssize_t* starts = chunk.inputs.starts
    for sample in range(chunk.size):
        for j in range(layer.w.n_outputs):
            chunk.out[sample * chunk.out_stride + j] = layer.bias[j] + <real>layer.scale * sparse_dot(
                layer.w.values + j * layer.w.tile_stride, chunk.inputs.columns + starts[sample],
                chunk.inputs.x + starts[sample], starts[sample + 1] - starts[sample])


cdef void add_single(const Job* job, Py_ssize_t size) noexcept nogil:
    """w += Σ δ x, with the deltas in chunk.out. The sums stay in registers until the end."""
    cdef int b
    cdef Py_ssize_t first = 0, n = job.layer.w.n_inputs, stride = job.chunk.inputs.stride
    cdef real* w = job.layer.w.values
    cdef const real* x = job.chunk.inputs.x
    cdef vec sums[4]
    for b in range(4):
        sums[b] = splat(0)
    while first < size:
        for b in range(LANES):
            sums[b % 4] = madd(splat(job.chunk.out[first + b]), load_first(x + b * stride, n), sums[b % 4])
        x, first = x + LANES * stride, first + LANES
    store(w, madd(splat(<real>(1 / job.layer.scale)), sums[0] + sums[1] + (sums[2] + sums[3]), load(w)))


cdef Py_ssize_t run_single_output(const Job* job, bint adds) noexcept nogil:
    """Sum or add as many of the job's first samples as suit these kernels, and return how many."""
    cdef const Weights* w = &job.layer.w
    cdef Py_ssize_t size = job.chunk.size - job.chunk.size % LANES
    if w.tile > 1 or job.chunk.inputs.order:
        return 0
    if job.chunk.inputs.starts and not adds:
        sum_sparse_rows(job)
        return job.chunk.size
    if job.chunk.inputs.starts or job.chunk.out_stride > 1 or w.n_inputs > LANES or not size:
        return 0
    if adds:
        add_single(job, size)
    else:
        sum_single(job, size)
    return size
