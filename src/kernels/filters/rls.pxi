# Recursive least squares: the rule with the whole gain P, on the matrices of the automatic rate.
#
#     g = P conj(u) / λ      ℓ = uᵀg      w += g e / (1 + ℓ)      P = P / λ − g gᴴ / (1 + ℓ)
#
# A block takes its directions g from the P before it in one product, corrects them in order, and updates P in another.
# Complex vectors are real ones of twice the length, the real parts first, so a sample has two rows: z and i·z.

cdef extern from *:
    # The most that an entry of P's diagonal may be, over what it would be for white references at their level.
    const double GIVEN_RANGE "1e10"
    const double AUTOMATIC_RANGE "1e6"
    const double NOISY_RANGE "300."     # the same where the output is lost in noise, which wider weights would only fit
    const double RLS_GATE "36."     # an |e|² beyond this many expected ones shortens its step in proportion

cdef enum:
    NOISE_SPAN = 64     # samples
    LARGEST_SCALE = 16

cdef struct Memory:     # in the order of MEMORY in deltarule/_filters/rls.py
    double scale        # P = scale · the matrix, so that forgetting changes only this
    double removed      # the shares of P that samples have removed since it was tidied
    double kept         # the share of the information that the present pause has left
    double ee, yy, ey   # fading sums of |e|², |y|² and Re(e conj(y)) over all outputs

cdef struct Products:   # uᵀv for each sample of a block
    double parts[2][2 * MATRIX_SAMPLES]

cdef struct Rls:
    Filter* f
    const Frame* frame
    bint automatic
    Levels levels
    Memory* memory
    double* noise       # per output, the mean of |e|² / (1 + ℓ)
    Symmetric matrix
    Py_ssize_t half     # the length of one part
    double* z           # a block's rows, part by part
    double* g           # and their directions
    double* weights     # (outputs, stride), with the bias last in each part
    Products* outputs   # of each output, and then its deltas
    double keep, growth     # λ, or 1 in a pause; and its inverse
    double usual        # the leverage that few samples exceed


