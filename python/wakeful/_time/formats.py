"""Days and longer periods as text: one normalising pass, and a table of formats.

It is Python's `strptime` that reads them. A column has few distinct days, and the numbers that
spell dates must be read without polars.
"""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from wakeful._inputs.arrays import BadValue, first
from wakeful._time.stamps import ORDERS, Spelling, Stamps, Times, UnclearDates
from wakeful._wording import option

# A normalised text has single spaces, M before a month that was named, W before a week and D
# before a day of the year. A period is its first day.
_DAYS = [
    *["%Y %m %d", "%Y M%m %d", "%Y %d M%m", "%d M%m %Y", "M%m %d %Y", "M%m %d %y"],
    *["%G W%V %u", "%Y %j", "%Y D%j", "%d M%m %y"],
]
_PERIODS = ["%Y", "%Y %m", "%m %Y", "%Y M%m", "M%m %Y", "M%m %y", "%G W%V", "W%V %G"]
_BY_ORDER = {
    "dmy": ["%d %m %Y", "%d %m %y"],
    "mdy": ["%m %d %Y", "%m %d %y"],
    "ymd": ["%y %m %d", "%y M%m %d"],
}

# In English, German, French, Spanish, Italian, Dutch and Portuguese, without accents.
_MONTH_NAMES = [
    "january januar janner janvier enero gennaio januari janeiro",
    "february februar fevrier febrero febbraio februari fevereiro",
    "march marz maerz mrz mars marzo maart mrt marco",
    "april avril abril aprile",
    "may mai mayo maggio mei maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
]
_MONTHS = {
    name[:length]: f"M{number}"
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}
_WEEKDAYS = (
    "monday tuesday wednesday thursday friday saturday sunday montag dienstag mittwoch donnerstag "
    "freitag samstag sonntag lundi mardi mercredi jeudi vendredi samedi dimanche lunes martes "
    "miercoles jueves viernes sabado domingo lunedi martedi mercoledi giovedi venerdi sabato "
    "domenica maandag dinsdag woensdag donderdag vrijdag zaterdag zondag thurs"
)
_FILLERS = {name[:length] for name in _WEEKDAYS.split() for length in (2, 3, 4, None)} - {*_MONTHS}
_FILLERS |= {"st", "nd", "rd", "th", "er", "of", "at", "on", "the", "de", "del", "den", "um", "a"}
_FILLERS |= {"ad", "to", "\u5e74", "\u6708", "\u65e5"}
_UNITS = {
    word: unit
    for unit, words in {
        "q": "q qtr quarter quartal k t trim trimestre",
        "h": "h s half semester",
        "w": "w wk week kw cw ew v",
        "m": "m mm month",
        "d": "d day",
    }.items()
    for word in words.split()
}
_ROMAN = {"i": "1", "ii": "2", "iii": "3", "iv": "4"}
# Each puts one way of writing into the order that the formats have.
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"^(\d{4})(0\d|1[0-2])(\d\d)$", r"\1 \2 \3"),
        (r"^(\d\d)(\d\d)(\d\d|\d{4})$", r"\1 \2 \3"),
        (r"^M3 (?=\S+ \S+ \S+$)", ""),  # mardi and martes
        (r"^(\d) ([qh]) (\d\d+)$", r"\2 \1 \3"),
        (r"^(\d\d+) (\d) ([qh])$", r"\1 \3 \2"),
        (r"^(\d\d) ([qh] \d)$", r"\2 \1"),
        (r"^([qh] \d) (69|[7-9]\d)$", r"\1 19\2"),
        (r"^([qh] \d) (\d\d)$", r"\1 20\2"),
        (r"^(3[2-9]|[4-9]\d) (M\d+) (\d\d?)$", r"\2 \3 \1"),
        (r"^(\d{4} M\d+) M\d+$", r"\1"),
        (r"\bw (\d\d)(\d)$", r"W\1 \2"),
        (r"\bw ", "W"),
        (r"\bm (\d+)(?: d\b)?", r"M\1"),
        (r"\bd ", "D"),
    ]
]


def _shape(text: str) -> str:
    """Equal for a format and the texts that it can read."""
    text = re.sub(r"%[YG]", "0000", text.replace("D%j", "D0").replace("%j", "000"))
    return re.sub(r"(?<=D)\d{1,3}\b|%\w|(?<!\d)\d\d?\b", "n", re.sub(r"\d", "0", text))


