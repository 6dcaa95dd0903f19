"""One table that has been read, whatever it came from."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from wakeful._inputs.arrays import Indices
from wakeful._inputs.frames import Frame
from wakeful._inputs.places import Place, Places
from wakeful._io.dialect import Dialect


@dataclass(frozen=True)
class Sheet:
    """Text is still text, unless it was plainly numbers in a large file."""

    # Not a DataFrame, whose names must be text and are taken for patterns.
    columns: dict[Hashable, pl.Series]
    place: Place
    dialect: Dialect
    # Columns that hold no measurements: made-up names, and the levels of a pandas index.
    nameless: frozenset[Hashable] = frozenset()
    # Columns of the first days of weeks, months or longer periods.
    periods: frozenset[Hashable] = frozenset()
    # The decimal marks that parsed columns had, and whether 1.234 is otherwise a little over 1.
    marks: frozenset[str] = frozenset()
    point_by_default: bool = True
    # What was decided in reading it, for the summary.
    notes: Sequence[str] = field(default_factory=list)
    # The user's own frame, from which keys are given back as they came.
    given: Frame | None = None

    def __len__(self) -> int:
        return self.place.count

    @property
    def places(self) -> Places:
        return Places((self.place,))

    def take(self, rows: Indices) -> "Sheet":
        return replace(
            self,
            columns={name: cells.gather(rows) for name, cells in self.columns.items()},
            place=self.place.take(rows),
            given=None if self.given is None else self.given.take(rows),
        )
