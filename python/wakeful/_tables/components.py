"""The parts of a forecast: its quantile levels, or its classes."""

import numpy as np

from wakeful import _checks
from wakeful._inputs.arrays import Floats
from wakeful._inputs.labels import Coded
from wakeful._settings import Loss, traits
from wakeful._tables import bounds, labels, long
from wakeful._tables.forecasts import core_width
from wakeful._tables.options import Names, Options
from wakeful._tables.parts import Parts
from wakeful._tables.roles import Roles
from wakeful._wording import Refusal, option


def read_levels(parts: Parts, options: Options, roles: Roles) -> tuple[Coded | None, Names | None]:
    """Each row's level or class, and all the classes, which stay those of earlier tables."""
    loss, known = options.loss, options.before.classes
    levels = long.read_levels(parts, roles.level[0], loss) if roles.level else None
    if loss is None or not traits(loss).on_classes or (levels is None and len(roles.parts) < 2):
        return levels, None
    given = roles.parts if levels is None else levels.labels
    places = labels.matches(given, known)
    if known and (-1 in places or (levels is None and places != sorted(places))):
        raise ValueError(
            f"{parts.title}: its classes are {_checks.listing(given)}, and were "
            f"{_checks.listing(known)} before"
        )
    if known and levels is not None:
        return Coded(np.array(places, np.intp)[levels.codes], list(known)), known
    return levels, given


def shaped(values: Floats, loss: Loss, parts: Names, given: Loss | None) -> Floats:
    if values.ndim == 2 and len(traits(loss).parts or ()) == 1:
        return values[:, :, None]
    try:
        core_width(values.shape[2:], loss)
    except ValueError as error:
        advice = (
            f"name a forecast's columns with {option('value')} and give their {option('loss')}, or "
            f"give {option('level')}"
        )
        raise Refusal(
            f"{error}; {advice}", bounds.as_quantiles(parts, given) if given is None else None
        ) from None
    return values
