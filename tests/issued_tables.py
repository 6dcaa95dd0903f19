"""Tables of forecasts with issue times, on several calendars."""

import numpy as np
import polars as pl

KEYS = {"issued": "made", "time": "for", "series": "shop"}
FLAGS = "--target y --issued made --time for --series shop"


def grid(calendar, count):
    steps = np.arange(count)
    return {
        "numbers": lambda: steps,
        "hour": lambda: np.datetime64("2024-03-01T00:00", "ms") + steps * 3_600_000,
        "day": lambda: np.datetime64("2024-01-29") + steps,
        "weekday": lambda: np.busday_offset("2024-01-03", steps),
        "week": lambda: np.datetime64("2024-01-06") + 7 * steps,
        "month": lambda: (np.datetime64("2023-11") + steps).astype("M8[D]"),
        "month end": lambda: (np.datetime64("2023-11") + steps).astype("M8[D]") - 1,
    }[calendar]()


def issued_table(calendar="week", issues=14, horizons=(1, 2, 3), shops=("b", "a"), seed=0):
    """Expert `near` is best at the first horizon, and `far` at the others."""
    random, times = np.random.default_rng(seed), grid(calendar, issues + max(horizons) + 1)
    axes = np.meshgrid(np.arange(issues), np.arange(len(shops)), horizons, indexing="ij")
    issue, shop, horizon = (axis.reshape(-1) for axis in axes)
    y = (50 + random.normal(size=(len(times), len(shops))).cumsum(axis=0))[issue + horizon, shop]
    sizes = {"near": horizon**2 / 2 + 0.1, "far": 1.5, "gappy": 2}
    columns = {name: y + size * random.normal(0.3, 1, len(y)) for name, size in sizes.items()}
    columns["gappy"][random.random(len(y)) < 0.3] = np.nan
    keys = {"made": times[issue], "for": times[issue + horizon], "shop": np.array(shops)[shop]}
    return pl.DataFrame(keys | {"y": y} | columns, nan_to_null=True)


def as_of(table, issue):
    """The table as it stood when that issue was made."""
    so_far = table.filter(pl.col("made") <= issue)
    first = table.filter(pl.col("made") == issue)["for"].min()
    return so_far.with_columns(pl.when(pl.col("for") <= issue, pl.col("for") < first).then("y"))


def issues_of(table):
    return table["made"].unique().sort().to_list()
