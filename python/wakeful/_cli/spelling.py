"""Rules and losses as they are written on the command line: `name:setting,setting`."""

import dataclasses
from typing import Any

from wakeful import _checks, losses, rules, schedules
from wakeful._settings import Loss, Rule
from wakeful.losses import _BY_NAME

_RULES = {
    "auto": rules.Auto,
    "aa": rules.AggregatingAlgorithm,
    "fixed-share": rules.FixedShare,
    "mpp": rules.MixPastPosteriors,
    "circadian": rules.Circadian,
    "multitask": rules.Multitask,
    "mlpol": rules.MLpol,
    "mlprod": rules.MLprod,
    "mlewa": rules.MLewa,
    "boa": rules.BOA,
    "ogd": rules.OGD,
    "ridge": rules.Ridge,
}
_SCHEDULES = {
    "1/t": schedules.InverseTime(),
    "1/tlnt": schedules.InverseTimeLog(),
    "1/t2": schedules.Power(1),
    "flh": schedules.FollowLeadingHistory(),
}
RULE_NAMES = ", ".join(_RULES)


def _key(name: str) -> str:
    return name.strip().lower().replace("-", "").replace("_", "")


def rule(text: str) -> Rule:
    name, _, settings = text.partition(":")
    known = {_key(short): cls for short, cls in _RULES.items()}
    if _key(name) not in known:
        raise ValueError(f"--rule must be one of {RULE_NAMES}, not {name!r}")
    cls = known[_key(name)]
    fields = {_key(field.name): field.name for field in dataclasses.fields(cls)}
    options = {}
    for setting in filter(None, settings.split(",")):
        option, equals, value = setting.partition("=")
        if not equals or _key(option) not in fields:
            takes = _checks.listing(f"{field}=" for field in fields.values()) or "no settings"
            raise ValueError(f"--rule {name} takes {takes}, not {setting!r}")
        options[fields[_key(option)]] = _value(value.strip())
    return cls(**options)  # type: ignore[no-any-return]


def loss(text: str) -> Loss:
    name, _, settings = text.partition(":")
    name = _checks.choice("--loss", _key(name), [*_BY_NAME, "crps"])
    values = [_value(value) for value in settings.split(",") if value.strip()]
    if name == "crps":
        return losses.CRPS(values)
    if not values:
        return _BY_NAME[name]
    if name == "pinball":
        return losses.Pinball(values if len(values) > 1 else values[0])
    if name == "square":
        return losses.Square(tuple(values))
    raise ValueError(f"--loss {name} takes no settings")


def numbers(text: str, option: str) -> list[float | None]:
    """Numbers between commas, with None for an empty place."""
    try:
        return [float(part) if part.strip() else None for part in text.split(",")]
    except ValueError:
        raise ValueError(f"{option} takes numbers between commas, not {text!r}") from None


def renamings(lists: tuple[str, ...]) -> dict[str, str]:
    pairs = (
        pair for text in lists for pair in (text.split(",") if text.count("=") > 1 else [text])
    )
    found = {ours.strip(): theirs.strip() for ours, _, theirs in (x.partition("=") for x in pairs)}
    if not all(found.values()):
        raise ValueError(f"--outcome-keys takes pairs like sku=item, not {','.join(lists)!r}")
    return found


def _value(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return _SCHEDULES.get(text, text)
