"""From a file's grid to a sheet: without empty rows, repeated headers, notes and totals."""

import re
import unicodedata
from collections.abc import Hashable
from itertools import chain

import polars as pl

from wakeful import _limits, _progress
from wakeful._inputs.arrays import BadValue
from wakeful._inputs.places import Place
from wakeful._inputs.text_codes import has_runs
from wakeful._io.dialect import Dialect
from wakeful._io.grid import LINE, Grid, block_of
from wakeful._io.sheet import Sheet
from wakeful._wording import Refusal, option

MOST_COLUMNS = 100_000
_TOTAL = r"(?i)^\s*(grand |sub)?(totals?|totaal|totale|sum|summe|somme|gesamt\w*|average|mean)\b"


def footer_hint() -> str:
    return (
        f"give {option('skip_footer', 1)} to leave it out, or {option('skip_footer', 0)} if it is "
        "data"
    )


def sheet_of(grid: Grid, title: str, dialect: Dialect, progress: bool) -> Sheet:
    """An error's row is already a line of the file."""
    if not any(cell.strip() for cell in grid.header):
        raise ValueError("it is empty")
    if len(grid.header) > MOST_COLUMNS:
        raise ValueError(f"it has more than {MOST_COLUMNS:,} columns")
    names, nameless = _column_names(grid.header, dialect.number_repeats)
    blocks, rows = [], 0
    with _progress.tracked(progress, None, "rows read") as bar:
        for block in grid.blocks:
            blocks.append(data_rows(block, grid.header))
            rows += len(block)
            size = 8 * rows * (len(names) + 6)
            _limits.require_memory(
                size, f"its first {rows:,} rows", f"split it, and use {option('state')}"
            )
            if bar is not None:
                bar(rows)
    whole = _stacked(blocks or [block_of([], len(names), [])], grid.mark or ".")
    if dialect.skip_footer is None:
        whole = _without_notes(whole, grid)
    else:
        whole = whole.head(max(len(whole) - dialect.skip_footer, 0))
    lines = whole[LINE]
    unbroken = len(lines) > 0 and lines[-1] - lines[0] == len(lines) - 1
    return Sheet(
        dict(zip(names, whole.get_columns(), strict=False)),
        Place(title, len(whole), None, grid.word, lines[0])
        if unbroken
        else Place(title, len(whole), lines.to_numpy(), grid.word),
        dialect,
        nameless,
        frozenset(names[n] for n in grid.periods),
        frozenset(grid.mark or ""),
        grid.point_by_default,
        grid.notes,
    )


def stripped(cells: pl.Series) -> pl.Series:
    """Text without the spaces around it, and with null where nothing is left."""
    if cells.dtype != pl.String:
        return cells
    cells = cells.alias("cells")
    # Keys repeat, and their distinct values are the quicker to check.
    repeats = len(cells) > 1000 and 2 * cells.head(1000).n_unique() < 1000
    kinds = (
        cells.rle().struct.field("value")
        if has_runs(cells)
        else cells.unique()
        if repeats
        else cells
    )
    if not kinds.str.contains(r"^(\s|$)|\s$|[^\x00-\x7f]").any():
        return cells
    text = pl.first().str.strip_chars().str.normalize("NFC")
    return cells.to_frame().select(pl.when(text != "").then(text)).to_series()


def data_rows(block: pl.DataFrame, header: list[str]) -> pl.DataFrame:
    *columns, lines = block.get_columns()
    for spare in columns[len(header) :]:
        if spare.null_count() < len(spare) and (filled := stripped(spare).is_not_null()).any():
            row = int(filled.arg_true()[0])
            problem = f"it has a value, {spare[row]!r}, past the header's {len(header):,} columns"
            if len(filled) > 1 and filled.all():
                problem += "; if the first cells are row names, give them a name in the header"
            raise BadValue(lines[row], "", problem)
    if len(columns) > len(header):
        block = pl.DataFrame([*columns[: len(header)], lines])
    if any(cells.dtype != pl.String and not cells.has_nulls() for cells in columns):
        return block
    doubtful = pl.repeat(True, len(block), eager=True)
    for cells, name in zip(map(stripped, columns), header, strict=False):
        # A repeated header, or a line of dashes.
        same = cells.dtype == pl.String and (cells.str.strip_prefix("\ufeff") == name.strip()) | (
            cells.str.strip_chars("-") == ""
        )
        if not (doubtful := doubtful & (cells.is_null() | same)).any():
            return block
    return block.filter(~doubtful)


def _stacked(blocks: list[pl.DataFrame], mark: str) -> pl.DataFrame:
    """A column that is text in any block is text in all."""
    schemas = {tuple(block.dtypes) for block in blocks}
    if mixed := [
        str(n)
        for n, types in enumerate(zip(*schemas, strict=True))
        if pl.String in types and len(set(types)) > 1
    ]:
        numbers = (pl.selectors.by_name(mixed) & pl.selectors.numeric()).as_expr()
        text = numbers.cast(pl.String).str.replace(".", mark, literal=True)
        blocks = [block.with_columns(text) for block in blocks]
    return pl.concat(blocks, how="vertical_relaxed", rechunk=False)


def _without_notes(whole: pl.DataFrame, grid: Grid) -> pl.DataFrame:
    """Drops notes below the table, and stops at a row of totals."""
    while len(whole) > 1 and len(grid.header) > 2 and whole.dtypes[0] == pl.String:
        first, *others = ("" if x is None else str(x).strip() for x in whole.row(-1)[:-1])
        if any(others) or not re.match(r"[#*(`]|[^\W\d]{3,}:|([^\W\d]+\W+){3}", first):
            break
        grid.notes.append(
            f"{grid.word.title()} {whole[LINE][-1]} was left out as a note: {first!r}."
        )
        whole = whole.head(-1)
    for cells, last in zip(whole, whole.row(-1), strict=True) if len(whole) > 1 else []:
        if (
            cells.dtype == pl.String
            and re.match(_TOTAL, last or "")
            and cells.str.contains(_TOTAL).sum() == 1
        ):
            problem = f"{last!r} looks like a totals row; {footer_hint()}"
            raise BadValue(whole[LINE][-1], "", problem, {"skip_footer": 1})
    return whole


def _column_names(
    header: list[str], number_repeats: bool
) -> tuple[list[Hashable], frozenset[Hashable]]:
    """Distinct names, and those of them that were made up."""
    names: dict[Hashable, int] = {}
    nameless = set()
    for position, cell in enumerate(header, 1):
        name = unicodedata.normalize("NFC", " ".join(cell.split()))
        if not name or re.fullmatch(r"Unnamed: \d+|__index_level_\d+__", name):
            nameless.add(name := f"column {position}")
        if name in names and not number_repeats:
            raise Refusal(
                f"the column name {name!r} is repeated, in columns {names[name]} and {position}; "
                f"rename one, or give {option('number_repeats', True)} to read the second as "
                f"'{name}_2'",
                {"number_repeats": True},
            )
        numbered = chain([name], (f"{name}_{n}" for n in range(2, len(header) + 2)))
        names[next(free for free in numbered if free not in names)] = position
    return list(names), frozenset(nameless)
