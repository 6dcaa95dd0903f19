"""What tasks.json requires and a submission lacks."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from wakeful._hubs.columns import ENTRY, KIND
from wakeful._hubs.config import KINDS, Config, Round
from wakeful._hubs.spelling import Label


class Missing(NamedTuple):
    output_type: str
    tasks: list[dict[str, Label]]
    # For each column, the values for which the output type has no row at all.
    absent: dict[str, list[Label]]


def missing(config: Config, one: Round, given: pl.DataFrame) -> Iterator[Missing]:
    """`given` has the submission's tasks.

    Whatever optional values are given must come with every required value of the other columns. A
    model task must be given if all its columns have required values.
    """
    for model_task in dict.fromkeys(task.model_task for task in one.tasks):
        entries = [n for n, task in enumerate(config.tasks) if task.model_task is model_task]
        columns = [n for n in config.free(list(model_task.required)) if n != one.variable]
        required = {n: model_task.required[n] for n in columns if model_task.required[n]}
        # A constant column keeps the rows of a model task that has no other.
        rows = given.filter(pl.col(ENTRY).is_in(entries))
        rows = rows.select(pl.col(*columns, KIND).cast(pl.String), pl.lit(one.id).alias(ENTRY))
        for kind in KINDS:
            own = rows.filter(pl.col(KIND) == kind).drop(KIND)
            expected = rows.drop(KIND) if kind in model_task.required_kinds else own
            if len(required) == len(columns) and kind in model_task.required_kinds:
                first = {name: values[:1] for name, values in required.items()} | {ENTRY: [one.id]}
                expected = pl.concat([expected, pl.DataFrame(first, expected.schema)])
            for name, values in required.items():
                listed = pl.DataFrame({name: values}, {name: pl.String})
                more = expected.drop(name).unique().join(listed, how="cross")
                expected = pl.concat([expected, more], how="diagonal")
            lacking = expected.unique().join(own, own.columns, "anti", nulls_equal=True)
            if len(lacking := lacking.sort(own.columns)):
                absent = {
                    name: sorted(set(lacking[name]) - set(own[name]), key=str) for name in columns
                }
                tasks = [{name: row[name] for name in columns} for row in lacking.to_dicts()]
                yield Missing(kind, tasks, {n: x for n, x in absent.items() if x})
