"""pandas' DataFrames as tables."""

from functools import lru_cache
from typing import Any

import numpy as np

from deltarule import _checks
from deltarule._checks import FLOAT32, FLOAT64
from deltarule._native._lists import from_lists
from deltarule._tables import CHUNK_VALUES, Rows, Table
from deltarule._types import Array, DType

FEW_CELLS = 2048  # that pandas converts in less time than it takes to ask about their types


class Frame(Table):
    """A frame with one array behind it, or so small that a copy costs nothing."""

    def __init__(self, name: str, frame: Any, data: Any) -> None:
        super().__init__(name, data)
        self.frame = frame

    @property
    def natural_dtype(self) -> DType:
        return FLOAT32 if all(dtype == FLOAT32 for dtype in self.frame.dtypes) else FLOAT64


class ColumnFrame(Frame):
    """A frame whose columns lie apart, and may differ in type."""

    def __init__(self, name: str, frame: Any) -> None:
        super().__init__(name, frame, frame)
        self.columns = [self._column(label, column.values) for label, column in frame.items()]

    def _column(self, label: Any, values: Any) -> Array:
        if values.dtype.kind not in "biuf":
            return _checks.numeric_array(f"column {label!r} of {self.name}", values)
        # Anything but an array is one of pandas' nullable types.
        return values if isinstance(values, np.ndarray) else np.asarray(values.to_numpy(FLOAT64, na_value=np.nan))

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


def frame_table(name: str, frame: Any) -> Table:
    n_rows, n_columns = frame.shape
    if n_rows * n_columns <= FEW_CELLS:
        values = frame.values
        if values.dtype.kind == "O":  # as numbers beside bools give
            values = from_lists(values.tolist(), FEW_CELLS)
        numeric = values is not None and values.dtype.kind in "biuf"
        return Frame(name, frame, values) if numeric else ColumnFrame(name, frame)
    # pandas gives a view only of a frame held in one block, and then of its first row alike.
    first = frame.iloc[:1]
    values = first.values
    if values.dtype.kind in "biuf" and (
        n_rows * n_columns <= CHUNK_VALUES or np.may_share_memory(values, first.values)
    ):
        return Frame(name, frame, frame.values)
    return ColumnFrame(name, frame)
