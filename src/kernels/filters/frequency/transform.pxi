# The Fourier transform of 2B real samples, at the B frequencies where z^B = i; their mirror images add nothing.
#
# The samples are a polynomial's coefficients, and a bin is its value at one such z. Modulo z^B − i, the first half of
# the samples is the real plane and the second half the imaginary one, so they are transformed where they lie. Each
# pass splits a modulus z^2n − r² into z^n − r and z^n + r. Products wrap around with a change of sign, which
# overlap-save discards as usual (Crandall and Fagin's right-angle convolution, 1994). The bins are never sorted.

cdef struct Transform:
    # Each table is a real plane and then an imaginary one.
    Py_ssize_t size     # B, a power of two from 4 · MAX_LANES
    real* roots         # r of each modulus: number m splits into numbers 2m and 2m + 1, and the first is 1
    real* points        # z of each bin
    real* twists        # z^−n / B, in lane n of a vector whose first bin is z
    real* turn          # one vector: exp(−2πi n / LANES)


cdef double angle_of(Py_ssize_t modulus) noexcept nogil:
    """θ in z^n − exp(iθ). That of modulus B + k is bin k's frequency."""
    return PI / 2 if modulus == 1 else angle_of(modulus // 2) / 2 + PI * (modulus % 2)


cdef inline void set_polar(real* p, Py_ssize_t stride, double radius, double angle) noexcept nogil:
    p[0], p[stride] = <real>(radius * cos(angle)), <real>(radius * sin(angle))


cdef void fill_tables(Transform* t) noexcept nogil:
    cdef Py_ssize_t k, size = t.size
    for k in range(size):
        set_polar(t.roots + k, size, 1, angle_of(max(k, 1)) / 2)
        set_polar(t.points + k, size, 1, angle_of(size + k))
        set_polar(t.twists + k, size, 1.0 / size, -(k % LANES) * angle_of(size + k - k % LANES))
    for k in range(LANES):
        set_polar(t.turn + k, LANES, 1, -2 * PI * k / LANES)


cdef inline void butterfly(bint inverse, Pair root, Pair* a, Pair* b) noexcept nogil:
    cdef Pair first = a[0]
    if inverse:
        a[0], b[0] = Pair(first.re + b.re, first.im + b.im), conjugate_product(root, difference(first, b[0]))
    else:
        a[0] = plus_product(root, b[0], first)
        b[0] = difference(Pair(first.re + first.re, first.im + first.im), a[0])


cdef inline void split(bint inverse, int passes, const Transform* t, real* p, Py_ssize_t count,
                       Py_ssize_t length) noexcept nogil:
    """One pass or two, from `count` moduli of this length; or back to them."""
    cdef int i
    cdef Py_ssize_t m, k, size = t.size, step = length >> passes
    cdef Pair values[4]
    cdef Pair roots[3]
    for m in range(count, 2 * count):
        for i in range(2 * passes - 1):
            roots[i] = splat_pair(t.roots + (2 * m + i - 1 if i else m), size)
        for k in range(step // LANES):
            for i in range(2 * passes):
                values[i] = pair_at(p + i * step, k, size)
            for i in range(2 if passes == 2 and inverse else 0):
                butterfly(True, roots[1 + i], &values[2 * i], &values[2 * i + 1])
            for i in range(passes):
                butterfly(inverse, roots[0], &values[i], &values[i + passes])
            for i in range(2 if passes == 2 and not inverse else 0):
                butterfly(False, roots[1 + i], &values[2 * i], &values[2 * i + 1])
            for i in range(2 * passes):
                set_pair(p + i * step, k, size, values[i])
        p += length


cdef inline int bits_reversed(int n) noexcept nogil:
    return ((n & 1) * 8 + (n & 2) * 2 + (n & 4) // 2 + (n & 8) // 8) * LANES // MAX_LANES


cdef inline void across_lanes(bint inverse, const Transform* t, real* p) noexcept nogil:
    """Within a vector, Horner's rule takes the place of the last passes."""
    cdef int i, n, at
    cdef Py_ssize_t first, size = t.size
    cdef const real* table = t.twists if inverse else t.points
    cdef Pair point, turn = pair_at(t.turn, 0, LANES)
    cdef Pair values[4]     # as many as hide the latency of a multiply-add
    for first in range(size // (4 * LANES)):
        for n in range(LANES):
            at = bits_reversed(LANES - 1 - n) if inverse else LANES - 1 - n
            for i in range(4):
                point = turn if inverse else pair_at(table, i, size)
                values[i] = (plus_product(values[i], point, splat_pair(p + i * LANES + at, size)) if n
                             else splat_pair(p + i * LANES + at, size))
        for i in range(4):
            set_pair(p, i, size, product(pair_at(table, i, size), values[i]) if inverse else values[i])
        p, table = p + 4 * LANES, table + 4 * LANES


cdef inline void transform(bint inverse, const Transform* t, real* p) noexcept nogil:
    cdef Py_ssize_t count = 1, length = t.size
    while length >= 4 * LANES:
        if not inverse:
            split(False, 2, t, p, count, length)
        count, length = 4 * count, length >> 2
    if inverse:
        across_lanes(True, t, p)
    if length > LANES:
        split(inverse, 1, t, p, count, 2 * LANES)
    if not inverse:
        across_lanes(False, t, p)
    while inverse and count > 1:
        count, length = count >> 2, 4 * length
        split(True, 2, t, p, count, length)


cdef void to_spectrum(const Transform* t, real* p) noexcept nogil:
    transform(False, t, p)


cdef void to_samples(const Transform* t, real* p) noexcept nogil:
    transform(True, t, p)
