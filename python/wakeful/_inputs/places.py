"""Where a table's rows were in the input."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wakeful._inputs.arrays import BadValue
from wakeful._wording import Refusal


@dataclass(frozen=True)
class Place:
    """One file or frame. A frame that is alone has no title."""

    title: str = ""
    count: int = 2**62
    # Each row's number as the user's program shows it, unless they count from `first`.
    lines: Any = None
    # What a file's program calls a row. None for a frame.
    word: str | None = None
    first: int = 0

    def take(self, rows: Any) -> "Place":
        return replace(
            self,
            count=len(rows),
            lines=rows + self.first if self.lines is None else self.lines[rows],
        )

    def line(self, row: int) -> int:
        return int(row + self.first if self.lines is None else self.lines[row])


@dataclass(frozen=True)
class Places:
    """Parts that follow one another. Without `rows`, no row has moved. A row of -1 is a state's."""

    parts: tuple[Place, ...] = (Place(),)
    rows: Any = None

    def take(self, rows: Any) -> "Places":
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def _found(self, row: int) -> tuple[Place, int | None]:
        row = int(row if self.rows is None else self.rows[row])
        if row < 0:
            return Place("a row of an earlier run"), None
        ends = np.cumsum([part.count for part in self.parts])
        part = self.parts[number := int(np.searchsorted(ends, row, "right"))]
        return part, part.line(row - int(ends[number]) + part.count)

    def order(self, count: int) -> Any:
        """For each of so many rows, a number that rises with its part and its line."""
        lines = [
            np.arange(x.count) + x.first if x.lines is None else np.asarray(x.lines, np.int64)
            for x in self.parts
        ]
        numbers = np.concatenate([(n << 40) + own for n, own in enumerate(lines)])
        return numbers[:count] if self.rows is None else numbers[self.rows]

    def of(self, row: int) -> str:
        part, line = self._found(row)
        return f"{part.title}, " * (len(self.parts) > 1) + f"{part.word or 'row'} {line}"

    @contextmanager
    def in_errors(self) -> Iterator[None]:
        """Gives a `BadValue` the place of its row."""
        try:
            yield
        except BadValue as error:
            part, line = (self.parts[0], None) if error.row is None else self._found(error.row)
            if part.word is None:
                place = ", ".join(filter(None, [part.title and f"in {part.title}", error.place]))
                raise error.moved(line, place) from None
            where = part.title + ("" if line is None else f", {part.word} {line}")
            raise Refusal(error.at(where), error.remedy) from None
