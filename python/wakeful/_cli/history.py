"""`wakeful history`."""

import click

import wakeful
from wakeful._cli import results
from wakeful._cli.shared import OUTPUTS, Job, with_options
from wakeful._io.writing import write_frame


@click.command()
@click.argument("state")
@with_options(*OUTPUTS)
def history(state: str, out: str | None, report: str | None, as_json: bool) -> None:
    """Sum up all that `wakeful combine --state STATE` has issued, as it was issued.

    \b
    Example:
      wakeful history prices.wakeful --report prices.html
    """
    job = Job(state, out, report, as_json)
    job.check_paths()
    result = wakeful.history(state)
    if out is not None:
        write_frame(result.to_frame(), out)
    results.show(job, result)
