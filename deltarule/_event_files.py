"""Event files, as pyndl, R and spreadsheets write them."""

import itertools
import os
from collections.abc import Iterator
from typing import IO

from deltarule._event_tables import Columns, Row, find_columns, frequency
from deltarule._native._labels import events_of
from deltarule._native._lines import Splitter

MAX_LINE = 1 << 20  # characters
SEPARATORS = "\t,; "
TOTALS = ("total", "sum", "grand total")


class _Reader:
    """One pass over an open file. `number` is the line last read."""

    def __init__(self, file: IO[str]) -> None:
        self.file, self.number = file, 0
        self.lines = iter(lambda: self._counted(file.readline(MAX_LINE + 1)), "")
        self.separator, self.header, self.quoted = "\t", "", False

    def _counted(self, line: str) -> str:
        self.number += 1
        if len(line) > MAX_LINE:
            raise ValueError(f"the line is longer than the limit of {MAX_LINE} characters")
        line.encode()  # fails on any byte that was not UTF-8
        return line

    def _continued(self, line: str) -> Iterator[str]:
        """A line, and those that its quoted fields may run on into."""
        length = 0
        for part in itertools.chain([line], self.lines):
            if (length := length + len(part)) > MAX_LINE:
                raise ValueError(f"the row is longer than the limit of {MAX_LINE} characters")
            yield part

    def _split_quoted(self, line: str) -> list[str]:
        import csv

        tabs = self.separator == "\t"
        # R's write.table escapes a quote with a backslash; everything else doubles it.
        escape = "\\" if self.quoted and self.separator in "\t " and '\\"' in line else None
        lines = [line] if tabs else self._continued(line)
        try:
            return next(
                csv.reader(lines, delimiter=self.separator, escapechar=escape, skipinitialspace=True, strict=True)
            )
        except csv.Error as error:
            if tabs and not self.quoted:  # pyndl quotes nothing, so a stray quote is part of a label
                cells = line.rstrip("\n").split("\t")
                return cells if len(cells) == 1 else [(self._split_quoted(cell) or [""])[0] for cell in cells]
            raise ValueError(f"a quoted field is malformed ({error})") from None

    def _read_header(self) -> tuple[Columns, int]:
        self.header = next((line for line in self.lines if line.strip(SEPARATORS + "\n")), "")
        self.quoted = '"' in self.header
        for separator in SEPARATORS:
            self.separator = separator
            names = [name.strip().strip('"') for name in self.header.rstrip("\n").split(self.separator)]
            columns = find_columns(names)
            if self.quoted and None not in (columns.cues, columns.outcomes):  # a quoted name may hold the separator
                names = self._split_quoted(self.header.rstrip() + "\n")
                columns = find_columns(names)
            if None not in (columns.cues, columns.outcomes):
                return columns, len(names)
        found = f"found {self.header.rstrip()!r:.60}" if self.header else "the file is empty"
        raise ValueError(f"expected a header that names the columns cues and outcomes, but {found}")

    def _place_extra_field(self, cells: list[str], columns: Columns) -> Columns:
        """Rows one longer than the header begin with R's row names, or end with pyndl's frequency."""
        numbered = self.quoted or cells[0].strip().isdecimal()
        counted = not self.quoted and len(cells) == 3 and cells[2].strip()[:1].isdecimal()
        if numbered == counted:
            raise ValueError(f"there are {len(cells)} fields, one more than the header names; name every column")
        if counted:
            return columns._replace(frequency=2)
        return Columns(*(None if at is None else at + 1 for at in columns))

    def _cells(self, line: str, width: int) -> list[str] | None:
        """None for a blank line."""
        # Between two columns, a lone tab is how pyndl writes an event with no labels.
        if not line.strip(self.separator + " \n") and not (width == 2 and line.rstrip("\n") == self.separator == "\t"):
            return None
        if line in (self.header, "\ufeff" + self.header):  # files were joined, perhaps each with its BOM
            raise ValueError("the header appears again")
        return self._split_quoted(line) if '"' in line else line.rstrip("\n").split(self.separator)

    def _row(self, cells: list[str], columns: Columns, width: int, total: int) -> Row:
        """`total` is that of the frequencies before it."""
        if len(cells) != width and (len(cells) < width or any(map(str.strip, cells[width:]))):
            raise ValueError(f"expected {width} fields separated by {self.separator!r}, but found {len(cells)}")
        cues, outcomes = cells[columns.cues or 0], cells[columns.outcomes or 0]
        times = 1 if columns.frequency is None else frequency(cells[columns.frequency])
        if columns.frequency is not None and times == total and not outcomes and cues.lower() in TOTALS:
            raise ValueError("this looks like the total of the frequencies, not an event; remove it")
        return cues.strip(" "), outcomes.strip(" "), times

    def batches(self) -> Iterator[list[Row]]:
        columns, width = self._read_header()
        cells = next(filter(None, (self._cells(line, width) for line in self.lines)), None)
        if cells and len(cells) == width + 1 and (cells[-1].strip() or self.quoted):
            columns, width = self._place_extra_field(cells, columns), width + 1
        cues, outcomes, counts = (-1 if at is None else at for at in columns)
        ordinary = Splitter(self.separator, self.header, width, cues, outcomes, counts, MAX_LINE)
        line: str | None = None if cells else ""
        while line != "":
            if cells and (row := self._row(cells, columns, width, ordinary.total))[2]:
                ordinary.total += row[2]
                yield [row]
            rows, line = ordinary.read(self.file.readline)
            self.number += len(rows)
            yield rows
            cells = self._cells(self._counted(line), width) if line else None


class EventFile:
    """The events of a file, which is read afresh each time they are used."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)
        os.stat(self.path)

    def __repr__(self) -> str:
        return f"read_events({self.path!r})"

    def __iter__(self) -> Iterator[tuple[list[str], list[str]]]:
        return events_of(self._rows())

    def _rows(self) -> Iterator[Row]:
        return itertools.chain.from_iterable(self._batches())

    def _batches(self) -> Iterator[list[Row]]:
        import gzip
        import io
        import zlib

        with open(self.path, "rb") as raw:
            binary = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            with io.TextIOWrapper(binary, "utf-8-sig", "surrogateescape") as file:
                reader = _Reader(file)
                try:
                    yield from reader.batches()
                except UnicodeEncodeError:
                    raise ValueError(f"{self.path}, line {reader.number}: the text is not UTF-8") from None
                except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                    fault = f"the gzip data are damaged here or further on ({error})"
                    raise ValueError(f"{self.path}, line {reader.number + 1}: {fault}") from None
                except ValueError as error:
                    raise ValueError(f"{self.path}, line {reader.number}: {error}") from None


def read_events(path: str | os.PathLike[str]) -> EventFile:
    """Stream the events of a UTF-8 file, gzipped or plain, as (cues, outcomes) pairs.

    The header names the columns ``cues``, ``outcomes`` and optionally ``frequency``, in any case and order.
    Labels are joined by ``_``, and an empty field has none. Fields are separated by tabs, as pyndl writes them,
    or by commas, semicolons or spaces.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "events.csv")
    ...     _ = path.write_text("Cues,Outcomes,Frequency\\nlight_tone,food,2\\ntone,,1\\n")
    ...     list(read_events(path))
    [(['light', 'tone'], ['food']), (['light', 'tone'], ['food']), (['tone'], [])]
    """
    return EventFile(path)
