"""Layers and networks as Python sees them. Their kernels are in kernels/layers."""

cimport cython
from libc.math cimport INFINITY, NAN, fabs, floor, pow
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

cimport kernels.layers.hidden.interface as hidden
cimport kernels.layers.learner as learner
cimport kernels.layers.stream.interface as stream
cimport kernels.rule.equation as equation
from inputs.record cimport Record
from kernels.layers.interface cimport Kernels
from kernels.layers.learner cimport (
    EACH_SAMPLE, ONE_STEP, OPEN_BATCHES, WHOLE_BATCHES, WHOLE_BLOCKS, Call, Descent, Methods, cacheful, loss_room,
)
from kernels.layers.samples cimport Chunk, dense_chunk, row_size, targets_of
from kernels.layers.stream.interface cimport MAX_STAGED
from kernels.rule.equation cimport (
    CALLBACK, COMPILED, DELTA, EXP, HEBB, LEAKY_RELU, LINEAR, LOGISTIC, RELU, SIGN, SOFTMAX, Function, Rule,
    ScalarFunction, is_threshold,
)
from kernels.rule.matrices cimport Symmetric
from kernels.rule.weights cimport TILE_VECTORS, Weights, weight_at

from deltarule._system import room_for_inputs

include "bindings/arrays.pxi"
include "bindings/numbers.pxi"

include "activation.pxi"
include "samples.pxi"
include "layer.pxi"
include "learner.pxi"
include "single_layer.pxi"
include "stream.pxi"
include "hidden.pxi"

BLOCK_MULTIPLE, SPARSE_COST, EXP_CEILING = WHOLE_BLOCKS, learner.SPARSE_COST, equation.EXP_CEILING


cdef inline const Kernels* layer_kernels() except NULL:
    return <const Kernels*>kernels_of("layers")


def lanes() -> int:
    return layer_kernels().lanes


def prefers_tiles(Py_ssize_t n_inputs, Py_ssize_t n_outputs, bint sparse) -> bool:
    return layer_kernels().prefers_tiles(n_inputs, n_outputs, sparse)


def outputs_for_blocks(Py_ssize_t n_inputs) -> int:
    """The fewest at which linear units surely learn in blocks. The plain loop rounds otherwise."""
    return lanes() + 1 if n_inputs <= max(learner.FEW_INPUTS, learner.FEW_VECTORS * lanes()) else 1


def are_finite(list arrays not None) -> bool:
    cdef const Kernels* kernels = layer_kernels()
    for array in arrays:
        if not (kernels.all_finite(data(array), cnp.PyArray_SIZE(array)) if is_ready(array)
                else np.isfinite(array).all()):
            return False
    return True
