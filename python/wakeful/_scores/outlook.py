"""A planner's questions: the trend in accuracy, the bias, and the series that need a look."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._inputs.labels import cell_of
from wakeful._scores import demand
from wakeful._scores.grouping import sums_by
from wakeful._scores.measure import Measure
from wakeful._scores.record import Record
from wakeful._tables.keys import distinct

# Series differ much in size if one's mean outcome is this many times another's.
_MUCH = 10


@dataclass(frozen=True)
class Series:
    """Each series of each group."""

    record: Record
    codes: Indices
    firsts: Indices

    @classmethod
    def of(cls, record: Record) -> "Series | None":
        """None if there is only one."""
        columns = [x for x in (record.table.groups, record.table.series) if x is not None]
        if not columns:
            return None
        firsts, codes = distinct(columns)
        return cls(record, codes, firsts) if len(firsts) > 1 else None

    def name(self, code: int) -> str:
        table, row = self.record.table, self.firsts[code]
        given = (x for x in (table.groups, table.series) if x is not None)
        return " / ".join(str(cell_of(x.labels[x.codes[row]])) for x in given)


class ScaleFree(NamedTuple):
    # The geometric mean over series of the combination's loss over the average's.
    relative: float
    gained: int
    series: int


def scale_free(record: Record) -> ScaleFree | None:
    """None unless the series differ much in size."""
    if demand.points(record) is None or (series := Series.of(record)) is None:
        return None
    scores = record.scores
    scored = ~np.isnan(scores.combined)
    columns = [scored, np.abs(record.table.outcomes), scores.combined, scores.average]
    _, (rows, sizes, ours, theirs) = sums_by(series.codes, scored, columns)
    sizes = (sizes / rows)[sizes > 0]
    if not len(sizes) or sizes.max() / _MUCH < sizes.min():
        return None
    with np.errstate(all="ignore"):
        logs = np.log(Measure.of(record.loss)(ours) / Measure.of(record.loss)(theirs))
    if not len(logs := logs[np.isfinite(logs)]):
        return None
    return ScaleFree(float(np.exp(logs.mean())), int(np.count_nonzero(ours < theirs)), len(rows))


class Errors(NamedTuple):
    """Of what was issued, for groups of rows."""

    groups: Indices
    rows: Floats
    # Sums of |outcome|, of |error| and of forecast less outcome.
    demand: Floats
    absolute: Floats
    signed: Floats

    def share(self, sums: Floats) -> Floats:
        return np.asarray(sums / np.where(self.demand > 0, self.demand, np.nan))


@dataclass(frozen=True)
class Outlook:
    """Aggregates do not count, since their demand is that of their members again."""

    record: Record
    counted: Flags
    forecasts: Floats

    @classmethod
    def of(cls, record: Record) -> "Outlook | None":
        if (found := demand.points(record)) is None:
            return None
        forecasts = record.predictions if record.plan else found[0]
        counted = ~np.isnan(forecasts) & ~np.isnan(record.table.outcomes)
        if record.plan is not None and record.plan.aggregates is not None:
            counted &= ~record.plan.aggregates
        # Shares of demand mean little for a quantity that changes sign.
        outcomes = record.table.outcomes[counted]
        usable = len(outcomes) and outcomes.any() and 100 * (outcomes < 0).mean() < 5
        return cls(record, counted, forecasts) if usable else None

    def errors(self, codes: Any, rows: Flags) -> Errors:
        outcomes = self.record.table.outcomes
        with np.errstate(over="ignore"):
            errors = self.forecasts - outcomes
        groups, sums = sums_by(codes, rows, [rows, np.abs(outcomes), np.abs(errors), errors])
        return Errors(groups, *sums)

    def months(self) -> tuple[Any, Indices] | None:
        """The calendar months, and each row's."""
        if (time := self.record.table.time) is None or not time.dated:
            return None
        months = time.local.astype("M8[M]")
        codes = (months - (first := months.min())).astype(np.intp)
        return first + np.arange(codes.max() + 1), codes
