"""Finding the teams' files, and reading them into a few arrays."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from wakeful import _progress
from wakeful._hubs import tables
from wakeful._hubs.config import Config
from wakeful._hubs.spelling import Spelling
from wakeful._hubs.tables import FILE, NUMBER
from wakeful._inputs.arrays import Floats, Indices
from wakeful._inputs.labels import Coded

KIND, ID = "output_type", "output_type_id"


class File(NamedTuple):
    path: Path
    model: str
    # The round's position in the configuration, or None if the name has none of them.
    round: int | None


class Piece(NamedTuple):
    """Some files' rows. The first three fields go by run, and the next two by row."""

    lengths: Indices
    files: Indices
    keys: dict[str, Coded]
    ids: Coded
    values: Floats
    # For each of the files.
    samples: Indices


@dataclass(frozen=True)
class Rows:
    """The rows of all files but for samples. A run is neighbours with one task and output type."""

    # For each run: its file, and the codes of its task columns and its output type.
    files: Indices
    codes: dict[str, Indices]
    # The rows, in pieces that fit the cache.
    pieces: list[Piece]
    # For each file: its sample rows, and why it could not be read.
    samples: Indices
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


def read(files: Sequence[File], spellings: dict[str, Spelling], progress: bool) -> Rows:
    """`spellings` has the task columns and the output type."""
    wanted = tables.Wanted(["value"], [*spellings, ID], ((KIND, "type"), (ID, "type_id")))
    positions = {file.path: position for position, file in enumerate(files)}
    pieces, unreadable, done = [], {}, 0
    work = partial(_read_batch, wanted=wanted, keys=list(spellings))
    # While polars parses one batch, the last is condensed.
    with _progress.tracked(progress, len(files), "files") as bar, ThreadPoolExecutor(2) as pool:
        for parts in pool.map(work, tables.batches(positions, wanted)):
            for paths, piece in parts:
                own = np.array([positions[path] for path in paths])
                if isinstance(piece, str):
                    unreadable[int(own[0])] = piece
                else:
                    pieces.append((own, piece))
                done += len(paths)
            if bar is not None:
                bar(done)

    samples = np.zeros(len(files), np.intp)
    for own, piece in pieces:
        samples[own] = piece.samples
    owners = _joined(own[piece.files] for own, piece in pieces)
    for position in np.flatnonzero(samples + np.bincount(owners, minlength=len(files)) == 0):
        unreadable.setdefault(int(position), "it has no rows")
    return Rows(
        owners,
        {n: _joined(s.codes(piece.keys[n]) for _, piece in pieces) for n, s in spellings.items()},
        [piece for _, piece in pieces],
        samples,
        unreadable,
    )


def _joined(parts: Iterable[Any]) -> Indices:
    return np.concatenate([np.zeros(0, np.intp), *parts])


def _read_batch(
    batch: tables.Batch, wanted: tables.Wanted, keys: list[str]
) -> list[tuple[list[Path], Piece | str]]:
    return [
        (paths, frame if isinstance(frame, str) else _condensed(frame, keys, len(paths)))
        for paths, frame in tables.read(batch, wanted)
    ]


def _condensed(frame: pl.DataFrame, keys: list[str], files: int) -> Piece:
    """Only the first row of a run needs its text looked up."""
    samples = np.zeros(files, np.intp)
    if KIND in frame.columns and frame[KIND].dtype in (pl.String, pl.Categorical, pl.Enum):
        kinds = frame[KIND].unique().drop_nulls().to_list()
        if spelt := [kind for kind in kinds if kind.strip().lower() == "sample"]:
            is_sample = frame[KIND].is_in(spelt).fill_null(False)
            samples = np.bincount(frame[FILE].filter(is_sample).to_numpy(), minlength=files)
            frame = frame.filter(~is_sample)
    present = [FILE, *(name for name in keys if name in frame.columns)]
    changes = np.zeros(len(frame), bool)
    changes[:1] = True
    for cells in (frame[name] for name in present):
        changes[1:] |= cells[1:].ne_missing(cells[:-1]).to_numpy()
    starts = np.flatnonzero(changes)
    runs = pl.DataFrame([frame[name].gather(starts) for name in present])
    return Piece(
        np.diff(starts, append=len(frame)),
        runs[FILE].to_numpy(),
        {name: tables.texts(runs, name) for name in keys},
        tables.texts(frame, ID),
        frame[NUMBER].to_numpy(),
        samples,
    )
