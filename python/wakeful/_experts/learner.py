"""The mix-loss game."""

import json
from collections.abc import Hashable
from typing import Any

import numpy as np

from wakeful import _checks, _core, _limits, _progress
from wakeful._experts.guarantee import Start
from wakeful._experts.scheme import attach_scheme
from wakeful._experts.trace import Trace
from wakeful._inputs.arrays import (
    BadValue,
    Floats,
    as_floats,
    as_masses,
    as_matrix,
    as_vector,
    first,
    located,
    require_length,
)
from wakeful._inputs.labels import Registry, encode, plain
from wakeful._saving.model import Description, Model
from wakeful._settings import Bayesian, Rule, rule_spec


class MixLossModel(Model):
    """A rule's state in the mix-loss game, and the names of its tasks."""

    def __init__(self, rule: Rule, n_experts: int, prior: Any = None) -> None:
        rule = _bayesian(rule)
        experts = _checks.count("n_experts", n_experts, 1, _limits.EXPERTS)
        masses = None if prior is None else as_masses(prior, "the prior", experts)
        spec = json.dumps(rule_spec(rule, experts))
        core = _core.Learner(spec, np.ones(experts) if masses is None else masses, rule.eta or 1)
        self._set_up(rule, masses, core, Registry())

    def _set_up(
        self, rule: Bayesian, prior: Floats | None, core: _core.Learner, tasks: Registry
    ) -> None:
        self._rule, self._prior, self._core, self._tasks = rule, prior, core, tasks
        # A user's scheme can let go of the GIL in the middle of a round.
        self._quick_tasks = {} if callable(getattr(rule, "scheme", None)) else tasks
        attach_scheme(core, rule)

    @property
    def rule(self) -> Rule:
        return self._rule

    @property
    def n_experts(self) -> int:
        with self._lock:
            return self._core.experts

    def _describe(self) -> tuple[Description, bytes]:
        prior = None if self._prior is None else self._prior.tolist()
        description = {"rule": self._rule, "prior": prior, "tasks": list(self._tasks)}
        return description, self._core.to_bytes()

    def _restore(self, description: Description, state: bytes) -> None:
        core, prior = _core.Learner.from_bytes(state), description["prior"]
        masses = None if prior is None else as_masses(prior, "the prior", core.experts)
        self._set_up(
            _bayesian(description["rule"]), masses, core, Registry.of(description["tasks"])
        )


class Learner(MixLossModel):
    """Weights experts from their losses alone, and suffers the mix loss (Protocol 2).

    A loss of NaN means that the expert sleeps, and +inf is allowed. A round in which no expert of
    positive weight is awake has NaN weights and loss. Tasks are any hashable values: `Multitask`
    shares what it learns among them, and every other rule keeps each task apart.

    >>> from wakeful import rules
    >>> learner = Learner(rules.AggregatingAlgorithm(), n_experts=2)
    >>> round(learner.learn_one([0.0, 1.0]), 3)
    0.38
    >>> learner.weights().round(3)
    array([0.731, 0.269])
    """

    _kind = "Learner"

    @property
    def rounds(self) -> int:
        """The rounds learned so far."""
        with self._lock:
            return self._core.rounds

    def weights(self, awake: Any = None, task: Hashable = None) -> Floats:
        """The coming round's weights. `awake` has a flag, or a degree from 0 to 1, per expert."""
        if awake is not None:
            awake = np.nan_to_num(as_vector(awake, "awake", self.n_experts, "experts"))
            if (expert := first((awake < 0) | (awake > 1))) is not None:
                problem = f"awake must be between 0 and 1, not {awake[expert]}"
                raise BadValue(None, f"expert {expert}", problem)
        with self._lock:
            return self._core.weights(self._tasks.peek(task, "task"), awake)

    def learn_one(self, losses: Any, task: Hashable = None) -> float:
        """Learn one round, and return the learner's loss in it."""
        try:
            # No lock: the core keeps the GIL here, and refuses while another thread is in it.
            return self._core.learn_one(losses, self._quick_tasks[task])
        except (TypeError, KeyError, ValueError, RuntimeError):
            pass  # the slow way waits, converts the input, or explains what is wrong with it
        with self._lock:
            vector = as_floats(losses, "losses", rows=False)
            if vector.ndim != 1:
                raise ValueError(f"give one loss for each expert, not the shape {vector.shape}")
            number = self._tasks.peek(task, "task")
            with located(None, "expert", rows=False):
                loss = self._core.learn_one(vector, number)
            self._tasks[plain(task)] = number
            return loss

    def run(
        self, losses: Any, tasks: Any = None, keep_weights: bool = False, *, progress: bool = False
    ) -> Trace:
        """Learn a table of rounds by experts, going on from the present state.

        Experts are known by position, even in a dataframe.
        """
        table = as_matrix(losses, "losses", "rounds by experts")
        column = None if tasks is None else encode(tasks, "tasks")
        if column is not None:
            require_length("tasks", len(column), len(table), "rounds")
        keep = _checks.flag("keep_weights", keep_weights)
        with self._lock, self._tasks.undone_on_error():
            start = Start(self._rule, self._prior) if self._core.rounds == 0 else None
            numbers = self._tasks.register(column, len(table), "task")
            with located(None, "expert"), _progress.tracked(progress, len(table), "rounds") as bar:
                mixed, weights = self._core.run(table, numbers, keep, bar)
        return Trace(mixed, weights.reshape(table.shape) if keep else None, table, numbers, start)

    def __repr__(self) -> str:
        return f"Learner({self._rule}, n_experts={self.n_experts})"


def _bayesian(rule: object) -> Bayesian:
    if isinstance(rule, Bayesian):
        return rule
    if isinstance(rule, Rule):
        raise ValueError(f"{type(rule).__name__} needs forecasts, not only losses: use a Combiner")
    raise ValueError(f"rule must be like wakeful.rules.FixedShare(), not {rule!r}")
