"""`scores` with the measures of demand planning."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from wakeful import _checks
from wakeful._inputs.arrays import Floats
from wakeful._scores import demand, skill
from wakeful._scores.grouping import By, Grouping
from wakeful._scores.record import Record
from wakeful._tables import training
from wakeful._wording import option


def scores(
    record: Record, past: training.Past, by: By, measures: Any, train: Any, weight: Hashable
) -> dict[Any, Any]:
    wanted, grouping = checked(measures, train, weight), Grouping.of(record, by)
    sums, fault = summed(record, past, grouping, wanted, train, weight)
    if fault is not None:
        raise ValueError(fault)
    groups, forecasters, columns = skill.lines(record, grouping)
    found = demand.measured(sums[groups, forecasters], wanted, weighted=weight is not None)
    return grouping.beside(groups, columns | found)


def summed(
    record: Record,
    past: training.Past,
    grouping: Grouping,
    wanted: list[str],
    train: Any,
    weight: Hashable,
) -> tuple[Floats, str | None]:
    """The measures' sums, and what is wrong with them if there are no other series."""
    scales = training.scales(record.table, past, train, weight)
    scaled, fault = [name for name in wanted if name in demand.SCALED], scales.fault
    if scaled and train is None and record.scores.count and np.isnan(scales.absolute).all():
        fault = (
            f"{scaled[0]} is scaled by each series' past changes, and no series had two outcomes "
            f"at the first issue; give {option('train')}, a table of earlier outcomes"
        )
    return demand.summed(record, grouping, scales, wanted), fault


def checked(measures: Any, train: Any, weight: Hashable) -> list[str]:
    given = measures if isinstance(measures, list | tuple) else [measures] * (measures is not None)
    wanted = [_checks.choice("each of measures", name, demand.MEASURES) for name in given]
    if not wanted:
        raise ValueError(f"name some of {', '.join(demand.MEASURES)} with {option('measures')}")
    if weight is not None and (train is None or not isinstance(weight, Hashable)):
        raise ValueError(f"{option('weight')} names a column of {option('train')}")
    return list(dict.fromkeys(wanted))
