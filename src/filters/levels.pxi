# Follows the levels of an NLMS filter's signals, so that it needs no epsilon.
#
# Epsilon is a share of the references' long-run power, which keeps the filter still in their pauses.
# Each reference's step is divided by its own power, so that a loud one cannot starve the others.

cdef enum:
    TICK = 32               # samples between adjustments; fixed in time, so that framing is immaterial
    LONG_RUN_TAPS = 200     # the span of the long-run means, in filter lengths
    EPS_DIVISOR = 20        # epsilon is the mean energy of the delay line over this
    HOPELESS = 16           # an error this much stronger than d shows that the weights were fitted to noise
    LEAP = 100              # so does x growing this much louder, if they have only ever made the error worse
    MAX_EMPHASIS = 1000000  # a reference more than 60 dB below the loudest may be only noise

cdef struct Levels:
    double eps
    double leap                     # the references' power since the last tick, over their long-run power
    double e_sum, d_sum, n_learned  # since the last tick, over the samples that were learned from
    double e_recent, d_recent, e_long, d_long, d_count

cdef struct Channel:
    double x_sum                    # since the last tick
    double power
    double emphasis


cdef inline Py_ssize_t until_tick(long long n_seen) noexcept nogil:
    """The first ticks fall at powers of two, as nothing is known yet."""
    cdef Py_ssize_t tick = 1
    while tick <= n_seen and tick < TICK:
        tick *= 2
    return tick - n_seen % tick


cdef bint renew_emphasis(Levels* levels, Channel* channels, Py_ssize_t n_channels, Py_ssize_t taps,
                         long long n_seen) noexcept nogil:
    """At a tick, renew epsilon and each reference's emphasis. Whether any emphasis changed."""
    cdef Py_ssize_t c
    cdef bint changed = False
    cdef double loudest = 0, wanted, total = 0, before = 0, recent = 0
    cdef double elapsed = TICK if n_seen > TICK else max(n_seen // 2, 1)
    cdef double span = min(<double>n_seen, <double>LONG_RUN_TAPS * taps)
    for c in range(n_channels):
        before, recent = before + channels[c].power, recent + channels[c].x_sum / elapsed
        channels[c].power += (channels[c].x_sum - elapsed * channels[c].power) / span
        channels[c].x_sum = 0
        loudest = max(loudest, channels[c].power)
    for c in range(n_channels):
        wanted = loudest / max(channels[c].power, loudest / MAX_EMPHASIS) if channels[c].power > 0 else 1
        if not 0.7 < wanted / channels[c].emphasis < 1.4:   # a change costs new lag sums
            channels[c].emphasis, changed = wanted, True
        total += channels[c].emphasis * channels[c].power
    levels.eps = taps * total / EPS_DIVISOR
    levels.leap = min(recent / before, 1e30) if before > 0 else 0
    return changed


cdef bint is_hopeless(Levels* levels, Py_ssize_t taps) noexcept nogil:
    """At a tick, whether zero weights would be the better start. A muted d or a frozen filter is no evidence."""
    cdef double n = levels.n_learned, share = min(1., 4 * n / max(taps, <Py_ssize_t>(4 * TICK)))
    cdef bint evidence = levels.d_sum > 0
    cdef bint useless = levels.leap > LEAP and levels.e_long > levels.d_long
    if evidence:
        levels.d_count = min(levels.d_count + n, <double>LONG_RUN_TAPS * taps)
        levels.d_long += (levels.d_sum - n * levels.d_long) / levels.d_count
        levels.e_long += (levels.e_sum - n * levels.e_long) / levels.d_count
        levels.d_recent += share * (levels.d_sum / n - levels.d_recent)
        levels.e_recent += share * (levels.e_sum / n - levels.e_recent)
    levels.e_sum = levels.d_sum = levels.n_learned = 0
    if evidence and (useless or levels.e_recent > HOPELESS * max(levels.d_recent, levels.d_long)):
        levels.e_recent, levels.e_long = levels.d_recent, min(levels.e_long, levels.d_long)
        return True
    return False
