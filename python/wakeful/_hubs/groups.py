"""What is combined together: one output type of one target, as the chosen round asks for it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from wakeful import _limits
from wakeful._hubs.columns import MEMBER, MODEL, ROUND, ROW, TASK
from wakeful._hubs.config import KINDS, Output
from wakeful._hubs.forecasts import Block, Forecasts
from wakeful._hubs.spelling import Label
from wakeful._inputs.arrays import Flags, Floats
from wakeful._wording import option


@dataclass(frozen=True)
class Group:
    # With the ids that are combined, and the widest of the rounds' limits.
    output: Output
    # The tasks that a member forecast, by round, with ROW.
    tasks: pl.DataFrame
    models: list[str]
    # Rows by models by ids, and rows by ids for the model that is compared with.
    values: Floats
    against: Floats | None
    # The forecasts that were left out for having other ids.
    unfit: int

    @cached_property
    def newest(self) -> slice:
        """The rows of the chosen round."""
        return slice(self.tasks[ROUND].search_sorted(self.tasks[ROUND][-1], "left"), None)

    @property
    def middles(self) -> pl.DataFrame:
        """Each model's point forecast, or its middle quantile."""
        values = self.values[:, :, len(self.output.ids) // 2]
        return pl.DataFrame(
            values, [f"({n})" for n in range(len(self.models))], orient="row"
        ).fill_nan(None)


def groups(
    forecasts: Forecasts, last: int, targets: Sequence[str], against: str | None
) -> list[Group]:
    """One for each output that some member gave in the round `last`."""
    current: dict[object, list[Block]] = {}
    earlier, now = [], pl.col(MEMBER) & (pl.col(ROUND) == last)
    for block in forecasts.blocks:
        output = block.output
        if len(block.keys.filter(now)):
            key = output.target, output.kind, output.ids, output.required
            current.setdefault(key, []).append(block)
        else:
            earlier.append(block)

    made = []
    for own in current.values():
        output = own[0].output
        if output.kind == "sample" and any(
            x.target == output.target and x.kind != "sample" for (x, _, _), *_ in current.values()
        ):
            continue
        given = [block.values[block.keys.select(now).to_series().to_numpy()] for block in own]
        ids = _chosen_ids(output, ~np.isnan(np.concatenate(given)))
        kin = [
            b for b in earlier if (b.output.target, b.output.kind) == (output.target, output.kind)
        ]
        fitted = [_with_ids(block, ids) for block in own + kin]
        before, after = (sum(int(b.keys[MEMBER].sum()) for b in x) for x in (own + kin, fitted))
        outputs = [block.output for block in fitted if block.keys[MEMBER].any()]
        low, high = min(x.low for x in outputs), max(x.high for x in outputs)
        output = replace(output, ids=ids, low=low, high=high)
        made.append(_stacked(forecasts.tasks, output, fitted, against, before - after))
    return sorted(
        made, key=lambda g: (targets.index(g.output.target.name), KINDS.index(g.output.kind))
    )


def _chosen_ids(output: Output, given: Flags) -> tuple[Label, ...]:
    """The required ones, and those optional ones that cost few forecasts or none."""
    if output.kind == "pmf":
        wanted = given.any(axis=0)
    elif output.required:
        wanted = given.all(axis=0)
    else:
        sets, counts = np.unique(given, axis=0, return_counts=True)
        wanted = sets[counts.argmax()]
    return tuple(label for label, kept in zip(output.ids, np.asarray(wanted), strict=True) if kept)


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
    return Block(block.output, block.keys.filter(fit), values[fit])


def _stacked(
    everything: pl.DataFrame, output: Output, blocks: list[Block], against: str | None, unfit: int
) -> Group:
    # Neither the order of a file's rows nor a model that is no member may change a result.
    given = pl.concat(block.keys for block in blocks).filter(MEMBER)
    tasks = everything[given[TASK].unique().sort()].with_row_index(ROW)
    models = given.select(pl.col(MODEL).unique().sort()).with_row_index("column")

    shape = len(tasks), len(models), len(output.ids)
    what = f"the {output.kind} forecasts of {output.target.name!r}"
    _limits.require_memory(
        16 * math.prod(shape), what, f"leave out some models with {option('exclude')}"
    )
    values = np.full(shape, np.nan)
    rival = None if against is None else np.full((shape[0], shape[2]), np.nan)
    for block in blocks:
        cells = block.keys.with_row_index().join(
            tasks.select(TASK, ROW), TASK, maintain_order="left"
        )
        own = cells.filter(MEMBER).join(models, MODEL, maintain_order="left")
        picked = block.values if len(own) == len(block.keys) else block.values[own["index"]]
        values[own[ROW].to_numpy(), own["column"].to_numpy()] = picked
        if rival is not None:
            own = cells.filter(pl.col(MODEL).cast(pl.String) == against)
            rival[own[ROW].to_numpy()] = block.values[own["index"].to_numpy()]
    return Group(output, tasks, models[MODEL].to_list(), values, rival, unfit)
