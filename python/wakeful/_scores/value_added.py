"""What each step adds: the combination to the plain average, and overrides to the combination."""

from typing import Any

import numpy as np

from wakeful._scores.grouping import By, Grouping, sums_by
from wakeful._scores.measure import Measure, change
from wakeful._scores.record import Record


def value_added(record: Record, by: By) -> dict[Any, Any]:
    grouping, scores = Grouping.of(record, by), record.scores
    steps = {"average": scores.average, "combined": scores.combined}
    if record.table.overrides is not None:
        steps["override"] = record.losses
    scored = ~np.isnan(scores.combined)
    groups, (rows, *sums) = sums_by(grouping.codes, scored, [scored, *steps.values()])
    losses = Measure.of(record.loss)(np.transpose(sums) / rows[:, None])
    changes = [[np.nan, *map(change, line[1:], line[:-1])] for line in losses.tolist()]
    columns = {
        "step": np.tile(list(steps), len(groups)),
        "rows": np.repeat(rows.astype(np.int64), len(steps)),
        "loss": losses.reshape(-1),
        "change": np.array(changes, float).reshape(-1),
    }
    return grouping.beside(np.repeat(groups, len(steps)), columns)
