# Many outputs of a short filter, sample by sample, with the outputs in the lanes.
#
# For the length of a frame the weights lie in the scratch, as (planes, taps, outputs).

cdef enum:
    LANES_TAPS = 48         # of all references, beyond which blocks are as fast
    OUTPUT_VECTORS = 4      # whose sums hide each other's latency


cdef inline bint suits_lanes(const Filter* f) noexcept nogil:
    return f.parts == 1 and f.keep == 1 and f.n_outputs > 3 and f.n_planes * f.taps <= min(LANES_TAPS, 4 * f.n_outputs)


cdef inline Py_ssize_t lanes_stride(const Filter* f) noexcept nogil:
    return round_up(f.n_outputs, LANES)


cdef inline real* weight_at(const Lms* lms, Py_ssize_t output, Py_ssize_t plane, Py_ssize_t tap) noexcept nogil:
    return lms.weights + output * lms.output_stride + plane * lms.plane_stride + tap * lms.tap_stride


cdef void copy_lanes(const Lms* lms, bint inwards) noexcept nogil:
    cdef Py_ssize_t output, plane, tap
    cdef real* w
    for output in range(lms.f.n_outputs):
        for plane in range(lms.f.n_planes):
            w = weights_of(lms.f, output, plane)
            for tap in range(lms.f.taps):
                if inwards:
                    weight_at(lms, output, plane, tap)[0] = <real>(lms.f.progress.scale * w[tap])
                else:
                    w[tap] = weight_at(lms, output, plane, tap)[0]


cdef void move_into_lanes(Lms* lms) noexcept nogil:
    cdef Filter* f = lms.f
    lms.weights = <real*>(<char*>f.scratch + round_up(sizeof(Lags), CACHE_LINE))
    lms.output_stride, lms.tap_stride, lms.plane_stride = 1, lanes_stride(f), f.taps * lanes_stride(f)
    memset(lms.weights, 0, f.n_planes * lms.plane_stride * sizeof(real))
    copy_lanes(lms, True)
    f.progress.scale = 1


cdef inline bint filter_lanes(int vectors, const Lms* lms, Py_ssize_t n, Py_ssize_t first, real energy) noexcept nogil:
    """`filter_sample` for some vectors of outputs."""
    cdef int v
    cdef const Filter* f = lms.f
    cdef Py_ssize_t c, k, j, count, at = n * f.width, taps = f.taps, stride = lms.tap_stride
    cdef real factor = factor_at(&lms.frame, n)
    cdef real* w = lms.weights + first
    cdef const real* u
    cdef vec y[OUTPUT_VECTORS]
    cdef vec delta[OUTPUT_VECTORS]
    cdef vec d, e, rate, peak = splat(0), eps = splat(<real>f.eps), tap
    for v in range(vectors):
        y[v] = load(f.bias + first + v * LANES)
    for c in range(f.n_planes):
        u = taps_of(f, c, n)
        for k in range(taps):
            for v in range(vectors):
                y[v] = madd(splat(u[k]), load(w + v * LANES), y[v])
            w += stride

    for v in range(vectors):
        j = first + v * LANES
        count = LANES if v < vectors - 1 else f.n_outputs - j
        d = load_upto(lms.frame.d + at + j, count)
        e = d - y[v]
        store_upto(lms.frame.y + at + j, y[v], count)
        store_upto(lms.frame.e + at + j, e, count)
        if not factor:
            d, e = splat(0), where_less(splat(-1), e * e, e, splat(0))  # which drops a NaN
        if lms.eps:
            eps = gated(load(lms.eps + j), load(lms.gate + j), e * e)
        if lms.can_diverge:
            peak = follow_peak(load(f.peak + j), d * d, e * e, 1)
            store(f.peak + j, peak)
        rate = splat(factor) * rates_for(lms, splat(energy), eps)
        if has_failed(lms, rate, splat(energy), e * e, peak) or not all_at_most(y[v] * y[v], splat(MAX_SQUARE)):
            return False
        delta[v] = rate * e
        if lms.bias_input:
            store(f.bias + j, load(f.bias + j) + delta[v])

    w = lms.weights + first
    for c in range(f.n_planes):
        u, factor = taps_of(f, c, n), emphasis_of(lms, c)
        for k in range(taps):
            tap = splat(factor * u[k])
            for v in range(vectors):
                store(w + v * LANES, madd(tap, delta[v], load(w + v * LANES)))
            w += stride
    return True


cdef Py_ssize_t filter_in_lanes(const Lms* lms, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t n, j, n_outputs = lms.f.n_outputs
    cdef real energy
    for n in range(first, stop):
        j, energy = 0, line_energy(lms, n)
        while j + (OUTPUT_VECTORS - 1) * LANES < n_outputs:
            if not filter_lanes(OUTPUT_VECTORS, lms, n, j, energy):
                return n
            j += OUTPUT_VECTORS * LANES
        while j < n_outputs:
            if not filter_lanes(1, lms, n, j, energy):
                return n
            j += LANES
    return -1
