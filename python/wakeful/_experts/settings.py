"""A combiner's options, checked, and what they ask of the core."""

import json
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from wakeful import _checks, losses, rules
from wakeful._inputs.arrays import as_masses
from wakeful._inputs.labels import plain


@dataclass(frozen=True)
class Settings:
    rule: rules._Rule
    loss: losses._Loss
    gradient: bool | None
    interval: float | None
    delay: int
    prior: list[float] | dict[Hashable, float] | None

    @classmethod
    def checked(
        cls, rule: Any, loss: Any, gradient: Any, interval: Any, delay: Any, prior: Any
    ) -> "Settings":
        if hasattr(prior, "items"):
            masses = as_masses([mass for _, mass in prior.items()], "the prior").tolist()
            prior = dict(zip((plain(name) for name, _ in prior.items()), masses, strict=True))
        elif prior is not None:
            prior = as_masses(prior, "the prior").tolist()
        return cls(
            rules.Auto() if rule is None else rule,
            losses._resolved(loss),
            None if gradient is None else _checks.flag("gradient", gradient),
            None if interval is None else _checks.level("interval", interval),
            _checks.count("delay", delay, 0),
            prior,
        )

    def __post_init__(self) -> None:
        rule, loss, name = self.rule, self.loss, type(self.rule).__name__
        if not isinstance(rule, rules._Rule):
            raise ValueError(f"rule must be like wakeful.rules.FixedShare(), not {rule!r}")
        if self.gradient is False and isinstance(rule, rules.Auto | rules.OGD):
            raise ValueError(f"{name} always uses gradients: leave out gradient=False")
        if isinstance(rule, rules.Ridge) and not isinstance(loss, losses.Square):
            raise ValueError(f"Ridge is for square loss, not {loss}")
        if isinstance(rule, rules.Ridge) and self.gradient:
            raise ValueError("Ridge has no gradient trick: leave out gradient=True")
        if self.interval is not None and (loss._on_classes or loss._parts() is not None):
            raise ValueError(f"interval is for point forecasts, not those of {loss}")

    @property
    def mixing_rate(self) -> float | None:
        """The rate at which the substitution function is played, or None for a weighted mean."""
        most = self.loss._mixability()
        if not isinstance(self.rule, rules._Bayesian) or most is None or self.gradient:
            return None
        eta = self.rule.eta or most
        return eta if eta <= most * (1 + 1e-12) else None

    def spec(self, experts: int) -> str:
        """The core's `Settings`."""
        update: Mapping[str, Any] = {"Substitute": {"eta": self.mixing_rate}}
        if self.mixing_rate is None:
            eta = getattr(self.rule, "eta", None)
            update = {"Mean": {"eta": eta, "gradient": self.gradient is not False}}
        spec = {"rule": self.rule._spec(experts), "losses": self.loss._specs(), "update": update}
        return json.dumps(spec | {"interval": self.interval, "delay": self.delay})
