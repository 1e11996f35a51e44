"""The arguments of the gated delta rule, checked and in one type."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from deltarule import _checks
from deltarule._checks import FLOAT32, FLOAT64
from deltarule._native import gated_core
from deltarule._types import Array, DType


class Inputs(NamedTuple):
    q: Array
    k: Array
    v: Array
    g: Array | None
    beta: Array | None
    initial_state: Array | None


def readable(array: Array, dtype: DType) -> Array:
    """The core takes any strides, but no other type."""
    return array if array.dtype == dtype and array.flags.aligned else _checks.cast(array, dtype)


def _starts(cu_seqlens: Any, shape: tuple[int, ...]) -> Array:
    starts = _checks.numeric_array("cu_seqlens", cu_seqlens)
    if shape[0] != 1:
        raise ValueError(f"with cu_seqlens, the sequences are packed into a batch of 1, but q has {shape[0]}")
    is_list = starts.ndim == 1 and len(starts) > 0 and (starts.dtype.kind in "iu" or not (starts % 1).any())
    if not (is_list and starts[0] == 0 and starts[-1] == shape[1] and (starts[:-1] <= starts[1:]).all()):
        raise ValueError(f"cu_seqlens must be whole numbers that rise from 0 to the {shape[1]} tokens, not {starts}")
    return starts.astype(np.intp)


def _optional(name: str, values: Any, dtype: DType, axes: str, *shapes: tuple[int, ...]) -> Array | None:
    if values is None:
        return None
    array = _checks.numeric_array(name, values)
    if array.shape not in shapes:
        raise ValueError(f"{name} must have shape {' or '.join(map(str, shapes))}, ({axes}), not {array.shape}")
    return readable(array, dtype)


def checked(given: Sequence[Any], cu_seqlens: Any) -> tuple[Inputs, Array | None, tuple[int, ...]]:
    """The inputs, where any packed sequences start, and the state's shape."""
    q, k, v, g, beta, state = given
    q, k, v = _checks.numeric_array("q", q), _checks.numeric_array("k", k), _checks.numeric_array("v", v)
    if q.ndim != 4 or not (q.shape[2] and q.shape[3]):
        raise ValueError(f"q must have shape (batch, time, key heads, K), with heads and K, not {q.shape}")
    if k.shape != q.shape:
        raise ValueError(f"k must have the shape of q, {q.shape}, not {k.shape}")
    if v.ndim != 4 or v.shape[:2] != q.shape[:2] or not (v.shape[2] and v.shape[3]) or v.shape[2] % q.shape[2]:
        raise ValueError(
            f"v must have shape (batch, time, value heads, V), with the batch and time of q, {q.shape[:2]}, "
            f"and a multiple of its {q.shape[2]} heads, not {v.shape}"
        )
    dtype = FLOAT32 if q.dtype.char in "ef" and k.dtype.char in "ef" and v.dtype.char in "ef" else FLOAT64
    starts = None if cu_seqlens is None else _starts(cu_seqlens, q.shape)
    tokens, shape = v.shape[:3], (len(q) if starts is None else len(starts) - 1, v.shape[2], q.shape[3], v.shape[3])
    g = _optional("g", g, dtype, "batch, time, value heads, and perhaps K", tokens, (*tokens, q.shape[3]))
    beta = _optional("beta", beta, dtype, "batch, time, value heads", tokens)
    state = _optional("initial_state", state, dtype, "sequences, value heads, K, V", shape)
    state = None if state is None else _checks.cast(state, dtype)
    return Inputs(readable(q, dtype), readable(k, dtype), readable(v, dtype), g, beta, state), starts, shape


def fault(inputs: Inputs) -> ValueError:
    """Why the core met a value that is not finite."""
    largest_gate = gated_core(inputs.q.dtype).LARGEST_GATE
    for name, array in inputs._asdict().items():
        if array is not None and not (valid := array <= largest_gate if name == "g" else np.isfinite(array)).all():
            index = np.unravel_index(valid.argmin(), array.shape)
            if np.isfinite(array[index]):
                return ValueError(f"g holds {array[index]:g}{_checks.position(index)}; it is the logarithm of a gate")
            return _checks.bad_value(name, array[index], index, array.dtype)
    return ValueError(
        f"the state or the output overflowed {inputs.q.dtype}. They grow where g > 0, or where "
        "beta · ‖k‖² is not from 0 to 2: normalise k, or pass use_qk_l2norm_in_kernel=True"
    )
