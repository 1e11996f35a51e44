# Applies levels.pxi to a running filter: measures its signals, and clears weights that were fitted to noise.

cdef inline const real* newest(const Line* line, Py_ssize_t plane, Py_ssize_t sample) noexcept nogil:
    return line.signal + plane * line.signal_stride + line.taps - 1 + sample


cdef inline double energy_of(const Line* line, Py_ssize_t channel, Py_ssize_t first, Py_ssize_t size) noexcept nogil:
    """Σ|x|² over some of a reference's samples."""
    cdef Py_ssize_t plane
    cdef double energy = 0
    for plane in range(channel * line.parts, (channel + 1) * line.parts):
        energy += dot(newest(line, plane, first), newest(line, plane, first), size)
    return energy


cdef double weight_energy(const Line* line, const Progress* progress, Py_ssize_t channel) noexcept nogil:
    """The squared length of a reference's weights."""
    cdef const real* w = line.weights + channel * line.parts * line.weight_stride
    cdef Py_ssize_t part
    cdef double energy = 0
    for part in range(line.parts):
        energy += dot(w + part * line.weight_stride, w + part * line.weight_stride, line.taps)
    return energy * progress.scale * progress.scale


cdef inline void clear(Line* line, Py_ssize_t channel) noexcept nogil:
    cdef Py_ssize_t size = line.parts * line.weight_stride
    memset(line.weights + channel * size, 0, size * sizeof(real))


cdef inline bint is_leap(const Channel* channel, double energy) noexcept nogil:
    return 0 < LEAP * channel.power < energy


cdef bint is_onset(const Line* line, Py_ssize_t channel, Py_ssize_t sample) noexcept nogil:
    """Whether a sample is a leap, and the first in the delay line."""
    cdef Py_ssize_t age
    for age in range(line.taps):
        if is_leap(&line.channels[channel], energy_of(line, channel, sample - age, 1)) != (age == 0):
            return False
    return True


cdef inline bint has_leap(const Line* line, const real* x) noexcept nogil:
    """Whether one sample, not yet taken in, may be a leap for any reference."""
    cdef Py_ssize_t plane
    cdef bint found = False
    for plane in range(line.n_channels * line.parts):
        found |= is_leap(&line.channels[plane // line.parts], 4. * x[plane] * x[plane])
    return found


cdef inline Py_ssize_t meet_leaps(Line* line, const Progress* progress, const Frame* frame, Py_ssize_t first,
                                  Py_ssize_t size) noexcept nogil:
    """Return how many samples come before the next leap, having dealt with any at the first.

    Weights whose output has been fainter than the error are noise, which a leap would turn into a blast.
    """
    cdef Py_ssize_t c, n
    cdef const Channel* channel
    cdef const Levels* levels = &progress.levels
    for c in range(line.n_channels):
        channel = &line.channels[c]
        if not is_leap(channel, energy_of(line, c, first, size)):
            continue
        if learns_at(frame, first) and is_onset(line, c, first) and (
                weight_energy(line, progress, c) * channel.power < min(levels.e_long, levels.e_recent)):
            clear(line, c)
        n = 1
        while n < size and not is_leap(channel, energy_of(line, c, first + n, 1)):
            n += 1
        size = n
    return size


cdef inline void measure_levels(const Line* line, Levels* levels, const Frame* frame, Py_ssize_t first,
                                Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t c, parts = line.parts, b = first, run = 1 if frame.learns else size
    for c in range(line.n_channels):
        line.channels[c].x_sum += energy_of(line, c, first, size)
    while b < first + size:
        if learns_at(frame, b):
            levels.e_sum += dot(frame.e + b * parts, frame.e + b * parts, run * parts)
            levels.d_sum += dot(frame.d + b * parts, frame.d + b * parts, run * parts)
            levels.n_learned += run
        b += run


cdef bint adjust(Line* line, Progress* progress, bint learning) noexcept nogil:
    """At a tick, take in what was measured since the last. Whether any emphasis changed."""
    cdef Py_ssize_t c
    cdef Levels* levels = &progress.levels
    cdef Channel* channel
    cdef bint paused, all_paused = True
    cdef double elapsed = TICK if progress.n_seen > TICK else max(progress.n_seen // 2, 1)
    cdef double span = min(<double>progress.n_seen, <double>LONG_RUN_TAPS * line.taps)
    for c in range(line.n_channels):
        channel = &line.channels[c]
        paused = is_quiet(levels, channel, elapsed) and is_drowned(
            levels, weight_energy(line, progress, c) * channel.x_sum)
        channel.power += (channel.x_sum - elapsed * channel.power) / (span * PAUSE_SLOWING if paused else span)
        channel.x_sum, all_paused = 0, all_paused and paused
    if take_in_errors(levels, line.taps, all_paused) and is_hopeless(levels):
        levels.e_recent, levels.e_long = levels.d_recent, min(levels.e_long, levels.d_long)
        if learning:
            for c in range(line.n_channels):
                clear(line, c)
    return renew_emphasis(levels, line.channels, line.n_channels, line.taps)
