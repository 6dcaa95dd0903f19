"""Numbers as people write them. A column has one decimal mark, and doubt is an error."""

import re
from contextlib import suppress

import numpy as np
import polars as pl

from wakeful._files.source import Dialect, Types
from wakeful._inputs.arrays import BadValue

GAPS = [
    "",
    "na",
    "n/a",
    "n.a.",
    "nan",
    "<na>",
    "null",
    "\\n",
    "?",
    ".",
    "-",
    "--",
    "\u2013",
    "\u2014",
]
_TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_GROUPING = "[ '\u2019\u00a0\u202f\u2009]"


def _pattern(decimal: str, thousands: str) -> str:
    grouped = (
        rf"[1-9]\d{{0,2}}((\{thousands}|{_GROUPING})\d{{2,3}})*(\{thousands}|{_GROUPING})\d{{3}}"
    )
    pattern = rf"^[-+]?((\d+|{grouped})(\{decimal}\d*)?|\{decimal}\d+)(e[-+]?\d+)?%?$"
    return pattern.replace(r"\d", "[0-9]")  # digits of other scripts cannot be converted


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def _tidied(cells: pl.Series, gaps: list[str]) -> pl.Series:
    """Without units and accountants' signs, and with null for gaps."""
    text = pl.first().str.strip_chars().str.to_lowercase()
    bare = (
        text.replace(_TRUTHS)
        .str.replace(r'^="(.*)"$|^\'(.*)$', "${1}${2}")
        .str.replace_all("\u2212|^\u2013", "-")
        .str.replace_all(r"\s*[$€£¥]\s*", "")
        .str.replace(r"\s%$", "%")
        .str.replace(r"^\((.+)\)$|^([^-]+)-$", "-${1}${2}")
    )
    return (
        cells.to_frame().select(pl.when(~text.is_in(gaps) & (bare != "-")).then(bare)).to_series()
    )


def _codes(missing: tuple[str, ...]) -> list[float]:
    """The numbers among the texts that mean no value, also as single precision stores them."""
    codes = set()
    for text in missing:
        # In -9,999 the comma may be a thousands mark, so only that very text matches.
        with suppress(ValueError), np.errstate(over="ignore"):
            code = float(text if re.search(r",\d{3}$", text) else text.replace(",", "."))
            single = float(np.float32(code))
            codes |= {code, single if np.isfinite(single) and single else code}
    return [code for code in codes if code == code]


