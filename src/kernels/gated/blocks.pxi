# A block of one head's tokens, copied out of the inputs with all that does not depend on the state.
#
# Every decay is a running product of gates. Nothing is divided or subtracted, so a gate may be as strong as it likes.

cdef extern from *:
    const double NORM_FLOOR "1e-6"

cdef enum:
    BLOCK = 12          # tokens. A longer block passes over the state less often, but has more couplings
    TILE = 2            # vectors of the state's columns that are held in registers
    COUPLING_ROW = 2 * BLOCK + 4

cdef struct Head:       # of one sequence
    const Call* call
    Py_ssize_t batch, start, end, key_head, value_head, state_offset
    Py_ssize_t K, V
    Py_ssize_t keys, values     # the padded lengths of rows of K and of V
    bint failed

cdef struct Block:
    Py_ssize_t first, size
    real* q                 # a row for each token, of unit length if that was asked for
    real* k
    real* gates             # exp(g)
    real* reads             # two rows for each token: k and q, decayed from the block's start
    real* writes            # k, decayed to its end
    real* decay             # over the whole block
    real* errors            # v, and then v less what the state recalls for k
    real* u                 # β times that
    real beta[BLOCK]
    real q_factors[BLOCK]   # by which they were normalised
    real k_factors[BLOCK]
    real couplings[BLOCK][COUPLING_ROW]     # [t][2c] = k[t]·k[c] and [t][2c + 1] = q[t]·k[c], decayed from c to t


cdef inline Py_ssize_t block_room(const Head* head) noexcept nogil:
    return (round_up(sizeof(Block), CACHE_LINE) // REAL_BYTES
            + round_up((6 * BLOCK + 1) * head.keys + 2 * BLOCK * head.values, MAX_LANES))


cdef Block* block_in(const Head* head, real* room) noexcept nogil:
    cdef Block* block = <Block*>room
    cdef Py_ssize_t rows = BLOCK * head.keys
    block.errors = room + round_up(sizeof(Block), CACHE_LINE) // REAL_BYTES
    block.u = block.errors + BLOCK * head.values
    block.q = block.u + BLOCK * head.values
    block.k, block.gates, block.reads = block.q + rows, block.q + 2 * rows, block.q + 3 * rows
    block.writes, block.decay = block.q + 5 * rows, block.q + 6 * rows
    return block


cdef inline real* row_of(const View* view, const Head* head, Py_ssize_t time, Py_ssize_t number) noexcept nogil:
    return view.values + head.batch * view.strides[0] + time * view.strides[1] + number * view.strides[2]


cdef void copy_row(real* out, const real* row, Py_ssize_t size, Py_ssize_t padded) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i + LANES <= size:
        store(out + i, load(row + i))
        i += LANES
    while i < padded:
        store(out + i, load_first(row + i, max(size - i, 0)))
        i += LANES


cdef void gather(real* out, Py_ssize_t padded, const View* view, const Head* head, const Block* block,
                 Py_ssize_t number, Py_ssize_t size, Py_ssize_t pitch) noexcept nogil:
    """The block's rows of one head, padded with zeros and `pitch` apart."""
    cdef Py_ssize_t t, i, step = view.strides[1], across = view.strides[3]
    cdef const real* rows = row_of(view, head, block.first, number)
    for t in range(block.size):
        copy_row(out + t * pitch, rows + t * step, size if across == 1 else 0, padded)
    for i in range(0 if across == 1 else size):
        for t in range(block.size):
            out[t * pitch + i] = rows[t * step + i * across]


