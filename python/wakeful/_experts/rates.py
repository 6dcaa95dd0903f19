"""Rates of 0/1 outcomes in many buckets (section 3.4.3)."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from wakeful import _progress, rules
from wakeful._experts.learner import MixLossModel
from wakeful._inputs.arrays import BadValue, Floats, as_vector, located, require_length, unmasked
from wakeful._inputs.frames import is_frame, new_frame
from wakeful._inputs.labels import Coded, Registry, cell_of, encode, plain
from wakeful._report import experts as words
from wakeful._settings import Rule
from wakeful._summary import Summarised, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Rows are converted this many at a time, so that memory does not grow with their number.
_CHUNK = 2**18


@dataclass(frozen=True, repr=False, eq=False)
class RateResult(Summarised):
    """Each row's predicted rate and log loss, and in `rates` each task's rate afterwards."""

    predictions: Floats
    losses: Floats
    rates: dict[Hashable, float]
    _rows: Floats
    _events: Floats

    def to_frame(self) -> Any:
        """A polars table with each task's rows and events in this run, and its current rate."""
        tasks = list(map(cell_of, self.rates))
        counts = {"rows": self._rows.astype(int), "events": self._events.astype(int)}
        return new_frame({"task": tasks, **counts, "rate": list(self.rates.values())})

    def summary(self) -> Summary:
        """The log loss beside that of the best single rate, and the highest rates."""
        return words.rates(self.rates, self._rows, self._events, self.losses).finished()

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each task's current rate beside its raw frequency."""
        from wakeful._plots import experts

        return experts.rates(np.array(list(self.rates.values())), self._rows, self._events, ax)


class RateEstimator(MixLossModel):
    """Estimates online the rate of a 0/1 outcome in each task, sharing strength among tasks.

    A task is a bucket of rows, and the experts are `n_experts` fixed rates. The default rule,
    `rules.Multitask()`, draws tasks to a few shared rates; with
    `rules.AggregatingAlgorithm()` each task gets its own Krichevsky-Trofimov estimate.

    >>> result = RateEstimator().run([0, 0, 1, 0], tasks=["a", "a", "b", "a"])
    >>> result.rates["a"] < result.rates["b"]
    True
    """

    _kind = "RateEstimator"

    def __init__(self, rule: Rule | None = None, n_experts: int = 128) -> None:
        super().__init__(rules.Multitask() if rule is None else rule, n_experts)

    @property
    def rates(self) -> dict[Hashable, float]:
        """The current rate of every task seen so far."""
        with self._lock:
            core, tasks = self._core, self._tasks
            return {task: core.current_rate(number) for task, number in tasks.items()}

    def predict_one(self, task: Hashable = None) -> float:
        """The probability that the task's next outcome is 1."""
        with self._lock:
            return self._core.current_rate(self._tasks.peek(task, "task"))

    def learn_one(self, outcome: float, task: Hashable = None) -> float:
        """Learn one outcome, and return its log loss."""
        with self._lock:
            self._tasks.peek(task, "task")
            return float(self._play([outcome], [plain(task)], None)[1][0])

    def run(self, outcomes: Any, tasks: Any = None, *, progress: bool = False) -> RateResult:
        """Predict and then learn each outcome in turn. A missing outcome is only predicted.

        `tasks` has a hashable value for each row, or is a table whose rows become tuples.
        """
        if not hasattr(outcomes, "__len__"):
            raise ValueError(f"outcomes must have one value for each row, not be {outcomes!r}")
        with self._lock, _progress.tracked(progress, len(outcomes), "rows") as bar:
            predictions, losses, rows, events = self._play(outcomes, tasks, bar)
            return RateResult(predictions, losses, self.rates, rows, events)

    def _play(self, outcomes: Any, tasks: Any, bar: _progress.Report) -> list[Floats]:
        total = len(outcomes)
        if hasattr(outcomes, "__array__"):
            outcomes = unmasked(outcomes)
        if tasks is not None:
            tasks = _sliceable(tasks)
            require_length("tasks", len(tasks), total, "outcomes")
        predictions, losses, counts = np.empty(total), np.empty(total), np.zeros((2, 0))
        # The core undoes a failed chunk, but not those before it.
        before, start = self._core.copy() if total > _CHUNK else self._core, 0
        try:
            with self._tasks.undone_on_error():
                for start in range(0, total, _CHUNK):
                    part = slice(start, start + _CHUNK)
                    values = as_vector(outcomes[part], "outcomes")
                    numbers = _numbered(self._tasks, tasks, part, len(values))
                    report = None if bar is None else lambda done, start=start: bar(start + done)
                    with located(None, "expert"):
                        self._core.estimate_rates(
                            values, numbers, predictions[part], losses[part], report
                        )
                    size, known = len(self._tasks), ~np.isnan(values)
                    counts = np.pad(counts, [(0, 0), (0, size - counts.shape[1])])
                    counts += [np.bincount(numbers, w, size) for w in (known, values == 1)]
        except BaseException as error:
            if isinstance(error, Exception) and _progress.steps_done(error) is None:
                self._core = before
            else:
                error.steps_done = start + (_progress.steps_done(error) or 0)  # type: ignore[attr-defined]
            if isinstance(error, BadValue) and error.row is not None:
                raise BadValue(start + error.row, error.place, error.problem) from None
            raise
        counts = np.pad(counts, [(0, 0), (0, len(self._tasks) - counts.shape[1])])
        return [predictions, losses, *counts]

    def __repr__(self) -> str:
        return f"RateEstimator({self.rule}, n_experts={self.n_experts})"


def _sliceable(tasks: Any) -> Any:
    if hasattr(tasks, "__array__") and not is_frame(tasks):
        return unmasked(tasks)
    return tasks if isinstance(tasks, list | tuple) else encode(tasks, "tasks")


def _numbered(registry: Registry, tasks: Any, part: slice, rows: int) -> Any:
    column = None
    if tasks is not None:
        column = tasks.take(part) if isinstance(tasks, Coded) else encode(tasks[part], "tasks")
    numbers = registry.register(column, rows, "task")
    return np.zeros(rows, np.uint32) if numbers is None else numbers