class Numbers:
    """Converts a file's columns of numbers, block by block."""

    def __init__(self, dialect: Dialect, point_by_default: bool) -> None:
        self._gaps = [*GAPS, "none", *(text.strip().lower() for text in dialect.missing)]
        self._stated, self._point_by_default = dialect.decimal, point_by_default
        self._codes = _codes(dialect.missing)
        self._marks: dict[str, str] = {}
        # Columns whose mark was taken from the others or from the delimiter.
        self._assumed: dict[str, str] = {}
        self._written_gaps: dict[str, str] = {}

    def describe(self, positions: dict[str, str], types: Types) -> None:
        """Says how these columns can be parsed with the same result as from their text."""
        marks = {name: self._mark(name) for name in positions}
        if {".", ","} <= set(marks.values()):
            types.columns = {}
            return
        # Until a column shows its mark, a cell with one must be seen as text.
        types.columns = {
            positions[name]: pl.Float64() if mark else pl.Int64() for name, mark in marks.items()
        }
        types.gaps = {positions[n]: gap for n, gap in self._written_gaps.items() if n in positions}
        types.decimal_comma = "," in marks.values()

    def share(self, cells: pl.Series) -> float | None:
        """The share of numbers among the cells that are not gaps, or None if all are gaps."""
        if cells.dtype != pl.String:
            return float(cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null))
        if (
            not (cells := cells.drop_nulls()).is_empty()
            and not cells.cast(pl.Float64, strict=False).has_nulls()
        ):
            return 1.0
        cells = _tidied(cells, self._gaps).drop_nulls()
        numbers = cells.str.contains(
            "|".join([*_PATTERNS.values(), "^#[a-z]|^err:[0-9]", "^-?inf"])
        )
        return float(numbers.sum()) / len(cells) if len(cells) else None

    def convert(self, columns: dict[str, pl.Series]) -> list[pl.Series]:
        """An error's row is within the block."""
        done: dict[str, pl.Series] = {}
        texts = {name: cells for name, cells in columns.items() if cells.dtype == pl.String}
        plain = pl.DataFrame(texts).cast(pl.Float64, strict=False) if texts else pl.DataFrame()
        for name, cells in columns.items():
            if name not in texts:
                done[name] = self._typed(name, cells)
            elif plain[name].null_count() == cells.null_count() and self._is_plain(name, cells):
                done[name] = plain[name]
        rest = {
            name: _tidied(cells, self._gaps) for name, cells in columns.items() if name not in done
        }
        for name, cells in rest.items():
            if self._mark(name) is None:
                point, comma = (cells.str.contains(pattern) for pattern in _PATTERNS.values())
                if lead := int((point & ~comma).sum()) - int((comma & ~point).sum()):
                    self._marks[name] = "." if lead > 0 else ","
        for name, cells in rest.items():
            done[name] = self._read(name, cells, columns[name])
            if cells.null_count() > columns[name].null_count():
                self._written_gaps[name] = columns[name].filter(cells.is_null()).drop_nulls()[0]
        return [self._without_codes(done[name]) for name in columns]

    def _typed(self, name: str, cells: pl.Series) -> pl.Series:
        if (dtype := cells.dtype) == pl.Float64:
            return cells
        if not self.share(cells):
            raise BadValue(None, f"column {name!r}", f"it holds {dtype}, not numbers")
        if dtype == pl.Float16 and self._codes:
            rounded = pl.Series(self._codes).cast(dtype).cast(pl.Float64)
            return cells.cast(pl.Float64).replace(rounded.unique(), None)
        return cells.cast(pl.Float64)

    def _without_codes(self, values: pl.Series) -> pl.Series:
        return values.replace(self._codes, None) if self._codes else values

    def _is_plain(self, name: str, cells: pl.Series) -> bool:
        """Whether cells that a program reads as numbers mean what it reads."""
        if self._mark(name) is None:
            telling = r"\.(\d{1,2}|\d{4,})$|^-?0\."
            if any(part.str.contains(telling).any() for part in (cells.head(50), cells)):
                self._marks[name] = "."
        return self._mark(name) == "." or not cells.str.contains(".", literal=True).any()

    def _mark(self, name: str) -> str | None:
        return self._stated or self._assumed.get(name) or self._marks.get(name)

    def _read(self, name: str, cells: pl.Series, written: pl.Series) -> pl.Series:
        mark = self._mark(name) or self._borrowed_mark(name, cells, written)
        if self._mark(name) is None and cells.str.contains("[.,]").any():
            self._assumed[name] = mark
        valid = cells.str.contains(_PATTERNS[mark] + "|^-?inf(inity)?$")
        if not valid.all():
            row = int((~valid).arg_true()[0])
            raise BadValue(row, f"column {name!r}", _complaint(written[row], cells[row], mark))
        digits = cells.str.replace_all(f"[{',' if mark == '.' else '.'}]|{_GROUPING}", "")
        return digits.str.replace(",", ".").str.replace("%", "e-2").cast(pl.Float64)

    def _borrowed_mark(self, name: str, cells: pl.Series, written: pl.Series) -> str:
        """For a column that is all whole numbers, or like 1.234."""
        if len(others := set(self._marks.values())) == 1:
            return others.pop()
        unclear = cells.str.contains(r"^[-+]?\d{1,3}[.,]\d{3}%?$")
        if not unclear.any() or (self._point_by_default and not cells.str.contains(",").all()):
            return "."
        row = int(unclear.arg_true()[0])
        raise BadValue(
            row,
            f"column {name!r}",
            f"{written[row]!r} is ambiguous: the mark may be a decimal or a thousands mark. "
            "Name the decimal mark with --decimal . or --decimal ,",
        )


def _complaint(written: str, tidied: str, mark: str) -> str:
    if any(re.match(pattern, tidied) for pattern in _PATTERNS.values()):
        return f"{written!r} lacks the column's decimal mark {mark!r}; mend it, or give --decimal"
    what = "an Excel error" if tidied.startswith(("#", "err:")) else "not a number"
    advice = f"mend it or, if it means no value, give --missing {written.strip()!r}"
    return f"{written!r} is {what}; {advice}"
