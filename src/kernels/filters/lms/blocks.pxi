# LMS a block at a time. As in ../../layers/blocks.pxi, each output is corrected for the updates before it.

cdef struct Steps:
    # The samples of one block. Complex values have two parts.
    real energy[MAX_BLOCK]
    real scales[MAX_BLOCK]      # of the weights, as each sample meets them
    real factors[MAX_BLOCK]     # on each update; 0 beyond the block
    real rates[MAX_BLOCK]       # α
    real stored_rates[MAX_BLOCK]    # the change in the stored weights per unit of their error
    real d[2][MAX_BLOCK]
    real y[2][MAX_BLOCK]
    real delta[2][MAX_BLOCK]
    Py_ssize_t first, size
    bint scaled                 # whether any scale is not 1


cdef inline void correct_errors(int parts, const Lags* lags, const real* rates, vec e[2][4]) noexcept nogil:
    """Take from each error what the updates before it have already explained."""
    cdef int u, v, k
    cdef Py_ssize_t at
    cdef vec known[2]
    cdef vec factor, coupling, following
    for u in range(BLOCK_VECTORS):
        for k in range(LANES):
            factor = splat(-rates[u * LANES + k])
            known[0] = following if parts == 1 and k % 2 else splat(lane(e[0][u], k))
            known[1] = splat(lane(e[parts - 1][u], k))
            if parts == 1 and not k % 2:    # sooner than it could be taken from its lane
                following = madd(factor * splat(lags.rows[0][MAX_LANES + (u * LANES + k) * LAG_STRIDE + 1]), known[0],
                                 splat(lane(e[0][u], k + 1)))
            for v in range(BLOCK_VECTORS):
                if v >= u:
                    at = MAX_LANES + (u * LANES + k) * (LAG_STRIDE - 1) + v * LANES
                    coupling = factor * load(&lags.rows[0][at])
                    e[0][v] = madd(coupling, known[0], e[0][v])
                    if parts == 2:
                        e[1][v] = madd(coupling, known[1], e[1][v])
                        coupling = factor * load(&lags.rows[1][at])
                        e[0][v] = madd(splat(0) - coupling, known[1], e[0][v])
                        e[1][v] = madd(coupling, known[0], e[1][v])


cdef inline double plan_steps(const Lms* lms, Steps* steps) noexcept nogil:
    """Fill in the factors and scales, which all outputs share. Return the weights' scale after the block."""
    cdef int v
    cdef Py_ssize_t b, left
    cdef const Frame* frame = &lms.frame
    cdef double scale = lms.f.progress.scale
    for v in range(BLOCK_VECTORS):
        left = max(steps.size - v * LANES, 0)
        store(steps.factors + v * LANES, load_upto(frame.factors + steps.first + v * LANES, left) if frame.factors
              else splat(frame.factor) if left >= LANES else splat(frame.factor) * first_lanes(left))
        store(steps.scales + v * LANES, splat(1))
    for b in range(steps.size if steps.scaled else 0):
        steps.scales[b] = <real>scale
        scale *= keep_at(lms, steps.first + b)
    return scale


cdef inline void gather(int parts, const Lms* lms, const Steps* steps, const real* values,
                        real planes[2][MAX_BLOCK]) noexcept nogil:
    cdef int i, v
    cdef Py_ssize_t b, width = lms.f.width
    for i in range(parts):
        for v in range(BLOCK_VECTORS):
            store(&planes[i][v * LANES],
                  load_upto(values + v * LANES, max(steps.size - v * LANES, 0)) if width == 1 else splat(0))
        for b in range(steps.size if width > 1 else 0):
            planes[i][b] = values[b * width + i]


cdef inline void find_steps(int parts, const Lms* lms, Steps* steps, Py_ssize_t output) noexcept nogil:
    """From the outputs of the stored weights before the block, each sample's own output and delta."""
    cdef int i, v
    cdef vec target, rate, factor, bias, eps = splat(lms.eps[output] if lms.eps else <real>lms.f.eps)
    cdef vec e[2][4]
    cdef vec before[2][4]
    for v in range(BLOCK_VECTORS):
        factor = load(steps.factors + v * LANES)
        rate = where_less(splat(0), factor, factor * rates_for(lms, load(steps.energy + v * LANES), eps), splat(0))
        store(steps.rates + v * LANES, rate)
        if steps.scaled:
            rate = rate / madd(factor, splat(<real>lms.f.keep), splat(1) - factor)
        store(steps.stored_rates + v * LANES, rate)
        for i in range(parts):  # the errors are in the units of the stored weights
            target = where_less(splat(0), factor, load(&steps.d[i][v * LANES]), splat(0))
            target = target - (load(&steps.y[i][v * LANES]) if lms.frame.was_played
                               else splat(lms.f.bias[output * parts + i]))
            e[i][v] = target / load(steps.scales + v * LANES) if steps.scaled else target
            if not lms.frame.was_played:
                e[i][v] = before[i][v] = e[i][v] - load(&steps.y[i][v * LANES])
    if not lms.frame.was_played:
        correct_errors(parts, lms.lags, steps.stored_rates, e)
    for i in range(parts):
        bias = splat(lms.f.bias[output * parts + i])
        for v in range(BLOCK_VECTORS):
            store(&steps.delta[i][v * LANES], load(steps.stored_rates + v * LANES) * e[i][v])
            if not lms.frame.was_played:
                store(&steps.y[i][v * LANES], madd(load(steps.scales + v * LANES),
                                                   load(&steps.y[i][v * LANES]) + (before[i][v] - e[i][v]), bias))


