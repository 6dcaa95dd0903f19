"""The best choices after the fact, to measure a run against.

Tables of losses or forecasts have a row for each round and a column for each expert, with NaN
for sleepers. Rounds and experts count from 0, and an interval is `start:stop` as in a slice.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from wakeful import _checks, _core
from wakeful._inputs.arrays import (
    BadValue,
    Floats,
    Indices,
    as_matrix,
    as_vector,
    located,
    require_length,
)
from wakeful._inputs.labels import encode
from wakeful._settings import Loss as _Loss
from wakeful._tables.forecasts import loss_table, read_forecasts
from wakeful.losses import _resolved

__all__ = [
    "best_convex",
    "best_expert",
    "best_linear",
    "best_per_task",
    "best_sequence",
    "expert_losses",
    "regret",
    "worst_interval",
]

# An expert that is alone awake must have some weight.
_LEAST_WEIGHT = 1e-14


@dataclass(frozen=True)
class _Expert:
    """`loss` is the total over the `rounds` in which the expert was awake."""

    expert: int
    loss: float
    rounds: int


@dataclass(frozen=True)
class _Sequence:
    experts: Indices
    loss: float


@dataclass(frozen=True)
class _Mix:
    """`loss` is the total over the `rounds` with an outcome and a forecast."""

    weights: Floats
    loss: float
    rounds: int


@dataclass(frozen=True)
class _Interval:
    regret: float
    start: int
    stop: int
    expert: int


def expert_losses(forecasts: Any, outcomes: Any, loss: str | _Loss = "square") -> Floats:
    """Every expert's loss in every round; NaN for sleepers and where there is no outcome."""
    table, loss = read_forecasts(forecasts), _resolved(loss)
    with located(table.names, "expert"):
        core, specs = loss_table(table.values, as_vector(outcomes, "outcomes"), None, loss)
        return core.expert_losses(specs).reshape(table.values.shape[:2])


def best_expert(losses: Any) -> _Expert:
    """The expert with the least total loss.

    Where experts sleep, totals over different rounds cannot be compared. The best is then the one
    furthest ahead of the awake experts' mean loss, summed over its own rounds.

    >>> best_expert([[1, 2], [1, 0.5]])
    _Expert(expert=0, loss=2.0, rounds=2)
    """
    table = _losses(losses)
    awake, finite = ~np.isnan(table), np.isfinite(table)
    if not awake.any():
        raise ValueError("no expert is ever awake")
    means = np.sum(table, axis=1, where=finite) / np.maximum(finite.sum(axis=1), 1)
    behind = np.sum(table - means[:, None], axis=0, where=awake)
    candidates = np.flatnonzero(awake.any(axis=0))
    expert = int(candidates[behind[candidates].argmin()])
    return _Expert(expert, float(np.nansum(table[:, expert])), int(awake[:, expert].sum()))


def best_per_task(losses: Any, tasks: Any) -> dict[Hashable, _Expert]:
    """`best_expert` for each task in which some expert is awake."""
    table, column = _losses(losses), encode(tasks, "tasks")
    require_length("tasks", len(column), len(table))
    order = np.argsort(column.codes, kind="stable")
    parts = np.split(order, np.bincount(column.codes).cumsum()[:-1])
    return {
        label: best_expert(table[rows])
        for label, rows in zip(column.labels, parts, strict=False)
        if not np.isnan(table[rows]).all()
    }


def best_sequence(losses: Any, switches: int) -> _Sequence:
    """The sequence of awake experts with the least total loss and at most `switches` switches."""
    table = _losses(losses)
    sequence = _core.best_sequence(table, _checks.count("switches", switches, 0))
    if sequence is None:
        raise ValueError(f"no sequence with at most {switches} switches is always awake")
    experts = sequence.astype(np.intp)
    return _Sequence(experts, float(np.nansum(table[np.arange(len(table)), experts])))


def best_linear(forecasts: Any, outcomes: Any) -> _Mix:
    """The weights of any sign with the least square loss; of several, the shortest.

    A sleeper's forecast is taken to be the mean of those awake.
    """
    values, awake, targets = _scored_rows(forecasts, outcomes, _resolved("square"))
    means = values.sum(axis=1, keepdims=True) / awake.sum(axis=1, keepdims=True)
    filled = np.where(awake, values, means)
    weights = np.asarray(np.linalg.lstsq(filled, targets)[0], np.float64)
    return _Mix(weights, float(((filled @ weights - targets) ** 2).sum()), len(targets))


