"""`wakeful combine`."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

import click

from wakeful._cli import results, spelling
from wakeful._cli.shared import Job, add_columns, split_names, stopped_by_alerts, with_job
from wakeful._combine import combining
from wakeful._files.sheet import Sheet
from wakeful._files.stacked import StackedSource
from wakeful._files.table_source import FileSource
from wakeful._summary import Draft
from wakeful._tables.layout import Layout
from wakeful._tables.screening import OutOfOrder
from wakeful._tables.source import Source

_names = partial(click.option, metavar="A,B", multiple=True)


@click.command()
@click.option("--target", metavar="COLUMN", help="The outcomes, by default y. Empty means unknown.")
@click.option("--layout", type=click.Choice(["nixtla"]), help="Names the columns for you.")
@_names("--time", help="The time that each row forecasts, in one column or several.")
@_names("--issued", help="The time at which each forecast was made.")
@click.option(
    "--known-after",
    metavar="WHEN",
    help="When an outcome is known: 4d after its time, or at the moment in a column.",
)
@_names(
    "--series", help="Tells apart series, which learn from each other; hour is the hour of day."
)
@click.option("--every", metavar="PERIOD", help="Forecast a whole period at once: 1h, 1d, 1w, 1mo.")
@click.option(
    "--interval", metavar="LEVEL", type=float, help="Add intervals of this coverage: 0.9."
)
@click.option(
    "--state", metavar="FILE", help="Keep the model here, and take only rows not yet learned."
)
@click.option("--revise", is_flag=True, help="With --state, learn outcomes that have changed.")
@click.option(
    "--strict", is_flag=True, help="On an alert in the newest rows, write nothing; exit 3."
)
@click.option(
    "--quantiles", metavar="A,B", help="Make these quantiles from point forecasts: 0.1,0.5,0.9."
)
@click.option("--limits", metavar="LOW,HIGH", help="Issue nothing outside these; 0, for counts.")
@_names("--experts", help="The forecasts. By default, all other columns of numbers.")
@_names("--ignore", help="Columns that are no forecasts.")
@click.option(
    "--outcomes", metavar="FILE", help="Take the target from here, joined on the keys that it has."
)
@click.option(
    "--forecaster", metavar="COLUMN", help="For a long table: names each row's forecaster."
)
@_names(
    "--value",
    help="A long table's forecasts, or a wide table's column endings; several for "
    "quantiles or classes.",
)
@click.option("--level", metavar="COLUMN", help="For a row for each quantile: its level.")
@_names("--by", help="Makes wholly independent groups, which run on all cores.")
@click.option(
    "--loss",
    metavar="LOSS",
    help="square (default), absolute, percentage, pinball:0.9, "
    "pinball:0.1,0.5,0.9, log, brier, square:LOW,HIGH, or crps:GRID.",
)
@click.option(
    "--rule",
    metavar="RULE",
    help=f"{spelling.RULE_NAMES}; by default auto. Settings go like fixed-share:share=0.01,eta=2.",
)
@click.option("--gradient/--no-gradient", default=None, help="Whether to use the gradient trick.")
@click.option(
    "--delay", metavar="N", type=int, help="Without --issued: outcomes come N times late."
)
@with_job
@click.argument("more", nargs=-1, metavar="[FILE]...")
def combine(
    job: Job,
    more: Sequence[str],
    state: str | None,
    outcomes: str | None,
    revise: bool,
    strict: bool,
    **options: Any,
) -> None:
    """Combine the forecasts in FILE into one better forecast.

    FILE is CSV, Excel or Parquet, or - for standard input; several are taken as one table. An empty
    cell means that the forecaster gave no forecast. A row is forecast only from the outcomes that
    were known when it was issued.

    \b
    Example:
      wakeful combine sales.csv --target y --issued made --time date --interval 0.9 --out all.csv
    """
    named = options["target"] is not None
    layout = Layout(**{f.name: options.pop(f.name) for f in fields(Layout) if f.name in options})
    layout = replace(layout, target=layout.target if named else "y", experts=layout.experts or None)
    readers: dict[str, Any] = {"rule": spelling.rule, "loss": spelling.loss}
    readers |= {
        name: partial(spelling.numbers, option=f"--{name}") for name in ("quantiles", "limits")
    }
    given = {name: value for name, value in options.items() if value is not None}
    given |= {name: read(given[name]) for name, read in readers.items() if name in given}
    jobs = [replace(job, file=file) for file in (job.file, *more)]
    for each in jobs:
        each.check_paths(outcomes=outcomes, state=state)
        if os.path.isdir(os.path.join(each.file, "hub-config")):
            raise ValueError(f"{each.file} is a hub's folder: give it to wakeful hub")
    if [job.file, *more, outcomes].count("-") > 1:
        raise ValueError("standard input can be only one of the FILEs and --outcomes")
    warnings.simplefilter("error", OutOfOrder)
    sheets: list[Sheet] = []

    def open_tables(layout: Layout) -> tuple[Source, Source | None]:
        keys, target = _wanted(*layout.time, *layout.series), _wanted(layout.target)
        others = _wanted(layout.forecaster, *layout.issued, *(layout.experts or ()))
        # In a daily run, a day can bring only forecasts or only outcomes.
        wanted, daily = keys + others + ([] if outcomes else target), state is not None
        sheets.extend(each.open(wanted, may_be_empty=daily and bool(outcomes)) for each in jobs)
        files = [FileSource(sheet, job.progress) for sheet in sheets]
        forecasts = StackedSource(files) if more else files[0]
        if outcomes is None:
            return forecasts, None
        dialect = job.dialect if outcomes == job.file else replace(job.dialect, sheet=None)
        truth = replace(job, file=outcomes, dialect=dialect).open(keys + target, may_be_empty=daily)
        return forecasts, FileSource(truth, job.progress)

    # Results come before the state: if the run dies in between, the next gives them again.
    with (
        stopped_by_alerts(),
        combining(
            open_tables,
            layout,
            given,
            state=state,
            revise=revise,
            strict=strict,
            target_given=named,
            progress=job.progress,
        ) as (result, left_out),
    ):
        summary = Draft.of(result.summary())
        add_columns(summary, sheets[0], "experts", result.experts, left_out)
        results.write(job, result, summary)
    job.say(summary)


def _wanted(*names: Any) -> list[str]:
    """The names by which a file's header is found."""
    given = [str(name) for name in names if name is not None]
    return list(dict.fromkeys([*given, *split_names(given)]))
