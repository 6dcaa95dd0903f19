"""`wakeful hub`."""

import os
import re
from contextlib import ExitStack
from functools import partial
from typing import Any

import click

import wakeful
from wakeful._cli.shared import Job, split_names
from wakeful._experts.combination import Combination
from wakeful._files.source import Dialect
from wakeful._summary import Draft


@click.command()
@click.argument("folder")
@click.option("--round", metavar="DATE", help="The round to submit for. By default, the latest.")
@click.option("--target", metavar="NAME", help="Only this target. By default, all of the round's.")
@click.option(
    "--exclude", metavar="A,B", multiple=True, help="Models to leave out, such as ensembles."
)
@click.option("--against", metavar="MODEL", help="Compare with this model, excluded or not.")
@click.option("--out", metavar="FILE", help="Write the submission: .csv, .csv.gz, .parquet or -.")
@click.option("--report", metavar="FILE", help="Write one HTML page with pictures.")
@click.option("--json", "as_json", is_flag=True, help="Give the summary as JSON.")
def hub(
    folder: str,
    exclude: tuple[str, ...],
    out: str | None,
    report: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Make a round's ensemble from the hubverse FOLDER, as a submission to that hub.

    All rounds up to it are replayed, and each learns only from the outcomes known at the time.

    \b
    Example:
      wakeful hub FluSight-forecast-hub --exclude FluSight-ensemble --out submission.csv
    """
    job = Job(os.path.abspath(folder), Dialect(), out, report, as_json, ExitStack())
    job.check_paths()
    names = [name for name in split_names(exclude) if name]
    try:
        result = wakeful.hub(folder, exclude=names, progress=job.progress, **options)
    except ValueError as error:
        raise ValueError(re.sub(r"\b(round|exclude|against)=", r"--\1", str(error))) from None
    summary = Draft.of(result.summary())
    pictures = [
        partial(_plot, f"{target} ({kind})", combination, picture)
        for (target, kind), combination in result.combinations.items()
        for picture in ("forecasts", "regret", "weights")
    ]
    job.write(summary, result.to_frame().get_columns, pictures)
    job.say(summary)


def _plot(title: str, combination: Combination, kind: str, ax: Any) -> Any:
    ax = combination.plot(kind, ax=ax)
    ax.set_title(f"{title}: {ax.get_title('left')}", loc="left", parse_math=False)
    return ax
