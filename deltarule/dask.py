"""Learning on a Dask cluster, for weights that outgrow one machine. Needs the ``dask`` extra.

Outputs are independent, so each task learns a shard of them from all the data. The results are lazy Dask arrays:
compute, persist or store them. The model gives the settings and the starting weights, and is not changed.
"""

import copy
import math
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from deltarule import _checks
from deltarule._data import frames
from deltarule._data.axes import require_same, require_same_rows
from deltarule._data.inputs import as_table
from deltarule._data.tables import spans
from deltarule._errors import DivergenceError, require
from deltarule._events import shards as event_shards
from deltarule._events.chunks import Events
from deltarule._events.files import EventFile
from deltarule._events.labelled import Labelled
from deltarule._events.rescorla_wagner import RescorlaWagner
from deltarule._layers import shards as layer_shards
from deltarule._layers.delta_rule import DeltaRule
from deltarule._native import layer_core
from deltarule._system import thread_count
from deltarule._types import Array

if not TYPE_CHECKING:
    require("dask.array", "dask")

import dask
import dask.array

__all__ = ["learn", "learn_events"]

SHARD_BYTES = 1 << 28
SEGMENT_BLOCKS = 16  # rows are cut at whole segments of every kernel, so that it changes no rounding


def _shards(n_outputs: int, bytes_per_output: int, shards: int | None, least: int = 1) -> list[slice]:
    if shards is None:
        try:
            workers = sum(require("distributed", "dask").get_client().nthreads().values())
        except (ValueError, ModuleNotFoundError):  # no cluster, so Dask's own threads will run the tasks
            workers = thread_count(None)
        shards = max(workers, math.ceil(n_outputs * bytes_per_output / SHARD_BYTES), 1)
    parts = list(spans(n_outputs, max(math.ceil(n_outputs / _checks.count("shards", shards)), least)))
    if len(parts) > 1 and n_outputs - parts[-1].start < least:
        parts[-2:] = [slice(parts[-2].start, n_outputs)]
    return parts


def _opaque(value: object) -> Any:
    """A value that the graph holds once, and that Dask neither searches nor hashes."""
    return dask.delayed(value, name=f"deltarule-{os.urandom(8).hex()}", traverse=False)


def learn_events(
    model: RescorlaWagner, events: Events, *, shards: int | None = None
) -> tuple[Any, tuple[str, ...], tuple[str, ...]]:
    """What ``model.partial_fit(events)`` would learn, bit for bit, as (weights, cues, outcomes).

    The events are read once here, for their labels. Every task then reads `read_events`' file itself, so its path
    must be valid on the workers; events in any other form are sent to them.

    Parameters
    ----------
    model : RescorlaWagner
    events : iterable, DataFrame or `read_events`
    shards : int, optional
        By default one per worker thread, or as many as keep each below 256 MB.

    Examples
    --------
    >>> weights, cues, outcomes = learn_events(RescorlaWagner(), [("a", "x"), ("b", "y")])
    >>> weights.compute().round(2)
    array([[0.01, 0.  ],
           [0.  , 0.01]])
    """
    if not isinstance(model, RescorlaWagner):
        raise TypeError(f"model must be a RescorlaWagner, not {type(model).__name__}")
    if not isinstance(events, EventFile | str | os.PathLike):  # the tasks run later, and more than once
        events = copy.deepcopy(events if frames.is_frame(events) else list(events))
    model = copy.copy(model)
    cues, outcomes = event_shards.labels_after(model, events)
    dtype, known = model.weights.dtype, len(model.outcomes)
    shared = _opaque(model._settings() | {"dtype": dtype.name}), _opaque(cues), _opaque(events)
    blocks = []
    for shard in _shards(len(outcomes), len(cues) * dtype.itemsize, shards):
        values = np.zeros((shard.stop - shard.start, len(model.cues) if shard.start < known else 0), dtype)
        values[: max(known - shard.start, 0)] = model.weights[shard, : values.shape[1]]
        start = _opaque(Labelled(values, cues[: values.shape[1]], outcomes[shard]))
        task = dask.delayed(event_shards.learn)(shared[0], start, *shared[1:])
        blocks.append(dask.array.from_delayed(task, (len(values), len(cues)), dtype))
    weights = dask.array.concatenate(blocks) if blocks else dask.array.zeros((0, len(cues)), dtype=dtype)
    return weights, tuple(cues), tuple(outcomes)


