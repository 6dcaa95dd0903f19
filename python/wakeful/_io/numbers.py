"""Numbers as people write them. A column has one decimal mark, and doubt is an error."""

import re
from collections.abc import Hashable, Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from wakeful._inputs.arrays import GAPS, BadValue
from wakeful._io.dialect import Dialect
from wakeful._io.rows import footer_hint
from wakeful._io.sheet import Sheet
from wakeful._wording import option

# The filled cells that are looked at to tell what a column holds.
_SAMPLE = 2000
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


def gap_words(dialect: Dialect) -> list[str]:
    return [*GAPS, *(text.strip().lower() for text in dialect.missing)]


def share(cells: pl.Series, dialect: Dialect) -> float | None:
    """The share of numbers among the first cells that are not gaps, or None if all are gaps."""
    if cells.null_count() == len(cells) or (
        cells.dtype.is_float() and cells[0] != cells[0] and cells.is_nan().all()
    ):
        return None
    if cells.dtype == pl.Object:
        return float(
            any(
                isinstance(x, list | np.ndarray) or _is_tuple_of_floats(x)
                for x in cells.head(_SAMPLE)
            )
        )
    if cells.dtype != pl.String:
        return float(cells.dtype.is_numeric() or cells.dtype.is_nested())
    cells = cells.drop_nulls()
    if not (head := cells.head(_SAMPLE)).cast(pl.Float64, strict=False).has_nulls():
        return float(not head.str.contains(r"^0\d+$").any())  # codes like 04
    if not len(tidy := _tidied(head, gap_words(dialect)).drop_nulls()) and len(cells) > _SAMPLE:
        tidy = _tidied(cells.unique().head(_SAMPLE), gap_words(dialect)).drop_nulls()
    numbers = tidy.str.contains("|".join([*_PATTERNS.values(), "^#[a-z]|^err:[0-9]", "^-?inf"]))
    return None if not len(tidy) else 0.0 if are_truths(head) else float(numbers.sum()) / len(tidy)


def _is_tuple_of_floats(cell: object) -> bool:
    return isinstance(cell, tuple) and any(isinstance(part, float) for part in cell)


