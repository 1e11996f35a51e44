# Outputs without learning, with the samples divided among threads.

cdef inline Py_ssize_t cacheful(Py_ssize_t width) noexcept nogil:
    """Samples of this many values that stay in the first-level cache, in whole blocks of every kernel."""
    return round_up(4096 // width + 1, 8 * WHOLE_BLOCKS)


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
