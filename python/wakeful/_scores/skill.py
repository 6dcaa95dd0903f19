"""Each forecaster's mean loss, and its skill against all the others on the rows that they share."""

from collections.abc import Iterator
from functools import reduce
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from wakeful._inputs.arrays import Floats, Indices
from wakeful._scores.grouping import By, Grouping
from wakeful._scores.measure import Measure
from wakeful._scores.record import Record
from wakeful._tables.forecasts import loss_table

BASELINES = ("combined", "average", "median")
_BLOCK_VALUES, _BLOCK_PAIRS = 2**18, 2**20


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


class Sums(NamedTuple):
    """Each forecaster's rows and total loss. For some of them, the total loss on the rows that they
    share with each forecaster: their own, and that forecaster's."""

    counts: Floats
    totals: Floats
    ours: Floats
    theirs: Floats


def scores(record: Record, by: By) -> dict[Any, Any]:
    groups, _, columns = lines(record, grouping := Grouping.of(record, by))
    return grouping.beside(groups, columns)


def lines(record: Record, grouping: Grouping) -> tuple[Indices, Indices, dict[str, Any]]:
    """Each line's group and forecaster, and the columns."""
    measure, names, found = Measure.of(record.loss), forecaster_names(record), [np.zeros((5, 0))]
    size = max(_BLOCK_PAIRS // len(names), 1)
    for block in (slice(start, start + size) for start in range(0, len(names), size)):
        for group, sums in summed(record, grouping, block):
            own = figures(measure, sums, block)
            found.append(np.array([np.full(len(own[0]), group), *own]))
    whole = np.concatenate(found, axis=1)
    groups, forecasters, counts, loss, relative = whole[:, np.argsort(whole[0], kind="stable")]
    columns = {
        "forecaster": np.array(names)[forecasters.astype(np.intp)],
        # A row on which an expert was partly awake counts less.
        "rows": counts if (counts % 1).any() else counts.astype(np.int64),
        "loss": loss,
        "relative": relative,
    }
    return groups.astype(np.intp), forecasters.astype(np.intp), columns


def summed(record: Record, grouping: Grouping, block: slice) -> Iterator[tuple[int, Sums]]:
    """For each group with a scored row, with the pairs of the forecasters in `block`."""
    rows = np.flatnonzero(~np.isnan(record.scores.combined))
    rows = rows[np.argsort(grouping.codes[rows], kind="stable")]
    for group, parts in groupby(_pieces(record, rows, grouping.codes, block), lambda x: x[0]):
        with np.errstate(all="ignore"):
            sums = reduce(lambda a, b: Sums(*map(np.add, a, b)), (part[1] for part in parts))
        yield group, sums


def _pieces(
    record: Record, rows: Indices, codes: Indices, block: slice
) -> Iterator[tuple[int, Sums]]:
    size = max(_BLOCK_VALUES // max(record.table.forecasts.values[:1].size, 1), 64)
    for top in range(0, len(rows), size):
        some = rows[top : top + size]
        own, awake = expert_losses(record, some)
        losses = np.column_stack([*(getattr(record.scores, n)[some] for n in BASELINES), own])
        awake = np.column_stack([np.ones((len(some), len(BASELINES))), awake])
        losses *= awake
        edges = np.flatnonzero(np.diff(codes[some], prepend=-1, append=-1))
        for part in (slice(*ends) for ends in pairwise(edges.tolist())):
            ours = _shared(losses[part, block], awake[part])
            theirs = (
                ours.T
                if len(ours) == losses.shape[1]
                else _shared(losses[part], awake[part, block]).T
            )
            with np.errstate(over="ignore"):
                sums = Sums(awake[part].sum(axis=0), losses[part].sum(axis=0), ours, theirs)
            yield codes[some[part.start]], sums


@np.errstate(over="ignore")
def _shared(losses: Floats, awake: Floats) -> Floats:
    infinite = np.isinf(losses)
    shared = np.where(infinite, 0, losses).T @ awake
    if infinite.any():
        shared[infinite.T @ awake > 0] = np.inf
    return shared


@np.errstate(all="ignore")
def figures(measure: Measure, sums: Sums, block: slice) -> tuple[Indices, Floats, Floats, Floats]:
    """The forecasters of `block` that have rows; those rows, their loss and their relative skill.

    That is the geometric mean of the ratios to each forecaster, itself included. A pair without a
    positive, finite ratio is left out, so that one perfect or hopeless forecaster does not settle
    everyone's figure.
    """
    numbers, present = np.arange(len(sums.counts))[block], sums.counts > 0
    ratios = np.log(measure(sums.ours)) - np.log(measure(sums.theirs))
    ratios[np.arange(len(numbers)), numbers] = 0
    usable = np.isfinite(ratios) & present
    relative = np.exp(ratios.sum(axis=1, where=usable) / usable.sum(axis=1))
    every = measure(sums.totals / sums.counts)
    loss, kept = every[block], present[block]
    relative = np.where((loss == 0) & every[present].any() | np.isinf(loss), loss, relative)
    return numbers[kept], sums.counts[block][kept], loss[kept], relative[kept]
