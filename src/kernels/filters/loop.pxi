# Divergence through a wrong secondary path. If the true path is G times the given s, the rebuilt d holds (1 − G) s∗y,
# and the filter chases its own output. Its errors then keep in proportion to d, so the usual test sees nothing.

cdef extern from *:
    # A noise that swells faster than the filter can follow looks the same, so this is more than any real one gains.
    const double LOOP_GROWTH "1e10"

cdef enum:
    SHORTEST_LOOP = 256     # samples


cdef Loop followed_loop(const Filter* f, const real* d) noexcept nogil:
    """With the samples that wait for their errors."""
    cdef const Player* player = &f.player
    cdef Loop loop = player.loop
    cdef Py_ssize_t size = player.size * f.width
    cdef double span = max(f.taps + player.heard.taps, <Py_ssize_t>SHORTEST_LOOP), keep = span / (span + player.size)
    loop.yy, loop.dd = keep * loop.yy + dot(player.y, player.y, size), keep * loop.dd + dot(d, d, size)
    loop.dy = keep * loop.dy + dot(d, player.y, size)
    if not (max(1.1 * loop.yy, 0.5 * sqrt(loop.dd) * sqrt(loop.yy)) < fabs(loop.dy) < 8 * loop.yy):
        loop.age = 0
    if loop.age <= span:
        loop.first_dd, loop.age = loop.dd, loop.age + player.size
    return loop


cdef inline bint feeds_on_itself(const Loop* loop) noexcept nogil:
    """Also true for sums that are not finite."""
    return not (loop.dd + loop.yy <= 1e290 and loop.dd <= LOOP_GROWTH * loop.first_dd)
