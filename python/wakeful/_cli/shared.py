"""What the commands share: options for reading, and how results are given."""

import dataclasses
import functools
import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import click
import polars as pl

from wakeful import _checks, _progress, _report
from wakeful._experts.combination import AlertError
from wakeful._files import writing
from wakeful._files.columns import Columns
from wakeful._files.sheet import Sheet
from wakeful._files.source import Dialect
from wakeful._files.table_source import FileSource
from wakeful._inputs.times import ORDERS
from wakeful._saving.atomic import descriptor_of
from wakeful._summary import Draft, printable
from wakeful._tables import layout

_OPTIONS = [
    click.argument("file"),
    click.option("--out", metavar="FILE", help="Write the table: .csv, .csv.gz, .parquet or -."),
    click.option("--report", metavar="FILE", help="Write one HTML page with pictures."),
    click.option("--json", "as_json", is_flag=True, help="Give the summary as JSON."),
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


_KEYWORD = re.compile(
    r"(?<![^\s(])(target|time|issued|known_after|every|series|by|experts|ignore|forecaster|value|level|outcomes"
    r"|layout|state|revise|strict|delay|loss|rule|interval|quantiles|limits|gradient|date_order)=(True\b)?(?=(\S)?)"
)


def as_flags(message: str) -> str:
    """Advice about keywords, such as `series='shop'`, as advice about flags."""

    def flag(match: re.Match[str]) -> str:
        valued = not match[2] and match[3] is not None and match[3] not in ",.;:)"
        return f"--{match[1].replace('_', '-')}{' ' * valued}"

    flags = re.sub(
        r"(--every|--date-order|--layout) '(\w+)'", r"\1 \2", _KEYWORD.sub(flag, message)
    )
    return flags.replace("--gradient False", "--no-gradient")


class _Stopped(click.ClickException):
    exit_code = 3


@contextmanager
def stopped_by_alerts() -> Iterator[None]:
    try:
        yield
    except AlertError as error:
        raise _Stopped(printable(as_flags(str(error)))) from None


def warn(message: str) -> None:
    click.echo(f"Warning: {printable(as_flags(message))}", err=True)


@dataclass(frozen=True)
class Job:
    """One run of a command: where it reads and writes."""

    file: str
    dialect: Dialect
    out: str | None
    report: str | None
    as_json: bool
    stack: ExitStack

    @property
    def progress(self) -> bool:
        return sys.stderr.isatty()

    def open(self, wanted: Sequence[str | None], *, may_be_empty: bool = False) -> Sheet:
        names = [name for name in wanted if name]
        return Sheet(self.file, names, self.dialect, self.stack, may_be_empty)

    def read(self, sheet: Sheet, numbers: Sequence[str], texts: Sequence[str]) -> Columns:
        with _progress.tracked(self.progress, None, "rows read") as bar:
            return sheet.read(numbers, texts, bar)

    def check_paths(self, **others: str | None) -> None:
        """Nothing may be written over an input, or over another result."""
        paths = {"FILE": self.file, **{f"--{name}": path for name, path in others.items()}}
        paths |= {"--out": self.out, "--report": self.report}
        seen: dict[str, str] = {}
        for role, path in paths.items():
            if path is None or path == "-":
                continue
            earlier = seen.setdefault(real := os.path.realpath(path), role)
            if role not in ("FILE", "--outcomes"):
                if earlier != role:
                    raise ValueError(f"{role} would overwrite {path}, which is also {earlier}")
                if not os.path.isdir(os.path.dirname(real)):
                    raise ValueError(f"{role}: the folder of {path} does not exist")
        if self.report is not None:
            _report.check_name(self.report, "--report")
        writing.check_format(self.out or "")

    def write(
        self,
        summary: Draft,
        table: Callable[[], list[pl.Series]],
        page: _report.Pictures | Callable[[], Sequence[_report.Section]],
    ) -> None:
        """`page` is the pictures that follow the summary in a report, or makes all its sections."""
        summary.sentences[:] = map(as_flags, summary.sentences)
        if self.report is not None:
            sections = page() if callable(page) else _report.plain(summary, page)
            source = os.path.basename(os.path.normpath(self.file))
            _report.write(self.report, source, summary.sentences[0], sections)
        if self.out is not None:
            writing.write_table(table(), self.out)

    def say(self, summary: Draft) -> None:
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
        with ExitStack() as stack:
            command(Job(file, dialect, out, report, as_json, stack), **options)

    return functools.reduce(lambda inner, option: option(inner), reversed(_OPTIONS), run)


def split_names(lists: Sequence[str]) -> list[str]:
    return [name.strip() for text in lists for name in text.split(",")]


def number_columns(
    sheet: Sheet, taken: Sequence[str], chosen: Sequence[str], ignored: Sequence[str], option: str
) -> tuple[list[str], dict[str, str]]:
    """The columns to use, and the reason for leaving out each of the others."""
    return layout.number_columns(FileSource(sheet), taken, chosen, ignored, option.lstrip("-"))


def add_columns(
    summary: Draft, sheet: Sheet, role: str, used: Sequence[Any], left_out: dict[str, str]
) -> None:
    sentence = f"Taken as {role}: {_checks.listing(used)}."
    for reason in dict.fromkeys(left_out.values()):
        names = (name for name in left_out if left_out[name] == reason)
        sentence += f" Left out as {reason}: {_checks.listing(names)}."
    if sheet.sheet is not None:
        sentence += f" The sheet read was {sheet.sheet}."
    summary.sentences.append(sentence)
    summary.facts["columns"] = {role: list(used), "left_out": left_out}


def _jsonable(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
