"""A single layer cut by its outputs, as the tasks of a cluster learn it. Shapes are (outputs, inputs)."""

from deltarule import _checks
from deltarule._layers.delta_rule import DeltaRule
from deltarule._layers.single_layer import new_engine
from deltarule._native import layer_core
from deltarule._types import DType


def dtype_for(model: DeltaRule, shape: tuple[int, int], of_inputs: DType) -> DType:
    """The type in which the model would learn data of this shape, which must suit it."""
    if model._engine and model.weights.shape != shape:
        raise ValueError(f"the model's weights have shape {model.weights.shape}, but the data need {shape}")
    model._initial_bias(shape[0])  # refuses one of the wrong length, which slicing would hide
    return model.weights.dtype if model._learner else model._dtype or _checks.natural_dtype(of_inputs)


def fewest_outputs(model: DeltaRule, shape: tuple[int, int], dtype: DType) -> int:
    """That a shard must have in order to compute as the whole would."""
    if model.rate == "auto" or model.activation == "softmax":  # whose outputs depend on each other
        return shape[0]
    return layer_core(dtype).outputs_for_blocks(shape[1]) if model.activation == "linear" else 1


def of(model: DeltaRule, outputs: slice, shape: tuple[int, int], dtype: DType) -> DeltaRule:
    """A model of some of the outputs, in the same state and on one thread."""
    width, n_inputs = outputs.stop - outputs.start, shape[1]
    state = model._state(outputs if width < shape[0] else None)
    state.settings["threads"] = 1
    state.learned.update(shape=[n_inputs, width], keys=None, labels=(None, None), initial_labels=(None, None))
    shard = DeltaRule._from_state(state)
    if shard._learner is None:  # take the type and layout of the whole, so that a shard computes as it would
        tiled = layer_core(dtype).prefers_tiles(n_inputs, shape[0], False)
        engine = new_engine(shard._layer, n_inputs, width, dtype, tiled)
        if shard._engine or shard._initial:
            engine.assign((shard._engine or shard._new_engine(n_inputs, width, dtype, False)).parameters())
        shard._install(engine, True)
    return shard
