"""The record of a `Learner`'s run."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from wakeful import _checks, _core, bounds, rules
from wakeful._experts.guarantee import Start, add_regret
from wakeful._inputs.arrays import Floats
from wakeful._summary import Draft, Summarised, Summary, Table, counted, figure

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
        (rounds, experts), total = self._table.shape, float(np.nansum(self.losses))
        size = f"{counted(rounds, 'round')} and {counted(experts, 'expert')}"
        summary = Draft([f"Total loss {figure(total)} over {size}."])
        summary.facts.update(rounds=rounds, experts=experts, loss=total)
        if not rounds:
            return summary.finished()
        regrets = _core.regrets(self.losses, self._table)
        rivals = np.argsort(-regrets, kind="stable")[:5].tolist()
        add_regret(
            summary,
            f"number {rivals[0]}",
            float(regrets[rivals[0]]),
            self._bound(rivals[0], rounds),
        )
        self._add_worst_interval(summary)
        awake = [np.count_nonzero(~np.isnan(self._table[:, expert])) for expert in rivals]
        rows = [
            [str(m), f"{n:,}", figure(np.nansum(self._table[:, m])), figure(regrets[m])]
            for m, n in zip(rivals, awake, strict=True)
        ]
        title = "The best experts, each on the rounds in which it was awake"
        summary.tables.append(Table(title, ["expert", "rounds", "loss", "regret"], rows))
        return summary.finished()

    def _bound(self, expert: int, rounds: int) -> float | None:
        if self._start is None:
            return None
        return self._start.bound(self._table.shape[1], expert, self._tasks, rounds)

    def _add_worst_interval(self, summary: Draft) -> None:
        start = self._start
        if start is None or start.prior is not None or self._tasks is not None:
            return
        regret, begin, stop, _ = _core.worst_interval(self.losses, self._table)
        if isinstance(start.rule, rules.FixedShare) and stop > begin:
            bound = bounds.interval(start.rule, self._table.shape[1], begin + 1, stop)
            summary.facts.update(interval_regret=regret, interval_bound=bound)
            summary.sentences.append(
                f"On the worst interval, rounds {begin + 1:,} to {stop:,}, regret is "
                f"{figure(regret)}; its bound is {figure(bound)}."
            )

    def plot(self, kind: str = "regret", *, ax: "Axes | None" = None) -> "Axes":
        """Draw "regret" against the best expert with its bound, or the "weights" if kept."""
        from wakeful._plots import experts

        if _checks.choice("kind", kind, ["regret", "weights"]) == "weights":
            return experts.played(self.weights, self._table, ax)
        return experts.regret(self.losses, self._table, self._bound, ax)
