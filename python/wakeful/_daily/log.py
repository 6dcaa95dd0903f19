"""The folder beside a state, in which each run leaves what it issued and the outcomes that came.

The state says how many runs the folder holds, and is written after them. So files that a killed
run left are never read, and the next run writes over them.
"""

import os
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from wakeful._saving.atomic import replacing

_BASE = "base.wakeful"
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
    latest_outcome: int | None = None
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
        self.runs, self.last, self.latest_outcome, self.has_base = 0, None, None, base is not None
        self._unwritten = {} if base is None else {_BASE: base}

    def base(self) -> Path | None:
        return self.folder / _BASE if self.has_base else None

    def _files(self, kind: str) -> list[str]:
        names = os.listdir(self.folder) if self.runs else []
        return sorted(
            name for name in names if 0 < _run_of(name) <= self.runs and f".{kind}." in name
        )

    def _read(self, names: list[str]) -> list[pl.DataFrame]:
        try:
            return [pl.read_parquet(self.folder / name, glob=False) for name in names]
        except pl.exceptions.PolarsError as error:
            raise ValueError(f"{self.folder}: a file of the history is damaged: {error}") from None

    def forecasts(self, last: int | None = None) -> list[pl.DataFrame]:
        """What each run issued; or each of the `last` runs that issued anything."""
        names = self._files("forecasts")
        if lost := set(range(1, self.runs + 1)) - set(
            map(_run_of, names + self._files("outcomes"))
        ):
            raise ValueError(f"{self.folder}: the files of run {min(lost):,} are missing")
        return self._read(names if last is None else names[-last:])

    def outcomes(self, first: int | None = None, last: int | None = None) -> pl.DataFrame:
        """The latest value of each outcome. Files wholly outside the given times are not read."""
        names = []
        if self.latest_outcome is not None and (first is None or first <= self.latest_outcome):
            for name in self._files("outcomes"):
                low, high = map(int, name.split(".")[2:4])
                if first is None or last is None or (low <= last and first <= high):
                    names.append(name)
        whole = pl.concat([pl.DataFrame(schema=_OUTCOMES), *self._read(names)])
        return whole.unique(OUTCOME_KEY, keep="last", maintain_order=True)

    def add(self, forecasts: pl.DataFrame, outcomes: pl.DataFrame) -> None:
        """Takes one run's rows, which `write` then writes."""
        run = f"{self.runs + 1:08}"
        if len(outcomes):
            low, high = (
                int(outcomes["time"].to_numpy().min()),
                int(outcomes["time"].to_numpy().max()),
            )
            self._unwritten[f"{run}.outcomes.{low}.{high}.parquet"] = outcomes.cast(
                pl.Schema(_OUTCOMES)
            )
            self.latest_outcome = (
                high if self.latest_outcome is None else max(high, self.latest_outcome)
            )
        if len(forecasts):
            self._unwritten[f"{run}.forecasts.parquet"] = forecasts

    def write(self) -> None:
        if not any(map(_run_of, self._unwritten)):
            return
        self._make_room()
        for name, content in self._unwritten.items():
            with replacing(self.folder / name) as file:
                file.write(content) if isinstance(content, bytes) else content.write_parquet(
                    file, compression="lz4"
                )
            self.last = name, (self.folder / name).stat().st_size
        self.runs, self._unwritten = self.runs + 1, {}

    def _make_room(self) -> None:
        self.folder.mkdir(exist_ok=True)
        names = os.listdir(self.folder)
        # More than a killed run can leave belongs to another state, or a later one, and is kept.
        if any(_run_of(name) > self.runs + 1 for name in names):
            aside = next(p for n in count(1) if not (p := Path(f"{self.folder}.{n}")).exists())
            aside.mkdir()
            for name in names:
                if _run_of(name) > self.runs or not self.runs:
                    (self.folder / name).rename(aside / name)
        for name in names:
            if _run_of(name) > self.runs or name.endswith(".tmp"):
                (self.folder / name).unlink(missing_ok=True)


def _run_of(name: str) -> int:
    number = name.partition(".")[0]
    return int(number) if name.endswith(".parquet") and number.isdecimal() else 0
