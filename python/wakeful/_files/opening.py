"""Choosing a reader by what a file holds, whatever it is called."""

import gzip
import shutil
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from typing import IO, cast

from wakeful._files import delimited, parquet
from wakeful._files.source import Dialect, Source


def open_source(path: str, wanted: Sequence[str], dialect: Dialect, stack: ExitStack) -> Source:
    """`wanted` are names that the header should have. `stack` closes the file."""
    stream: IO[bytes] = sys.stdin.buffer
    if path != "-":
        stream = stack.enter_context(open(path, "rb"))  # noqa: SIM115
    if path == "-" or not stream.seekable():
        spool = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(stream, spool)
        stream = spool
    if _magic(stream).startswith(b"\x1f\x8b"):
        stream = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=stream, mode="rb")))
    magic = _magic(stream)
    is_workbook = magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
    if dialect.sheet is not None and not is_workbook:
        raise ValueError("--sheet is for workbooks, and this is none")
    if is_workbook:
        from wakeful._files import workbook

        return workbook.read(stream, wanted, dialect)
    if magic == b"PAR1":
        return parquet.read(stream)
    return delimited.read(stream, wanted, dialect)


def _magic(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    magic = stream.read(4)
    stream.seek(0)
    return magic
