"""The options that say how a table is read."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wakeful import _checks
from wakeful._io.dialect import Dialect
from wakeful._settings import Loss
from wakeful._time.periods import is_duration
from wakeful._time.stamps import ORDERS, Spelling, Stamps
from wakeful._wording import Refusal, option

Names = Sequence[Hashable]


@dataclass(frozen=True)
class Precedent:
    """What earlier tables of the same feed have shown."""

    # Neither is doubted again.
    experts: Names = ()
    left_out: Names = ()
    # Of the forecasts' times, and of those of the outcomes.
    spelling: Spelling = Spelling()
    outcome_spelling: Spelling = Spelling()
    times: Stamps | None = None
    # The weekday on which a round starts, from Monday; and whether stamps end their hours.
    week_start: int | None = None
    ending: bool = False
    nixtla: bool = False
    # What the parts of a forecast stand for: its classes, or the levels of this loss.
    classes: Names = ()
    loss: Loss | None = None
    # All those of a long table of which this is a piece.
    forecasters: Names = ()


@dataclass(frozen=True)
class Options:
    target: Hashable = None
    time: Names = ()
    issued: Names = ()
    # A column, or a number of steps.
    horizon: Hashable = None
    # A duration, or a column.
    known_after: Any = None
    every: Any = None
    series: Names = ()
    by: Names = ()
    context: Names = ()
    experts: Names | None = None
    ignore: Names = ()
    forecaster: Hashable = None
    value: Names = ()
    level: Hashable = None
    override: Hashable = None
    layout: str | None = None
    outcome_keys: Mapping[Hashable, Hashable] = field(default_factory=dict)
    date_order: str | None = None
    time_format: str | None = None
    dialect: Dialect = Dialect()
    # Of the model's options, those that bear on the reading. A loss is None unless it was given.
    loss: Loss | None = None
    delay: int = 0
    # Set for one table of many, a day's or a partition's, in which anything may be absent.
    precedent: Precedent | None = None

    def __post_init__(self) -> None:
        for role in ("target", "forecaster", "level", "horizon", "override"):
            if not isinstance(name := getattr(self, role), Hashable):
                raise ValueError(f"{role} must be the name of one column, not {name!r}")
        if not isinstance(self.known_after, Hashable):
            raise ValueError("known_after must be a duration, or the name of a column")
        if not isinstance(self.outcome_keys, Mapping):
            raise ValueError("outcome_keys must map the forecasts' columns to those of outcomes")
        if self.layout is not None:
            _checks.choice("layout", self.layout, ["nixtla", "across"])
        if self.date_order is not None:
            _checks.choice("date_order", self.date_order, ORDERS)
        if self.time_format is not None and "%" not in str(self.time_format):
            raise ValueError(f"time_format must be like '%y|%m|%d', not {self.time_format!r}")
        for one, other in [("issued", "horizon"), ("date_order", "time_format")]:
            if all(getattr(self, name) not in (None, (), []) for name in (one, other)):
                raise Refusal(f"give {option(one)} or {option(other)}, not both", {other: None})

    @property
    def outcome_name(self) -> Hashable:
        return "y" if self.target is None else self.target

    @property
    def has_issues(self) -> bool:
        return bool(self.issued) or self.horizon is not None

    @property
    def known_column(self) -> Hashable:
        return None if is_duration(self.known_after) else self.known_after

    @property
    def before(self) -> Precedent:
        return self.precedent or Precedent()
