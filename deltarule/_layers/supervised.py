"""The learning verbs of every model that takes rows of inputs and targets, with their roll-back."""

from collections.abc import Callable
from typing import Any, Self, cast

import numpy as np

from deltarule import _checks
from deltarule._activation import Activation, traits
from deltarule._data.axes import Labels
from deltarule._data.inputs import sample_weights
from deltarule._data.records import RecordTable
from deltarule._errors import ConvergenceWarning, LearningFailedError, divergence, too_large, warn
from deltarule._layers import coding, passes
from deltarule._layers.dataset import Dataset
from deltarule._layers.engines import Engine, checked_layers
from deltarule._layers.predictor import Predictor
from deltarule._layers.training.epochs import FitOptions, Trainer
from deltarule._types import Array, ArrayLike, Data, DType, DTypeLike, Rate

ONE_PASS = FitOptions(epochs=1, max_epochs=1, tol=0, batch_size=1, momentum=0, shuffle=False, seed=0, progress=False)


def _is_empty_list(X: Any, T: Any) -> bool:
    """An empty list has no second axis to check, but plainly holds no samples."""
    return isinstance(X, (list, tuple)) and not X and (T is None or not np.size(T))


def _one_pass(engine: Engine, data: Dataset, out: Array | None) -> None:
    passes.learn(engine, data, slice(engine.learn_opening(data, out), data.X.n_rows), out=out)


def _checked_rate(rate: Any) -> Rate:
    if isinstance(rate, str):
        if rate != "auto":
            raise ValueError(f'rate must be a number, a function of n_seen or "auto", not {rate!r}')
        return "auto"
    return rate if callable(rate) else _checks.number("rate", rate, at_least=0)


