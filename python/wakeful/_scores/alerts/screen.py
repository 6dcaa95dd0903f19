"""The default rule's screen, run beside a rule that has none, so that wild means the same."""

import json
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from wakeful import _core
from wakeful._inputs.arrays import Floats, Indices
from wakeful._time.stamps import Keys

_SETTINGS = {
    "rule": {"Auto": {}},
    "losses": ["Absolute"],
    "update": {"Mean": {"eta": None, "gradient": True}},
    "quantiles": [],
    "delay": 0,
}


class Rows(NamedTuple):
    """In order of issue. Without `times`, an outcome is known as soon as its issue is over."""

    values: Floats
    outcomes: Floats
    series: Indices
    issues: Keys
    times: Keys | None = None


class Outcomes(NamedTuple):
    """For rows that were screened before."""

    series: Indices
    times: Keys
    values: Floats


class Wild(NamedTuple):
    # A row and an expert.
    forecasts: Keys
    # A row, which is negative if it was screened before, a series and a time.
    outcomes: Keys


class Screen:
    def __init__(self, saved: bytes = b"") -> None:
        self._core = _core.Combiner.from_bytes(saved) if saved else None

    def to_bytes(self) -> bytes:
        return b"" if self._core is None else self._core.to_bytes()

    def expire(self, before: int) -> None:
        if self._core is not None:
            self._core.expire(before)

    def run(self, rows: Rows, earlier: Outcomes | None = None) -> Wild:
        experts = rows.values.shape[1]
        if self._core is None:
            self._core = _core.Combiner(json.dumps(_SETTINGS), np.ones(experts), 1)
        table = _core.Table(np.ascontiguousarray(rows.values), 1, rows.outcomes, None)
        _, wild = self._core.run(table, _plan(rows, earlier), list(range(experts)), 0, None)
        return Wild(wild[0].reshape(-1, 2), wild[1].reshape(-1, 3))


def _plan(rows: Rows, earlier: Outcomes | None) -> SimpleNamespace:
    """The core's plan. An issue knows the outcomes from before the first time that it forecasts."""
    closes = np.r_[rows.issues[1:] != rows.issues[:-1], True][: len(rows.issues)]
    unused = ["order", "cells", "groups", "contexts", "local_times"]
    unused += ["clock", "ranks", "keys", "arrivals"]
    plan = SimpleNamespace(
        **dict.fromkeys(unused), closes=closes, settle=0, learn=True, is_last=False
    )
    plan.tasks = rows.series.astype(np.uint32)
    if rows.times is not None:
        starts = np.flatnonzero(np.roll(closes, 1))
        plan.clock = np.minimum.reduceat(rows.times, starts) - 1, rows.times
        plan.keys, plan.ranks = (rows.times, rows.issues), np.zeros(0, np.uint32)
        if earlier is not None:
            series, times = earlier.series.astype(np.uint32), np.ascontiguousarray(earlier.times)
            plan.arrivals = SimpleNamespace(
                series=series, times=times, issued=None, outcomes=earlier.values, known=times
            )
    return plan
