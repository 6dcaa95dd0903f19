"""The values that tasks.json lists for a column, and the ways in which files write them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from wakeful._inputs.arrays import Indices
from wakeful._inputs.labels import Coded
from wakeful._time.reading import read_stamps
from wakeful._time.stamps import ORDERS, Times
from wakeful._time.stamps import Spelling as Order

# A value as tasks.json has it, as text. None is a missing one.
Label = str | None

GAPS = ("", "na", "n/a", "nan", "<na>", "null", "none", "nat", "__hive_default_partition__")
NO_DAY = np.datetime64("NaT", "D")


def label_of(value: Any) -> Label:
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


def day_of(text: Label) -> np.datetime64:
    """The day of an ISO date or time, or NaT."""
    if found := re.fullmatch(r"(\d{4})-(\d\d?)-(\d\d?)([T ]\d.*)?", text or ""):
        with suppress(ValueError):
            return np.datetime64(date(*map(int, found.groups()[:3])), "D")
    return NO_DAY


def _key(text: str) -> str:
    """Equal for spellings of one number, day or name."""
    if math.isfinite(number := number_of(text)):
        # Seven digits, so that a level means the same in single precision.
        return str(int(number)) if number.is_integer() else f"{number:.7g}"
    if not np.isnat(day := day_of(text)):
        return str(day)
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


class Spelling:
    """Numbers a column's labels: 0 is a missing one, then come those listed, then strangers."""

    def __init__(self, values: Iterable[Any]) -> None:
        values = [value for value in values if value is not None]
        self._lists_na = "NA" in values
        values = [value for value in values if value != "NA"]
        self.labels: list[Label] = [None, *dict.fromkeys(map(label_of, values))]
        self._codes = {label: code for code, label in enumerate(self.labels)}
        self._listed, self._types = len(self.labels), set(map(type, values))
        self._alike: dict[str, list[int]] = {}
        for code, label in enumerate(self.labels[1:], 1):
            self._alike.setdefault(_key(label or ""), []).append(code)
        self.dated = bool(values) and not np.isnat(self.days()[1:]).any()

    def code(self, text: Label) -> int:
        if text not in self._codes:
            self._codes[text] = self._meant((text or "").strip())
        return self._codes[text]

    def codes(self, column: Coded) -> Indices:
        return np.array([self.code(text) for text in column.labels], np.intp)[column.codes]

    def _meant(self, text: str) -> int:
        if text in self._codes:
            return self._codes[text]
        if len(alike := self._alike.get(_key(text), [])) == 1:
            return alike[0]
        if text.casefold() in GAPS:
            return 0
        if self.dated and not np.isnat(day := day_of(text)) and str(day) != text:
            return self.code(str(day))
        if self.dated and len(readings := self._listed_readings(text)) == 1:
            return readings.pop()
        self._codes[text] = len(self.labels)
        self.labels.append(text)
        return self._codes[text]

    def _listed_readings(self, text: str) -> set[int]:
        """The listed days that a date such as 01/02/2024 can stand for."""
        found: set[int] = set()
        for order in ORDERS if np.isnat(day_of(text)) else ():
            with suppress(ValueError):
                if (stamps := read_stamps([[text]], Order(order))).dated:
                    found.update(self._alike.get(str(stamps.local[0].astype("M8[D]")), []))
        return found

    def among(self, labels: Iterable[Label]) -> Any:
        """For each code, whether it is one of these labels."""
        flags = np.zeros(len(self.labels), bool)
        flags[[self._codes[label] for label in labels]] = True
        return flags

    def positions(self, texts: Iterable[Label]) -> Indices:
        """Each one's place among the listed values, or -1."""
        codes = np.array(list(map(self.code, texts)), np.intp)
        return np.where(codes < self._listed, codes - 1, -1)

    def days(self) -> Times:
        return np.array(list(map(day_of, self.labels)), "M8[D]")

    def numbers(self) -> Any:
        return np.array(list(map(number_of, self.labels)))

    def column(self, name: str, codes: Indices) -> pl.Series:
        """With the type that the listed values have."""
        if self.dated:
            return pl.Series(name, self.days()[codes])
        if self._types and self._types <= {int, float}:
            numbers = pl.Series(name, self.numbers()[codes], nan_to_null=True)
            return (
                numbers if (self.numbers()[1 : self._listed] % 1).any() else numbers.cast(pl.Int64)
            )
        texts = pl.Series(name, ["NA" if self._lists_na else None, *self.labels[1:]], pl.String)
        return texts.gather(codes) == "true" if self._types == {bool} else texts.gather(codes)
