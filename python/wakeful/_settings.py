"""The bases of schedules, rules and losses, and the one way to ask them what the core needs."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from wakeful import _checks, _core


class Schedule:
    # A schedule that is defined as a share means the same whichever option it is given to.
    _is_share = False

    def _spec(self) -> Any:
        raise NotImplementedError


Rate = float | Schedule | Sequence[float]


def rate_spec(rate: Rate | None) -> Any:
    """The core's `Schedule`, as JSON. None is 1 / t."""
    if rate is None or isinstance(rate, Schedule):
        return "InverseTime" if rate is None else rate._spec()
    return {"Sequence": rate} if isinstance(rate, Sequence) else {"Constant": rate}


class Rule:
    def _spec(self, experts: int) -> Any:
        raise NotImplementedError

    def _check(self, name: str, check: Callable[[str, Any], Any]) -> None:
        if (value := getattr(self, name)) is not None:
            object.__setattr__(self, name, check(name, value))


class Bayesian(Rule):
    """A rule of the thesis, which needs only losses."""

    eta: float | None

    def __post_init__(self) -> None:
        self._check("eta", _checks.positive)


def rule_spec(rule: Rule, experts: int) -> Any:
    """The core's `RuleSpec`, as JSON."""
    return rule._spec(experts)


def check_comparator(rounds: int, switches: int, distinct: int) -> None:
    _checks.count("rounds", rounds)
    _checks.count("switches", switches, 0, rounds - 1)
    _checks.count("distinct", distinct, 2 if switches else 1, switches + 1)


@dataclass(frozen=True)
class Abilities:
    """A row of the core's table of what each rule can do."""

    bayesian: bool
    shares_tasks: bool
    takes_sleepers: bool
    scores_itself: bool
    joins_levels: bool
    takes_any_size: bool
    extrapolates: bool
    square_loss_only: bool
    gradient: Literal["optional", "always", "never"]
    quadratic: bool
    can_fail: bool


def abilities(rule: Rule) -> Abilities:
    return Abilities(**json.loads(_core.Combiner.abilities(json.dumps(rule_spec(rule, 1)))))


@dataclass(frozen=True)
class Traits:
    """What the rest of the package needs to know of a loss."""

    # The core's `Loss` for each quantile level, or else one, as JSON.
    specs: list[Any]
    # What a summary calls the mean loss, and whether it shows its root or a multiple.
    measure: str
    rooted: bool = False
    scale: float = 1
    on_classes: bool = False
    # Forecasts are probabilities, and not on the outcome's scale.
    on_probabilities: bool = False
    # What the values of one forecast stand for, if the loss fixes that.
    parts: Sequence[float] | None = None
    mixability: float | None = None


class Loss:
    def _traits(self) -> Traits:
        raise NotImplementedError


def traits(loss: Loss) -> Traits:
    return loss._traits()
