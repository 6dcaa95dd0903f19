"""A backtest of the M5 contest's shape, against polars reading, averaging and writing it."""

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
        backtest(SERIES, range(WINDOWS)).write_parquet(whole)
        backtest(SERIES // 10, range(WINDOWS)).write_parquet(tenth)
        backtest(SERIES, range(WINDOWS, WINDOWS + 1)).write_parquet(window)
        floor = min(measured("-c", _POLARS, whole, theirs)[0] for _ in range(3))

        def run(table: Path, *options: object) -> tuple[float, float]:
            return measured(*command(), "combine", table, "--out", ours, *options)

        def line(job: str, seconds: float, size: float) -> Line:
            peer = f"polars on the backtest: {duration(floor)}"
            return Line(
                job,
                (f"{duration(seconds)}, {size / 1e9:.2f} GB"),
                peer,
                f"{seconds / floor:.1f}x as long",
            )

        large = min(run(whole) for _ in range(3))
        assert (
            pl.read_parquet(ours)
            .drop("prediction")
            .equals(pl.read_parquet(theirs).drop("prediction"))
        )
        yield line(
            (f"{SERIES:,} series x {HORIZONS} horizons x {WINDOWS} windows x {MODELS}"), *large
        )
        yield line("The same, each series a group of `by`", *run(whole, "--by", "unique_id"))
        small = min(run(tenth) for _ in range(3))
        ratios = "{:.1f}x the time, {:.1f}x the memory".format(*np.divide(large, small))
        yield Line(
            ("The same, against a tenth of the series"),
            duration(large[0]),
            duration(small[0]),
            ratios,
        )
        state = "--state", Path(folder, "state")
        yield line("The same, as a state's first run", *run(whole, *state))
        yield line("The next window on that state", *run(window, *state))
        backtest(SERIES, range(WINDOWS + 1, WINDOWS + 2)).write_parquet(window)
        yield line("The window after it, which writes a checkpoint", *run(window, *state))
