"""The role of every column: key, target, forecast, context, or left out."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from numbers import Integral

from wakeful import _checks
from wakeful._io.numbers import are_truths
from wakeful._tables import columns, overrides
from wakeful._tables.options import Names, Options
from wakeful._tables.parts import Parts
from wakeful._wording import Refusal, option

# As a series, where no column has this name, the hour of the day.
HOUR = "hour"
# The column in which Nixtla's libraries mark outcomes that are only placeholders.
MASK = "available_mask"
# A column in which this share of cells are numbers is used, so that its typos are reported.
_NUMBERS = 0.25
NOT_CHOSEN, IGNORED = "not chosen", "asked"


@dataclass(frozen=True)
class Roles:
    """Columns under the names that the table has for them."""

    by: Names
    issued: Names
    time: Names
    series: Names
    context: Names
    # Each of these holds one name or none.
    horizon: Names
    target: Names
    known: Names
    forecaster: Names
    level: Names
    mask: Names
    # Whether the hour of the day is a further part of the series.
    by_hour: bool
    # The columns of forecasts, and whether the user chose them.
    values: Names = ()
    chosen: bool = False
    # The experts of a wide table, and the names of a forecast's parts if it has several columns.
    experts: Names = ()
    parts: Names = ()
    left_out: dict[Hashable, str] = field(default_factory=dict)
    # The column of a planner's figures, if there is one.
    override: Names = ()

    @property
    def keys(self) -> list[Hashable]:
        return list(
            dict.fromkeys([*self.by, *self.issued, *self.horizon, *self.time, *self.series])
        )

    @property
    def shown(self) -> list[Hashable]:
        """The columns that describe a row of the result."""
        return list(dict.fromkeys([*self.keys, *self.context]))

    @property
    def taken(self) -> list[Hashable]:
        others = [*self.forecaster, *self.level, *self.mask, *self.override]
        return [*self.shown, *self.target, *self.known, *others]

    @property
    def unused(self) -> list[Hashable]:
        """The columns that the user has said nothing of, and that are no forecasts."""
        return [name for name, why in self.left_out.items() if why not in (IGNORED, "the target")]

    @property
    def unnamed(self) -> list[Hashable]:
        return [*self.unused, *([] if self.chosen else self.values)]


def key_roles(parts: Parts, options: Options, outcomes: Parts | None) -> Roles:
    """All but those of the forecasts. The target is absent if the table lacks it."""

    def one(role: str, name: Hashable) -> Names:
        if name is None:
            return []
        if len(found := parts.find([name], role)) > 1:
            raise ValueError(f"{option(role)} names one column, not {name!r}")
        return found

    series = parts.split(options.series)
    if by_hour := bool(options.time and HOUR in series and parts.get(HOUR) is None):
        series.remove(HOUR)
    known = options.known_column
    elsewhere = (
        outcomes is not None and outcomes.get(options.outcome_keys.get(known, known)) is not None
    )
    target = parts.get(options.outcome_name) if outcomes is None else None
    # A day's table with no outcomes need not date them.
    undated = options.before.experts and outcomes is None and target is None
    roles = Roles(
        parts.find(options.by, "by"),
        parts.find(options.issued, "issued"),
        parts.find(options.time, "time"),
        parts.find(series, "series"),
        parts.find(options.context, "context"),
        one("horizon", None if steps_in(options.horizon) is not None else options.horizon),
        [target] * (target is not None),
        one("known_after", None if elsewhere or undated else known),
        one("forecaster", options.forecaster),
        one("level", options.level),
        [MASK] * (MASK in parts.names and MASK not in parts.split(options.ignore)),
        by_hour,
        override=overrides.column_of(parts, options),
    )
    # A column can be part of both times, as a year is, and part of the time and the series.
    require_one_role(roles.taken)
    if roles.issued and roles.issued == roles.time:
        raise ValueError(f"column {roles.time[0]!r} is given two roles")
    return roles


def steps_in(horizon: Hashable) -> int | None:
    """The number of steps, if `horizon` is no column's name."""
    if isinstance(horizon, float) and horizon.is_integer():
        return int(horizon)
    counted = isinstance(horizon, str) and horizon.strip().removeprefix("-").isdecimal()
    return (
        int(str(horizon))
        if counted or (isinstance(horizon, Integral) and horizon is not True)
        else None
    )


def require_one_role(names: Iterable[Hashable]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise ValueError(f"column {name!r} is given two roles")
        seen.add(name)


def number_columns(
    parts: Parts, taken: Names, chosen: Names, ignored: Names, *, truths: bool = False
) -> tuple[list[Hashable], dict[Hashable, str]]:
    """The columns to use, and the reason for leaving out each of the others."""
    require_one_role([*dict.fromkeys(taken), *dict.fromkeys(chosen), *dict.fromkeys(ignored)])
    used, unwanted, left_out = {*taken, *chosen}, set(ignored), dict[Hashable, str]()
    for name in (name for name in parts.names if name not in used):
        if name in unwanted or chosen:
            left_out[name] = IGNORED if name in unwanted else NOT_CHOSEN
        elif name in parts.nameless:
            left_out[name] = "nameless"
        elif (share := parts.share(name)) is not None and share < _NUMBERS:
            left_out |= {} if truths and are_truths(parts.cells(name)) else {name: "not numbers"}
    names = list(chosen) or [
        name for name in parts.names if name not in used and name not in left_out
    ]
    return names, {
        n: why
        for n, why in left_out.items()
        if n not in parts.nameless or parts.share(n) is not None
    }


def with_values(
    parts: Parts, options: Options, roles: Roles, chosen: Names, ignored: Names
) -> Roles:
    """With the columns of forecasts: those chosen, or all that are numbers and nothing else."""
    before = options.before
    ignored = [
        *ignored,
        *(n for n in before.left_out if n in parts.names and n not in (*chosen, *roles.taken)),
    ]
    truths = any(
        are_truths(parts.cells(name).head(2000)) for name in roles.target if parts.share(name) == 0
    )
    values, left_out = number_columns(parts, roles.taken, chosen, ignored, truths=truths)
    known, shadows = set(before.experts), {parts.get(options.outcome_name): "the target"}
    shadows[parts.get(options.known_column)] = "the time of the outcome"
    tests = {"a horizon": columns.is_horizon, "a fold": columns.is_fold, "an id": columns.is_id}
    for name in [] if chosen else (name for name in values if name not in known):
        if why := shadows.get(name) or (
            columns.has_telling_name(name)
            and next((w for w, test in tests.items() if test(parts, name)), None)
        ):
            left_out[name] = why
    values = [name for name in values if name not in left_out]
    # Beside outcomes of its name, a column is the forecast if nothing else is.
    if not values and left_out.get(name := parts.get(options.outcome_name)) == "the target":
        values = [name]
        del left_out[name]
    return replace(roles, values=values, chosen=bool(chosen), left_out=left_out)


def no_forecasts(parts: Parts) -> Refusal:
    return Refusal(
        f"{parts.title}: there is no column of forecasts; it has {_checks.listing(parts.names)}"
    )
