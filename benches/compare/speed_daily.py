"""What a day's run costs at two ages of a state, and the memory that many horizons take."""

import shutil
import tempfile
import time
import tracemalloc
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import wakeful
from harness import Line, duration, extra_memory

KEYS = {"issued": "issued", "time": "time", "series": "series"}
CALENDARS = {
    "daily": lambda steps: np.datetime64("2020-01-01") + steps,
    "weekday": lambda steps: np.busday_offset("2020-01-01", steps),
    "monthly": lambda steps: (np.datetime64("1940-01") + steps).astype("M8[D]"),
}


def issues(days: range, series: int, horizons: int, experts: int, calendar: str = "daily") -> Any:
    day, shop, ahead = np.indices((len(days), series, horizons), np.int32).reshape(3, -1)
    day, dates, random = day + days.start, CALENDARS[calendar], np.random.default_rng(days.start)
    y = 100 + 10 * np.sin(day + ahead + 1.0 + shop)
    keys = {"issued": dates(day), "time": dates(day + ahead + 1), "series": shop, "y": y}
    return pl.DataFrame(keys | {f"m{m}": random.normal(y, 1 + m) for m in range(experts)})


def one_day(state: Path, day: int, calendar: str, *, traced: bool) -> float:
    """The CPU seconds, or the peak of Python's and NumPy's memory. The state is left as it was."""
    table, before = issues(range(day, day + 1), 100, 7, 10, calendar), state.read_bytes()
    if traced:
        tracemalloc.start()
    start = time.process_time()
    wakeful.combine(table, state=state)
    cost = tracemalloc.get_traced_memory()[1] if traced else time.process_time() - start
    tracemalloc.stop()
    state.write_bytes(before)
    return cost


def lines() -> Iterable[Line]:
    for calendar in CALENDARS:
        folder = tempfile.mkdtemp()
        states = {days: Path(folder, str(days)) for days in (10, 1000)}
        for days, state in states.items():
            for day in range(days):
                table = issues(range(day, day + 1), 100, 7, 10, calendar)
                wakeful.combine(table, **KEYS, state=state)
        # In turn, so that a busy host slows both alike.
        costs = [
            [one_day(state, day, calendar, traced=traced) for day, state in states.items()]
            for traced in [False] * 15 + [True]
        ]
        sizes = [state.stat().st_size for state in states.values()]
        young, old = np.transpose([np.min(costs[:-1], axis=0), costs[-1], sizes])
        ratios = old / young
        shutil.rmtree(folder)
        yield Line(
            f"`state`, day 1,000 of 100 series x 7 horizons x 10, {calendar}",
            duration(old[0]),
            f"day 10, {duration(young[0])}",
            "{:.2f}x the time, {:.2f}x the memory, {:.2f}x the file".format(*ratios),
        )
    here = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); import speed_daily as d"
    setup = f"{here}\ntable = d.issues(range(100), 1000, 28, 10)"
    seconds, size = extra_memory(setup, "wakeful.combine(table, **d.KEYS).summary()")
    memory = f"extra memory {size * 1e6 / (8 * 11 * 2_800_000):.1f}x the numbers"
    yield Line(
        "1,000 series x 28 horizons x 10 experts x 100 issues", f"{duration(seconds)}, {memory}"
    )
