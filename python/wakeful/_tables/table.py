"""The table that a combiner is given."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wakeful._inputs.arrays import Floats
from wakeful._inputs.frames import Frame
from wakeful._inputs.labels import Coded, cell_of, encode, label_array
from wakeful._inputs.places import Places
from wakeful._summary import SummaryParts
from wakeful._tables.forecasts import Forecasts
from wakeful._tables.keys import Steps, arrange
from wakeful._time.stamps import Stamps, Times


@dataclass(frozen=True)
class Origin:
    """The columns that name a table's rows, as the user gave them."""

    frame: Frame
    names: list[Hashable]
    # Keys that came as arrays, under the names of their roles.
    others: Mapping[str, Any] = field(default_factory=dict)
    target: Hashable = "outcome"
    # Whether the frame's own column of that name holds the table's outcomes.
    has_target: bool = False
    # The frame's row for each of the table's, unless they are the same.
    rows: Any = None
    # A long table's index says nothing of the rows that are made from it.
    keeps_index: bool = True
    # The texts of those of a file's columns that the frame holds as codes, in a quarter of the
    # room.
    packed: Mapping[Hashable, Any] = field(default_factory=dict)

    def take(self, rows: Any) -> "Origin":
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def keys(self) -> dict[Any, Any]:
        """Each column, with a value for each of the table's rows."""
        frame, others = self._at_rows()
        return {name: frame[name] for name in self.names} | others

    def _at_rows(self) -> tuple[Frame, dict[str, Any]]:
        others = {name: _column(values, self.rows) for name, values in self.others.items()}
        frame = (
            self.frame if self.rows is None or not self.frame.names else self.frame.take(self.rows)
        )
        if self.packed:
            frame = Frame(
                frame.as_given() | {name: x.gather(frame[name]) for name, x in self.packed.items()}
            )
        return frame, others

    def with_columns(self, added: Mapping[Any, Any], outcomes: Floats | None = None) -> Any:
        """The user's kind of frame, with the keys, the target if it is given, and then `added`."""
        (frame, others), names = self._at_rows(), self.names
        if outcomes is not None and self.has_target:
            names = [*names, self.target]
        elif outcomes is not None:
            others |= {self.target: outcomes}  # type: ignore[dict-item]
        if clash := [name for name in added if name in others]:
            raise ValueError(f"rename the column {clash[0]!r}: the result has one of that name")
        made = frame.native(names, {**others, **added})
        return (
            made if self.keeps_index or not hasattr(made, "iloc") else made.reset_index(drop=True)
        )


def _column(values: Any, rows: Any) -> Any:
    """Values as every kind of frame takes them."""
    if not isinstance(values, Coded) and values.ndim > 1:
        values = encode(values, "time")
    if isinstance(values, Coded):
        values = label_array(list(map(cell_of, values.labels)))[values.codes]
    values = values if rows is None else values[rows]
    if values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] not in ("D", "ns"):
        return values.astype(f"{values.dtype.kind}8[us]")
    return values if values.dtype.kind in "fiubmM" else values.tolist()


@dataclass(frozen=True)
class ForecastTable:
    """A row for each issue, series and time, with every expert's forecast."""

    forecasts: Forecasts
    outcomes: Floats
    time: Stamps | None = None
    # Without issue times, rows of one period are forecast together, or else those of one time.
    period: Times | None = None
    issued: Stamps | None = None
    # When each outcome is known, if the user has said.
    known: Times | None = None
    series: Coded | None = None
    groups: Coded | None = None
    awake: Floats | None = None
    # For each row, how many earlier ones have its series and time. Set only for a state file.
    ties: Any = None
    # The earliest time that issues after this table's forecast, if there are any.
    later_time: int | None = None
    # A planner's figure for each row, or NaN.
    overrides: Floats | None = None
    # The kind of each row, as text. A state's rows from before it was given one have None.
    context: Coded | None = None
    origin: Origin = field(default_factory=lambda: Origin(Frame({}), []))
    places: Places = Places()
    # How the table was read.
    account: SummaryParts = field(default_factory=SummaryParts)

    def __len__(self) -> int:
        return len(self.forecasts.values)

    @property
    def issues(self) -> Times | None:
        """Equal for rows that are forecast together, and in their order."""
        if self.issued is not None:
            return self.issued.instants
        return self.period if self.period is not None or self.time is None else self.time.instants

    def arrange(self) -> Steps:
        within = [] if self.series is None else [self.series.codes]
        if self.time is not None and self.issues is not self.time.instants:
            within.append(self.time.instants)
        return arrange(self.groups, self.issues, within)

    def take(self, rows: Any) -> "ForecastTable":
        """`rows` are positions."""
        arrays = ["outcomes", "period", "known", "awake", "ties", "overrides"]
        others = ["time", "issued", "series", "groups", "context", "origin", "places"]
        parts = {n: x[rows] for n in arrays if (x := getattr(self, n)) is not None}
        parts |= {n: x.take(rows) for n in others if (x := getattr(self, n)) is not None}
        forecasts = replace(self.forecasts, values=self.forecasts.values[rows])
        return replace(self, forecasts=forecasts, **parts)
