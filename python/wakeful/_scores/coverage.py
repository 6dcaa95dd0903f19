"""How often outcomes fell under each quantile, and inside the interval."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wakeful._inputs.arrays import Flags, Floats
from wakeful._scores.grouping import By, Grouping
from wakeful._scores.record import Record
from wakeful.losses import Pinball


class Band(NamedTuple):
    """What should hold the share `level` of outcomes. A quantile has no lower end."""

    level: float
    lower: Floats | None
    upper: Floats

    def judge(self, outcomes: Floats) -> tuple[Flags, Flags]:
        """The rows that have an outcome and finite ends, and those of them that are covered."""
        judged = ~np.isnan(outcomes) & np.isfinite(self.upper)
        if self.lower is None:
            return judged, judged & (outcomes <= self.upper)
        judged &= np.isfinite(self.lower)
        return judged, judged & (self.lower <= outcomes) & (outcomes <= self.upper)


def issued_quantiles(record: Record) -> tuple[Sequence[float], Floats]:
    """The levels, if there are any, and the quantiles as rows by levels."""
    if record.levels is not None and record.quantiles is not None:
        return record.levels, record.quantiles
    if isinstance(record.loss, Pinball):
        levels = np.atleast_1d(record.loss.level).tolist()
        return levels, record.predictions.reshape(-1, len(levels))
    return [], np.zeros((len(record.table), 0))


def bands(record: Record) -> list[Band]:
    levels, quantiles = issued_quantiles(record)
    found = [Band(level, None, values) for level, values in zip(levels, quantiles.T, strict=True)]
    if record.interval is not None and record.intervals is not None:
        found.append(Band(record.interval, *record.intervals.T))
    return found


def main_band(record: Record) -> Band | None:
    """The interval, or else all that lies between the outermost quantiles."""
    if not (found := bands(record)):
        return None
    first, last = found[0], found[-1]
    if last.lower is not None or len(found) == 1:
        return last
    return Band(last.level - first.level, first.upper, last.upper)


def coverage(record: Record, by: By) -> dict[Any, Any]:
    columns = counted(record, by)
    rows = columns.pop("rows")
    return columns | {"covered": columns["covered"] / rows}


def counted(record: Record, by: By) -> dict[Any, Any]:
    """With the numbers of `rows` that were judged, and of those that were `covered`."""
    grouping, outcomes, found = Grouping.of(record, by), record.table.outcomes, bands(record)
    rows, hits = np.zeros((2, grouping.count, len(found)))
    for index, band in enumerate(found):
        judged, inside = band.judge(outcomes)
        rows[:, index] = np.bincount(grouping.codes[judged], minlength=grouping.count)
        hits[:, index] = np.bincount(grouping.codes[inside], minlength=grouping.count)
    groups, which = np.nonzero(rows)
    columns = {
        "level": np.array([band.level for band in found], float)[which],
        "covered": hits[groups, which],
        "rows": rows[groups, which],
    }
    kinds = ["quantile" if band.lower is None else "interval" for band in found]
    if len(set(kinds)) > 1:
        columns["kind"] = np.array(kinds)[which]
    return grouping.beside(groups, columns)
