"""`wakeful history`."""

from contextlib import ExitStack

import click

import wakeful
from wakeful._cli import results
from wakeful._cli.shared import Job
from wakeful._files.source import Dialect
from wakeful._summary import Draft


@click.command()
@click.argument("state")
@click.option("--out", metavar="FILE", help="Write the table: .csv, .csv.gz, .parquet or -.")
@click.option("--report", metavar="FILE", help="Write one HTML page with pictures.")
@click.option("--json", "as_json", is_flag=True, help="Give the summary as JSON.")
def history(state: str, out: str | None, report: str | None, as_json: bool) -> None:
    """Sum up all that `wakeful combine --state STATE` has issued, as it was issued.

    \b
    Example:
      wakeful history prices.wakeful --report prices.html
    """
    job = Job(state, Dialect(), out, report, as_json, ExitStack())
    job.check_paths()
    result = wakeful.history(state)
    summary = Draft.of(result.summary())
    results.write(job, result, summary)
    job.say(summary)
