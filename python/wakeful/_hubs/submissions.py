"""Finding the teams' files, and reading them."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from wakeful import _progress
from wakeful._hubs import tables
from wakeful._hubs.columns import FILE, ID, KIND, MODEL, NUMBER, ROUND
from wakeful._hubs.config import KINDS, SAMPLE_LEVELS, Config
from wakeful._hubs.spelling import Label, Spelling
from wakeful._inputs.arrays import Floats, Indices
from wakeful._inputs.text_codes import coded


class File(NamedTuple):
    path: Path
    model: str
    # The round's position in the configuration, or None if the name has none of them.
    round: int | None


class Piece(NamedTuple):
    """Some files' rows, few enough for the cache."""

    # The number of rows in each run.
    lengths: Indices
    # Each row's position among the output_type_ids as they are written, and its value.
    codes: Indices
    ids: list[Label]
    values: Floats


@dataclass(frozen=True)
class Rows:
    """A run is neighbouring rows with one task and output type, so only its first is looked up."""

    # ROUND, MODEL, the task columns and KIND of each run, in the order of the pieces.
    runs: pl.DataFrame
    pieces: list[Piece]
    # The same for each sample row that is wanted, with ID and NUMBER.
    samples: pl.DataFrame
    # For each file, its number of sample rows; and why some could not be read.
    sample_rows: Indices
    unreadable: dict[int, str]


def find(config: Config) -> tuple[list[str], list[File]]:
    """The models, in order, and their files."""
    if not config.model_output.is_dir():
        raise ValueError(f"the hub has no folder {config.model_output}")
    rounds = {one.id: position for position, one in enumerate(config.rounds)}
    folders = [path for path in sorted(config.model_output.iterdir()) if _shown(path.name)]
    models = {path: path.name.removeprefix("model_id=") for path in folders if path.is_dir()}
    files = []
    for folder, model in models.items():
        for name in filter(_shown, sorted(os.listdir(folder))):
            if (stem := tables.SUFFIX.sub("", name)) != name:
                words = stem.removesuffix(f"-{model}").split("-")
                starts = ("-".join(words[:count]) for count in range(len(words), 0, -1))
                position = next((rounds[start] for start in starts if start in rounds), None)
                files.append(File(folder / name, model, position))
    return sorted(set(models.values())), files


def _shown(name: str) -> bool:
    return not name.startswith((".", "~$"))


def read(config: Config, files: Sequence[File], sampled: int | None, progress: bool) -> Rows:
    """Samples are kept only for the round `sampled`."""
    spellings = config.spellings | {KIND: Spelling(KINDS)}
    keys, positions = list(spellings), {file.path: n for n, file in enumerate(files)}
    wanted = tables.Wanted(["value"], [*keys, ID], ((KIND, "type"), (ID, "type_id")))
    rounds = pl.Series(ROUND, [file.round for file in files], pl.UInt32)
    learned = sampled is not None and any(list(x.outputs) == ["sample"] for x in config.tasks)
    counts, unreadable = np.zeros((2, len(files)), np.intp), dict[int, str]()

    def work(batch: tables.Batch) -> list[tuple[pl.DataFrame, Piece | None]]:
        made: list[tuple[pl.DataFrame, Piece | None]] = []
        for paths, frame in tables.read(batch, wanted):
            own = pl.Series(FILE, [positions[path] for path in paths], pl.UInt32)
            if isinstance(frame, str):
                unreadable[own[0]] = frame
                continue
            others, samples = _without_samples(frame)
            for count, part in zip(counts, (others, samples), strict=True):
                count[own] = np.bincount(part[FILE].to_numpy(), minlength=len(own))
            parts: list[tuple[pl.DataFrame, Piece | None]] = [_condensed(others, keys)]
            if learned and len(samples):
                parts.append(_condensed(_quantiles(samples, keys), keys))
            if sampled is not None and sampled in rounds.gather(own):
                samples = samples.filter(rounds.gather(own).gather(samples[FILE]) == sampled)
                parts.append((_texts(samples, [*keys, ID]).with_columns(samples[NUMBER]), None))
            made += [(x.with_columns(own.gather(x[FILE])), piece) for x, piece in parts]
        return made

    made, done, batches = [], 0, tables.batches(positions, wanted)
    # While polars parses one batch, the last is condensed.
    with _progress.tracked(progress, len(files), "files") as bar, ThreadPoolExecutor(2) as pool:
        for batch, parts in zip(batches, pool.map(work, batches), strict=True):
            made += parts
            if bar is not None:
                bar(done := done + len(batch.paths))
    for position in np.flatnonzero(counts.sum(axis=0) == 0).tolist():
        unreadable.setdefault(position, "it has no rows")

    made.sort(key=lambda part: part[1] is None)
    schema = {FILE: pl.UInt32, **dict.fromkeys([*keys, ID], pl.String), NUMBER: pl.Float64}
    rows = pl.concat([pl.DataFrame(schema=schema), *(frame for frame, _ in made)], how="diagonal")
    models = [file.model for file in files]
    rows = rows.with_columns(
        rounds.gather(rows[FILE]),
        pl.Series(MODEL, models, pl.Enum(sorted(set(models)))).gather(rows[FILE]),
        *(spelling.respelt(rows[name]) for name, spelling in spellings.items()),
    ).drop(FILE)
    pieces = [piece for _, piece in made if piece is not None]
    runs = sum(len(piece.lengths) for piece in pieces)
    return Rows(rows[:runs].drop(ID, NUMBER), pieces, rows[runs:], counts[1], unreadable)


def _without_samples(frame: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    kinds = tables.text_in(frame, KIND)
    written = kinds.rle().struct.field("value").unique().drop_nulls()
    if not (spelt := [kind for kind in written if kind.strip().lower() == "sample"]):
        return frame, frame.clear()
    is_sample = kinds.is_in(spelt).fill_null(False)
    return frame.filter(~is_sample), frame.filter(is_sample)


def _texts(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    return pl.DataFrame([frame[FILE], *(tables.text_in(frame, name) for name in names)])


def _quantiles(samples: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    values = pl.concat_list(pl.col(NUMBER).quantile(level, "linear") for level in SAMPLE_LEVELS)
    tasks = _texts(samples, keys).with_columns(samples[NUMBER]).group_by(FILE, *keys).agg(values)
    return tasks.with_columns(pl.lit(list(SAMPLE_LEVELS)).alias(ID)).explode(ID, NUMBER)


def _condensed(frame: pl.DataFrame, keys: list[str]) -> tuple[pl.DataFrame, Piece]:
    present = [FILE, *(name for name in keys if name in frame.columns)]
    changes = np.zeros(len(frame), bool)
    changes[:1] = True
    for cells in (frame[name] for name in present):
        changes[1:] |= cells[1:].ne_missing(cells[:-1]).to_numpy()
    starts = np.flatnonzero(changes)
    runs = _texts(pl.DataFrame([frame[name].gather(starts) for name in present]), keys)
    ids, codes = coded(tables.text_in(frame, ID))
    lengths = np.diff(starts, append=len(frame))
    return runs, Piece(lengths, codes.astype(np.int32), ids.to_list(), frame[NUMBER].to_numpy())
