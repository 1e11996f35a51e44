"""SciPy's sparse matrices as tables. Nothing reads through an index array before it is checked."""

import copy
from typing import Any, NamedTuple

import numpy as np

from deltarule import _checks
from deltarule._checks import FLOAT64
from deltarule._data.tables import MAX_COLUMNS, Rows, Table, entry_places
from deltarule._native import _csr
from deltarule._types import Array, DType

_INT32, _INTP = np.dtype(np.int32), np.dtype(np.intp)


def _corrupt(name: str, fault: str) -> ValueError:
    return ValueError(f"{name} is a corrupt sparse matrix: {fault}")


def _within(indices: Array, limit: int) -> bool:
    return indices.dtype.kind in "iu" and (not indices.size or bool(indices.min() >= 0 and indices.max() < limit))


def _compressed_indices(name: str, matrix: Any, n_lines: int, length: int) -> tuple[Array, Array, bool]:
    """The checked indices and offsets of CSR, CSC or BSR, and whether a line holds an index twice."""
    indices, starts = matrix.indices, matrix.indptr
    if starts.shape != (n_lines + 1,) or starts.dtype.kind not in "iu" or indices.shape != matrix.data.shape[:1]:
        raise _corrupt(name, "its indptr, indices and data do not fit its shape")
    starts = _checks.cast(starts, _INTP)
    if not _csr.offsets_are_valid(starts, len(indices)):
        raise _corrupt(name, "its indptr must rise from 0 to the number of entries")
    if length > MAX_COLUMNS:
        raise ValueError(f"{name} is too large: a sparse matrix may have up to {MAX_COLUMNS} columns")
    indices = indices[: starts[-1]]
    in_range, repeats = indices.dtype == _INT32 or _within(indices, length), False
    if in_range and len(indices):
        indices = _checks.cast(indices, _INT32)
        in_range, repeats = _csr.inspect_columns(indices, starts, length)
    if not in_range:
        raise _corrupt(name, f"its indices must lie from 0 to {length - 1}")
    return indices, starts, repeats


