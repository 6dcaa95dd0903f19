"""`scores` with the measures of demand planning."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from wakeful import _checks
from wakeful._scores import demand, skill
from wakeful._scores.grouping import By, Grouping
from wakeful._scores.record import Record
from wakeful._tables import training
from wakeful._wording import option


def scores(
    record: Record, past: training.Past | None, by: By, measures: Any, train: Any, weight: Hashable
) -> dict[Any, Any]:
    wanted = checked(measures, train, weight)
    scales = training.scales(record.table, past or training.Past(), train, weight)
    scaled = [name for name in wanted if name in demand.SCALED]
    if scaled and train is None and record.scores.count and np.isnan(scales.absolute).all():
        raise ValueError(
            f"{scaled[0]} is scaled by each series' past changes, and no series had two outcomes "
            f"at the first issue; give {option('train')}, a table of earlier outcomes"
        )
    grouping = Grouping.of(record, by)
    groups, forecasters, columns = skill.lines(record, grouping)
    found = demand.measured(record, grouping, scales, wanted)
    wanted += ["left_out"] * (bool(scaled) or weight is not None)
    return grouping.beside(groups, columns | {x: found[x][groups, forecasters] for x in wanted})


def checked(measures: Any, train: Any, weight: Hashable) -> list[str]:
    given = measures if isinstance(measures, list | tuple) else [measures] * (measures is not None)
    wanted = [_checks.choice("each of measures", name, demand.MEASURES) for name in given]
    if not wanted:
        raise ValueError(f"name some of {', '.join(demand.MEASURES)} with {option('measures')}")
    if weight is not None and (train is None or not isinstance(weight, Hashable)):
        raise ValueError(f"{option('weight')} names a column of {option('train')}")
    return list(dict.fromkeys(wanted))
