"""`wakeful hub`."""

import os
from typing import Any

import click

import wakeful
from wakeful._cli.shared import Job, split_names, warn
from wakeful._io import writing
from wakeful._summary import SummaryParts


@click.command()
@click.argument("folder")
@click.option("--round", metavar="DATE", help="The round to submit for. By default, the latest.")
@click.option("--target", metavar="NAME", help="Only this target. By default, all of the round's.")
@click.option(
    "--models", metavar="A,B", multiple=True, help="Or all. By default, the designated ones."
)
@click.option("--exclude", metavar="A,B", multiple=True, help="Models to leave out of those.")
@click.option("--against", metavar="MODEL", help="Compare with this model, a member or not.")
@click.option("--outcomes", metavar="PATH", help="Target data elsewhere, or its dated snapshots.")
@click.option("--scale", type=click.Choice(["log"]), help="Learn and score on log(1 + x).")
@click.option(
    "--samples", metavar="N", type=click.IntRange(0), help="For each task. By default, if required."
)
@click.option("--out", metavar="FILE", help="Write the submission: .csv, .parquet, .arrow or -.")
@click.option("--weights", metavar="FILE", help="Write the models' weights in this round.")
@click.option("--scores", metavar="FILE", help="Write every model's loss over all rounds.")
@click.option("--coverage", metavar="FILE", help="Write the coverage of each quantile.")
@click.option("--by", metavar="A,B", multiple=True, help="Task columns to split those two by.")
@click.option("--report", metavar="FILE", help="Write one HTML page with pictures.")
@click.option("--json", "as_json", is_flag=True, help="Give the summary as JSON.")
def hub(
    folder: str,
    models: tuple[str, ...],
    exclude: tuple[str, ...],
    by: tuple[str, ...],
    out: str | None,
    report: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Make a round's ensemble from the hubverse FOLDER, as a submission to that hub.

    All rounds up to it are replayed, and each learns only from the outcomes known at the time.

    \b
    Example:
      wakeful hub FluSight-forecast-hub --against FluSight-ensemble --out submission.csv
    """
    paths = {name: options.pop(name) for name in ("weights", "scores", "coverage")}
    paths = {name: path for name, path in paths.items() if path is not None}
    if (piped := [out, *paths.values()].count("-")) > 1:
        raise ValueError("only one table can go to standard output")
    if by and not paths.keys() - {"weights"}:
        raise ValueError("--by splits the tables of --scores and --coverage; give one of those")
    job = Job(folder, "-" if piped else out, report, as_json)
    job.check_paths()
    inputs = [path for path in (folder, options["outcomes"]) if path is not None]
    writing.check_paths({"an input": inputs}, {"out": out, "report": report} | paths)

    members, others, keys = ([*filter(None, split_names(x))] for x in (models, exclude, by))
    result = wakeful.hub(
        folder, models=members if models else None, exclude=others, progress=job.progress, **options
    )
    summary = SummaryParts.of(result.summary())
    tables = {
        path: result.weights() if name == "weights" else getattr(result, name)(keys)
        for name, path in paths.items()
    }
    if report is not None:
        result.report(report)
    for path, table in tables.items():
        writing.write_frame(table, path)
    if out is not None:
        # Its texts are those of tasks.json, and the hub takes no others.
        writing.write_table(result.to_frame().get_columns(), out, verbatim=True)
        formats = summary.facts["file_formats"]
        if formats and out != "-" and os.path.splitext(out)[1][1:] not in formats:
            warn(f"the hub takes only {' or '.join(formats)} files, and {out} is none")
    job.say(summary)
