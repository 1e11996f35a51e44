"""Checks on settings and on whole arrays, with messages that name the cause."""

import math
import numbers
import os
import sys
from collections.abc import Collection
from typing import Any, Literal

import numpy as np

from deltarule._native._lists import from_lists
from deltarule._types import Array, DType, DTypeLike

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
BOOLS = (bool, np.bool_)
MAX_UNITS = 1 << 24  # in a hidden layer or a committee
TABLE_AXES = ("row", "column")
_KINDS = {"c": "complex numbers", "U": "text", "S": "text", "T": "text", "M": "dates", "m": "durations"}


def number(
    name: str, value: Any, *, above: float = -math.inf, at_least: float = -math.inf, below: float = math.inf
) -> float:
    """A finite real setting within bounds."""
    if isinstance(value, bool) or not isinstance(value, (float, int, numbers.Real)):  # the last alone is slow
        raise TypeError(f"{name} must be a number, not {value!r}")
    result = float(value)
    if not (above < result < below and result >= at_least):
        bounds = {"above": above, "at least": at_least, "below": below}
        wanted = " and ".join(["finite"] + [f"{word} {at:g}" for word, at in bounds.items() if math.isfinite(at)])
        raise ValueError(f"{name} must be {wanted}, not {value!r}")
    return result


def number_or_auto(name: str, value: Any, *, at_least: float) -> float | Literal["auto"]:
    if isinstance(value, str) and value != "auto":
        raise ValueError(f'{name} must be a number or "auto", not {value!r}')
    return "auto" if isinstance(value, str) else number(name, value, at_least=at_least)


def count(name: str, value: Any, *, at_least: int = 1, at_most: int = 2**62) -> int:
    """A whole-number setting."""
    if isinstance(value, bool) or not isinstance(value, (int, numbers.Integral)):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not at_least <= int(value) <= at_most:
        raise ValueError(f"{name} must be from {at_least} to {at_most}, not {value}")
    return int(value)


def optional_count(name: str, value: Any, at_most: int = 2**62) -> int | None:
    return None if value is None else count(name, value, at_most=at_most)


def seed(value: Any) -> int:
    return int.from_bytes(os.urandom(7)) if value is None else count("seed", value, at_least=0)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, BOOLS):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return str.__str__(value)  # plain text, for NumPy's strings and enumerations too


def natural_dtype(dtype: DType) -> DType:
    """The type that a model takes from data of this one."""
    return FLOAT32 if dtype.char == "f" else FLOAT64


def optional_dtype(value: DTypeLike | None, allowed: tuple[str, ...] = ("float32", "float64")) -> DType | None:
    return None if value is None else np.dtype(choice("dtype", np.dtype(value).name, allowed))


def position(index: tuple[Any, ...], axes: tuple[str, str] = TABLE_AXES) -> str:
    """Where a value stands, in words."""
    if len(index) > 2:
        return f" at {tuple(map(int, index))}"
    return "".join(f"{word} {at}" for word, at in zip((f" at {axes[0]}", f", {axes[1]}"), index, strict=False))


def numeric_array(name: str, values: Any, kinds: str = "biuf") -> Array:
    """`values` as an array of numbers, without a copy where it is one."""
    if type(values) is not np.ndarray:
        values = _as_array(name, values)
    array: Array = values
    if array.dtype.kind == "O":
        return _from_objects(name, array, kinds)
    if array.dtype.kind not in kinds:
        found = _KINDS.get(array.dtype.kind, f"values of type {array.dtype}")
        raise TypeError(f"{name} must hold {'' if 'c' in kinds else 'real '}numbers, but holds {found}")
    return array


def is_missing(value: Any) -> bool:
    """None, NaN or pandas' NA."""
    return (
        value is None or type(value).__name__ == "NAType" or (isinstance(value, float | np.floating) and value != value)
    )


def with_nan(values: Any) -> Any:
    """Lists, or arrays and frames of objects, with NaN for whatever is missing. Other values are left as they are."""
    if isinstance(values, list | tuple) and from_lists(values, sys.maxsize) is None:
        return [
            with_nan(value) if isinstance(value, list | tuple) else np.nan if is_missing(value) else value
            for value in values
        ]
    if is_pandas(values) and any(kind == np.dtype(object) for kind in _column_types(values)):
        return values.apply(with_nan if values.ndim == 2 else lambda value: np.nan if is_missing(value) else value)
    is_objects = type(values) is np.ndarray and values.dtype == object and values.ndim
    return with_nan(values.tolist()) if is_objects else values


def is_pandas(values: Any) -> bool:
    return hasattr(type(values), "iloc")


def require_unmasked(name: str, values: Any) -> None:
    is_list = isinstance(values, list | tuple)
    kinds = set(map(type, values if is_list else [values]))
    if not any(issubclass(kind, np.ndarray) and hasattr(kind, "mask") for kind in kinds):
        return
    mask = np.array([np.ma.getmaskarray(row) for row in values]) if is_list else np.ma.getmaskarray(values)
    if mask.any():
        raise ValueError(f"{name} has a masked value{position(tuple(np.argwhere(mask)[0]))}; fill or drop it")


