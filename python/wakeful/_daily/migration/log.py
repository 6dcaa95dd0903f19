"""The folder beside an old state, with what each run issued and the outcomes that came."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

_KINDS = ("forecasts", "outcomes")


@dataclass(frozen=True)
class Log:
    folder: Path
    # Files of later runs were left by one that was killed.
    runs: int = 0
    # The name and size of the last file, by which a state knows its own folder.
    last: tuple[str, int] | None = None
    # Whether the model had learned something before the first run, which `base.wakeful` then holds.
    has_base: bool = False

    @classmethod
    def beside(cls, state: str, saved: dict[str, Any]) -> "Log":
        facts = {name: saved[name] for name in ("runs", "last", "has_base") if name in saved}
        return cls(Path(os.path.realpath(state) + ".history"), **facts)

    @property
    def is_there(self) -> bool:
        """A folder that is not this state's, or not whole, is an error."""
        if self.last is None or not self.folder.exists():
            return False
        if (
            not (path := self.folder / self.last[0]).is_file()
            or path.stat().st_size != self.last[1]
        ):
            raise ValueError(
                f"{self.folder} is damaged, or the history of another state; restore it, or move "
                "it away to go on without a history"
            )
        return True

    def read(self, kind: str) -> list[pl.DataFrame]:
        """Each run's rows of this kind, with its number."""
        frames = []
        for run in range(1, self.runs + 1):
            if (path := self._path(run, kind)).exists():
                try:
                    frames.append(pl.read_parquet(path, glob=False).with_columns(run=run))
                except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
                    raise ValueError(
                        f"{path}: this file of the history is damaged: {error}"
                    ) from None
            elif not any(self._path(run, other).exists() for other in _KINDS):
                raise ValueError(f"{self.folder}: the history's files of run {run:,} are missing")
        return frames

    def _path(self, run: int, kind: str) -> Path:
        return self.folder / f"{run:08}.{kind}.parquet"
