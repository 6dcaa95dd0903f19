"""`wakeful hub`."""

from typing import Any

import click

import wakeful
from wakeful._cli.shared import Job, split_names
from wakeful._io import writing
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
    job = Job(folder, out, report, as_json)
    job.check_paths()
    names = [name for name in split_names(exclude) if name]
    result = wakeful.hub(folder, exclude=names, progress=job.progress, **options)
    if report is not None:
        result.report(report)
    if out is not None:
        writing.write_table(result.to_frame().get_columns(), out)
    job.say(Draft.of(result.summary()))
