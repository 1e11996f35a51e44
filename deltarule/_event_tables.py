"""What event files and DataFrames share: named columns, and frequencies."""

import numbers
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

MAX_FREQUENCY = 10**9
_NAMES = {
    "cues": ("cues", "cue"),
    "outcomes": ("outcomes", "outcome"),
    "frequency": ("frequency", "frequencies", "freq", "count", "counts"),
}

Row = tuple[Any, Any, int]  # cues, outcomes and frequency; a string holds labels joined by underscores


class Columns(NamedTuple):
    cues: int | None
    outcomes: int | None
    frequency: int | None


def find_columns(header: Iterable[object]) -> Columns:
    """The columns by name, in any case and order. Of each column's spellings, the first that occurs wins."""
    names = [str(name).strip().lower() for name in header]
    found = []
    for spellings in _NAMES.values():
        name = next((name for name in spellings if name in names), None)
        if name is not None and names.count(name) > 1:
            raise ValueError(f"there are two columns named {name!r}")
        found.append(None if name is None else names.index(name))
    return Columns(*found)


def frequency(cell: Any) -> int:
    try:
        value = float(cell)
    except (TypeError, ValueError, OverflowError):
        value = -1
    # "1.000" is a thousand to some writers and one to others.
    grouped = isinstance(cell, str) and cell.strip()[-4:] == ".000"
    if not (0 <= value <= MAX_FREQUENCY and value == int(value)) or grouped:
        raise ValueError(
            f"the frequency must be a whole number up to {MAX_FREQUENCY}, such as 25 or 1e+05, not {cell!r:.40}"
        )
    return int(value)


def _cell(value: Any, missing: bool) -> Any:
    """A DataFrame's cell as a file would hold it."""
    if missing:
        return None
    if isinstance(value, str):
        return value.strip(" ")
    if (
        not isinstance(value, list) and isinstance(value, numbers.Real) and not isinstance(value, bool)
    ):  # pandas reads labels such as 7 as numbers
        return str(int(float(value))) if isinstance(value, float) and value.is_integer() else str(value)
    return value


def _cells(column: Any) -> list[Any]:
    values = column.tolist()
    if set(map(type, values)) <= {str}:
        return [value.strip(" ") for value in values]
    return list(map(_cell, values, column.isna().tolist()))


def frame_rows(frame: Any, cues_only: bool = False) -> Iterator[Row]:
    """A DataFrame's events; with `cues_only`, one for each row whatever its frequency."""
    columns = find_columns(frame.columns)
    if columns.cues is None or (columns.outcomes is None and not cues_only):
        raise ValueError(f"a table of events needs columns named cues and outcomes, but has {list(frame.columns)[:10]}")
    for first in range(0, len(frame), 1 << 14):
        part = frame.iloc[first : first + (1 << 14)]
        cues = _cells(part.iloc[:, columns.cues])
        outcomes = [None] * len(part) if cues_only else _cells(part.iloc[:, columns.outcomes])
        counts = [1] * len(part)
        if columns.frequency is not None and not cues_only:
            for row, cell in enumerate(part.iloc[:, columns.frequency].tolist()):
                try:
                    counts[row] = frequency(cell)
                except ValueError as error:
                    raise ValueError(f"row {first + row} of the events: {error}") from None
        yield from (event for event in zip(cues, outcomes, counts, strict=True) if event[2])