cdef inline void fetch(const View* view, const Head* head, Py_ssize_t time, Py_ssize_t number,
                       Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i = 0
    cdef const real* row
    if view.values and view.strides[3] == 1:
        row = row_of(view, head, time, number)
        while i < size:
            prefetch(row + i)
            i += CACHE_LINE // REAL_BYTES
        prefetch(row + size - 1)


cdef void fetch_share(const Head* head, const Tensors* x, Py_ssize_t first, Py_ssize_t done,
                      Py_ssize_t width) noexcept nogil:
    """Start loading as much of the block at `first` as one vector is of this width, as few loads can be under way."""
    cdef Py_ssize_t time, end = first + min((done + LANES) * BLOCK // width, <Py_ssize_t>BLOCK)
    for time in range(max(first + done * BLOCK // width, head.start), min(end, head.end)):
        fetch(&x.q, head, time, head.key_head, head.K)
        fetch(&x.k, head, time, head.key_head, head.K)
        fetch(&x.g, head, time, head.value_head, head.K)
        fetch(&x.v, head, time, head.value_head, head.V)
        fetch(&x.o, head, time, head.value_head, head.V)
        fetch(&x.errors, head, time, head.value_head, head.V)


cdef void normalise(Head* head, real* rows, Py_ssize_t n, real* factors) noexcept nogil:
    cdef Py_ssize_t t, i, keys = head.keys
    cdef real length
    for t in range(n):
        length = dot(rows + t * keys, rows + t * keys, keys)
        factors[t] = <real>(1 / sqrt(length + NORM_FLOOR))
        head.failed |= not length <= LARGEST
    for t in range(n):
        for i in range(keys // LANES):
            store(rows + t * keys + i * LANES, splat(factors[t]) * load(rows + t * keys + i * LANES))


cdef inline vec gate_of(Head* head, vec g) noexcept nogil:
    cdef vec gate, unused
    head.failed |= not all_at_most(g, splat(<real>LARGEST_GATE))
    decaying_exp(splat(0) - g, &gate, &unused)
    return gate


cdef void stage(Head* head, Block* block, Py_ssize_t first, Py_ssize_t size) noexcept nogil:
    cdef const Call* call = head.call
    cdef Py_ssize_t t, i, keys = head.keys
    cdef real* gates
    cdef vec gate = splat(1)
    block.first, block.size = first, min(size, head.end - first)
    gather(block.q, keys, &call.x.q, head, block, head.key_head, head.K, keys)
    gather(block.k, keys, &call.x.k, head, block, head.key_head, head.K, keys)
    gather(block.errors, head.values, &call.x.v, head, block, head.value_head, head.V, head.values)
    if call.gate_width > 1:
        gather(block.gates, keys, &call.x.g, head, block, head.value_head, head.K, keys)
    if call.normalises:
        normalise(head, block.q, block.size, block.q_factors)
        normalise(head, block.k, block.size, block.k_factors)
    for t in range(block.size):
        block.beta[t] = row_of(&call.x.beta, head, first + t, head.value_head)[0] if call.x.beta.values else 1
        gates = block.gates + t * keys
        if call.gate_width == 1 and call.x.g.values:
            gate = gate_of(head, splat(row_of(&call.x.g, head, first + t, head.value_head)[0]))
        for i in range(keys // LANES):
            store(gates + i * LANES, gate if call.gate_width == 1 else gate_of(head, load(gates + i * LANES)))


cdef inline void store_totals(real* out, vec a, vec b, vec c, vec d) noexcept nogil:
    if LANES > 2:
        store_lanes(out, totals(a, b, c, d, 4), 4)
    else:
        store(out, fold(a, b))
        store(out + 2, fold(c, d))


cdef void couple(const Head* head, Block* block) noexcept nogil:
    cdef Py_ssize_t t, c, i, keys = head.keys
    cdef const real* q
    cdef const real* k
    cdef const real* gates
    cdef real* decay = block.decay
    cdef real* row
    cdef vec gate, x, y, kx, qx, ky, qy
    for t in range(block.size):
        q, k, gates, row = block.q + t * keys, block.k + t * keys, block.gates + t * keys, block.writes
        for c in range((t + 1) // 2):   # two earlier tokens at a time; the second may be a blank
            kx = qx = ky = qy = splat(0)
            i = 0
            while i < keys:
                gate = load_once(gates + i)
                x, y = load(row + i) * gate, load(row + keys + i) * gate
                store(row + i, x)
                store(row + keys + i, y)
                kx, qx = madd(x, load(k + i), kx), madd(x, load(q + i), qx)
                ky, qy = madd(y, load(k + i), ky), madd(y, load(q + i), qy)
                i += LANES
            store_totals(&block.couplings[t][4 * c], kx, qx, ky, qy)
            row += 2 * keys
        qx, i, row = splat(0), 0, block.reads + 2 * t * keys
        while i < keys:
            gate, x, y = load(gates + i) * load(decay + i) if t else load(gates + i), load(k + i), load(q + i)
            store(decay + i, gate)
            store(row + i, x * gate)
            store(row + keys + i, y * gate)
            store(block.writes + t * keys + i, x)
            qx, i = madd(x, y, qx), i + LANES
        block.couplings[t][2 * t + 1] = total(qx)
