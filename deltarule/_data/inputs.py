"""Turns users' data, in whatever form, into checked tables."""

from typing import Any

import numpy as np

from deltarule import _checks
from deltarule._data import axes
from deltarule._data.frames import frame_table, is_frame, labels_of, unwrapped
from deltarule._data.records import as_records
from deltarule._data.sparse import SparseTable
from deltarule._data.tables import MAX_COLUMNS, Table
from deltarule._types import Array, ArrayLike


def as_table(name: str, data: Any, *, flat_is: str | None = None) -> Table:
    """Check the type and shape of `data`. 1-D data are a "row", a "column", or by default an error."""
    if hasattr(data, "__next__"):
        raise TypeError(f"{name} is an iterator; pass a list, or give `step` one sample at a time")
    if as_records(data) is not None:
        raise TypeError(f"{name} is or holds a dict. Only the inputs of a DeltaRule may be dicts")
    if type(data) is np.ndarray:
        table = _array_table(name, data, flat_is)
    elif isinstance(data, Table):
        table = data
    elif is_frame(data := unwrapped(data)):
        table = frame_table(name, data)
    elif _checks.is_pandas(data):
        table = _array_table(name, data, flat_is)
        table.labels = labels_of(data.index) if flat_is == "row" else None
    elif hasattr(data, "tocsr"):
        table = SparseTable(name, data.reshape(_flat_shape(name, flat_is)) if data.ndim == 1 else data)
        table.flat = data.ndim == 1
    else:
        table = _array_table(name, data, flat_is)
        if hasattr(data, "columns"):  # another library's frame
            table.labels = list(map(str, data.columns))
        elif fields := getattr(data[0] if isinstance(data, list) and not table.flat else data, "_fields", None):
            table.fields = fields if flat_is == "row" or not table.flat else ()
            table.labels = list(fields) if table.fields and not any(map(_is_position, fields)) else None
    if not 0 < table.n_columns <= MAX_COLUMNS and table is not data:
        raise ValueError(f"{name} must have from 1 to {MAX_COLUMNS} columns, but has {table.n_columns}")
    return table


def _is_position(field: str) -> bool:
    """pandas names a tuple's field by its position where the label is no identifier."""
    return field.startswith("_")


def _array_table(name: str, data: Any, flat_is: str | None) -> Table:
    array = _checks.numeric_array(name, data)
    if array.ndim == 2:
        return Table(name, array)
    if array.ndim != 1:
        raise ValueError(f"{name} must be 2-D, with one row per sample, but has shape {array.shape}")
    table = Table(name, array[None] if _flat_shape(name, flat_is)[0] == 1 else array[:, None])
    table.flat = True
    return table


def _flat_shape(name: str, flat_is: str | None) -> tuple[int, int]:
    if flat_is is None:
        raise ValueError(
            f"{name} must be 2-D, with one row per sample. Use {name}.reshape(-1, 1) for samples of one input, "
            f"or {name}.reshape(1, -1) for one sample."
        )
    return (1, -1) if flat_is == "row" else (-1, 1)


def sample_weights(values: ArrayLike, n_samples: int) -> Array:
    weights = _checks.finite_array("sample_weight", values)
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight must have shape ({n_samples},), one weight per sample, not {weights.shape}")
    if weights.min(initial=0) < 0:
        raise ValueError(f"sample_weight is negative at row {weights.argmin()}")
    return weights


def require_columns(table: Table, count: int, labels: list[str] | None, what: str) -> None:
    """Check that a table has the columns that a model learned from."""
    given = table.labels
    if labels and len(table.fields) == len(labels):
        given = [label if _is_position(field) else field for field, label in zip(table.fields, labels, strict=True)]
    axes.require_same(f"the columns of {table.name}", given, labels)
    if table.n_columns != count:
        hint = f"; for samples of one input use {table.name}.reshape(-1, 1)" if table.flat and what == "inputs" else ""
        raise ValueError(f"{table.name} has {table.n_columns} columns, but the model has {count} {what}{hint}")
