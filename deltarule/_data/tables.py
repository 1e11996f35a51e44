"""A table of samples, from which the core takes a chunk of rows at a time."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from deltarule import _checks
from deltarule._checks import FLOAT64
from deltarule._native._columns import TYPES, Columns
from deltarule._types import Array, DType

CHUNK_VALUES = 1 << 17  # converted at a time: about what the second-level cache holds
FEW_ROWS = 64  # that do not repay looking at each column
MAX_COLUMNS = 2**31 - 1

Rows = slice | Array


def count_of(rows: Rows) -> int:
    return int(rows.stop - rows.start) if isinstance(rows, slice) else len(rows)


def spans(n_rows: int, size: int) -> Iterator[slice]:
    for first in range(0, n_rows, size):
        yield slice(first, min(first + size, n_rows))


def entry_places(first: Array, sizes: Array) -> Array:
    """first, first + 1, … for each of some ragged rows in turn."""
    return np.asarray(np.arange(sizes.sum()) + np.repeat(first - (sizes.cumsum() - sizes), sizes))


class Table:
    """A dense array of any layout and real type."""

    sparse = False
    flat = False  # whether the user gave it as 1-D
    labels: list[str] | None = None
    fields: tuple[str, ...] = ()  # of named tuples, which may hold only some of the labels
    takes_gaps = False  # whether NaN means "missing"
    gap_hint = ""  # otherwise, what to add to the error

    def __init__(self, name: str, data: Any) -> None:
        self.name, self.data = name, data
        self.n_rows: int = data.shape[0]
        self.n_columns: int = data.shape[1]
        self.contiguous: bool = type(data) is np.ndarray and data.flags.c_contiguous and data.flags.aligned

    @property
    def natural_dtype(self) -> DType:
        return _checks.natural_dtype(self.data.dtype)

    @property
    def row_entries(self) -> int:
        """The values stored per row, on average."""
        return self.n_columns

    def is_ready(self, dtype: DType, by_column: bool = False) -> bool:
        """Whether the core can read it where it lies: by rows, or if allowed `by_column`."""
        data = self.data
        if self.contiguous or data.dtype != dtype or not data.flags.aligned:
            return self.contiguous and data.dtype == dtype
        down, across = data.strides
        return bool(
            across == dtype.itemsize or self.n_columns == 1 or (by_column and down == dtype.itemsize and across)
        )

    def is_contiguous(self, dtype: DType) -> bool:
        return self.contiguous and self.data.dtype == dtype

    def dense(self, rows: Rows, dtype: DType = FLOAT64) -> Array:
        """Some rows as a contiguous array, which may be a view of the user's."""
        if self.contiguous:
            return _checks.cast(self.data[rows] if isinstance(rows, slice) else self.data.take(rows, axis=0), dtype)
        if isinstance(rows, slice) or len(rows) < FEW_ROWS or self._gatherer is None:
            return _checks.cast(self._select(rows, dtype), dtype)
        chunk = np.empty((len(rows), self.n_columns), dtype)
        self._gatherer.gather(rows.astype(np.intp, copy=False), chunk)
        return chunk

    def _select(self, rows: Rows, dtype: DType) -> Array:
        """Some rows, in whatever layout and type NumPy makes quickest."""
        return np.asarray(self.data[rows])

    def _column_arrays(self) -> list[Array]:
        return list(self.data.T)

    @cached_property
    def _gatherer(self) -> Columns | None:
        """None for the rare types that only NumPy converts."""
        columns = [column.view(np.uint8) if column.dtype == bool else column for column in self._column_arrays()]
        return Columns(columns) if all(column.flags.aligned and column.dtype in TYPES for column in columns) else None

    def entries(self, rows: Rows, dtype: DType) -> tuple[Array, Array, Array]:
        """The values of some rows that are not zero, their columns, and how many each row has."""
        chunk = self.dense(rows, dtype)
        places, bounds = np.flatnonzero(chunk != 0), np.arange(len(chunk) + 1) * self.n_columns
        sizes = np.diff(np.searchsorted(places, bounds))
        return chunk.take(places), (places - np.repeat(bounds[:-1], sizes)).astype(np.int32), sizes

    def take(self, rows: Array) -> "Table":
        return Table(self.name, self.dense(rows))

    def first_row(self) -> Array:
        return np.asarray(self.data[0] if type(self.data) is np.ndarray else self.dense(slice(0, 1))[0])

    def for_core(self, rows: Rows, dtype: DType, by_column: bool = False) -> tuple[Any, Array | None]:
        """Some rows as the core reads them: their storage, and their order within it. Only a slice goes `by_column`."""
        if not self.is_ready(dtype, by_column):
            return self.dense(rows, dtype), None
        return (self.data[rows], None) if isinstance(rows, slice) else (self.data, rows)

    def in_order(self) -> "Table":
        """With each row's entries stored from left to right."""
        return self

    def chunks(self, *, dense: bool = False) -> Iterator[slice]:
        """Runs of rows that fit the cache as they are stored, or once they are made `dense`."""
        return spans(self.n_rows, max(1, CHUNK_VALUES // max(1, self.n_columns if dense else self.row_entries)))

    def stored(self, rows: slice) -> Array:
        """The values that some rows store, in any order and type."""
        return self._select(rows, FLOAT64)

    def matrix(self, rows: slice) -> Any:
        """Some rows in float64, for use with `@`."""
        return self.dense(rows)

    def squared_lengths(self, rows: slice) -> Array:
        chunk = self.dense(rows)
        return np.asarray(np.einsum("ij,ij->i", chunk, chunk))

    def longest_row(self) -> tuple[int, float]:
        """Its number and its squared length."""
        longest = 0, 0.0
        with np.errstate(all="ignore"):
            for rows in self.chunks():
                lengths = self.squared_lengths(rows)
                if lengths.max() > longest[1]:
                    longest = rows.start + int(lengths.argmax()), float(lengths.max())
        return longest

    def require_finite(self, dtype: DType) -> None:
        for rows in self.chunks():
            finite = self._are_valid(self.dense(rows, dtype))
            if not finite.all():
                row, column = np.argwhere(~finite)[0]
                raise self._bad_value(self.dense(rows)[row, column], rows.start + row, column, dtype)

    def _are_valid(self, values: Array) -> Array:
        return np.asarray(~np.isinf(values) if self.takes_gaps else np.isfinite(values))

    def _bad_value(self, value: Any, row: Any, column: Any, dtype: DType) -> ValueError:
        where = f"{column} ({self.labels[column]!r})" if self.labels else column
        error = _checks.bad_value(self.name, value, (row,) if self.flat else (row, where), dtype)
        return ValueError(f"{error} ({self.gap_hint})") if self.gap_hint and np.isnan(value) else error
