"""Events from any source, as chunks of numbers."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from deltarule import _checks
from deltarule._data.frames import is_column, is_frame
from deltarule._data.tables import entry_places
from deltarule._events.files import EventFile
from deltarule._events.ngrams import CountedNgrams
from deltarule._events.tables import Row, cue_rows, frame_rows
from deltarule._native._labels import Encoder, encode
from deltarule._types import Array, DType

Labels: TypeAlias = str | Iterable[str] | Mapping[str, float] | None
Events: TypeAlias = Iterable[tuple[Labels, Labels] | Sequence[Labels]]

FIRST_CHUNK, LARGEST_CHUNK = 1 << 14, 1 << 16  # events; small at first, so that learning starts while reading goes on
CHUNK_LABELS = 1 << 20


class Ragged(NamedTuple):
    """One side of some events."""

    numbers: Array  # with a spare one at the end
    starts: Array
    amounts: Array | None  # intensities or sizes, unless all are 1

    @property
    def lengths(self) -> Array:
        return np.asarray(self.starts[1:] - self.starts[:-1])

    def in_type(self, dtype: DType) -> "Ragged":
        return self if self.amounts is None else self._replace(amounts=_checks.cast(self.amounts, dtype))

    def take(self, rows: Array) -> "Ragged":
        lengths = self.starts[rows + 1] - self.starts[rows]
        starts = np.append(0, lengths.cumsum())
        places = np.append(entry_places(self.starts[rows], lengths), -1)
        return Ragged(self.numbers[places], starts, None if self.amounts is None else self.amounts[places])

    @staticmethod
    def joined(parts: Sequence["Ragged"]) -> "Ragged":
        numbers = np.concatenate([*(part.numbers[:-1] for part in parts), parts[-1].numbers[-1:]])
        starts = np.append(0, np.concatenate([part.lengths for part in parts]).cumsum())
        if all(part.amounts is None for part in parts):
            return Ragged(numbers, starts, None)
        amounts = (np.ones(part.starts[-1]) if part.amounts is None else part.amounts[:-1] for part in parts)
        return Ragged(numbers, starts, np.concatenate([*amounts, [1]]))


class Chunk(NamedTuple):
    cues: Ragged
    outcomes: Ragged
    times: Array | None  # how often each row repeats, unless every one is a single event
    repeats: bool  # whether a row may hold a cue twice

    @property
    def n_rows(self) -> int:
        return len(self.cues.starts) - 1

    @property
    def frequencies(self) -> Array:
        return np.ones(self.n_rows, np.int64) if self.times is None else self.times

    @property
    def n_events(self) -> int:
        return self.n_rows if self.times is None else int(self.times.sum())

    @staticmethod
    def joined(parts: Sequence["Chunk"]) -> "Chunk":
        cues, outcomes = Ragged.joined([part.cues for part in parts]), Ragged.joined([part.outcomes for part in parts])
        has_times = any(part.times is not None for part in parts)
        times = np.concatenate([part.frequencies for part in parts]) if has_times else None
        return Chunk(cues, outcomes, times, parts[0].repeats)


def is_in_memory(events: Any) -> bool:
    """Whether they can be read whole, and more than once."""
    return isinstance(events, (Sequence, np.ndarray)) or is_frame(events)


def is_table(events: Any, cues_only: bool) -> bool:
    """Whether a string among them holds labels joined by underscores."""
    return isinstance(events, EventFile | CountedNgrams) or is_frame(events) or (cues_only and is_column(events))


def _rows_of(table: Any, cues_only: bool, fractions: bool) -> Iterator[Row]:
    if isinstance(table, EventFile | CountedNgrams):
        return table._rows(fractions)
    return cue_rows(table) if cues_only else frame_rows(table, fractions)


def encoded(
    events: Any,
    cues: Encoder,
    outcomes: Encoder,
    *,
    repeats: bool = False,
    cues_only: bool = False,
    fractions: bool = False,
) -> Iterator[Chunk]:
    """Encode the events, a bounded number at a time. With `fractions`, frequencies need not be whole."""
    if isinstance(events, str | bytes | os.PathLike):
        raise TypeError("events must be (cues, outcomes) pairs or a DataFrame; for a file, pass read_events(path)")
    table = is_table(events, cues_only)
    if not table and not hasattr(events, "__iter__"):
        raise TypeError(f"events must be an iterable of (cues, outcomes) pairs, not {type(events).__name__}")
    source = _rows_of(events, cues_only, fractions) if table else iter(events)
    size, done, ended = FIRST_CHUNK, 0, False
    while not ended:
        times: list[float] = []
        try:
            ended = encode(source, table, cues, outcomes, times, size, CHUNK_LABELS)
        except TypeError as error:
            raise TypeError(f"event {done + len(times)}: {error}") from error
        if times:
            is_counted = table and times.count(1) < len(times)
            counts = np.array(times, np.float64 if fractions else np.int64) if is_counted else None
            yield Chunk(Ragged(*cues.take()), Ragged(*outcomes.take()), counts, repeats)
        size, done = min(2 * size, LARGEST_CHUNK), done + len(times)
