# A slow average of fast, noisy weights. Only the fast ones have a scale other than 1.

cdef enum:
    DRIFT = 10  # times the squared lag that noise would cause


cdef void blend(State* out, const State* slow, const State* fast, real share) noexcept nogil:
    """out = (1 − share)·slow + share·fast"""
    combine(out.w.values, 1 - share, slow.w.values, <real>(share * fast.scale), fast.w.values, stored_size(&out.w))
    combine(out.bias, 1 - share, slow.bias, share, fast.bias, out.w.n_outputs)


cdef void blend_columns(State* out, const State* slow, const State* fast, real share,
                        const Batch* rows) noexcept nogil:
    """`blend`, for only the weights that these sparse rows meet."""
    cdef Py_ssize_t _, sample, k, start, at, tile = out.w.tile
    for sample in range(rows.size):
        start = row_start(&rows.inputs, sample)
        for k in range(start, start + row_size(&rows.inputs, sample, out.w.n_inputs)):
            at = rows.inputs.columns[k] * out.w.input_stride
            for _ in range(round_up(out.w.n_outputs, tile) // tile):
                combine(out.w.values + at, 1 - share, slow.w.values + at, <real>(share * fast.scale),
                        fast.w.values + at, tile)
                at += out.w.tile_stride


cdef void follow_drift(State* slow, const State* fast, const real* precision, double rate_per_sample) noexcept nogil:
    """Pull along any output whose average lags the fast weights by more than their noise explains."""
    cdef Py_ssize_t i, j, n_inputs = fast.w.n_inputs, stride = fast.w.input_stride
    cdef real* w
    cdef real* average
    cdef double lag, gap, allowed, share
    for j in range(fast.w.n_outputs):
        w, average = weight_at(&fast.w, j, 0), weight_at(&slow.w, j, 0)
        lag = (<double>fast.bias[j] - slow.bias[j]) ** 2
        for i in range(n_inputs):
            gap = fast.scale * w[i * stride] - average[i * stride]
            lag += gap * gap / precision[i]
        # At a steady rate, each standardised weight wanders with variance rate · (mean squared error) / 2.
        allowed = DRIFT * (n_inputs + 1) * rate_per_sample * fast.loss[j] / 2
        if lag > allowed:
            share = 1 - sqrt(allowed / lag)
            slow.bias[j] += <real>(share * (fast.bias[j] - slow.bias[j]))
            for i in range(n_inputs):
                average[i * stride] += <real>(share * (fast.scale * w[i * stride] - average[i * stride]))
