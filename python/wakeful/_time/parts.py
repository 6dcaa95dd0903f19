"""A time that is spread over columns: a date and an hour, or a year, a month and so on."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from datetime import time
from typing import Any

import numpy as np

from wakeful._inputs.arrays import BadValue, first, require_length
from wakeful._inputs.labels import Coded, encode, together
from wakeful._time.columns import read_column
from wakeful._time.digits import full_year
from wakeful._time.stamps import DAY, HOUR, MINUTE, Spelling, Stamps, Times, ending_rows, in_zone

# What a word in a column's name says that it holds.
_ROLES = {
    "year": "year|yr|yyyy|jahr|jaar|ann[eé]e|a[nñ]o|anno",
    "half": "half|semester|semestre|halbjahr",
    "quarter": "quarter|qtr|q|quartal|kwartaal|trimestre",
    "month": "month|mon|mo|mth|mnth|monat|maand|mois|mes|mese",
    "week": "week|wk|kw|woche|semaine|semana|settimana",
    "ordinal": "doy|dayofyear|yday",
    "weekday": "weekday|dow|dayofweek|wday",
    "day": "day|dd|dom|dayofmonth|tag|dag|jour|d[ií]a|giorno",
    "hour": "hour|hr|he|hh|hourofday|hourending|stunde|uur|heure|hora|ora",
    "minute": "minute|min|minuto",
    "second": "second|sec",
}
_LETTERS = {"half": "H", "quarter": "Q", "month": "M", "week": "W", "ordinal": "D"}
_SHAPES = "a date with an hour or a clock, or a year with a month, quarter or week"


def role_of(name: Hashable) -> str | None:
    """The part of a time that a column of this name holds."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower()
    words = re.findall(r"[^\W\d_]+", spaced)
    for word in ["".join(words), *words]:
        for role, pattern in _ROLES.items():
            if re.fullmatch(f"(iso|epi|mmwr|fiscal)?({pattern})s?", word):
                return role
    return None


class _Part:
    def __init__(self, values: Any, name: Hashable | None, position: int) -> None:
        self.values, self.role = values, None if name is None else role_of(name)
        self.place = f"column {position} of time" if name is None else f"column {name!r}"
        self.column = encode(values, "time").complete(f"time in {self.place}")
        self.texts = [_text(label) for label in self.column.labels]

    def all_match(self, pattern: str) -> bool:
        return all(re.fullmatch(pattern, text, re.IGNORECASE) for text in self.texts)

    @property
    def is_date(self) -> bool:
        if any(isinstance(label, time) for label in self.column.labels[:1]):
            return False
        full = r"\d{7,8}$|\d{6}$|.*\d{4}\D+\d|.*\d\D+\d{4}|\d+[./-]\w+[./-]\d|.*[a-z]{3}\W*\d{4}"
        return bool(re.match(full, self.texts[0], re.IGNORECASE)) and not self.is_clock

    @property
    def is_clock(self) -> bool:
        return bool(re.match(r"\d\d?(:\d\d|\s*[ap]\.?m|h\d\d)", self.texts[0], re.IGNORECASE))

    def numbers(self, what: str, most: int) -> Times:
        """Of '7', 'HE07', 'hour 7' or the range '07-08'."""
        found = []
        for code, text in enumerate(self.texts):
            match = re.fullmatch(r"[^\d-]*([0-9]{1,9})(\s*[-\u2013]\s*\d+|\s*h)?", text)
            if not match or int(match[1]) > most:
                problem = f"{text!r} is not {what} from 0 to {most}"
                if most == 24 and match:
                    problem += (
                        "; for a day on which the clocks go back, or for shorter periods, "
                        "give clock times with their offsets from UTC"
                    )
                raise BadValue(self.column.first_row(code), self.place, problem)
            found.append(int(match[1]))
        return np.array(found, np.int64)[self.column.codes]


def _text(label: object) -> str:
    return str(label).strip().removesuffix(".0")


def read_parts(columns: Sequence[Any], names: Sequence[Hashable], spelling: Spelling) -> Stamps:
    labels = names or [None] * len(columns)
    parts = [_Part(*pair, n) for n, pair in enumerate(zip(columns, labels, strict=True))]
    for part in parts:
        require_length(part.place, len(part.column), len(parts[0].column))
    if not len(parts[0].column):
        return Stamps.plain(np.zeros(0, "M8[us]"))
    dated = [part for part in parts if part.is_date]
    if len(dated) > 1:
        raise ValueError(f"time has two columns of dates; it can be {_SHAPES}")
    if dated:
        parts.remove(dated[0])
        days = read_column(dated[0].values, spelling)
        if parts[0].role == "day" and days.dated and _are_months(days):
            days = _joined(days, "M", [parts.pop(0)])
    elif year := next((p for p in parts if p.role == "year"), _unnamed_year(parts[0])):
        parts.remove(year)
        days = _from_year(year, parts, spelling)
    elif parts[0].role in (None, "day") and (parts[1].role == "hour" or parts[1].is_clock):
        counted = parts.pop(0).numbers("a day", 10**7) * DAY
        days = Stamps.plain(counted)
    else:
        raise ValueError(f"time in several columns must be {_SHAPES}")
    return replace(_with_clock(days, parts), shown=days.shown) if parts else days


