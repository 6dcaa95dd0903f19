"""Each forecaster's mean loss, and its skill against all the others on the rows that they share."""

from collections.abc import Iterator
from functools import reduce
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from wakeful._inputs.arrays import Floats, Indices
from wakeful._scores.grouping import By, Grouping
from wakeful._scores.measure import Measure
from wakeful._scores.record import Record
from wakeful._tables.forecasts import loss_table

BASELINES = ("combined", "average", "median")
_BLOCK_VALUES = 2**18


def forecaster_names(record: Record) -> list[str]:
    """The baselines and then the experts, one of whom may have a baseline's name."""
    experts = map(str, record.table.forecasts.labels)
    return [*BASELINES, *(f"{name} (expert)" if name in BASELINES else name for name in experts)]


def expert_losses(record: Record, rows: Any, experts: slice = slice(None)) -> tuple[Floats, Floats]:
    """Rows by experts: the losses, and how much each counts. Both are 0 for a sleeper."""
    table = record.table
    values = np.ascontiguousarray(table.forecasts.values[rows, experts])
    awake = None if table.awake is None else np.ascontiguousarray(table.awake[rows, experts])
    core, specs = loss_table(values, table.outcomes[rows], awake, record.loss)
    losses = core.expert_losses(specs).reshape(values.shape[:2])
    asleep = np.isnan(losses)
    losses[asleep] = 0
    return losses, np.where(asleep, 0.0, 1.0 if awake is None else awake)


def scores(record: Record, by: By) -> dict[Any, Any]:
    grouping, measure = Grouping.of(record, by), Measure.of(record.loss)
    rows = np.flatnonzero(~np.isnan(record.scores.combined))
    rows = rows[np.argsort(grouping.codes[rows], kind="stable")]
    lines = [np.zeros((5, 0))]
    with np.errstate(all="ignore"):
        for group, parts in groupby(_sums(record, rows, grouping.codes), lambda part: part[0]):
            counts, totals, shared = reduce(_added, (part[1:] for part in parts))
            present = np.flatnonzero(counts)
            loss = measure(totals[present] / counts[present])
            relative = _relative_skill(measure(shared[np.ix_(present, present)]))
            relative = np.where((loss == 0) & loss.any() | np.isinf(loss), loss, relative)
            lines.append(
                np.array([np.full(len(loss), group), present, counts[present], loss, relative])
            )
    groups, forecasters, counts, loss, relative = np.concatenate(lines, axis=1)
    columns = {
        "forecaster": np.array(forecaster_names(record))[forecasters.astype(np.intp)],
        # A row on which an expert was partly awake counts less.
        "rows": counts if (counts % 1).any() else counts.astype(np.int64),
        "loss": loss,
        "relative": relative,
    }
    return grouping.beside(groups.astype(np.intp), columns)


def _added(first: Any, second: Any) -> Any:
    return tuple(a + b for a, b in zip(first, second, strict=True))


def _sums(
    record: Record, rows: Indices, codes: Indices
) -> Iterator[tuple[int, Floats, Floats, Floats]]:
    """For pieces of each group: its number, and each forecaster's rows, total loss, and total loss
    on the rows that it shares with each other."""
    size = max(_BLOCK_VALUES // max(record.table.forecasts.values[:1].size, 1), 64)
    for top in range(0, len(rows), size):
        block = rows[top : top + size]
        own, awake = expert_losses(record, block)
        losses = np.column_stack([*(getattr(record.scores, n)[block] for n in BASELINES), own])
        awake = np.column_stack([np.ones((len(block), len(BASELINES))), awake])
        losses *= awake
        infinite = np.isinf(losses)
        finite = np.where(infinite, 0, losses)
        edges = np.flatnonzero(np.diff(codes[block], prepend=-1, append=-1))
        for start, stop in pairwise(edges.tolist()):
            part = slice(start, stop)
            shared = finite[part].T @ awake[part]
            if infinite[part].any():
                shared[infinite[part].T @ awake[part] > 0] = np.inf
            yield codes[block[start]], awake[part].sum(axis=0), losses[part].sum(axis=0), shared


def _relative_skill(shared: Floats) -> Floats:
    """The geometric mean of a forecaster's ratios to each forecaster, itself included.

    A pair without a positive, finite ratio is left out, so that one perfect or hopeless forecaster
    does not settle everyone's figure.
    """
    logs = np.log(shared)
    ratios = logs - logs.T
    np.fill_diagonal(ratios, 0)
    usable = np.isfinite(ratios)
    return np.asarray(np.exp(np.where(usable, ratios, 0).sum(axis=1) / usable.sum(axis=1)))
