"""The bound on a whole run's regret against one expert, for a rule of the thesis."""

import dataclasses
import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from wakeful import bounds, rules
from wakeful._experts.pool import Pool
from wakeful._inputs.arrays import Floats
from wakeful._scores.record import Record
from wakeful._settings import Bayesian, abilities


@dataclass(frozen=True)
class Start:
    """How a run began. A bound is shown only for a run that began with nothing learned."""

    rule: Bayesian
    prior: Floats | None

    def at_rate(self, eta: float) -> "Start":
        return Start(dataclasses.replace(self.rule, eta=eta), self.prior)  # type: ignore[type-var]

    def bound(self, experts: int, expert: int, tasks: Any, rounds: int) -> float:
        """`tasks` numbers the task of each round, or is None if there is one."""
        sizes = np.array([rounds]) if tasks is None else np.bincount(tasks[:rounds])
        sizes = sizes[sizes > 0]
        entry = 0.0
        if self.prior is not None:
            entry = (bounds.aggregating(self.prior, expert) - math.log(experts)) / (
                self.rule.eta or 1
            )
        if isinstance(self.rule, rules.Multitask):
            seen = 1 if tasks is None else int(tasks[:rounds].max()) + 1
            return entry + bounds.multitask(self.rule, experts, seen)
        lengths, counts = np.unique(sizes, return_counts=True)
        each = [entry + bounds.tracking(self.rule, experts, length) for length in lengths.tolist()]
        return float(counts @ each)


def with_bounds(record: Record, pool: Pool, tasks: Any, average_bound: float | None) -> Record:
    """For the run of a new model. `tasks` numbers each step's series."""
    settings, table = pool.settings, record.table
    rule, rate, bound = settings.rule, settings.mixing_rate, None
    prompt = not settings.delay and _one_row_at_a_time(record, tasks, abilities(rule).shares_tasks)
    # Limits can move a forecast away from an outcome that lies outside them.
    if rate is not None and isinstance(rule, Bayesian) and prompt and settings.limits is None:
        prior = None if settings.prior is None else pool.first(table.forecasts)[1]
        learned = tasks[~np.isnan(record.steps.of(table.outcomes))]
        bound = partial(
            _bound, Start(rule, prior).at_rate(rate), len(table.forecasts.labels), learned
        )
    if settings.prior is not None or settings.limits is not None:
        average_bound = None  # with a prior, the rule's own average is a weighted one
    return dataclasses.replace(record, bound=bound, average_bound=average_bound)


def _bound(start: Start, experts: int, tasks: Any, expert: int, rounds: int) -> float:
    return start.bound(experts, expert, tasks, rounds)


def _one_row_at_a_time(record: Record, tasks: Any, shared: bool) -> bool:
    """Whether every row was forecast from all the outcomes that its weights could use."""
    closes = record.steps.closes
    if closes is None or closes.all():
        return True
    return not shared and not (~closes[:-1] & (tasks[1:] == tasks[:-1])).any()
