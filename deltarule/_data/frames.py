"""The frames and columns of pandas, polars and Arrow, behind one interface, and as tables."""

import math
import sys
from functools import lru_cache
from typing import Any

import numpy as np

from deltarule import _checks
from deltarule._checks import FLOAT32, FLOAT64
from deltarule._data.tables import CHUNK_VALUES, Rows, Table
from deltarule._types import Array, DType

FEW_CELLS = 2048  # that pandas converts in less time than it takes to pick a row


def unwrapped(data: Any) -> Any:
    """Other things with labels become pandas' own, and an Arrow table loses the index that pandas stored in it."""
    kind = type(data)
    if hasattr(kind, "coords") and data.ndim in (1, 2):  # xarray's
        return data.to_pandas() if data.dims[-1] in data.coords else data.values
    if kind in (list, tuple) and data and _checks.is_pandas(data[0]) and data[0].ndim == 1:
        if not all(_checks.is_pandas(row) and row.index.equals(data[0].index) for row in data):
            raise ValueError("these rows do not all have the same labels in the same order")
        return sys.modules["pandas"].DataFrame(list(data)).reset_index(drop=True)
    if hasattr(kind, "column_names") and (stored := data.schema.pandas_metadata):
        return data.select([at for at, name in enumerate(data.column_names) if name not in stored["index_columns"]])
    return data


def is_frame(data: Any) -> bool:
    if _checks.is_pandas(data):
        return bool(data.ndim == 2)
    return hasattr(type(data), "get_columns") or hasattr(type(data), "column_names")


def is_column(data: Any) -> bool:
    if _checks.is_pandas(data):
        return bool(data.ndim == 1)
    return type(data).__module__.partition(".")[0] in ("polars", "pyarrow") and not is_frame(data)


def column_names(frame: Any) -> list[Any]:
    return list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)


def columns_of(frame: Any) -> list[Any]:
    if _checks.is_pandas(frame):
        return [column for _, column in frame.items()]
    return list(frame.get_columns() if hasattr(frame, "get_columns") else frame.columns)


def cells(column: Any, rows: slice) -> list[Any]:
    """Python's own values, with None for any that is missing."""
    if not _checks.is_pandas(column):
        values = column[rows].to_pylist() if hasattr(column, "to_pylist") else column[rows].to_list()
        return [None if isinstance(value, float) and math.isnan(value) else value for value in values]
    values, missing = column.iloc[rows].tolist(), column.iloc[rows].isna()
    for row in np.flatnonzero(missing):
        values[row] = None
    return list(values)


def _numbers(name: str, column: Any) -> Array:
    values = column.values if _checks.is_pandas(column) else column
    if isinstance(values, np.ndarray) or not _checks.is_pandas(column) or values.dtype.kind not in "biuf":
        return _checks.numeric_array(name, values)
    single = values.dtype.kind == "f" and getattr(values.dtype, "itemsize", 8) == 4
    return np.asarray(values.to_numpy(FLOAT32 if single else FLOAT64, na_value=np.nan))  # a nullable type


class ColumnFrame(Table):
    """A frame whose columns lie apart, and may differ in type."""

    def __init__(self, name: str, frame: Any) -> None:
        super().__init__(name, frame)
        named = zip(column_names(frame), columns_of(frame), strict=True)
        self.columns = [_numbers(f"column {label!r} of {name}", column) for label, column in named]

    @property
    def natural_dtype(self) -> DType:
        return FLOAT32 if all(column.dtype == FLOAT32 for column in self.columns) else FLOAT64

    def is_ready(self, dtype: DType, by_column: bool = False) -> bool:
        return False

    def dense(self, rows: Rows, dtype: DType = FLOAT64) -> Array:
        return super().dense(np.arange(*rows.indices(self.n_rows)) if isinstance(rows, slice) else rows, dtype)

    def _column_arrays(self) -> list[Array]:
        return self.columns

    def _select(self, rows: Rows, dtype: DType) -> Array:
        with np.errstate(all="ignore"):
            return np.array([column[rows] for column in self.columns], dtype).T

    def for_core(self, rows: Rows, dtype: DType, by_column: bool = False) -> tuple[Any, Array | None]:
        return self._select(rows, dtype) if by_column else self.dense(rows, dtype), None


@lru_cache(4)
def _numerals(start: int, stop: int, step: int) -> list[str]:
    return list(map(str, range(start, stop, step)))


def labels_of(index: Any) -> list[str]:
    """Not to be changed: those of pandas' default index are shared."""
    return _numerals(index.start, index.stop, index.step) if hasattr(index, "step") else list(map(str, index.tolist()))


class RowReader:
    """The rows of a frame share an index, whose labels take pandas longer to list than a row takes to learn."""

    known: tuple[Any, list[str]] = None, []

    def values(self, row: Any, labels: list[str] | None) -> Any:
        """Those of a Series that has these labels. Anything else is left as it is."""
        if labels is None or not _checks.is_pandas(row) or row.ndim != 1:
            return row
        if not row.index.is_(self.known[0]):
            self.known = row.index, labels_of(row.index)
        return row.values if self.known[1] == labels else row


def _pandas_table(name: str, frame: Any) -> Table | None:
    """One array where pandas has it, or where a copy is small and exact."""
    size = math.prod(frame.shape)
    # pandas gives a view only of a frame held in one block, and then of its first row alike.
    probe = frame if size <= FEW_CELLS else frame.iloc[:1]
    with np.errstate(invalid="ignore"):  # missing categories among integers become garbage
        values = probe.values
        if values.dtype.kind in "biuf" and np.may_share_memory(values, probe.values):
            whole = values if probe is frame else frame.values
            if whole.dtype == values.dtype:
                return Table(name, whole)
    if size <= CHUNK_VALUES and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes):
        single = values.dtype == FLOAT32 and all(dtype == FLOAT32 for dtype in frame.dtypes)
        dtype = FLOAT32 if single else FLOAT64
        return Table(name, values if probe is frame and values.dtype == dtype else frame.to_numpy(dtype))
    return None


def frame_table(name: str, frame: Any) -> Table:
    is_pandas = _checks.is_pandas(frame)
    table = (_pandas_table(name, frame) if is_pandas else None) or ColumnFrame(name, frame)
    table.labels = labels_of(frame.columns) if is_pandas else column_names(frame)
    return table
