"""Regret bounds, in the units of the losses.

Each takes the rule, and divides by its `eta` if it has one. For a `Combiner` that plays a mixable
loss with `eta=None`, divide by the loss's mixability constant. Rounds count from 1. With sleepers
every bound holds for the regret over the rounds in which the comparator's expert is awake.
"""

import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from wakeful import _checks, _core, rules
from wakeful._inputs.arrays import Floats, as_masses, as_vector
from wakeful._settings import check_comparator, rate_spec, rule_spec

__all__ = [
    "aggregating",
    "fixed_share_for",
    "interval",
    "is_realisable",
    "multitask",
    "tracking",
]

_Guarantee = Callable[[int, int], float]


def aggregating(prior: int | Any, comparator: int | Any = None, *, eta: float = 1.0) -> float:
    """The Aggregating Algorithm's regret (Theorems 11 to 13).

    `prior` is the prior, or the number of experts for a uniform one. `comparator` is an expert,
    or a distribution over experts; without it the bound holds for every expert.

    >>> round(aggregating(4), 4), round(aggregating([0.9, 0.1], 0), 4)
    (1.3863, 0.1054)
    """
    uniform = np.ndim(prior) == 0
    masses = _distribution("prior", np.ones(_checks.count("prior", prior)) if uniform else prior)
    if comparator is None:
        cost = _cost(masses.min())
    elif np.ndim(comparator) == 0:
        cost = _cost(masses[_checks.count("comparator", comparator, 0, len(masses) - 1)])
    else:
        shares = _distribution("comparator", comparator, len(masses))
        cost = sum(_cost(p, u) - _cost(u, u) for p, u in zip(masses, shares, strict=True))
    return cost / _checks.positive("eta", eta)


def interval(rule: rules.FixedShare, n_experts: int, first: int, last: int | None) -> float:
    """Fixed Share's worst regret on rounds `first` to `last`, from a uniform prior (Theorem 17).

    It is exact, so it gives Corollaries 18 and 19 and is at most (3.10). `last=None` is the limit
    over all later rounds, which is finite for `schedules.Power` (3.11).

    >>> round(interval(rules.FixedShare(), 11, 50, 100), 4)  # ln 10 + ln 100
    6.9078
    """
    if not isinstance(rule, rules.FixedShare):
        raise ValueError(f"Theorem 17 is about FixedShare, not {rule!r}")
    _checks.count("first", first)
    if _checks.count("n_experts", n_experts) == 1:
        return 0.0
    if last is None:
        return _endless_interval(rule, n_experts, first)
    alphas = _alphas(rule, n_experts, max(first, 2), _checks.count("last", last, first))
    if first == 1:
        alphas = np.r_[1 - 1 / n_experts, alphas]
    cost = _cost(alphas[0] / (n_experts - 1)) + float(_stay_costs(alphas[1:]).sum())
    return cost / (rule.eta or 1)


def _endless_interval(rule: rules.FixedShare, n_experts: int, first: int) -> float:
    from scipy.special import zeta

    spec = rule_spec(rule, n_experts)["Markov"]["FixedShare"]
    if not isinstance(spec["rate"], dict) or "Power" not in spec["rate"]:
        return (
            interval(rule, n_experts, first, first) if 0 in (rule.alpha, rule.share) else math.inf
        )
    scale = 1 if spec["to_others"] else 1 - 1 / n_experts
    powers = np.arange(1, 60)
    tail = scale**powers * zeta(powers * (1 + spec["rate"]["Power"]), first + 1) / powers
    return interval(rule, n_experts, first, first) + float(tail.sum()) / (rule.eta or 1)


