# Rows of whole vectors, real or complex. The real and imaginary parts lie a stride apart.

cdef extern from *:
    const double PI "3.141592653589793"     # M_PI is not standard, and Windows lacks it

cdef struct Pair:
    vec re, im


cdef inline vec vector_at(const real* row, Py_ssize_t k) noexcept nogil:
    return load(row + k * LANES)


cdef inline void set_vector(real* row, Py_ssize_t k, vec v) noexcept nogil:
    store(row + k * LANES, v)


cdef real sum_of(const real* values, Py_ssize_t n) noexcept nogil:
    """n is a multiple of LANES."""
    cdef Py_ssize_t k
    cdef vec result = splat(0)
    for k in range(n // LANES):
        result = result + vector_at(values, k)
    return total(result)


cdef inline Pair pair_at(const real* row, Py_ssize_t k, Py_ssize_t stride) noexcept nogil:
    return Pair(load_once(row + k * LANES), load_once(row + stride + k * LANES))


cdef inline void set_pair(real* row, Py_ssize_t k, Py_ssize_t stride, Pair a) noexcept nogil:
    set_vector(row, k, a.re)
    set_vector(row + stride, k, a.im)


cdef inline Pair splat_pair(const real* p, Py_ssize_t stride) noexcept nogil:
    return Pair(splat(p[0]), splat(p[stride]))


cdef inline Pair plus_product(Pair a, Pair b, Pair c) noexcept nogil:
    """a·b + c"""
    return Pair(madd(a.re, b.re, nmadd(a.im, b.im, c.re)), madd(a.re, b.im, madd(a.im, b.re, c.im)))


cdef inline Pair plus_conjugate_product(Pair a, Pair b, Pair c) noexcept nogil:
    """conj(a)·b + c"""
    return Pair(madd(a.re, b.re, madd(a.im, b.im, c.re)), madd(a.re, b.im, nmadd(a.im, b.re, c.im)))


cdef inline Pair product(Pair a, Pair b) noexcept nogil:
    return Pair(nmadd(a.im, b.im, a.re * b.re), madd(a.re, b.im, a.im * b.re))


cdef inline Pair conjugate_product(Pair a, Pair b) noexcept nogil:
    return Pair(madd(a.re, b.re, a.im * b.im), nmadd(a.im, b.re, a.re * b.im))


cdef inline Pair scaled(vec k, Pair a) noexcept nogil:
    return Pair(k * a.re, k * a.im)


cdef inline Pair difference(Pair a, Pair b) noexcept nogil:
    return Pair(a.re - b.re, a.im - b.im)


cdef inline vec power_of(Pair a) noexcept nogil:
    return madd(a.re, a.re, a.im * a.im)
