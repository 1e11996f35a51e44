# Stages a block of samples: z = x − centre for the steady inputs, the occasional ones' entries, and P z.

cdef inline void stage_dense(Stream* stream, const real* x, const real* ahead, real* z) noexcept nogil:
    cdef Py_ssize_t i = 0, n = stream.n_inputs
    cdef const real* centre = stream.gain.steady.centre
    while i + LANES <= n:
        store(z + i, load(x + i) - load(centre + i))
        prefetch(ahead + i)
        i += LANES
    if i < n:
        store(z + i, load_first(x + i, n - i) - load(centre + i))


cdef Entries entries_of(Stream* stream, const Chunk* chunk, Py_ssize_t sample) noexcept nogil:
    cdef const Inputs* inputs = &chunk.inputs
    cdef const real* x = values_of(stream, inputs, sample)
    cdef Py_ssize_t k, size = 0
    if inputs.starts:
        fetch_row(chunk, sample + ROWS_AHEAD, stream.n_inputs)
        return Entries(inputs.columns + row_start(inputs, sample), x, row_size(inputs, sample, stream.n_inputs))
    for k in range(stream.n_inputs):
        if x[k]:
            stream.columns[size], stream.values[size] = <int>k, x[k]
            size += 1
    return Entries(stream.columns, stream.values, size)


cdef void stage_entries(Stream* stream, Entries row, real* z) noexcept nogil:
    cdef Py_ssize_t k
    cdef const Sightings* table = stream.gain.table
    stream.entries = row
    if not stream.gain.n_steady:
        return
    combine(z, -1, stream.gain.steady.centre, 0, stream.gain.steady.centre, stream.gain.stride)
    for k in range(row.size):
        if not table:
            z[row.columns[k]] += row.x[k]
        elif table[row.columns[k]].square < 0:
            z[-1 - <Py_ssize_t>table[row.columns[k]].square] += row.x[k]


cdef void credit_start(Stream* stream) noexcept nogil:
    """Weights that an input has before its first sighting are worth a few."""
    cdef Py_ssize_t j, k
    cdef Gathered room = stream.gathered
    cdef double worth = min(stream.gain.tally.worth, stream.setting.constants.recent * stream.setting.unit.steepest)
    for k in range(stream.entries.size):
        for j in range(0 if room.squares[k] else stream.n_outputs):
            if weight_at(&stream.output.w, j, stream.entries.columns[k])[0]:
                room.counts[k] = <real>(worth / stream.gain.tally.fade)
                room.squares[k] = stream.entries.x[k] * stream.entries.x[k]


cdef real stage_occasional(Stream* stream) noexcept nogil:
    """Return their leverage."""
    cdef Py_ssize_t k
    cdef const Weights* w = &stream.output.w
    for k in range(stream.entries.size):
        prefetch(w.values + stream.entries.columns[k] * w.input_stride)
    gather_sightings(stream.gain.table, stream.entries, stream.gathered)
    if stream.gain.tally.worth:
        credit_start(stream)
    return occasional_directions(&stream.setting.constants, occasional_of(stream.gain), stream.entries, stream.gathered,
                                 &stream.gain.tally.n_sighted)


cdef inline Py_ssize_t stage_block(Stream* stream, const Chunk* chunk, Py_ssize_t first, Py_ssize_t n,
                                   Trial* trials) noexcept nogil:
    """Stage up to n samples with their directions, and return how many.

    It stops before one that teaches nothing, or in which an input first varies.
    """
    cdef Py_ssize_t b, staged = 0
    cdef const Inputs* inputs = &chunk.inputs
    cdef const real* ahead = stream.gain.z[0]   # fetched already, unless a dense row takes its place
    cdef bint whole = is_whole(stream.gain)
    for b in range(n):
        if not teaches(stream, chunk, first + b):
            break
        if inputs.starts or stream.gain.table:
            stage_entries(stream, entries_of(stream, chunk, first + b), stream.gain.z[b])
        else:
            ahead = inputs.x + row_start(inputs, min(first + b + n, chunk.size - 1))
            stage_dense(stream, values_of(stream, inputs, first + b), ahead, stream.gain.z[b])
        if has_news(stream.gain, b):
            break
        trials[b].bias_input, staged = stream.rule.bias_input, b + 1
        if not whole:
            diagonal_direction(stream.gain, b, ahead, trials + b)
    if staged and whole:
        whole_directions(stream.gain, staged, trials)
    if staged and stream.gain.table:
        trials.diagonal_leverage += stage_occasional(stream)
    return staged
