"""A table that lies on the workers, and sorting its rows into buckets of whole groups."""

import zlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped,unused-ignore]
import polars as pl
from dask.delayed import delayed

from wakeful._inputs.arrays import Indices
from wakeful._inputs.labels import name_key
from wakeful._io.dialect import Dialect
from wakeful._io.frames import sheet_of
from wakeful._io.sheet import Sheet
from wakeful._tables import labels
from wakeful._tables.options import Names
from wakeful._tables.parts import Parts

_POSITION, _GROUP = "__wakeful_position__", "__wakeful_group__"
_SAMPLE = 2000
# Files are sorted into at least so many buckets, so that one file keeps several workers busy.
_FEWEST_BUCKETS = 4

# Runs tasks, and gives their results.
Compute = Callable[[Sequence[Any]], Sequence[Any]]


def group_numbers(sheet: Sheet, by: Names) -> Indices:
    """Equal for the rows of one group, in every table and however its labels are spelled."""
    parts, numbers = Parts([sheet]), np.zeros(len(sheet), np.intp)
    for name in parts.find(by, "by"):
        column = parts.labels(name)
        own = [zlib.crc32(str(labels.folded(label)).encode()) for label in column.labels]
        numbers = (31 * numbers + np.array(own, np.intp)[column.codes]) % 2**31
    return numbers


@dataclass(frozen=True)
class Partitions:
    """A Dask frame."""

    frame: Any
    dialect: Dialect

    @property
    def count(self) -> int:
        return int(self.frame.npartitions)

    def sample(self, compute: Compute) -> list[Sheet]:
        [head] = compute([self.frame.head(_SAMPLE, npartitions=-1, compute=False)])
        return [sheet_of(head, "", self.dialect)]

    def distinct(self, names: Names, compute: Compute) -> Parts:
        frame = self.frame if set(names) <= set(self.frame.columns) else self.frame.reset_index()
        [rows] = compute([frame[list(names)].drop_duplicates()])
        return Parts([sheet_of(rows, "", self.dialect)])

    def whole(self) -> Any:
        return delayed(list)(self.frame.to_delayed())

    def buckets(self, by: Names, count: int) -> list[Any]:
        """With a task for each partition and bucket, as for files."""
        parts = self.frame.to_delayed()
        pieces = [delayed(_split_frame, nout=count)(part, by, count) for part in parts]
        return [delayed(_joined)(own) for own in zip(*pieces, strict=True)]

    def shuffled(self, by: Names, count: int) -> list[Any]:
        """With fewer tasks. Dask chooses each group's bucket, so these match only their like."""
        meta = self.frame._meta.assign(**dict.fromkeys([_POSITION, _GROUP], np.zeros(0, np.int64)))  # noqa: SLF001
        numbered = self.frame.map_partitions(_numbered, tuple(by), meta=meta)
        shuffled = numbered.shuffle(on=_GROUP, npartitions=count)
        return [delayed(_in_order)(part) for part in shuffled.to_delayed()]


def _groups_of(part: Any, by: Names) -> Indices:
    wanted = {name_key(name) for name in by}
    keys = part[[name for name in part.columns if name_key(name) in wanted]]
    keys = keys if len(keys.columns) else keys.assign(**{_GROUP: 0})
    return group_numbers(sheet_of(keys, "", Dialect()), by)


def _split_frame(part: pd.DataFrame, by: Names, count: int) -> list[pd.DataFrame]:
    buckets = _groups_of(part, by) % count
    return [part[buckets == number] for number in range(count)]


def _joined(pieces: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    return [pd.concat(pieces)]


def _numbered(part: Any, by: Names, partition_info: Any = None) -> Any:
    """Notes the order of the rows, which a shuffle does not keep."""
    positions = (partition_info["number"] << 40) + np.arange(len(part))
    return part.assign(**{_POSITION: positions, _GROUP: _groups_of(part, by)})


def _in_order(part: pd.DataFrame) -> list[pd.DataFrame]:
    return [part.sort_values(_POSITION).drop(columns=[_POSITION, _GROUP])]


@dataclass(frozen=True)
class Files:
    """Tasks that each read one file. A bucket has a piece of each, whose rows keep their lines."""

    sheets: Sequence[Any]

    @property
    def count(self) -> int:
        return len(self.sheets)

    def sample(self, compute: Compute) -> list[Sheet]:
        rows = _SAMPLE // len(self.sheets) + 20
        return list(compute([delayed(_head)(sheet, rows) for sheet in self.sheets]))

    def distinct(self, names: Names, compute: Compute) -> Parts:
        return Parts(compute([delayed(_distinct)(sheet, names) for sheet in self.sheets]))

    def whole(self) -> Any:
        return delayed(list)(self.sheets)

    def buckets(self, by: Names, count: int) -> list[Any]:
        pieces = [delayed(_split, nout=count)(sheet, by, count) for sheet in self.sheets]
        return [delayed(list)(own) for own in zip(*pieces, strict=True)]


def _head(sheet: Sheet, rows: int) -> Sheet:
    return sheet.take(np.arange(min(rows, len(sheet))))


def _distinct(sheet: Sheet, names: Names) -> Sheet:
    wanted = {name_key(name) for name in names}
    columns: dict[Hashable, pl.Series] = {
        n: x for n, x in sheet.columns.items() if name_key(n) in wanted
    }
    rows = pl.DataFrame({str(n): x for n, x in enumerate(columns.values())})
    firsts: Any = (
        rows.select(pl.struct(pl.all()).arg_unique()).to_series().to_numpy() if columns else []
    )
    return replace(sheet, columns=columns, given=None).take(np.asarray(firsts, np.intp))


def _split(sheet: Sheet, by: Names, count: int) -> list[Sheet]:
    buckets = group_numbers(sheet, by) % count
    return [sheet.take(np.flatnonzero(buckets == number)) for number in range(count)]


def paired(
    ours: Files | Partitions, by: Names, theirs: Files | Partitions | None, their_by: Names
) -> list[tuple[Any, Any]]:
    """Each bucket's forecasts and outcomes. Without `their_by`, every bucket has all outcomes."""
    count = max(ours.count, _FEWEST_BUCKETS * isinstance(ours, Files))
    has_files = isinstance(ours, Files) or (isinstance(theirs, Files) and bool(their_by))

    def buckets(table: Files | Partitions, names: Names) -> list[Any]:
        if has_files or isinstance(table, Files):
            return table.buckets(names, count)
        return table.shuffled(names, count)

    outcomes: list[Any] = [[] if theirs is None else theirs.whole()] * count
    if theirs is not None and their_by:
        outcomes = buckets(theirs, their_by)
    return list(zip(buckets(ours, by), outcomes, strict=True))