def are_truths(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return cells.dtype == pl.Boolean
    words = cells.head(_SAMPLE).drop_nulls().str.strip_chars().str.to_lowercase()
    return words.is_in(list(_TRUTHS)).any() and words.is_in([*_TRUTHS, *GAPS]).all()


def mark_of(cells: pl.Series) -> str | None:
    """The decimal mark that most of a column's telling cells have."""
    point, comma = (cells.str.contains(pattern) for pattern in _PATTERNS.values())
    lead = int((point & ~comma).sum()) - int((comma & ~point).sum())
    return None if not lead else "." if lead > 0 else ","


def read(sheet: Sheet, names: Sequence[Hashable]) -> list[pl.Series]:
    """As doubles. An error's row is the sheet's."""
    columns, stated, gaps = (
        [sheet.columns[n] for n in names],
        sheet.dialect.decimal,
        gap_words(sheet.dialect),
    )
    marks, tidy = set(sheet.marks), dict[int, pl.Series]()
    for n, cells in enumerate(columns):
        if cells.dtype != pl.String:
            continue
        plain = cells.cast(pl.Float64, strict=False)
        if plain.null_count() == cells.null_count():
            pointed = cells.str.contains(".", literal=True).any()
            telling = r"\.(\d{1,2}|\d{4,})$|^-?0\."
            if not pointed or stated == "." or (not stated and cells.str.contains(telling).any()):
                columns[n] = plain
                marks |= set("." * pointed)
                continue
        tidy[n] = _tidied(cells, gaps)
    own = {n: stated or mark_of(cells) for n, cells in tidy.items()}
    marks |= set(filter(None, own.values()))
    _refuse_units(tidy, len(names))
    for n, cells in tidy.items():
        place = f"column {names[n]!r}"
        mark = own[n] or _borrowed_mark(place, cells, columns[n], marks, sheet.point_by_default)
        columns[n] = _parsed(place, cells, columns[n], mark)
    codes = _codes(sheet.dialect.missing)
    columns = [_doubles(name, cells, codes) for name, cells in zip(names, columns, strict=True)]
    if sheet.place.word and sheet.dialect.skip_footer is None and _ends_in_sums(columns):
        problem = f"it holds the totals of the rows above; {footer_hint()}"
        raise BadValue(len(sheet) - 1, "", problem, {"skip_footer": 1})
    return columns


def _doubles(name: Hashable, cells: pl.Series, codes: list[float]) -> pl.Series:
    dtype = cells.dtype
    if not (dtype.is_numeric() or dtype == pl.Boolean):
        if cells.null_count() < len(cells):
            raise BadValue(None, f"column {name!r}", f"it holds {dtype}, not numbers")
        return pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
    if dtype == pl.Float16 and codes:
        codes = pl.Series(codes).cast(dtype).cast(pl.Float64).unique().to_list()
    cells = cells if dtype == pl.Float64 else cells.cast(pl.Float64)
    return cells.replace(codes, None) if codes else cells


def _refuse_units(tidy: dict[int, pl.Series], columns: int) -> None:
    firsts = [cells[0] for cells in tidy.values() if len(cells) > 1 and cells[0] is not None]
    words = [text for text in firsts if not re.match(r"[-+(]?[0-9.,]|#[a-z]|err:|-?inf", text)]
    if len(words) >= max(2, columns / 2) or (columns == len(words) == 1 and words[0][:1] in "[("):
        problem = f"it looks like a row of units under the header ({words[0]!r}); delete that row"
        raise BadValue(0, "", problem)


def _parsed(place: str, cells: pl.Series, written: pl.Series, mark: str) -> pl.Series:
    valid = cells.str.contains(_PATTERNS[mark] + "|^-?inf(inity)?$")
    if valid.all():
        digits = cells.str.replace_all(f"[{',' if mark == '.' else '.'}]|{_GROUPING}", "")
        return digits.str.replace(",", ".").str.replace("%", "e-2").cast(pl.Float64)
    row = int((~valid).arg_true()[0])
    text = written[row].strip()
    if any(re.match(pattern, cells[row]) for pattern in _PATTERNS.values()):
        problem = f"lacks the column's decimal mark {mark!r}; mend it, or give {option('decimal')}"
        raise BadValue(row, place, f"{text!r} {problem}")
    what = "an Excel error" if cells[row].startswith(("#", "err:")) else "not a number"
    problem = (
        f"{text!r} is {what}; mend it or, if it means no value, give {option('missing', text)}"
    )
    # A number with a typo is no gap.
    word = what != "not a number" or not re.search(r"\d", text)
    raise BadValue(row, place, problem, {"missing": [text]} if word else None)


def _borrowed_mark(
    place: str, cells: pl.Series, written: pl.Series, others: set[str], point: bool
) -> str:
    """For a column that is all whole numbers, or like 1.234."""
    if len(others) == 1:
        return next(iter(others))
    unclear = cells.str.contains(r"^[-+]?\d{1,3}[.,]\d{3}%?$")
    if not unclear.any() or (point and not cells.str.contains(",").all()):
        return "."
    row = int(unclear.arg_true()[0])
    problem = (
        f"{written[row]!r} is ambiguous: the mark may be a decimal or a thousands mark. "
        f"Name the decimal mark with {option('decimal', '.')} or {option('decimal', ',')}"
    )
    raise BadValue(row, place, problem, {"decimal": "." if point else ","})


def _ends_in_sums(columns: list[pl.Series]) -> bool:
    filled = [cells for cells in columns if len(cells) >= 5 and cells[-1] is not None]
    for cells in filled:
        above, last = cells.head(-1).drop_nans(), cells[-1]
        if not abs(above.sum() - last) <= 1e-4 * abs(last) < np.inf or (above == last).any():
            return False
    return len(filled) >= 2
