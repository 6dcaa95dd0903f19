"""Days, weeks, months and quarters written as text. A period is its first day."""

import re
import unicodedata
import warnings
from collections.abc import Sequence

import numpy as np
import polars as pl

from wakeful._inputs.arrays import BadValue, first
from wakeful._inputs.digits import ORDERS, one_reading
from wakeful._inputs.stamps import DAY, Times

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
    name[:length]: str(number)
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

# What the words of a text are: Y four digits, n one or two, j three, b a month's name, or a unit.
# Beside each, what its numbers mean, in strptime's letters and with q for quarter and h for half.
_MEANINGS = {
    kinds: meaning
    for meaning, patterns in {
        "Y": "Y",
        "Y_": "YY",
        "Ymd": "Ynn Ybn Ymnn Ymndn",
        "Ydm": "Ynb",
        "dmY": "nbY nbn",
        "mdY": "bnY bnn",
        "Ym": "Yn Yb Ymn",
        "mY": "nY bY mnY bn",
        "m_Y": "bbY",
        "Ym_": "Ybb",
        "Yq": "Yqn Ynq",
        "qY": "qnY nqY qnn nqn",
        "Yh": "Yhn Ynh",
        "hY": "hnY nhY hnn nhn",
        "YV": "Ywn",
        "VY": "wnY",
        "YVu": "Ywnn",
        "Yj": "Yj Ydj Ydn",
    }.items()
    for kinds in patterns.split()
}
_EITHER_WAY = ("nnY", "nnn")
_Words = tuple[str, list[str]]


def not_a_time(row: int, text: str) -> BadValue:
    return BadValue(row, "time", f"{text[:200]!r} is not a date, a time or a number")


def kinds_of(text: str) -> str:
    return _words(text)[0]


def read(texts: Sequence[str], order: str | None) -> Times:
    """The midnights of distinct texts. An error's row is an index into them."""
    if list(texts) == [""]:
        return np.zeros(1, "M8[us]")  # clocks without a day
    words = [_words(text) for text in texts]
    if _are_split_years(words):
        words = [("Y", numbers[:1]) for _, numbers in words]
    either = np.array([kinds in _EITHER_WAY for kinds, _ in words])
    days = np.full(len(words), np.datetime64("NaT", "us"))
    if not either.all():
        days = _parsed([_fields(each, order) for each in words])
    for row in np.flatnonzero(np.isnat(days) & ~either).tolist():
        days[row] = _week_53(row, texts[row], words[row])
    if either.any():
        rows = np.flatnonzero(either).tolist()
        try:
            days[either] = _settled([texts[r] for r in rows], [words[r] for r in rows], order)
        except BadValue as error:
            raise type(error)(rows[error.row or 0], error.place, error.problem) from None
    _check_short_months(texts, words, days)
    return days


def _words(text: str) -> _Words:
    """The kinds of the words, and the numbers among them."""
    if not text.isascii():
        text = "".join(
            c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c)
        )
    text = text.lower()
    if re.search(r"[^\w\s.,;:/()'\u2019\u2010-\u2014-]|^-", text):
        return "?", []
    kinds, numbers = "", list[str]()
    for word in re.findall(r"[0-9]+|[^\W0-9_]+", text):
        if word in _MONTHS:
            kinds, numbers = kinds + "b", [*numbers, _MONTHS[word]]
        elif word in _UNITS:
            kinds += _UNITS[word]
        elif word in _ROMAN:
            kinds, numbers = kinds + ("n" if "q" in kinds else "qn"), [*numbers, _ROMAN[word]]
        elif word[0] in "0123456789":
            parts = _split_digits(word, kinds)
            kinds += "".join({1: "n", 2: "n", 3: "j", 4: "Y"}.get(len(p), "?") for p in parts)
            numbers += parts
        elif word not in _FILLERS:
            return "?", []
    if len(kinds) == 4 and kinds[0] == "b" and text.startswith("mar"):
        return kinds[1:], numbers[1:]  # a Tuesday
    return kinds, numbers


def _split_digits(word: str, before: str) -> list[str]:
    if len(word) == 8 and word[4:6] <= "12":
        return [word[:4], word[4:6], word[6:]]
    if len(word) in (6, 8):
        return [word[:2], word[2:4], word[4:]]
    return [word[:2], word[2:]] if len(word) == 3 and before.endswith("w") else [word]


def _are_split_years(words: list[_Words]) -> bool:
    """'2023/24'. A lone '2011-12' is a month."""
    if not all(kinds == "Yn" and f"{int(n[0]) + 1}"[2:] == n[1] for kinds, n in words):
        return False
    return len(words) > 1 or not 1 <= int(words[0][1][1]) <= 12


