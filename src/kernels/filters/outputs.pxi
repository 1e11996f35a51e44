# Outputs without learning:  y = wᵀu + b.

cdef enum:
    OUTPUT_BLOCK = 512  # samples whose outputs stay in the first-level cache
    LEAST_BLOCK = 4     # fewer are quicker one at a time

cdef struct Response:
    # An impulse response, and the signal that it meets, at the oldest tap of the first sample.
    const real* w
    const real* u
    Py_ssize_t w_stride, u_stride, taps, n_references
    int parts


cdef inline Response response_of(const Filter* f, Py_ssize_t output, const DelayLine* line,
                                 Py_ssize_t first) noexcept nogil:
    """`line` may be longer than the filter."""
    return Response(weights_of(f, output, 0), taps_of(line, 0, first + line.taps - f.taps), f.weight_stride,
                    line.signal_stride, f.taps, f.n_references, f.parts)


cdef inline int product_part(int i, int j) noexcept nogil:
    """Part 0 of a number is real and part 1 imaginary. This is where the product of two parts belongs."""
    return i ^ j


cdef inline int product_sign(int i, int j) noexcept nogil:
    return -1 if i and j else 1


cdef inline void add_output(const Response* r, Py_ssize_t n, real* y, Py_ssize_t stride) noexcept nogil:
    """y += wᵀu for one sample, with its parts a stride apart."""
    cdef int i, j
    cdef Py_ssize_t c
    for c in range(r.n_references):
        for j in range(r.parts):
            for i in range(r.parts):
                y[product_part(i, j) * stride] += product_sign(i, j) * dot(
                    r.w + (c * r.parts + i) * r.w_stride, r.u + (c * r.parts + j) * r.u_stride + n, r.taps)


cdef inline void add_outputs(int parts, const Response* r, Py_ssize_t size, real* y, Py_ssize_t stride) noexcept nogil:
    """The same for a block, whose planes have room for whole vectors."""
    cdef Py_ssize_t c
    for c in range(r.n_references):
        correlate_parts(parts, y, stride, size, 1, r.w + c * parts * r.w_stride, r.w_stride, 1, r.taps,
                        r.u + c * parts * r.u_stride, r.u_stride, 1)


cdef void convolve(Response r, Py_ssize_t size, real scale, const real* bias, real* y, Py_ssize_t width) noexcept nogil:
    """y = scale · wᵀu + bias, for samples that lie `width` apart."""
    cdef int i
    cdef Py_ssize_t b, block
    cdef real planes[2][OUTPUT_BLOCK]
    while size:
        block = min(size, <Py_ssize_t>OUTPUT_BLOCK)
        for i in range(r.parts):
            memset(planes[i], 0, round_up(block, LANES) * sizeof(real))
        if block >= LEAST_BLOCK:
            add_outputs(r.parts, &r, block, planes[0], OUTPUT_BLOCK)
        for b in range(0 if block >= LEAST_BLOCK else block):
            add_output(&r, b, planes[0] + b, OUTPUT_BLOCK)
        for i in range(r.parts):
            for b in range(block):
                y[b * width + i] = scale * planes[i][b] + bias[i]
        r.u, y, size = r.u + block, y + block * width, size - block


cdef inline bint are_in_range(const real* values, Py_ssize_t n, bint may_be_nan) noexcept nogil:
    cdef Py_ssize_t i = 0
    cdef vec value, largest = splat(0), poison = splat(0)
    while i < n:
        value = load_upto(values + i, n - i)
        largest, poison, i = larger(value * value, largest), madd(splat(0), value, poison), i + LANES
    return all_at_most(largest if may_be_nan else largest + poison, splat(MAX_SQUARE))


cdef Py_ssize_t write_outputs(const Filter* f, const DelayLine* line, const Frame* frame) noexcept nogil:
    """Return the sample that failed, or −1."""
    cdef Py_ssize_t output
    for output in range(f.n_outputs):
        convolve(response_of(f, output, line, 0), frame.size, <real>f.progress.scale, f.bias + output * f.parts,
                 frame.y + output * f.parts, f.width)
    return first_out_of_range(frame.x, frame.size, f.n_planes, False, first_out_of_range(frame.y, frame.size, f.width))


cdef Py_ssize_t first_out_of_range(const real* values, Py_ssize_t size, Py_ssize_t width, bint may_be_nan=False,
                                   Py_ssize_t earlier=-1) noexcept nogil:
    """The first sample with a value that is too large, or one that failed `earlier`; or −1."""
    cdef Py_ssize_t n = 0
    if are_in_range(values, size * width, may_be_nan):
        return earlier
    while n != earlier and are_in_range(values + n * width, width, may_be_nan):
        n += 1
    return n


cdef Py_ssize_t first_bad_sample(const Filter* f, const Frame* frame) noexcept nogil:
    """In x or d; or −1. A frozen sample's d may be NaN."""
    cdef Py_ssize_t n, failed = first_out_of_range(frame.x, frame.size, f.n_planes)
    if are_in_range(frame.d, frame.size * f.width, False):
        return failed
    for n in range(frame.size if failed < 0 else failed):
        if not are_in_range(frame.d + n * f.width, f.width, not factor_at(frame, n)):
            return n
    return failed


cdef Py_ssize_t run_frozen(const Filter* f, const Frame* frame) noexcept nogil:
    cdef Py_ssize_t failed = write_outputs(f, f, frame)
    combine(frame.e, 1, frame.d, -1, frame.y, frame.size * f.width)
    return first_out_of_range(frame.d, frame.size, f.width, True, failed)
