# The Kalman gain for each partition and bin (Enzner and Vary, 2006), with P the uncertainty of a weight:
#
#     W += P X conj(E) / (Σ P |X|² + noise)
#
# While a voice is in E the noise is large, and the step small. The gain cannot tell a new room from a voice, though,
# and P has no natural first value. Both come from a *shadow* V, a bold NLMS filter that nobody hears: see changes.pxi.

cdef extern from *:
    const double LEARNED "0.15"  # of what a step would tell if partitions, blocks and bins were independent
    const double ROOM_DRIFT "7e-8"                           # of |W|² in a sample, at frequency zero
    const double CLOCK_DRIFT "15."  # times as much again at the highest, which a slipping clock moves most
    const double SMOOTHING "0.18"                            # the share of one block in recent powers and correlations
    const double SHADOW_RATE "1.2"
    const double SHADOW_FLOOR "0.015", SHADOW_CAUTION "0.1"  # regularisers, by x's peak and the error's colour

cdef enum:
    SHADOW_TURNS = 8            # blocks in which each partition of the shadow is constrained once


cdef void fill_drift(Partitions* p) noexcept nogil:
    cdef Py_ssize_t k
    cdef double frequency
    for k in range(p.block):
        frequency = 1 - fabs(angle_of(p.block + k) / PI - 1)
        p.drift[k] = <real>(ROOM_DRIFT * p.block * (1 + CLOCK_DRIFT * frequency * frequency))


cdef void follow_noise(real* noise, const real* E, double share, double weight, Py_ssize_t B) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(B // LANES):
        set_vector(noise, k, madd(splat(<real>weight), power_of(pair_at(E, k, B)),
                                  splat(<real>(1 - share)) * vector_at(noise, k)))


cdef void kalman_steps(const Partitions* p, const Block* block, real* noise) noexcept nogil:
    """Turn the error into E / (Σ P |X|² + noise), and leave in the spare row the factor by which P falls."""
    cdef Py_ssize_t k, B = p.block
    cdef Pair E
    cdef vec gain
    cdef double smoothing = SMOOTHING * block.share
    padded_spectrum(p, block.error, 0)
    follow_noise(noise, block.error, smoothing, smoothing / block.power, B)
    for k in range(B // LANES):
        E = pair_at(block.error, k, B)
        # A voice may just have begun.
        gain = larger(vector_at(noise, k), splat(<real>(0.5 / block.power)) * power_of(E))
        gain = splat(1) / (vector_at(block.expected, k) + gain + splat(MIN_ENERGY))
        set_pair(block.error, k, B, scaled(gain, E))
        set_vector(block.spare, k, gain * splat(<real>(LEARNED * block.share)))


cdef void shadow_steps(const Partitions* p, const Block* block, real* noise) noexcept nogil:
    """Turn the shadow's error into its step, which is shorter in bins that have more than their share of it."""
    cdef Py_ssize_t k, B = p.block
    padded_spectrum(p, block.shadow_error, 0)
    follow_noise(noise, block.shadow_error, SMOOTHING, SMOOTHING, B)
    cdef vec per_noise = splat(1 / (sum_of(noise, B) / B + MIN_ENERGY))
    cdef vec caution = splat(<real>(SHADOW_CAUTION * sum_of(block.activity, B) / B)), divisor
    for k in range(B // LANES):
        divisor = madd(caution, vector_at(noise, k) * per_noise,
                       vector_at(block.activity, k) + splat(<real>SHADOW_FLOOR))
        set_pair(block.shadow_error, k, B, scaled(splat(<real>SHADOW_RATE) / divisor,
                                                  pair_at(block.shadow_error, k, B)))


cdef void update_path(const Filter* f, const Partitions* p, const Block* block, Py_ssize_t path) noexcept nogil:
    cdef Py_ssize_t j, k, missing, B = p.block
    cdef Partition part
    cdef Pair x, w, v
    cdef vec P, per_peak = splat(<real>per_peak_of(path_record(f, path))), share = splat(<real>block.share)
    cdef const real* error = block.error
    cdef const real* shadow_error = block.shadow_error
    cdef const real* expected = block.spare
    cdef const real* drift = p.drift
    for j in range(p.count):
        part, missing = partition_of(f, p, path, j), missing_taps(f, p, j)
        for k in range(B // LANES):
            x, w, v = pair_at(part.X, k, B), pair_at(part.W, k, B), pair_at(part.V, k, B)
            P = vector_at(part.P, k)
            v = plus_conjugate_product(pair_at(shadow_error, k, B), scaled(per_peak, x), v)
            w = plus_conjugate_product(pair_at(error, k, B), scaled(P, x), w)
            P = nmadd(P * power_of(x) * vector_at(expected, k), P, P)
            set_vector(part.P, k, madd(share * vector_at(drift, k), power_of(w), P))
            set_pair(part.V, k, B, v)
            set_pair(part.W, k, B, w)
        # A step in the bins also makes taps that the partition does not have.
        to_samples(&p.transform, part.W)
        memcpy(part.taps, part.W + missing, (B - missing) * sizeof(real))
        padded_spectrum(p, part.W, missing)
        if (j + p.seen // B) % SHADOW_TURNS == 0:
            to_samples(&p.transform, part.V)
            padded_spectrum(p, part.V, missing)
        if j:   # while it is in the cache
            add_to_totals(f, p, path, j, j - 1)
