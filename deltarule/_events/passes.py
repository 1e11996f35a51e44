"""Passes of events over the associations, a run of them at a time that is short enough to answer Ctrl-C."""

import math
from collections.abc import Callable, Iterator
from itertools import islice, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from deltarule._data.tables import spans
from deltarule._errors import DivergenceError
from deltarule._events import divergence
from deltarule._events.associations import Associations
from deltarule._events.chunks import Chunk, Events, is_in_memory
from deltarule._events.files import EventFile
from deltarule._model import chunking
from deltarule._system import thread_count
from deltarule._types import Array, DType

if TYPE_CHECKING:
    from deltarule._native._shuffle import Permutation

MAX_RUN = 1 << 18  # events


class Recording(NamedTuple):
    """What a pass collects, piece by piece."""

    activations: list[Array] | None = None
    pairs: list[tuple[str, str]] | None = None
    traces: list[Array] | None = None
    progress: Callable[[int], object] | None = None  # is told the number of events in each run


def _run_length(learned: Associations, chunk: Chunk) -> int:
    """The events that take about a tenth of a second."""
    work = (len(chunk.cues.numbers) / chunk.n_rows + 4) * (learned.matrix.n_outcomes + 32)
    return int(min(max(chunking.CHUNK_WORK * learned.matrix.lanes / 2 / work, 1), MAX_RUN))


def predict(learned: Associations, chunk: Chunk) -> Array:
    order, out = np.arange(chunk.n_rows), np.empty((chunk.n_rows, learned.matrix.n_outcomes), learned.dtype)
    cues = chunk.cues.in_type(learned.dtype)
    for span in spans(chunk.n_rows, _run_length(learned, chunk)):
        learned.matrix.run(cues, order[span], thread_count(learned.threads), out=out[span])
    return out


def _records(learned: Associations, n_events: int, recording: Recording) -> dict[str, Array]:
    """New arrays in the recording, for the core to fill."""
    records = {}
    if recording.activations is not None:
        records["out"] = np.empty((n_events, learned.matrix.n_outcomes), learned.dtype)
        recording.activations.append(records["out"])
    if recording.pairs and recording.traces is not None:
        pairs = [(learned.cues.find(cue), learned.outcomes.find(outcome)) for cue, outcome in recording.pairs]
        records |= {"pairs": np.array(pairs, np.intc), "trace": np.zeros((n_events, len(pairs)), learned.dtype)}
        recording.traces.append(records["trace"])
    return records


def learn_chunk(
    learned: Associations,
    chunk: Chunk,
    steps: Array | None,
    recording: Recording,
    origin: int,
    meanwhile: Callable[[], None] | None = None,
    tokens: "Permutation | None" = None,
) -> None:
    """Learn a chunk whose labels have weights, in a call that began at n_seen = `origin`.

    `meanwhile` is called once, beside the last of the work. `tokens` is the order of the events, if not their own.
    """
    ends = None if chunk.times is None else np.cumsum(chunk.times)
    n_events = chunk.n_rows if ends is None else int(ends[-1])
    size, threads = _run_length(learned, chunk), thread_count(learned.threads)
    alphas = learned.matrix.alphas
    cues, outcomes = chunk.cues.in_type(learned.dtype), chunk.outcomes.in_type(learned.dtype)
    saliences = cues.amounts
    if alphas is not None and len(alphas):
        saliences = alphas[cues.numbers] if saliences is None else alphas[cues.numbers] * saliences
    for span in spans(n_events, math.ceil(n_events / math.ceil(n_events / size))):
        order = np.arange(span.start, span.stop, dtype=np.int64) if tokens is None else tokens[span]
        order = order if ends is None else np.searchsorted(ends, order, "right")
        # An event that can enlarge an error starts a run of its own, and is checked first.
        risky = [] if steps is None else np.flatnonzero(steps[order] > 2).tolist()
        for start, stop in pairwise(sorted({0, *risky, len(order)})):
            if steps is not None and steps[order[start]] > 2:
                divergence.require_bounded(learned, chunk, order[start], steps, learned.matrix.n_seen - origin)
            learned.matrix.run(
                cues,
                order[start:stop],
                threads,
                outcomes=outcomes,
                saliences=saliences,
                meanwhile=meanwhile if span.start + stop == n_events else None,
                **_records(learned, stop - start, recording),
            )
        if recording.progress:
            recording.progress(len(order))
    if outcomes.amounts is not None:
        learned.start = max(learned.start, divergence.largest_target(learned, chunk))


def learn(learned: Associations, events: Events, source: Iterator[Chunk], recording: Recording) -> None:
    """Learn the events' chunks. Those in memory are learned whole or not at all; a stream keeps what came before."""
    ahead: list[Chunk] = []
    origin = learned.matrix.n_seen

    def read() -> None:
        ahead.extend(source if recording.pairs or is_in_memory(events) else islice(source, 1))

    # Only a file is read while learning goes on: a user's generator might look at the model.
    meanwhile = read if isinstance(events, EventFile) else None
    read()
    while ahead:
        chunks, shape = ahead.copy(), (learned.matrix.n_cues, learned.matrix.n_outcomes)
        ahead.clear()
        learned.unshare()
        learned.fit_vocabulary()
        steps = [divergence.step_sizes(learned, chunk) for chunk in chunks]
        restore = divergence.snapshot(learned, chunks, shape) if any(step is not None for step in steps) else None
        try:
            for chunk, step in zip(chunks, steps, strict=True):
                learn_chunk(learned, chunk, step, recording, origin, meanwhile)
        except DivergenceError:
            if restore:
                restore()
            raise
        if not ahead:
            read()


def joined(pieces: list[Array], width: int, dtype: DType) -> Array:
    """Pieces one below the other, with zeros for the columns that early ones lack."""
    if len(pieces) == 1 and pieces[0].shape[1] == width:
        return pieces[0]
    result, row = np.zeros((sum(map(len, pieces)), width), dtype), 0
    for piece in pieces:
        result[row : row + len(piece), : piece.shape[1]] = piece
        row += len(piece)
    return result
