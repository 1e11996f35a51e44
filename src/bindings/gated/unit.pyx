"""The gated delta rule as Python sees it. Its kernels are in kernels/gated."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.string cimport memset

cimport kernels.gated.interface as gated
from kernels.gated.interface cimport Call, Kernels, Tensors, View

include "bindings/arrays.pxi"
include "platform/threads.pxi"

LARGEST_GATE = gated.LARGEST_GATE

cdef enum:
    TURN_WORK = 1 << 30     # for each thread, between two looks for Ctrl-C


cdef View view_of(cnp.ndarray array) noexcept:
    cdef int axis
    cdef View view
    memset(&view, 0, sizeof(view))
    if array is not None:
        view.values = data(array)
        for axis in range(array.ndim):
            view.strides[axis] = array.strides[axis] // REAL_BYTES
    return view


cdef Tensors tensors_of(tuple arrays) except *:
    q, k, v, g, beta, o, errors, initial, final = arrays
    return Tensors(view_of(q), view_of(k), view_of(v), view_of(g), view_of(beta), view_of(o), view_of(errors),
                   view_of(initial).values, view_of(final).values)


@cython.final
cdef class Runner:
    cdef const Kernels* kernels

    def __init__(self):
        self.kernels = <const Kernels*>kernels_of("gated")

    def run(self, tuple arrays not None, tuple gradients, const Py_ssize_t[::1] starts, double scale, bint normalises,
            count_threads) -> bool:
        """Forward, or given `gradients` backward. False if a value was not finite.

        Python has checked the arrays: q, k, v, g, beta, o, the errors, and the initial and final states. Those that
        are written, and the states, are contiguous.
        """
        cdef cnp.ndarray q = arrays[0], v = arrays[2], g = arrays[3]
        cdef Py_ssize_t sequence, threads = 1
        cdef char failed[MAX_THREADS]
        cdef Call call
        memset(&call, 0, sizeof(call))
        memset(failed, 0, sizeof(failed))
        call.n_sequences, call.length, call.key_heads, call.K = q.shape[0], q.shape[1], q.shape[2], q.shape[3]
        call.value_heads, call.V, call.longest = v.shape[2], v.shape[3], call.length
        call.gate_width = 1 if g is None or g.ndim == 3 else call.K
        call.scale, call.normalises, call.x, call.failed = <real>scale, normalises, tensors_of(arrays), failed
        if starts is not None:
            call.starts, call.n_sequences, call.longest = &starts[0], starts.shape[0] - 1, 0
            for sequence in range(call.n_sequences):
                call.longest = max(call.longest, starts[sequence + 1] - starts[sequence])
        if gradients is not None:
            call.is_backward, call.gradients = True, tensors_of(gradients)
        cdef Py_ssize_t n_items = call.n_sequences * (call.key_heads if call.is_backward else call.value_heads)
        if not n_items:
            return True
        # Reading and writing a state cost as much as a few tokens.
        cdef double work = ((q.shape[0] * call.length + 2. * call.n_sequences) * call.value_heads * call.K * call.V
                            * (8 if call.is_backward else 3))
        if work > 2 * WORK_PER_THREAD:
            threads = threads_for(work, min(count_threads(), n_items))
        call.room_size = round_up(self.kernels.room_for(&call), MAX_LANES)
        room = aligned_zeros((threads * call.room_size,))
        call.room = data(room)
        cdef Py_ssize_t turn = threads * <Py_ssize_t>min(TURN_WORK * (n_items / work) + 4, <double>n_items)
        while call.first < n_items:
            with nogil:
                self.kernels.run(&call, min(turn, n_items - call.first), threads)
            call.first += turn
            PyErr_CheckSignals()
        return not any(failed[:threads])
