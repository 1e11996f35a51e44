# The update W += δ xᵀ, in place, for a few samples and one panel of outputs.

cdef inline void update_row_vectors(Shape shape, const Weights* w, const real** rows, vec delta[SQUARE][SQUARE],
                                    Py_ssize_t i, Py_ssize_t count) noexcept nogil:
    cdef int b, j
    cdef vec x[SQUARE]
    cdef vec weights
    for b in range(shape.samples):
        x[b] = load_upto(rows[b] + i, count)
    for j in range(shape.rows):     # rows are padded to whole vectors
        weights = load(w.values + j * w.tile_stride + i)
        for b in range(shape.samples):
            weights = madd(delta[b][j], x[b], weights)
        store(w.values + j * w.tile_stride + i, weights)


cdef inline void update_rows(Shape shape, const Weights* w, Rows* rows, vec delta[][MAX_VECTORS]) noexcept nogil:
    cdef int b, j
    cdef Py_ssize_t i = 0
    cdef vec spread[SQUARE][SQUARE]
    for b in range(shape.samples):
        for j in range(shape.rows):
            spread[b][j] = splat(lane(delta[b][0], j)) if shape.rows > 1 else delta[b][0]
    while i + LANES <= rows.size:
        update_row_vectors(shape, w, rows.x, spread, i, LANES)
        if shape.samples > 1:
            prefetch(rows.ahead[1] + i)
        i += LANES
    if i < rows.size:
        update_row_vectors(shape, w, rows.x, spread, i, rows.size - i)
        if shape.samples > 1:
            prefetch(rows.ahead[1] + i)


cdef inline void update_sparse_row(const Weights* w, Rows* rows, real delta) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(min(rows.size, rows.n_later)):
        prefetch(w.values + rows.columns[rows.size + k])
        w.values[rows.columns[k]] += delta * rows.x[0][k]
    for k in range(min(rows.size, rows.n_later), rows.size):
        w.values[rows.columns[k]] += delta * rows.x[0][k]


cdef inline void update_tile(Shape shape, const Weights* w, Rows* rows, vec delta[][MAX_VECTORS]) noexcept nogil:
    cdef int b, v
    cdef Py_ssize_t k, ahead = min(rows.n_later, rows.size) if shape.sparse and shape.learns else 0
    cdef vec weights[MAX_VECTORS]
    cdef vec held[MAX_SAMPLES][MAX_VECTORS]
    for b in range(shape.samples):
        for v in range(shape.vectors):
            held[b][v] = delta[b][v]
    for k in range(rows.size):
        for v in range(shape.vectors):
            weights[v] = load(tile_vector(shape, w, rows, k, v))
            if shape.sparse and shape.learns and v * LANES * REAL_BYTES % CACHE_LINE == 0:
                prefetch(tile_vector(shape, w, rows, k + ahead, v))
        for b in range(shape.samples):
            for v in range(shape.vectors):
                weights[v] = madd(splat(rows.x[b][k]), held[b][v], weights[v])
        for v in range(shape.vectors):
            store(tile_vector(shape, w, rows, k, v), weights[v])


cdef void update_tile_block(int vectors, const Weights* shared, Rows* rows, vec delta[][MAX_VECTORS]) noexcept nogil:
    cdef Weights w = shared[0]
    if vectors == 1:
        update_tile(in_tiles(TILE_SAMPLES, 1), &w, rows, delta)
    else:
        update_tile(in_tiles(TILE_SAMPLES, TILE_VECTORS), &w, rows, delta)


cdef inline void update(Shape shape, const Weights* w, Rows* rows, vec delta[][MAX_VECTORS]) noexcept nogil:
    """W += Σ_b δ[b] x[b]ᵀ, in place."""
    if not shape.rows and shape.samples > 1:
        update_tile_block(shape.vectors, w, rows, delta)
    elif not shape.rows:
        update_tile(shape, w, rows, delta)
    elif shape.sparse:
        update_sparse_row(w, rows, lane(delta[0][0], 0))
    else:
        update_rows(shape, w, rows, delta)
