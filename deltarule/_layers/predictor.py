"""A model whose weights live in an engine: how they are shown, used and saved."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from deltarule import _checks
from deltarule._data.axes import Labels, require_same_rows
from deltarule._data.frames import RowReader
from deltarule._data.inputs import as_table, require_columns, sample_weights
from deltarule._data.records import RecordTable
from deltarule._data.tables import Table, spans
from deltarule._errors import NotFittedError, too_large
from deltarule._layers import passes
from deltarule._layers.dataset import Dataset
from deltarule._layers.engines import Engine, Layers
from deltarule._model.base import Model
from deltarule._model.state import State
from deltarule._system import thread_count
from deltarule._types import Array, ArrayLike, Data, DType, DTypeLike

if TYPE_CHECKING:
    from deltarule._native import _layers as _core
    from deltarule._native._labels import Reader

Use = Literal["answer", "learn", "fit"]  # of some inputs
SMALL_JOB = 1 << 20  # multiply-adds, below which finding the CPUs costs more than they could save


class Predictor(Model):
    def __init__(self, dtype: DTypeLike | None, threads: int | None) -> None:
        super().__init__()
        self._dtype = _checks.optional_dtype(dtype)
        self._threads = _checks.optional_count("threads", threads)
        self._engine: Engine | None = None
        self._learner: _core.Learner | None = None  # the engine's, once data have settled its type
        self._labels = self._initial_labels = Labels()
        self._rows = RowReader()
        self._loss_curve: list[float] = []
        self._published: tuple[int, Layers] | None = None

    @property
    def n_seen(self) -> int:
        """The number of samples learned from, counting each epoch's anew."""
        with self._lock:
            return self._engine.learner.n_seen if self._engine else 0

    @property
    def inputs(self) -> tuple[str, ...] | None:
        """The names of the inputs, in the order of the weights' columns; None if they have none."""
        with self._lock:
            return None if self._labels.inputs is None else tuple(self._labels.inputs)

    @property
    def loss_curve(self) -> list[float]:
        """For each epoch of the last `fit`, the loss over its samples, each from before its update.

        For a single layer under ``"auto"``, it is the loss plus the penalty after the epoch.
        """
        with self._lock:
            return list(self._loss_curve)

    # ---- The engine.

    @property
    def _holding_dtype(self) -> DType:
        """The type of given weights, until there are data."""
        return _checks.FLOAT64 if self._dtype is None else self._dtype

    def _install(self, engine: Engine | None, has_data: bool) -> None:
        self._engine, self._learner, self._published = engine, engine.learner if engine and has_data else None, None

    def _take_reader(self, engine: Engine, reader: "Reader") -> None:
        engine.learner.reader, self._labels = reader, Labels(reader.names.labels, self._labels.outputs)

    def _fitted(self) -> Engine:
        if self._engine is None:
            raise NotFittedError(f"this {type(self).__name__} has no weights yet: train it, or give it weights")
        return self._engine

    def _layers(self) -> Layers:
        with self._lock:
            engine = self._fitted()
            if self._published is None or self._published[0] != engine.learner.n_seen:
                layers = [(_checks.read_only(w), _checks.read_only(b)) for w, b in engine.parameters()]
                self._published = engine.learner.n_seen, layers
            return self._published[1]

    def _assign(self, layers: Layers, given: Labels) -> None:
        """Take on weights, and the labels that they came with."""
        labels, self._published = self._labels.joined("weights", given), None
        self._fitted().assign(layers)
        self._labels = labels

    def _sizes(self) -> dict[str, int]:
        return (
            {"input": self._engine.learner.n_inputs, "output": self._engine.learner.n_outputs} if self._engine else {}
        )

    def _n_bytes(self) -> int:
        return self._engine.fields().n_bytes() if self._engine else 0

    # ---- Data.

    def _table(self, name: str, data: Data, flat_is: str | None = None) -> Table:
        return as_table(name, data, flat_is=flat_is)

    def _inputs(self, name: str, X: Data, use: Use, flat_is: str | None = None) -> Table:
        return self._table(name, X, flat_is)

    def _targets(self, T: Data | None, X: Table) -> Table:
        if T is None:
            raise TypeError("T, the targets, must be given")
        return self._table("T", T, "column")

    def _dataset(self, X: Data, T: Data | None, use: Use, sample_weight: ArrayLike | None = None) -> Dataset:
        inputs = self._inputs("X", X, use)
        targets = self._targets(np.reshape(T, 1) if inputs.flat and np.isscalar(T) else T, inputs)
        if targets.n_rows != inputs.n_rows:
            raise ValueError(f"X has {inputs.n_rows} rows but T has {targets.n_rows}; they need one each per sample")
        weights = None if sample_weight is None else sample_weights(sample_weight, inputs.n_rows)
        require_same_rows(X=X, T=T, sample_weight=sample_weight)
        return Dataset(inputs, targets, weights)

    def _prepare(self, engine: Engine, X: Table, T: Table | None = None) -> Table:
        """Check that the data fit the engine, give it its threads, and return X as it must read it."""
        learner = engine.learner
        if not isinstance(X, RecordTable):
            require_columns(X, learner.n_inputs, self._labels.inputs, "inputs")
        if T is not None:
            require_columns(T, learner.n_outputs, self._labels.outputs, "outputs")
        learner.threads = thread_count(self._threads) if X.n_rows * learner.n_weights > SMALL_JOB else 1
        return engine.readable(X)

    def _test_set(self, X: Data, T: Data) -> Dataset:
        data = self._dataset(X, T, "answer")
        return Dataset(self._prepare(self._fitted(), data.X, data.T), data.T)

    # ---- Answers. Each first offers the call to the core, which takes it if it is short and plain.

    def predict(self, X: Data) -> Any:
        """The outputs y = g(h), without learning. A 1-D `X` is one sample.

        Examples
        --------
        >>> from deltarule import DeltaRule
        >>> model = DeltaRule(weights=[2, 1])
        >>> model.predict([[1, 0], [3, 1]]), model.predict([3, 1])
        (array([2., 7.]), 7.0)
        """
        with self._lock:
            y = (self._engine or self._fitted()).learner.predict_quickly(X, False)
            return self._outputs(X, False) if y is None else y

    def _outputs(self, X: Data, net: bool) -> Any:
        engine, values = self._fitted(), self._rows.values(X, self._labels.inputs)
        if values is not X and (y := engine.learner.predict_quickly(values, net)) is not None:
            return y
        inputs = self._inputs("X", X, "answer", "row")
        out = passes.predict(engine, self._prepare(engine, inputs), net)
        if engine.learner.flat:
            return float(out[0, 0]) if inputs.flat else out[:, 0]
        return out[0] if inputs.flat else out

    def loss(self, X: Data, T: Data) -> float:
        """The loss over samples and outputs: E = Σ ½(t − y)², or the cross-entropy where the rule descends that."""
        with self._lock:
            engine = self._fitted()
            samples = None if engine.likelihood else engine.learner.short_samples(X, T)
            if samples and math.isfinite(loss := engine.learner.loss(samples)):
                return loss
            return float(passes.losses(engine, self._test_set(X, T)).sum())

    def _gradient(self, X: Data, T: Data) -> Layers:
        with self._lock:
            engine = self._fitted()
            if (samples := engine.learner.short_samples(X, T)) and (layers := passes.gradient(engine, [samples])):
                return layers
            data = self._test_set(X, T)
            chunks = spans(data.X.n_rows, passes.chunk_rows(engine, data.X, True))
            if layers := passes.gradient(engine, (data.samples(rows, engine.dtype) for rows in chunks)):
                return layers
            data.require_finite(engine.dtype)
            raise too_large("X", engine.dtype)

    # ---- Saving.

    def _settings(self) -> dict[str, Any]:
        return {"dtype": None if self._dtype is None else self._dtype.name}

    def _initial_arrays(self) -> dict[str, Array]:
        """The constructor's array arguments."""
        return {}

    def _state(self, outputs: slice | None = None) -> State:
        """The whole, or that of a single layer's `outputs` alone."""
        arrays = {f"initial.{name}": array[outputs or ...] for name, array in self._initial_arrays().items()}
        if self._engine is None:
            return State(self._settings(), {"initial_labels": self._initial_labels}, arrays)
        learner = self._engine.learner
        scalars, learned_arrays = self._engine.save(outputs)
        learned = {
            "shape": [learner.n_inputs, learner.n_outputs],
            "dtype": self._engine.dtype.name,
            "tiled": self._engine.tiled,
            "flat": learner.flat,
            "has_data": self._learner is not None,
            "labels": self._labels.copy(),
            "keys": None if learner.reader is None else learner.reader.since([learner.n_inputs, 0, 0, 0])[1:],
            "initial_labels": self._initial_labels,
            "engine": scalars,
        }
        return State(self._settings(), learned, arrays | learned_arrays | {"loss_curve": np.array(self._loss_curve)})

    def _restore(
        self, state: State, build: Callable[[int, int, DType, bool], Engine], between: tuple[int, ...] = ()
    ) -> None:
        """Rebuild the engine. `between` are the sizes of any layers between inputs and outputs."""
        learned = state.learned
        self._labels = self._initial_labels = Labels.restore(learned["initial_labels"])
        if "engine" not in learned:
            return
        n_inputs, n_outputs = learned["shape"]
        _checks.count("shape", n_inputs, at_least=0 if learned["keys"] else 1)
        _checks.count("shape", n_outputs)
        claimed = sum(max(a, 1) * b for a, b in pairwise([n_inputs, *between, n_outputs]))
        if claimed > 2 * sum(array.size for array in state.arrays.values()):
            raise ValueError("the shape is larger than the weights")
        dtype = np.dtype(_checks.choice("dtype", learned["dtype"], ("float32", "float64")))
        engine = build(n_inputs, n_outputs, dtype, _checks.flag("tiled", learned["tiled"]))
        engine.load(learned["engine"], state.arrays)
        engine.learner.flat = _checks.flag("flat", learned["flat"]) and n_outputs == 1
        self._labels = Labels.restore(learned["labels"], (n_inputs, n_outputs))
        self._loss_curve = [float(loss) for loss in state.arrays["loss_curve"]]
        self._install(engine, _checks.flag("has_data", learned["has_data"]))