cdef inline Py_ssize_t rls_stride(const Filter* f) noexcept nogil:
    return round_up(f.n_planes * f.taps + f.has_bias * f.parts, MAX_LANES // 2)


cdef Py_ssize_t rls_scratch(const Filter* f) noexcept nogil:
    return ((4 * MATRIX_SAMPLES + f.n_outputs) * rls_stride(f)) * sizeof(double) + f.n_outputs * sizeof(Products)


cdef inline void widen(double* out, const real* values, Py_ssize_t n, double sign) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = sign * values[i]


cdef void copy_weights(const Rls* rls, bint inwards) noexcept nogil:
    cdef const Filter* f = rls.f
    cdef Py_ssize_t column, output, part, c, i, size
    cdef double* wide
    cdef real* narrow
    for column in range(f.width):
        output, part = column >> (f.parts - 1), column & (f.parts - 1)
        for c in range(f.n_references + f.has_bias):
            wide = rls.weights + output * rls.matrix.stride + part * rls.half + c * f.taps
            narrow = weights_of(f, output, c * f.parts + part) if c < f.n_references else f.bias + column
            size = f.taps if c < f.n_references else 1
            if inwards:
                widen(wide, narrow, size, 1)
            for i in range(0 if inwards else size):
                narrow[i] = <real>wide[i]


cdef inline void stage(int parts, const Rls* rls, Py_ssize_t n, double* z) noexcept nogil:
    """z = conj(u), whose product with the weights is the real part of the output."""
    cdef int i
    cdef Py_ssize_t c
    cdef const Filter* f = rls.f
    for i in range(parts):
        for c in range(f.n_references):
            widen(z + i * rls.half + c * f.taps, taps_of(f, c * parts + i, n), f.taps, -1 if i else 1)
    if f.has_bias:
        z[rls.half - 1] = 1


cdef inline void times_i(const Rls* rls, double* row) noexcept nogil:
    """Write a row's second, which lies a block further on."""
    cdef Py_ssize_t k = 0, half = rls.half
    cdef double* out = row + MATRIX_SAMPLES * rls.matrix.stride
    while k + DOUBLES <= half:
        store_doubles(out + k, madd_doubles(splat_doubles(-1), load_doubles(row + half + k), splat_doubles(0)))
        store_doubles(out + half + k, load_doubles(row + k))
        k += DOUBLES
    for k in range(k, half):
        out[k], out[half + k] = -row[half + k], row[k]


cdef inline double trust_in(const Rls* rls, double* noise, double misfit) noexcept nogil:
    """Follow an output's noise, and return the share of its step that an error of |e|² / (1 + ℓ) may take."""
    cdef double age = rls.levels.clock.age, limit = RLS_GATE * noise[0]
    cdef bint doubted = misfit > limit > 0 and age >= 2 * rls.half
    noise[0] += ((limit if doubted else misfit) - noise[0]) * (1. / NOISE_SPAN if age >= NOISE_SPAN else 1 / (age + 1))
    return limit / misfit if doubted else 1


cdef inline double restraint(const Rls* rls, double noise, double squared_output, double leverage) noexcept nogil:
    """The factor on an output that may be no more than the weights' noise, magnified by an unusual sample."""
    if leverage <= rls.usual:
        return 1
    cdef bint is_known = rls.levels.clock.age >= 2 * rls.half and squared_output > RLS_GATE * noise * leverage
    return 1 if is_known else rls.usual / leverage


cdef inline void add_product(int parts, double* total, double factor, const double* a, const double* b,
                             int b_sign) noexcept nogil:
    """total += factor · a · b, for real or complex numbers. A sign of −1 conjugates b."""
    cdef int i, j
    for i in range(parts):
        for j in range(parts):
            total[product_part(i, j)] += (factor * product_sign(i, j) * (b_sign if j else 1)) * a[i] * b[j]


cdef inline void find_products(int parts, const Rls* rls, const double* vector, Products* out) noexcept nogil:
    cdef int i
    for i in range(parts):
        dot_rows(rls.z + i * MATRIX_SAMPLES * rls.matrix.stride, rls.matrix.stride, vector, rls.matrix.size,
                 out.parts[i])


cdef inline bint find_deltas(int parts, const Rls* rls, Py_ssize_t n, int b, double couplings[][2],
                             double* factor) noexcept nogil:
    """Turn the b-th sample's outputs into its deltas, and find the factor on its g gᴴ in the matrix."""
    cdef int i, c
    cdef const Filter* f = rls.f
    cdef Py_ssize_t j, at
    cdef double weight = factor_at(rls.frame, n), trust = 1, shown = 1, doubted = 0, ee, yy, ey
    cdef double scale = rls.memory.scale * (rls.growth if weight == 1 else 1 / (1 - weight * (1 - rls.keep)))
    cdef double leverage = weight * scale * fabs(couplings[b][0]), damping = 1 / (1 + leverage)
    cdef double y[2]
    cdef double e[2]
    cdef double delta[2]
    cdef Products* values
    for j in range(f.n_outputs):
        at, values, ee, yy, ey = n * f.width + j * parts, rls.outputs + j, 0, 0, 0
        for i in range(parts):
            y[i] = values.parts[i][b]
        for c in range(b):
            delta[0], delta[1] = values.parts[0][c], values.parts[parts - 1][c]
            add_product(parts, y, 1, couplings[c], delta, 1)
        for i in range(parts):
            e[i] = rls.frame.d[at + i] - y[i]
            ee, yy, ey = ee + e[i] * e[i], yy + y[i] * y[i], ey + e[i] * y[i]
        if not (yy + (ee if weight else 0) <= MAX_SQUARE and leverage < 1e300) or ee > MAX_SQUARE:
            return False
        if rls.automatic and weight:
            shown, trust = restraint(rls, rls.noise[j], yy, leverage), trust_in(rls, rls.noise + j, ee * damping)
            rls.memory.ee, rls.memory.yy, rls.memory.ey = rls.memory.ee + ee, rls.memory.yy + yy, rls.memory.ey + ey
            doubted += 1 - trust
        for i in range(parts):
            rls.frame.y[at + i] = <real>(shown * y[i])
            rls.frame.e[at + i] = rls.frame.d[at + i] - rls.frame.y[at + i]
            values.parts[i][b] = weight * scale * trust * e[i] * damping if weight else 0
    factor[0] = -weight * scale * damping
    if doubted:
        factor[0] *= 1 - doubted / f.n_outputs
    rls.memory.scale, rls.memory.removed = scale, rls.memory.removed + (1 - damping)
    return True


cdef inline Py_ssize_t learn_block(int parts, int size, const Rls* rls, Py_ssize_t first) noexcept nogil:
    """Return the sample that failed, or −1."""
    cdef int i, b, c, k
    cdef Py_ssize_t j, n = rls.matrix.size, stride = rls.matrix.stride, apart = MATRIX_SAMPLES * stride
    cdef double factors[MATRIX_SAMPLES]
    cdef double couplings[MATRIX_SAMPLES][MATRIX_SAMPLES][2]    # [b][c]: uᵀg, for sample b and c's direction
    cdef Products products[MATRIX_SAMPLES]
    for b in range(size):
        stage(parts, rls, first + b, rls.z + b * stride)
        if parts == 2:
            times_i(rls, rls.z + b * stride)
    multiply_matrix(&rls.matrix, rls.z, rls.g, size)
    for c in range(size):
        find_products(parts, rls, rls.g + c * stride, products + c)
    for j in range(rls.f.n_outputs):
        find_products(parts, rls, rls.weights + j * stride, rls.outputs + j)

    for b in range(size):   # the updates of the block's earlier samples, as in a Cholesky factor
        for c in range(b + 1):
            for i in range(parts):
                couplings[b][c][i] = products[c].parts[i][b]
            for k in range(c):
                add_product(parts, couplings[b][c], factors[k], couplings[b][k], couplings[c][k], -1)
        if not find_deltas(parts, rls, first + b, b, couplings[b], factors + b):
            return first + b
        for c in range(b):
            for i in range(parts):
                add_doubles(rls.g + b * stride, (-1 if i else 1) * factors[c] * couplings[b][c][i],
                            rls.g + c * stride + i * apart, n)
        if parts == 2:
            times_i(rls, rls.g + b * stride)

    for i in range(parts):
        for j in range(rls.f.n_outputs):
            for b in range(size):
                add_doubles(rls.weights + j * stride, rls.outputs[j].parts[i][b], rls.g + b * stride + i * apart, n)
        add_outer(&rls.matrix, rls.g + i * apart, factors, size, False)
    return -1


cdef inline Py_ssize_t learn_span(int parts, const Rls* rls, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t failed = -1
    while first + MATRIX_SAMPLES <= stop and failed < 0:
        failed, first = learn_block(parts, MATRIX_SAMPLES, rls, first), first + MATRIX_SAMPLES
    while first < stop and failed < 0:
        failed, first = learn_block(parts, 1, rls, first), first + 1
    return failed


cdef void limit_gain(const Rls* rls, Py_ssize_t c, double limit) noexcept nogil:
    """Keep P's diagonal within a limit for one reference, by information that is centred on the present weights."""
    cdef const Symmetric* matrix = &rls.matrix
    cdef Py_ssize_t i, k, tap, taps = rls.f.taps, stride = matrix.stride
    cdef double entry, kept, factor
    cdef bint changed = False
    limit /= rls.memory.scale
    for tap in range(rls.f.parts * taps):
        i = c * taps + (tap if tap < taps else tap - taps + rls.half)
        entry = matrix.values[i * stride + i]
        if 0 < entry <= limit:
            continue
        changed = True
        memcpy(rls.g, matrix.values + i * stride, stride * sizeof(double))
        kept = limit / 2 / entry if entry > 0 else 0    # an entry that is not positive stands alone from now on
        if kept:
            factor = (kept - 1) / entry
            add_outer(matrix, rls.g, &factor, 1, False)
        for k in range(matrix.size):    # as a difference, its own row would have no digits left
            matrix.values[i * stride + k] = matrix.values[k * stride + i] = kept * rls.g[k]
        matrix.values[i * stride + i] = limit / 2
    if changed and rls.f.parts == 2:
        tidy_matrix(rls)


cdef inline double gain_limit(const Rls* rls, double level, double present=0) noexcept nogil:
    """For a reference's long-run power, and its present one."""
    cdef double memory = min(rls.levels.clock.age + 1, 1 / (1 - rls.f.keep + 1e-300))
    cdef double limit = (AUTOMATIC_RANGE if rls.automatic else GIVEN_RANGE) / level
    if rls.automatic and rls.levels.clock.age > memory and rls.memory.ee and present:
        limit = min(limit, NOISY_RANGE * (1 + rls.memory.yy / rls.memory.ee) / min(present, level))
    return min(limit / memory, 1e100)


cdef void limit_at_leap(void* rls, Py_ssize_t c, double power) noexcept nogil:
    limit_gain(<Rls*>rls, c, gain_limit(<Rls*>rls, power / (LEAP if (<Rls*>rls).levels.references[c].level else 1)))


cdef void tidy_matrix(const Rls* rls) noexcept nogil:
    """Take in the scale, and restore the symmetries. What rounding adds against them would grow without bound."""
    cdef Py_ssize_t i, k, half = rls.half, stride = rls.matrix.stride, below = half * stride
    cdef double* values = rls.matrix.values
    cdef double* a
    cdef double* b
    cdef double share = rls.memory.scale / (2 * rls.f.parts), real_part, imaginary
    for i in range(half):
        for k in range(i + 1):
            a, b = values + i * stride + k, values + k * stride + i
            if rls.f.parts == 1:
                a[0] = b[0] = share * (a[0] + b[0])
                continue
            real_part = share * (a[0] + b[0] + a[below + half] + b[below + half])
            imaginary = share * ((a[below] - b[below]) + (b[half] - a[half]))
            a[0] = b[0] = a[below + half] = b[below + half] = real_part
            a[below], b[half], b[below], a[half] = imaginary, imaginary, -imaginary, -imaginary
    rls.memory.scale, rls.memory.removed = 1, 0


cdef inline void choose_forgetting(Rls* rls) noexcept nogil:
    """A pause may take only so much of the information. Where δ is given, the textbook's goes on for longer."""
    rls.keep = 1 if rls.memory.kept < (0.5 if rls.automatic else 1e-4) else rls.f.keep
    rls.growth = 1 / rls.keep


cdef void tend_gain(Rls* rls) noexcept nogil:
    """At a tick."""
    cdef Py_ssize_t c
    cdef Memory* memory = rls.memory
    cdef Reference* reference
    # A faint reference is a pause if its output is lost in an error that has nothing to do with it.
    cdef bint is_drowned = memory.yy <= memory.ee and memory.ey * memory.ey <= 0.1 * memory.ee * memory.yy
    cdef double quiet = 1e-2 if rls.automatic and is_drowned else 1e-12
    cdef bint paused = True
    for c in range(rls.f.n_references):
        reference = rls.levels.references + c
        follow_level(rls.f, reference, rls.levels.clock.count)
        paused &= reference.last <= quiet * reference.level
        if reference.level:
            limit_gain(rls, c, gain_limit(rls, reference.level, reference.last))
        elif not rls.automatic:
            limit_gain(rls, c, min(1e4 / rls.f.eps, 1e100))
    memory.kept = memory.kept * pow(rls.keep, rls.levels.clock.factors) if paused else 1
    memory.ee, memory.yy, memory.ey = 0.75 * memory.ee, 0.75 * memory.yy, 0.75 * memory.ey
    choose_forgetting(rls)
    if memory.scale > LARGEST_SCALE or memory.removed > 4 * rls.half:
        tidy_matrix(rls)
    end_tick(rls.levels.clock)


cdef Py_ssize_t run_rls(Filter* f, const Frame* frame) noexcept nogil:
    """f.eps is δ, or 0 where that is automatic."""
    if is_frozen(frame):
        return run_frozen(f, frame)
    cdef Rls rls
    cdef Py_ssize_t size, failed, first = 0, stride = rls_stride(f)
    take_snapshot(f)
    rls.f, rls.frame, rls.automatic = f, frame, not f.eps
    rls.levels = levels_of(f, TICK if f.keep > 0.95 else MATRIX_SAMPLES)     # P must not grow far between two
    rls.memory, rls.noise = <Memory*>f.arrays[2].start, <double*>f.arrays[3].start
    rls.half = f.n_references * f.taps + f.has_bias
    rls.matrix = Symmetric(<double*>f.arrays[4].start, f.parts * rls.half, stride)
    rls.z = <double*>f.scratch
    rls.g, rls.weights = rls.z + 2 * MATRIX_SAMPLES * stride, rls.z + 4 * MATRIX_SAMPLES * stride
    rls.outputs = <Products*>(rls.weights + f.n_outputs * stride)
    choose_forgetting(&rls)
    rls.usual = 4 * exp(rls.half * (1 - f.keep)) if rls.automatic else 0
    copy_weights(&rls, True)
    while first < frame.size:
        size = next_span(f, &rls.levels, frame, first, limit_at_leap, &rls)
        failed = learn_span(1, &rls, first, first + size) if f.parts == 1 else learn_span(2, &rls, first, first + size)
        if failed >= 0:
            return failed
        if count_span(f, &rls.levels, frame, first, size):
            tend_gain(&rls)
        first += size
    copy_weights(&rls, False)
    return first_out_of_range(frame.x, frame.size, f.n_planes)
