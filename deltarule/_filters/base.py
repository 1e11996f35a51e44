"""A filter whose weights live in an engine: how they are shown, assigned and saved."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from deltarule import _checks
from deltarule._checks import FLOAT64
from deltarule._data.axes import Labels
from deltarule._filters import signals
from deltarule._filters.engine import Algorithm, FilterEngine, Shape
from deltarule._model.base import Model, Setting, public_class
from deltarule._model.state import Fields, State, load
from deltarule._types import Array, ArrayLike, DType, DTypeLike

if TYPE_CHECKING:
    from deltarule._native import _filters as _core

COMPLEX128 = np.dtype(np.complex128)
MAX_TAPS = 1 << 24


def _checked_array(name: str, values: ArrayLike, dtype: DType | None) -> Array:
    widest = COMPLEX128 if np.iscomplexobj(_checks.numeric_array(name, values, "biufc")) else FLOAT64
    return _checks.finite_array(name, values, widest if dtype is None else dtype)


class Filter(Model):
    """A subclass supplies `_algorithm`, `_configure` and its own `_settings`."""

    dtype = Setting()
    rate: Any = Setting()  # so that assigning to one that a filter lacks is an error
    forgetting: Any = Setting()
    _dtypes: tuple[str, ...] = ("float32", "float64", "complex64", "complex128")
    _engine_type = FilterEngine

    def __init__(
        self,
        taps: int,
        weights: ArrayLike | None,
        dtype: DTypeLike | None,
        bias: bool = False,
        secondary_path: ArrayLike | None = None,
    ) -> None:
        super().__init__()
        self._taps = _checks.count("taps", taps, at_most=MAX_TAPS)
        self._dtype, self._has_bias = _checks.optional_dtype(dtype, self._dtypes), _checks.flag("bias", bias)
        self._path = None if secondary_path is None else _checked_array("secondary_path", secondary_path, self._dtype)
        if self._path is not None and (self._path.ndim != 1 or not self._path.any()):
            raise ValueError("secondary_path must be one impulse response, of shape (length,), that is not all zero")
        if self._path is not None and bias:
            raise ValueError("a bias would be played through the secondary path; remove the error's offset instead")
        self._initial = None if weights is None else self._checked_weights(weights, self._dtype)
        self._waiting = self._initial  # the weights to start from, until signals settle the type
        self._labels = self._initial_labels = Labels(signals.names_of(weights))
        self._install(None)

    # ---- What a subclass supplies.

    def _algorithm(self, shape: Shape) -> Algorithm:
        raise NotImplementedError

    def _configure(self, core: "_core.Filter") -> None:
        """Give the kernel its numbers."""

    def _weights_assigned(self, engine: FilterEngine) -> None:
        """Drop whatever the algorithm knew only of the old ones."""

    def _given_arrays(self) -> dict[str, Array | None]:
        """The constructor's arguments that are not among the settings."""
        return {"weights": self._initial, "secondary_path": self._path}

    def _settings(self) -> dict[str, Any]:
        return {"taps": self._taps, "dtype": None if self._dtype is None else self._dtype.name}

    # ---- What the user sees.

    @property
    def taps(self) -> int:
        """The length of the delay line."""
        return self._taps

    @property
    def n_seen(self) -> int:
        """The samples that have passed through, frozen ones too."""
        with self._lock:
            return int(self._core.progress["n_seen"] + self._core.n_played) if self._core else 0

    @property
    def weights(self) -> Array:
        """The impulse response, read-only: (taps,), with an axis for the channels of x, and of d, where they have one.

        Assigning to it keeps the delay line.
        """
        with self._lock:
            if self._engine:
                return _checks.read_only(self._engine.weights())
            return _checks.read_only(np.zeros(self._taps, self._dtype) if self._waiting is None else self._waiting)

    @weights.setter
    def weights(self, values: ArrayLike) -> None:
        with self._lock:
            engine, labels = self._engine, self._labels_with(values, self._core is not None and self._core.flat_x)
            weights = self._checked_weights(values, engine.dtype if engine else self._dtype)
            if engine is None:
                self._waiting = weights
            else:
                if weights.squeeze().shape != self.weights.squeeze().shape:  # one channel may come without its axis
                    _checks.same_shape("weights", weights, self.weights)
                engine.assign(weights, engine.bias())
                self._weights_assigned(engine)
            self._labels = labels

    def _labels_with(self, weights: ArrayLike, of_outputs: bool) -> Labels:
        names = signals.names_of(weights)
        of_outputs = of_outputs and names is not None and len(names) > 1
        return self._labels.joined("weights", Labels(None, names) if of_outputs else Labels(names))

    def _checked_weights(self, values: ArrayLike, dtype: DType | None) -> Array:
        weights, taps = _checked_array("weights", values, dtype), self._taps
        if weights.ndim not in (1, 2, 3) or len(weights) != taps or not weights.size:
            shapes = f"({taps},), ({taps}, channels) or ({taps}, channels, outputs)"
            raise ValueError(f"weights must have shape {shapes}, not {weights.shape}")
        return weights

    def reset(self) -> None:
        """Empty the delay line and go back to the initial weights, as if newly made."""
        with self._lock:
            self._install(None)
            self._waiting, self._labels = self._initial, self._initial_labels

    # ---- The engine.

    def _install(self, engine: FilterEngine | None) -> None:
        self._engine, self._core = engine, engine.core if engine else None

    def _reconfigure(self) -> None:
        if self._core is not None:
            self._configure(self._core)

    def _blank_engine(self, shape: Shape, flat_x: bool, flat_d: bool) -> FilterEngine:
        path = None if self._path is None else _checks.finite_array("secondary_path", self._path, shape.dtype)
        engine = self._engine_type(shape, self._algorithm(shape), self._has_bias, path)
        engine.core.flat_x, engine.core.flat_d = flat_x and shape.n_references == 1, flat_d and shape.n_outputs == 1
        self._configure(engine.core)
        return engine

    def _first_engine(self, x: Array, d: Array | None) -> FilterEngine:
        """Of the first signals' type, and of their shape unless the weights have one."""
        weights, given = self._waiting, (x,) if d is None else (x, d)
        dtype = signals.natural_dtype(*given) if self._dtype is None else self._dtype
        if any(array is not None and array.dtype.kind == "c" for array in (weights, self._path)):
            dtype = np.result_type(dtype, np.complex64)
        references, outputs = x.shape[1:], () if d is None else d.shape[1:]
        if weights is not None:
            axes = weights.shape[1:]
            are_outputs = len(axes) == 1 and (
                outputs == axes != references if d is not None else not references and axes != (1,)
            )
            references, outputs = ((), axes) if are_outputs else (axes[:1], axes[1:])
        shape = Shape(self._taps, math.prod(references), math.prod(outputs), dtype)
        engine = self._blank_engine(shape, not references, not outputs)
        if weights is not None:
            engine.assign(_checks.finite_array("weights", weights, dtype), np.zeros(1))
            self._weights_assigned(engine)
        return engine

    @contextmanager
    def _using(self, x: Array, d: Array | None, given: Labels) -> Iterator[FilterEngine]:
        """The engine for these signals. Ctrl-C keeps what a new one has learned, and an error forgets it."""
        known, labels = self._engine, self._labels
        engine, joined = known or self._first_engine(x, d), labels.joined("the signals", given)
        signals.require_fitting("x", x, engine.shape.n_references, engine.dtype)
        if d is not None:
            signals.require_fitting("d", d, engine.shape.n_outputs, engine.dtype)
        self._install(engine)
        self._labels = joined
        try:
            yield engine
        except Exception:
            self._install(known)
            self._labels = labels
            raise

    # ---- Saving.

    def _sizes(self) -> dict[str, int]:
        shape = self._engine.shape if self._engine else None
        return {"reference": shape.n_references, "output": shape.n_outputs} if shape else {}

    def _n_bytes(self) -> int:
        return Fields(self._engine.fields()).n_bytes() if self._engine else 0

    def _state(self) -> State:
        engine = self._engine
        given = {f"initial.{name}": array for name, array in self._given_arrays().items()}
        given["waiting.weights"] = None if engine else self._waiting
        learned, arrays = Fields(engine.fields() if engine else []).save()
        if engine:
            learned |= {"shape": engine.shape[1:3], "flat": [engine.core.flat_x, engine.core.flat_d]}
            learned["dtype"] = engine.dtype.name
        learned |= {"labels": self._labels, "initial_labels": self._initial_labels}
        return State(self._settings(), learned, arrays | {name: a for name, a in given.items() if a is not None})

    @classmethod
    def _from_state(cls, state: State) -> Self:
        model, (settings, learned, arrays) = cls.__new__(cls), state
        initial = {name.removeprefix("initial."): a for name, a in arrays.items() if name.startswith("initial.")}
        public: Any = public_class(cls)
        public.__init__(model, **settings, **initial)
        if "waiting.weights" in arrays:
            model.weights = arrays["waiting.weights"]
        model._labels, model._initial_labels = (Labels.restore(learned[key]) for key in ("labels", "initial_labels"))
        if "progress" in learned:
            n_references, n_outputs = (_checks.count("shape", length) for length in learned["shape"])
            if model._taps * n_references * n_outputs > arrays["weights"].size:
                raise ValueError("the weights do not match the taps")
            shape = Shape(
                model._taps, n_references, n_outputs, np.dtype(_checks.choice("dtype", learned["dtype"], cls._dtypes))
            )
            for name, blank in model._algorithm(shape).arrays.items():  # before a setting can claim any memory
                _checks.saved_array(arrays, name, blank.shape, blank.dtype)
            engine = model._blank_engine(shape, *(_checks.flag("flat", flat) for flat in learned["flat"]))
            load(engine.fields(), learned, arrays)
            model._install(engine)
        return model
