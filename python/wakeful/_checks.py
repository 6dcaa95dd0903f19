"""Checks of single options. Each returns the value as a plain Python number."""

import math
import numbers
from collections.abc import Callable, Iterable
from difflib import get_close_matches

import numpy as np


def number(name: str, value: object, holds: Callable[[float], bool], wanted: str) -> float:
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and holds(float(value)):
        return float(value)
    raise ValueError(f"{name} must be {wanted}, not {value!r}")


def probability(name: str, value: object) -> float:
    return number(name, value, lambda x: 0 <= x <= 1, "a number from 0 to 1")


def level(name: str, value: object) -> float:
    return number(name, value, lambda x: 0 < x < 1, "a number strictly between 0 and 1")


def positive(name: str, value: object) -> float:
    return number(name, value, lambda x: 0 < x < math.inf, "a positive number")


def not_negative(name: str, value: object) -> float:
    return number(name, value, lambda x: 0 <= x < math.inf, "a number that is not negative")


def count(name: str, value: object, least: int = 1, most: int = 2**62) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, not {value!r}")
    if int(value) > most:
        raise ValueError(f"{name} must be at most {most:,}, not {int(value):,}")
    return int(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: object, options: Iterable[str]) -> str:
    options = list(options)
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(options)}, not {value!r}")
    return value


def listing(names: Iterable[object], most: int = 12) -> str:
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def unknown_column(name: object, columns: Iterable[object]) -> ValueError:
    known = [str(column) for column in columns]
    close = get_close_matches(str(name), known, n=1)
    hint = f"did you mean {close[0]!r}? " if close else ""
    return ValueError(f"there is no column {name!r}; {hint}the columns are {listing(known, 30)}")