def _column_types(data: Any) -> Any:
    for attribute in ("dtype", "type"):
        if hasattr(type(data), attribute):
            return [getattr(data, attribute)]
    return data.schema.types if hasattr(type(data), "column_names") else getattr(data, "dtypes", [])


def require_uncoded(name: str, data: Any) -> None:
    """Refuse the types of pandas, polars and Arrow that would pass for numbers once NumPy has it."""
    for kind in _column_types(data):
        word = "" if isinstance(kind, np.dtype) else str(kind).lower()
        if word.startswith(("categor", "dictionary", "enum")):
            raise TypeError(f"{name} holds categories, not numbers. Give each a column, or convert them to float")
        if word.startswith(("date", "time", "duration", "period")):
            raise TypeError(f"{name} must hold real numbers, but holds dates or times")


def _as_array(name: str, values: Any) -> Array:
    array = from_lists(values, sys.maxsize)
    # A list of float32 is left to NumPy, which keeps the type that may decide the model's.
    if array is not None and array.size and not isinstance(values[0][0] if array.ndim > 1 else values[0], np.float32):
        return array
    require_unmasked(name, values)
    require_uncoded(name, values)
    try:
        array = np.asanyarray(values.values if is_pandas(values) else values)
    except ValueError as error:
        if not isinstance(values, list | tuple):
            raise
        sizes = [len(row) if hasattr(row, "__len__") else 1 for row in values]
        odd = next(
            (f": row {i} has {n} values, row 0 has {sizes[0]}" for i, n in enumerate(sizes) if n != sizes[0]), ""
        )
        raise ValueError(f"{name} is not a rectangular array of numbers{odd}") from error
    require_unmasked(name, array)  # a lazy array shows its mask only now
    array = np.asarray(array)
    # In a list, one string turns every number into text; objects keep them apart.
    return np.array(values, object) if array.dtype.kind in "US" and isinstance(values, list | tuple) else array


def _from_objects(name: str, array: Array, kinds: str) -> Array:
    types = set(map(type, array.flat))
    complex_types = {kind for kind in types if issubclass(kind, complex | np.complexfloating)}
    refused = {kind for kind in types if not issubclass(kind, numbers.Number | np.bool_)} | (types & {np.timedelta64})
    if "c" not in kinds:
        refused |= complex_types
    if refused:
        index, value = next(item for item in np.ndenumerate(array) if type(item[1]) in refused)
        found = f"the text {value!r:.40}" if isinstance(value, str | bytes) else f"{value!r:.60}"
        raise TypeError(f"{name} must hold real numbers, but holds {found}{position(index)}")
    try:
        return array.astype(np.complex128 if complex_types else np.float64)
    except OverflowError as error:
        raise ValueError(f"{name} holds an integer too large for float64") from error


def cast(array: Array, dtype: DType) -> Array:
    """An aligned, contiguous array of `dtype`; values beyond its range become infinite."""
    if array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned:
        return array
    with np.errstate(all="ignore"):
        return array.astype(dtype, order="C")


def bad_value(
    name: str, value: Any, index: tuple[Any, ...], dtype: DType, axes: tuple[str, str] = TABLE_AXES
) -> ValueError:
    found = f"{value:g}, too large for {dtype}," if np.isfinite(value) else "NaN" if np.isnan(value) else "infinity"
    return ValueError(f"{name} holds {found}{position(index, axes)}")


def finite_array(name: str, values: Any, dtype: DType = FLOAT64, axes: tuple[str, str] = TABLE_AXES) -> Array:
    """A checked copy of `values`."""
    array = numeric_array(name, values, "biufc" if dtype.kind == "c" else "biuf")
    result = cast(array, dtype)
    if not np.isfinite(result).all():
        index = tuple(np.argwhere(~np.isfinite(result))[0])
        raise bad_value(name, array[index], index, dtype, axes)
    return result.copy() if result is array else result


def same_shape(name: str, values: Array, present: Array) -> Array:
    """Values that are to replace the `present` ones."""
    if values.shape != present.shape:
        raise ValueError(f"{name} must keep the shape {present.shape}, not {values.shape}")
    return values


def saved_array(
    saved: dict[str, Array], name: str, shape: tuple[int, ...], dtype: DType, takes_gaps: bool = False
) -> Array:
    """An array from a saved state, which must be exactly what the model's settings imply."""
    array = saved[name]
    if array.shape != shape or array.dtype.newbyteorder("=") != dtype:
        raise ValueError(f"{name} is {array.dtype} of shape {array.shape}, not {dtype} of shape {shape}")
    is_finite = np.isfinite([array.min(initial=0), array.max(initial=0)]).all()  # which takes no memory
    return array if is_finite or (takes_gaps and not np.isinf(array).any()) else finite_array(name, array, dtype)


def saved_indices(saved: dict[str, Array], name: str, limit: int) -> Array:
    """Whole numbers from a saved state, each of which must lie below `limit`."""
    array = saved[name]
    if array.ndim != 1 or array.dtype.kind not in "iu" or ((array < 0) | (array >= limit)).any():
        raise ValueError(f"{name} must be a list of whole numbers from 0 to {limit - 1}")
    return array


def read_only(array: Array) -> Array:
    view = array.view()
    view.setflags(write=False)
    return view
