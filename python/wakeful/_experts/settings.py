"""A combiner's options, checked, and what they ask of the core."""

import json
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from wakeful import _checks, rules
from wakeful._inputs.arrays import as_masses
from wakeful._inputs.labels import plain
from wakeful._settings import Bayesian, Loss, Rule, abilities, rule_spec, traits
from wakeful._wording import option
from wakeful.losses import Square, _resolved

Limits = tuple[float | None, float | None]


@dataclass(frozen=True)
class Settings:
    rule: Rule
    loss: Loss
    gradient: bool | None
    interval: float | None
    delay: int
    prior: list[float] | dict[Hashable, float] | None
    quantiles: tuple[float, ...] | None
    limits: Limits | None

    @classmethod
    def checked(
        cls,
        rule: Any = None,
        loss: Any = "square",
        gradient: Any = None,
        interval: Any = None,
        delay: Any = 0,
        prior: Any = None,
        quantiles: Any = None,
        limits: Any = None,
    ) -> "Settings":
        if hasattr(prior, "items"):
            masses = as_masses([mass for _, mass in prior.items()], "the prior").tolist()
            prior = dict(zip((plain(name) for name, _ in prior.items()), masses, strict=True))
        elif prior is not None:
            prior = as_masses(prior, "the prior").tolist()
        return cls(
            rules.Auto() if rule is None else rule,
            _resolved(loss),
            None if gradient is None else _checks.flag("gradient", gradient),
            None if interval is None else _checks.level("interval", interval),
            _checks.count("delay", delay, 0),
            prior,
            None if quantiles is None else _levels(quantiles),
            None if limits is None else _limits(limits),
        )

    def __post_init__(self) -> None:
        rule, loss, name = self.rule, self.loss, type(self.rule).__name__
        if not isinstance(rule, Rule):
            raise ValueError(f"rule must be like wakeful.rules.FixedShare(), not {rule!r}")
        can, form = abilities(rule), traits(loss)
        if self.gradient is False and can.gradient == "always":
            raise ValueError(f"{name} always uses gradients: leave out {option('gradient', False)}")
        if can.square_loss_only and not isinstance(loss, Square):
            raise ValueError(f"{name} is for square loss, not {loss}")
        if self.gradient and can.gradient == "never":
            raise ValueError(f"{name} has no gradient trick: leave out {option('gradient', True)}")
        for asked in ("interval", "quantiles"):
            if getattr(self, asked) is not None and (form.on_classes or form.parts is not None):
                raise ValueError(f"{asked} is for point forecasts, not those of {loss}")
        if self.limits is not None and form.on_probabilities:
            raise ValueError(
                f"limits are for values and quantiles, not the probabilities of {loss}"
            )

    @property
    def mixing_rate(self) -> float | None:
        """The rate at which the substitution function is played, or None for a weighted mean."""
        most = traits(self.loss).mixability
        if not isinstance(self.rule, Bayesian) or most is None or self.gradient:
            return None
        eta = self.rule.eta or most
        return eta if eta <= most * (1 + 1e-12) else None

    @property
    def calibrated(self) -> int:
        """The number of interval ends and quantiles that go with a forecast."""
        return 2 * (self.interval is not None) + len(self.quantiles or ())

    def spec(self, experts: int) -> str:
        """The core's `Settings`."""
        update: Mapping[str, Any] = {"Substitute": {"eta": self.mixing_rate}}
        if self.mixing_rate is None:
            eta = getattr(self.rule, "eta", None)
            update = {"Mean": {"eta": eta, "gradient": self.gradient is not False}}
        spec = {"rule": rule_spec(self.rule, experts), "losses": traits(self.loss).specs}
        spec |= {"update": update, "interval": self.interval, "quantiles": self.quantiles or []}
        return json.dumps(spec | {"limits": self.limits, "delay": self.delay})


def _levels(quantiles: Any) -> tuple[float, ...]:
    given = np.atleast_1d(np.array(quantiles, object)).tolist()
    levels = tuple(_checks.level("each of quantiles", level) for level in given)
    if not levels or list(levels) != sorted(set(levels)):
        raise ValueError(f"quantiles must be increasing levels, not {quantiles!r}")
    return levels


def _limits(limits: Any) -> Limits:
    wanted = f"limits must be a lowest and a highest value, of which one may be absent: {limits!r}"
    if np.shape(np.array(limits, object)) != (2,):
        raise ValueError(wanted)
    low, high = (
        None if end in (None, far) else _checks.number("a limit", end, math.isfinite, "a number")
        for end, far in zip(limits, (-math.inf, math.inf), strict=True)
    )
    if low is not None and high is not None and low > high:
        raise ValueError(wanted)
    return low, high
