"""Several files as one table, with their columns matched by name."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from wakeful._files.table_source import FileSource
from wakeful._inputs.arrays import BadValue
from wakeful._inputs.frames import Frame
from wakeful._tables.source import Cells, Places, found_in


@dataclass(frozen=True)
class _Places:
    titles: list[str]
    parts: list[Places]
    # For each row, its file and its row there.
    rows: Any

    def of(self, row: int) -> str:
        part, own = self.rows[row].tolist()
        return f"{self.titles[part]}, {self.parts[part].of(own)}"

    def take(self, rows: Any) -> "_Places":
        return replace(self, rows=self.rows[rows])

    @contextmanager
    def in_errors(self) -> Iterator[None]:
        try:
            yield
        except BadValue as error:
            raise ValueError(error.at("" if error.row is None else self.of(error.row))) from None


class StackedSource:
    """A file that lacks a column has gaps there."""

    def __init__(self, files: Sequence[FileSource]) -> None:
        self._files, self.title = files, " and ".join(file.title for file in files)
        self.names: list[Any] = []
        for index, file in enumerate(files):
            earlier = [found_in(other, file.names) for other in files[:index]]
            self.names += [
                name for name, *found in zip(file.names, *earlier, strict=True) if not any(found)
            ]
        self.nameless = {name for file in files for name in file.nameless}

    def _having(self, name: Any) -> list[tuple[FileSource, Any]]:
        return [(file, own) for file in self._files if (own := found_in(file, [name])[0])]

    def find(self, name: Any, option: str) -> Any:
        return next((own for _, own in self._having(name)), None) or self._files[0].find(
            name, option
        )

    def find_all(self, names: Sequence[Any], option: str) -> list[Any]:
        return list(
            dict.fromkeys(self.find(name, option) for name, _ in self.match(names, self.names))
        )

    def match(self, wanted: Sequence[Any], labels: Sequence[Any]) -> list[tuple[Any, int | None]]:
        return self._files[0].match(wanted, labels)

    def number_share(self, name: Any) -> float | None:
        shares = (file.number_share(own) for file, own in self._having(name))
        return max((share for share in shares if share is not None), default=None)

    def sample(self, name: Any) -> Any:
        file, own = self._having(name)[0]
        return file.sample(own) if file is self._files[0] else []

    def dated_index(self) -> None:
        return None

    def read(self, numbers: Sequence[Any], target: Any, others: Sequence[Any]) -> Cells:
        parts, blocks, frames = [], [], []
        for file in self._files:
            own, own_others = found_in(file, numbers), found_in(file, others)
            own_target = found_in(file, [target])[0] if target else None
            parts.append(
                cells := file.read([*filter(None, own)], own_target, [*filter(None, own_others)])
            )
            blocks.append(block := np.full((len(cells.outcomes), len(numbers)), np.nan))
            block[:, [name is not None for name in own]] = cells.numbers
            gaps = pl.Series([None] * len(block))
            frames.append(
                {
                    name: gaps if there is None else cells.others[there]
                    for name, there in zip(others, own_others, strict=True)
                }
            )
        columns = {
            name: _concatenated([frame[name] for frame in frames]).alias(name) for name in others
        }
        rows = np.concatenate(
            [np.c_[np.full(len(b), n), np.arange(len(b))] for n, b in enumerate(blocks)]
        )
        return replace(
            parts[0],
            numbers=np.concatenate(blocks),
            outcomes=np.concatenate([part.outcomes for part in parts]),
            others=Frame(columns),
            places=_Places(
                [file.title for file in self._files], [part.places for part in parts], rows
            ),
        )


def _concatenated(columns: list[pl.Series]) -> pl.Series:
    types = {column.dtype for column in columns} - {pl.Null}
    return pl.concat(
        [column.cast(types.copy().pop() if len(types) == 1 else pl.String) for column in columns]
    )
