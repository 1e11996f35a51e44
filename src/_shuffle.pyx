"""A seeded permutation that can be read a piece at a time, so that shuffling takes no memory.

Rows taken from all over a large table would each wait on memory, and in a DataFrame each value would. So a long
order is made in two steps: short runs of neighbouring rows are dealt at random into windows, and each window is
shuffled in full.
"""

from libc.math cimport sqrt
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

import numpy as np


cdef inline uint32_t scramble(uint32_t value, uint32_t key, uint32_t limit) noexcept nogil:
    """A hash below `limit`."""
    value = (value ^ key) * <uint32_t>0x9E3779B1U
    value = (value ^ (value >> 15)) * <uint32_t>0x85EBCA6BU
    return <uint32_t>((<uint64_t>value * limit) >> 32)


cdef inline uint32_t next_key(uint64_t* state) noexcept nogil:
    """SplitMix64, by Steele, Lea and Flood."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t z = (state[0] ^ (state[0] >> 30)) * 0xBF58476D1CE4E5B9ULL
    return <uint32_t>(((z ^ (z >> 27)) * 0x94D049BB133111EBULL) >> 32)


cdef inline uint32_t add_below(uint32_t a, uint32_t b, uint32_t limit) noexcept nogil:
    return a + b - limit if a + b >= limit else a + b


cdef enum:
    ROUNDS = 4
    SMALL = 1 << 16     # rows that are shuffled as one window
    RUN = 16            # rows: a cache line of a float32 column
    WINDOW = 1 << 12


cdef inline Py_ssize_t feistel(uint32_t row, uint32_t column, uint32_t side, const uint32_t* keys) noexcept nogil:
    """Where a Feistel network sends a cell of the side × side square."""
    cdef int i
    for i in range(0, ROUNDS, 2):
        row = add_below(row, scramble(column, keys[i], side), side)
        column = add_below(column, scramble(row, keys[i + 1], side), side)
    return <Py_ssize_t>row * side + column


cdef class Permutation:
    """`permutation[a:b]` is that stretch of a random order of range(size)."""

    cdef Py_ssize_t size, filled    # the window whose rows are at hand
    cdef uint64_t seed
    cdef uint32_t side
    cdef uint32_t keys[ROUNDS]
    cdef vector[Py_ssize_t] rows

    def __init__(self, Py_ssize_t size, uint64_t seed):
        cdef int i
        self.size, self.seed, self.side, self.filled = size, seed, <uint32_t>sqrt(<double>(size // RUN)) + 1, -1
        for i in range(ROUNDS):
            self.keys[i] = next_key(&seed)
        self.rows.resize(size if size <= SMALL else <Py_ssize_t>WINDOW)

    cdef Py_ssize_t dealt(self, Py_ssize_t run) noexcept:
        """The run of rows that takes this one's place."""
        if self.size <= SMALL or run == self.size // RUN:   # the last may be short, and stays
            return run
        while True:     # the square has a few spare cells: walk on along the cycle
            run = feistel(<uint32_t>(run // self.side), <uint32_t>(run % self.side), self.side, self.keys)
            if run < self.size // RUN:
                return run

    cdef void fill(self, Py_ssize_t window) noexcept:
        """Fisher and Yates's shuffle, inside out."""
        cdef Py_ssize_t i, j, row = 0, first = window * self.rows.size()
        cdef Py_ssize_t* rows = self.rows.data()
        cdef uint64_t state = self.seed + window * 0xD1B54A32D192ED03ULL
        for i in range(min(<Py_ssize_t>self.rows.size(), self.size - first)):
            row = row + 1 if i % RUN else RUN * self.dealt((first + i) // RUN)
            j = (<uint64_t>next_key(&state) * (i + 1)) >> 32
            rows[i] = rows[j]
            rows[j] = row
        self.filled = window

    def __getitem__(self, slice stretch):
        cdef Py_ssize_t at, count, start, stop, width = self.rows.size()
        start, stop, _ = stretch.indices(self.size)
        result = np.empty(stop - start, np.intp)
        cdef Py_ssize_t[::1] order = result
        at = start
        while at < stop:
            if at // width != self.filled:
                self.fill(at // width)
            count = min(stop - at, width - at % width)
            memcpy(&order[at - start], &self.rows[at % width], count * sizeof(Py_ssize_t))
            at += count
        return result
