"""One sheet or several as one table, with their columns matched by name."""

import mmap
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from wakeful import _checks, _core
from wakeful._inputs.arrays import GAPS, Flags, Floats, Indices
from wakeful._inputs.frames import Frame
from wakeful._inputs.labels import Coded, name_key
from wakeful._inputs.places import Places
from wakeful._io import numbers
from wakeful._io.frames import frame_in, library_name
from wakeful._io.rows import stripped
from wakeful._io.sheet import Sheet
from wakeful._tables import labels
from wakeful._time.reading import read_stamps
from wakeful._time.stamps import Spelling, Stamps, UnclearDates, kind_of, require_same_kind, stacked
from wakeful._wording import Refusal, option

_FEWEST_ROWS, _MOST_ROWS = 2**15, 2**18
_MANY_VALUES = 2**22


class Parts:
    """A part that lacks a column has gaps there. Names match whatever their case and spacing."""

    def __init__(self, sheets: Sequence[Sheet]) -> None:
        self.sheets = [sheets[0]]
        self.names: dict[Hashable, None] = dict.fromkeys(sheets[0].columns)
        for sheet in sheets[1:]:
            absent = {name_key(name): name for name in self.names if name not in sheet.columns}
            common = {
                n: n if n in self.names else absent.pop(name_key(n), n) for n in sheet.columns
            }
            columns = {common[name]: cells for name, cells in sheet.columns.items()}
            self.sheets.append(
                replace(sheet, columns=columns, periods=frozenset(common[n] for n in sheet.periods))
            )
            self.names |= dict.fromkeys(columns)
        self.title = " and ".join(filter(None, (s.place.title for s in sheets))) or "the table"
        self.nameless = {name for sheet in sheets for name in sheet.nameless}
        self.places = Places(tuple(sheet.place for sheet in sheets))
        self.ends = np.cumsum([len(sheet) for sheet in sheets])
        self._own = [set(sheet.columns) for sheet in self.sheets]
        self._cells: dict[Hashable, pl.Series] = {}
        self._shares: dict[Hashable, float | None] = {}

    def differ_in(self, names: Sequence[Hashable]) -> bool:
        """Whether some part came without one of these columns."""
        return any(name not in own for own in self._own for name in names)

    def __len__(self) -> int:
        return int(self.ends[-1])

    def take(self, flags: Any) -> "Parts":
        pieces = np.split(flags, self.ends[:-1])
        return Parts(
            [sheet.take(np.flatnonzero(x)) for sheet, x in zip(self.sheets, pieces, strict=True)]
        )

    @property
    def numbers_of_parts(self) -> Indices:
        return np.repeat(np.arange(len(self.sheets)), np.diff(self.ends, prepend=0))

    @cached_property
    def _by_key(self) -> dict[str, list[Hashable]]:
        found: dict[str, list[Hashable]] = {}
        for name in self.names:
            found.setdefault(name_key(name), []).append(name)
        return found

    def get(self, name: Hashable) -> Hashable:
        """The column that a user means, or None."""
        if name is None or name in self.names:
            return name
        alike = self._by_key.get(name_key(name), [])
        return alike[0] if len(alike) == 1 else None

    def split(self, names: Iterable[Hashable], known: Any = None) -> list[Hashable]:
        """Several names can stand between commas, and a name can itself hold commas."""
        whole = known or (lambda name: self.get(name) is not None)
        lists = (
            [n]
            if not isinstance(n, str) or "," not in n or whole(n)
            else [x.strip() for x in n.split(",")]
            for n in names
        )
        return list(dict.fromkeys(name for each in lists for name in each))

    def find(self, names: Iterable[Hashable], role: str) -> list[Hashable]:
        wanted = self.split(names)
        for name in wanted:
            if self.get(name) is None:
                close = get_close_matches(str(name), list(map(str, self.names)), n=1)
                mended = [close[0] if x == name else x for x in wanted] if close else None
                raise Refusal(
                    f"{self.title}, {option(role)}: {_checks.unknown_column(name, self.names)}",
                    {role: mended if len(mended) > 1 else mended[0]} if mended else None,
                )
        return list(dict.fromkeys(map(self.get, wanted)))

    def share(self, name: Hashable) -> float | None:
        """The share of numbers among a column's first filled cells, or None if none is filled."""
        if name not in self._shares:
            having = (sheet for sheet in self.sheets if name in sheet.columns)
            shares = (numbers.share(sheet.columns[name], sheet.dialect) for sheet in having)
            self._shares[name] = max((x for x in shares if x is not None), default=None)
        return self._shares[name]

    def _each(self, name: Hashable) -> list[pl.Series]:
        gaps = pl.Series("cells", [], pl.Null)
        return [
            stripped(sheet.columns.get(name, gaps.clear(len(sheet)))).alias("cells")
            for sheet in self.sheets
        ]

    def cells(self, name: Hashable) -> pl.Series:
        """A column as it was written. One whose type differs between the parts is text."""
        if name not in self._cells:
            cells = self._cells[name] = concatenated(self._each(name))
            if cells.dtype.is_temporal() and len(self.sheets) == 1:
                # In one piece, it can share its memory with the times that are read from it.
                self._cells[name] = self.sheets[0].columns[name] = cells.rechunk()
        return self._cells[name]

    def first(self, name: Hashable) -> object:
        cells = next(sheet.columns[name] for sheet in self.sheets if name in sheet.columns)
        return next(iter(cells.head(100).drop_nulls()), None)

    def filled(self, name: Hashable) -> Flags:
        if (cells := self.cells(name)).dtype == pl.String:
            cells = cells.set(
                ((cells.str.len_bytes() < 5) & cells.str.to_lowercase().is_in(GAPS)).fill_null(
                    False
                ),
                None,
            )
        return (cells.fill_nan(None) if cells.dtype.is_float() else cells).is_not_null().to_numpy()

    def _single(self, name: Hashable, cells: pl.Series) -> pl.Series:
        if cells.dtype.is_nested():
            raise ValueError(
                f"{self.title}, column {name!r}: it holds {cells.dtype}, not single values"
            )
        return cells

    def codes(self, name: Hashable) -> Coded:
        from_file = any(sheet.place.word for sheet in self.sheets)
        return labels.code(self._single(name, self.cells(name)), as_text=from_file)

    def is_worth_packing(self, name: Hashable, column: Coded) -> bool:
        """Whether it is text in a large file, and repeats. `column` has its `labels`."""
        is_file = all(sheet.given is None for sheet in self.sheets)
        repeats = len(self) >= max(_MOST_ROWS, 16 * len(column.labels))
        cells = self.cells(name)
        # Labels like 12.0 lose their ending, either all or none.
        return (
            is_file
            and repeats
            and cells.dtype == pl.String
            and cells[0] == column.labels[column.codes[0]]
        )

    def labels(self, name: Hashable) -> Coded:
        with self.places.in_errors():
            return self.codes(name).complete(f"value in column {name!r}")

    def numbers(self, names: Sequence[Hashable]) -> list[pl.Series]:
        pieces = []
        for sheet in self.sheets:
            with sheet.places.in_errors():
                own = [name for name in names if name in sheet.columns]
                read = dict(zip(own, numbers.read(sheet, own), strict=True))
            gaps = pl.Series(dtype=pl.Float64).clear(len(sheet) * (len(own) < len(names)))
            pieces.append([read.get(name, gaps) for name in names])
        return [pl.concat(column, rechunk=False) for column in zip(*pieces, strict=True)]

    def has_lists(self, names: Sequence[Hashable]) -> bool:
        types = {s.columns[name].dtype for s in self.sheets for name in names if name in s.columns}
        return any(dtype.is_nested() or dtype == pl.Object for dtype in types)

    def lists(self, names: Sequence[Hashable]) -> Floats:
        """Rows by columns by parts, from cells that each hold several numbers."""
        given = self.sheets[0].given
        if len(self.sheets) > 1 or given is None or not all(name in given for name in names):
            given = Frame(
                {name: [x for cells in self._each(name) for x in cells.to_list()] for name in names}
            )
        with self.places.in_errors():
            return given.matrix(names)

    def matrix(self, names: Sequence[Hashable], columns: list[pl.Series]) -> Floats:
        """Takes the columns out of the table and of the list, so that they are not held twice."""
        for name in names:
            self._cells.pop(name, None)
            for sheet in self.sheets:
                sheet.columns.pop(name, None)
        matrix = _room(len(self), len(columns))
        if not matrix.size:
            return matrix
        # Within one of polars' chunks, an array is no copy.
        size = min(max(columns[0].chunk_lengths()[0], _FEWEST_ROWS), _MOST_ROWS)
        tops = range(0, len(self), size)
        blocks = {top: [cells.slice(top, size) for cells in columns] for top in tops}
        columns.clear()
        for top in tops:
            block = [cells.to_numpy() for cells in blocks.pop(top)]
            _core.fill_rows(matrix[top : top + size].reshape(-1), block)
        return matrix

    def stamps(self, names: Sequence[Hashable], spelling: Spelling, rows: Any = None) -> Stamps:
        """Each part may have its own spelling. `rows` flags the only rows to read."""
        flags = [None] * len(self.sheets) if rows is None else np.split(rows, self.ends[:-1])
        columns = [
            [self.cells(name)] if len(self.sheets) == 1 else self._each(name) for name in names
        ]

        def read(part: int, spelling: Spelling) -> Stamps:
            sheet, cells = (
                self.sheets[part],
                [self._single(n, x[part]) for n, x in zip(names, columns, strict=True)],
            )
            places = sheet.places
            if (kept := flags[part]) is not None:
                cells, places = [x.filter(kept) for x in cells], places.take(np.flatnonzero(kept))
            with places.in_errors():
                found = read_stamps(
                    [x.to_list() if x.dtype == pl.Object else x for x in cells], spelling, names
                )
            return (
                replace(found, periods=True)
                if list(names) == list(sheet.periods & set(names))
                else found
            )

        if len(self.sheets) == 1:
            return read(0, spelling)
        found = together(
            [lambda known, n=n: read(n, known) for n in range(len(self.sheets))], spelling
        )
        filled = [
            (x, sheet.place.title) for x, sheet in zip(found, self.sheets, strict=True) if len(x)
        ]
        for stamps, title in filled[1:]:
            what = f"the times in {_checks.listing(map(repr, names))} of {title}"
            require_same_kind(
                kind_of(stamps), kind_of(filled[0][0]), what, f"those of {filled[0][1]}"
            )
        return replace(stacked(found), shown=shown_by(found, Spelling()))

    def loose_stamps(
        self, names: Sequence[Hashable], spelling: Spelling, rows: Any = None
    ) -> Stamps:
        """The same for times that need not be in the format that was given for the forecasts."""
        if spelling.format is not None:
            with suppress(ValueError):
                return self.stamps(names, spelling, rows)
        return self.stamps(names, replace(spelling, format=None), rows)

    def kept(self, names: Sequence[Hashable], made: Mapping[Hashable, pl.Series]) -> Frame:
        """These columns as they were given or `made`, in the user's kind of frame."""
        frames, library = [sheet.given for sheet in self.sheets], library_name(self.sheets[0])
        whole = [
            name
            for name in names
            if name not in made and all(f is not None and name in f for f in frames)
        ]
        if len(frames) == 1 and frames[0] is not None and len(whole) == len(names):
            return frames[0].keep(names)
        columns: dict[Hashable, Any] = {
            name: made[name] if name in made else self.cells(name) for name in names
        }
        if {library_name(sheet) for sheet in self.sheets} != {"pandas"}:
            return frame_in(library, columns)
        import pandas as pd  # type: ignore[import-untyped,unused-ignore]

        for name in whole:
            if len({str(f[name].dtype) for f in frames if f is not None}) == 1:
                columns[name] = pd.concat([f[name] for f in frames if f is not None])
        table = frame_in(library, columns).as_given()
        return Frame(
            table.set_axis(frames[0].index) if len(frames) == 1 and frames[0] and names else table
        )


