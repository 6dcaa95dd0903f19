"""Refusing a resolved table for what only its values can show."""

from wakeful._settings import traits
from wakeful._tables import bounds, merging, suspects
from wakeful._tables.frames import Tables
from wakeful._tables.issues import refuse_hindsight
from wakeful._tables.options import Options
from wakeful._tables.parts import Parts
from wakeful._tables.roles import Roles
from wakeful._tables.table import ForecastTable


def check(
    parts: Parts, options: Options, roles: Roles, tables: Tables, table: ForecastTable
) -> None:
    title, loss = parts.title, tables.form.loss
    values, names = table.forecasts.values, tables.form.experts
    refuse_hindsight(table, every_row=tables.form.known_after is not None)
    bounds.refuse_falling(values, roles.parts, loss)
    if table.time is not None and not options.before.experts:
        merging.refuse_strangers(title, tables.forecasts.drop("values"), values, names)
    if traits(loss).on_probabilities:
        return
    # With a state, outcomes that join none of these rows may be for earlier ones.
    unjoined = tables.outcomes["value"][: None if options.precedent and not tables.aligned else 0]
    suspects.refuse_codes(table, options, unjoined.to_numpy())
    if options.experts is None:
        for name in (name for name, why in roles.left_out.items() if why == "the target"):
            if not roles.forecaster and not tables.piecemeal and parts.share(name):
                suspects.refuse_namesake(
                    title, name, parts.numbers([name])[0].to_numpy(), table.outcomes
                )
        if values.ndim == 2 and not roles.forecaster:
            bounds.refuse_bounds(title, names, values[:2000], options.loss, options.before.experts)
        suspects.refuse_impostors(title, table, options)
