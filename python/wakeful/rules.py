"""Ways of weighting experts: immutable settings for `Learner` and `Combiner`.

A rate (`alpha`, `share`) is a number, a schedule from `wakeful.schedules`, or a sequence whose
first item is the rate into round 2. `eta=None` means 1 in a `Learner`. In a `Combiner` it means
the loss's mixability constant where there is one, and otherwise a rate scaled to the data.
"""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from wakeful import _checks, _settings
from wakeful._inputs.arrays import as_vector
from wakeful._saving.codec import savable
from wakeful._settings import Bayesian as _Bayesian
from wakeful._settings import Rate as _Rate
from wakeful._settings import Rule as _Rule

__all__ = [
    "BOA",
    "OGD",
    "AggregatingAlgorithm",
    "Auto",
    "Circadian",
    "FixedShare",
    "MLewa",
    "MLpol",
    "MLprod",
    "MixPastPosteriors",
    "Multitask",
    "Ridge",
]

_SCHEMES = ("start", "uniform", "decaying", "blocks", "geometric")


def _checked_rate(name: str, rate: Any) -> _Rate:
    if isinstance(rate, _settings.Schedule):
        return rate
    if isinstance(rate, numbers.Number | str) or not hasattr(rate, "__len__"):
        return _checks.probability(name, rate)
    rates = as_vector(rate, name).tolist()
    return tuple(_checks.probability(f"{name}[{index}]", x) for index, x in enumerate(rates))


@savable
@dataclass(frozen=True)
class AggregatingAlgorithm(_Bayesian):
    """Bayes, also known as EWA and Hedge (3.1). With sleepers it is Algorithm 7."""

    eta: float | None = None

    def _spec(self, experts: int) -> Any:
        return {"Markov": "Bayes"}


@savable
@dataclass(frozen=True)
class FixedShare(_Bayesian):
    """Follows a best expert that changes (3.6).

    Give `alpha`, the chance of moving to a different expert, or `share`, the part of the weight
    that is spread evenly: share = alpha * M / (M - 1). With neither, alpha is 1 / t.
    """

    alpha: _Rate | None = None
    share: _Rate | None = None
    eta: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alpha is not None and self.share is not None:
            raise ValueError("give alpha or share, not both: share = alpha * M / (M - 1)")
        self._check("alpha", _checked_rate)
        self._check("share", _checked_rate)

    def _spec(self, experts: int) -> Any:
        rate = self.alpha if self.share is None else self.share
        to_others = self.share is None and not getattr(rate, "_is_share", False)
        if to_others and experts > 1 and isinstance(rate, float | tuple):
            largest = max(rate, default=0.0) if isinstance(rate, tuple) else rate
            if largest > (experts - 1) / experts + 1e-12:
                raise ValueError(
                    f"with {experts} experts alpha can be at most (M - 1) / M = "
                    f"{(experts - 1) / experts:.4g}, not {largest}"
                )
        return {
            "Markov": {"FixedShare": {"rate": _settings.rate_spec(rate), "to_others": to_others}}
        }


@savable
@dataclass(frozen=True)
class MixPastPosteriors(_Bayesian):
    """Remembers experts that were good before (3.7).

    Each round, the part `share` of the weight (by default 1 / t) goes back to past posteriors:

    - "start": to the prior;
    - "uniform": to all alike;
    - "geometric": to each `1 - theta` times as much as to the next;
    - "decaying": in proportion to age ** -power, which keeps every posterior;
    - "blocks": nearly the same, keeping O(log t) of them;
    - a function of t that gives the weights of posteriors 0 to t - 1, in place of `share`.
    """

    share: _Rate | None = None
    scheme: str | Callable[[int], Sequence[float]] = "uniform"
    theta: float | None = None
    power: float = 1
    eta: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("share", _checked_rate)
        self._check("theta", _checks.probability)
        object.__setattr__(self, "power", _checks.not_negative("power", self.power))
        if not callable(self.scheme):
            _checks.choice("scheme", self.scheme, _SCHEMES)
        elif self.share is not None:
            raise ValueError("a scheme that is a function gives all the weights: leave out share")
        if (self.scheme == "geometric") != (self.theta is not None):
            raise ValueError("theta goes with scheme='geometric': give both or neither")
        if self.power != 1 and self.scheme not in ("decaying", "blocks"):
            raise ValueError("power applies only to the schemes 'decaying' and 'blocks'")

    @classmethod
    def tuned(cls, rounds: int, switches: int, distinct: int, *, eta: float | None = None) -> Self:
        """Robinson and Herbster's tuning for `switches` switches among `distinct` experts."""
        _settings.check_comparator(rounds, switches, distinct)
        theta = (switches - distinct + 1) / max((distinct - 1) * (rounds - 2), 1)
        return cls(switches / max(rounds - 1, 1), "geometric", theta, eta=eta)

    def _spec(self, experts: int) -> Any:
        rate = _settings.rate_spec(self.share)
        if callable(self.scheme):
            return {"PastPosteriors": "Given"}
        if self.scheme == "uniform":
            return {"Markov": {"UniformPast": {"rate": rate}}}
        if self.scheme in ("start", "geometric"):
            return {"Markov": {"GeometricPast": {"rate": rate, "theta": self.theta or 0.0}}}
        decaying = {"rate": rate, "power": self.power, "blocks": self.scheme == "blocks"}
        return {"PastPosteriors": {"Decaying": decaying}}