def tracking(
    rule: Any, n_experts: int, rounds: int, switches: int = 0, distinct: int | None = None
) -> float:
    """Regret against any sequence with exactly `switches` switches among `distinct` experts.

    It covers `AggregatingAlgorithm`, `FixedShare`, every scheme of `MixPastPosteriors` and
    `Circadian`, from a uniform prior. By default every switch brings a new expert.

    >>> tuned = rules.Circadian.tuned(rounds=1000, switches=9, distinct=3)
    >>> round(tracking(tuned, 200, 1000, switches=9, distinct=3), 1)  # Theorem 28
    123.5
    """
    experts = _checks.count("n_experts", n_experts)
    distinct = (
        min(_checks.count("switches", switches, 0) + 1, experts) if distinct is None else distinct
    )
    check_comparator(rounds, switches, _checks.count("distinct", distinct, 1, experts))
    if isinstance(rule, rules.AggregatingAlgorithm):
        cost = math.inf if switches else math.log(experts)
    elif isinstance(rule, rules.FixedShare):
        alphas = _alphas(rule, experts, 2, rounds) * (experts > 1)
        moves = _costs(alphas / max(experts - 1, 1))
        cost = math.log(experts) + _worst_path(_stay_costs(alphas), moves, switches)
    elif isinstance(rule, rules.MixPastPosteriors):
        cost = _past_posteriors(rule, experts, rounds, switches, distinct)
    elif isinstance(rule, rules.Circadian):
        cost = distinct * math.log(experts / distinct) + _circadian(
            rule, rounds, switches, distinct
        )
    else:
        raise ValueError(f"{rule!r} has no tracking bound")
    return cost / (rule.eta or 1)


def _past_posteriors(
    rule: rules.MixPastPosteriors, experts: int, rounds: int, switches: int, distinct: int
) -> float:
    entry = distinct * math.log(experts)
    if callable(rule.scheme):
        schemes = [as_vector(rule.scheme(t), f"scheme({t})", t) for t in range(2, rounds + 1)]
        stays = _costs(np.array([gamma[-1] for gamma in schemes]))
        return entry + _worst_path(
            stays, _costs(np.array([g[:-1].min() for g in schemes])), switches
        )
    shares = _core.schedule_rates(json.dumps(rate_spec(rule.share)), 2, rounds)
    path = _worst_path(_stay_costs(shares), _costs(shares), switches)
    if switches == 0:
        return entry + path
    if rule.scheme == "start" or rule.theta == 0:
        return (switches + 1) * math.log(experts) + path
    if rule.scheme == "uniform":
        return entry + path + switches * math.log(rounds - 1)
    if rule.theta is not None:
        returns = switches - distinct + 1
        waits = (distinct - 1) * (rounds - 2) - returns
        return entry + path + _cost(rule.theta, returns) + _cost(1 - rule.theta, waits)
    mean_age = (rounds - 1) * (distinct - 1) / switches * (2 if rule.scheme == "blocks" else 1)
    total = float((np.arange(1.0, rounds) ** -rule.power).sum())
    return entry + path + switches * (rule.power * math.log(mean_age) + math.log(total))


def _circadian(rule: rules.Circadian, rounds: int, switches: int, distinct: int) -> float:
    if rule.awake is None or rule.to_sleep is None or rule.to_wake is None:
        per_switch = 2 * math.log(rounds) + 4 * math.log(math.log(rounds + 1))
        return 2 * distinct + switches * per_switch
    return (
        _cost(rule.awake)
        + _cost(1 - rule.awake, distinct - 1)
        + _cost(rule.to_sleep * rule.to_wake, switches)
        + _cost(1 - rule.to_sleep, rounds - 1 - switches)
        + _cost(1 - rule.to_wake, (distinct - 1) * (rounds - 1) - switches)
    )


