"""A hub's many small files as frames. Plain ones are read together, and others with care."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from wakeful._hubs.columns import FILE, NUMBER, TEXT
from wakeful._inputs.arrays import GAPS
from wakeful._inputs.labels import name_key
from wakeful._io import reading
from wakeful._io.dialect import Dialect
from wakeful._io.grid import Wanted as Header
from wakeful._tables.parts import Parts

SUFFIX = re.compile(r"(?i)(\.gz|\.snappy)?\.(csv|tsv|parquet|pqt|arrow|feather)(\.gz)?$")
# Starts the name of a column that was not asked for.
OTHER = "(other) "

_BATCH_BYTES, _CHUNK_ROWS = 2**24, 2**17
_FAILURES = pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError


@dataclass(frozen=True)
class Wanted:
    """The first of `numbers` that a file has is read as numbers, and the rest as they come."""

    numbers: Sequence[str]
    others: Sequence[str]
    # Other names that a column can have.
    aliases: tuple[tuple[str, str], ...] = ()
    # Gives what is to be kept of some rows, whose column FILE is a position among the paths. The
    # files are then read a chunk at a time, and with all their columns.
    sieve: Callable[[pl.DataFrame, list[Path]], pl.DataFrame] | None = None

    def names_in(self, header: Iterable[str]) -> dict[str, str]:
        """The file's name for each column that it has."""
        given = {name_key(name): name for name in reversed(list(header))}
        numbers = next((name for name in self.numbers if name_key(name) in given), None)
        pairs = [*self.aliases, *((name, name) for name in self.others), (NUMBER, numbers or "?")]
        found = {ours: given[name_key(name)] for ours, name in pairs if name_key(name) in given}
        rest = [name for name in given.values() if self.sieve and name not in found.values()]
        return found | {OTHER + name: name for name in rest}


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
    plain: dict[tuple[str, ...], bool] = {}
    for path in paths:
        try:
            form, header = _look(path)
            size = path.stat().st_size * (8 if form == "parquet" else 1)
        except (OSError, ValueError, csv.Error):
            form, header, size = None, (), 0
        if header not in plain:
            plain[header] = NUMBER in wanted.names_in(header) and len(set(header)) == len(header)
        if form is None or (form == "csv" and not plain[header]):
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
            whole = _careful(batch.paths[0], wanted)
        except (ValueError, OSError) as error:
            # A few bad cells spoil only their own forecasts. The advice is for other commands.
            problem = str(error).removeprefix(str(batch.paths[0])).lstrip(":, ").split("; ")[0]
            yield batch.paths, problem if frame is None else frame
        else:
            yield batch.paths, wanted.sieve(whole, batch.paths) if wanted.sieve else whole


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
    if wanted.sieve is None:
        return _named(scan.collect(), batch, wanted)
    chunks = scan.collect_batches(chunk_size=_CHUNK_ROWS)
    kept = [wanted.sieve(_named(chunk, batch, wanted), batch.paths) for chunk in chunks]
    return pl.concat(kept, how="diagonal") if kept else pl.DataFrame()


def _named(whole: pl.DataFrame, batch: Batch, wanted: Wanted) -> pl.DataFrame:
    names = wanted.names_in(name for name in whole.columns if name != FILE)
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


def text_in(frame: pl.DataFrame, name: str) -> pl.Series:
    """A column that is absent is all missing."""
    if name not in frame.columns or frame[name].dtype.is_nested():
        return pl.Series(name, dtype=pl.String).extend_constant(None, len(frame))
    if (cells := frame[name]).dtype.is_float() or cells.dtype.is_temporal():
        # These are slow to write out, and have few values.
        distinct = cells.unique().drop_nulls()
        return cells.replace_strict(distinct, distinct.cast(pl.String), default=None).cast(
            pl.String
        )
    return cells.cast(pl.String, strict=False)
