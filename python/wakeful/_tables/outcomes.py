"""Outcomes that are not simply one number in each row: shared, named, or in another table."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wakeful import _checks
from wakeful._inputs.arrays import BadValue, Floats, Indices, first, is_missing
from wakeful._inputs.clocks import Keys, keys_of, kind_of, require_same_kind
from wakeful._inputs.labels import Coded
from wakeful._inputs.times import Stamps, Times, is_duration, later
from wakeful._tables.keys import distinct, positions_in
from wakeful._tables.layout import Layout, Roles
from wakeful._tables.source import Cells, Places, Source, found_in

_GAPS = {"", "na", "n/a", "n.a.", "nan", "<na>", "null", "?", ".", "-", "--"}


def agreed(values: Any, given: Any, key_of: Indices, places: Places, what: str) -> Indices:
    """For each key, the first of its rows that is `given`, or -1. All such rows must agree."""
    rows = np.flatnonzero(given)
    earliest = np.full(int(key_of.max(initial=-1)) + 1, len(values))
    np.minimum.at(earliest, key_of[rows], rows)
    if (index := first(values[earliest[key_of[rows]]] != values[rows])) is not None:
        row, other = int(rows[index]), earliest[key_of[rows[index]]]
        problem = (
            f"this row and {places.of(other)} give different {what} for one series and time, "
            f"{values[row]} and {values[other]}; mend one, or name the columns that tell them "
            "apart with series="
        )
        with places.in_errors():
            raise BadValue(row, "", problem)
    return np.where(earliest < len(values), earliest, -1)


def shared(outcomes: Floats, known: Times | None, key_of: Indices, places: Places) -> Indices:
    """For each key, a row that has its outcome, or -1."""
    given = ~np.isnan(outcomes)
    if known is not None:
        agreed(known, given, key_of, places, "moments at which the outcome is known")
    return agreed(outcomes, given, key_of, places, "outcomes")


def picked(values: Any, rows: Indices, otherwise: Any) -> Any:
    """`values[rows]`, with `otherwise` where a row is -1."""
    if not len(values):
        return np.broadcast_to(otherwise, rows.shape).copy()
    return np.where(rows >= 0, values[rows], otherwise)


def class_numbers(cells: Cells, target: Hashable, classes: Sequence[Any]) -> Floats:
    """An outcome is the name of a class, or its position."""

    def key(label: Any) -> str:
        return "".join(str(label).casefold().replace("_", " ").split()).removesuffix(".0")

    numbers = {str(n): n for n in range(len(classes))} | {key(c): n for n, c in enumerate(classes)}
    labels, values = cells.code(cells.others[target]), []
    for index, label in enumerate(labels.labels):
        if not is_missing(label) and key(label) not in numbers and key(label) not in _GAPS:
            problem = f"{label!r} is none of the classes {_checks.listing(classes)}"
            with cells.places.in_errors():
                raise BadValue(labels.first_row(index), f"column {target!r}", problem)
        values.append(np.nan if is_missing(label) else numbers.get(key(label), np.nan))
    return np.array(values, float)[labels.codes]


def known_moments(cells: Cells, name: Hashable, outcomes: Floats, time: Stamps) -> Times:
    """When each outcome is known. Rows without one need not say, and get their own time."""
    rows = np.flatnonzero(~np.isnan(outcomes))
    if not len(rows):
        return time.instants
    return placed_moments(cells.stamps([name], rows), rows, time)


def placed_moments(stamps: Stamps, rows: Indices, time: Stamps) -> Times:
    require_same_kind(kind_of(stamps), kind_of(time), "the times in known_after", "those in time")
    known = time.instants.astype(np.result_type(time.instants, stamps.instants))
    known[rows] = stamps.instants
    return known


def label_text(label: Any) -> Any:
    """Equal for a label that is text in one table and a number in another."""
    if isinstance(label, tuple):
        return tuple(map(label_text, label))
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return str(label) if type(label) in (int, float) else label


@dataclass(frozen=True)
class Observations:
    """A table of outcomes, with at most one for each time and each of the series that it names."""

    title: str
    target: Hashable
    times: Keys
    # For each of the forecasts' series and group columns, the same column here, or None.
    labels: list[Coded | None]
    outcomes: Floats
    known: Times | None

    def rows_for(self, times: Keys, labels: Sequence[Coded]) -> Indices:
        """The row that holds the outcome of each forecast, or -1."""
        pairs = [(t.codes, _like(t, o)[o.codes]) for t, o in self._pairs(labels)]
        return positions_in([self.times, *(p[0] for p in pairs)], [times, *(p[1] for p in pairs)])

    def _pairs(self, labels: Sequence[Coded]) -> list[tuple[Coded, Coded]]:
        pairs = zip(self.labels, labels, strict=False)
        return [(theirs, ours) for theirs, ours in pairs if theirs is not None]

    def rows_for_series(self, times: Keys, series: Coded) -> Indices:
        """The same for labels that are tuples where there are several series columns."""
        parts = [label if isinstance(label, tuple) else (label,) for label in series.labels]
        if len(self.labels) == 1:
            return self.rows_for(times, [series])
        columns = [[p[n] if n < len(p) else None for p in parts] for n in range(len(self.labels))]
        return self.rows_for(times, [Coded(series.codes, column) for column in columns])

    def warn_of_strangers(self, labels: Sequence[Coded]) -> None:
        for theirs, ours in self._pairs(labels):
            if len(self.times) and len(lost := np.flatnonzero(_like(theirs, ours) < 0)):
                names = _checks.listing(repr(ours.labels[code]) for code in lost)
                warnings.warn(
                    f"these series match nothing in {self.title}, and so have no outcomes: "
                    f"{names}; it has {_checks.listing(map(repr, theirs.labels))}",
                    stacklevel=1,
                )


def _like(theirs: Coded, ours: Coded) -> Indices:
    """Their code for each of our labels, or -1."""
    codes = {label_text(label): code for code, label in enumerate(theirs.labels)}
    return np.array([codes.get(label_text(label), -1) for label in ours.labels], np.intp)


def read_observations(
    source: Source, layout: Layout, roles: Roles, time: Stamps, classes: Sequence[Any] | None
) -> Observations:
    """Reads the keys that the table of outcomes shares with the forecasts."""
    target, times = source.find(layout.target, "target"), source.find_all(roles.time, "time")
    keys = found_in(source, [*roles.series, *roles.by])
    column = layout.known_after is not None and not is_duration(layout.known_after)
    known_names = (
        [source.find(layout.known_after, "known-after")] if column and not roles.known else []
    )
    names = [*times, *(key for key in keys if key is not None), *known_names]
    cells = source.read(
        [], None if classes else target, list(dict.fromkeys(names + [target] * bool(classes)))
    )
    outcomes = class_numbers(cells, target, classes) if classes else cells.outcomes
    if (row := first(np.isinf(outcomes))) is not None:
        with cells.places.in_errors():
            raise BadValue(row, "", f"the outcome is {outcomes[row]}; it must be finite")
    stamps = cells.stamps(times) if len(outcomes) else time.take(slice(0))
    if len(time):
        require_same_kind(
            kind_of(stamps), kind_of(time), f"the times in {source.title}", "the forecasts'"
        )
    known = None
    if known_names:
        known = known_moments(cells, known_names[0], outcomes, stamps)
    elif layout.known_after is not None and not column:
        known = later(stamps, layout.known_after)
    labels = [None if key is None else cells.coded(key) for key in keys]
    rows = shared(outcomes, known, distinct([stamps, *labels])[1], cells.places)
    rows = rows[rows >= 0]
    return Observations(
        source.title,
        target,
        keys_of(stamps.instants[rows]),
        [None if column is None else column.take(rows) for column in labels],
        outcomes[rows],
        None if known is None else known[rows],
    )
