"""A column of times written as text. All of it is read one way, and doubt is an error."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from wakeful._inputs.arrays import GAPS, BadValue, Indices, first
from wakeful._inputs.text_codes import coded
from wakeful._time import digits, formats, zones
from wakeful._time.clock import FIELDS, layout_of
from wakeful._time.stamps import DAY, HOUR, MINUTE, TICK, Spelling, Stamps, Times, ending_rows
from wakeful._wording import option

_ISO = re.compile(r"[0-9]{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?")
_YEAR, _MONTH = r"(18|19|20)\d\d", "(0?[1-9]|1[0-2])"


def read(texts: Any, spelling: Spelling) -> Stamps:
    cells = pl.Series("text", texts, pl.String)
    if cells.is_empty():
        return Stamps.plain(np.zeros(0, np.int64))
    if (stamps := _iso(cells)) is not None:
        return stamps
    if len(cells) > 10_000 and 2 * (cells.approx_n_unique() or 0) > len(cells):  # type: ignore[operator]
        return _distinct(cells, spelling)  # too few repeats to be worth finding
    distinct, codes = coded(cells)
    with rows_of(codes):
        stamps = _distinct(distinct, spelling)
    return stamps if len(distinct) == len(cells) else stamps.take(codes)


@contextmanager
def rows_of(codes: Indices) -> Iterator[None]:
    """Moves an error about a distinct value to the first row that has it."""
    try:
        yield
    except BadValue as error:
        row = int(np.argmax(codes == error.row))
        raise error.moved(row) from None


def _iso(cells: pl.Series) -> Stamps | None:
    """The commonest case, in one pass."""
    if not (match := _ISO.fullmatch(cells[0])):
        return None
    form = "%Y-%m-%d" + (f"{match[1]}%H:%M" if match[1] else "") + (":%S" if match[2] else "")
    # strptime would take a short year, or a missing digit, without a word.
    if not (cells.str.len_bytes() == len(match[0])).all():
        return None
    with suppress(pl.exceptions.PolarsError):
        times = cells.str.to_datetime(form + ("%.f" if match[3] else ""), time_unit="us")
        return Stamps.plain(times.to_numpy())
    return None


def _distinct(texts: pl.Series, spelling: Spelling) -> Stamps:
    if texts.str.len_bytes().sum() > texts.str.len_chars().sum():
        texts = texts.str.normalize("NFKC")
    texts = texts.str.strip_chars()
    short = texts.filter(texts.str.len_bytes() < 5).str.to_lowercase()
    if short.is_in(gaps := [*GAPS, "#n/a"]).any():
        row = int(texts.str.to_lowercase().is_in(gaps).arg_true()[0])
        raise BadValue(row, "", "the time is missing")
    if _all_match(texts, rf"{_YEAR}\.[1-4]"):
        return _quarters(texts)
    if _all_match(texts, rf"{_YEAR}\.{_MONTH}"):
        return _dates(_with_october(texts), spelling)
    if _all_match(texts, rf"{_MONTH}\.{_YEAR}"):
        return _dates(texts, spelling)
    if (stamps := _numbers(texts, spelling)) is not None:
        return stamps
    if (counts := _counted(texts)) is not None:
        return Stamps.plain(counts)
    return _dates(texts, spelling)


def _all_match(texts: pl.Series, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, texts[0])) and texts.str.contains(f"^{pattern}$").all()


def _quarters(texts: pl.Series) -> Stamps:
    years, parts = (x.cast(pl.Int64).to_numpy() for x in (texts.str.head(4), texts.str.tail(1)))
    if (stamps := digits.quarters(years, parts)) is None:
        problem = (
            f"{texts[0]!r} can be a month or a quarter; write quarters like 2024Q1, or for "
            f"months give {option('time_format', '%Y.%m')}"
        )
        raise BadValue(0, "time", problem, {"time_format": "%Y.%m"})
    return stamps


def _with_october(texts: pl.Series) -> pl.Series:
    """A spreadsheet saves 2024.10 as 2024.1."""
    months = set(texts.str.slice(5))
    if "1" not in months or "10" in months:
        return texts
    if any(month.startswith("0") for month in months):
        return texts.str.replace(r"\.1$", ".10")
    if months & {"11", "12"}:
        row = int(texts.str.ends_with(".1").arg_true()[0])
        problem = f"{texts[row]!r} can be January or October; write months like 2024-10"
        raise BadValue(row, "time", problem)
    return texts


def _numbers(texts: pl.Series, spelling: Spelling) -> Stamps | None:
    if texts.head(1).cast(pl.Float64, strict=False).has_nulls():
        return None
    if not (whole := texts.cast(pl.Int64, strict=False)).has_nulls():
        return digits.read(whole.to_numpy(), spelling, padded=texts.str.starts_with("0").any())
    if (numbers := texts.cast(pl.Float64, strict=False)).has_nulls():
        return None
    values = numbers.to_numpy()
    if (row := first(~np.isfinite(values))) is not None:
        raise formats.not_a_time(row, texts[row])
    if _all_match(texts, rf"{_YEAR}\.[1-5]?\d") and (
        texts.str.contains(r"\.[1-9]$").any() and texts.str.contains(r"\.[1-5]0$").any()
    ):
        row = int(texts.str.contains(r"\.[1-5]0$").arg_true()[0])
        problem = f"{texts[row]!r} can be a number, or a year and a week; write weeks like 2024-W05"
        raise BadValue(row, "time", problem)
    pairs = r"^(([0-2]\d|3[01])\.(0[1-9]|1[0-2])|(0[1-9]|1[0-2])\.(0[1-9]|[1-9]\d))\.?$"
    if texts.str.contains(pairs).all() and texts.str.contains("^0[1-9]").any():
        problem = (
            f"{texts[0]!r} can be a number, a day and a month, or a month and a year; "
            "write the year in four digits"
        )
        raise BadValue(0, "time", problem)
    return digits.read(values, spelling)


def _counted(texts: pl.Series) -> Times | None:
    """The numbers in times like 'week 1', 'week 2', ..."""
    if not (match := re.fullmatch(r"(\D+)([0-9]+)", texts[0])):
        return None
    # 'May 2024' and a lone 'May-24' are months, and 'Tue 20240102' is a day.
    words, width = formats.normalised(match[1] + "1"), len(match[2])
    month = words.startswith("M") and words.endswith(" 1")
    if (words, width) == ("1", 8) or (month and (width == 4 or (width, len(texts)) == (2, 1))):
        return None
    rest = texts.str.strip_prefix(match[1])
    if not (texts.str.starts_with(match[1]) & rest.str.contains("^[0-9]{1,18}$")).all():
        return None
    return rest.cast(pl.Int64).to_numpy()


def _cut(texts: pl.Series) -> pl.DataFrame:
    """A column for each field. Texts that differ only in their digits have one layout."""
    shapes, codes = coded(texts.str.replace_many(list("123456789"), ["0"] * 9))
    layouts = []
    for code, shape in enumerate(shapes):
        if (layout := layout_of(shape)) is None:
            row = int(np.argmax(codes == code))
            raise formats.not_a_time(row, texts[row])
        layouts.append(layout)

    def each(values: list[Any]) -> pl.Expr:
        return pl.lit(values[0] if len(set(values)) == 1 else pl.Series(np.array(values)[codes]))

    columns = {"half": each([layout.half for layout in layouts])}
    for field in FIELDS:
        spans = [layout.spans.get(field, (0, 0)) for layout in layouts]
        lengths = [end - start for start, end in spans]
        cut = pl.first().str.slice(each([start for start, _ in spans]), each(lengths))
        columns[field] = cut if any(lengths) else pl.lit("")
    return texts.to_frame().with_columns(**columns)


def _dates(texts: pl.Series, spelling: Spelling) -> Stamps:
    fields = _cut(texts)
    written = fields["day"]
    if (fields["year"] != "").any():
        written = written + " " + fields["year"]
    days, day_codes = coded(written)
    with rows_of(day_codes):
        midnights = formats.read(days.to_list(), spelling)
    since = _since_midnight(fields, texts)
    local = midnights.instants[day_codes] + since
    written, zone_codes = coded(_without_range_ends(fields, since))
    stamps = replace(midnights, instants=local, local=local, ending=ending_rows(since))
    return zones.placed(stamps, written.to_list(), zone_codes, texts)


def _since_midnight(fields: pl.DataFrame, texts: pl.Series) -> Times:
    hour, minute, second, ticks = (
        column.to_numpy()
        for column in fields.select(
            pl.col("hour", "minute", "second").cast(pl.Int64, strict=False).fill_null(0),
            pl.col("fraction").str.pad_end(6, "0").cast(pl.Int64),
        )
    )
    half = fields["half"].to_numpy()
    valid = (
        (minute < 60) & (second <= 60) & ((half != 1) | (hour <= 12)) & ((half == 0) | (hour < 24))
    )
    hour = np.where(half == 0, hour, hour % 12 + 12 * (half - 1))
    since: Times = hour * HOUR + minute * MINUTE + (second * 10**6 + ticks) * TICK
    if (row := first(~valid | (since > DAY))) is not None:
        raise formats.not_a_time(row, texts[row])
    return since


def _without_range_ends(fields: pl.DataFrame, since: Times) -> pl.Series:
    """In '08:00-09:00' the end looks like an offset, but it moves with the clock."""
    ends = fields["zone"]
    end = r"^-(\d\d?):(\d\d)"
    if fields["second"][0] or not re.match(end, ends[0]) or not ends.str.contains(end).all():
        return ends
    hour, minute = (ends.str.extract(end, group).cast(pl.Int64).to_numpy() for group in (1, 2))
    widths = (hour * HOUR + minute * MINUTE - since) % DAY
    moves = (since != since[0]).any() and (widths == widths[0]).mean() > 0.9
    if moves or not 0 < hour.max() <= 12 or (minute % 30).any():
        return ends.str.replace(end, "")
    return ends