def _room(rows: int, columns: int) -> Floats:
    """In small pages, so that it reuses those that the columns free. numpy asks for huge ones."""
    if rows * columns < _MANY_VALUES:
        return np.empty((rows, columns))
    pages = mmap.mmap(-1, 8 * rows * columns, access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, np.float64).reshape(rows, columns)


def concatenated(columns: Sequence[pl.Series]) -> pl.Series:
    if len(columns) == 1:
        return columns[0]
    types = {cells.dtype for cells in columns if cells.null_count() < len(cells)} or {pl.String()}
    if pl.Object in types:
        return pl.Series("cells", [x for cells in columns for x in cells.to_list()], pl.Object)
    zones = {getattr(dtype, "time_zone", None) for dtype in types}
    if len(types) == 1:
        common = types.pop()
    elif all(dtype.is_numeric() for dtype in types):
        common = pl.Int64() if all(dtype.is_integer() for dtype in types) else pl.Float64()
    elif all(dtype in (pl.Date, pl.Datetime) for dtype in types) and len(zones) == 1:
        common = pl.Datetime("us", zones.pop())
    else:
        common, columns = pl.String(), [written(cells) for cells in columns]
    return pl.concat([cells.alias("cells").cast(common) for cells in columns], rechunk=False)


def written(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String)
    return text.str.replace(r"(?: 00:00:00)?\.0+$", "") if cells.dtype != pl.String else text


def together(readers: Sequence[Any], spelling: Spelling) -> list[Stamps]:
    """Times that belong together: one that could be read two ways follows the others."""
    found: list[Stamps | None] = []
    for read in readers:
        try:
            found.append(read(spelling))
        except Refusal as error:
            if not isinstance(error, UnclearDates) and "date_order" not in error.remedy:
                raise
            found.append(None)
    known = shown_by([stamps for stamps in found if stamps is not None], spelling)
    again = known.epi_weeks and not spelling.epi_weeks
    return [
        read(known) if x is None or again else x for read, x in zip(readers, found, strict=True)
    ]


def shown_by(columns: Sequence[Stamps], before: Spelling) -> Spelling:
    orders = {stamps.shown.usual_order for stamps in columns} - {None}
    return replace(
        before,
        usual_order=orders.pop() if len(orders) == 1 else before.usual_order,
        epi_weeks=before.epi_weeks or any(stamps.shown.epi_weeks for stamps in columns),
    )
