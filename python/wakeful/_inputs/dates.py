"""Times written as text. A whole column is read one way, and doubt is an error."""

import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wakeful._inputs import digits
from wakeful._inputs.arrays import BadValue
from wakeful._inputs.digits import UnclearDates
from wakeful._inputs.stamps import Stamps

ORDERS = ("dmy", "mdy", "ymd")
_CLOCK = re.compile(r"(?:[T,\s]\s*|^)(\d{1,2}:\d\d.*|\d{1,2}\s?[AaPp][Mm])$")
_THREE_NUMBERS = re.compile(r"(\d{1,4})([./-])\s?(\d{1,2})\2\s?(\d{1,4})\.?")
_YEAR_FIRST = re.compile(r"(?P<year>\d{4})[\s/-]?(?P<unit>[QWM./-])(?P<part>\d{1,2})", re.I)
_YEAR_LAST = re.compile(r"(?P<unit>[QW]?)(?P<part>\d{1,2})[\s./-](?P<year>\d{4})", re.I)
_MONTH_AND_NUMBER = re.compile(r"[A-Za-z]{3,9}[-\s']\d\d")
_COUNTED = re.compile(r"(\D+)(\d+)")


def read(texts: Any, order: str | None) -> Stamps:
    distinct, firsts, codes = np.unique(list(texts), return_index=True, return_inverse=True)
    try:
        instants = parse(distinct.tolist(), order=order)
        local = parse(distinct.tolist(), order=order, wall_clock=True)
    except BadValue as error:
        raise type(error)(int(firsts[error.row or 0]), "time", error.problem) from None
    if instants.dtype.kind != "M":
        return digits.read(instants[codes], order)
    zoned = (instants != local).any()
    return (Stamps(instants, local, True) if zoned else Stamps.plain(instants)).take(codes)


def parse(
    texts: Sequence[str], *, order: str | None = None, wall_clock: bool = False
) -> NDArray[Any]:
    """Numbers or `datetime64`. An error's row is an index into `texts`.

    With `wall_clock`, offsets from UTC are left out, so that a day is the local day.
    """
    texts = [text.strip() for text in texts]
    for kind in (np.int64, np.float64):
        try:
            return np.array(texts, dtype=kind)
        except (ValueError, OverflowError):
            pass
    if (numbers := _numbered(texts)) is not None:
        return numbers
    parts = [_split(text) for text in texts]
    days = _days({day: row for row, (day, _) in reversed(list(enumerate(parts)))}, order)
    since_midnight = cache(lambda clock: _since_midnight(clock, wall_clock))
    times = np.empty(len(texts), "datetime64[us]")
    for row, (day, clock) in enumerate(parts):
        try:
            times[row] = days[day] + since_midnight(clock)
        except (ValueError, OverflowError):
            raise _not_a_time(row, texts[row]) from None
    return times


def _numbered(texts: list[str]) -> NDArray[np.int64] | None:
    """The numbers in times like 'week 1', 'week 2', ..."""
    matches: list[re.Match[str]] = []
    for text in texts:
        match = _COUNTED.fullmatch(text)
        if not match or (matches and match[1] != matches[0][1]) or _day(text) is not None:
            return None
        matches.append(match)
    return np.array([int(match[2]) for match in matches])


def _split(text: str) -> tuple[str, str]:
    clock = _CLOCK.search(text)
    return (text[: clock.start()].strip(" ,"), clock[1]) if clock else (text, "")


def _not_a_time(row: int, text: str) -> BadValue:
    return BadValue(row, "", f"{text!r} is not a date, a time or a number")


def _since_midnight(clock: str, wall_clock: bool) -> timedelta:
    from dateutil import parser

    if not clock:
        return timedelta()
    if re.fullmatch(r"24:00(:00)?", clock):
        return timedelta(days=1)
    midnight = datetime(2000, 1, 1)
    moment = parser.parse(clock, default=midnight, tzinfos=lambda _, offset: offset)
    offset = None if wall_clock else moment.utcoffset()
    return moment.replace(tzinfo=None) - midnight - (offset or timedelta())


