"""Labels that a user has asked about. One that never occurs is a slip, and would give zeros in silence."""

from collections.abc import Iterator, Mapping

import numpy as np

from deltarule._events.associations import Associations
from deltarule._events.chunks import Chunk


def _unknown(kind: str, label: str, place: str, known: list[str]) -> ValueError:
    from difflib import get_close_matches

    near = get_close_matches(label, [other for other in known[:10_000] if other != label], 1)
    return ValueError(
        f"the {kind} {label!r} of {place} never occurs" + (f"; did you mean {near[0]!r}?" if near else "")
    )


def _require_pairs(learned: Associations, pairs: list[tuple[str, str]]) -> None:
    cues, outcomes = learned.cues, learned.outcomes
    for pair in pairs:
        if pair[0] not in cues and pair[1] in cues and pair[0] in outcomes:
            raise ValueError(f"pairs are (cue, outcome), but {pair} is the other way round")
        sides = zip(
            ("cue", "outcome"), pair, (cues, outcomes), (learned.rates.alpha, learned.rates.lambda_), strict=True
        )
        for kind, label, known, setting in sides:
            if label not in known and not (isinstance(setting, Mapping) and label in setting):
                raise _unknown(kind, label, "pairs", known.labels)


def checked(
    chunks: Iterator[Chunk], learned: Associations, only: list[str], pairs: list[tuple[str, str]]
) -> Iterator[Chunk]:
    """The chunks, and an error after the last. An outcome that has weights already counts as having occurred."""
    occurs, chunk = np.array(learned.weights()[: len(only)].any(axis=1)), None
    for chunk in chunks:
        if only:
            occurs[chunk.outcomes.numbers[:-1]] = True
        yield chunk
    if chunk is not None:
        if not occurs.all():
            raise _unknown("outcome", only[occurs.argmin()], "only_outcomes", [])
        _require_pairs(learned, pairs)
