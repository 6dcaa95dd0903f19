"""The keywords of a call to `combine`: as options for reading, and as a corrected call."""

import os
from collections.abc import Hashable, Mapping
from dataclasses import fields
from typing import Any

from wakeful._experts.settings import Settings
from wakeful._io.dialect import Dialect
from wakeful._tables.options import Options, Precedent
from wakeful._tables.sources import Sources
from wakeful._wording import Refusal, Remedy, literal

# The keywords that were given, by name.
Call = dict[str, Any]

_LISTS = ("time", "issued", "series", "by", "context", "ignore", "value", "experts")
_MOST_CORRECTIONS = 6


def listed(names: Any) -> list[Hashable]:
    return [names] if isinstance(names, str) or not hasattr(names, "__iter__") else list(names)


def settings_of(call: Call) -> Settings:
    return Settings.checked(**{f.name: call[f.name] for f in fields(Settings) if f.name in call})


def options_of(call: Call, precedent: Precedent | None = None) -> Options:
    settings, names = settings_of(call), {field.name for field in fields(Options)}
    reading: Call = {n: listed(x) if n in _LISTS else x for n, x in call.items() if n in names}
    dialect = {field.name: call[field.name] for field in fields(Dialect) if field.name in call}
    dialect["missing"] = tuple(map(str, listed(call.get("missing", ()))))
    reading["loss"] = settings.loss if "loss" in call else None
    return Options(**reading, dialect=Dialect(**dialect), precedent=precedent)


def _applied(call: Call, remedy: Remedy) -> Call:
    changed: Call = call | dict(remedy)
    for name in {"ignore", "missing"} & call.keys() & remedy.keys():
        changed[name] = list(dict.fromkeys([*listed(call[name]), *listed(remedy[name])]))
    if isinstance(more := remedy.get("outcome_keys"), Mapping):
        changed["outcome_keys"] = {**call.get("outcome_keys", {}), **more}
    return {name: value for name, value in changed.items() if value is not None}


def complete(error: Refusal, sources: Sources, call: Call, precedent: Precedent | None) -> None:
    """Follows the remedy until the table reads, so that one corrected call is enough."""
    mended, latest = call, error
    for _ in range(_MOST_CORRECTIONS):
        if repr(tried := _applied(mended, latest.remedy)) == repr(mended):
            break
        try:
            sources.resolved(options_of(mended := tried, precedent))
        except ValueError as further:
            error.problem += f". Then: {further}"
            if isinstance(further, Refusal):
                latest = further
                continue
        break
    changed = (name for name in call | mended if call.get(name) is not mended.get(name))
    error.remedy = {name: mended.get(name) for name in changed}


def worded(frame: object, call: Call, remedy: Remedy) -> str:
    def shown(name: str, value: object) -> str:
        if isinstance(value, os.PathLike):
            return repr(os.fspath(value))
        if isinstance(value, list | tuple) and all(isinstance(x, str | os.PathLike) for x in value):
            return repr([os.fspath(x) for x in value])
        is_table = name in ("frame", "outcomes", "awake", "hierarchy") and not isinstance(
            value, str
        )
        return name if is_table else literal(value)

    given = [
        f"{name}={shown(name, x)}" for name, x in (call | dict(remedy)).items() if x is not None
    ]
    return f"Call: wakeful.combine({', '.join([shown('frame', frame), *given])})"
