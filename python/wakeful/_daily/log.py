"""The folder beside a state, in which each run leaves what it issued and the outcomes that came.

The state says how many runs the folder holds, and is written after them. So files that a killed
run left are never read, and the next run writes over them.
"""

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from wakeful._saving.atomic import replacing

_BASE, _KINDS = "base.wakeful", ("forecasts", "outcomes")
# In each file of outcomes, the latest time in all the files before it.
_REACH, _NEVER = "latest_before", -(2**63)
OUTCOME_KEY = ["series", "time", "tie"]
_OUTCOMES = dict.fromkeys(OUTCOME_KEY, pl.Int64) | {"outcome": pl.Float64, "known": pl.Int64}


@dataclass
class Log:
    folder: Path
    runs: int = 0
    # The name and size of the last file, by which a state knows its own folder.
    last: tuple[str, int] | None = None
    # Whether the model had learned something before the first run, which `base.wakeful` then holds.
    has_base: bool = False
    latest_outcome: int = _NEVER
    _unwritten: dict[str, pl.DataFrame | bytes] = field(default_factory=dict)

    @classmethod
    def beside(cls, state: str | os.PathLike[str], saved: dict[str, Any] | None) -> "Log":
        return cls(Path(os.path.realpath(state) + ".history"), **saved or {})

    def encoded(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("runs", "last", "has_base", "latest_outcome")
        }

    @property
    def is_there(self) -> bool:
        if self.last is None:
            return False
        return (path := self.folder / self.last[0]).is_file() and path.stat().st_size == self.last[
            1
        ]

    def restart(self, base: bytes | None) -> None:
        self.runs, self.last, self.latest_outcome, self.has_base = 0, None, _NEVER, base is not None
        self._unwritten = {} if base is None else {_BASE: base}

    def base(self) -> Path | None:
        return self.folder / _BASE if self.has_base else None

    def _path(self, run: int, kind: str) -> Path:
        return self.folder / _name(run, kind)

    def _read(self, path: Path) -> pl.DataFrame:
        try:
            return pl.read_parquet(path, glob=False)
        except pl.exceptions.PolarsError as error:
            raise ValueError(f"{path}: this file of the history is damaged: {error}") from None

    def newest_first(self, kind: str) -> Iterator[pl.DataFrame]:
        for run in range(self.runs, 0, -1):
            if (path := self._path(run, kind)).exists():
                yield self._read(path)
            elif not any(self._path(run, other).exists() for other in _KINDS):
                raise ValueError(f"{self.folder}: the history's files of run {run:,} are missing")

    def forecasts(self) -> list[pl.DataFrame]:
        """What each run issued."""
        return list(self.newest_first("forecasts"))[::-1]

    def outcomes(self, since: int = _NEVER + 1) -> pl.DataFrame:
        """The latest value of each outcome. Runs that had only earlier times are not read."""
        frames, files, reach = [], self.newest_first("outcomes"), self.latest_outcome
        while reach >= since and (frame := next(files, None)) is not None:
            frames.append(frame.drop(_REACH))
            reach = frame[_REACH][0]
        whole = pl.concat([pl.DataFrame(schema=_OUTCOMES), *frames[::-1]])
        return whole.unique(OUTCOME_KEY, keep="last", maintain_order=True)

    def add(self, forecasts: pl.DataFrame, outcomes: pl.DataFrame) -> None:
        """Takes one run's rows, which `write` then writes."""
        if len(outcomes):
            reach = pl.lit(self.latest_outcome, pl.Int64).alias(_REACH)
            entries = outcomes.cast(pl.Schema(_OUTCOMES)).with_columns(reach)
            self._unwritten[_name(self.runs + 1, "outcomes")] = entries
            self.latest_outcome = int(outcomes["time"].to_numpy().max(initial=self.latest_outcome))
        if len(forecasts):
            self._unwritten[_name(self.runs + 1, "forecasts")] = forecasts

    def write(self) -> None:
        if not self._unwritten.keys() - {_BASE}:
            return
        self._make_room()
        for name, content in self._unwritten.items():
            with replacing(self.folder / name) as file:
                if isinstance(content, bytes):
                    file.write(content)
                else:
                    # In memory first, so that a full disk is reported as one.
                    content.write_parquet(buffer := io.BytesIO(), compression="lz4")
                    file.write(buffer.getbuffer())
            self.last = name, (self.folder / name).stat().st_size
        self.runs, self._unwritten = self.runs + 1, {}

    def _make_room(self) -> None:
        self.folder.mkdir(exist_ok=True)
        # More than a killed run can leave belongs to another state, or a later one, and is kept.
        if any(self._path(self.runs + 2, kind).exists() for kind in _KINDS):
            aside = next(p for n in count(1) if not (p := Path(f"{self.folder}.{n}")).exists())
            aside.mkdir()
            for name in sorted(os.listdir(self.folder), reverse=True):
                if not self.runs or (name != _BASE and name >= _name(self.runs + 1, "")):
                    (self.folder / name).rename(aside / name)
        for kind in _KINDS:
            self._path(self.runs + 1, kind).unlink(missing_ok=True)


def _name(run: int, kind: str) -> str:
    return f"{run:08}.{kind}.parquet"
