# A filter's Gram matrix. It holds lag sums, u[n + lag]·conj(u[n]), and each row follows from the last
# by one product in and one out.

cdef extern from *:
    enum:
        BLOCK_VECTORS "(simd::LANES > 8 ? 2 : 4)"
        BLOCK "(simd::LANES > 8 ? 32 : 4 * simd::LANES)"    # samples

cdef enum:
    LAG_STRIDE = MAX_BLOCK + MAX_LANES  # each row of lag sums has zeros before it, for the lanes already done
    LAG_LIFE = 1024                     # samples after which sliding sums are renewed, before they drift
    LAG_RANGE = 64                      # or sooner, once the energy falls this far below its peak

cdef struct Lags:
    real next[2][MAX_BLOCK]         # the next sample's
    real rows[2][MAX_BLOCK * LAG_STRIDE + MAX_LANES]
    Py_ssize_t life                 # samples until they must be renewed
    real peak


cdef void renew_lags(const Lms* lms, Py_ssize_t n) noexcept nogil:
    cdef const Filter* f = lms.f
    cdef Lags* lags = lms.lags
    cdef Py_ssize_t c, lag, stride = f.signal_stride
    for lag in range(MAX_BLOCK):
        lags.next[0][lag], lags.next[1][lag] = lms.bias_input, 0
    for c in range(f.n_references):
        correlate_parts(f.parts, &lags.next[0][0], MAX_BLOCK, BLOCK, emphasis_of(lms, c), taps_of(f, c * f.parts, n),
                        stride, -1, f.taps, taps_of(f, c * f.parts, n), stride, 1)
    lags.life, lags.peak = LAG_LIFE, 0


cdef inline void add_lagged(int parts, vec sums[2][4], real factor, const real* x,
                            Py_ssize_t stride) noexcept nogil:
    """sums[lag] += factor · x[lag] conj(x[0])"""
    cdef int v
    for v in range(BLOCK_VECTORS):
        sums[0][v] = madd(splat(factor * x[0]), load(x + v * LANES), sums[0][v])
        if parts == 2:
            sums[0][v] = madd(splat(factor * x[stride]), load(x + stride + v * LANES), sums[0][v])
            sums[1][v] = madd(splat(factor * x[0]), load(x + stride + v * LANES), sums[1][v])
            sums[1][v] = madd(splat(-factor * x[stride]), load(x + v * LANES), sums[1][v])


cdef inline void slide_lags(int parts, const Lms* lms, Py_ssize_t first, Py_ssize_t size, real* energy) noexcept nogil:
    """Fill in a block's rows of lag sums, and its energies, which are the sums at lag 0."""
    cdef int i, v
    cdef const Filter* f = lms.f
    cdef Lags* lags = lms.lags
    cdef Py_ssize_t b, c, stride = f.signal_stride, taps = f.taps
    cdef const real* signal = f.signal + first
    cdef real emphasis
    cdef vec later = splat(1) - first_lanes(1)
    cdef vec sums[2][4]
    cdef vec change[2][4]
    for i in range(parts):
        for v in range(BLOCK_VECTORS):
            sums[i][v] = load(&lags.next[i][v * LANES])
    for b in range(size):
        store_lanes(energy + b, sums[0][0], 1)
        for i in range(parts):
            for v in range(BLOCK_VECTORS):
                store(&lags.rows[i][MAX_LANES + b * LAG_STRIDE + v * LANES], sums[i][v] if v else sums[i][v] * later)
                change[i][v] = splat(0)
        for c in range(f.n_references):
            emphasis = emphasis_of(lms, c)
            add_lagged(parts, change, emphasis, signal + c * parts * stride + b + taps, stride)
            add_lagged(parts, change, -emphasis, signal + c * parts * stride + b, stride)
        for i in range(parts):
            for v in range(BLOCK_VECTORS):
                sums[i][v] = sums[i][v] + change[i][v]
    for i in range(parts):
        for v in range(BLOCK_VECTORS):
            store(&lags.next[i][v * LANES], sums[i][v])


cdef inline Py_ssize_t trusted_samples(Lags* lags, const real* energy, Py_ssize_t size) noexcept nogil:
    """How many samples come before the sliding sums have lost too many digits to a louder past."""
    cdef int v
    cdef Py_ssize_t b
    cdef bint steady = size == BLOCK
    for v in range(BLOCK_VECTORS):
        steady &= (all_at_most(splat(lags.peak / LAG_RANGE), load(energy + v * LANES))
                   and all_at_most(load(energy + v * LANES), splat(lags.peak)))
    lags.life -= size
    if steady:
        return size
    for b in range(size):
        if energy[b] * LAG_RANGE < lags.peak:
            lags.life = 0
            return b
        lags.peak = max(lags.peak, 2 * energy[b])   # with room to spare, so that most blocks are steady
    return size
