"""A hub's many small files as frames. Plain ones are read together, and others with care."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from wakeful._hubs.spelling import GAPS
from wakeful._inputs.labels import Coded, name_key
from wakeful._inputs.text_codes import coded
from wakeful._io import reading
from wakeful._io.dialect import Dialect
from wakeful._io.grid import Wanted as Header
from wakeful._tables.parts import Parts

SUFFIX = re.compile(r"(?i)(\.gz|\.snappy)?\.(csv|tsv|parquet|pqt|arrow|feather)(\.gz)?$")
# The columns that a frame has beside those asked for: its file's position in the batch, the
# numbers, and the text of those cells that are neither a number nor a gap.
FILE, NUMBER, TEXT = "(file)", "(number)", "(text)"

_BATCH_BYTES = 2**24
_FAILURES = pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError


@dataclass(frozen=True)
class Wanted:
    """The first of `numbers` that a file has is read as numbers, and the rest as they come."""

    numbers: Sequence[str]
    others: Sequence[str]
    # Other names that a column can have.
    aliases: tuple[tuple[str, str], ...] = ()

    def names_in(self, header: Iterable[str]) -> dict[str, str]:
        """The file's name for each column that it has."""
        given = {name_key(name): name for name in reversed(list(header))}
        numbers = next((name for name in self.numbers if name_key(name) in given), None)
        pairs = [*self.aliases, *((name, name) for name in self.others), (NUMBER, numbers or "?")]
        return {ours: given[name_key(name)] for ours, name in pairs if name_key(name) in given}


@dataclass(frozen=True)
class Batch:
    """Files of one format and, likely, the same columns. Without a format, one is not plain."""

    paths: list[Path]
    format: str | None
    # Only for CSV.
    header: tuple[str, ...] = ()


def batches(paths: Iterable[Path], wanted: Wanted) -> list[Batch]:
    made: list[Batch] = []
    filling: dict[object, tuple[Batch, int]] = {}
    for path in paths:
        try:
            form, header = _look(path)
            size = path.stat().st_size * (8 if form == "parquet" else 1)
        except (OSError, ValueError, csv.Error):
            form, header, size = None, (), 0
        plain = NUMBER in wanted.names_in(header) and len(set(header)) == len(header)
        if form is None or (form == "csv" and not plain):
            made.append(Batch([path], None))
            continue
        # A schema is slow to look up, and a team seldom changes its own.
        key = form, header or path.parent
        batch, held = filling.get(key, (None, 0))
        if batch is None or held >= _BATCH_BYTES:
            made.append(batch := Batch([], form, header))
            held = 0
        batch.paths.append(path)
        filling[key] = batch, held + size
    return made


def _look(path: Path) -> tuple[str | None, tuple[str, ...]]:
    with path.open("rb") as file:
        line = file.readline(2**16)
    if line.startswith((b"PAR1", b"ARROW1")):
        return "parquet" if line.startswith(b"PAR1") else "arrow", ()
    return "csv", tuple(next(csv.reader([line.decode("utf-8-sig")], strict=True), ()))


def read(batch: Batch, wanted: Wanted) -> Iterator[tuple[list[Path], pl.DataFrame | str]]:
    """Frames with the files that they hold, or for one file, why it cannot be read."""
    frame = None
    for typed in {None: (), "csv": (True, False)}.get(batch.format, (True,)):
        with suppress(*_FAILURES):
            frame = _plain(batch, wanted, typed)
            break
    if frame is not None and not (batch.format == "csv" and _is_odd(frame)):
        yield batch.paths, frame
    elif len(batch.paths) > 1:
        half = len(batch.paths) // 2
        for paths in (batch.paths[:half], batch.paths[half:]):
            yield from read(Batch(paths, batch.format, batch.header), wanted)
    else:
        try:
            yield batch.paths, _careful(batch.paths[0], wanted)
        except (ValueError, OSError) as error:
            # A few bad cells spoil only their own forecasts. The advice is for other commands.
            problem = str(error).removeprefix(str(batch.paths[0])).lstrip(":, ").split("; ")[0]
            yield batch.paths, problem if frame is None else frame


def _is_odd(frame: pl.DataFrame) -> bool:
    return TEXT in frame.columns and frame[TEXT].null_count() < len(frame)


def _plain(batch: Batch, wanted: Wanted, typed: bool) -> pl.DataFrame:
    if batch.format == "csv":
        number = wanted.names_in(batch.header)[NUMBER]
        scan = pl.scan_csv(
            batch.paths,
            schema={n: pl.Float64 if typed and n == number else pl.String for n in batch.header},
            null_values={number: "NA"},
            glob=False,
            include_file_paths=FILE,
        )
    else:
        reader = pl.scan_parquet if batch.format == "parquet" else pl.scan_ipc
        scan = reader(batch.paths, glob=False, hive_partitioning=False, include_file_paths=FILE)
    # All columns are parsed, or a row with too many cells would pass.
    whole = scan.collect()
    names = wanted.names_in(whole.columns)
    runs = whole[FILE].rle().struct.unnest()
    positions = {str(path): n for n, path in enumerate(batch.paths)}
    files = np.array([positions[str(Path(path))] for path in runs["value"]], np.uint32)
    frame = pl.DataFrame({ours: whole[theirs] for ours, theirs in names.items()})
    frame = frame.hstack([pl.Series(FILE, np.repeat(files, runs["len"].to_numpy()))])
    if frame[NUMBER].dtype.is_numeric():
        return frame.with_columns(pl.col(NUMBER).cast(pl.Float64))
    text = pl.col(NUMBER).cast(pl.String).str.strip_chars()
    parsed = text.cast(pl.Float64, strict=False)
    odd = parsed.is_null() & ~text.str.to_lowercase().is_in(GAPS)
    return frame.with_columns(parsed, pl.when(odd).then(text).alias(TEXT))


def _careful(path: Path, wanted: Wanted) -> pl.DataFrame:
    header = Header([*wanted.numbers, *wanted.others], wanted.others)
    parts = Parts([reading.read(str(path), header, Dialect(skip_footer=0))])
    names = wanted.names_in(map(str, parts.names))
    if not len(parts):
        raise ValueError("it has no rows below the header")
    if (number := names.pop(NUMBER, None)) is None:
        raise ValueError(f"it has no column {' or '.join(map(repr, wanted.numbers))}")
    frame = {ours: parts.cells(theirs) for ours, theirs in names.items()}
    return pl.DataFrame(frame | {NUMBER: parts.numbers([number])[0]}).with_columns(
        pl.lit(0, pl.UInt32).alias(FILE)
    )


def texts(frame: pl.DataFrame, name: str) -> Coded:
    """A column as text, whose labels are in no order. One that is absent is all missing."""
    if name not in frame.columns or frame[name].dtype.is_nested():
        return Coded(np.zeros(len(frame), np.intp), [None])
    cells = frame[name].alias("cells")
    if cells.dtype.is_float() or cells.dtype == pl.Date:
        labels = cells.unique().sort(nulls_last=True)
        codes = np.searchsorted(labels.to_numpy(), cells.to_numpy())
        return Coded(codes, labels.cast(pl.String).to_list())
    labels, codes = coded(cells.cast(pl.String, strict=False))
    return Coded(codes, labels.to_list())
