"""What the commands share: options for reading, and how results are given."""

import dataclasses
import functools
import json
import math
import os
import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import click
import polars as pl

from wakeful import _checks, _report
from wakeful._io import reading, writing
from wakeful._io.dialect import Dialect
from wakeful._io.grid import Wanted
from wakeful._saving.atomic import descriptor_of
from wakeful._summary import SummaryParts, printable
from wakeful._tables import account
from wakeful._tables.parts import Parts
from wakeful._time.stamps import ORDERS

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

OUTPUTS: list[Decorator] = [
    click.option("--out", metavar="FILE", help="Write the table: .csv, .csv.gz, .parquet or -."),
    click.option("--report", metavar="FILE", help="Write one HTML page with pictures."),
    click.option("--json", "as_json", is_flag=True, help="Give the summary as JSON."),
]
READING: list[Decorator] = [
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if unclear."),
    click.option(
        "--date-order", type=click.Choice(ORDERS), help="How to read 01/02/03, if unclear."
    ),
    click.option("--missing", metavar="TEXT", multiple=True, help="Another way of writing a gap."),
    click.option(
        "--skip-footer", metavar="N", type=click.IntRange(0), help="Leave out the last N rows."
    ),
    click.option("--number-repeats", is_flag=True, help="Read a second column 'a' as 'a_2'."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--encoding", metavar="NAME", help="If not UTF-8, UTF-16 or Windows-1252."),
]


def with_options(*options: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda f, option: option(f), reversed(options), command)


def warn(message: str) -> None:
    click.echo(f"Warning: {printable(message)}", err=True)


@dataclass(frozen=True)
class Job:
    """One run of a command: where it reads and writes."""

    file: str
    out: str | None
    report: str | None
    as_json: bool
    dialect: Dialect = Dialect()
    date_order: str | None = None

    @property
    def progress(self) -> bool:
        return sys.stderr.isatty()

    def read(self, wanted: Sequence[str | None], texts: Sequence[str | None]) -> Parts:
        """`wanted` are names that the header should have, and `texts` hold no measurements."""
        names = (
            [*filter(None, each), *split_names([*filter(None, each)])] for each in (wanted, texts)
        )
        parts = Parts(
            [reading.read(self.file, Wanted(*names), self.dialect, progress=self.progress)]
        )
        if not len(parts):
            raise ValueError(
                f"{parts.title}: it has no rows below the header {_checks.listing(parts.names)}"
            )
        return parts

    def check_paths(self, *more: str | None, state: str | None = None) -> None:
        inputs = [path for path in (self.file, *more) if path not in (None, "-")]
        writing.check_paths(
            {"an input": map(str, inputs)}, {"state": state, "out": self.out, "report": self.report}
        )
        if self.report is not None:
            _report.check_name(self.report, "--report")

    def write_report(
        self,
        summary: SummaryParts,
        page: _report.Pictures | Callable[[], Sequence[_report.Section]],
    ) -> None:
        """`page` is the pictures that follow the summary in a report, or makes all its sections."""
        if self.report is not None:
            sections = page() if callable(page) else _report.plain(summary, page)
            source = os.path.basename(os.path.normpath(self.file))
            _report.write(self.report, source, summary.sentences[0], sections)

    def write(
        self,
        summary: SummaryParts,
        table: Callable[[], list[pl.Series]],
        pictures: _report.Pictures,
    ) -> None:
        self.write_report(summary, pictures)
        if self.out is not None:
            writing.write_table(table(), self.out)

    def say(self, summary: SummaryParts) -> None:
        text = (
            json.dumps(_jsonable(summary.facts), indent=2) if self.as_json else summary.finished()
        )
        click.echo(
            text, err=self.out is not None and (self.out == "-" or descriptor_of(self.out) == 1)
        )


def with_job(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the shared options, and passes them to the command as a `Job`."""

    @functools.wraps(command)
    def run(file: str, out: str | None, report: str | None, as_json: bool, **options: Any) -> None:
        dialect = Dialect(**{f.name: options.pop(f.name) for f in dataclasses.fields(Dialect)})
        job = Job(file, out, report, as_json, dialect, options.pop("date_order"))
        command(job, **options)

    return with_options(click.argument("file"), *OUTPUTS, *READING)(run)


def split_names(lists: Sequence[str]) -> list[str]:
    return [name.strip() for text in lists for name in text.split(",")]


def add_columns(
    summary: SummaryParts,
    parts: Parts,
    role: str,
    used: Sequence[Hashable],
    left_out: dict[Hashable, str],
) -> None:
    notes = (note for sheet in parts.sheets for note in sheet.notes)
    summary.sentences.append(" ".join([account.taken_as(role, used, left_out), *notes]))
    summary.facts["columns"] = {role: list(used), "left_out": left_out}


def _jsonable(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
