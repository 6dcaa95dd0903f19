"""The measures of demand planning: MASE, RMSSE, WAPE and bias."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from wakeful._inputs.arrays import Floats
from wakeful._scores.coverage import issued_quantiles
from wakeful._scores.grouping import Grouping
from wakeful._scores.record import Record
from wakeful._settings import traits
from wakeful._tables.keys import distinct
from wakeful._wording import option

if TYPE_CHECKING:
    from wakeful._tables.training import Scales

MEASURES = ("mase", "rmsse", "wape", "bias")
SCALED = MEASURES[:2]
# For each group and forecaster.
SUMS = 7


def points(record: Record) -> tuple[Floats, Floats] | None:
    """The combined forecast before overrides, and the experts'. Of quantiles, their medians."""
    combined, values = record.combined, record.table.forecasts.values
    if traits(record.loss).on_probabilities:
        return None
    if values.ndim == 2:
        return combined, values
    if 0.5 not in (levels := list(issued_quantiles(record)[0])):
        return None
    return combined[:, levels.index(0.5)], values[:, :, levels.index(0.5)]


def _forecasters(record: Record, rows: Any) -> Iterator[tuple[Floats, Floats]]:
    """In the order of `skill.forecaster_names`: the forecasts, and how much each row counts."""
    if (found := points(record)) is None:
        raise ValueError(
            f"{option('measures')} is for point forecasts, or quantiles with the level 0.5, and "
            f"not for those of {record.loss}"
        )
    combined, values = (x[rows] for x in found)
    awake = ~np.isnan(values) * (1.0 if record.table.awake is None else record.table.awake[rows])
    ordered, count = np.sort(np.where(awake > 0, values, np.nan), axis=1), (awake > 0).sum(axis=1)
    middle = np.take_along_axis(ordered, np.c_[(count - 1) // 2, count // 2], axis=1)
    values, ones = np.where(awake > 0, values, 0), np.ones(len(combined))
    yield combined, ones
    yield (values * awake).sum(axis=1) / awake.sum(axis=1), ones
    yield middle.mean(axis=1), ones
    yield from zip(values.T, awake.T, strict=True)


def summed(record: Record, grouping: Grouping, scales: "Scales", measures: Sequence[str]) -> Floats:
    """Groups by forecasters by the sums that `measured` takes. Those of other series add to them.

    MASE and RMSSE leave out a series whose history has no change, and all leave out one that has
    no weight.
    """
    rows = np.flatnonzero(~np.isnan(record.scores.combined))
    outcomes, groups, series = (
        record.table.outcomes[rows],
        grouping.codes[rows],
        scales.series[rows],
    )
    firsts, cell_of = distinct([groups, series])
    groups, series = groups[firsts], series[firsts]
    weighted, weights = ~np.isnan(scales.weights[series]), np.nan_to_num(scales.weights[series])
    scaled = weighted & (scales.absolute[series] > 0)
    usable = scaled if set(measures) & set(SCALED) else weighted

    def total(values: Any, where: Any) -> Floats:
        sums = np.bincount(groups, np.where(where, weights * values, 0), grouping.count)
        return sums.astype(float)

    found = []
    with np.errstate(all="ignore"):
        for forecasts, awake in _forecasters(record, rows):
            errors = forecasts - outcomes
            count, signed, absolute, squared, size = (
                np.bincount(cell_of, awake * x, len(firsts))
                for x in (1, errors, np.abs(errors), errors**2, np.abs(outcomes))
            )
            ratios = (
                absolute / count / scales.absolute[series],
                squared / count / scales.squared[series],
            )
            counted = scaled & (count > 0)
            found.append(
                [
                    *(total(x, counted) for x in (ratios[0], np.sqrt(ratios[1]), 1)),
                    *(total(x, weighted) for x in (absolute, signed, size)),
                    np.bincount(groups[(count > 0) & ~usable], None, grouping.count),
                ]
            )
    return np.transpose(found, (2, 0, 1))


@np.errstate(all="ignore")
def measured(sums: Floats, measures: Sequence[str], *, weighted: bool) -> dict[str, Any]:
    """A column for each measure, from a line of sums each. `left_out` counts series."""
    mase, rmsse, series, absolute, signed, demand, left_out = sums.T
    demand = np.where(demand > 0, demand, np.nan)
    ratios = mase / series, rmsse / series, absolute / demand, signed / demand
    columns = {name: ratios[MEASURES.index(name)] for name in measures}
    lacks = weighted or set(measures) & set(SCALED)
    return columns | ({"left_out": left_out.astype(np.int64)} if lacks else {})
