"""Prints what seasons and contexts are worth: the last tables of docs/uncertainty.md."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import wakeful
from forecast_sets import promotions, retail_sets
from harness import data_folder, print_table

# The minutes between rows, the rows in a cycle, and the rows in all.
CYCLES = {"day": (60, 24, 2400), "week": (1440, 7, 700), "week of hours": (60, 168, 5000)}


def simulated(cycle: str, pattern: str | None) -> tuple[Any, ...]:
    """The forecasts, outcomes, times and slots, with a pattern in the errors' "bias" or "size"."""
    (minutes, slots, rows), random = CYCLES[cycle], np.random.default_rng(0)
    steps = np.arange(rows)
    bias = 5 * random.normal(size=slots) * (pattern == "bias")
    size = np.where((np.arange(slots) < slots / 3) & (pattern == "size"), 5, 1)
    truth, slot = 100 + 20 * random.normal(size=rows), steps % slots
    outcomes = truth + bias[slot] + size[slot] * random.normal(size=rows)
    time = np.datetime64("2024-01-01T00:00") + steps * minutes
    return truth[:, None] + random.normal(0, 0.5, (rows, 3)), outcomes, time, slot


def electricity(folder: Path) -> tuple[Any, ...]:
    """The same for half-hourly demand, forecast by its mean over a day that ended a day before."""
    table = pl.read_csv(folder / "fresh/elec2.csv.gz", try_parse_dates=True)
    y, time = table["y"].to_numpy(), table["time"].to_numpy()[96:]
    means = np.convolve(y, np.ones(48) / 48)[48 : len(y) - 48, None]
    return means, y[96:], time, np.arange(len(time)) % 48


def interval_score(forecasts: Any, outcomes: Any, *keys: Any) -> float:
    """That of the 90% interval, after the first quarter of the rows."""
    result: Any = wakeful.Combiner(interval=0.9).run(forecasts, outcomes, *keys)
    misses = np.maximum(result.lower - outcomes, 0) + np.maximum(outcomes - result.upper, 0)
    return float((result.upper - result.lower + 20 * misses)[len(outcomes) // 4 :].mean())


def orange_juice(folder: Path, role: str) -> tuple[float, list[float], int]:
    """With the promotions as "context" or to "ignore": the bottom series' RMSSE from the ninth
    issue on, their 95% quantile's coverage outside promotions and in them, and all alerts."""
    data = next(retail_sets(folder))
    keys = {"issued": data.issued, "time": data.time, "series": data.series.astype(str)}
    models = {f"m{n}": x for n, x in enumerate(data.forecasts.T)}
    promo = pl.Series("promo", promotions(folder, data))
    table = pl.DataFrame(keys | models | {"y": data.outcomes}).with_columns(promo)
    options: dict[str, Any] = {name: name for name in keys} | {role: "promo"}
    result = wakeful.combine(table, known_after="0d", quantiles=[0.95], **options)
    late, y = pl.col("issued").rank("dense") > 8, pl.col("y")
    rows = result.to_frame().with_columns(promo).filter(late, pl.col("series").str.contains("/"))
    covered = rows.group_by("promo").agg((y <= pl.col("quantile_0.95")).mean()).sort("promo")
    history = pl.read_parquet(folder / "retail/oj_history.parquet").sort("time")
    history = history.filter(pl.col("time") <= table["issued"].min())
    steps = history.group_by("series").agg(step=(y.diff() ** 2).mean())
    errors = rows.group_by("series").agg(((y - pl.col("prediction")) ** 2).mean())
    rmsse = errors.join(steps, "series").select((y / pl.col("step")).sqrt().mean()).item()
    return rmsse, covered["y"].to_list(), len(result.alerts())


def season_lines(folder: Path) -> Iterator[list[str]]:
    tables = {f"{x}, by the {c}": simulated(c, x) for x in ("bias", "size") for c in CYCLES}
    for name, (*rows, time, slot) in (tables | {"elec2": electricity(folder)}).items():
        named = interval_score(*rows, time, slot)
        yield [name, *(f"{interval_score(*rows, *keys) / named:.2f}" for keys in ([time], []))]


if __name__ == "__main__":
    print_table(["Pattern", "With dates", "Without"], season_lines(data_folder()))
    figures = {role: orange_juice(data_folder(), role) for role in ("context", "ignore")}
    print_table(
        ["Promotions as", "RMSSE", "Covered outside them", "In them"],
        (
            [f"`{role}=`", f"{rmsse:.3f}", *(f"{share:.1%}" for share in covered)]
            for role, (rmsse, covered, _) in figures.items()
        ),
    )
