"""What every kind of file gives: a header, and the rows below it in blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from wakeful._inputs.labels import name_key

# The column that each block carries beside the file's own, which are named by position.
LINE = "line"
# How far down the header may be.
HEADER_ROWS = 200


@dataclass(frozen=True)
class Dialect:
    """The options that settle what a file leaves ambiguous."""

    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    sheet: str | None = None
    skip_footer: int | None = None
    number_repeats: bool = False


@dataclass
class Types:
    """What the blocks so far have shown, so that later ones need not be read as text."""

    columns: dict[str, pl.DataType] = field(default_factory=dict)
    # How each column writes a gap, other than by an empty cell.
    gaps: dict[str, str] = field(default_factory=dict)
    decimal_comma: bool = False


@dataclass(frozen=True)
class Source:
    header: list[str]
    blocks: Iterator[pl.DataFrame]
    # What the user's program calls a row.
    row_word: str = "line"
    # Whether 1.234 is, without evidence to the contrary, a little more than 1.
    point_by_default: bool = True
    sheet: str | None = None
    # About how many there are, or 0 if that is not known.
    rows: int = 0
    # The reader of the blocks sets it, and their maker follows it.
    types: Types = field(default_factory=Types)


def header_score(cells: Sequence[str], wanted: Sequence[str]) -> tuple[int, int]:
    """Highest for the header: it has the columns asked for, and more cells than a title."""
    keys = [key for cell in cells if (key := name_key(cell))]
    return sum(name_key(name) in keys for name in wanted), len(keys)


def best_header(
    rows: Sequence[Sequence[str]], wanted: Sequence[str]
) -> tuple[tuple[int, int], int]:
    """The score and the index of the likeliest header."""
    scores = [header_score(cells, wanted) for cells in rows] or [(0, 0)]
    best = max(scores)
    if best[0] == 0:
        return best, next(i for i, score in enumerate(scores) if 2 * score[1] > best[1] - 1)
    return best, scores.index(best)


def block_of(rows: Sequence[Sequence[str]], width: int, lines: Sequence[int]) -> pl.DataFrame:
    columns = {
        str(column): pl.Series(
            [row[column] if column < len(row) else "" for row in rows], dtype=pl.String
        )
        for column in range(max([width, *map(len, rows)]))
    }
    return pl.DataFrame(columns | {LINE: pl.Series(lines, dtype=pl.Int64)})
