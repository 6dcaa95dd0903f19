"""One row at a time."""

import math
import warnings
from collections.abc import Hashable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from wakeful._experts.engine import WITH_ISSUES, Engine
from wakeful._experts.plan import Arrivals, Plan
from wakeful._inputs.arrays import BadValue, Floats, as_floats, located
from wakeful._inputs.labels import Coded, plain
from wakeful._tables.forecasts import loss_table, read_round
from wakeful._tables.table import ForecastTable
from wakeful._time.reading import read_stamps
from wakeful._time.stamps import Stamps, kind_of, require_same_kind

_NOW, _ALREADY = np.array([2**63 - 1]), np.array([-(2**63)])


def outcome_of(outcome: Any) -> float:
    if (value := as_floats(outcome, "the outcome")).shape != ():
        raise ValueError(f"the outcome must be one number, not {outcome!r}")
    return float(value)


def play(
    engine: Engine, given: Any, outcome: float, series: Hashable, *, learn: bool
) -> tuple[Any, Floats]:
    """The forecast of a row without a time, and the interval's ends and quantiles."""
    forecasts, tasks = read_round(given).with_parts(engine.pool.parts), engine.tasks
    label = tasks.series.known_as(series)
    number = tasks.series.registry.peek(label, "series")
    plan = Plan(np.array([task := tasks.peek(number)], np.uint32), learn)
    if engine.timeline is not None:
        if learn:
            raise ValueError(WITH_ISSUES)
        cells = np.r_[tasks.cells[: 2 * task], number, 0].astype(np.uint32)
        plan = replace(plan, cells=cells, clock=(_NOW, _NOW), ranks=tasks.series.ranks())
    with located(forecasts.names, "expert", rows=False):
        table, _ = loss_table(forecasts.values, np.array([outcome]), None, engine.settings.loss)
        with engine.pool.with_experts(forecasts, keep=learn) as (core, slots):
            (prediction, _, _, calibrated), _ = core.run(table, plan, slots, 0, None)
    if learn:
        tasks.series.registry.setdefault(plain(label), number)
    return prediction if forecasts.values.ndim == 3 else float(prediction[-1]), calibrated


def issue(engine: Engine, given: Any, time: Any, issued: Any, series: Hashable) -> Any:
    forecasts = read_round(given).with_parts(engine.pool.parts)
    target, made, known = _stamp(time, "time"), _stamp(issued, "issued"), None
    require_same_kind(kind_of(made), kind_of(target), "the times in issued", "those in time")
    number = engine.tasks.series.registry.peek(engine.tasks.series.known_as(series), "series")
    if (timeline := engine.timeline) is not None:
        timeline.require_unobserved(number, timeline.key(target), series, time)
        # Outcomes that a run was told the moments of stay held back until those moments.
        known = target.instants if timeline.stated else None
    label = Coded(np.zeros(1, np.intp), [plain(series)])
    table = ForecastTable(forecasts, np.full(1, np.nan), target, None, made, known, label)
    try:
        prediction = engine.play(table).predictions[0]
    except BadValue as error:
        raise error.moved(None) from None
    return prediction if prediction.ndim else float(prediction)


def observe(engine: Engine, outcome: float, time: Any, series: Hashable) -> None:
    target, timeline, core = _stamp(time, "time"), engine.timeline, engine.pool.core
    registry = engine.tasks.series.registry
    number = registry.peek(engine.tasks.series.known_as(series), "series")
    if timeline is None or core is None:
        if len(engine.open_rows()[1]):
            raise ValueError(
                "this model's rows have no issue times: give their outcomes to combine"
            )
        return
    key = timeline.key(target)
    if number == len(registry):
        warnings.warn(f"nothing has been issued for the series {series!r}", stacklevel=3)
    elif not math.isnan(outcome):
        timeline.require_unchanged(number, key, outcome, series, time)
        core.observe(
            Arrivals(
                np.array([number], np.uint32), np.array([key]), None, np.array([outcome]), _ALREADY
            )
        )
        timeline.note(number, key, outcome)


def _stamp(value: Any, what: str) -> Stamps:
    try:
        return _read_text(value) if isinstance(value, str) else read_stamps([[value]])
    except BadValue as error:
        raise error.moved(None, what) from None


@lru_cache(1024)
def _read_text(text: str) -> Stamps:
    return read_stamps([[text]])
