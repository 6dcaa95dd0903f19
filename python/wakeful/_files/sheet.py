"""One table in a file: finding its columns, and reading those that are wanted."""

import re
import unicodedata
import warnings
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain

import numpy as np
import polars as pl

from wakeful import _checks, _limits
from wakeful._files.columns import Columns, Places
from wakeful._files.numbers import Numbers
from wakeful._files.opening import open_source
from wakeful._files.source import LINE, Dialect, block_of
from wakeful._inputs.arrays import BadValue, Floats
from wakeful._inputs.frames import fill_columns
from wakeful._inputs.labels import name_key
from wakeful._progress import Report

MOST_COLUMNS = 100_000
_TOTAL = r"(?i)^\s*(grand |sub)?(totals?|totaal|totale|sum|summe|somme|gesamt\w*|average|mean)\b"
_FOOTER_HINT = "give --skip-footer 1 to leave it out, or --skip-footer 0 if it is data"
_UNREADABLE = (
    *(ValueError, LookupError, EOFError, zlib.error),
    *(pl.exceptions.PolarsError, pl.exceptions.PanicException),
)


class Sheet:
    """The first block of rows is at hand at once; `read` goes through them all."""

    def __init__(
        self,
        path: str,
        wanted: Sequence[str],
        dialect: Dialect,
        stack: ExitStack,
        may_be_empty: bool = False,
    ) -> None:
        self.file, self._dialect = "standard input" if path == "-" else path, dialect
        with self._named_in_errors():
            self._source = source = open_source(path, wanted, dialect, stack)
            if not any(cell.strip() for cell in source.header):
                raise ValueError("it is empty")
            if len(source.header) > MOST_COLUMNS:
                raise ValueError(f"it has more than {MOST_COLUMNS:,} columns")
            self.names, self.nameless = _column_names(source.header, dialect.number_repeats)
            self._position = {name: str(index) for index, name in enumerate(self.names)}
            self._blocks = self._without_footer(map(self._data_rows, source.blocks))
            self.head = next(self._blocks, pl.DataFrame())
            if self.head.is_empty() and not may_be_empty:
                raise ValueError(f"it has no rows below the header {_checks.listing(self.names)}")
            if not self.head.width:
                self.head = block_of([], len(self.names), [])
        self._numbers = Numbers(dialect, source.point_by_default)
        self.sheet = source.sheet

    def find(self, name: str, role: str) -> str:
        """The column that an option names, whatever its case and spacing."""
        matches = [known for known in self.names if name_key(known) == name_key(name)]
        if name in self.names or len(matches) == 1:
            return name if name in self.names else matches[0]
        raise ValueError(f"{self.file}, {role}: {_checks.unknown_column(name, self.names)}")

    def find_all(self, lists: Sequence[str], role: str) -> list[str]:
        """The same for comma-separated names. A name may itself hold commas."""
        keys = {name_key(name) for name in self.names}
        names = (
            n for text in lists for n in ([text] if name_key(text) in keys else text.split(","))
        )
        return list(dict.fromkeys(self.find(name.strip(), role) for name in names))

    def cells(self, name: str) -> pl.Series:
        """A column of the first block."""
        return self.head[self._position[name]]

    def number_share(self, name: str) -> float | None:
        return self._numbers.share(self.cells(name))

    def read(
        self,
        numbers: Sequence[str],
        texts: Sequence[str],
        bar: Report = None,
        *,
        apart: str | None = None,
    ) -> Columns:
        """`apart` is a further column of numbers, which is kept out of the matrix."""
        for name in texts:
            if (dtype := self.cells(name).dtype).is_nested() or dtype == pl.Object:
                raise ValueError(
                    f"{self.file}, column {name!r}: it holds {dtype}, not single values"
                )
        positions = {name: self._position[name] for name in [*numbers, *filter(None, [apart])]}
        typed = {name: at for name, at in positions.items() if name not in texts}
        # A repeated header is found by failing to parse, so some name must be no number.
        named = pl.Series([name for name in typed if name not in self.nameless], dtype=pl.String)
        if not named.cast(pl.Float64, strict=False).has_nulls():
            typed = {}
        # Room that is never written to takes no memory.
        room = _limits.how_many_fit(int(1.1 * self._source.rows), 16 * len(numbers) + 1)
        matrix, kept, rows = np.empty((room, len(numbers))), [], 0
        singles: list[Floats] = []
        for block in self._all_blocks():
            cells = dict(zip(block.columns, block.get_columns(), strict=True))
            with self._places(block).in_errors():
                series = self._numbers.convert({n: cells[at] for n, at in positions.items()})
            converted = {n: values.to_numpy() for n, values in zip(positions, series, strict=True)}
            self._numbers.describe(typed, self._source.types)
            # Growing in place, the numbers are never in memory twice.
            if (end := rows + len(block)) > len(matrix):
                matrix.resize((end, len(numbers)), refcheck=False)
            fill_columns(matrix[rows:end], 0, [converted[name] for name in numbers])
            singles += [converted[apart]] if apart else []
            kept.append(pl.DataFrame([cells[LINE], *(cells[self._position[n]] for n in texts)]))
            rows += len(block)
            what = f"the first {rows:,} rows of {self.file}"
            _limits.require_memory(
                4 * rows * (len(numbers) + 10), what, "split it, and use --state"
            )
            if bar is not None:
                bar(rows)
        matrix.resize((rows, len(numbers)), refcheck=False)
        whole = pl.concat(kept)
        columns = {name: _stripped(whole[self._position[name]]).alias(name) for name in texts}
        places = self._places(whole)
        single = np.concatenate(singles) if singles else None
        every = [*matrix.T, *([] if single is None else [single])]
        if self._dialect.skip_footer is None and rows >= 5 and _ends_in_sums(every):
            raise ValueError(
                f"{self.file}, {places.of(rows - 1)}: it holds the totals of the rows above; "
                + _FOOTER_HINT
            )
        return Columns(matrix, columns, places, self._dialect.date_order, single)

    def _all_blocks(self) -> Iterator[pl.DataFrame]:
        with self._named_in_errors():
            yield from chain([self.head], self._blocks)

    def _places(self, block: pl.DataFrame) -> Places:
        return Places(self.file, self._source.row_word, block[LINE].to_numpy())

    @contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except BadValue as error:
            raise ValueError(
                error.at(f"{self.file}, {self._source.row_word} {error.row}")
            ) from None
        except _UNREADABLE as error:
            raise ValueError(f"{self.file}: {error}") from None

    def _data_rows(self, block: pl.DataFrame) -> pl.DataFrame:
        """Without empty rows and repeats of the header. An error's row is already a line."""
        width = len(self.names)
        if block.width == width + 1 and any(
            cells.dtype != pl.String and not cells.has_nulls() for cells in block[:, :width]
        ):
            return block
        for spare in block.drop(LINE).get_columns()[width:]:
            if spare.null_count() < len(spare) and (filled := _stripped(spare).is_not_null()).any():
                row = int(filled.arg_true()[0])
                problem = f"it has a value, {spare[row]!r}, past the header's {width:,} columns"
                if row == 0 and filled.all():
                    problem += "; if the first cells are row names, give them a name in the header"
                raise BadValue(block[LINE][row], "", problem)
        block = block.select(*self._position.values(), LINE)
        doubtful = pl.Series(np.ones(len(block), bool))
        for cells, name in zip(block.get_columns(), self._source.header, strict=False):
            cells = _stripped(cells)
            same = (
                cells.str.strip_prefix("\ufeff") == name.strip()
                if cells.dtype == pl.String
                else False
            )
            if not (doubtful := doubtful & (cells.is_null() | same)).any():
                return block
        return block.filter(~doubtful)

    def _without_footer(self, blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        skip, held = self._dialect.skip_footer, deque[pl.DataFrame]()
        for block in filter(len, blocks):
            held.append(block)
            while sum(map(len, held)) - len(held[0]) > (skip or 0) + 100:
                yield held.popleft()
        if held:
            alike = all(block.schema == held[0].schema for block in held)
            end = pl.concat(held if alike else map(self._as_text, held))
            yield self._checked_end(end) if skip is None else end.head(max(len(end) - skip, 0))

    def _as_text(self, block: pl.DataFrame) -> pl.DataFrame:
        """Undoes the parsing of a block's numbers."""
        numbers = (pl.selectors.numeric() - pl.selectors.by_name(LINE)).as_expr()
        mark = "," if self._source.types.decimal_comma else "."
        return block.with_columns(numbers.cast(pl.String).str.replace(".", mark, literal=True))

    def _checked_end(self, block: pl.DataFrame) -> pl.DataFrame:
        """Drops notes below the table, and stops at a row of totals."""
        texts = block.select(pl.col(pl.String))
        while len(block) > 1 and texts.width == len(self.names) > 2:
            first, *others = ((cell or "").strip() for cell in texts.row(len(block) - 1))
            if any(others) or not re.match(r"[#*(`]|[^\W\d]{3,}:|([^\W\d]+\W+){3}", first):
                break
            line = f"{self._source.row_word} {block[LINE][-1]}"
            warnings.warn(f"{self.file}, {line}: left out as a note: {first!r}", stacklevel=1)
            block = block.head(-1)
        for cells in texts.head(len(block)).get_columns():
            if len(block) > 1 and (totals := cells.str.contains(_TOTAL))[-1] and totals.sum() == 1:
                problem = f"{cells[-1]!r} looks like a totals row; {_FOOTER_HINT}"
                raise BadValue(block[LINE][-1], "", problem)
        return block


def _stripped(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells
    # Keys repeat, and their distinct values are the quicker to check.
    if len(cells) > 1000 and 2 * cells.head(1000).n_unique() < 1000:
        distinct = cells.unique()
    else:
        distinct = cells
    if not distinct.str.contains(r"^(\s|$)|\s$|[^\x00-\x7f]").any():
        return cells
    text = pl.first().str.strip_chars().str.normalize("NFC")
    return cells.to_frame().select(pl.when(text != "").then(text)).to_series()


def _column_names(header: list[str], number_repeats: bool) -> tuple[list[str], set[str]]:
    """Distinct names, and those of them that were made up."""
    names: dict[str, int] = {}
    nameless = set()
    for position, cell in enumerate(header, 1):
        name = unicodedata.normalize("NFC", " ".join(cell.split()))
        if not name or re.fullmatch(r"Unnamed: \d+|__index_level_\d+__", name):
            nameless.add(name := f"column {position}")
        if name in names and not number_repeats:
            raise ValueError(
                f"the column name {name!r} is repeated, in columns {names[name]} and {position}; "
                f"rename one, or give --number-repeats to read the second as '{name}_2'"
            )
        numbered = chain([name], (f"{name}_{n}" for n in range(2, len(header) + 2)))
        names[next(free for free in numbered if free not in names)] = position
    return list(names), nameless


def _ends_in_sums(columns: list[Floats]) -> bool:
    if len(filled := [column for column in columns if np.isfinite(column[-1])]) < 2:
        return False
    with np.errstate(all="ignore"):
        for column in filled:
            above, last = column[:-1], column[-1]
            if np.isnan(total := above.sum()):
                total = np.nansum(above)
            if not abs(total - last) <= 1e-4 * abs(last) or (above == last).any():
                return False
    return True
