"""Divergence in Rescorla–Wagner learning. Only an event whose step β Σ α x² exceeds 2 can enlarge an error."""

from collections.abc import Callable

import numpy as np

from deltarule._errors import DivergenceError
from deltarule._events.associations import Associations
from deltarule._events.chunks import Chunk
from deltarule._model.state import Fields
from deltarule._types import Array

RUNAWAY = 20  # activations this far beyond λ are divergence
MAX_UNDO_BYTES = 1 << 28


def step_sizes(learned: Associations, chunk: Chunk) -> Array | None:
    """Each row's step, or None if none exceeds 2."""
    (cues, _, intensities), sizes, n_cues = chunk.cues, chunk.cues.lengths, learned.matrix.n_cues
    strongest = 1.0 if intensities is None else float(np.abs(intensities).max())
    if learned.is_stable(int(sizes.max()), chunk.repeats, strongest):
        return None
    rows = np.repeat(np.arange(chunk.n_rows, dtype=np.int64), sizes)
    entries, places = np.unique(rows * n_cues + cues[:-1], return_inverse=True)
    x = np.bincount(places, None if intensities is None else intensities[:-1])
    rows, cues = np.divmod(entries, n_cues)
    steps = max(learned.rates.betas) * np.bincount(rows, learned.alphas[cues] * x**2.0, chunk.n_rows)
    return steps if steps.max() > 2 else None


def snapshot(learned: Associations, chunks: list[Chunk], shape: tuple[int, int]) -> Callable[[], None] | None:
    """A way back from learning these chunks to an earlier shape, unless their cues' weights are too many to copy."""
    matrix = learned.matrix
    used = np.zeros(matrix.n_cues, bool)
    for chunk in chunks:
        used[chunk.cues.numbers[:-1]] = True
    cues = np.flatnonzero(used)
    if len(cues) * matrix.stride * learned.dtype.itemsize > MAX_UNDO_BYTES and 8 * len(cues) > matrix.n_cues:
        return None
    roll_back = Fields(learned.fields()).snapshot(cues)

    def restore() -> None:
        roll_back()
        matrix.resize(*shape, matrix.capacity, matrix.stride)

    return restore


def largest_target(learned: Associations, chunk: Chunk) -> float:
    size = 1 if chunk.outcomes.amounts is None else np.abs(chunk.outcomes.amounts).max()
    return float(size * np.abs(learned.matrix.lambdas).max(initial=0))


def require_bounded(learned: Associations, chunk: Chunk, row: int, steps: Array, event: int) -> None:
    """Check the activations that a row with too large a step is about to meet."""
    cues, v = chunk.cues.take(np.array([row])), np.empty((1, learned.matrix.n_outcomes), learned.dtype)
    learned.matrix.run(cues.in_type(learned.dtype), np.zeros(1, np.intp), 1, out=v)
    n_cues = len(cues.numbers) - 1
    total = n_cues if cues.amounts is None else np.abs(cues.amounts[:-1]).sum()
    allowed = RUNAWAY * largest_target(learned, chunk) * np.sqrt(steps[row]) + 2 * learned.start * total
    if np.abs(v).max(initial=0) <= allowed:
        return
    factor, alpha = 0.99 * 2 / steps.max(), learned.rates.common_alpha
    rate = factor * alpha * max(learned.rates.betas) if alpha else None
    advice = f"Keep α·β below {rate:.3g}" if rate else f"Multiply the betas by less than {factor:.3g}"
    events = f"events with {n_cues} cues" + (cues.amounts is not None) * " of these intensities"
    raise DivergenceError(f"learning diverged at event {event}: α·β is too large for {events}. {advice}.", event, rate)
