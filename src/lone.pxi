# The two products for a lone output and short rows, where a vector of samples must share the work.

cdef enum:
    SHORT_ROW_VECTORS = 4   # in longer rows the products outweigh what each sample costs besides


cdef inline Py_ssize_t lone_samples(const Job* job) noexcept nogil:
    """How many of the job's samples suit these kernels: whole vectors of them, or none."""
    cdef const Weights* w = &job.state.w
    if (w.n_outputs == 1 and w.tile == 1 and w.n_inputs <= SHORT_ROW_VECTORS * LANES
            and job.batch.out_stride == 1 and are_plain_rows(&job.batch.inputs)):
        return job.batch.size - job.batch.size % LANES
    return 0


cdef inline void add_lone_products(vec* sums, const real* x, Py_ssize_t stride, vec weights,
                                   Py_ssize_t count) noexcept nogil:
    cdef int b
    for b in range(LANES):
        sums[b] = madd(load_upto(x, count), weights, sums[b])
        x += stride


cdef void sum_lone(const Job* job, Py_ssize_t size) noexcept nogil:
    """batch.out = w·x + b. One tree of folds adds up the lanes of a whole vector of samples."""
    cdef int b, level
    cdef Py_ssize_t i, first = 0, n = job.state.w.n_inputs, stride = job.batch.inputs.stride
    cdef const real* w = job.state.w.values
    cdef const real* x = job.batch.inputs.x
    cdef real* out = job.batch.out
    cdef vec scale = splat(<real>job.state.scale), bias = splat(job.state.bias[0])
    cdef vec sums[MAX_LANES]
    while first < size:
        for b in range(LANES):
            sums[b] = splat(0)
        i = 0
        while i + LANES <= n:
            add_lone_products(sums, x + i, stride, load(w + i), LANES)
            i += LANES
        if i < n:
            add_lone_products(sums, x + i, stride, load(w + i), n % LANES)
        for level in range(1, 5):
            for b in range(LANES >> level):
                sums[b] = fold(sums[2 * b], sums[2 * b + 1])
        store(out + first, madd(scale, sums[0], bias))
        x, first = x + LANES * stride, first + LANES


cdef void add_lone(const Job* job, Py_ssize_t size) noexcept nogil:
    """w += Σ δ direction, with the deltas in batch.out. The sums stay in registers until the end."""
    cdef int b
    cdef Py_ssize_t first, i = 0, n = job.state.w.n_inputs, stride = job.batch.inputs.stride
    cdef real* w = job.state.w.values
    cdef const real* x
    cdef vec sums[4]
    while i < n:
        for b in range(4):
            sums[b] = splat(0)
        x, first = job.batch.inputs.direction + i, 0
        while first < size:
            for b in range(LANES):
                sums[b % 4] = madd(splat(job.batch.out[first + b]), load_first(x, min(n - i, <Py_ssize_t>LANES)),
                                   sums[b % 4])
                x += stride
            first += LANES
        store(w + i, madd(splat(<real>(1 / job.state.scale)), sums[0] + sums[1] + (sums[2] + sums[3]), load(w + i)))
        i += LANES
