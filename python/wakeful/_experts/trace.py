"""The record of a `Learner`'s run."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from wakeful import _checks, _core, bounds, rules
from wakeful._experts.guarantee import Start
from wakeful._inputs.arrays import Floats
from wakeful._report import experts as words
from wakeful._summary import Summarised, Summary, SummaryParts

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Trace(Summarised):
    """The learner's `losses` in each round, and the `weights` that it played if they were kept.

    `summary` and `plot` read the table of losses that was given to `run`, which is not copied.
    """

    losses: Floats
    weights: Floats | None
    _table: Floats
    _tasks: Any
    _start: Start | None

    def summary(self) -> Summary:
        """The total loss, and the regret beside its bound where one holds."""
        summary, rounds = words.total_loss(self.losses, self._table), len(self._table)
        if not rounds:
            return summary.finished()
        regrets = _core.regrets(self.losses, self._table)
        rivals = np.argsort(-regrets, kind="stable")[:5].tolist()
        words.add_regret(
            summary,
            f"number {rivals[0]}",
            float(regrets[rivals[0]]),
            self._bound(rivals[0], rounds),
        )
        self._add_worst_interval(summary)
        words.add_best_experts(summary, self._table, regrets, rivals)
        return summary.finished()

    def _bound(self, expert: int, rounds: int) -> float | None:
        if self._start is None:
            return None
        return self._start.bound(self._table.shape[1], expert, self._tasks, rounds)

    def _add_worst_interval(self, summary: SummaryParts) -> None:
        start = self._start
        if start is None or start.prior is not None or self._tasks is not None:
            return
        regret, begin, stop, _ = _core.worst_interval(self.losses, self._table)
        if isinstance(start.rule, rules.FixedShare) and stop > begin:
            bound = bounds.interval(start.rule, self._table.shape[1], begin + 1, stop)
            words.add_worst_interval(summary, begin + 1, stop, regret, bound)

    def plot(self, kind: str = "regret", *, ax: "Axes | None" = None) -> "Axes":
        """Draw "regret" against the best expert with its bound, or the "weights" if kept."""
        from wakeful._plots import experts

        if _checks.choice("kind", kind, ["regret", "weights"]) == "weights":
            return experts.played(self.weights, self._table, ax)
        return experts.regret(self.losses, self._table, self._bound, ax)
