"""What a day's run costs at two ages of a state, and the memory that many horizons take."""

import shutil
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import wakeful
from harness import Line, duration, extra_memory

KEYS = {"issued": "issued", "time": "time", "series": "series"}
START = np.datetime64("2020-01-01")


def issues(days: range, series: int, horizons: int, experts: int) -> Any:
    day, shop, ahead = np.indices((len(days), series, horizons), np.int32).reshape(3, -1)
    day, random = day + days.start, np.random.default_rng(days.start)
    y = 100 + 10 * np.sin(day + ahead + 1.0 + shop)
    keys = {"issued": START + day, "time": START + day + ahead + 1, "series": shop, "y": y}
    return pl.DataFrame(keys | {f"m{m}": random.normal(y, 1 + m) for m in range(experts)})


def morning(state: str | Path, day: int, corrected: int) -> float:
    """Gives a state one issue, the newest outcomes, and corrections of so many before them."""
    back, shop = np.indices((corrected + 1, 100), np.int32).reshape(2, -1)
    y = (100 + 10 * np.sin(day - back + shop)) * (1 - 0.01 * (corrected - back))
    outcomes = pl.DataFrame({"time": START + day - back, "series": shop, "y": y})
    table, start = issues(range(day, day + 1), 100, 7, 10).drop("y"), time.process_time()
    wakeful.combine(table, **KEYS, outcomes=outcomes, state=state)
    return time.process_time() - start


def lines() -> Iterable[Line]:
    here = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); import speed_daily as d"
    for corrected in (0, 3):
        with tempfile.TemporaryDirectory() as folder:
            states = {days: Path(folder, str(days)) for days in (10, 100, 1000)}
            for day in range(1000):
                morning(states[1000], day, corrected)
                if day + 1 in (10, 100):
                    shutil.copy(states[1000], states[day + 1])
            sizes, copy = [state.stat().st_size for state in states.values()], f"{folder}/copy"
            # In turn, so that a busy host slows both alike.
            times = [
                [morning(shutil.copy(states[day], copy), day, corrected) for day in (10, 1000)]
                for _ in range(15)
            ]
            memory = [
                extra_memory(here, f"d.morning({str(states[day])!r}, {day}, {corrected})")[1]
                for day in (10, 1000)
            ]
        young, old = np.min(times, axis=0)
        yield Line(
            "`state`, day 1,000 of 100 series x 7 horizons x 10"
            + ", correcting 3 days" * (corrected > 0),
            duration(old),
            f"day 10, {duration(young)}",
            f"{old / young:.2f}x the time, {memory[1] / memory[0]:.2f}x the memory; "
            f"{sizes[2] / sizes[1]:.1f}x the file of day 100",
        )
    setup = f"{here}\ntable = d.issues(range(100), 1000, 28, 10)"
    seconds, size = extra_memory(setup, "wakeful.combine(table, **d.KEYS).summary()")
    memory = f"extra memory {size * 1e6 / (8 * 11 * 2_800_000):.1f}x the numbers"
    yield Line(
        "1,000 series x 28 horizons x 10 experts x 100 issues", f"{duration(seconds)}, {memory}"
    )