def best_convex(forecasts: Any, outcomes: Any, loss: str | _Loss = "square") -> _Mix:
    """The fixed weighted mean with the least loss.

    In each round the weights are scaled to sum to 1 over the awake experts. With sleepers the
    problem is then not convex, and the answer is a local optimum no worse than the plain average.
    """
    from scipy.optimize import minimize

    loss = _resolved(loss)
    values, awake, targets = _scored_rows(forecasts, outcomes, loss)
    experts = values.shape[1]
    parts = values.reshape(len(values), experts, -1)

    def losses_of(mixed: Floats) -> Floats:
        shaped = mixed.reshape(len(values), 1, *values.shape[2:])
        return expert_losses(shaped, targets, loss)[:, 0]

    def objective(weights: Floats) -> tuple[float, Floats]:
        present = awake * np.maximum(weights, _LEAST_WEIGHT)
        mass = present.sum(axis=1, keepdims=True)
        mixed = np.einsum("tm,tmc->tc", present / mass, parts)
        # The slope towards each expert, by a small step that stays among valid forecasts.
        steps = mixed[:, None] + 1e-7 * awake[..., None] * (parts - mixed[:, None])
        here = losses_of(mixed)
        slopes = (expert_losses(steps.reshape(values.shape), targets, loss) - here[:, None]) / 1e-7
        return float(here.sum()), (awake * slopes / mass).sum(axis=0)

    def relative(weights: Floats) -> tuple[float, Floats]:
        total, slopes = objective(weights)
        return total / scale, slopes / scale

    def by_logarithms(logs: Floats) -> tuple[float, Floats]:
        total, slopes = relative(np.exp(logs))
        return total, slopes * np.exp(logs)

    candidates = [np.full(experts, 1 / experts)]
    if 0 < (scale := objective(candidates[0])[0]) < math.inf:
        on_simplex = {"type": "eq", "fun": lambda w: w.sum() - 1, "jac": np.ones_like}
        options = {"jac": True, "tol": 1e-15, "options": {"maxiter": 500}}
        box = [(_LEAST_WEIGHT, 1)] * experts
        found = minimize(
            relative, candidates[0], method="SLSQP", bounds=box, constraints=on_simplex, **options
        )
        candidates.append(found.x.clip(_LEAST_WEIGHT))
        if not awake.all():
            # While a leader sleeps, the ratios among tiny weights matter too.
            found = minimize(by_logarithms, np.log(candidates[0]), bounds=np.log(box), **options)
            candidates.append(np.exp(found.x))
    best = min(candidates, key=lambda weights: objective(weights)[0])
    return _Mix(best / best.sum(), objective(best)[0], len(targets))


def regret(learner: Any, losses: Any, start: int = 0, stop: int | None = None) -> Floats:
    """The regret against each expert on rounds `start:stop`, over those in which it is awake.

    `learner` holds the run's own loss in each round.
    """
    table = _losses(losses)
    own = as_vector(learner, "the learner's losses", len(table))
    stop = len(table) if stop is None else _checks.count("stop", stop, 0, len(table))
    rounds = slice(_checks.count("start", start, 0, stop), stop)
    return _core.regrets(own[rounds], table[rounds])


def worst_interval(learner: Any, losses: Any) -> _Interval:
    """The interval and the expert against which the regret is largest."""
    table = _losses(losses)
    own = as_vector(learner, "the learner's losses", len(table))
    return _Interval(*_core.worst_interval(own, table))


def _losses(losses: Any) -> Floats:
    table = as_matrix(losses, "losses", "rounds by experts")
    for row, expert in np.argwhere(table == -math.inf)[:1].tolist():
        raise BadValue(row, f"expert {expert}", "a loss of -inf leaves regret undefined")
    return table


def _scored_rows(forecasts: Any, outcomes: Any, loss: _Loss) -> tuple[Floats, Any, Floats]:
    """Forecasts with 0 for sleepers, who is awake, and outcomes, on rows that can be scored."""
    awake = ~np.isnan(expert_losses(forecasts, outcomes, loss))
    rows = awake.any(axis=1)
    if not rows.any():
        raise ValueError("no row has both a forecast and an outcome")
    values = np.nan_to_num(read_forecasts(forecasts).values[rows])
    return values, awake[rows], as_vector(outcomes, "outcomes")[rows]
