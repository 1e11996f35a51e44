"""The least-mean-squares filter, plain and normalised."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from deltarule import _checks
from deltarule._errors import DivergenceError, divergence
from deltarule._filters import levels
from deltarule._filters.adaptive import AdaptiveFilter
from deltarule._filters.engine import Algorithm, FilterEngine, Shape
from deltarule._model.base import Setting
from deltarule._types import Array, ArrayLike, DTypeLike

if TYPE_CHECKING:
    from deltarule._native import _filters as _core

# As in src/kernels/filters/lms/automatic.pxi, with their values at the start.
ERRORS = {"eps": 0, "gate": 1e36, "unknown": 1} | dict.fromkeys(("expected", "ee", "yy", "ey", "dd", "last", "left"), 0)
SUMS = "e", "ee", "yy", "ey"
PATH_ADVICE = "Check that e is d − s∗y, and that secondary_path is within 90° of the true path and over half as loud."


class GradientFilter(AdaptiveFilter):
    """What `LMSFilter` and `NLMSFilter` share."""

    decay = Setting()
    _rate_limit = np.inf

    def _set_up(self, rate: float, decay: float) -> None:
        self._decay = _checks.number("decay", decay, at_least=0, below=1)
        self.rate = rate

    @property
    def rate(self) -> float:
        """The step size. Assigning to it keeps the weights and the delay line."""
        return self._rate

    @rate.setter
    def rate(self, value: float) -> None:
        with self._lock:
            self._rate = _checks.number("rate", value, at_least=0, below=self._rate_limit)
            self._reconfigure()

    @property
    def secondary_path(self) -> Array | None:
        """The impulse response from the output to the error, read-only."""
        return None if self._path is None else _checks.read_only(self._path)

    def _blame_path(self, error: DivergenceError) -> DivergenceError:
        """For errors that came from outside, by a path that may not be the given one."""
        if self._path is not None:
            error.args = (f"{error} {PATH_ADVICE}",)
        return error

    def _settings(self) -> dict[str, Any]:
        return {
            "taps": self._taps,
            "rate": self._rate,
            "decay": self._decay,
            "bias": self._has_bias,
        } | super()._settings()


class LMSFilter(GradientFilter):
    """The least-mean-squares filter: y = wᵀu, e = d − y, w ← (1 − decay) w + rate · e · conj(u).

    Parameters
    ----------
    taps : int
        The length of the delay line u, which starts at zero and carries over between calls.
    rate : float
        The step size, without a factor of 2. Too large a rate raises `DivergenceError`. It can be assigned to.
    decay : float
        The leakage: the share of the weights lost at each update.
    bias : bool
        Whether the output has a constant term, as for a converter's offset.
    secondary_path : (length,) array, optional
        The impulse response s through which the output reaches the error, e = d − s∗y. This gives filtered-x LMS.
    weights : array, optional
        Initial weights, copied, shaped as `weights`; ``weights[0]`` multiplies the newest sample.
    dtype : float32, float64, complex64 or complex128, optional
        By default single precision if the first signals both are, and otherwise double.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).standard_normal(2000)
    >>> f = LMSFilter(3, 0.05)
    >>> y, e = f.adapt(x, np.convolve(x, [0.5, -0.3, 0.1])[:2000])
    >>> f.weights.round(6)
    array([ 0.5, -0.3,  0.1])
    """

    def __init__(
        self,
        taps: int,
        rate: float,
        *,
        decay: float = 0.0,
        bias: bool = False,
        secondary_path: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(taps, weights, dtype, bias, secondary_path)
        self._set_up(rate, decay)

    def _algorithm(self, shape: Shape) -> Algorithm:
        return Algorithm("lms", {})

    def _configure(self, core: "_core.Filter") -> None:
        core.configure(self._rate, 1 - self._decay)

    def _divergence(self, energy: float | None, sample: int) -> Exception | None:
        if energy is None or self._path is not None:  # an error that comes late can be enlarged by any step
            return self._blame_path(divergence(sample, self._rate, None, ", or NLMSFilter"))
        limit = (2 - self._decay) / (energy + self._has_bias or 1e-300)
        return divergence(sample, self._rate, limit, ", or NLMSFilter") if self._rate > limit else None


class NLMSFilter(GradientFilter):
    """The normalised LMS filter, whose step is divided by eps + uᴴu.

    Parameters
    ----------
    taps, decay, bias, secondary_path, weights, dtype
        As for `LMSFilter`.
    rate : float
        From 0 to below 2. It can be assigned to.
    eps : float or "auto"
        A number gives the textbook formula. ``"auto"`` weighs the recent error against what is still unknown of the
        weights, so that the filter works in any units, and slows down in noise and double talk.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).integers(-9000, 9000, 2000, dtype=np.int16)
    >>> f = NLMSFilter(2)
    >>> y, e = f.adapt(x, np.convolve(x, [0.25, 0.5])[:2000])
    >>> f.weights.round(6)
    array([0.25, 0.5 ])
    """

    eps = Setting()
    _rate_limit = 2

    def __init__(
        self,
        taps: int,
        rate: float = 0.5,
        *,
        eps: float | Literal["auto"] = "auto",
        decay: float = 0.0,
        bias: bool = False,
        secondary_path: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(taps, weights, dtype, bias, secondary_path)
        self._eps = _checks.number_or_auto("eps", eps, at_least=0)
        self._set_up(rate, decay)

    def _algorithm(self, shape: Shape) -> Algorithm:
        if self._eps != "auto":
            return Algorithm("nlms", {})
        width = shape.padded(shape.n_outputs)
        own = {
            "errors": np.repeat(np.array([*ERRORS.values()], shape.real)[:, None], width, axis=1),
            "sums": np.zeros((len(SUMS), shape.parts * width), shape.real),
            "offsets": np.zeros((shape.n_references * shape.parts, 2)),
        }
        return Algorithm("automatic nlms", levels.arrays(shape) | own, ("clock", "references"), centres=True)

    def _configure(self, core: "_core.Filter") -> None:
        core.configure(self._rate, 1 - self._decay, 0 if self._eps == "auto" else self._eps)

    def _weights_assigned(self, engine: FilterEngine) -> None:
        engine.restart(self._algorithm(engine.shape))

    def _divergence(self, energy: float | None, sample: int) -> Exception | None:
        if self._eps != "auto" and (energy is None or self._path is not None):
            return self._blame_path(divergence(sample, self._rate, None, ', or eps="auto"'))
        if not energy and self._path is not None:
            message = f"learning diverged at sample {sample}: the error grows with the output."
            return self._blame_path(DivergenceError(message, sample))
        return divergence(sample, self._rate, 2 - self._decay) if self._rate > 2 - self._decay else None

    def _settings(self) -> dict[str, Any]:
        return {"taps": self._taps, "rate": self._rate, "eps": self._eps} | super()._settings()