cdef inline bint report_steps(int parts, const Lms* lms, const Steps* steps, Py_ssize_t output) noexcept nogil:
    """Write the outputs and errors. False, with no state changed, if a sample may have failed or met the gate."""
    cdef int i, v
    cdef Py_ssize_t b, size = steps.size, width = lms.f.width, at = steps.first * width + output * parts
    cdef vec d, y, e, squared_error, squared_target, squared_output, factor, worst = splat(0), largest = splat(0)
    cdef vec zero = splat(0), peak = splat(lms.f.peak[output])
    for v in range(BLOCK_VECTORS):
        squared_error = squared_target = squared_output = zero
        for i in range(parts):
            d, y = load(&steps.d[i][v * LANES]), load(&steps.y[i][v * LANES])
            y = y if size >= (v + 1) * LANES else y * first_lanes(size - v * LANES)
            e = d - y
            squared_error, squared_target = madd(e, e, squared_error), madd(d, d, squared_target)
            squared_output = madd(y, y, squared_output)
        if not all_at_most(larger(squared_target, squared_output), splat(MAX_SQUARE)):     # d alone may be NaN
            return False
        factor = load(steps.factors + v * LANES)
        squared_error = where_less(zero, factor, squared_error, zero)
        largest, worst = larger(where_less(zero, factor, squared_target, zero), largest), larger(worst, squared_error)
        if has_failed(lms, load(steps.rates + v * LANES), load(steps.energy + v * LANES), squared_error,
                      larger(peak, largest)):
            return False
        if width == 1 and size > v * LANES:
            store_upto(lms.frame.y + at + v * LANES, y, size - v * LANES)
            store_upto(lms.frame.e + at + v * LANES, e, size - v * LANES)
    if lms.eps != NULL and not all_at_most(worst, splat(lms.gate[output])):
        return False
    for b in range(size if width > 1 else 0):
        for i in range(parts):
            lms.frame.y[at + b * width + i] = steps.y[i][b]
            lms.frame.e[at + b * width + i] = steps.d[i][b] - steps.y[i][b]
    if lms.can_diverge:
        e = splat(steps.d[0][0] - steps.y[0][0] if steps.factors[0] else 0)
        lms.f.peak[output] = lane(follow_peak(peak, splat(largest_lane(largest)), e * e, size), 0)
    return True


cdef inline bint filter_output(int parts, const Lms* lms, Steps* steps, Py_ssize_t output) noexcept nogil:
    """One output's block. False, with no state changed, if it must go sample by sample."""
    cdef int i, v
    cdef Filter* f = lms.f
    cdef Py_ssize_t c, b, at = steps.first * lms.f.width + output * parts
    cdef Response response = response_of(f, output, f, steps.first)
    gather(parts, lms, steps, lms.frame.d + at, steps.d)
    if lms.frame.was_played:
        gather(parts, lms, steps, lms.frame.y + at, steps.y)
    else:
        for i in range(parts):
            for v in range(BLOCK_VECTORS):
                store(&steps.y[i][v * LANES], splat(0))
        add_outputs(parts, &response, steps.size, steps.y[0], MAX_BLOCK)
    find_steps(parts, lms, steps, output)
    if not report_steps(parts, lms, steps, output):
        return False
    for c in range(f.n_references):
        correlate_parts(parts, weights_of(f, output, c * parts), f.weight_stride, f.taps, emphasis_of(lms, c),
                        steps.delta[0], MAX_BLOCK, 1, steps.size, taps_of(f, c * parts, steps.first),
                        f.signal_stride, -1)
    for b in range(steps.size if lms.bias_input else 0):
        for i in range(parts):
            f.bias[output * parts + i] += steps.delta[i][b]
    return True


cdef Py_ssize_t filter_carefully(const Lms* lms, Py_ssize_t output, Py_ssize_t first, Py_ssize_t size) noexcept nogil:
    """Return the place of the sample that failed, or −1."""
    cdef Py_ssize_t b
    cdef double scale = lms.f.progress.scale
    for b in range(size):
        if not filter_sample(lms, output, first + b, line_energy(lms, first + b), scale):
            return b
        scale *= keep_at(lms, first + b)
    return -1


cdef inline Py_ssize_t filter_block(int parts, const Lms* lms, Py_ssize_t first, Py_ssize_t size) noexcept nogil:
    """Filter up to `size` samples and return how many; or −1 − the place of one that failed."""
    cdef int v
    cdef Py_ssize_t output, failed
    cdef Steps steps
    for v in range(BLOCK_VECTORS if size < BLOCK else 0):
        store(steps.energy + v * LANES, splat(0))
    slide_lags(parts, lms, first, size, steps.energy)
    steps.first, steps.size = first, trusted_samples(lms.lags, steps.energy, size)
    steps.scaled = lms.f.progress.scale != 1 or lms.f.keep != 1
    cdef double scale = plan_steps(lms, &steps)
    for output in range(lms.f.n_outputs):
        if not filter_output(parts, lms, &steps, output):
            failed = filter_carefully(lms, output, first, steps.size)
            if failed >= 0:
                return -1 - failed
    lms.f.progress.scale = scale
    return steps.size


cdef Py_ssize_t run_block(const Lms* lms, Py_ssize_t first, Py_ssize_t size) noexcept nogil:
    if lms.lags.life <= 0:
        renew_lags(lms, first)
    return filter_block(1, lms, first, size) if lms.f.parts == 1 else filter_block(2, lms, first, size)