def multitask(rule: rules.Multitask, n_experts: int, tasks: int, distinct: int = 1) -> float:
    """Regret against any allocation of exactly `distinct` experts to `tasks` tasks (Theorem 30)."""
    if not isinstance(rule, rules.Multitask):
        raise ValueError(f"Theorem 30 is about Multitask, not {rule!r}")
    most = min(_checks.count("n_experts", n_experts), _checks.count("tasks", tasks))
    _checks.count("distinct", distinct, 1, most)

    def per_task(sigma: float) -> float:
        return _cost(sigma) + _cost(1 - sigma, distinct - 1)

    if rule.sigma == "auto":
        copies = range(_core.MIXTURE_COPIES)
        cost = math.log(len(copies)) + tasks * min(per_task(0.5**copy) for copy in copies)
    elif rule.sigma == "unbounded":
        cost = sum(map(per_task, _core.summable_rates(tasks).tolist()))
    else:
        cost = tasks * per_task(float(rule.sigma))
    return (distinct * math.log(n_experts / distinct) + cost) / (rule.eta or 1)


def is_realisable(guarantee: _Guarantee, n_experts: int, rounds: int) -> bool:
    """Whether some algorithm has regret at most `guarantee(first, last)` on every interval.

    That is so when a guarantee at least as strong satisfies (3.12) (Corollary 23).
    """
    return _least_rates(guarantee, n_experts, rounds) is not None


def fixed_share_for(guarantee: _Guarantee, n_experts: int, rounds: int) -> rules.FixedShare:
    """The Fixed Share with regret at most `guarantee(first, last)` on every interval (Theorem 22).

    >>> rule = fixed_share_for(lambda first, last: math.log(4 * last), n_experts=4, rounds=3)
    >>> [round(alpha, 3) for alpha in rule.alpha]
    [0.375, 0.25]
    """
    alphas = _least_rates(guarantee, n_experts, rounds)
    if alphas is None:
        raise ValueError("no algorithm can give this guarantee: it breaks (3.12)")
    return rules.FixedShare(alpha=alphas)


def _least_rates(guarantee: _Guarantee, n_experts: int, rounds: int) -> list[float] | None:
    """Works back from the last round: a smaller rate only helps intervals that start earlier."""
    others = _checks.count("n_experts", n_experts, 2) - 1
    alphas = np.zeros(_checks.count("rounds", rounds) + 1)
    for first in range(rounds, 0, -1):
        wished = as_vector([guarantee(first, t) for t in range(first, rounds + 1)], "the guarantee")
        if np.isnan(wished).any():
            raise ValueError(f"the guarantee is NaN on an interval that starts at {first}")
        room = float((wished - np.r_[0, _stay_costs(alphas[first + 1 :]).cumsum()]).min())
        if room < math.log(n_experts) - 1e-9:
            return None
        alphas[first] = others * min(math.exp(-room), 1 / n_experts)
    return alphas[2:].tolist()  # type: ignore[no-any-return]


def _alphas(rule: rules.FixedShare, experts: int, first: int, last: int) -> Floats:
    spec = rule_spec(rule, experts)["Markov"]["FixedShare"]
    rates, cap = _core.schedule_rates(json.dumps(spec["rate"]), first, last), 1 - 1 / experts
    return np.minimum(rates, cap) if spec["to_others"] else rates * cap


def _distribution(name: str, masses: Any, length: int | None = None) -> Floats:
    vector = as_masses(masses, f"the {name}", length)
    return vector / vector.sum()  # type: ignore[no-any-return]


def _cost(probability: float, times: float = 1) -> float:
    """-times * ln(probability), which is 0 for what never happens."""
    if times == 0:
        return 0.0
    return -float(times) * math.log(probability) if probability > 0 else math.inf


def _costs(probabilities: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return -np.log(probabilities)


def _stay_costs(rates: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return -np.log1p(-rates)


def _worst_path(stays: Floats, moves: Floats, switches: int) -> float:
    """The most that a path can cost when it moves in `switches` rounds and stays in the rest."""
    if switches == 0:
        return float(stays.sum())
    with np.errstate(invalid="ignore"):
        order = np.argsort(stays - moves)
    return float(moves[order[:switches]].sum() + stays[order[switches:]].sum())
