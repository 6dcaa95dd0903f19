"""`wakeful rates`."""

from collections.abc import Sequence
from dataclasses import replace

import click
import numpy as np
import polars as pl

from wakeful._cli import spelling
from wakeful._cli.shared import Job, split_names, with_job
from wakeful._experts.rates import RateEstimator
from wakeful._summary import Draft
from wakeful.rules import Multitask


@click.command()
@click.option("--target", metavar="COLUMN", required=True, help="The outcomes: 0 or 1, no or yes.")
@click.option("--bucket", metavar="A,B", multiple=True, help="The columns that make a bucket.")
@click.option(
    "--time", metavar="COLUMN", help="Orders the rows. By default they are in file order."
)
@click.option("--rule", metavar="RULE", help="By default multitask; aa keeps the buckets apart.")
@with_job
def rates(job: Job, target: str, bucket: Sequence[str], time: str | None, rule: str | None) -> None:
    """Estimate each bucket's rate of a 0/1 outcome in FILE, sharing strength among buckets.

    --out has a row for each bucket, with its rows, its events and its current rate.

    \b
    Example:
      wakeful rates flights.csv --target cancelled --bucket carrier,origin --out rates.csv
    """
    job.check_paths()
    model = RateEstimator(chosen := None if rule is None else spelling.rule(rule))
    sheet = job.open([target, time, *split_names(bucket)])
    target, names = sheet.find(target, "--target"), sheet.find_all(bucket, "--bucket")
    times = [] if time is None else [sheet.find(time, "--time")]
    if target in [*names, *times]:
        raise ValueError(f"column {target!r} is given two roles")
    columns = job.read(sheet, [target], list(dict.fromkeys([*names, *times])))
    order = np.argsort(columns.stamps(times).instants, kind="stable") if times else slice(None)
    # An empty cell is a bucket like any other.
    texts = {name: columns.texts[name].cast(pl.String).fill_null("") for name in names}
    tasks = replace(columns, texts=texts).labels(names)
    with columns.places.take(order).in_errors():
        result = model.run(
            columns.numbers[order, 0], tasks and tasks.take(order), progress=job.progress
        )

    def table() -> list[pl.Series]:
        keys = [task if isinstance(task, tuple) else (task,) for task in result.rates]
        buckets = [
            pl.Series(name, [key[i] or None for key in keys], pl.String)
            for i, name in enumerate(names)
        ]
        ordered = np.array(sorted(range(len(keys)), key=keys.__getitem__))
        return [c.gather(ordered) for c in [*buckets, *result.to_frame().drop("task")]]

    summary = Draft.of(result.summary())
    if isinstance(chosen or Multitask(), Multitask) and names:
        summary.sentences.append(
            "Buckets are drawn to a few shared rates, so an extreme one needs many rows to stand "
            "out; --rule aa keeps them apart."
        )
    current = [{"bucket": task, "rate": rate} for task, rate in sorted(result.rates.items())]
    summary.facts["rates"] = current
    job.write(summary, table, [lambda ax: result.plot(ax=ax)])
    job.say(summary)
