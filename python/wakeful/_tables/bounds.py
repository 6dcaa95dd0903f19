"""Columns whose names say that they are quantiles, or the ends of an interval."""

import re
from collections.abc import Hashable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wakeful import _checks, losses
from wakeful._inputs.arrays import Floats
from wakeful._inputs.labels import name_key
from wakeful._settings import Loss, traits
from wakeful._tables.options import Names
from wakeful._wording import Refusal, Remedy, option

_EDGE = r"(?:^|[\W_]+|(?-i:(?<=[a-z])(?=[A-Z])))"
_LEVEL = re.compile(
    rf"(?i){_EDGE}(?:(?:q|ql|p|quantile|perc(?:entile)?)[-_ ]?(?P<digits>\d\d+|\d*\.\d+)"
    r"|(?<![\d.])(?P<share>0\.\d+)|(?P<percent>\d+(?:\.\d+)?)%)(?=$|[\W_])"
)
_SIDE = re.compile(
    rf"(?i){_EDGE}(?:(?:ci|pi|conf)[\W_]*)?(?:(?P<low>lo|low|lower|lwr|min|lb|lcl)|hi|high|upper|upr|max|ub|ucl)"
    r"(?:[\W_]*bound)?(?:[\W_]*(?P<width>\d\d(?:\.\d+)?))?(?=$|[\W_])"
)


class Bound(NamedTuple):
    stem: str
    # 0 or 1 for an end whose level is not given.
    level: float


def bound_of(name: Hashable) -> Bound | None:
    text = str(name)
    if match := _SIDE.search(text):
        level = 0.5 + float(match["width"] or 100) / (-200 if match["low"] else 200)
    elif match := _LEVEL.search(text):
        digits = match["digits"] or match["share"] or match["percent"]
        level = (
            float(digits)
            if "." in digits and float(digits) < 1 and not match["percent"]
            else float(digits) / (100 if "." in digits or match["percent"] else 10 ** len(digits))
        )
    else:
        return None
    return Bound((text[: match.start()] + text[match.end() :]).strip("_-. "), round(level, 7))


def as_quantiles(names: Names, loss: Loss | None) -> Remedy | None:
    """The options that take these columns as the quantiles of one forecast, if they are."""
    found = {name: bound for name in names if (bound := bound_of(name))}
    order = sorted(found, key=lambda name: found[name].level)
    levels = [found[name].level for name in order]
    if loss is not None:
        wanted = traits(loss).parts or ()
        fits = len(wanted) == len(names) > 1
        return {"value": order if len(order) == len(names) else list(names)} if fits else None
    if len(set(levels)) < max(len(names), 2) or not 0 < levels[0] < levels[-1] < 1:
        return None
    return {"value": order, "loss": losses.Pinball(levels)}


def refuse_bounds(
    title: str, names: Names, values: Floats, loss: Loss | None, trusted: Names
) -> None:
    """Those of a wide table that keep the order of their levels are no forecasters."""
    stems: dict[str, list[tuple[float, int]]] = {}
    for position, name in enumerate(names):
        if name not in trusted and (bound := bound_of(name)):
            stems.setdefault(bound.stem, []).append((bound.level, position))
    positions, found = {name_key(name): n for n, name in enumerate(names)} if stems else {}, {}
    for stem, ends in stems.items():
        own = positions.get(name_key(stem))
        line = sorted(ends if len(ends) > 1 or own is None else [*ends, (0.5, own)])
        rises = np.concatenate(
            [[], *(values[:, b] - values[:, a] for (_, a), (_, b) in pairwise(line))]
        )
        if line[0][0] < line[-1][0] and (rises > 0).sum() > 50 * (rises < 0).sum():
            found[stem] = [names[n] for _, n in sorted(ends)]
    if not found:
        return
    bounds = [name for each in found.values() for name in each]
    remedy: Remedy = {
        "ignore": [name for name in bounds if getattr(bound_of(name), "level", 0) != 0.5]
    }
    stem, first = next(iter(found.items()))
    if len(bounds) == len(names) and all(str(name).startswith(stem) for name in first):
        remedy = as_quantiles([str(name).removeprefix(stem) for name in first], loss) or remedy
    raise Refusal(
        f"{title}: the columns {_checks.listing(map(repr, bounds))} look like quantiles or the "
        "ends of intervals, and not like forecasters; if they are, name them with "
        f"{option('experts')}",
        remedy,
    )


def refuse_falling(values: Floats, names: Names, loss: Loss) -> None:
    if len(traits(loss).specs) > 1 and values.ndim == 3:
        first, last = values[:2000, :, 0], values[:2000, :, -1]
        if (first > last).sum() > 3 * (first < last).sum() + 1:
            problem = (
                f"most quantiles fall as their level rises; give {option('value')} in the order of "
                "the levels"
            )
            raise Refusal(problem, {"value": list(names)[::-1]} if len(names) > 1 else None)
