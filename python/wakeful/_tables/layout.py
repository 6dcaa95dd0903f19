"""The options that say which column is what, and the columns that they come to."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from wakeful import _checks
from wakeful._inputs.times import is_duration
from wakeful._tables.source import Source, found_in

# As a series, where no column has this name, the hour of the day.
HOUR = "hour"
# A column in which this share of cells are numbers is used, so that its typos are reported.
_NUMBERS = 0.25


@dataclass(frozen=True)
class Layout:
    target: Hashable
    time: Sequence[Hashable] = ()
    issued: Sequence[Hashable] = ()
    # A duration, or a column.
    known_after: Any = None
    every: Any = None
    series: Sequence[Hashable] = ()
    by: Sequence[Hashable] = ()
    experts: Sequence[Hashable] | None = None
    ignore: Sequence[Hashable] = ()
    forecaster: Hashable = None
    value: Sequence[Hashable] = ()
    level: Hashable = None
    # A library whose way of writing tables is meant.
    layout: str | None = None
    # The table is part of a larger one, so a long one may lack some of `experts`.
    partial: bool = False
    # It is one day's table of many, and a forecaster that is named may be away.
    daily: bool = False

    @property
    def long(self) -> bool:
        return self.forecaster is not None or self.level is not None


@dataclass(frozen=True)
class Roles:
    """A layout's columns, under the names that the source has for them."""

    by: list[Any]
    issued: list[Any]
    time: list[Any]
    series: list[Any]
    # Each of these four holds one name or none.
    target: list[Any]
    known: list[Any]
    forecaster: list[Any]
    level: list[Any]
    # Whether the hour of the day is a further part of the series.
    by_hour: bool
    values: list[Any] = field(default_factory=list)
    # The experts of a wide table, and the names of a forecast's parts if it has several columns.
    experts: list[Any] = field(default_factory=list)
    parts: list[Any] = field(default_factory=list)
    left_out: dict[Any, str] = field(default_factory=dict)

    @property
    def keys(self) -> list[Any]:
        return list(dict.fromkeys([*self.by, *self.issued, *self.time, *self.series]))

    @property
    def taken(self) -> list[Any]:
        return [*self.keys, *self.target, *self.known, *self.forecaster, *self.level]


def resolve(source: Source, layout: Layout, outcomes: Source | None) -> Roles:
    def one(option: str) -> list[Any]:
        name = getattr(layout, option)
        return [] if name is None else [source.find(name, option)]

    _require_companions(layout, outcomes is not None)
    series = list(layout.series)
    if by_hour := bool(layout.time and HOUR in series and found_in(source, [HOUR]) == [None]):
        series.remove(HOUR)
    column = layout.known_after is not None and not is_duration(layout.known_after)
    elsewhere = column and outcomes is not None and found_in(outcomes, [layout.known_after])[0]
    roles = Roles(
        source.find_all(layout.by, "by"),
        source.find_all(layout.issued, "issued"),
        source.find_all(layout.time, "time"),
        source.find_all(series, "series"),
        [_target(source, layout.target)] if outcomes is None else [],
        one("known_after") if column and not elsewhere else [],
        one("forecaster"),
        one("level"),
        by_hour,
    )
    # A column can be part of both times, as a year is, and part of the time and the series.
    _require_one_role(roles.taken)
    if roles.issued and roles.issued == roles.time:
        raise ValueError(f"column {roles.time[0]!r} is given two roles")
    # What comes from the outcomes' table is no forecast here. A wide table's column of the target's
    # name may be one all the same, which only its values can tell.
    shadows = [layout.known_after, *([layout.target] if layout.long else [])]
    shadowed = [] if outcomes is None else found_in(source, shadows)
    chosen = found_in(source, layout.value)
    taken = [*roles.taken, *(name for name in shadowed if name is not None and name not in chosen)]
    choose = _wide_columns if layout.forecaster is None else _long_columns
    return Roles(**vars(roles) | choose(source, layout, taken))


def _require_companions(layout: Layout, outcomes: bool) -> None:
    timed = {"every": layout.every, "issued": layout.issued or None, "outcomes": outcomes or None}
    for option, given in (timed | {"forecaster": layout.forecaster, "level": layout.level}).items():
        if given is not None and not layout.time:
            raise ValueError(f"{option}= needs time=")
    require_clock(bool(layout.issued), layout.known_after, layout.every)


def require_clock(issued: bool, known_after: Any, every: Any) -> None:
    if known_after is not None and not issued:
        raise ValueError("known_after= needs issued=; without issue times, give delay=")
    if every is not None and issued:
        raise ValueError("with issued=, an issue's rows are forecast together: leave out every=")


def _require_one_role(names: Sequence[Any]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise ValueError(f"column {name!r} is given two roles")
        seen.add(name)


def _target(source: Source, name: Hashable) -> Any:
    try:
        return source.find(name, "target")
    except ValueError as error:
        raise ValueError(f"{error}. If the outcomes are elsewhere, give outcomes=") from None


def number_columns(
    source: Source, taken: Sequence[Any], chosen: Sequence[Any], ignored: Sequence[Any], option: str
) -> tuple[list[Any], dict[Any, str]]:
    """The columns to use, and the reason for leaving out each of the others."""
    names, unwanted = source.find_all(chosen, option), source.find_all(ignored, "ignore")
    _require_one_role([*dict.fromkeys(taken), *dict.fromkeys(names), *dict.fromkeys(unwanted)])
    used, left_out = {*taken, *names}, {}
    for name in (name for name in source.names if name not in used):
        if names or name in unwanted:
            left_out[name] = "not chosen"
        elif name in source.nameless:
            left_out[name] = "empty" if source.number_share(name) is None else "nameless"
        elif (share := source.number_share(name)) is not None and share < _NUMBERS:
            left_out[name] = "not numbers"
    names = names or [name for name in source.names if name not in used and name not in left_out]
    return names, {name: reason for name, reason in left_out.items() if reason != "empty"}


def _wide_columns(source: Source, layout: Layout, taken: list[Any]) -> dict[str, Any]:
    if layout.level is not None and layout.value:
        raise ValueError("with level= and value=, give forecaster= too: the column that names each")
    endings = [str(ending) for ending, _ in source.match(layout.value, [])]
    chosen, stems = layout.experts or [], []
    if endings:
        stems = [stem for stem, _ in source.match(chosen, [])] or [
            name[: -len(endings[0])]
            for name in source.names
            if str(name).lower().endswith(endings[0].lower()) and name not in taken
            if all(name[: -len(endings[0])] + end in source.names for end in endings[1:2])
        ]
        if not stems or "" in stems:
            raise ValueError(
                f"{source.title}: no columns end in {_checks.listing(endings)}. "
                "If a column names the forecaster, give forecaster="
            )
        chosen = [source.find(f"{stem}{end}", "value") for stem in stems for end in endings]
    values, left_out = number_columns(source, taken, chosen, layout.ignore, "experts")
    if not values or (layout.experts is not None and not layout.experts):
        names = _checks.listing(source.names)
        raise ValueError(f"{source.title}: there is no column of forecasts; it has {names}")
    return {"values": values, "experts": stems or values, "parts": endings, "left_out": left_out}


def _long_columns(source: Source, layout: Layout, taken: list[Any]) -> dict[str, Any]:
    values, left_out = number_columns(source, taken, layout.value, (), "value")
    if len(values) != 1 and (not layout.value or layout.level is not None):
        raise ValueError(
            f"{source.title}: give value=, the one column of forecasts; those with numbers are "
            + (_checks.listing(values) or "none")
        )
    return {"values": values, "parts": values, "left_out": left_out}