@savable
@dataclass(frozen=True)
class Circadian(_Bayesian):
    """Specialists that sleep and wake by a Markov chain (Algorithm 9).

    `awake` is the chance of starting awake, and `to_sleep` and `to_wake` are the chances of
    changing in a round. With none of them the rates fall with time and need no tuning.
    """

    awake: float | None = None
    to_sleep: float | None = None
    to_wake: float | None = None
    eta: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("awake", "to_sleep", "to_wake"):
            self._check(name, _checks.probability)
        if [self.awake, self.to_sleep, self.to_wake].count(None) not in (0, 3):
            raise ValueError("give all of awake, to_sleep and to_wake, or none")
        if self.awake == 0 or (self.to_sleep == 1 and (self.to_wake == 0 or self.awake == 1)):
            raise ValueError(f"{self} has a round in which no specialist is awake")

    @classmethod
    def tuned(cls, rounds: int, switches: int, distinct: int, *, eta: float | None = None) -> Self:
        """Theorem 28's tuning for `switches` switches among `distinct` experts."""
        _settings.check_comparator(rounds, switches, distinct)
        to_sleep = switches / max(rounds - 1, 1)
        return cls(1 / distinct, to_sleep, to_sleep / max(distinct - 1, 1), eta)

    def _spec(self, experts: int) -> Any:
        rates = {"awake": self.awake, "to_sleep": self.to_sleep, "to_wake": self.to_wake}
        return {"Markov": "VaryingCircadian" if self.awake is None else {"Circadian": rates}}


@savable
@dataclass(frozen=True)
class Multitask(_Bayesian):
    """Learns many tasks that share a few good experts (Algorithm 10).

    `sigma` is the prior chance that a good expert serves a given task: 1 pools all tasks, and a
    tiny value keeps them apart. "auto" mixes over 1, 1/2, ..., 1/128, and "unbounded" lowers it
    with each new task.
    """

    sigma: float | str = "auto"
    eta: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sigma not in ("auto", "unbounded"):
            wanted = "'auto', 'unbounded' or a number above 0 and at most 1"
            sigma = _checks.number("sigma", self.sigma, lambda x: 0 < x <= 1, wanted)
            object.__setattr__(self, "sigma", sigma)

    def _spec(self, experts: int) -> Any:
        if self.sigma == "auto":
            return "MultitaskMixture"
        return {"Multitask": "Unbounded" if self.sigma == "unbounded" else {"Fixed": self.sigma}}


@savable
@dataclass(frozen=True)
class MLpol(_Rule):
    """Polynomial weights with a rate for each expert: the default of R's opera."""

    def _spec(self, experts: int) -> Any:
        return "MLpol"


@savable
@dataclass(frozen=True)
class MLprod(_Rule):
    """Multiplicative weights with a rate for each expert (Gaillard, Stoltz and van Erven)."""

    def _spec(self, experts: int) -> Any:
        return "MLprod"


@savable
@dataclass(frozen=True)
class MLewa(_Rule):
    """Exponential weights with a rate for each expert, as in R's opera."""

    def _spec(self, experts: int) -> Any:
        return "MLewa"


@savable
@dataclass(frozen=True)
class BOA(_Rule):
    """Bernstein Online Aggregation."""

    def _spec(self, experts: int) -> Any:
        return "Boa"


@savable
@dataclass(frozen=True)
class OGD(_Rule):
    """Online gradient descent on the simplex. It takes no sleepers."""

    def _spec(self, experts: int) -> Any:
        return "Ogd"


@savable
@dataclass(frozen=True)
class Ridge(_Rule):
    """Ridge regression on the forecasts, shrunk to the prior. Square loss, and no sleepers.

    `penalty` is in the squared units of the data. Each round multiplies the weight of all earlier
    rounds by `forgetting`. The weights can be negative and need not sum to 1.
    """

    penalty: float = 1.0
    forgetting: float = 1.0

    def __post_init__(self) -> None:
        wanted = "a number above 0 and at most 1"
        forgetting = _checks.number("forgetting", self.forgetting, lambda x: 0 < x <= 1, wanted)
        object.__setattr__(self, "forgetting", forgetting)
        object.__setattr__(self, "penalty", _checks.positive("penalty", self.penalty))

    def _spec(self, experts: int) -> Any:
        return {"Ridge": {"penalty": self.penalty, "forgetting": self.forgetting}}


@savable
@dataclass(frozen=True)
class Auto(_Rule):
    """The default: a bank of learners and a bias correction, guarded by the plain average.

    It has nothing to tune, and neither units nor the order of the columns matter to it. It may
    improve between releases; the named rules never change.
    """

    def _spec(self, experts: int) -> Any:
        return {"Auto": {}}
