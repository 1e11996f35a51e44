# The gain of inputs that are mostly zero: diagonal, uncentred, and touched only where a row has an entry.

cdef struct Occasional:
    Sightings* table
    real fade           # forgetting changes only this
    real prior          # in sightings


cdef inline void gather_sightings(const Sightings* table, Entries row, Gathered room) noexcept nogil:
    cdef Py_ssize_t k
    store(room.counts + row.size - row.size % LANES, splat(0))
    store(room.squares + row.size - row.size % LANES, splat(0))
    for k in range(row.size):
        room.counts[k], room.squares[k] = table[row.columns[k]].count, table[row.columns[k]].square


cdef inline real occasional_directions(const Constants* c, Occasional inputs, Entries row, Gathered room,
                                       Py_ssize_t* n_sighted) noexcept nogil:
    """Find each entry's part of P z, 0 for a steady input's, and its next mean square. Return their leverage.

    Inputs that are sighted for the first time are added to `n_sighted`.
    """
    cdef Py_ssize_t k = 0
    cdef vec x, square, before, sighted, inverse, share, direction
    cdef vec zero = splat(0), one = splat(1), leverage = zero, fresh = zero
    cdef vec gate = splat(<real>c.gate), least_share = splat(<real>(1 / c.recent))
    while k < row.size:
        x, before = load_upto(row.x + k, row.size - k), load(room.squares + k)
        square = x * x
        sighted = where_less(before, zero, zero, where_less(splat(FAINT), square, one, zero))
        fresh = fresh + where_less(zero, before, zero, sighted)
        before = where_less(zero, before, before, madd(sighted, square, before))
        inverse = sighted / (madd(load(room.counts + k), splat(inputs.fade), splat(inputs.prior))
                             * larger(before, splat(FAINT)))
        direction = inverse * x
        leverage = madd(direction, x, leverage)
        share = sighted * larger(least_share, inverse * before * splat(0.5 * inputs.prior))
        store(room.squares + k, madd(share, smaller(square, gate * before) - before, before))
        store(room.directions + k, direction)
        k += LANES
    n_sighted[0] += <Py_ssize_t>total(fresh)
    return total(leverage)


cdef Entries shrunk_entries(Occasional inputs, Entries row, Gathered room) noexcept nogil:
    """Each entry times the share by which the prior shrinks its weight."""
    cdef Py_ssize_t k
    for k in range(row.size):
        room.shrunk[k] = (room.squares[k] > 0) * row.x[k] * inputs.prior / (room.counts[k] * inputs.fade + inputs.prior)
    return Entries(row.columns, room.shrunk, row.size)


cdef inline void record_sightings(Occasional inputs, Entries row, Gathered room, real weight) noexcept nogil:
    cdef Py_ssize_t k
    cdef real stored = weight / inputs.fade
    for k in range(row.size):
        inputs.table[row.columns[k]] = Sightings(room.counts[k] + stored, room.squares[k])


cdef void fade_sightings(Occasional* inputs, Py_ssize_t n_inputs, real kept, real least) noexcept nogil:
    """Once the fade is below `least`, it goes into the counts."""
    cdef Py_ssize_t i
    inputs.fade *= kept
    if inputs.fade < least:
        for i in range(n_inputs):
            if inputs.table[i].count:   # pages that were never written take no memory
                inputs.table[i].count *= inputs.fade
        inputs.fade = 1
