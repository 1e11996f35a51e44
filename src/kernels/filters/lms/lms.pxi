# The delta rule on a delay line:  y = wᵀu + b,  e = d − y,  w = (1 − decay) w + α e conj(u)
#
# LMS takes α = rate, and NLMS α = rate / (eps + uᴴu).

cdef struct Lms:
    # One frame's work.
    Filter* f
    Frame frame
    Lags* lags
    bint normalises, can_diverge
    real bias_input             # 1 where the bias is the weight of a constant input
    const real* eps             # per output, where it is automatic; otherwise NULL, as are the next two
    const real* gate            # the |e|² beyond which eps grows in proportion
    const Reference* references
    real* weights               # as they lie now; see lanes.pxi
    Py_ssize_t output_stride, plane_stride, tap_stride


cdef inline real emphasis_of(const Lms* lms, Py_ssize_t reference) noexcept nogil:
    return <real>lms.references[reference].emphasis if lms.references != NULL and lms.f.n_references > 1 else 1


cdef inline real line_energy(const Lms* lms, Py_ssize_t n) noexcept nogil:
    """uᴴu"""
    cdef Py_ssize_t c
    cdef real energy = lms.bias_input
    for c in range(lms.f.n_references):
        energy += emphasis_of(lms, c) * energy_of(lms.f, c, n + 1 - lms.f.taps, lms.f.taps)
    return energy


cdef inline vec rates_for(const Lms* lms, vec energy, vec eps) noexcept nogil:
    """α"""
    cdef vec rate = splat(<real>lms.f.rate)
    return where_less(energy + eps, splat(MIN_ENERGY), splat(0), rate / (energy + eps)) if lms.normalises else rate


cdef inline vec gated(vec eps, vec gate, vec squared_error) noexcept nogil:
    if all_at_most(squared_error, gate):
        return eps
    return smaller(eps * larger(smaller(squared_error / gate, splat(MAX_SQUARE)), splat(1)), splat(MAX_SQUARE))


cdef inline bint has_failed(const Lms* lms, vec rate, vec energy, vec squared_error, vec peak) noexcept nogil:
    if not all_at_most(squared_error + energy, splat(MAX_SQUARE)):
        return True
    # An error that comes late can be enlarged by any step.
    cdef vec step = larger(rate * energy, splat(4)) if lms.frame.was_played else rate * energy
    return lms.can_diverge and has_run_away(squared_error, step, energy, peak, lms.f.progress.start, lms.f.keep)


cdef inline double keep_at(const Lms* lms, Py_ssize_t n) noexcept nogil:
    cdef real factor = factor_at(&lms.frame, n)
    return lms.f.keep if factor == 1 else 1 - factor * (1 - lms.f.keep)


cdef bint filter_sample(const Lms* lms, Py_ssize_t output, Py_ssize_t n, real energy, double scale) noexcept nogil:
    """The rule as written, for one sample of one output. False, with nothing changed, if it fails."""
    cdef int i, j
    cdef Filter* f = lms.f
    cdef Py_ssize_t c, at = n * f.width + output * f.parts
    cdef real squared_error = 0, squared_target = 0, squared_output = 0, factor = factor_at(&lms.frame, n)
    cdef real sums[2]
    cdef real* y = lms.frame.y + at
    cdef real* e = lms.frame.e + at
    cdef real* bias = f.bias + output * f.parts
    cdef Response response = response_of(f, output, f, n)
    sums[0] = sums[1] = 0
    if not lms.frame.was_played:
        add_output(&response, 0, sums, 1)
    for i in range(f.parts):
        y[i] = y[i] if lms.frame.was_played else <real>(scale * sums[i]) + bias[i]
        e[i] = lms.frame.d[at + i] - y[i]
        squared_error, squared_output = squared_error + e[i] * e[i], squared_output + y[i] * y[i]
        squared_target += lms.frame.d[at + i] * lms.frame.d[at + i]
    if not (squared_output + energy <= MAX_SQUARE and not squared_error > MAX_SQUARE):
        return False
    if not factor:
        return True

    cdef vec error = splat(squared_error), peak = follow_peak(splat(f.peak[output]), splat(squared_target), error, 1)
    cdef vec eps = gated(splat(lms.eps[output]), splat(lms.gate[output]), error) if lms.eps else splat(<real>f.eps)
    cdef vec rates = splat(factor) * rates_for(lms, splat(energy), eps)
    cdef double rate = lane(rates, 0) / (scale * keep_at(lms, n))
    if has_failed(lms, rates, splat(energy), error, peak) or not is_safe_update(
            splat(<real>(rate * sqrt(squared_error))), energy):
        return False
    f.peak[output] = lane(peak, 0)
    for i in range(f.parts):
        bias[i] += lms.bias_input * lane(rates, 0) * e[i]
    cdef real* w
    for c in range(f.n_references):
        for j in range(f.parts):
            for i in range(f.parts):
                w = weights_of(f, output, c * f.parts + product_part(i, j))
                combine(w, 1, w, <real>(product_sign(i, j) * (-1 if j else 1) * rate * emphasis_of(lms, c) * e[i]),
                        taps_of(f, c * f.parts + j, n), f.taps)     # u is conjugated
    return True


