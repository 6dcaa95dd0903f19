"""The one way in. A file's reader is chosen by what it holds, whatever it is called."""

import gzip
import io
import os
import shutil
import sys
import tempfile
import zlib
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import IO, Any, cast

import polars as pl

from wakeful._inputs.arrays import BadValue
from wakeful._io import columnar, delimited, frames
from wakeful._io.dialect import Dialect
from wakeful._io.grid import Grid, Wanted
from wakeful._io.rows import sheet_of
from wakeful._io.sheet import Sheet
from wakeful._wording import Refusal, option

_UNREADABLE = (
    *(ValueError, LookupError, EOFError, zlib.error, gzip.BadGzipFile),
    *(pl.exceptions.PolarsError, pl.exceptions.PanicException),
)


@dataclass(frozen=True)
class File:
    """One that can be read again: by its title, or from a copy of what a stream gave."""

    title: str
    copy: IO[bytes] | None = None


def is_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike | io.IOBase | File)


def opened(source: Any, stack: ExitStack) -> Any:
    """A `File` for a path, a stream or "-". Anything else is left as it is."""
    if not is_file(source) or isinstance(source, File):
        return source
    if isinstance(source, io.IOBase):
        title, stream = str(getattr(source, "name", "the stream")), cast(IO[Any], source)
    elif (title := os.fsdecode(source)) == "-":
        title, stream = "standard input", sys.stdin.buffer
    elif os.path.isdir(os.path.join(title, "hub-config")):
        raise ValueError(f"{title} is a hub's folder: give it to wakeful hub")
    elif os.path.isfile(title):
        return File(title)
    else:
        stream = stack.enter_context(open(title, "rb"))  # noqa: SIM115
    if isinstance(stream, io.TextIOBase):
        stream = io.BytesIO(stream.read().encode())
    shutil.copyfileobj(stream, copy := stack.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
    return File(title, copy)


def read(
    source: Any, wanted: Wanted, dialect: Dialect, title: str = "", progress: bool = False
) -> Sheet:
    """`title` is for a frame, since a file has its own."""
    if isinstance(source, Sheet):
        return replace(source, columns=dict(source.columns))
    if not is_file(source):
        return frames.sheet_of(source, title, dialect)
    with ExitStack() as stack:
        file, word = opened(source, stack), "line"
        stream = file.copy or stack.enter_context(open(file.title, "rb"))
        try:
            grid = _grid(stream, wanted, dialect)
            word = grid.word
            return sheet_of(grid, file.title, dialect, progress)
        except BadValue as error:
            raise Refusal(error.at(f"{file.title}, {word} {error.row}"), error.remedy) from None
        except _UNREADABLE as error:
            raise Refusal(f"{file.title}: {error}", getattr(error, "remedy", None)) from None


def _grid(stream: IO[bytes], wanted: Wanted, dialect: Dialect) -> Grid:
    if _magic(stream).startswith(b"\x1f\x8b"):
        stream = cast(IO[bytes], gzip.GzipFile(fileobj=stream, mode="rb"))
    magic = _magic(stream)
    if magic[:4] in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        from wakeful._io import workbook

        return workbook.read(stream, wanted.names, dialect)
    if dialect.sheet is not None:
        raise Refusal(f"{option('sheet')} is for workbooks, and this is none", {"sheet": None})
    if magic.startswith((b"PAR1", b"ARROW1")):
        return columnar.read(stream, pl.scan_parquet if magic[:4] == b"PAR1" else pl.scan_ipc)
    return delimited.read(stream, wanted, dialect)


def _magic(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    magic = stream.read(6)
    stream.seek(0)
    return magic
