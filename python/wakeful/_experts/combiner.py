"""Combining forecasts."""

import math
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import numpy as np

from wakeful import _checks, _core, _limits, _progress, losses, rules
from wakeful._experts.combination import Combination, Origin
from wakeful._experts.forecasts import Forecasts, core_width, loss_table, read_forecasts, read_round
from wakeful._experts.guarantee import Start
from wakeful._experts.record import Record
from wakeful._experts.rows import Rows, Steps, arrange, read_rows
from wakeful._experts.scheme import attach_scheme
from wakeful._experts.settings import Settings
from wakeful._inputs.arrays import Floats, as_floats, as_masses, located, require_length
from wakeful._inputs.frames import Frame
from wakeful._inputs.labels import Registry, plain
from wakeful._saving.model import Description, Model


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
    delay : how many further times are forecast before an outcome is learned.
    prior : starting weights, as a sequence or a mapping by name.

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
        rule: rules._Rule | None = None,
        loss: str | losses._Loss = "square",
        gradient: bool | None = None,
        interval: float | None = None,
        delay: int = 0,
        prior: Any = None,
    ) -> None:
        self._settings = Settings.checked(rule, loss, gradient, interval, delay, prior)
        # The pool and the shape of a forecast are known only when the first row comes.
        self._core: _core.Combiner | None = None
        self._parts: tuple[int, ...] = ()
        self._names: list[Hashable] | None = None
        self._series = Registry()
        # What `wakeful combine --state` keeps with the model.
        self._notes: dict[str, Any] | None = None

    @property
    def rule(self) -> rules._Rule:
        return self._settings.rule

    @property
    def experts(self) -> list[Hashable]:
        """The names of the experts so far, or their positions if they have none."""
        with self._lock:
            return list(self._names or range(self._core.experts if self._core else 0))

    def predict_one(self, forecasts: Any, series: Hashable = None) -> Any:
        """The combined forecast: a number, or an array if forecasts have several parts.

        It is NaN if everyone sleeps. The model does not change.
        """
        prediction = self._one(forecasts, math.nan, series, learn=False).predictions[0]
        return prediction if prediction.ndim else float(prediction)

    def predict_interval(self, forecasts: Any, series: Hashable = None) -> tuple[float, float]:
        """The interval around `predict_one`. It is infinite until three errors have been seen."""
        if self._settings.interval is None:
            raise ValueError("this model has no intervals: make it with interval=0.9")
        lower, upper = self._one(forecasts, math.nan, series, learn=False).intervals[0].tolist()
        return lower, upper

    def learn_one(self, forecasts: Any, outcome: float | None, series: Hashable = None) -> None:
        """Learn from one row, as a time of its own. Outcomes may come in any order."""
        if (value := as_floats(outcome, "the outcome")).shape != ():
            raise ValueError(f"the outcome must be one number, not {outcome!r}")
        self._one(forecasts, float(value), series, learn=True)

    def run(
        self,
        forecasts: Any,
        outcomes: Any,
        time: Any = None,
        series: Any = None,
        awake: Any = None,
        *,
        every: str | timedelta | None = None,
        progress: bool = False,
    ) -> Combination:
        """Forecast and learn a table of rows, going on from the present state.

        Parameters
        ----------
        forecasts : an array of rows by experts (by parts), a dataframe, or a mapping of columns.
        outcomes, time, series : a value for each row, or the name of a column of `forecasts`.
            Rows are taken by (time, series), and those of one time are all forecast before any is
            learned. A row without an outcome is only forecast.
        awake : how awake each expert is in each row, from 0 to 1.
        every : a period such as "1d". All the times in one period count as one.
        """
        given = {"outcomes": outcomes, "time": time, "series": series}
        named = {role: name for role, name in given.items() if isinstance(name, str)}
        if Frame.accepts(forecasts):
            frame = Frame(forecasts)
            given |= {role: frame[name] for role, name in named.items()}
            experts = [name for name in frame.names if name not in named.values()]
            table = Forecasts(frame.matrix(experts), experts)
        elif named:
            raise ValueError(f"{next(iter(named))} is a name, but the forecasts have no columns")
        else:
            frame, table = None, read_forecasts(forecasts)
        rows = read_rows(table.with_parts(self._parts), **given, every=every, awake=awake)
        origin = Origin.of(frame, named, given["time"], rows)
        return Combination(self._play(rows, progress=progress), origin)

    def _one(self, forecasts: Any, outcome: float, series: Hashable, *, learn: bool) -> Record:
        rows = Rows(read_round(forecasts).with_parts(self._parts), np.array([outcome]))
        with self._lock, located(rows.forecasts.names, "expert", rows=False):
            number = np.array([self._series.peek(series, "series")], np.uint32)
            plan = _core.Plan(None, None, number, None, 0, learn)
            table, _ = loss_table(rows.forecasts.values, rows.outcomes, None, self._settings.loss)
            with self._pool(rows.forecasts, keep=learn) as (core, slots):
                results = core.run(table, plan, slots, 0, None)
            if learn:
                self._series.setdefault(plain(series), len(self._series))
        return Record.of(self._settings, rows, Steps(None, None, None), results)

    def _play(
        self, rows: Rows, *, progress: bool, all_weights: bool = True, late_steps: int = 0
    ) -> Record:
        """Without `all_weights`, only the last time's are kept. Groups leave the model as it is."""
        steps, settings, alone = arrange(rows), self._settings, rows.groups is None
        table, specs = loss_table(rows.forecasts.values, rows.outcomes, rows.awake, settings.loss)
        kept = len(rows) if all_weights else _last_time(steps, len(rows)) if alone else 0
        self._require_memory(rows)
        order = None if steps.order is None else steps.order.view(np.uintp)
        series = rows.series if rows.series is None or order is None else rows.series.take(order)
        with self._lock, located(rows.forecasts.names, "expert"), self._series.undone_on_error():
            fresh = alone and (self._core is None or self._core.rows_learned == 0)
            numbers = self._series.enrol(series, len(rows), "series")
            plan = _core.Plan(order, steps.closes, numbers, steps.group_sizes, late_steps, True)
            with (
                self._pool(rows.forecasts, keep=alone) as (core, slots),
                _progress.tracked(progress, len(rows), "rows", kept=alone) as bar,
            ):
                results = core.run(table, plan, slots, kept, bar)
            record = Record.of(settings, rows, steps, results).scored(table, specs)
            if not fresh or slots != list(range(core.experts)):
                return record
            return record.guaranteed(self._start(rows.forecasts), numbers, core.regret_bound)

    def _require_memory(self, rows: Rows) -> None:
        series, experts = len(rows.series.labels) if rows.series else 1, len(rows.forecasts.labels)
        each = experts * experts // 2 if isinstance(self.rule, rules.Ridge) else 6 * experts + 200
        what = f"the weights of {experts:,} experts in {series:,} series"
        _limits.require_memory(
            8 * series * each, what, "use fewer experts, or run the series apart"
        )

    def _start(self, forecasts: Forecasts) -> Start | None:
        settings = self._settings
        if settings.mixing_rate is None or not isinstance(settings.rule, rules._Bayesian):
            return None
        prior = None if settings.prior is None else self._first_pool(forecasts)[1]
        return Start(settings.rule, prior).at_rate(settings.mixing_rate)

    def _first_pool(self, forecasts: Forecasts) -> tuple[list[Hashable] | None, Floats]:
        """The names and the prior of the experts that a new model starts with."""
        prior, names, count = self._settings.prior, forecasts.names, len(forecasts.labels)
        if not isinstance(prior, dict):
            if count == 0:
                raise ValueError("there are no experts' forecasts")
            return names, np.ones(count) if prior is None else as_masses(prior, "the prior", count)
        if names is None:
            raise ValueError("the prior names its experts, so the forecasts must name theirs")
        if unknown := [name for name in names if name not in prior]:
            raise ValueError(f"the prior has no weight for {_checks.listing(unknown)}")
        names = names + [name for name in prior if name not in set(names)]
        return names, np.array([prior[name] for name in names])

    @contextmanager
    def _pool(
        self, forecasts: Forecasts, *, keep: bool
    ) -> Iterator[tuple[_core.Combiner, list[int]]]:
        """The core to play on, and each column's expert. With `keep`, newcomers join for good."""
        core, names, parts = self._core, self._names, forecasts.values.shape[2:]
        if core is None:
            names, prior = self._first_pool(forecasts)
            width = core_width(parts, self._settings.loss)
            core = _core.Combiner(self._settings.spec(len(prior)), prior, width)
            attach_scheme(core, self.rule)
        elif parts != self._parts:
            raise ValueError(f"a forecast had the shape {self._parts} before, and now has {parts}")
        elif names is None and forecasts.names and set(forecasts.names) <= set(self.experts):
            names = self.experts  # the positions are used as names
        if names is None or forecasts.names is None:
            require_length("a row of forecasts", len(forecasts.labels), core.experts, "experts")
            names, slots = names or forecasts.names, list(range(core.experts))
        else:
            pool = Registry.of(names)
            slots = [pool.setdefault(name, len(pool)) for name in forecasts.names]
            if len(pool) > len(names) and not keep:
                core = core.copy()
            names = list(pool)
        try:
            yield core, slots
        except Exception as error:
            keep = keep and _progress.steps_done(error) is not None
            raise
        finally:
            if keep:
                self._core, self._parts = core, parts
                self._names = None if names is None else names[: core.experts]

    def __repr__(self) -> str:
        given = {name: value for name, value in vars(self._settings).items() if value is not None}
        return f"Combiner({', '.join(f'{name}={value!r}' for name, value in given.items())})"

    def _describe(self) -> tuple[Description, bytes]:
        description = {
            "settings": dict(vars(self._settings)),
            "parts": self._parts,
            "experts": self._names,
            "series": list(self._series),
            "notes": self._notes,
        }
        return description, b"" if self._core is None else self._core.to_bytes()

    def _restore(self, description: Description, state: bytes) -> None:
        Combiner.__init__(self, **description["settings"])
        self._series, self._notes = Registry.of(description["series"]), description["notes"]
        if not state:
            return
        self._core = core = _core.Combiner.from_bytes(state)
        self._parts, names = tuple(description["parts"]), description["experts"]
        self._names = None if names is None else list(Registry.of(names))
        if (
            (self._names is not None and len(self._names) != core.experts)
            or core.series_waiting > len(self._series)
            or core.width != core_width(self._parts, self._settings.loss)
            or core.blends != len(self._settings.loss._specs())
            or core.has_intervals != (self._settings.interval is not None)
        ):
            raise ValueError("its description does not fit its weights")
        attach_scheme(core, self.rule)


def _last_time(steps: Steps, rows: int) -> int:
    """The number of steps in the last time."""
    if steps.closes is None or rows < 2:
        return min(rows, 1)
    earlier = steps.closes[-2::-1]
    return int(earlier.argmax()) + 1 if earlier.any() else rows
