# Divides a job among threads: by outputs in learning, by samples in prediction.

cdef enum:
    MAX_THREADS = 64
    WORK_PER_THREAD = 1 << 22   # multiply-adds that repay starting a thread

cdef struct Share:
    Job job
    Operation operation


cdef void run_share(void* share) noexcept nogil:
    run_job(&(<Share*>share).job, (<Share*>share).operation)


cdef inline Py_ssize_t useful_threads(const Job* job, Py_ssize_t threads) noexcept nogil:
    if threads == 1:
        return 1
    cdef Py_ssize_t entries = count_entries(&job.batch, job.state.w.n_inputs)
    # A sparse entry waits on memory for about as long as eight dense ones take.
    cdef double work = <double>entries * job.state.w.n_outputs * (8 if job.batch.inputs.starts else 1)
    return <Py_ssize_t>max(1., min(work / WORK_PER_THREAD, <double>threads, <double>MAX_THREADS))


cdef void share_outputs(Job* job, Operation operation, Py_ssize_t threads) noexcept nogil:
    """Apply an operation with the tiles divided among threads. Outputs are independent, so no bit changes."""
    cdef Share shares[MAX_THREADS]
    cdef Py_ssize_t i, first, last, outputs = job.state.w.n_outputs, tile = job.state.w.tile
    cdef Py_ssize_t n_tiles = 1 if tile == 1 else round_up(outputs, tile) // tile
    cdef Py_ssize_t count = useful_threads(job, min(threads, n_tiles))
    if count == 1:
        run_job(job, operation)
        return
    for i in range(count):
        first, last = n_tiles * i // count * tile, min(n_tiles * (i + 1) // count * tile, outputs)
        shares[i] = Share(job[0], operation)
        narrow_to(&shares[i].job, first, last - first)
    run_tasks(run_share, shares, sizeof(Share), count)
    job.state.scale = shares[0].job.state.scale
    for i in range(count):
        if shares[i].job.failed >= 0:
            fail_at(job, shares[i].job.failed)


cdef inline Py_ssize_t cacheful(Py_ssize_t width) noexcept nogil:
    """Samples of this many values that stay in the first-level cache, in whole blocks of every kernel."""
    return round_up(4096 // width + 1, 192)


cdef void predict_task(void* argument) noexcept nogil:
    """batch.out = g(W x + b), a cacheful at a time. Fails, somewhere, if h is not finite."""
    cdef Job* job = <Job*>argument
    cdef Job part = job[0]
    cdef Py_ssize_t first = 0, size, outputs = job.state.w.n_outputs
    cdef Py_ssize_t step = cacheful(outputs)
    while first < job.batch.size:
        size = min(step, job.batch.size - first)
        part.batch = part_of(&job.batch, first, size)
        run_job(&part, SUM)
        if not all_finite(part.batch.out, size * outputs) or not (
            job.rule.activation.kind == LINEAR
            or activate_all(&job.rule.activation, part.batch.out, size * outputs, part.batch.out, NULL)
        ):
            job.failed = first
            return
        first += size


cdef bint predict_with(const State* state, const Batch* batch, const Function* activation,
                       Py_ssize_t threads) noexcept nogil:
    """Predict with the samples divided among threads. False if a net input is not finite."""
    cdef Job shares[MAX_THREADS]
    cdef Job* job = shares
    job[0] = plain_job(state, batch)
    job.rule.activation = activation[0]
    cdef Py_ssize_t i, first, count = useful_threads(job, threads)
    if count == 1:
        predict_task(job)
        return job.failed < 0
    for i in range(count):
        first = batch.size * i // count
        shares[i] = job[0]
        shares[i].batch = part_of(batch, first, batch.size * (i + 1) // count - first)
    run_tasks(predict_task, shares, sizeof(Job), count)
    for i in range(count):
        if shares[i].failed >= 0:
            return False
    return True
