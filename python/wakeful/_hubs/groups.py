"""What is combined together: one output type of one target, as the chosen round asks for it."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wakeful import _limits
from wakeful._hubs.config import KINDS, Output
from wakeful._hubs.forecasts import Block, Forecasts
from wakeful._hubs.spelling import Label
from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._wording import option


@dataclass(frozen=True)
class Group:
    # With the ids that are combined, and the widest of the rounds' limits.
    output: Output
    # A row for each of these tasks, by round.
    tasks: Indices
    models: list[str]
    # Rows by models by ids, and rows by ids for the model that is compared with.
    values: Floats
    against: Floats | None
    # The forecasts that were left out for having other ids.
    unfit: int


def groups(
    forecasts: Forecasts,
    last: int,
    targets: Collection[str],
    members: Collection[str],
    against: str | None,
) -> list[Group]:
    """One for each output that some member gave in the round `last`."""
    is_member, rounds = np.isin(forecasts.models, list(members)), forecasts.tasks.rounds
    current: dict[object, list[Block]] = {}
    earlier = []
    for block in (block for block in forecasts.blocks if block.output.target.name in targets):
        output = block.output
        if (is_member[block.models] & (rounds[block.tasks] == last)).any():
            key = output.target, output.kind, output.ids, output.required
            current.setdefault(key, []).append(block)
        else:
            earlier.append(block)

    made = []
    for own in current.values():
        output = own[0].output
        given = [b.values[is_member[b.models] & (rounds[b.tasks] == last)] for b in own]
        ids = _chosen_ids(output, ~np.isnan(np.concatenate(given)))
        kin = [
            b for b in earlier if (b.output.target, b.output.kind) == (output.target, output.kind)
        ]
        fitted = [_with_ids(block, ids) for block in own + kin]
        unfit = sum(is_member[b.models].sum() for b in own + kin)
        unfit -= sum(is_member[b.models].sum() for b in fitted)
        outputs = [block.output for block in fitted if is_member[block.models].any()]
        low, high = min(x.low for x in outputs), max(x.high for x in outputs)
        output = replace(output, ids=ids, low=low, high=high)
        made.append(_stacked(forecasts, output, fitted, is_member, against, int(unfit)))
    order = list(targets)
    return sorted(
        made, key=lambda g: (order.index(g.output.target.name), KINDS.index(g.output.kind))
    )


def _chosen_ids(output: Output, given: Any) -> tuple[Label, ...]:
    """The required ones, and those optional ones that cost few forecasts or none."""
    if output.kind == "pmf":
        wanted = given.any(axis=0)
    elif output.required:
        wanted = given.all(axis=0)
    else:
        sets, counts = np.unique(given, axis=0, return_counts=True)
        wanted = sets[counts.argmax()]
    return tuple(label for label, kept in zip(output.ids, wanted, strict=True) if kept)


def _with_ids(block: Block, ids: tuple[Label, ...]) -> Block:
    """The forecasts that have these ids. A category that a pmf leaves out has no probability."""
    own = block.output.ids
    if own == ids and len(block.output.required) == len(ids):
        return block
    values = np.full((len(block.values), len(ids)), np.nan)
    for place, label in enumerate(ids):
        if label in own:
            values[:, place] = block.values[:, own.index(label)]
    if block.output.kind == "pmf":
        values = np.nan_to_num(values)
        fit = np.abs(values.sum(axis=1) - 1) < 1e-9
    else:
        fit = ~np.isnan(values).any(axis=1)
    return Block(block.output, block.tasks[fit], block.models[fit], values[fit])


def _stacked(
    forecasts: Forecasts,
    output: Output,
    blocks: list[Block],
    is_member: Flags,
    against: str | None,
    unfit: int,
) -> Group:
    everything = forecasts.tasks
    tasks = np.unique(np.concatenate([b.tasks[is_member[b.models]] for b in blocks]))
    # Neither the order of a file's rows nor a model that is no member may change a result.
    keys = [everything.rounds, *everything.codes.values()]
    tasks = tasks[np.lexsort([key[tasks] for key in reversed(keys)])]
    models = np.unique(np.concatenate([b.models[is_member[b.models]] for b in blocks]))
    row_of, column_of = np.full(len(everything.rounds), -1), np.full(len(is_member), -1)
    row_of[tasks], column_of[models] = np.arange(len(tasks)), np.arange(len(models))

    shape = len(tasks), len(models), len(output.ids)
    what = f"the {output.kind} forecasts of {output.target.name!r}"
    _limits.require_memory(
        16 * math.prod(shape), what, f"leave out some models with {option('exclude')}"
    )
    values = np.full(shape, np.nan)
    rival = None if against is None else np.full((shape[0], shape[2]), np.nan)
    for block in blocks:
        rows, columns = row_of[block.tasks], column_of[block.models]
        kept = slice(None) if (columns >= 0).all() else columns >= 0
        values[rows[kept], columns[kept]] = block.values[kept]
        if rival is not None and against in forecasts.models:
            own = (block.models == forecasts.models.index(against)) & (rows >= 0)
            rival[rows[own]] = block.values[own]
    names = [forecasts.models[model] for model in models]
    return Group(output, tasks, names, values, rival, unfit)
