"""Combining forecasts."""

import math
from collections.abc import Hashable, Sequence
from datetime import timedelta
from typing import Any

from wakeful._experts import single
from wakeful._experts.combination import Combination
from wakeful._experts.engine import Engine
from wakeful._experts.settings import Limits, Settings
from wakeful._saving.model import Description, Model
from wakeful._settings import Loss, Rule
from wakeful._tables.arrays import table_of


class Combiner(Model):
    """Combines several forecasts into one, learning from each outcome.

    Parameters
    ----------
    rule : from `wakeful.rules`; by default `Auto()`.
    loss : "square", "absolute", "percentage", "log", "brier", or one from `wakeful.losses`.
    gradient : whether to use the gradient trick, which competes with the best weighted mean and
        not only the best expert. By default it is used, unless a rule of the thesis plays a
        mixable loss.
    interval : the coverage of prediction intervals, such as 0.9.
    delay : how many further times are forecast before an outcome is learned, where rows have no
        issue times.
    prior : starting weights, as a sequence or a mapping by name.
    quantiles : increasing levels at which to make quantiles from point forecasts.
    limits : the lowest and highest value to issue, such as (0, None). Without them, a series gets
        nothing negative until one of its forecasts or outcomes has been.

    A forecast of NaN or None means that the expert sleeps. Named experts are matched by name: a
    new name joins, and a missing one sleeps.

    >>> model = Combiner()
    >>> model.predict_one({"a": 10.0, "b": 14.0})
    12.0
    >>> model.learn_one({"a": 10.0, "b": 14.0}, 10.5)
    >>> model.predict_one({"b": 20.0})
    20.0
    """

    _kind = "Combiner"

    def __init__(
        self,
        rule: Rule | None = None,
        loss: str | Loss = "square",
        gradient: bool | None = None,
        interval: float | None = None,
        delay: int = 0,
        prior: Any = None,
        *,
        quantiles: Sequence[float] | None = None,
        limits: Limits | None = None,
    ) -> None:
        settings = Settings.checked(rule, loss, gradient, interval, delay, prior, quantiles, limits)
        self._engine = Engine(settings)

    @property
    def rule(self) -> Rule:
        return self._engine.settings.rule

    @property
    def experts(self) -> list[Hashable]:
        """The names of the experts so far, or their positions if they have none."""
        with self._lock:
            return self._engine.pool.experts

    def issue(self, forecasts: Any, *, time: Any, issued: Any, series: Hashable = None) -> Any:
        """The combined forecast for `time`, made at `issued`. It is kept until `observe`.

        >>> model = Combiner()
        >>> model.issue({"a": 10.0, "b": 14.0}, time="2024-01-08", issued="2024-01-01")
        12.0
        >>> model.observe(10.5, time="2024-01-08")
        """
        with self._lock:
            return single.issue(self._engine, forecasts, time, issued, series)

    def observe(self, outcome: float | None, *, time: Any, series: Hashable = None) -> None:
        """Give the outcome of a series at `time`. All that was issued for it is learned, once.

        Outcomes that come between two issues are learned together, so their order does not matter.
        """
        with self._lock:
            single.observe(self._engine, single.outcome_of(outcome), time, series)

    def predict_one(self, forecasts: Any, series: Hashable = None) -> Any:
        """The combined forecast: a number, or an array if forecasts have several parts.

        It is NaN if everyone sleeps. The model does not change. If it has several horizons, this
        is for the first that it was given.
        """
        with self._lock:
            return single.play(self._engine, forecasts, math.nan, series, learn=False)[0]

    def predict_interval(self, forecasts: Any, series: Hashable = None) -> tuple[float, float]:
        """The interval around `predict_one`. It is infinite until three errors have been seen."""
        if self._engine.settings.interval is None:
            raise ValueError("this model has no intervals: make it with interval=0.9")
        with self._lock:
            ends = single.play(self._engine, forecasts, math.nan, series, learn=False)[1]
        return float(ends[0]), float(ends[1])

    def learn_one(self, forecasts: Any, outcome: float | None, series: Hashable = None) -> None:
        """Forecast one row now, as a time of its own, and learn its outcome.

        That is wrong for an outcome that comes after later forecasts were made: it teaches the
        model that it predicts one step ahead. Use `issue` and `observe` for those.
        """
        with self._lock:
            single.play(self._engine, forecasts, single.outcome_of(outcome), series, learn=True)

    def run(
        self,
        forecasts: Any,
        outcomes: Any,
        time: Any = None,
        series: Any = None,
        awake: Any = None,
        *,
        issued: Any = None,
        known_after: Any = None,
        every: str | timedelta | None = None,
        progress: bool = False,
    ) -> Combination:
        """Forecast and learn a table of rows, going on from the present state.

        Parameters
        ----------
        forecasts : an array of rows by experts (by parts), a dataframe, or a mapping of columns.
        outcomes, time, series, issued : a value for each row. Without `issued`, the rows of one
            time are all forecast before any is learned, and a row without an outcome is only
            forecast. With it, such a row is kept until a later `run` or `observe` gives its own.
        known_after : when an outcome is known: a duration after its time, such as "4d", or a
            moment for each row. By default it is known to an issue if its time is no later than
            the issue, and earlier than every time that the issue forecasts.
        awake : how awake each expert is in each row, from 0 to 1.
        every : a period such as "1d". All the times in one period count as one.
        """
        given = {"issued": issued, "time": time, "series": series, "outcomes": outcomes}
        table = table_of(
            forecasts, self._engine.pool.parts, given | {"known_after": known_after}, every, awake
        )
        with self._lock:
            return Combination(self._engine.play(table, progress=progress))

    def __repr__(self) -> str:
        given = {name: x for name, x in vars(self._engine.settings).items() if x is not None}
        return f"Combiner({', '.join(f'{name}={value!r}' for name, value in given.items())})"

    def _describe(self) -> tuple[Description, bytes]:
        return self._engine.describe()

    def _restore(self, description: Description, state: bytes) -> None:
        self._engine = Engine.restored(description, state)
