"""The bound on a whole run's regret against one expert, for a rule of the thesis."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from wakeful import bounds, rules
from wakeful._inputs.arrays import Floats
from wakeful._summary import Draft, figure


@dataclass(frozen=True)
class Start:
    """How a run began. A bound is shown only for a run that began with nothing learned."""

    rule: rules._Bayesian
    prior: Floats | None

    @property
    def shares_tasks(self) -> bool:
        return isinstance(self.rule, rules.Multitask)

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


def add_regret(summary: Draft, name: object, regret: float, bound: float | None) -> None:
    """Says the regret against the hardest expert, beside its bound if one holds."""
    sentence = f"Regret against the best expert, {name}, is {figure(regret)}"
    summary.facts["regret"] = regret
    if bound is not None and math.isfinite(bound):
        sentence += f"; its bound is {figure(bound)}"
        summary.facts["regret_bound"] = bound
    summary.sentences.append(sentence + ".")
