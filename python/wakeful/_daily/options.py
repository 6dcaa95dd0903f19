"""The options that a state remembers, and which of them can change."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from wakeful._call import listed
from wakeful._experts.settings import Settings
from wakeful._inputs.arrays import Flags
from wakeful._inputs.labels import name_key
from wakeful._time.periods import is_duration, period
from wakeful._wording import option

# What the rows are keyed by, and what the model is. Another value would be another history.
_KEYS = ("target", "time", "issued", "horizon", "known_after", "every", "series", "by")
_MODEL = ("rule", "loss", "gradient", "delay", "prior")
# A change in these plays everything again.
_REPLAYED = ("interval", "quantiles", "limits")
_FORGOTTEN = ("state", "strict", "progress", "out", "outcomes", "awake")


def remembered(call: Mapping[str, Any]) -> dict[str, Any]:
    return {name: plain(value) for name, value in call.items() if name not in _FORGOTTEN}


def recalled(
    path: str, saved: Mapping[str, Any], call: Mapping[str, Any], *, keyed: bool, replays: bool
) -> dict[str, Any]:
    """The call with what it leaves out. An empty value makes the state forget an option.

    A saved model is not `keyed` yet, and one that has learned without its rows allows no `replays`.
    """
    model = vars(
        Settings.checked(
            **{name: saved[name] for name in vars(Settings.checked()) if name in saved}
        )
    )
    for name in (name for name in (*_MODEL, *_REPLAYED * (not replays)) if name in call):
        alone = {name: call[name], **({"rule": model["rule"]} if name == "gradient" else {})}
        if getattr(Settings.checked(**alone), name) != model[name]:
            raise _contradiction(path, name, call[name], model[name])
    for name in (name for name in _KEYS if keyed and name in call):
        before = saved.get(name, "y" if name == "target" else None)
        if saved.get("layout") == "nixtla":
            before = before or {"time": "ds", "issued": "cutoff", "series": "unique_id"}.get(name)
        if _spelling(name, plain(call[name])) != _spelling(name, before):
            raise _contradiction(path, name, call[name], before)
    empty = [
        name
        for name, x in call.items()
        if isinstance(x, str | list | tuple | dict)
        and x in ("", [], (), ("",), {})
        and name != "missing"
    ]
    return {name: x for name, x in {**saved, **call}.items() if x is not None and name not in empty}


def barred(call: Mapping[str, Any], experts: Sequence[Hashable], given: list[int]) -> Flags:
    """Which of a state's experts, beside those that a table has given, its options leave out."""

    def named(option: str) -> Flags:
        names = (part for name in listed(call[option]) for part in (name, *str(name).split(",")))
        return np.isin(list(map(name_key, experts)), list(map(name_key, names)))

    found = named("ignore") if "ignore" in call else np.zeros(len(experts), bool)
    if "experts" in call:
        found |= ~named("experts")
    found[given] = False
    return found


def _contradiction(path: str, name: str, given: Any, saved: Any) -> ValueError:
    given, saved = (
        ",".join(map(str, x)) if isinstance(x, list | tuple) else x for x in (given, saved)
    )
    before = f"without {option(name)}" if saved in (None, "") else f"with {name} {saved}"
    return ValueError(
        f"{option(name, given)} contradicts {path}, which was made {before}; "
        "leave the option out, or start a new state file"
    )


def plain(value: Any) -> Any:
    if isinstance(value, np.timedelta64):
        unit, step = np.datetime_data(value.dtype)
        if unit in "MY":
            return f"{int(value.astype(int)) * step}{'mo' if unit == 'M' else 'y'}"
        return value.astype("m8[us]").item()
    if hasattr(value, "items"):
        return dict(value.items())
    return list(value) if hasattr(value, "__iter__") and not isinstance(value, str) else value


def _spelling(name: str, value: Any) -> Any:
    if value is not None and (name == "every" or (name == "known_after" and is_duration(value))):
        try:
            length = period(value)
        except ValueError:
            return re.sub(r"^0.*[a-z:].*|^0$", "0", str(value)).removesuffix(".0")
        return str(
            length.astype("m8[M]" if np.datetime_data(length.dtype)[0] in "MY" else "m8[us]")
        )
    return (
        name_key(",".join(map(str, value)) if isinstance(value, list) else value)
        if value not in (None, [])
        else None
    )
