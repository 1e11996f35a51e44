"""pandas' DataFrames as tables."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from deltarule import _checks
from deltarule._checks import FLOAT32, FLOAT64
from deltarule._tables import CHUNK_VALUES, Rows, Table
from deltarule._types import Array, DType

FEW_CELLS = 2048  # that pandas converts in less time than it takes to ask about their types


class ColumnFrame(Table):
    """A frame whose columns lie apart, and may differ in type."""

    def __init__(self, name: str, frame: Any) -> None:
        super().__init__(name, frame)
        self.columns = [self._column(label, column.values) for label, column in frame.items()]

    @property
    def natural_dtype(self) -> DType:
        return FLOAT32 if all(column.dtype == FLOAT32 for column in self.columns) else FLOAT64

    def _column(self, label: Any, values: Any) -> Array:
        if values.dtype.kind not in "biuf":
            return _checks.numeric_array(f"column {label!r} of {self.name}", values)
        if isinstance(values, np.ndarray):
            return values
        single = values.dtype.kind == "f" and getattr(values.dtype, "itemsize", 8) == 4
        return np.asarray(values.to_numpy(FLOAT32 if single else FLOAT64, na_value=np.nan))  # a nullable type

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
    """One array where pandas has it, or where a copy is small and exact; otherwise the columns."""
    size = math.prod(frame.shape)
    # pandas gives a view only of a frame held in one block, and then of its first row alike.
    probe = frame if size <= FEW_CELLS else frame.iloc[:1]
    with np.errstate(invalid="ignore"):  # missing categories among integers become garbage
        values = probe.values
        if (size <= CHUNK_VALUES and values.dtype == FLOAT64) or (
            values.dtype.kind in "biuf" and np.may_share_memory(values, probe.values)
        ):
            whole = values if probe is frame else frame.values
            if whole.dtype == values.dtype:
                return Table(name, whole)
    if size <= CHUNK_VALUES and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes):
        single = values.dtype == FLOAT32 and all(dtype == FLOAT32 for dtype in frame.dtypes)
        return Table(name, frame.to_numpy(FLOAT32 if single else FLOAT64))
    return ColumnFrame(name, frame)