def _to_csr(name: str, matrix: Any) -> Any:
    n_rows, n_columns = matrix.shape
    if matrix.format == "csc":
        _compressed_indices(name, matrix, n_columns, n_rows)
    elif matrix.format == "bsr":
        _compressed_indices(name, matrix, n_rows // matrix.blocksize[0], n_columns // matrix.blocksize[1])
    elif matrix.format == "coo":
        same_length = matrix.row.shape == matrix.col.shape == matrix.data.shape
        if not (same_length and _within(matrix.row, n_rows) and _within(matrix.col, n_columns)):
            raise _corrupt(name, "its row and col do not fit its data and shape")
    return matrix.tocsr()


class Entries(NamedTuple):
    """As much of a sparse matrix as products with a vector need."""

    values: Array
    rows: Array
    columns: Array
    shape: tuple[int, int]

    @property
    def T(self) -> "Entries":
        return Entries(self.values, self.columns, self.rows, self.shape[::-1])

    def __matmul__(self, vector: Array) -> Array:
        return np.bincount(self.rows, self.values * vector[self.columns], self.shape[0])


class SparseTable(Table):
    """A sparse matrix in CSR form, with no entry twice."""

    sparse = True

    def __init__(self, name: str, matrix: Any) -> None:
        if matrix.ndim != 2:
            raise ValueError(f"{name} must be 2-D, with one row per sample, but has shape {matrix.shape}")
        matrix = _to_csr(name, matrix)
        _checks.numeric_array(name, matrix.data)
        self.columns, self.starts, repeats = _compressed_indices(name, matrix, *matrix.shape)
        if repeats:  # they would add up rightly in the sums, but not in a row's length
            matrix = copy.deepcopy(matrix)
            matrix.has_sorted_indices = matrix.has_canonical_format = False
            matrix.sum_duplicates()
            self.columns, self.starts, _ = _compressed_indices(name, matrix, *matrix.shape)
        super().__init__(name, matrix)
        self.given: Array = matrix.data[: len(self.columns)]
        self.values = self.given  # in the type that the core last read

    @property
    def row_entries(self) -> int:
        return len(self.values) // max(1, self.n_rows) + 1

    def is_ready(self, dtype: DType, by_column: bool = False) -> bool:
        return True

    def entries(self, rows: Rows, dtype: DType) -> tuple[Array, Array, Array]:
        first, sizes = self.starts[:-1][rows], self.starts[1:][rows] - self.starts[:-1][rows]
        if isinstance(rows, slice):
            places: Rows = slice(self.starts[rows.start], self.starts[rows.start + len(sizes)])
        else:
            places = entry_places(first, sizes)
        return _checks.cast(self.values[places], dtype), self.columns[places], sizes

    def dense(self, rows: Rows, dtype: DType = FLOAT64) -> Array:
        values, columns, sizes = self.entries(rows, dtype)
        chunk = np.zeros((len(sizes), self.n_columns), dtype)
        chunk[np.repeat(np.arange(len(sizes)), sizes), columns] = values
        return chunk

    @staticmethod
    def of_entries(name: str, values: Array, columns: Array, starts: Array, n_columns: int) -> "SparseTable":
        """A table without a SciPy matrix behind it."""
        table = SparseTable.__new__(SparseTable)
        table._hold(name, values, columns, starts, n_columns)
        return table

    def _hold(self, name: str, values: Array, columns: Array, starts: Array, n_columns: int) -> None:
        Table.__init__(self, name, np.broadcast_to(values.dtype.type(0), (len(starts) - 1, n_columns)))
        self.values = self.given = values
        self.columns, self.starts = _checks.cast(columns, _INT32), _checks.cast(starts, _INTP)

    @staticmethod
    def of_dense(table: Table) -> "SparseTable":
        values, columns, sizes = map(
            np.concatenate, zip(*(table.entries(rows, FLOAT64) for rows in table.chunks()), strict=True)
        )
        return SparseTable.of_entries(table.name, values, columns, np.append(0, sizes.cumsum()), table.n_columns)

    def take(self, rows: Array) -> "SparseTable":
        values, columns, sizes = self.entries(rows, FLOAT64)
        return self.of_entries(self.name, values, columns, np.append(0, sizes.cumsum()), self.n_columns)

    def of_columns(self, columns: Array) -> "SparseTable":
        """Only these columns, in this order."""
        places = np.full(self.n_columns, -1, _INT32)
        places[columns] = np.arange(len(columns))
        places = places[self.columns]
        kept = np.flatnonzero(places >= 0)
        return self.of_entries(
            self.name, self.values[kept], places[kept], np.searchsorted(kept, self.starts), len(columns)
        )

    def without_empty_columns(self) -> tuple["SparseTable", Array]:
        """The columns that have entries, or else the first, and their numbers."""
        places = np.zeros(self.n_columns, _INT32)
        places[self.columns if len(self.columns) else 0] = 1
        used = np.flatnonzero(places).astype(_INT32)
        places[used] = np.arange(len(used))
        return self.of_entries(self.name, self.values, places[self.columns], self.starts, len(used)), used

    def for_core(self, rows: Rows, dtype: DType, by_column: bool = False) -> tuple[Any, Array | None]:
        if not len(self.values):  # the core needs addresses, though it will read nothing there
            values, columns = np.zeros(1, dtype), np.zeros(1, _INT32)
        else:
            self.values = _checks.cast(self.values, dtype)
            values, columns = self.values, self.columns
        if isinstance(rows, slice):
            return (values, columns, self.starts[rows.start : rows.stop + 1]), None
        return (values, columns, self.starts), rows

    def in_order(self) -> Table:
        """Entries that came from no matrix keep their own order."""
        is_ready = getattr(self.data, "has_sorted_indices", True)
        return self if is_ready else SparseTable(self.name, self.data.sorted_indices())

    def stored(self, rows: slice) -> Array:
        return np.asarray(self.values[self.starts[rows.start] : self.starts[rows.stop]])

    def matrix(self, rows: slice) -> Any:
        values, columns, sizes = self.entries(rows, FLOAT64)
        return Entries(values, np.repeat(np.arange(len(sizes)), sizes), columns, (len(sizes), self.n_columns))

    def squared_lengths(self, rows: slice) -> Array:
        chunk = self.matrix(rows)
        return np.asarray(np.bincount(chunk.rows, chunk.values**2, chunk.shape[0]))

    def require_finite(self, dtype: DType) -> None:
        finite = self._are_valid(_checks.cast(self.values, dtype))
        if not finite.all():
            entry = int(finite.argmin())
            row = np.searchsorted(self.starts, entry, "right") - 1
            raise self._bad_value(self.given[entry], row, self.columns[entry], dtype)


class DensifiedTable(SparseTable):
    """A sparse matrix read as dense rows, a chunk at a time: for one that is nearly full, or must be centred."""

    sparse = False
    for_core = Table.for_core

    def __init__(self, table: Table) -> None:
        vars(self).update(vars(table))

    @property
    def row_entries(self) -> int:
        return self.n_columns

    def is_ready(self, dtype: DType, by_column: bool = False) -> bool:
        return False
