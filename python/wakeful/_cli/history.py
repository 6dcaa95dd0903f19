"""`wakeful history`."""

from typing import Any

import click

import wakeful
from wakeful._cli import results
from wakeful._cli.shared import OUTPUTS, Job, with_options
from wakeful._io.writing import write_frame


@click.command()
@click.argument("state")
@with_options(*OUTPUTS, *results.OPTIONS)
def history(state: str, out: str | None, report: str | None, as_json: bool, **flags: Any) -> None:
    """Sum up all that `wakeful combine --state STATE` has issued, as it was issued.

    \b
    Example:
      wakeful history prices.wakeful --report prices.html
    """
    job = Job(state, out, report, as_json)
    views = results.Views.taken_from(flags)
    job.check_paths(views.train)
    views.check(job)
    result = wakeful.history(state)
    if out is not None and views.out_layout is None:
        write_frame(result.to_frame(), out)
    results.show(job, result, views)
