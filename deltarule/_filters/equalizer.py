"""The equaliser."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from deltarule import _checks
from deltarule._data.axes import Labels
from deltarule._data.tables import spans
from deltarule._errors import too_large
from deltarule._filters import signals
from deltarule._filters.base import COMPLEX128, Filter
from deltarule._filters.constellation import checked_points, constants_of, require_points
from deltarule._filters.engine import Algorithm, FilterEngine, Shape
from deltarule._model.base import Setting
from deltarule._model.state import Field, Fields, Part
from deltarule._types import Array, ArrayLike, DTypeLike

if TYPE_CHECKING:
    from deltarule._native import _filters as _core

# As in src/kernels/filters/equalizer. A complex number takes two places.
INPUT = ("level", "age", "strange", "sampled")
PHASORS = tuple(name + part for name in ("votes", "advance", "consensus") for part in ("", ".imag"))
CARRIER = (*PHASORS, "phase", "frequency", "is_voting")
OUTPUT = (
    *CARRIER,
    "misfit",
    "is_locked",
    "has_lost_lock",
    "is_taught",
    "in_preamble",
    "blind_time",
    "trained_time",
    "steps",
)
BATCH, PENDING_ROWS, ROTORS, MAX_NEWTON = 16, 7, 2, 64
FIRST_MISFIT = 0.2

MAX_TAPS = 1 << 16


class Expected(NamedTuple):
    """The training symbols of the next outputs, as (symbols, outputs)."""

    symbols: Array
    is_known: Array


class EqualizerEngine(FilterEngine):
    queue: Array | None = None  # the same, with NaN where none is known

    @property
    def expected(self) -> Expected | None:
        return None if self.queue is None else Expected(np.nan_to_num(self.queue), ~np.isnan(self.queue))

    @expected.setter
    def expected(self, expected: Expected | None) -> None:
        self.queue = None if expected is None else np.where(expected.is_known, expected.symbols, np.nan)

    def fields(self) -> Iterator[Field]:
        def read(arrays: dict[str, Array]) -> Expected:
            shape = (arrays["expected.symbols"].size // self.shape.n_outputs, self.shape.n_outputs)
            symbols = _checks.saved_array(arrays, "expected.symbols", shape, self.dtype)
            return Expected(symbols, _checks.saved_array(arrays, "expected.is_known", shape, np.dtype(bool)))

        yield from super().fields()
        yield Part("expected", self, read)

    def equalize(self, x: Array, known: Array | None, period: int) -> Array | None:
        """None, with nothing changed, if it fails. Each chunk leaves the queue at the same symbol as the weights."""
        n_symbols, done = (self.core.progress["n_seen"] % period + len(x)) // period, 0
        y = np.empty(n_symbols if self.core.flat_d else (n_symbols, self.shape.n_outputs), self.dtype)
        roll_back = Fields(self.fields()).snapshot()
        self.queue = known
        for span in spans(len(x), self.core.chunk_size):
            queue, count = self.queue, (self.core.progress["n_seen"] % period + len(x[span])) // period
            targets = None if queue is None else self._flat(queue[:count])
            has_failed = not self.core.equalize(self._flat(x[span]), targets, self._flat(y[done:]), period)
            self.queue, done = None if queue is None or count >= len(queue) else queue[count:], done + count
            if has_failed:
                roll_back()
                return None
        return y


class Equalizer(Filter):
    """A linear equaliser, which turns received samples into symbols and follows the carrier's phase.

    It learns from training symbols while there are any. Otherwise it learns from its own decisions if they are good,
    and blindly if not. The input may have any level.

    Parameters
    ----------
    taps : int
        The length of the delay line, in samples.
    constellation : (points,) array
        The symbols that can be sent, in the scale that the output is to have.
    rate : float or "auto"
        A number is the textbook's step size for an input of unit power. It can be assigned to.
    samples_per_symbol : int
    delay : int, optional
        The symbols by which the output is late. By default the main tap is the middle one.
    dtype : "complex64" or "complex128", optional
        By default complex64 if the first x has single precision.

    Examples
    --------
    >>> import numpy as np
    >>> qpsk = np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])
    >>> sent = np.random.default_rng(0).choice(qpsk, 2000)
    >>> eq = Equalizer(15, qpsk)
    >>> y = eq.adapt(np.convolve(sent, [0.3j, 1, 0.4])[:2000], training=sent[:200])
    >>> np.allclose(y[-100:], sent[-100 - eq.delay : -eq.delay], atol=0.05)
    True
    """

    samples_per_symbol, delay = Setting(), Setting()
    _dtypes = ("complex64", "complex128")
    _engine_type = EqualizerEngine
    _engine: EqualizerEngine | None

    def __init__(
        self,
        taps: int,
        constellation: ArrayLike,
        rate: float | Literal["auto"] = "auto",
        *,
        samples_per_symbol: int = 1,
        delay: int | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(_checks.count("taps", taps, at_most=MAX_TAPS), None, dtype)
        self._points = checked_points(constellation)
        self._period = _checks.count("samples_per_symbol", samples_per_symbol, at_most=MAX_TAPS)
        latest = (self._taps - 1) // self._period
        self._delay = latest // 2 if delay is None else _checks.count("delay", delay, at_least=0, at_most=latest)
        self._constants = np.r_[self._period, self._delay, constants_of(self._points)]
        self.rate = rate

    @property
    def constellation(self) -> Array:
        """The points, read-only."""
        return _checks.read_only(self._points)

    @property
    def rate(self) -> float | Literal["auto"]:
        """Assigning to it keeps all that the equaliser has learned. At 0 it follows only the level and the carrier."""
        return self._rate

    @rate.setter
    def rate(self, value: float | Literal["auto"]) -> None:
        with self._lock:
            self._rate = _checks.number_or_auto("rate", value, at_least=0)
            self._reconfigure()

    @property
    def is_locked(self) -> bool:
        """Whether the decisions of every output are good enough to learn from."""
        with self._lock:
            return self._engine is not None and bool(self._engine.own.outputs[:, OUTPUT.index("is_locked")].all())

    @property
    def carrier_offset(self) -> float:
        """The carrier's frequency as the equaliser finds it, in cycles for each symbol."""
        with self._lock:
            if self._engine is None:
                return 0.0
            return float(self._engine.own.outputs[:, OUTPUT.index("frequency")].mean() / (2 * np.pi))

    def adapt(self, x: ArrayLike, training: ArrayLike | None = None) -> Array:
        """Equalise `x`, going on from the last call.

        Parameters
        ----------
        x : (samples,) array, or (samples, 2) for two polarisations
        training : (symbols,) or (symbols, 2) array, optional
            The symbols that were sent, from the start of `x` on. They may end before it or after it; NaN is unknown.

        Returns
        -------
        y : (symbols,) or (symbols, 2) array
            One for every `samples_per_symbol` samples. ``y[k + delay]`` is the estimate of symbol k.
        """
        with self._lock:
            engine = self._engine
            if training is None and engine is not None and engine.queue is None:
                y = engine.core.equalize_quickly(x, self._period)
                if y is not None:
                    return y
            return self._adapt(x, training)

    def _adapt(self, values: ArrayLike, training: ArrayLike | None) -> Array:
        x = signals.checked_signal("x", values)
        if signals.n_channels(x) > 2:
            hint = "; if it is (channels, samples), pass x.T" if len(x) <= 2 else ""
            raise ValueError(f"x must have one channel or two polarisations, but has shape {x.shape}{hint}")
        blank = np.empty((0, *x.shape[1:]), np.result_type(signals.natural_dtype(x), np.complex64))
        if not len(x) and (training is None or not np.size(training)):
            return blank.astype(self._engine.dtype if self._engine else self._dtype or blank.dtype)
        is_untaught = training is None and not self.n_seen and (self._engine is None or self._engine.queue is None)
        if is_untaught and abs(self._points.mean()) > 0.1 * self._points.std():
            raise ValueError("blind learning needs a constellation that is centred on zero; give training symbols")
        names = signals.names_of(values)
        with self._using(blank, blank, Labels(names, signals.names_of(training))) as engine:
            assert isinstance(engine, EqualizerEngine)
            y = engine.equalize(x, self._queue_with(engine, training), self._period)
            if y is None:
                signals.require_in_range("x", x, engine.dtype)
                raise too_large("x or the weights", engine.dtype)
            return y

    def _queue_with(self, engine: EqualizerEngine, training: ArrayLike | None) -> Array | None:
        """The known symbols of the next outputs. New ones take the place of any that were given for the same times."""
        if training is None:
            return engine.queue
        symbols = _checks.cast(signals.checked_signal("training", training), COMPLEX128)
        signals.require_fitting("training", symbols, engine.shape.n_outputs, engine.dtype)
        symbols = symbols.reshape(len(symbols), engine.shape.n_outputs)
        require_points(symbols, self._points)
        old = symbols[:0] if engine.queue is None else engine.queue
        queue = np.full((max(len(old), self._delay + len(symbols)), symbols.shape[1]), np.nan, engine.dtype)
        queue[: len(old)] = old
        queue[self._delay : self._delay + len(symbols)] = np.where(np.isnan(symbols), np.nan, symbols)
        return queue

    def _configure(self, core: "_core.Filter") -> None:
        core.configure(rate=-1 if self._rate == "auto" else self._rate)

    def _algorithm(self, shape: Shape) -> Algorithm:
        if not shape.n_references == shape.n_outputs <= 2:
            raise ValueError(f"the weights must have shape ({self._taps},) or ({self._taps}, 2, 2)")
        outputs, lags = np.zeros((shape.n_outputs, len(OUTPUT))), -(-self._taps // self._period) + 1
        outputs[:, OUTPUT.index("misfit")] = FIRST_MISFIT
        batches = np.zeros((shape.n_outputs, PENDING_ROWS, BATCH), shape.real)
        batches[:, ROTORS] = 1
        rivals = (2, 2 * (shape.n_outputs == 2))
        n_weights = shape.taps * shape.n_references
        planes = (2 * shape.n_references, shape.padded(shape.taps) * (n_weights <= MAX_NEWTON))
        arrays = {
            "input": np.zeros(len(INPUT)),
            "outputs": outputs,
            "batches": batches,
            "rival_weights": np.zeros((*rivals, shape.padded(lags)), shape.real),
            "rival_symbols": np.zeros((*rivals, shape.padded(lags) + BATCH), shape.real),
            "correlations": np.zeros((n_weights, *planes), shape.real),
            "earlier": np.zeros((shape.n_outputs, *planes), shape.real),
        }
        cost = (shape.taps * shape.n_references + 256 + len(self._points)) * shape.n_outputs
        return Algorithm(
            "equalizer", arrays, ("input",), cost=cost, past=BATCH * self._period, constants=self._constants
        )

    def _weights_assigned(self, engine: FilterEngine) -> None:
        engine.own.outputs[:, OUTPUT.index("is_taught")], engine.own.outputs[:, OUTPUT.index("steps")] = 1, 0

    def _given_arrays(self) -> dict[str, Array | None]:
        return {"constellation": self._points}

    def _settings(self) -> dict[str, Any]:
        own = {"taps": self._taps, "rate": self._rate, "samples_per_symbol": self._period, "delay": self._delay}
        return own | super()._settings()
