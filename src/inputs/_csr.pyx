"""Loops over the index arrays of compressed sparse rows."""

from libc.stdint cimport int32_t, uint32_t

import numpy as np


def offsets_are_valid(const Py_ssize_t[::1] starts not None, Py_ssize_t n_entries) -> bool:
    """Whether the rows follow each other within the entries."""
    cdef Py_ssize_t row, n_rows = starts.shape[0] - 1
    cdef bint valid = n_rows >= 0 and starts[0] == 0 and starts[n_rows] <= n_entries
    with nogil:
        for row in range(n_rows):
            valid &= starts[row] <= starts[row + 1]
    return valid


def inspect_columns(const int32_t[::1] columns not None, const Py_ssize_t[::1] starts not None,
                    Py_ssize_t n_columns) -> tuple[bool, bool]:
    """Return whether all columns are in range, and whether a row holds one twice.

    Needs valid offsets and at least one entry.
    """
    cdef Py_ssize_t k, row, n_rows = starts.shape[0] - 1
    cdef const int32_t* column = &columns[0]
    cdef Py_ssize_t first, end
    cdef uint32_t descents = 0
    cdef bint in_range = True, repeats = False
    with nogil:     # where every row rises, its ends bound the rest
        for k in range(1, starts[n_rows]):
            descents += column[k] <= column[k - 1]
        for row in range(n_rows):
            first, end = starts[row], starts[row + 1]
            if first < end:
                descents -= first > 0 and column[first] <= column[first - 1]
                in_range &= (column[first] >= 0) & (column[end - 1] < n_columns)
    if not (in_range and descents):
        return in_range, False

    cdef Py_ssize_t[::1] last_row = np.zeros(n_columns, np.intp)
    with nogil:
        for row in range(n_rows):
            for k in range(starts[row], starts[row + 1]):
                if not 0 <= column[k] < n_columns:
                    in_range = False
                    break
                repeats |= last_row[column[k]] == row + 1
                last_row[column[k]] = row + 1
    return in_range, repeats


def count_pairs(double[:, ::1] out not None, a_rows not None, b_rows not None, const double[::1] times not None):
    """out += Σ times[row] · a[row] b[row]ᵀ, for rows that are (columns, starts, values or None for ones)."""
    cdef const int[::1] a = a_rows[0], b = b_rows[0]
    cdef const Py_ssize_t[::1] a_starts = a_rows[1], b_starts = b_rows[1]
    cdef const double[::1] a_values = a_rows[2], b_values = b_rows[2]
    cdef Py_ssize_t row, i, j
    cdef double factor
    with nogil:
        for row in range(times.shape[0]):
            for i in range(a_starts[row], a_starts[row + 1]):
                factor = times[row] * (1 if a_values is None else a_values[i])
                for j in range(b_starts[row], b_starts[row + 1]):
                    out[a[i], b[j]] += factor * (1 if b_values is None else b_values[j])