def _days(rows: dict[str, int], order: str | None) -> dict[str, datetime]:
    """Reads distinct days, given with the first row of each."""
    if all(_MONTH_AND_NUMBER.fullmatch(text) for text in rows):
        return _months(rows)
    days, numeric = {}, {}
    for text, row in sorted(rows.items(), key=lambda item: item[1]):
        match = _THREE_NUMBERS.fullmatch(text)
        if match and len(match[1]) < 4:
            numeric[text] = match
        elif (day := datetime(1970, 1, 1) if not text and len(rows) == 1 else _day(text)) is None:
            raise _not_a_time(row, text)
        else:
            days[text] = day
    if not numeric:
        return days

    text, sample = next(iter(numeric.items()))
    two_digit_years = sample[2] == "-" and len(sample[4]) <= 2
    orders = [order] if order else ["dmy"] if sample[2] == "." else ORDERS[: 2 + two_digit_years]
    readings = [{text: _in_order(m, order) for text, m in numeric.items()} for order in orders]
    whole = [reading for reading in readings if None not in reading.values()]
    if not whole:
        best = min(readings, key=lambda reading: list(reading.values()).count(None))
        text = next(text for text, day in best.items() if day is None)
        raise BadValue(rows[text], "", f"{text!r} is not a date in the order of the others")
    for text in numeric:
        found = sorted({day for reading in whole if (day := reading[text])})
        if len(found) > 1:
            problem = (
                f"{text!r} can be {found[0]:%d %B %Y} or {found[1]:%d %B %Y}: "
                "it is ambiguous whether the day or the month comes first; "
                "give date_order='dmy' or date_order='mdy'"
            )
            raise UnclearDates(rows[text], "", problem)
    return days | {text: day for text, day in whole[0].items() if day}


def _months(rows: dict[str, int]) -> dict[str, datetime]:
    """Excel's 'Jan-23'. Days without a year look the same, but are not evenly spaced as months."""
    months = {}
    for text, row in rows.items():
        if (month := _day(f"{text[:-3]} {_full_year(int(text[-2:]))}")) is None:
            raise _not_a_time(row, text)
        months[text] = month
    steps = np.diff(sorted({12 * month.year + month.month for month in months.values()}))
    if len(steps) and not (steps[0] <= 6 and (steps == steps[0]).all()):
        text = min(rows, key=rows.__getitem__)
        problem = f"{text!r} can be a month or a day without a year; write the year in four digits"
        raise BadValue(rows[text], "", problem)
    return months


def _full_year(year: int) -> int:
    return year + (0 if year > 99 else 1900 if year >= 69 else 2000)


def _in_order(match: re.Match[str], order: str) -> datetime | None:
    parts = dict(zip(order, map(int, match.group(1, 3, 4)), strict=True))
    try:
        return datetime(_full_year(parts["y"]), parts["m"], parts["d"])
    except ValueError:
        return None


def _day(text: str) -> datetime | None:
    """Any spelling that has one reading."""
    from dateutil import parser

    try:
        if match := _THREE_NUMBERS.fullmatch(text):
            return _in_order(match, "ymd")
        if match := _YEAR_FIRST.fullmatch(text) or _YEAR_LAST.fullmatch(text):
            year, unit, part = int(match["year"]), match["unit"].upper(), int(match["part"])
            if unit == "W":
                return datetime.combine(date.fromisocalendar(year, part, 1), datetime.min.time())
            return datetime(year, 3 * part - 2 if unit == "Q" else part, 1)
        # Two defaults show whether the text gave a year.
        one, other = (
            parser.parse(text, default=datetime(y, 1, 1), ignoretz=True) for y in (2000, 2004)
        )
    except (ValueError, OverflowError):
        return None
    return one if one == other else None