def _fields(words: _Words, order: str | None) -> dict[str, int]:
    kinds, numbers = words
    meaning = _MEANINGS.get(kinds, "")
    if kinds in _EITHER_WAY and order:
        meaning = order.replace("y", "Y")
    elif kinds == "nbn" and (order == "ymd" or int(numbers[0]) > 31):
        meaning = "Ymd"
    elif kinds in ("nqn", "nhn") and len(numbers[0]) == 2:
        meaning = meaning[::-1]
    fields = dict(zip(meaning, map(int, numbers), strict=False))
    if not meaning or len(year := numbers[meaning.index("Y")]) == 1 < len(kinds) < 3:
        return {}
    if len(year) <= 2:
        fields["Y"] += 1900 if fields["Y"] >= 69 else 2000
    if kinds == "bbY" and fields["_"] < fields["m"]:
        fields["Y"] -= 1  # 'Nov-Jan 2024'
    if kinds == "YY" and not 0 <= fields["_"] - fields["Y"] <= 10:
        return {}
    return fields


def _parsed(dates: list[dict[str, int]]) -> Times:
    """NaT where the calendar has no such day."""
    texts: dict[str, list[str | None]] = {}
    for row, fields in enumerate(dates):
        if "V" in fields:
            form, text = "%G %V %u", f"{fields['V']:02} {fields.get('u', 1)}"
        elif "j" in fields:
            form, text = "%Y %j", f"{fields['j']:03}"
        else:
            month = fields.get("m", 3 * fields.get("q", 2 * fields.get("h", 1) - 1) - 2)
            form, text = "%Y %m %d", f"{month:02} {fields.get('d', 1):02}"
        if form not in texts:
            texts[form] = [None] * len(dates)
        texts[form][row] = f"{fields['Y']:04} {text}" if fields.get("Y") else None
    readings = (
        pl.Series(form, column, pl.String).str.strptime(pl.Date, form, strict=False)
        for form, column in texts.items()
    )
    return pl.select(pl.coalesce(readings)).to_series().to_numpy().astype("M8[us]")


def _week_53(row: int, text: str, words: _Words) -> np.datetime64:
    """A week that only another calendar has is put on the Sunday that ends ISO week 52."""
    fields = _fields(words, None)
    if words[0] in ("Yn", "nY") and 12 < fields.get("m", 0) <= 53:
        problem = f"{text!r} is not a date: there is no such month; write weeks like 2024-W05"
        raise BadValue(row, "time", problem)
    if fields.get("V") == 0:
        raise BadValue(row, "time", f"{text!r} is not a date: ISO weeks start at 1")
    if fields.get("V") != 53 or "u" in fields:
        raise not_a_time(row, text)
    warnings.warn(
        f"ISO {fields['Y']} has no week 53, so {text!r} is put on the last day of week 52. The "
        "order is right; to count or join such weeks, give their dates",
        stacklevel=2,
    )
    return _parsed([fields | {"V": 52}])[0] + 6 * DAY  # type: ignore[no-any-return]


def _settled(texts: list[str], words: list[_Words], order: str | None) -> Times:
    """Dates of three numbers, in the one order that fits them all."""
    orders = [order] if order else ["dmy"] if re.search(r"\d\.\s?\d", texts[0]) else ["dmy", "mdy"]
    if order is None and all(kinds == "nnn" for kinds, _ in words):
        # Years do not run through twenty values while the months change.
        running = len({n[2] for _, n in words}) >= 20 > 4 * len({n[0] for _, n in words}) and (
            len({n[1] for _, n in words}) > 1
        )
        if running or not re.search(r"\d[./]", texts[0]):
            orders.append(ORDERS[2])
    readings = [_parsed([_fields(each, order) for each in words]) for order in orders]
    if whole := [days for days in readings if not np.isnat(days).any()]:
        return one_reading(whole, texts)
    row = first(min((np.isnat(days) for days in readings), key=np.count_nonzero)) or 0
    which = f"the order {order}" if order else "the order of the others"
    if order is None and orders[:2] != ["dmy", "mdy"]:
        which = "the order of day, month and year; for another, give date_order='mdy'"
    raise BadValue(row, "time", f"{texts[row]!r} is not a date in {which}")


def _check_short_months(texts: Sequence[str], words: list[_Words], days: Times) -> None:
    """Excel's 'Jan-23'. Days without a year look the same, but as months they leave long gaps."""
    short = [row for row, (kinds, _) in enumerate(words) if kinds == "bn"]
    steps = np.diff(np.unique(days[short].astype("M8[M]")).view(np.int64))
    if not short or (len(short) == len(texts) and not len(steps)):
        return
    few_years = len({words[row][1][1] for row in short}) < 20
    if len(short) < len(texts) or steps.max() > 6 or not (few_years or (steps == steps[0]).all()):
        problem = "can be a month or a day without a year; write the year in four digits"
        raise BadValue(short[0], "time", f"{texts[short[0]]!r} {problem}")
