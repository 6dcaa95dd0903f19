"""`wakeful rates`."""

from collections.abc import Sequence

import click
import numpy as np
import polars as pl

from wakeful._cli import spelling
from wakeful._cli.shared import Job, with_job
from wakeful._experts.rates import RateEstimator
from wakeful._inputs.labels import Coded, together
from wakeful._summary import SummaryParts
from wakeful._tables import labels
from wakeful._tables.roles import require_one_role
from wakeful._time.stamps import Spelling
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
    parts = job.read([target, time, *bucket], [time, *bucket])
    targets, names = parts.find([target], "target"), parts.find(bucket, "bucket")
    times = parts.find([time] * (time is not None), "time")
    require_one_role([*targets, *dict.fromkeys([*names, *times])])
    order = np.arange(len(parts))
    if times:
        order = np.argsort(parts.stamps(times, Spelling(job.date_order)).instants, kind="stable")
    # An empty cell is a bucket like any other.
    columns = [
        labels.ordered(Coded(x.codes, [name or "" for name in x.labels]))
        for x in map(parts.codes, names)
    ]
    outcomes = parts.numbers(targets)[0].to_numpy()
    with parts.places.take(order).in_errors():
        tasks = together(columns).take(order) if columns else None
        result = model.run(outcomes[order], tasks, progress=job.progress)

    def table() -> list[pl.Series]:
        keys = [task if isinstance(task, tuple) else (task,) for task in result.rates]
        buckets = [
            pl.Series(str(name), [key[i] or None for key in keys], pl.String)
            for i, name in enumerate(names)
        ]
        ordered = np.array(sorted(range(len(keys)), key=keys.__getitem__))
        return [c.gather(ordered) for c in [*buckets, *result.to_frame().drop("task")]]

    summary = SummaryParts.of(result.summary())
    if isinstance(chosen or Multitask(), Multitask) and names:
        summary.sentences.append(
            "Buckets are drawn to a few shared rates, so an extreme one needs many rows to stand "
            "out; --rule aa keeps them apart."
        )
    current = [{"bucket": task, "rate": rate} for task, rate in sorted(result.rates.items())]
    summary.facts["rates"] = current
    job.write(summary, table, [lambda ax: result.plot(ax=ax)])
    job.say(summary)