_FORMATS = {
    order: {_shape(form): form for form in [*_DAYS, *_PERIODS, *_BY_ORDER.get(order or "", [])]}
    for order in (None, *ORDERS)
}


def not_a_time(row: int, text: str) -> BadValue:
    problem = f"{text[:200]!r} is not a date, a time or a number; mend it, or give"
    return BadValue(row, "time", f"{problem} {option('time_format')}")


def normalised(text: str) -> str:
    """'Tue, 31. Okt 2024' is '31 M10 2024'. Words that are no part of a date become '?'."""
    text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFD", text)).lower()
    if re.search(r"[^\w\s.,;:/()'\u2019\u2010-\u2014-]|^-", text):
        return "?"
    words: list[str] = []
    for word in re.findall(r"[0-9]+|[^\W0-9_]+", text):
        if word in _ROMAN:
            words += ["q"] * ("q" not in words) + [_ROMAN[word]]
        elif word in _MONTHS or word in _UNITS or word not in _FILLERS:
            words.append(_MONTHS.get(word) or _UNITS.get(word) or (word if word < ":" else "?"))
    text = " ".join(words)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    if span := re.fullmatch(r"M(\d+) M(\d+) (\d{4})", text):
        return f"M{span[1]} {int(span[3]) - (int(span[2]) < int(span[1]))}"
    if (span := re.fullmatch(r"(\d{4}) (\d{4})", text)) and 0 <= int(span[2]) - int(span[1]) <= 10:
        return span[1]
    months = {"q": 3, "h": 6}
    return re.sub(r"([qh]) 0?([1-4])\b", lambda m: f"M{months[m[1]] * (int(m[2]) - 1) + 1}", text)


def read(texts: Sequence[str], spelling: Spelling) -> Stamps:
    """The midnights of distinct texts. An error's row is an index into them."""
    if list(texts) == [""]:
        return Stamps.plain(np.zeros(1, "M8[us]"))  # clocks without a day
    plain = _without_second_years([normalised(text) for text in texts])
    shapes, order = [_shape(text) for text in plain], spelling.order
    epi = spelling.epi_weeks or any("W53" in t and not _day(t, None, False) for t in plain)
    either = [
        row for row, shape in enumerate(shapes) if shape in ("n n 0000", "n n n") and not order
    ]
    orders = (
        [order] if not either else _orders([texts[r] for r in either], [plain[r] for r in either])
    )
    readings = {o: np.array([_day(text, o, epi) for text in plain], "M8[us]") for o in orders}
    if not (whole := {o: days for o, days in readings.items() if not np.isnat(days).any()}):
        row = first(min(map(np.isnat, readings.values()), key=np.count_nonzero)) or 0
        raise _unreadable(row, texts[row], plain[row], orders)
    days = one_reading(whole, texts, spelling)
    _refuse_days_without_years(texts, plain, days.instants)
    periods = all(_FORMATS[None].get(shape) in _PERIODS for shape in shapes)
    return replace(days, periods=periods, shown=replace(days.shown, epi_weeks=epi))


def _day(text: str, order: str | None, epi: bool) -> datetime | None:
    form = _FORMATS[order].get(_shape(text), "?")
    with suppress(ValueError, OverflowError):
        if "W" not in form:
            return datetime.strptime(text, form) if form != "?" else None
        fields = dict(
            zip(re.findall(r"%(.)", form), map(int, re.findall(r"\d+", text)), strict=True)
        )
        return _week(fields["G"], fields["V"], fields.get("u", 1), epi)
    return None


def _week(year: int, week: int, weekday: int, epi: bool) -> datetime | None:
    """An epidemiological week starts on a Sunday. It is stamped with its Monday, as ISO's is."""

    def start(year: int) -> datetime:
        fourth = datetime(year, 1, 4)
        return fourth - timedelta((fourth.weekday() + epi) % 7 - epi)

    day = start(year) + timedelta(7 * (week - 1) + weekday - 1)
    return day if 1 <= weekday <= 7 and start(year) <= day < start(year + 1) else None


def _without_second_years(plain: list[str]) -> list[str]:
    """'2023/24'. A lone '2011-12' is a month."""
    split = all(re.fullmatch(r"\d{4} \d\d", t) and f"{int(t[:4]) + 1}"[2:] == t[5:] for t in plain)
    if split and (len(plain) > 1 or not 1 <= int(plain[0][5:]) <= 12):
        return [text[:4] for text in plain]
    return plain