def _learn_rows(model: DeltaRule, X: Array, T: Array, first_row: int) -> DeltaRule:
    model = copy.copy(model)  # a task may be run again, and so must leave its inputs alone
    try:
        return model.partial_fit(X, T)
    except (ValueError, DivergenceError) as error:
        error.args = (f"{error} (counting from row {first_row}, within one shard of the outputs)",)
        raise


def _lazy(model: DeltaRule, X: Any, T: Any) -> list[Any]:
    """Dask's arrays have no labels, masks or categories, so whatever has some is checked first."""
    require_same_rows(X=X, T=T)
    for name, values, labels in zip("XT", (X, T), model._weight_labels(), strict=True):
        if not dask.is_dask_collection(values):
            require_same(f"the columns of {name}", as_table(name, values, flat_is="column").labels, labels)
    return [dask.array.asarray(values if dask.is_dask_collection(values) else np.asarray(values)) for values in (X, T)]


def learn(model: DeltaRule, X: Any, T: Any, *, shards: int | None = None) -> tuple[Any, Any]:
    """What ``model.partial_fit(X, T)`` would learn, as (weights, bias).

    Parameters
    ----------
    model : DeltaRule
    X, T : Dask arrays, of (n_samples, n_inputs) and (n_samples, n_outputs) or (n_samples,)
    shards : int, optional
        As for `learn_events`. Outputs that share a gain under ``"auto"``, or a softmax, stay in one shard.

    Examples
    --------
    >>> X, T = dask.array.ones((4, 1), chunks=2), dask.array.ones((4, 2), chunks=2)
    >>> weights, bias = learn(DeltaRule(rate=0.5), X, T)
    >>> weights.compute().tolist(), bias.compute().tolist()
    ([[0.5], [0.5]], [0.5, 0.5])
    """
    if not isinstance(model, DeltaRule):
        raise TypeError(f"model must be a DeltaRule, not {type(model).__name__}")
    X, T = _lazy(model, X, T)
    T = T[:, None] if T.ndim == 1 else T
    if math.isnan(sum(X.shape + T.shape)):
        raise ValueError("X and T must have known shapes: call compute_chunk_sizes() on them")
    if X.ndim != 2 or T.ndim != 2 or len(X) != len(T):
        raise ValueError(f"X and T must be 2-D with one row each per sample, but have shapes {X.shape} and {T.shape}")
    model, (n_inputs, n_outputs) = copy.copy(model), (X.shape[1], T.shape[1])
    dtype = layer_shards.dtype_for(model, (n_outputs, n_inputs), X.dtype)
    multiple = SEGMENT_BLOCKS * layer_core(dtype).BLOCK_MULTIPLE
    rows = math.ceil(max(X.chunksize[0], 1) / multiple) * multiple
    inputs = X.rechunk((rows, -1)).to_delayed()[:, 0]
    weights, biases = [], []
    least = layer_shards.fewest_outputs(model, (n_outputs, n_inputs), dtype)
    for shard in _shards(n_outputs, n_inputs * dtype.itemsize, shards, least):
        width, state = shard.stop - shard.start, _opaque(layer_shards.of(model, shard, (n_outputs, n_inputs), dtype))
        for index, (x, t) in enumerate(zip(inputs, T[:, shard].rechunk((rows, -1)).to_delayed()[:, 0], strict=True)):
            state = dask.delayed(_learn_rows)(state, x, t, index * rows)
        weights.append(dask.array.from_delayed(state.weights, (width, n_inputs), dtype))
        biases.append(dask.array.from_delayed(state.bias, (width,), dtype))
    return dask.array.concatenate(weights), dask.array.concatenate(biases)
