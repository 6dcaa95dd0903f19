"""`wakeful combine`."""

import shlex
from collections.abc import Sequence
from functools import partial
from typing import Any

import click

import wakeful
from wakeful._cli import results, spelling
from wakeful._cli.shared import OUTPUTS, READING, Job, with_options
from wakeful._wording import Refusal, flag_words

_names = partial(click.option, metavar="A,B", multiple=True)
_READERS: dict[str, Any] = {
    "rule": spelling.rule,
    "loss": spelling.loss,
    "quantiles": partial(spelling.numbers, option="--quantiles"),
    "limits": partial(spelling.numbers, option="--limits"),
    "outcome_keys": spelling.renamings,
}


@click.command()
@click.option("--target", metavar="COLUMN", help="The outcomes, by default y. Empty means unknown.")
@click.option(
    "--layout",
    type=click.Choice(["nixtla", "across"]),
    help="Nixtla's output, or times in the header.",
)
@_names("--time", help="The time that each row forecasts, in one column or several.")
@_names("--issued", help="The time at which each forecast was made.")
@click.option("--horizon", metavar="COLUMN", help="Or how many steps ahead: a column, or a number.")
@click.option(
    "--known-after",
    metavar="WHEN",
    help="When an outcome is known: 4d after its time, or at the moment in a column.",
)
@_names(
    "--series", help="Tells apart series, which learn from each other; hour is the hour of day."
)
@_names("--context", help="Says what kind of row each is, such as a promotion week.")
@click.option("--every", metavar="PERIOD", help="Make one round of a period: 1h, 1d, 1w, 1mo.")
@click.option(
    "--interval", metavar="LEVEL", type=float, help="Add intervals of this coverage: 0.9."
)
@click.option(
    "--state", metavar="FILE", help="Keep the model here, and take only rows not yet learned."
)
@click.option(
    "--revise/--no-revise", default=None, help="Whether to learn corrected outcomes, as by default."
)
@click.option(
    "--strict", is_flag=True, help="On an alert in the newest rows, write nothing; exit 3."
)
@click.option(
    "--quantiles", metavar="A,B", help="Make these quantiles from point forecasts: 0.1,0.5,0.9."
)
@click.option("--limits", metavar="LOW,HIGH", help="Issue nothing outside these; 0, for counts.")
@_names("--experts", help="The forecasts. By default, all other columns of numbers.")
@_names("--ignore", help="Columns, or forecasters, to leave out.")
@click.option(
    "--outcomes", metavar="FILE", help="Take the target from here, joined on the keys that it has."
)
@_names(
    "--outcome-keys", metavar="A=B", help="A column of the forecasts, and its name in --outcomes."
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
@click.option("--scheduler", metavar="ADDRESS", help="Run the groups of --by on this Dask cluster.")
@click.option(
    "--hierarchy",
    metavar="FILE",
    help="A row for each bottom series, naming its aggregates. Forecasts then add up.",
)
@click.option(
    "--cumulative/--no-cumulative", default=None, help="Add totals over each issue's horizons."
)
@click.option("--override", metavar="COLUMN", help="A planner's figures, issued as given.")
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
@click.option("--time-format", metavar="FORMAT", help="For times spelled otherwise: %y|%m|%d.")
@with_options(*OUTPUTS, *results.OPTIONS, *READING)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
def combine(files: Sequence[str], report: str | None, as_json: bool, **flags: Any) -> None:
    """Combine the forecasts in FILE into one better forecast.

    FILE is CSV, Excel or Parquet, or - for standard input; several are parts of one table or, with
    --value, each one forecaster's. An empty cell means that the forecaster gave no forecast. A row
    is forecast only from the outcomes that were known when it was issued.

    \b
    Example:
      wakeful combine sales.csv --target y --issued made --time date --interval 0.9 --out all.csv
    """
    views = results.Views.taken_from(flags)
    switches = ("strict", "number_repeats")
    given = {
        name: x for name, x in flags.items() if x not in (None, ()) and (x or name not in switches)
    }
    job = Job(files[0], flags["out"], report, as_json)
    job.check_paths(
        *files, flags["outcomes"], flags["hierarchy"], views.train, state=flags["state"]
    )
    needing = {"report": report, "out-layout": views.out_layout}
    for name in (name for name, x in needing.items() if x is not None and "scheduler" in given):
        raise ValueError(f"--{name} needs all rows on one machine: leave it out, or --scheduler")
    options = given | {name: read(given[name]) for name, read in _READERS.items() if name in given}
    views.check(job)
    if views.out_layout is not None:
        del options["out"]
    try:
        result = wakeful.combine(list(files), progress=job.progress, **options)
    except Refusal as error:
        if error.remedy:
            corrected = (
                given | error.remedy | vars(views) | {"report": report, "json": as_json or None}
            )
            words = (
                word
                for name, x in corrected.items()
                if x is not None
                for word in flag_words(name, x)
            )
            error.corrected = f"Run: {shlex.join(['wakeful', 'combine', *files, *words])}"
        raise
    if "scheduler" in given:
        job.say(results.summary_of(result, views))
    else:
        results.show(job, result, views)
