# The three calls of a filter. `adapt` gives outputs and learns; `play` and `update` do one each.
#
# An output that is played reaches the error through the secondary path s:  e = d − s∗y.  So the filter learns from
# the filtered reference s∗x, and from d as it must have been, e + s∗y.

cdef inline void begin(Filter* f, const real* x) noexcept nogil:
    """Samples that still wait for their errors pass into the delay line unlearned."""
    cdef Py_ssize_t size, first = 0
    if f.centre != NULL and not (f.progress.n_seen or f.player.size):
        memcpy(f.centre, x, f.n_planes * sizeof(real))
    while first < f.player.size:
        size = min(f.capacity, f.player.size - first)
        take_in(f, f.player.x + first * f.n_planes, size)
        advance(f, size)
        first += size
    f.progress.n_seen, f.player.size = f.progress.n_seen + first, 0


cdef void through_path(const Filter* f, const DelayLine* line, Py_ssize_t size, real* out) noexcept nogil:
    cdef Py_ssize_t c, taps = f.player.heard.taps
    cdef real no_bias[2]
    no_bias[0] = no_bias[1] = 0
    for c in range(line.n_planes // f.parts):
        convolve(Response(f.player.path, taps_of(line, c * f.parts, line.taps - taps), taps, line.signal_stride, taps,
                          1, f.parts), size, 1, no_bias, out + c * f.parts, line.n_planes)


cdef Py_ssize_t play_segment(Filter* f, const Frame* frame) noexcept nogil:
    cdef Player* player = &f.player
    cdef real* x = player.x + player.size * f.n_planes
    cdef real* y = player.y + player.size * f.width
    take_in(&player.sent, frame.x, frame.size)
    cdef Py_ssize_t failed = write_outputs(f, &player.sent, frame)
    if failed >= 0:
        return failed
    if player.path:
        take_in(&player.heard, frame.y, frame.size)
        through_path(f, &player.sent, frame.size, x)
        through_path(f, &player.heard, frame.size, y)
        failed = first_out_of_range(x, frame.size, f.n_planes, False, first_out_of_range(y, frame.size, f.width))
        if failed >= 0:
            return failed
        advance(&player.heard, frame.size)
    else:
        memcpy(x, frame.x, frame.size * f.n_planes * sizeof(real))
        memcpy(y, frame.y, frame.size * f.width * sizeof(real))
    advance(&player.sent, frame.size)
    player.size += frame.size
    return -1


cdef Py_ssize_t play(Filter* f, Frame frame) noexcept nogil:
    """Write frame.y. The player must have room for the frame."""
    cdef Py_ssize_t plane, first = 0, failed = first_out_of_range(frame.x, frame.size, f.n_planes)
    cdef Frame segment
    if failed >= 0:
        return failed
    begin(f, frame.x)
    for plane in range(0 if f.player.path else f.n_planes):
        memcpy(taps_of(&f.player.sent, plane, 0), taps_of(f, plane, 0), (f.taps - 1) * sizeof(real))
    cdef unsigned mode = flush_subnormals()
    while first < frame.size and failed < 0:
        segment = part_of(f, &frame, first, min(f.capacity, frame.size - first))
        failed = play_segment(f, &segment)
        first += segment.size if failed < 0 else failed
    set_float_mode(mode)
    return -1 if failed < 0 else first


cdef Py_ssize_t learn_played(Filter* f, const real* d, real factor) noexcept nogil:
    cdef Player* player = &f.player
    cdef bint given = f.algorithm.uses_given_outputs and factor != 0
    cdef real* y = player.y if given else player.buffers[1]
    cdef Frame frame = Frame(player.size, player.x, d, NULL, factor, y, player.buffers[2], given)
    cdef Py_ssize_t failed = learn(f, &frame)
    if failed < 0:
        player.size = 0
    return failed


cdef Py_ssize_t update(Filter* f, const real* e) noexcept nogil:
    cdef real* d = f.player.buffers[0]
    combine(d, 1, e, 1, f.player.y, f.player.size * f.width)
    if not f.player.path:
        return learn_played(f, d, 1)
    cdef Loop loop = followed_loop(f, e)
    cdef Py_ssize_t failed = f.player.size - 1 if feeds_on_itself(&loop) else learn_played(f, d, 1)
    if failed < 0:
        f.player.loop = loop
    return failed


cdef Py_ssize_t simulate(Filter* f, const Frame* frame) noexcept nogil:
    """Take the secondary path for the true one, and play each sample in turn. A failure undoes only its own."""
    cdef Py_ssize_t n
    cdef Frame sample
    for n in range(frame.size):
        sample = part_of(f, frame, n, 1)
        if play(f, sample) >= 0:
            return n
        combine(sample.e, 1, sample.d, -1, f.player.y, f.width)
        if learn_played(f, sample.d, factor_at(frame, n)) >= 0:
            advance(&f.player.sent, -1)
            advance(&f.player.heard, -1)
            f.player.size = 0
            return n
    return -1


cdef Py_ssize_t adapt(Filter* f, Frame frame) noexcept nogil:
    if f.player.path:
        return simulate(f, &frame)
    begin(f, frame.x)
    return learn(f, &frame)