class Supervised(Predictor):
    """A subclass says how to build its engine, and how `fit` trains it."""

    _unconverged: type[ConvergenceWarning] = ConvergenceWarning

    def __init__(self, rate: Rate, dtype: DTypeLike | None, threads: int | None) -> None:
        super().__init__(dtype, threads)
        self._rate = _checked_rate(rate)

    @property
    def rate(self) -> Rate:
        """A number, a function of `n_seen`, or ``"auto"``."""
        return self._rate

    def _settings(self) -> dict[str, Any]:
        return {"rate": self._rate} | super()._settings()

    # ---- What a subclass supplies.

    def _new_engine(self, n_inputs: int, n_outputs: int, dtype: DType, sparse: bool) -> Engine:
        """An engine at the initial weights."""
        raise NotImplementedError

    def _given_shape(self) -> tuple[int, int] | None:
        """(inputs, outputs), if the constructor's arguments fix them."""
        return None

    def _trainer(self, engine: Engine, data: Dataset, options: FitOptions) -> Trainer:
        raise NotImplementedError

    def _rate_limit(self, data: Dataset, options: FitOptions) -> float | None:
        """The rate below which these data cannot diverge, if one is known."""
        return None

    def _judged_activation(self) -> str | Activation:
        """The one whose range the targets should lie in."""
        return "linear"

    def _install(self, engine: Engine | None, has_data: bool) -> None:
        super()._install(engine, has_data)
        if engine and isinstance(name := self._judged_activation(), str) and traits(name).low > -np.inf:
            engine.learner.set_range(traits(name).low, traits(name).high)

    def _alternative_rate(self) -> str:
        return ', or rate="auto"'

    # ---- Calls that succeed or change nothing.

    def _engine_for(self, data: Dataset) -> Engine:
        dtype = data.X.natural_dtype if self._dtype is None else self._dtype
        width = data.X.n_known if isinstance(data.X, RecordTable) else data.X.n_columns
        n_inputs, n_outputs = self._given_shape() or (width, data.T.n_columns)
        return self._new_engine(n_inputs, n_outputs, dtype, data.X.sparse)

    def _adopt_form(self, engine: Engine, data: Dataset) -> None:
        """Take on the data's column names, and answer from now on in the shape of their targets."""
        inputs = data.X.labels if self._labels.inputs is None else self._labels.inputs
        self._labels = Labels(inputs, self._labels.outputs or data.T.labels)
        engine.learner.flat = data.T.flat

    def _all_or_nothing(
        self, engine: Engine, data: Dataset, options: FitOptions, work: Callable[[], None], restart: bool = False
    ) -> None:
        """Make `engine` the model's and do the work. An error undoes both; Ctrl-C keeps what was learned."""
        installed, learner = (self._engine, self._learner is not None), engine.learner
        form, n_seen = (self._labels, self._loss_curve, learner.flat, learner.reader), learner.n_seen
        undo: list[Callable[[], object]] = []
        try:
            if restart:
                self._labels, self._loss_curve = self._initial_labels, []
            if isinstance(data.X, RecordTable):
                undo += [engine.widen(data.X.n_columns), data.X.dismiss]
                data.X.admit()
                self._take_reader(engine, data.X.reader)
            columns = engine.columns_touched(data.X)
            if engine is self._engine:
                undo.append(engine.fields().snapshot(columns))
            data.X = self._prepare(engine, data.X, data.T)
            learner.has_fractions = coding.require_reachable(data.T, self._judged_activation(), learner.has_fractions)
            self._adopt_form(engine, data)
            self._install(engine, True)
            learner.n_calls += 1
            try:
                work()
            finally:
                learner.n_calls -= 1
            if not engine.is_finite(columns):
                raise LearningFailedError(data.X.n_rows - 1, learner.n_seen)
        except BaseException as error:
            if not isinstance(error, Exception) and learner.n_seen > n_seen:
                raise
            for action in reversed(undo):
                action()
            self._install(*installed)
            self._labels, self._loss_curve, learner.flat, learner.reader = form
            if not isinstance(error, LearningFailedError):
                raise
            failure = error
        else:
            return
        data.require_finite(engine.dtype)
        raise self._cause(failure, data, options, engine.dtype)

    def _cause(self, failure: LearningFailedError, data: Dataset, options: FitOptions, dtype: DType) -> Exception:
        """Why learning failed on finite data."""
        with np.errstate(all="ignore"):
            for table in (data.X, data.T):
                row, length = table.longest_row()
                # An automatic rate sums many squares, and cannot have diverged.
                if length > np.finfo(dtype).max / (1e12 if self._rate == "auto" else 4):
                    return too_large(table.name, dtype, f" at row {row}")
            limit = None if self._rate == "auto" else self._rate_limit(data, options)
        rate = self._rate(failure.n_seen) if callable(self._rate) else self._rate
        if isinstance(rate, str):
            return ValueError(
                f"the outputs overflowed or were NaN at row {failure.row}; check the activation and scale"
            )
        return divergence(failure.row, rate, limit if limit and limit < rate else None, self._alternative_rate())

    # ---- Learning.

    def fit(
        self,
        X: Data,
        T: Data | None = None,
        *,
        epochs: int | None = None,
        max_epochs: int = 1000,
        tol: float = 1e-4,
        batch_size: int | None = 1,
        momentum: float = 0.0,
        shuffle: bool = True,
        seed: int | None = 0,
        sample_weight: ArrayLike | None = None,
        callback: Callable[[Self, int], bool | None] | None = None,
        progress: bool = False,
    ) -> Self:
        """Start again from the initial weights and train over epochs.

        Parameters
        ----------
        X : (n_samples, n_inputs) array, DataFrame or sparse matrix; for `DeltaRule`, also a list of dicts
        T : (n_samples, n_outputs) or (n_samples,) targets
        epochs : int, optional
            Run exactly this many. By default, stop at `tol`.
        max_epochs : int
            Without `epochs`, give up here with a `ConvergenceWarning`.
        tol : float
            The share by which the loss must fall to count as falling. A single layer under ``"auto"`` is taken to
            within this share of its minimum, on which the next four options have no effect.
        batch_size : int or None
            Samples whose updates are computed from the same weights and summed; None for all.
        momentum : float
            The share of each update that carries over to the next, from 0 to below 1.
        shuffle : bool
            Whether each epoch takes the samples in a new order.
        seed : int or None
            Fixes those orders; None draws them afresh.
        sample_weight : (n_samples,) array, optional
            A factor on each sample's update.
        callback : callable, optional
            Called as ``callback(model, epoch)`` after each epoch, counted from 0. Returning True stops.
        progress : bool
            Show a progress bar (needs tqdm).
        """
        with self._lock:
            data = self._dataset(X, T, "fit", sample_weight)
            if not (data.X.n_rows and data.X.n_columns):
                raise ValueError(f"X has no {'keys' if data.X.n_rows else 'samples'} to fit")
            if data.sample_weight is not None and not data.sample_weight.any():
                raise ValueError("sample_weight is zero for every sample, which leaves nothing to fit")
            if callback is not None and not callable(callback):
                raise TypeError(f"callback must be a function of (model, epoch), not {callback!r}")
            options = FitOptions.checked(
                data.X.n_rows, epochs, max_epochs, tol, batch_size, momentum, shuffle, seed, progress
            )._replace(is_watched=callback is not None)
            engine = self._engine_for(data)

            def after_epoch(loss: float) -> bool:
                self._loss_curve.append(loss)
                self._published = None
                return callback is not None and bool(callback(self, len(self._loss_curve) - 1))

            def train() -> None:
                try:
                    fault = self._trainer(engine, data, options).run(after_epoch)
                finally:
                    self._published = None
                if fault:
                    warn(self._unconverged(fault))

            self._all_or_nothing(engine, data, options, train, restart=True)
        return self

    def _learn(self, data: Dataset, wants_outputs: bool) -> Array:
        """One pass. The outputs are (n_samples, n_outputs), or empty if they are not wanted."""
        engine = self._engine
        if engine is None or self._learner is None:
            engine = self._first_engine(data)
        elif data.X.n_rows == 1 and (y := self._step_table(engine, data)) is not None:
            return y[None]
        out = np.empty((data.X.n_rows if wants_outputs else 0, data.T.n_columns), engine.dtype)
        if data.X.n_rows:
            self._all_or_nothing(
                engine, data, ONE_PASS, lambda: _one_pass(engine, data, out if wants_outputs else None)
            )
        else:
            self._prepare(engine, data.X, data.T)
        return out

    def _learn_quickly(self, X: Data, T: Data | None) -> Array | None:
        """The outputs of a few plain rows, which need no tables or chunks; or None, with nothing changed."""
        engine, learner = self._engine, self._learner
        if engine is None or learner is None or engine.is_opening or not (call := learner.samples_to_learn(X, T)):
            return None
        (samples, out, flat), roll_back = call, engine.fields().snapshot()
        try:
            if learner.learn(samples, out, False, True) < 0 and engine.is_finite():
                learner.flat = flat
                return out[:, 0] if flat else out
        except BaseException:
            roll_back()
            raise
        roll_back()
        return None

    def _first_engine(self, data: Dataset) -> Engine:
        """An engine of the first data's type, at any weights that the model holds."""
        if self._engine is None:
            return self._engine_for(data)
        self._prepare(self._engine, data.X, data.T)
        engine = self._engine_for(data)
        engine.assign(checked_layers(self._engine.parameters(), engine.dtype))
        return engine

    def _step_table(self, engine: Engine, data: Dataset) -> Array | None:
        """Learn a single dense sample as `step` does, which needs no copy of the weights; or change nothing."""
        if data.X.sparse:
            return None
        self._prepare(engine, data.X, data.T)
        weight = None if data.sample_weight is None else data.sample_weight[0]
        y = engine.learner.step(data.X.first_row(), data.T.first_row(), weight)
        if y is not None:
            self._adopt_form(engine, data)
        return cast("Array | None", y)

    def partial_fit(self, X: Data, T: Data | None = None, *, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from each sample once, in the given order, from the present weights.

        Examples
        --------
        >>> from deltarule import DeltaRule
        >>> DeltaRule(rate=0.5, bias=False).partial_fit([[1], [1]], [1, 1]).weights
        array([[0.75]])
        """
        with self._lock:
            if (sample_weight is not None or self._learn_quickly(X, T) is None) and not _is_empty_list(X, T):
                self._learn(self._dataset(X, T, "learn", sample_weight), False)
        return self

    def adapt(self, X: Data, T: Data | None = None, *, sample_weight: ArrayLike | None = None) -> Array:
        """Learn as `partial_fit` does, and return each sample's output from before its update.

        Examples
        --------
        >>> from deltarule import DeltaRule
        >>> DeltaRule(rate=0.5, bias=False).adapt([[1], [1], [1]], [1, 1, 1])
        array([0.  , 0.5 , 0.75])
        """
        with self._lock:
            if sample_weight is None and (outputs := self._learn_quickly(X, T)) is not None:
                return outputs
            if _is_empty_list(X, T):
                return np.empty(0)
            outputs = self._learn(data := self._dataset(X, T, "learn", sample_weight), True)
            return outputs[:, 0] if data.T.flat else outputs

    def step(self, x: Data, t: ArrayLike | None = None, *, sample_weight: float | None = None) -> Any:
        """Learn from one sample, and return its output from before the update: a float if `t` is a number.

        Examples
        --------
        >>> from deltarule import DeltaRule
        >>> model = DeltaRule(rate=0.5, bias=False)
        >>> model.step([1], 1), model.step([1], 1)
        (0.0, 0.5)
        """
        with self._lock:
            y = None if self._learner is None else self._learner.step(x, t, sample_weight)
            if y is None and self._learner and (values := self._rows.values(x, self._labels.inputs)) is not x:
                y = self._learner.step(values, t, sample_weight)
            return self._step_slowly(x, t, sample_weight) if y is None else y

    def _step_slowly(self, x: Data, t: ArrayLike | None, sample_weight: float | None) -> Any:
        """The path for a first sample, for input to convert, and for whatever went wrong."""
        inputs = self._inputs("x", x, "learn", "row")
        if inputs.n_rows != 1:
            raise ValueError(f"x must be one sample, but has {inputs.n_rows} rows; use adapt for several")
        if t is None:
            targets = self._targets(None, inputs)
        else:
            flat = not getattr(t, "ndim", hasattr(t, "__len__"))
            targets = self._table("t", np.reshape(t, 1) if flat else t, "row")
            if targets.n_rows != 1:
                raise ValueError(f"t must be one sample's targets, but has {targets.n_rows} rows")
            targets.flat = flat
        weights = None if sample_weight is None else sample_weights(np.ravel(sample_weight), 1)
        y = self._learn(Dataset(inputs, targets, weights), True)[0]
        return float(y[0]) if targets.flat else y
