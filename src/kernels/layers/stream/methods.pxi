# A stream as the bindings see it.

cdef void clear_staging(Stream* stream) noexcept nogil:
    """A sample that was not finite has spoilt the zeros that pad its rows, which no roll-back covers."""
    cdef Py_ssize_t b
    cdef Gain* gain = stream.gain
    for b in range(MAX_STAGED if gain else 0):
        memset(gain.z[b], 0, gain.stride * sizeof(real))
        memset(gain.directions[b], 0, gain.stride * sizeof(real))
        memset(stream.nets[b], 0, stream.padded * sizeof(real))
        memset(stream.deltas[b], 0, stream.padded * sizeof(real))
    if gain:
        memset(gain.wide[0], 0, 2 * MAX_STAGED * gain.information.stride * sizeof(double))


cdef Py_ssize_t train_stream(Learner* learner, const Chunk* chunk, bint ends_batch) noexcept nogil:
    cdef Stream* stream = <Stream*>learner
    stream.is_learning = True
    cdef Py_ssize_t failed = learn_stream(stream, chunk, True)
    stream.is_learning = False
    if failed >= 0:
        clear_staging(stream)
    return failed


cdef inline void copy_judged(Stream* stream, bint restores) noexcept nogil:
    """All that judging a sample writes before it can find the errors not to be finite."""
    cdef Py_ssize_t size = N_OUTPUT_ROWS * stream.padded
    cdef real* errors = stream.gain.errors.noise     # the first of their rows
    copy_values(errors if restores else stream.saved, stream.saved if restores else errors, size)
    copy_values(stream.output.bias if restores else stream.saved + size,
                stream.saved + size if restores else stream.output.bias, stream.padded)


cdef bint step_stream(Learner* learner, const Chunk* chunk) noexcept nogil:
    """Values that could overflow the sums, and a user's function, need Python's snapshot."""
    cdef Stream* stream = <Stream*>learner
    cdef double size = known_squares(chunk.t, learner.n_outputs, stream.setting.takes_gaps) + known_squares(
        chunk.inputs.x, row_size(&chunk.inputs, 0, learner.n_inputs), stream.setting.takes_gaps)
    if stream.opening or not size < sqrt(LARGEST) or learner.rule.activation.kind >= COMPILED:
        return False
    cdef Py_ssize_t n_sighted = stream.gain.tally.n_sighted
    cdef bint level_is_current = stream.level_is_current
    copy_judged(stream, False)
    if learn_stream(stream, chunk, False) < 0:
        return True
    clear_staging(stream)
    copy_judged(stream, True)
    stream.gain.tally.n_sighted, stream.level_is_current = n_sighted, level_is_current
    return False


cdef bint forward_stream(Learner* learner, const Chunk* chunk, const Function* activation) noexcept nogil:
    cdef Py_ssize_t sample
    cdef Stream* stream = <Stream*>learner
    cdef Layer layer = published(stream)
    if predict_with(&layer, chunk, activation, learner.threads):
        return True
    for sample in range(chunk.size):
        if not (stream.setting.takes_gaps and answer(stream, chunk, sample, activation)):
            return False
    return True


cdef bint backward_stream(Learner* learner, const Chunk* chunk, Layer** totals) noexcept nogil:
    cdef Layer layer = published(<Stream*>learner)
    return add_layer_gradient(learner, &layer, chunk, totals[0])


cdef void centre_bias(Stream* stream) noexcept nogil:
    """Make `level` the bias."""
    memcpy(stream.output.bias, stream.level, stream.padded * sizeof(real))
    stream.level_is_current = True
    if stream.gain:
        add_at(stream.gain, stream.output, stream.gain.steady.centre, 1, stream.output.bias)


cdef void begin_stream(Stream* stream, const real* scales) noexcept nogil:
    """Start on a new gain, whose inputs have these scales where they are known. The outputs stay as they are."""
    centre_bias(stream)
    admit_inputs(stream.gain, &stream.setting.constants, stream.output, scales)
    renew(stream.gain, &stream.setting, stream.output)
