"""The values that tasks.json lists for a column, and the ways in which files write them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

import polars as pl

from wakeful._inputs.arrays import GAPS
from wakeful._time.reading import read_stamps
from wakeful._time.stamps import ORDERS
from wakeful._time.stamps import Spelling as Order

# A value as tasks.json has it, as text. None is a missing one.
Label = str | None
# Stands for any value that neither tasks.json nor a forecast has.
_OTHER = "\x00other"


def label_of(value: object) -> Label:
    if value is None or value == "NA":
        return None
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def number_of(text: Label) -> float:
    try:
        return float((text or "").replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return math.nan


def day_of(text: Label) -> date | None:
    """The day of an ISO date or time."""
    if found := re.fullmatch(r"(\d{4})-(\d\d?)-(\d\d?)([T ]\d.*)?", text or ""):
        with suppress(ValueError):
            return date(*map(int, found.groups()[:3]))
    return None


def days_of(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String).str.slice(0, 10).str.to_date("%Y-%m-%d", strict=False)


def _key(text: str) -> str:
    """Equal for spellings of one number, day or name."""
    if math.isfinite(number := number_of(text)):
        # Seven digits, so that a level means the same in single precision.
        return str(int(number)) if number.is_integer() else f"{number:.7g}"
    if (day := day_of(text)) is not None:
        return str(day)
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


class Spelling:
    def __init__(self, values: Iterable[object]) -> None:
        values = [value for value in values if value is not None]
        self._lists_na = "NA" in values
        self._types = {type(value) for value in values if value != "NA"}
        self.labels = [x for x in dict.fromkeys(map(label_of, values)) if x is not None]
        self._places = {label: place for place, label in enumerate(self.labels)}
        self._meant: dict[Label, Label] = {None: None} | {x: x for x in self.labels}
        self._alike: dict[str, list[str]] = {}
        for label in self.labels:
            self._alike.setdefault(_key(label), []).append(label)
        self.dated = bool(self.labels) and all(map(day_of, self.labels))

    def meant(self, text: Label) -> Label:
        """The listed value that a text stands for, or else the text."""
        if text not in self._meant:
            self._meant[text] = self._find((text or "").strip())
        return self._meant[text]

    def place(self, text: Label) -> int:
        """Among the listed values, or -1."""
        return self._places.get(self.meant(text) or "", -1)

    def _find(self, text: str) -> Label:
        if text in self._places:
            return text
        if len(alike := self._alike.get(_key(text), [])) == 1:
            return alike[0]
        if text.casefold() in GAPS:
            return None
        if self.dated and (day := day_of(text)) is not None:
            return str(day)
        return found.pop() if self.dated and len(found := self._readings(text)) == 1 else text

    def _readings(self, text: str) -> set[str]:
        """The listed days that a date such as 01/02/2024 can stand for."""
        found: set[str] = set()
        for order in ORDERS:
            with suppress(ValueError):
                if (stamps := read_stamps([[text]], Order(order))).dated:
                    found.update(self._alike.get(str(stamps.local[0].astype("M8[D]")), []))
        return found

    def respelt(self, cells: pl.Series, like: pl.Series | None = None) -> pl.Series:
        """As an enum in the order of tasks.json, or as that of the column `like`."""
        texts = (cells := cells.cast(pl.String)).unique().drop_nulls().to_list()
        labels = list(map(self.meant, texts))
        if like is not None and isinstance(like.dtype, pl.Enum):
            kind, known = like.dtype, {None, *like.dtype.categories}
            labels = [label if label in known else _OTHER for label in labels]
        else:
            unlisted = {x for x in labels if x is not None and x not in self._places}
            kind = pl.Enum([*self.labels, *sorted(unlisted | {_OTHER})])
        if labels == texts:
            return cells.cast(kind)
        return pl.Series(cells.name, labels, kind).gather(cells.cast(pl.Enum(texts)).to_physical())

    def typed(self, column: str) -> pl.Expr:
        """With the type that the hub's schema gives it."""
        text = pl.col(column).cast(pl.String)
        if self.dated:
            return days_of(column)
        if self._types and self._types <= {int, float}:
            return text.cast(pl.Int64 if self._types == {int} else pl.Float64)
        if self._types == {bool}:
            return text == "true"
        return text.fill_null("NA") if self._lists_na else text
