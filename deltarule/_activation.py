"""Activation functions: the built-in ones by name, and the user's own."""

import ctypes
import math
import numbers
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from deltarule import _checks
from deltarule._native import layer_core
from deltarule._types import Array, DType

if TYPE_CHECKING:
    from deltarule._native import _layers as _core


class Traits(NamedTuple):
    steepest: float  # the largest g′
    bounded: bool
    at_zero: float = 0  # g(0), the output at the usual start
    halfway: float = 0  # the h at which the output is as near a classifier's "yes" as its "no"
    signed: bool = True  # whether that "no" is −1, not 0
    low: float = -math.inf  # the ends of its range
    high: float = math.inf

    @property
    def no(self) -> float:
        return -1.0 if self.signed else 0.0


BUILT_IN = {
    "linear": Traits(1, False),
    "logistic": Traits(0.25, True, at_zero=0.5, signed=False, low=0, high=1),
    "bipolar_sigmoid": Traits(0.5, True, low=-1, high=1),
    "tanh": Traits(1, True, low=-1, high=1),
    "relu": Traits(1, False, halfway=0.5, signed=False, low=0),
    "leaky_relu": Traits(1, False, halfway=0.5, signed=False),
    "softplus": Traits(1, False, at_zero=math.log(2), halfway=math.log(math.expm1(0.5)), signed=False, low=0),
    "exp": Traits(1, False, at_zero=1, halfway=-math.log(2), signed=False, low=0),  # g′ has no bound; this is g′(0)
    "softmax": Traits(0.5, True, signed=False, low=0, high=1),
    "step": Traits(0, True, at_zero=1, signed=False, low=0, high=1),
    "sign": Traits(0, True, at_zero=1, low=-1, high=1),
}
OTHER_NAMES = {"sigmoid": "logistic", "identity": "linear"}
THRESHOLDS = tuple(name for name, traits in BUILT_IN.items() if not traits.steepest)


def _address(function: Any) -> int | None:
    """Where a ctypes function or a Numba cfunc lies; None for any other callable."""
    pointer = getattr(function, "ctypes", function)
    if not isinstance(pointer, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        return None
    if pointer.restype is not ctypes.c_double or tuple(pointer.argtypes or ()) != (ctypes.c_double,):
        raise TypeError("a compiled activation must be declared as double f(double), with restype and argtypes set")
    address = ctypes.cast(pointer, ctypes.c_void_p).value
    if not address:
        raise ValueError("a compiled activation must not be a null pointer")
    return address


class Activation:
    """An activation function of your own.

    Parameters
    ----------
    g, derivative : callable
        g(h) and g′(h). Either both work element by element on a 1-D NumPy array, or both are compiled
        ``double f(double)`` functions (ctypes, or Numba's ``cfunc``), which run without the GIL.

    Examples
    --------
    >>> from deltarule import DeltaRule
    >>> softsign = Activation(lambda h: h / (1 + abs(h)), lambda h: 1 / (1 + abs(h)) ** 2)
    >>> DeltaRule(softsign, weights=[3.0], bias=False).predict([1.0])
    0.75
    """

    def __init__(self, g: Callable[[Any], Any], derivative: Callable[[Any], Any]) -> None:
        if not (callable(g) and callable(derivative)):
            raise TypeError("Activation takes two functions of h: g and its derivative")
        if (_address(g) is None) != (_address(derivative) is None):
            raise TypeError("g and derivative must both be compiled, or both be Python callables")
        self.g, self.derivative = g, derivative

    def __repr__(self) -> str:
        return f"Activation({self.g!r}, {self.derivative!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        functions = self.g, self.derivative
        if _address(self.g) is None:
            return Activation, functions
        if not all(hasattr(function, "__wrapped__") for function in functions):
            raise TypeError(
                "a ctypes function is an address in this process, and cannot be pickled; use the model's save"
            )
        numba = sys.modules["numba"]  # whose lazy functions pickle, though its compiled ones do not
        return _compiled, tuple(numba.njit(vars(function)["__wrapped__"]) for function in functions)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Activation":
        return Activation(self.g, self.derivative)


def _compiled(*functions: Any) -> Activation:
    return Activation(*(sys.modules["numba"].cfunc("float64(float64)")(function.py_func) for function in functions))


def checked(name: str, activation: Any) -> str | Activation:
    if isinstance(activation, Activation):
        return activation
    if callable(activation):
        raise TypeError(f"{name} needs its derivative too: pass Activation(g, derivative)")
    if isinstance(activation, numbers.Real):
        raise TypeError(
            f"{name} must be a name such as 'linear', not {activation!r}; for a rate, pass rate={activation}"
        )
    if isinstance(activation, str) and activation in OTHER_NAMES:
        raise ValueError(f"the {name} {activation!r} is called {OTHER_NAMES[activation]!r} here")
    return _checks.choice(name, activation, BUILT_IN)


def for_core(activation: str | Activation, dtype: DType) -> "_core.Activation":
    core = layer_core(dtype)
    if isinstance(activation, str):
        return core.Activation(activation)
    if _address(activation.g) is None:
        return core.Activation("callback", activation.g, activation.derivative)
    return core.Activation("compiled", _address(activation.g), _address(activation.derivative), vars(activation).copy())


def evaluate(activation: str | Activation, h: Array) -> tuple[Array, Array]:
    """g(h) and g′(h) for a float array that is not empty, with the outputs on its last axis."""
    y, slopes = for_core(activation, h.dtype)(h.ravel(), h.shape[-1])
    return y.reshape(h.shape), slopes.reshape(h.shape)


def traits(activation: str | Activation) -> Traits:
    """A custom function's traits are measured where standardised net inputs mostly lie."""
    if isinstance(activation, str):
        return BUILT_IN[activation]
    h = np.arange(-20, 21) / 10
    with np.errstate(all="ignore"):
        y, slopes = evaluate(activation, h)
    slopes, signed = np.abs(slopes), bool(y[0] < -0.1)
    steepest = float(slopes[np.isfinite(slopes)].max(initial=0)) or 1.0
    bounded = bool(max(slopes[0], slopes[-1]) < steepest / 2)
    return Traits(steepest, bounded, float(y[20]), 0 if signed else float(np.interp(0.5, y, h)), signed)


def net_input_for(activation: str | Activation, y: Array) -> Array:
    """Net inputs at which the outputs come near `y`, and g′ has not vanished."""
    if activation in ("linear", "relu", "leaky_relu"):
        return y if activation == "linear" else np.maximum(y, 0)
    if activation in ("exp", "softmax", "softplus"):
        y = np.maximum(y, 1e-12 * y.max(initial=0) or 1e-12)
        return np.asarray(y + np.log(-np.expm1(-y)) if activation == "softplus" else np.log(y))
    if not isinstance(activation, str):
        return np.zeros_like(y)
    known = BUILT_IN[activation]  # a sigmoid
    share = np.clip((y + 1) / 2 if known.signed else y, 1e-6, 1 - 1e-6)
    return np.asarray(np.log(share / (1 - share)) / (2 if activation == "tanh" else 1))