cdef Py_ssize_t filter_span(const Lms* lms, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Return the sample that failed, or −1."""
    cdef Filter* f = lms.f
    cdef Py_ssize_t size, output
    cdef real energy
    cdef bint in_blocks = f.keep == 1 or not lms.bias_input     # the bias does not decay with the weights
    if lms.tap_stride > 1:
        return filter_in_lanes(lms, first, stop)
    while first < stop:
        size = min(<Py_ssize_t>BLOCK, stop - first)
        if f.keep != 1:
            size = make_room_to_decay(&f.progress.scale, f.weights, n_weights(f), f.keep, size)
        if size >= LEAST_BLOCK and in_blocks:
            size = run_block(lms, first, size)
            if size < 0:
                return first - 1 - size
        else:
            size, lms.lags.life, energy = 1, 0, line_energy(lms, first)
            for output in range(f.n_outputs):
                if not filter_sample(lms, output, first, energy, f.progress.scale):
                    return first
            f.progress.scale *= keep_at(lms, first)
        first += size
    return -1


cdef inline Lms begin_frame(Filter* f, const Frame* frame, bint normalises) noexcept nogil:
    cdef bint can_diverge = not normalises or f.rate > 1 + f.keep or frame.was_played
    cdef Lms lms = Lms(f, frame[0], <Lags*>f.scratch, normalises, can_diverge, f.has_bias, NULL, NULL, NULL,
                       f.weights, f.n_planes * f.weight_stride, f.weight_stride, 1)
    lms.lags.life = 0
    if f.n_outputs > 1:
        take_snapshot(f)
        if suits_lanes(f) and frame.size >= LEAST_BLOCK and not frame.was_played:
            move_into_lanes(&lms)
    return lms


cdef inline Py_ssize_t end_frame(const Lms* lms, Py_ssize_t failed) noexcept nogil:
    if lms.tap_stride > 1:
        copy_lanes(lms, False)
    return failed


cdef Py_ssize_t lms_scratch(const Filter* f) noexcept nogil:
    return round_up(sizeof(Lags), CACHE_LINE) + suits_lanes(f) * lanes_stride(f) * f.n_planes * f.taps * REAL_BYTES


cdef Py_ssize_t run_at_given_rate(Filter* f, const Frame* frame, bint normalises) noexcept nogil:
    if is_frozen(frame):
        return run_frozen(f, frame)
    cdef Lms lms = begin_frame(f, frame, normalises)
    return end_frame(&lms, filter_span(&lms, 0, frame.size))


cdef Py_ssize_t run_lms(Filter* f, const Frame* frame) noexcept nogil:
    return run_at_given_rate(f, frame, False)


cdef Py_ssize_t run_nlms(Filter* f, const Frame* frame) noexcept nogil:
    return run_at_given_rate(f, frame, True)
