"""A stream's first samples. Nothing can tell a glitch among them yet, so they are kept and learned again."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from deltarule import _checks
from deltarule._checks import FLOAT64, saved_array, saved_indices
from deltarule._layers.dataset import Dataset
from deltarule._native import layer_core
from deltarule._types import Array, DType

if TYPE_CHECKING:
    from deltarule._native import _layers as _core

MAX_ENTRIES = 1 << 22  # an opening ends early rather than hold more


class Start(NamedTuple):
    """The layer from before the opening."""

    weights: Array
    bias: Array

    @classmethod
    def restore(cls, arrays: dict[str, Array], shape: tuple[int, int], dtype: DType) -> "Start":
        return cls(
            saved_array(arrays, "start.weights", shape, dtype), saved_array(arrays, "start.bias", shape[:1], dtype)
        )


class Opening(NamedTuple):
    """Rows as in CSR, with their targets and weights."""

    values: Array
    columns: Array
    starts: Array
    targets: Array
    weights: Array

    @classmethod
    def empty(cls, n_outputs: int, dtype: DType) -> "Opening":
        nothing = np.zeros(0, dtype)
        return cls(nothing, np.zeros(0, np.int32), np.zeros(1, np.intp), np.zeros((0, n_outputs), dtype), np.zeros(0))

    @classmethod
    def restore(cls, arrays: dict[str, Array], shape: tuple[int, int], dtype: DType, takes_gaps: bool) -> "Opening":
        columns = saved_indices(arrays, "opening.columns", shape[1]).astype(np.int32)
        starts = saved_indices(arrays, "opening.starts", len(columns) + 1).astype(np.intp)
        if not len(starts) or starts[0] or starts[-1] != len(columns) or (np.diff(starts) < 0).any():
            raise ValueError("opening.starts must rise from 0 to the number of entries")
        n_rows = len(starts) - 1
        values, targets, weights = (
            _checks.cast(saved_array(arrays, f"opening.{name}", size, kind, takes_gaps and name != "weights"), kind)
            for name, size, kind in (
                ("values", columns.shape, dtype),
                ("targets", (n_rows, shape[0]), dtype),
                ("weights", (n_rows,), FLOAT64),
            )
        )
        return cls(values, columns, starts, targets, weights)

    @property
    def n_rows(self) -> int:
        return len(self.weights)

    @property
    def next_replay(self) -> int:
        """The number of rows at which they are next learned again."""
        return 4 << 2 * (max(self.n_rows.bit_length() - 1, 0) // 2)

    def is_complete(self, length: float) -> bool:
        return self.n_rows >= length or 4 * len(self.values) > MAX_ENTRIES

    def extended(self, data: Dataset, rows: Array, weights: Array) -> "Opening":
        values, columns, sizes = data.X.entries(rows, self.values.dtype)
        more = values, columns, self.starts[-1] + sizes.cumsum(), data.T.dense(rows, self.values.dtype), weights
        return Opening(*(np.concatenate([old, new], dtype=old.dtype) for old, new in zip(self, more, strict=True)))

    def steady_columns(self) -> Array:
        """Those that most rows have."""
        columns, counts = np.unique(self.columns, return_counts=True)
        return columns[counts > max(self.n_rows // 2, 2)]

    def dense(self, columns: Array | int) -> Array:
        """The rows at these columns, which are in order, or at all of this many."""
        width, places = columns if isinstance(columns, int) else len(columns), self.columns
        if not isinstance(columns, int):
            places = np.searchsorted(columns, places)
            places[np.concatenate([columns, [-1]])[places] != self.columns] = width
        rows = np.zeros((self.n_rows, width + 1))
        rows[np.repeat(np.arange(self.n_rows), np.diff(self.starts)), places] = self.values
        return rows[:, :-1]

    def samples(self, order: Array | None = None) -> "_core.Samples":
        # The core needs addresses, even where there are no entries to read.
        x = np.append(self.values, self.values.dtype.type(0)), np.append(self.columns, np.int32(0)), self.starts
        weights = self.weights if order is None else self.weights[order]
        return layer_core(self.values.dtype).Samples(x, order, self.targets, order, weights)
