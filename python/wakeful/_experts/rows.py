"""A run's input, and the order in which its rows are played."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np

from wakeful._experts.forecasts import Forecasts
from wakeful._inputs.arrays import Flags, Floats, Indices, as_floats, as_vector, require_length
from wakeful._inputs.frames import Frame
from wakeful._inputs.labels import Coded, encode
from wakeful._inputs.times import Times, as_times, floored


@dataclass(frozen=True)
class Rows:
    forecasts: Forecasts
    outcomes: Floats
    # Rows with equal `time` are forecast together. `moment` is finer, and orders them.
    time: Times | None = None
    moment: Times | None = None
    series: Coded | None = None
    groups: Coded | None = None
    awake: Floats | None = None

    def __len__(self) -> int:
        return len(self.forecasts.values)

    def take(self, rows: Any) -> "Rows":
        def part(values: Any) -> Any:
            if values is None:
                return None
            return values.take(rows) if isinstance(values, Coded) else values[rows]

        forecasts = replace(self.forecasts, values=self.forecasts.values[rows])
        others = self.outcomes, self.time, self.moment, self.series, self.groups, self.awake
        return Rows(forecasts, *map(part, others))


def read_rows(
    forecasts: Forecasts,
    outcomes: Any,
    *,
    time: Any = None,
    every: str | timedelta | None = None,
    series: Any = None,
    groups: Any = None,
    awake: Any = None,
) -> Rows:
    count = len(forecasts.values)
    moment = None if time is None else as_times(time, wall_clock=every is not None)
    if every is not None and moment is None:
        raise ValueError("every needs a time column")
    rows = Rows(
        forecasts,
        as_vector(outcomes, "outcomes", count).copy(),
        moment if every is None or moment is None else floored(moment, every),
        moment,
        None if series is None else encode(series, "series").complete("series"),
        None if groups is None else encode(groups, "by").complete("group"),
        None if awake is None else _read_awake(awake, forecasts),
    )
    for what, column in [("time", rows.time), ("series", rows.series), ("by", rows.groups)]:
        if column is not None:
            require_length(what, len(column), count)
    return rows


def _read_awake(awake: Any, forecasts: Forecasts) -> Floats:
    if Frame.accepts(awake):
        frame = Frame(awake)
        degrees = frame.matrix(forecasts.names or frame.names)
    else:
        degrees = as_floats(awake, "awake")
    if degrees.shape != (shape := forecasts.values.shape[:2]):
        raise ValueError(f"awake must have the forecasts' shape {shape}, not {degrees.shape}")
    return degrees


@dataclass(frozen=True)
class Steps:
    """The rows by (group, time, series). None stands for input order, and for a time per row."""

    order: Indices | None
    closes: Flags | None
    group_sizes: list[int] | None

    def of(self, values: Any) -> Any:
        """A column, in the order of the steps."""
        return values if self.order is None else values[self.order]

    def restore(self, values: Floats) -> Floats:
        """The inverse of `of`."""
        if self.order is None:
            return values
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored


def arrange(rows: Rows) -> Steps:
    keys: list[Any] = [] if rows.groups is None else [rows.groups.codes]
    if rows.time is not None:
        keys.append(rows.time)
    clocks = len(keys)
    if rows.time is not None and rows.series is not None:
        keys.append(rows.series.codes)
    if rows.moment is not rows.time:
        keys.append(rows.moment)
    if not keys or not len(rows):
        return Steps(None, None, None)

    order = None if rows.groups is None and _in_order(keys) else np.lexsort(keys[::-1])
    closes = None
    if rows.time is not None:
        closes = np.zeros(len(rows), bool)
        closes[-1] = True
        for key in keys[:clocks]:
            ordered = key if order is None else key[order]
            closes[:-1] |= ordered[1:] != ordered[:-1]
    sizes = None if rows.groups is None else np.bincount(rows.groups.codes).tolist()
    return Steps(order, closes, sizes)


def _in_order(keys: list[Any]) -> bool:
    tied = np.ones(len(keys[0]) - 1, bool)
    for key in keys:
        if (tied & (key[1:] < key[:-1])).any():
            return False
        tied &= key[1:] == key[:-1]
    return True
