# How weights lie in memory.
#
# In *rows*, each output's weights are contiguous and a vector spans inputs. In *tiles*, the weights
# from one input to a tile of outputs are contiguous and a vector spans outputs.

cdef struct Weights:
    real* values
    Py_ssize_t n_inputs, n_outputs
    Py_ssize_t tile             # outputs per tile; 1 for the row layout
    Py_ssize_t input_stride, tile_stride


cdef inline real* weight_at(const Weights* w, Py_ssize_t output, Py_ssize_t column) noexcept nogil:
    return w.values + output // w.tile * w.tile_stride + column * w.input_stride + output % w.tile


cdef inline Py_ssize_t stored_size(const Weights* w) noexcept nogil:
    return round_up(w.n_outputs, w.tile) // w.tile * w.tile_stride


def prefers_tiles(Py_ssize_t n_inputs, Py_ssize_t n_outputs, bint sparse) -> bool:
    """Whether the tile layout is the faster: it wastes spare lanes, where rows must add their lanes up."""
    if n_outputs == 1 or sparse or n_outputs >= 16:
        return n_outputs > 1
    # Nanoseconds per sample, fitted to measurements. Only their ratio matters.
    cdef Py_ssize_t panels = round_up(n_outputs, PANEL_ROWS) // PANEL_ROWS
    cdef Py_ssize_t vectors = round_up(n_outputs, LANES) // LANES
    cdef double in_rows = panels * (7 + 0.38 * PANEL_ROWS * (round_up(n_inputs, LANES) // LANES))
    cdef double in_tiles = vectors // 2 * (16 + 0.7 * n_inputs) + vectors % 2 * (6 + 0.55 * n_inputs)
    return in_tiles < in_rows
