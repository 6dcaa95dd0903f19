"""The public forecast tables on which the default rule is judged."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import wakeful


@dataclass(frozen=True)
class ForecastSet:
    name: str
    loss: Any
    forecasts: Any
    outcomes: Any
    time: Any = None
    series: Any = None

    def run(self, rule: Any = None, *, pooled: bool = False, **options: Any) -> Any:
        model = wakeful.Combiner(rule, self.loss, **options)
        return model.run(self.forecasts, self.outcomes, self.time, None if pooled else self.series)

    def ratio(self, rule: Any = None, *, pooled: bool = False) -> float:
        """The rule's RMSE or MAE over the plain average's."""
        figures = self.run(rule, pooled=pooled).summary().to_dict()
        return float(figures["combined"] / figures["average"])


def _set(name: str, loss: Any, table: pl.DataFrame, *keys: str) -> ForecastSet:
    forecasts = table.drop("y", *keys).cast(pl.Float64).to_numpy(order="c")
    columns = [table[key].rank("dense").to_numpy() for key in keys]
    return ForecastSet(name, loss, forecasts, table["y"].to_numpy(), *columns)


def _read(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, infer_schema_length=None)


def main_sets(folder: Path) -> Iterator[ForecastSet]:
    for market in ("BE", "DE", "NP"):
        stamp = pl.col("time").str
        table = _read(folder / f"epf_{market}.csv.gz")
        table = table.with_columns(time=stamp.slice(0, 10), hour=stamp.slice(11, 2))
        yield _set(f"epf_{market}", "absolute", table, "time", "hour")
    table = _read(folder / "srft.csv.gz").drop("type", "latitude", "longitude", "elevation")
    yield _set("srft", "square", table, "date", "station")
    table = _read(folder / "flusight_median.csv.gz")
    yield _set("flusight_median", "absolute", table, "date", "location")
    yield _set("spf_cpi", "absolute", _read(folder / "spf_cpi.csv.gz"), "quarter")
    yield _set("tennis", "square", _read(folder / "tennis.csv.gz"), "date")
    yield _set("load_weekly", "square", _read(folder / "load_weekly.csv"))


def other_sets(folder: Path) -> Iterator[ForecastSet]:
    """Further tables, with other losses."""
    table = _read(folder / "football_england.csv.gz")
    books = [name[:-2] for name in table.columns if name.endswith("_H")]
    odds = np.stack(
        [table.select(f"{b}_{r}" for r in "HDA").cast(pl.Float64).to_numpy() for b in books], 1
    )
    chances = 1 / odds / (1 / odds).sum(axis=2, keepdims=True)
    results = table["result"].replace_strict({"H": 0, "D": 1, "A": 2}).to_numpy()
    yield ForecastSet(
        "football_england", "brier", chances, results, table["date"].rank("dense").to_numpy()
    )
    table = _read(folder / "flusight_quantiles.csv.gz").filter(
        pl.col("model") != "FluSight-ensemble"
    )
    table = table.pivot("model", index=["date", "location", "y"], values="q95")
    yield _set("flusight, 95% quantile", wakeful.losses.Pinball(0.95), table, "date", "location")
    # All of a series' horizons come from one origin, so a series is one time.
    yield _set(
        "m3, series by series",
        "percentage",
        _read(folder / "m3.csv.gz").drop("period", "type", "h"),
        "series",
    )


def simulated_sets() -> Iterator[ForecastSet]:
    """Three kinds of table that the public ones lack, each with 200 times of 24 series."""
    random, shape = np.random.default_rng(0), (4800, 6)
    time, series = np.divmod(np.arange(shape[0]), 24)
    truth = random.normal(size=(200, 24)).cumsum(axis=0).reshape(-1, 1)
    noise, experts = random.normal(size=shape), np.arange(shape[1])
    errors = {
        "equal experts": noise,
        "a best expert for each series": noise * np.where(series[:, None] % 6 == experts, 0.3, 2),
        "near-copies": np.where(experts, noise / 3 + 1.5 * noise[:, 1:2], 1.8 * noise),
    }
    for name, error in errors.items():
        outcomes = truth[:, 0] + random.normal(size=shape[0])
        yield ForecastSet(f"simulated: {name}", "square", truth + error, outcomes, time, series)


def baseline_radii(data: ForecastSet, errors: Any, level: float) -> Any:
    """The `level` quantile of each series' last 100 absolute errors; NaN before it has ten."""
    radii = np.full(len(errors), np.nan)
    for series in np.unique(data.series):
        rows = np.flatnonzero(data.series == series)
        rows = rows[np.argsort(data.time[rows], kind="stable")]
        past = pl.Series(errors[rows], nan_to_null=True).shift(1)
        radii[rows] = past.rolling_quantile(level, "linear", 100, min_samples=10).to_numpy()
    return radii


def interval_figures(data: ForecastSet, level: float = 0.9) -> tuple[float, float]:
    """The coverage, and the Winkler score over the baseline's on the rows that both cover."""
    result = data.run(interval=level)
    errors, radii = np.abs(data.outcomes - result.predictions), (result.upper - result.lower) / 2
    baseline = baseline_radii(data, errors, level)
    rows = np.isfinite(radii + baseline + errors)
    ours, theirs = (
        np.mean(r[rows] + np.maximum(errors[rows] - r[rows], 0) / (1 - level))
        for r in (radii, baseline)
    )
    return result.summary().to_dict()["coverage"], float(ours / theirs)
