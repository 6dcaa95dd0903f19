"""Where a table's cells come from. A frame and a file answer the same few questions."""

import re
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from wakeful import _checks
from wakeful._inputs.arrays import BadValue, Floats, is_missing
from wakeful._inputs.frames import Frame, is_frame
from wakeful._inputs.labels import Coded, encode, together
from wakeful._inputs.times import Stamps, read_stamps

# The rows that are looked at to tell what a column holds.
SAMPLE = 2000


class Places(Protocol):
    """Where a table's rows were in the input."""

    def of(self, row: int) -> str: ...

    def take(self, rows: Any) -> "Places": ...

    def in_errors(self) -> AbstractContextManager[None]:
        """Gives a `BadValue` the place of its row."""
        ...


@dataclass(frozen=True)
class RowNumbers:
    """The places of a frame's rows. Without `positions`, no row has moved."""

    positions: Any = None
    # The frame's name, where there are several.
    name: str = ""

    def _position(self, row: int) -> int:
        return int(row if self.positions is None else self.positions[row])

    def of(self, row: int) -> str:
        return f"row {self._position(row)}"

    def take(self, rows: Any) -> "RowNumbers":
        return replace(self, positions=rows if self.positions is None else self.positions[rows])

    @contextmanager
    def in_errors(self) -> Iterator[None]:
        try:
            yield
        except BadValue as error:
            row = None if error.row is None else self._position(error.row)
            place = ", ".join(filter(None, [self.name and f"in {self.name}", error.place]))
            raise type(error)(row, place, error.problem) from None


@dataclass(frozen=True)
class Cells:
    """The columns that have been read."""

    # Rows by columns, and then by parts where a cell holds several.
    numbers: Floats
    # NaN if no target was asked for.
    outcomes: Floats
    others: Frame
    places: Places
    date_order: str | None
    code: Callable[[Any], Coded]

    def stamps(self, names: Sequence[Hashable], rows: Any = None) -> Stamps:
        frame = self.others if rows is None else self.others.keep(names).take(rows)
        with (self.places if rows is None else self.places.take(rows)).in_errors():
            return read_stamps([frame[name] for name in names], order=self.date_order, names=names)

    def coded(self, name: Hashable) -> Coded:
        with self.places.in_errors():
            return self.code(self.others[name]).complete(f"value in column {name!r}")

    def labels(self, names: Sequence[Hashable]) -> Coded | None:
        return together([self.coded(name) for name in names]) if names else None


class Source(Protocol):
    """`option` is the option that named a column, for messages."""

    @property
    def title(self) -> str: ...

    @property
    def names(self) -> Sequence[Any]: ...

    @property
    def nameless(self) -> Collection[Any]: ...

    def find(self, name: Any, option: str) -> Any:
        """The column that a user means."""
        ...

    def find_all(self, names: Sequence[Any], option: str) -> list[Any]: ...

    def match(self, wanted: Sequence[Any], labels: Sequence[Any]) -> list[tuple[Any, int | None]]:
        """Each name that a user gave, and its position among `labels`."""
        ...

    def number_share(self, name: Any) -> float | None:
        """The share of numbers among a column's first filled cells, or None if none is filled."""
        ...

    def sample(self, name: Any) -> Any:
        """A column's first `SAMPLE` cells."""
        ...

    def dated_index(self) -> Any: ...

    def read(self, numbers: Sequence[Any], target: Any, others: Sequence[Any]) -> Cells:
        """`target` is None, or a further column of numbers."""
        ...


def found_in(source: Source, names: Sequence[Any]) -> list[Any]:
    """The source's name for each column, or None for one that it lacks."""
    found = []
    for name in names:
        try:
            found.append(source.find(name, ""))
        except ValueError:
            found.append(None)
    return found


class FrameSource:
    def __init__(self, frame: Any, date_order: str | None = None, name: str = "") -> None:
        self._frame, self._date_order, self._name = Frame(_stacked(frame)), date_order, name
        self.title, self.names = name or "the table", self._frame.names
        self.nameless = {n for n in self.names if re.fullmatch(r"Unnamed: \d+", str(n))}

    def find(self, name: Any, option: str) -> Any:
        if name not in self._frame:
            error = _checks.unknown_column(name, [*self.names, *self._frame.levels])
            raise ValueError(f"{self._name}: {error}") if self._name else error
        return name

    def find_all(self, names: Sequence[Any], option: str) -> list[Any]:
        return [self.find(name, option) for name in names]

    def match(self, wanted: Sequence[Any], labels: Sequence[Any]) -> list[tuple[Any, int | None]]:
        positions = {label: position for position, label in enumerate(labels)}
        return [(name, positions.get(name)) for name in wanted]

    def number_share(self, name: Any) -> float | None:
        column = self._frame[name]
        if np.asarray(self.sample(name)[:1] if _is_array(column) else [None]).dtype.kind in "fiub":
            return 1.0
        verdicts = []
        for cell in column.to_pylist() if hasattr(column, "to_pylist") else column:
            if np.ndim(cell):
                return 1.0
            if not is_missing(cell):
                verdicts.append(_is_number(cell))
            if len(verdicts) == SAMPLE:
                break
        return sum(verdicts) / len(verdicts) if verdicts else None

    def sample(self, name: Any) -> Any:
        column = self._frame[name]
        return getattr(column, "iloc", column)[:SAMPLE]

    def dated_index(self) -> Any:
        return self._frame.dated_index()

    def read(self, numbers: Sequence[Any], target: Any, others: Sequence[Any]) -> Cells:
        frame, places = self._frame, RowNumbers(name=self._name)
        with places.in_errors():
            matrix = frame.matrix(numbers)
            outcomes = (
                np.full(frame.rows, np.nan) if target is None else frame.floats(target).copy()
            )
        if outcomes.ndim != 1:
            raise ValueError(f"column {target!r} must hold one number in each row")
        kept = frame.keep([*others, *([] if target is None else [target])])
        return Cells(matrix, outcomes, kept, places, self._date_order, _code)


def _stacked(frames: Any) -> Any:
    """A list of dataframes as one, with their columns matched by name."""
    if not isinstance(frames, list | tuple) or not frames or not all(map(is_frame, frames)):
        return frames
    import narwhals as nw

    parts = [nw.from_native(f.keep([*f.levels, *f.names]).as_given()) for f in map(Frame, frames)]
    if len({part.implementation for part in parts}) > 1:
        raise ValueError("the frames must all be of one library")
    for name in dict.fromkeys(name for part in parts for name in part.columns):
        types = {part.schema[name] for part in parts if name in part.columns}
        if len(types) > 1 and not parts[0].implementation.is_pandas_like():
            if not all(dtype.is_numeric() for dtype in types):
                raise ValueError(f"column {name!r} has different types: {_checks.listing(types)}")
            parts = [
                p.with_columns(nw.col(name).cast(nw.Float64)) if name in p.columns else p
                for p in parts
            ]
    return nw.maybe_reset_index(nw.concat(parts, how="diagonal")).to_native()


def _code(column: Any) -> Coded:
    return encode(column, "a column of labels")


def _is_array(column: Any) -> bool:
    return hasattr(column, "__array__")


def _is_number(cell: Any) -> bool:
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return False
    try:
        float(cell)
    except (TypeError, ValueError):
        return False
    return True
