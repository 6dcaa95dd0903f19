"""`wakeful combine`."""

from dataclasses import fields, replace
from functools import partial
from typing import Any

import click
import numpy as np
import polars as pl

from wakeful import _report
from wakeful._cli import spelling
from wakeful._cli.forecast_table import ForecastTable, Layout, read_table
from wakeful._cli.shared import Job, add_columns, warn, with_job
from wakeful._cli.state import State
from wakeful._experts import screening
from wakeful._experts.combination import result_columns
from wakeful._experts.combiner import Combiner
from wakeful._experts.forecasts import core_width
from wakeful._experts.record import Record
from wakeful._experts.scorecard import scorecard
from wakeful._summary import Draft, Table, counted, figure

_names = partial(click.option, metavar="A,B", multiple=True)


@click.command()
@click.option(
    "--target", metavar="COLUMN", required=True, help="The outcomes. Empty means unknown."
)
@click.option(
    "--time", metavar="COLUMN", help="Orders the rows; those of one time are forecast together."
)
@_names("--series", help="Tells apart series, which learn from each other.")
@click.option("--every", metavar="PERIOD", help="Forecast a whole period at once: 1h, 1d, 1w, 1mo.")
@click.option(
    "--interval", metavar="LEVEL", type=float, help="Add intervals of this coverage: 0.9."
)
@click.option(
    "--state", metavar="FILE", help="Keep the model here, and take only rows not yet learned."
)
@_names("--experts", help="The forecasts. By default, all other columns of numbers.")
@_names("--ignore", help="Columns that are no forecasts.")
@click.option(
    "--outcomes", metavar="FILE", help="Take the target from here, joined on time and series."
)
@click.option(
    "--forecaster", metavar="COLUMN", help="For a long table: names each row's forecaster."
)
@_names(
    "--value",
    help="A long table's forecasts, or a wide table's column endings; several for "
    "quantiles or classes.",
)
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
@click.option("--delay", metavar="N", type=int, help="Outcomes are known only N times later.")
@with_job
def combine(
    job: Job, state: str | None, rule: str | None, loss: str | None, **options: Any
) -> None:
    """Combine the forecasts in FILE into one better forecast.

    FILE is CSV, Excel or Parquet, or - for standard input. An empty cell means that the forecaster
    gave no forecast. Each row is forecast from the outcomes of earlier times only.

    \b
    Example:
      wakeful combine sales.csv --target y --time date --interval 0.9 --out combined.csv
    """
    layout = Layout(**{field.name: options.pop(field.name) for field in fields(Layout)})
    options["rule"] = None if rule is None else spelling.rule(rule)
    options["loss"] = None if loss is None else spelling.loss(loss)
    job.check_paths(outcomes=layout.outcomes, state=state)
    kept = None
    if state is None:
        model = Combiner(**{name: value for name, value in options.items() if value is not None})
    elif layout.by:
        raise ValueError("--state keeps one model: use --series, or a state file for each group")
    else:
        columns = {name: getattr(layout, name) for name in ("target", "time", "every")}
        kept = State(state, options, columns | {"series": list(layout.series)}, job.stack)
        model, layout = kept.model, replace(layout, **kept.columns)

    whole = read_table(job, layout, model._settings.loss._on_classes)
    _check_for_mistakes(whole, layout, model)
    table = whole if kept is None else kept.unlearned(whole)
    with table.places.in_errors():
        play = model._play if kept is None else kept.play
        record = play(table.rows, progress=job.progress, all_weights=job.report is not None)

    summary = (
        scorecard(record) if len(table.rows) else Draft(["There are no new rows."], [], {"rows": 0})
    )
    if before := len(whole.rows) - len(table.rows):
        summary.sentences.append(f"Left out as learned before: {counted(before, 'row')}.")
        summary.facts["learned_before"] = before
    if kept is not None and kept.late_rows:
        summary.sentences.append(
            f"{counted(kept.late_rows, 'row was', 'rows were')} forecast here after outcomes of "
            "the same or a later time had been learned; judge by the forecasts first issued."
        )
        summary.facts["late_rows"] = kept.late_rows
    add_columns(summary, table.sheet, "experts", table.rows.forecasts.labels, table.left_out)
    _add_open_rows(summary, table, record)
    # Results come before the state: if the run dies in between, the next gives them again.
    job.write(summary, partial(_output, table, record), _pictures(record))
    if kept is not None and len(table.rows):
        kept.save()
    job.say(summary)


def _check_for_mistakes(table: ForecastTable, layout: Layout, model: Combiner) -> None:
    rows, loss = table.rows, model._settings.loss
    try:
        core_width(rows.forecasts.values.shape[2:], loss)
    except ValueError as error:
        advice = "name a forecast's columns with --value, and in a long table give --forecaster"
        raise ValueError(f"{error}; {advice}") from None
    if layout.every is None and not model._settings.delay and screening.within_a_day(rows.moment):
        warn(f"{screening.LOOK_AHEAD}; if a whole day is forecast at once, give --every 1d")
    if len(loss._specs()) > 1 and screening.quantiles_fall(rows.forecasts):
        warn("most quantiles fall as their level rises; give --value in the order of the levels")
    if not loss._on_classes:
        for name, reason in screening.suspects(rows.forecasts, rows.outcomes).items():
            warn(reason + ("" if layout.experts else f"; leave it out with --ignore {name!r}"))


def _output(table: ForecastTable, record: Record) -> list[pl.Series]:
    numbers = {table.target: table.rows.outcomes}.items(), result_columns(record).items()
    return table.keys + [
        pl.Series(name, np.where(np.isfinite(values), values, np.nan), nan_to_null=True)
        for part in numbers
        for name, values in part
    ]


def _add_open_rows(summary: Draft, table: ForecastTable, record: Record) -> None:
    ordered = record.steps.of(np.arange(len(table.rows)))
    rows = ordered[np.isnan(record.steps.of(table.rows.outcomes))]
    if not len(rows):
        return
    shown, results = rows[-10:].tolist(), result_columns(record)
    lines = [
        ([str(key[row]) for key in table.keys] or [table.places.of(row)])
        + [figure(values[row]) for values in results.values()]
        for row in shown
    ]
    title = "Forecasts for the rows without an outcome"
    if len(shown) < len(rows):
        title += f" (the last {len(shown)} of {len(rows):,})"
    summary.tables.append(
        Table(title, [*([key.name for key in table.keys] or [""]), *results], lines)
    )


def _pictures(record: Record) -> _report.Pictures:
    def draw(kind: str, ax: Any) -> Any:
        from wakeful._plots import combination

        return combination.draw(record, kind, None, ax)

    kinds = ["forecasts", "regret", "weights", *(["bound"] if record.start else [])]
    return [partial(draw, kind) for kind in kinds] if len(record.rows) else []