def _unnamed_year(part: _Part) -> _Part | None:
    return part if part.all_match(r"(fy ?)?[12]\d{3}") else None


def _are_months(days: Stamps) -> bool:
    return bool((days.local == days.local.astype("M8[M]")).all())


def _joined(days: Stamps, unit: str, parts: list[_Part]) -> Stamps:
    """The days or months written out, with the text of further columns after them."""
    distinct, codes = np.unique(days.local.astype(f"M8[{unit}]"), return_inverse=True)
    front = Coded(codes, distinct.astype(str).tolist())
    return _read_text(
        [front, *(Coded(part.column.codes, part.texts) for part in parts)], Spelling()
    )


def _read_text(columns: list[Coded], spelling: Spelling) -> Stamps:
    joint = together(columns)
    return read_column(Coded(joint.codes, [" ".join(label) for label in joint.labels]), spelling)


def _from_year(year: _Part, parts: list[_Part], spelling: Spelling) -> Stamps:
    """Takes the parts that it uses out of `parts`."""

    def taken(*roles: str) -> _Part | None:
        named = [part for part in parts if part.role in roles]
        unnamed = [part for part in parts[:1] if part.role is None and not part.is_clock]
        if (part := next(iter(named + unnamed), None)) is not None:
            parts.remove(part)
        return part

    distinct, codes = np.unique(full_year(year.numbers("a year", 9999)), return_inverse=True)
    columns = [Coded(codes, [f"{number:04}" for number in distinct])]
    if (within := taken(*_LETTERS)) is None:
        raise ValueError(f"a year needs a month, quarter or week beside it, not {parts[0].place}")
    role = within.role or "month"
    if within.role is None and within.all_match(r"\d+") and max(map(int, within.texts)) > 12:
        raise ValueError(
            f"{within.place} goes past 12, so it holds no months; "
            "if it holds weeks or days of the year, name it 'week' or 'doy'"
        )
    texts = [_LETTERS[role] + text if text.isdigit() else text for text in within.texts]
    columns.append(Coded(within.column.codes, texts))
    if role in ("month", "week") and (day := taken("day" if role == "month" else "weekday")):
        columns.append(Coded(day.column.codes, day.texts))
    return _read_text(columns, Spelling(epi_weeks=spelling.epi_weeks))


def _with_clock(days: Stamps, parts: list[_Part]) -> Stamps:
    if days.instants.dtype.kind not in "mM":
        raise ValueError(f"time in several columns must be {_SHAPES}")
    if (row := first(days.local.view(np.int64) % DAY.astype(np.int64) != 0)) is not None:
        raise BadValue(row, "time", f"the date has a clock already, so leave out {parts[0].place}")
    parts = sorted(parts, key=lambda part: {"minute": 1, "second": 2}.get(part.role or "", 0))
    if parts[0].is_clock:
        counted = not days.dated
        # On its own, 03:00-04:00 is a range and no clock with an offset.
        parts[0].texts = [re.sub(r"^(\d\d?:\d\d)-(?=\d\d?:)", r"\1 - ", t) for t in parts[0].texts]
        stamps = _joined(Stamps.plain(days.local.view("M8[us]")), "D", parts)
        if counted:
            elapsed = stamps.local.view("m8[us]")
            return Stamps(elapsed, elapsed, ending=stamps.ending)
    else:
        since = _since_midnight(parts)
        local = days.local + since
        stamps = Stamps(local, local, ending=ending_rows(since))
    if stamps.zoned or not days.zoned:
        return stamps
    instants = stamps.local - (days.local - days.instants)
    if days.zone is not None:
        instants = in_zone(stamps.local, days.zone, strict=True)
        if (row := first(np.isnat(instants))) is not None:
            problem = f"the clocks of {days.zone} skip or repeat {stamps.local[row].item()}"
            raise BadValue(row, "time", problem + "; give one column with offsets from UTC")
    return replace(stamps, instants=instants, zoned=True, zone=days.zone)


def _since_midnight(parts: list[_Part]) -> Times:
    hours = parts[0]
    for part, role in zip(parts, ["hour", "minute", "second", None], strict=False):
        if role is None or part.role not in (None, role):
            raise ValueError(f"{part.place} does not fit: time can be {_SHAPES}")
    if hasattr(hours.column.labels[0], "total_seconds") and len(parts) == 1:
        return np.array(hours.column.labels, "m8[us]")[hours.column.codes]
    if len(parts) == 1 and hours.all_match(r"(\d?\d?[0-5])?\d") and max(map(len, hours.texts)) > 2:
        hour, minute = np.divmod(hours.numbers("a clock time", 2400), 100)
        return np.asarray(hour * HOUR + minute * MINUTE)
    since = hours.numbers("an hour", 24) * HOUR
    for part, unit in zip(parts[1:], [MINUTE, MINUTE // 60], strict=False):
        since = since + part.numbers("a minute or second", 59) * unit
    return np.asarray(since)
