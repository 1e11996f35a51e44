# Inputs that outgrow the range on which their weights were learned.
#
# A weight that was harmless while its input was faint may be mere noise, and ruin the outputs once the input is
# loud. A sudden jump is also a real test of that weight. Steady growth is not: the other weights adapt,
# and hide its error.
#
# Only what was learned shrinks, towards the *anchor*: at first any weights that the user gave, and else zero.

cdef extern from *:
    const double ABSURD "100"       # past this much shrinking, the jump's own sample meets smaller weights too
    const double SATURATED "1e-3"   # a slope at which a right answer says nothing of the weights' size
    const double BORNE_OUT "10"     # a spared weight's error is this far below its trial's and below t

cdef struct Jump:
    Py_ssize_t column
    real* staged        # where its value is staged
    real value
    real shrinkage      # the factor on the learned part of a weight that is not borne out
    real trial          # a factor to test the weight against; 1 if the input did not grow suddenly

cdef enum Damping:
    NONE, ANSWER, TRIAL


cdef inline real anchor_at(const Weights* anchor, Py_ssize_t output, Py_ssize_t column) noexcept nogil:
    return weight_at(anchor, output, column)[0] if anchor else 0


cdef void damp_jumps(vector[Jump]& jumps, Damping damping) noexcept nogil:
    """Stage the values as they would act through smaller weights."""
    cdef size_t k
    cdef Jump* jump
    for k in range(jumps.size()):
        jump = &jumps[k]
        jump.staged[0] = jump.value * (jump.trial if damping == TRIAL else
                                       <real>min(ABSURD * jump.shrinkage, 1.) if damping == ANSWER else 1)


cdef void add_anchored(real* h, const Weights* anchor, vector[Jump]& jumps) noexcept nogil:
    """Give net inputs back what damping took from the anchor's part of the weights."""
    cdef size_t k
    cdef Py_ssize_t j
    if anchor:
        for j in range(anchor.n_outputs):
            for k in range(jumps.size()):
                h[j] += anchor_at(anchor, j, jumps[k].column) * (jumps[k].value - jumps[k].staged[0])


cdef bint damped_outputs(Job* job, const Weights* anchor, vector[Jump]& jumps, Damping damping, real* y,
                         real* slopes) noexcept nogil:
    damp_jumps(jumps, damping)
    job.batch.out, job.batch.out_stride = y, job.state.w.n_outputs
    run_job(job, SUM)
    add_anchored(y, anchor, jumps)
    return activate_all(&job.rule.activation, y, job.state.w.n_outputs, y, slopes)


cdef Py_ssize_t shrink_unfounded(Job* job, const Weights* anchor, vector[Jump]& jumps, real* room) noexcept nogil:
    """Shrink the jumped inputs' weights, except those that the job's one sample bears out.

    `room` holds three values per output. Return how many outputs were not borne out, or −1 if an activation raised.
    """
    cdef size_t k
    cdef Py_ssize_t j, m = job.state.w.n_outputs, doubted = 0
    cdef const real* t = targets_of(&job.batch, 0)
    cdef real* damped = room
    cdef real* whole = room + m
    cdef real* slopes = room + 2 * m
    cdef real* weight
    cdef real origin
    cdef bint spared, tested = False
    for k in range(jumps.size()):
        tested |= jumps[k].trial < 1
    if tested and not (damped_outputs(job, anchor, jumps, TRIAL, damped, slopes)
                       and damped_outputs(job, anchor, jumps, NONE, whole, slopes)):
        return -1
    for j in range(m):
        spared = tested and fabs(slopes[j]) > SATURATED and BORNE_OUT * fabs(t[j] - whole[j]) < min(
            fabs(t[j] - damped[j]), max(fabs(t[j]), sqrt(job.state.peak[j])))
        doubted += not spared
        for k in range(jumps.size()):
            if jumps[k].shrinkage < 1 and not (spared and jumps[k].trial < 1):
                weight = weight_at(&job.state.w, j, jumps[k].column)
                origin = <real>(anchor_at(anchor, j, jumps[k].column) / job.state.scale)
                weight[0] = origin + (weight[0] - origin) * jumps[k].shrinkage
    return doubted
