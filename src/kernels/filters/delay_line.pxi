# The delay line. It is longer than its taps, so that a frame's samples lie side by side with their past.

cdef inline real* taps_of(const DelayLine* line, Py_ssize_t plane, Py_ssize_t sample) noexcept nogil:
    """u for a sample of the present frame, oldest first."""
    return line.signal + plane * line.signal_stride + sample


cdef inline real* newest(const DelayLine* line, Py_ssize_t plane, Py_ssize_t sample) noexcept nogil:
    return taps_of(line, plane, sample) + line.taps - 1


cdef void take_in(DelayLine* line, const real* x, Py_ssize_t n) noexcept nogil:
    """Put up to `capacity` samples after the history, which they become part of only at `advance`."""
    cdef Py_ssize_t plane, i, n_planes = line.n_planes
    cdef real* kept
    cdef real* end
    cdef real centre
    if line.position + n > line.capacity:
        for plane in range(n_planes):
            kept = taps_of(line, plane, -line.past)
            memmove(kept - line.position, kept, (line.past + line.taps - 1) * sizeof(real))
        advance(line, -line.position)
    for plane in range(n_planes):
        end, centre = newest(line, plane, 0), line.centre[plane] if line.centre else 0
        for i in range(n):
            end[i] = x[i * n_planes + plane] - centre
        if n > 1:   # what a failed call left there could turn a block's 0 · x into NaN
            memset(end + n, 0, OVERHANG * sizeof(real))


cdef inline void advance(DelayLine* line, Py_ssize_t n) noexcept nogil:
    line.signal += n
    line.position += n


cdef inline real energy_of(const Filter* f, Py_ssize_t reference, Py_ssize_t first, Py_ssize_t size) noexcept nogil:
    """Σ|x|² over some of a reference's samples."""
    cdef const real* x = newest(f, reference * f.parts, first)
    cdef real energy = x[0] * x[0] if size == 1 else dot(x, x, size)
    return energy + dot(x + f.signal_stride, x + f.signal_stride, size) if f.parts == 2 else energy
