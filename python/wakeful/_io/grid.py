"""What every kind of file gives: a header, and blocks of the rows below it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from wakeful._inputs.labels import name_key

# The column that each block carries beside the file's own, which are named by position.
LINE = "line"
# How far down the header may be.
HEADER_ROWS = 200


@dataclass(frozen=True)
class Wanted:
    """The names by which a header is found, and those of them whose cells must stay text."""

    names: Sequence[str] = ()
    texts: Sequence[str] = ()


@dataclass(frozen=True)
class Grid:
    header: list[str]
    blocks: Iterator[pl.DataFrame]
    # What the user's program calls a row.
    word: str = "line"
    point_by_default: bool = True
    # The decimal mark of the columns that blocks hold as numbers.
    mark: str | None = None
    periods: Sequence[int] = ()
    notes: list[str] = field(default_factory=list)


def best_header(
    rows: Sequence[Sequence[str]], wanted: Sequence[str]
) -> tuple[tuple[int, int], int]:
    """Its score and its index: it has the columns asked for, and more cells than a title."""
    names = {name_key(name) for name in wanted}
    keys = ([key for cell in cells if (key := name_key(cell))] for cells in rows)
    scores = [(len(names.intersection(row)), len(row)) for row in keys] or [(0, 0)]
    if (best := max(scores))[0] == 0:
        return best, next(i for i, score in enumerate(scores) if 2 * score[1] > best[1] - 1)
    return best, scores.index(best)


def block_of(rows: Sequence[Sequence[str]], width: int, lines: Sequence[int]) -> pl.DataFrame:
    columns = {
        str(n): pl.Series([row[n] if n < len(row) else "" for row in rows], dtype=pl.String)
        for n in range(max([width, *map(len, rows)]))
    }
    return pl.DataFrame(columns | {LINE: pl.Series(lines, dtype=pl.UInt32)})
