# Divergence through a wrong secondary path, where the filter chases its own output. The rebuilt d then grows with the
# error, so the usual test sees nothing. This one asks how far e has grown since the output was last too faint to blame.

cdef extern from *:
    # A noise that swells while x stays level looks the same, so this is more than any real one gains.
    const double LOOP_GROWTH "1e16"
    const double LOUDEST_PATH "1e13"    # in power, over the given one; a slip of units is well within it

cdef enum:
    SHORTEST_LOOP = 256     # samples


cdef Loop followed_loop(const Filter* f, const real* e) noexcept nogil:
    """With the samples that wait for these errors."""
    cdef const Player* player = &f.player
    cdef Loop loop = player.loop
    cdef Py_ssize_t size = player.size * f.width
    cdef double span = max(f.taps + player.heard.taps, <Py_ssize_t>SHORTEST_LOOP), keep = span / (span + player.size)
    loop.xx = keep * loop.xx + dot(player.x, player.x, player.size * f.n_planes)
    loop.yy, loop.ee = keep * loop.yy + dot(player.y, player.y, size), keep * loop.ee + dot(e, e, size)
    if loop.ee >= LOUDEST_PATH * loop.yy:
        loop.age = 0
    if loop.age <= span:
        loop.first_xx, loop.first_ee, loop.age = loop.xx, loop.ee, loop.age + player.size
    return loop


cdef inline bint feeds_on_itself(const Loop* loop) noexcept nogil:
    """Also true for sums that are not finite."""
    cdef double allowed = LOOP_GROWTH * loop.first_ee * (loop.xx / loop.first_xx if loop.xx > loop.first_xx else 1)
    return not isfinite(loop.xx + loop.yy + loop.ee) or loop.ee > allowed > 0
