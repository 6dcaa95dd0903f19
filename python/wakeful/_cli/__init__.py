"""The `wakeful` command."""

import warnings
from typing import Any

import click

from wakeful import AlertError, __version__
from wakeful._cli.classify import classify
from wakeful._cli.combine import combine
from wakeful._cli.demo import demo
from wakeful._cli.history import history
from wakeful._cli.hub import hub
from wakeful._cli.rates import rates
from wakeful._cli.shared import warn
from wakeful._summary import printable
from wakeful._wording import in_flags


class _BadInput(click.ClickException):
    exit_code = 2


class _Stopped(click.ClickException):
    exit_code = 3


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings(), in_flags():
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise
            except OSError as error:
                where = f"{error.filename}: " if error.filename else ""
                raise _BadInput(printable(f"{where}{error.strerror or error}")) from None
            except AlertError as error:
                raise _Stopped(printable(str(error))) from None
            except ValueError as error:
                raise _BadInput(printable(str(error))) from None
            except MemoryError as error:
                problem = ": ".join(filter(None, ["there is not enough memory", str(error)]))
                raise _BadInput(printable(problem)) from None


@click.group(
    cls=_Commands,
    commands=[demo, combine, history, hub, classify, rates],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="wakeful")
def main() -> None:
    """Online prediction with guarantees: combine forecasts, predict label sets, estimate rates.

    \b
    Example:
      wakeful demo
    """
