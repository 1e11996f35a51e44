# A call of the gated delta rule, and the table through which the bindings reach one instruction set's kernels.

from platform.real cimport real


cdef enum:
    LARGEST_GATE = 80   # whose exponential a float still holds

cdef struct View:       # of (batch, time, head, channel)
    real* values        # NULL if it is absent
    Py_ssize_t strides[4]

cdef struct Tensors:
    View q, k, v, g, beta, o
    View errors         # v less what the state recalled, which the way forward may keep, and the way back takes for v
    real* initial       # (sequences, value heads, K, V); or NULL
    real* final

cdef struct Call:
    Py_ssize_t n_sequences, length, key_heads, value_heads, K, V
    const Py_ssize_t* starts    # of packed sequences, and the end of the last; NULL if each has its own batch
    Py_ssize_t longest
    Py_ssize_t gate_width       # 1 or K
    real scale
    bint normalises, is_backward
    Tensors x
    Tensors gradients           # those of `o` and `final` are given
    real* room                  # for each thread in turn
    Py_ssize_t room_size
    Py_ssize_t first            # of the items that are being run: heads of sequences
    char* failed                # for each thread, whether it has met a value that is not finite

cdef struct Kernels:
    Py_ssize_t (*room_for)(const Call*) noexcept nogil
    void (*run)(const Call*, Py_ssize_t n_items, Py_ssize_t threads) noexcept nogil
