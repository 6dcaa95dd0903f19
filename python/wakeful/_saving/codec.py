"""Settings and labels as JSON. Reading builds only the types listed here, and runs no code."""

import dataclasses
import json
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, TypeVar
from uuid import UUID

import numpy as np

_T = TypeVar("_T", bound=type)

# Subclasses come before their bases.
_SCALARS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "timedelta": (
        timedelta,
        lambda t: [t.days, t.seconds, t.microseconds],
        lambda t: timedelta(*t),
    ),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
}
_PLAIN = {type(None), bool, int, float, str}
_SETTINGS: dict[str, type] = {}


def savable(cls: _T) -> _T:
    """Lets a dataclass of settings be saved, under its name and with its fields' names."""
    _SETTINGS[cls.__name__] = cls
    return cls


def dumps(value: Any, foreign: list[Any]) -> str:
    """Objects with no saved form are appended to `foreign`, which only pickle can carry."""

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if type(value) in _PLAIN:
            return value
        if type(value) is list:
            return value if set(map(type, value)) <= _PLAIN else [encode(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": [encode(item) for item in value]}
        if isinstance(value, frozenset):
            return {"frozenset": sorted(map(encode, value), key=repr)}
        if isinstance(value, dict):
            return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
        for tag, (kind, write, _) in _SCALARS.items():
            if isinstance(value, kind):
                return {tag: write(value)}
        if dataclasses.is_dataclass(value) and _SETTINGS.get(type(value).__name__) is type(value):
            fields = (field.name for field in dataclasses.fields(value))
            return {type(value).__name__: [[name, encode(getattr(value, name))] for name in fields]}
        foreign.append(value)
        return {"foreign": len(foreign) - 1}

    return json.dumps(encode(value), separators=(",", ":"))


def loads(text: str, foreign: list[Any]) -> Any:
    containers: dict[str, Callable[[Any], Any]] = {
        "tuple": tuple,
        "frozenset": frozenset,
        "dict": dict,
        "foreign": foreign.__getitem__,
    }

    def decode(tagged: dict[str, Any]) -> Any:
        ((tag, content),) = tagged.items()
        if tag in _SETTINGS:
            return _SETTINGS[tag](**dict(content))
        return containers[tag](content) if tag in containers else _SCALARS[tag][2](content)

    return json.loads(text, object_hook=decode)
