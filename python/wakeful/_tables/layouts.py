"""Which layout a table has, and so which role each of its columns has."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

import polars as pl

from wakeful import _checks
from wakeful._io.sheet import Sheet
from wakeful._settings import traits
from wakeful._tables import across, bounds, columns, labels, long, nixtla, times, timing, wide
from wakeful._tables.options import Names, Options
from wakeful._tables.parts import Parts
from wakeful._tables.roles import Roles, key_roles, with_values
from wakeful._wording import Refusal, Remedy, option


class Layout(NamedTuple):
    """An ordinary wide or long table, and its outcomes if they are elsewhere."""

    parts: Parts
    options: Options
    roles: Roles
    outcomes: Parts | None


def laid_out(
    sheets: Sequence[Sheet], names: Names | None, elsewhere: Sequence[Sheet], options: Options
) -> Layout:
    parts, outcomes = Parts(sheets), Parts(elsewhere) if elsewhere else None
    if nixtla.is_plain(parts, options):
        options = replace(options, layout="nixtla")
    _refuse_other_layouts(parts, options, outcomes)
    if options.layout == "nixtla":
        parts, options = nixtla.as_wide(parts, nixtla.with_defaults(options), outcomes is not None)
    elif options.layout == "across":
        parts, options = across.unpivoted(parts, options)
    if names is not None and options.forecaster is not None:
        raise Refusal(
            f"the parts name their forecasters: leave out {option('forecaster')}",
            {"forecaster": None},
        )
    values = parts.split(options.value)
    whole = bool(values) and all(parts.get(name) is not None for name in values)
    if names is not None or (whole and options.forecaster is None):
        parts, options = long.named_parts(
            parts.sheets, names or long.names_of(parts.sheets, values[0]), options
        )

    roles = key_roles(parts, options, outcomes)
    actual = None
    if roles.forecaster and not roles.target and outcomes is None:
        actual = long.outcome_rows(parts, options, roles)
    if outcomes is None and not roles.target and actual is None:
        timing.refuse_across(parts, options)
        if not options.before.experts or _has_renamed_target(parts, options):
            raise _no_target(parts, options, roles)
        # One day's table can hold forecasts alone.
        blank = [
            replace(
                x, columns=x.columns | {options.outcome_name: pl.repeat(None, len(x), eager=True)}
            )
            for x in parts.sheets
        ]
        parts, roles = Parts(blank), replace(roles, target=[options.outcome_name])
    if options.outcome_keys and outcomes is None and options.precedent is None:
        raise Refusal(
            f"{option('outcome_keys')} needs {option('outcomes')}", {"outcome_keys": None}
        )
    if not roles.time:
        unnamed = with_values(
            parts,
            options,
            roles,
            [],
            [x for x in map(parts.get, parts.split(options.ignore)) if x is not None],
        )
        chosen = set(map(parts.get, parts.split([*(options.experts or ()), *options.value])))
        unnamed = replace(unnamed, values=[x for x in unnamed.values if x not in chosen])
        spelling = times.spelling_of(options, options.before.spelling)
        timing.check_without_time(parts, options, unnamed, spelling, outcomes is not None)
    roles = (long.with_value if roles.forecaster else wide.with_experts)(parts, options, roles)
    if options.known_after is not None and not options.has_issues:
        spelling = times.spelling_of(options, options.before.spelling)
        if roles.time:
            timing.check_without_issues(
                parts, options, roles, parts.stamps(roles.time, spelling), spelling, {}
            )
        raise ValueError(
            f"{option('known_after')} needs {option('issued')}; without issue times, give "
            f"{option('delay')}"
        )
    if actual is not None:
        parts, outcomes = parts.take(~actual), long.as_outcomes(parts.take(actual), options, roles)
        roles = replace(roles, known=[])
    _refuse_one_value(parts, options, roles)
    return Layout(parts, options, roles, outcomes)


def _has_renamed_target(parts: Parts, options: Options) -> bool:
    """A new column that would join a state's experts, though its name is like the outcome's."""
    known, words = (
        {*options.before.experts, *options.before.left_out, *options.ignore},
        _words(options.outcome_name),
    )
    new = (name for name in parts.names if name not in known and options.experts is None)
    return any(
        parts.share(x) and (columns.is_named(x, "target") or words <= _words(x)) for x in new
    )


def _words(name: Hashable) -> set[str]:
    return set(re.findall(r"[^\W_]+", str(name).casefold()))


def _refuse_other_layouts(parts: Parts, options: Options, outcomes: Parts | None) -> None:
    future = outcomes is None and parts.get(options.outcome_name) is None and options.target is None
    unknown = None not in (parts.get("unique_id"), parts.get("ds")) and options.layout is None
    if nixtla.is_overlooked(parts, options) or (
        unknown and future and options.forecaster is None and options.precedent is None
    ):
        told = [name for name in parts.names if name == "cutoff" or "-" in str(name)]
        columns = f", with the columns {_checks.listing(map(repr, told), 4)}" * bool(told)
        raise Refusal(
            f"{parts.title}: this looks like Nixtla's output{columns}: give "
            f"{option('layout', 'nixtla')}, or say what they are with {option('issued')}, "
            f"{option('experts')} or {option('ignore')}",
            {"layout": "nixtla", "delay": None, "every": None},
        )
    if (
        not len(parts)
        and parts.sheets[0].place.word
        and (options.precedent is None or outcomes is None)
    ):
        raise ValueError(
            f"{parts.title}: it has no rows below the header {_checks.listing(parts.names)}"
        )


def _no_target(parts: Parts, options: Options, roles: Roles) -> Refusal:
    advice = f"If the outcomes are elsewhere, give {option('outcomes')}"
    if None not in (parts.get("output_type"), parts.get("output_type_id")):
        advice += ". This is a hub's file: give wakeful hub its folder"
    problem = (
        f"{parts.title}, {option('target')}: "
        f"{_checks.unknown_column(options.outcome_name, parts.names)}"
    )
    return Refusal(f"{problem}. {advice}", _likely_target(parts, options, roles))


def _likely_target(parts: Parts, options: Options, roles: Roles) -> Remedy | None:
    free = [name for name in parts.names if name not in roles.taken and name not in parts.nameless][
        :200
    ]
    numbers = [name for name in free if (parts.share(name) or 0) > 0.5]
    texts = [
        name for name in free if name not in numbers and not parts.cells(name).dtype.is_nested()
    ]
    if options.target is not None:
        for name in texts if not long.names_a_forecaster(options) else []:
            if labels.matches([options.target], parts.codes(name).labels) != [-1]:
                return {"forecaster": name}
        close = get_close_matches(str(options.target), list(map(str, free)), n=1)
        return {"target": close[0]} if close else None
    models: list[Hashable] = parts.codes(roles.forecaster[0]).labels if roles.forecaster else []
    found = [name for name in [*numbers, *models] if columns.is_named(name, "target")]
    if len(found) != 1 and roles.time:
        # The outcome is the same in all the rows of a series and time.
        keys = pl.DataFrame(
            {
                str(n): parts.codes(x).codes
                for n, x in enumerate([*roles.time, *roles.series, *roles.by])
            }
        )
        if (count := keys.n_unique()) < len(keys):
            both = {
                name: keys.with_columns(value=parts.cells(name)).drop_nulls()
                for name in numbers
                if not parts.has_lists([name])
            }
            found = [
                name
                for name, rows in both.items()
                if rows.n_unique() <= count and rows["value"].n_unique() > 2
            ]
    return {"target": found[0]} if len(found) == 1 else None


def _refuse_one_value(parts: Parts, options: Options, roles: Roles) -> None:
    """Under a loss of several levels, a wide table's columns are told apart by their endings."""
    several = options.loss is not None and len(traits(options.loss).specs) > 1
    if several and not roles.parts and not roles.level and not parts.has_lists(roles.values):
        stem = getattr(bounds.bound_of(roles.values[0]), "stem", "")
        endings = [
            str(name).removeprefix(stem)
            for name in roles.values
            if str(name).startswith(stem) and getattr(bounds.bound_of(name), "stem", stem) == stem
        ]
        level = [name for name in roles.unnamed if columns.is_level(parts, name)]
        raise Refusal(
            "under this loss a forecast is several values; name their columns with "
            f"{option('value')}, or give {option('level')}",
            {"level": level[0]} if level else bounds.as_quantiles(endings, options.loss),
        )
