"""A column for each forecaster, or several whose names end alike."""

from dataclasses import replace

from wakeful import _checks
from wakeful._tables.options import Options
from wakeful._tables.parts import Parts
from wakeful._tables.roles import Roles, no_forecasts, with_values
from wakeful._wording import option


def with_experts(parts: Parts, options: Options, roles: Roles) -> Roles:
    endings = [str(ending) for ending in parts.split(options.value)]
    experts, ignored = parts.split(options.experts or ()), parts.split(options.ignore)
    if options.precedent is not None:
        ignored = [name for name in ignored if endings or parts.get(name) is not None]
    if not endings:
        if options.precedent is not None:
            experts = [name for name in experts if parts.get(name) is not None] or experts
        roles = with_values(
            parts, options, roles, parts.find(experts, "experts"), parts.find(ignored, "ignore")
        )
        if not roles.values or (options.experts is not None and not experts):
            raise no_forecasts(parts)
        return replace(roles, experts=roles.values)
    stems = experts or [
        stem
        for name in parts.names
        if str(name).lower().endswith(endings[0].lower()) and name not in roles.taken
        if (stem := str(name)[: -len(endings[0])]) and stem not in ignored
        if all(parts.get(stem + end) is not None for end in endings[1:2])
    ]
    if not stems:
        raise ValueError(
            f"{parts.title}: no columns end in {_checks.listing(endings)}. "
            f"If a column names the forecaster, give {option('forecaster')}"
        )
    chosen = parts.find([f"{stem}{end}" for stem in stems for end in endings], "value")
    others = [name for name in map(parts.get, ignored) if name is not None]
    return replace(with_values(parts, options, roles, chosen, others), experts=stems, parts=endings)
