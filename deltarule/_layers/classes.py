"""A classifier's layer as it takes on a new class. One or two classes share a single output, the second's."""

import numpy as np

from deltarule import _activation
from deltarule._activation import Activation
from deltarule._layers.delta_rule import DeltaRule
from deltarule._native import layer_core
from deltarule._types import Array


class _Recoding:
    """Each new output is an old one, or its opposite, or at `place` a fresh one."""

    def __init__(self, n_classes: int, place: int, activation: str | Activation) -> None:
        self.place = None if n_classes == 1 else place
        self.signs = np.array({1: [2.0 * place - 1], 2: [-1.0, 1.0]}.get(n_classes, np.ones(n_classes)))
        self.is_softmax, traits = activation == "softmax", _activation.traits(activation)
        self.scale = 0.5 if self.is_softmax and n_classes == 2 else 1
        self.halfway, self.no = traits.halfway, traits.no

    def _with_fresh(self, rows: Array, fresh: float | None, like: Array) -> Array:
        """A fresh row of None is the mean of the others."""
        if self.place is not None:
            rows = np.insert(rows, self.place, rows.mean(axis=0) if fresh is None else fresh, axis=0)
        return rows.astype(like.dtype)

    def sizes(self, rows: Array, fresh: float | None = None) -> Array:
        return self._with_fresh((rows.T * np.abs(self.signs)).T, fresh, rows)

    def errors(self, rows: Array) -> Array:
        return self._with_fresh((rows.T * self.signs).T, 0, rows)

    def targets(self, rows: Array) -> Array:
        middle = (1 + self.no) / 2
        return self._with_fresh(((rows.T - middle) * self.signs + middle).T, self.no, rows)

    def weights(self, rows: Array, origin: float = 0) -> Array:
        """A softmax is blind to what its outputs share, so its fresh one starts from that."""
        moved = ((rows.T - origin) * (self.scale * self.signs) + origin).T
        return self._with_fresh(moved, None if self.is_softmax else 0, rows)


def with_class(model: DeltaRule, n_classes: int, place: int, activation: str | Activation) -> DeltaRule:
    """A copy of a model of `n_classes`, with one more at this `place` among them, and these units."""
    settings, learned, arrays = state = model._state()
    recoding = _Recoding(n_classes, place, activation)
    for name, array in arrays.items():
        if name in ("layer.weights", "start.weights", "initial.weights"):
            arrays[name] = recoding.weights(array)
        elif name in ("layer.bias", "start.bias", "initial.bias", "level"):
            arrays[name] = recoding.weights(array, recoding.halfway * settings["bias"])
        elif name in ("layer.peak", "penalty.strengths"):
            arrays[name] = recoding.sizes(array)
        elif name.startswith("gain.scores"):
            arrays[name] = recoding.errors(array)
        elif name == "opening.targets":
            arrays[name] = recoding.targets(array.T).T
        elif name == "gain.outputs":
            rows = dict(zip(layer_core(array.dtype).OUTPUT_ROWS, array, strict=True))
            arrays[name] = np.array([_recoded_row(recoding, *row) for row in rows.items()])
    settings["activation"], learned["shape"][1] = activation, len(arrays["layer.bias"])
    return DeltaRule._from_state(state)


def _recoded_row(recoding: _Recoding, name: str, row: Array) -> Array:
    if name in ("carry", "lean"):
        return recoding.errors(row)
    if name == "mean":
        return recoding.targets(row)
    return recoding.sizes(row, 0 if name in ("information", "energy", "extent", "carry_share") else None)
