"""A backtest of the M5 contest's shape, against polars reading, averaging and writing it."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from harness import Line, command, duration
from speed_command import measured

SERIES, HORIZONS, WINDOWS, MODELS = 30_490, 28, 6, 8
_POLARS = """
import sys, polars as pl
table = pl.read_parquet(sys.argv[1])
mean = pl.mean_horizontal(pl.selectors.starts_with("model"))
table.select("cutoff", "ds", "unique_id", "y", prediction=mean).write_parquet(sys.argv[2])
"""


def backtest(series: int, windows: range) -> pl.DataFrame:
    """Counts with a weekly season, in Nixtla's layout."""
    item, window, ahead = np.indices((series, len(windows), HORIZONS), np.int32).reshape(3, -1)
    cutoff, random = HORIZONS * (window + windows.start), np.random.default_rng(windows.start)
    day, start = cutoff + ahead + 1, np.datetime64("2015-11-01", "us")
    sizes = np.random.default_rng(0).lognormal(-0.3, 1.2, series)
    rate = sizes[item] * (1 + 0.3 * np.sin(day * 2 * np.pi / 7))
    names = pl.Series([f"FOODS_{n % 3 + 1}_{n // 10:04}_CA_{n % 10}" for n in range(series)])
    keys = {"unique_id": names.gather(item), "ds": start + day.astype("m8[D]")}
    keys |= {"cutoff": start + cutoff.astype("m8[D]"), "y": random.poisson(rate).astype(float)}
    errors = (random.lognormal(0.03 * m - 0.1, 0.1 + 0.05 * m, len(rate)) for m in range(MODELS))
    return pl.DataFrame(keys | {f"model{m}": rate * error for m, error in enumerate(errors)})


def lines() -> Iterable[Line]:
    with tempfile.TemporaryDirectory() as folder:
        whole, tenth, window, ours, theirs = (Path(folder, f"{n}.parquet") for n in range(5))
        state, copy = Path(folder, "state"), Path(folder, "copy")
        backtest(SERIES, range(WINDOWS)).write_parquet(whole)
        backtest(SERIES // 10, range(WINDOWS)).write_parquet(tenth)

        def run(table: Path, *options: object, rounds: int = 5) -> tuple[float, float, float]:
            """The best time, the most memory and polars' best time. The two sides take turns."""
            found = []
            for _ in range(rounds):
                if copy in options:
                    shutil.copy(state, copy)
                os.sync()
                floor = measured("-c", _POLARS, whole, theirs)[0]
                own = measured(*command(), "combine", table, "--out", ours, *options)
                found.append((*own, floor))
            times, sizes, floors = zip(*found, strict=True)
            return min(times), max(sizes), min(floors)

        def line(job: str, seconds: float, size: float, floor: float) -> Line:
            return Line(
                job,
                f"{duration(seconds)}, {size / 1e9:.2f} GB",
                f"polars on the backtest: {duration(floor)}",
                f"{seconds / floor:.1f}x as long",
            )

        large = run(whole)
        written = (pl.read_parquet(path).drop("prediction") for path in (ours, theirs))
        assert next(written).equals(next(written))
        yield line(
            f"{SERIES:,} series x {HORIZONS} horizons x {WINDOWS} windows x {MODELS}", *large
        )
        yield line("The same, each series a group of `by`", *run(whole, "--by", "unique_id"))
        small = run(tenth)
        ratios = "{:.1f}x the time, {:.1f}x the memory".format(*np.divide(large, small))
        job = "The same, against a tenth of the series"
        yield Line(job, duration(large[0]), duration(small[0]), ratios)
        yield line("The same, as a state's first run", *run(whole, "--state", state, rounds=1))
        jobs = "The next window on that state", "The window after it, which writes a checkpoint"
        for number, job in enumerate(jobs, WINDOWS):
            backtest(SERIES, range(number, number + 1)).write_parquet(window)
            yield line(job, *run(window, "--state", copy))
            copy.replace(state)
