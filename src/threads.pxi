# Divides a job's outputs among threads.

cdef extern from "tasks.hpp" nogil:
    void run_tasks(void (*task)(void*) noexcept nogil, void* arguments, size_t size, Py_ssize_t count)

cdef enum:
    MAX_THREADS = 64
    WORK_PER_THREAD = 1 << 22   # multiply-adds that repay starting a thread
    SPARSE_COST = 8             # dense entries that fit in the time that a sparse one waits on memory

cdef struct Share:
    Job job
    Operation operation


cdef void run_share(void* share) noexcept nogil:
    run_job(&(<Share*>share).job, (<Share*>share).operation)


cdef inline Py_ssize_t useful_threads(const Job* job, Py_ssize_t threads) noexcept nogil:
    if threads == 1:
        return 1
    cdef Py_ssize_t entries = count_entries(&job.batch, job.state.w.n_inputs)
    cdef double work = <double>entries * job.state.w.n_outputs * (SPARSE_COST if job.batch.inputs.starts else 1)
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