def _orders(texts: list[str], plain: list[str]) -> list[str | None]:
    """Those that dates of three numbers can have."""
    orders: list[str | None] = ["dmy"] if re.search(r"\d\.\s?\d", texts[0]) else ["dmy", "mdy"]
    fronts, months, backs = map(set, zip(*(text.split() for text in plain), strict=True))
    # Years do not run through twenty values while the months change.
    running = len(backs) >= 20 > 4 * len(fronts) and len(months) > 1
    short = max(map(len, backs)) <= 2
    return [*orders, "ymd"] if short and (running or not re.search(r"\d[./]", texts[0])) else orders


def one_reading(
    readings: dict[str | None, Times], texts: Sequence[object], known: Spelling
) -> Stamps:
    """The days, if all the orders that fit give the same, or other times have shown the order."""
    (order, days), *others = readings.items()
    if not others:
        return Stamps.plain(days, shown=Spelling(usual_order=order))
    if known.usual_order in readings:
        return Stamps.plain(readings[known.usual_order])
    for _, other in others:
        if (row := first(other != days)) is not None:
            one, two = sorted(each[row].item() for each in (days, other))
            problem = (
                f"{str(texts[row])!r} can be {one:%d %B %Y} or {two:%d %B %Y}: it is ambiguous "
                "whether the day or the month comes first; give "
                + " or ".join(option("date_order", each) for each in readings)
            )
            # Times that are read in the wrong order are scattered, and so leave wider gaps.
            closest = min(readings, key=lambda each: _unevenness(readings[each]))
            raise UnclearDates(row, "time", problem, {"date_order": closest})
    return Stamps.plain(days)


def _unevenness(days: Times) -> tuple[float, int]:
    gaps = np.diff(np.unique(days.view(np.int64)))
    return round(gaps.max(initial=1) / gaps.min(initial=2**62)), gaps.sum()


def _unreadable(row: int, text: str, plain: str, orders: list[str | None]) -> BadValue:
    if re.fullmatch(r"\d{4} (1[3-9]|[2-5]\d)|(1[3-9]|[2-5]\d) \d{4}", plain):
        why = ": there is no such month; write weeks like 2024-W05"
    elif re.search(r"W(0+|53)\b", plain):
        why = ": neither ISO nor epidemiologists give that year a week 0 or 53; write the dates"
    elif _shape(plain) not in ("n n 0000", "n n n"):
        return not_a_time(row, text)
    elif orders[:2] == ["dmy", "mdy"]:
        why = " in the order of the others"
    else:
        why = f" in the order {orders[0]}; for another, give {option('date_order')}"
    return BadValue(row, "time", f"{text!r} is not a date{why}")


def _refuse_days_without_years(texts: Sequence[str], plain: list[str], days: Times) -> None:
    """They look like Excel's month 'Jan-23', but as months they leave long gaps."""
    short = [row for row, text in enumerate(plain) if _shape(text) == "Mn n"]
    steps = np.diff(np.unique(days[short].astype("M8[M]")).view(np.int64))
    if not short or (len(short) == len(texts) and not len(steps)):
        return
    few_years = len({plain[row][-2:] for row in short}) < 20
    if len(short) < len(texts) or steps.max() > 6 or not (few_years or (steps == steps[0]).all()):
        problem = "can be a month or a day without a year; write the year in four digits"
        raise BadValue(short[0], "time", f"{texts[short[0]]!r} {problem}")


def in_format(texts: Sequence[str], form: str) -> tuple[list[datetime], bool]:
    """Times in a user's own format, and whether they are periods."""
    if "%Z" in form:
        raise ValueError(f"{option('time_format')} would drop a zone's name: use %z, for offsets")
    # strptime passes over a week that comes without a weekday.
    weekly = bool(re.search("%[UVW]", form)) and not re.search("%[aAuwd]", form)
    whole = (form.replace("%Y", "%G") if "%V" in form else form) + " %u" * weekly
    moments = []
    for row, text in enumerate(texts):
        try:
            moments.append(datetime.strptime(text + " 1" * weekly, whole))
        except (ValueError, re.error):
            problem = f"{text[:200]!r} does not fit {option('time_format', form)}"
            raise BadValue(row, "time", problem) from None
    return moments, weekly or not re.search("%[djuwaAcx]", form)
