# The test for divergence: an error far beyond the scale of the problem, at a step that can enlarge errors.

cdef extern from *:
    const double RUNAWAY_SQUARED "1e6"  # how far beyond


cdef inline bint is_gentle(const Rule* rule, real rate, real norm) noexcept nogil:
    """Whether a step cannot enlarge its sample's error. False for input that is not finite."""
    return rule.stiffness * rate * norm <= 1 + rule.keep


cdef inline bint has_run_away(const Job* job, real rate, real norm, vec squared_error, vec peak) noexcept nogil:
    """Whether a step that is not gentle meets an error that earlier ones must have blown up.

    The allowance grows with the sample's length, so an outlier alone does not exceed it.
    """
    cdef real by_targets = <real>min(RUNAWAY_SQUARED * job.rule.stiffness * rate * norm, LARGEST)
    cdef real by_start = <real>min(RUNAWAY_SQUARED * job.state.start * norm, LARGEST)
    return not (rate * norm <= LARGEST and all_at_most(squared_error, madd(peak, splat(by_targets), splat(by_start))))


cdef inline bint has_failed(const Job* job, real rate, real norm, vec squared_error, vec peak) noexcept nogil:
    if not all_at_most(squared_error, splat(LARGEST)):
        return True
    return not is_gentle(&job.rule, rate, norm) and has_run_away(job, rate, norm, squared_error, peak)


cdef inline void fail_at(Job* job, Py_ssize_t sample) noexcept nogil:
    if job.failed < 0 or sample < job.failed:
        job.failed = sample
