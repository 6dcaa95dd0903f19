"""The public forecast tables on which the default rule is judged."""

import json
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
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
    issued: Any = None
    known_after: Any = None
    # The makers' own ensemble, where they publish one; NaN on the rows that it lacks.
    published: Any = None
    # Whether point forecasts, too, are compared with the median.
    against_median: bool = False

    @property
    def has_quantiles(self) -> bool:
        return isinstance(self.loss, wakeful.losses.Pinball) and self.forecasts.ndim == 3

    def run(self, rule: Any = None, **options: Any) -> Any:
        timing = {} if self.issued is None else {"known_after": self.known_after}
        return wakeful.Combiner(rule, self.loss, **options).run(
            self.forecasts, self.outcomes, self.time, self.series, issued=self.issued, **timing
        )

    def with_forecasts(self, forecasts: Any) -> "ForecastSet":
        return replace(self, forecasts=forecasts)

    def equal_weights(self, statistic: Any) -> Any:
        """`np.nanmean` or `np.nanmedian` over the experts."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Mean of empty slice|All-NaN slice")
            return statistic(self.forecasts, axis=1)

    @cached_property
    def baseline(self) -> Any:
        """What is published without learning: the median of quantiles, and otherwise the mean."""
        return self.equal_weights(
            np.nanmedian if self.has_quantiles or self.against_median else np.nanmean
        )

    @cached_property
    def judged(self) -> Any:
        """The rows with an outcome and a forecast, or with issue times two forecasts."""
        awake = ~np.isnan(self.forecasts.reshape(*self.forecasts.shape[:2], -1)[:, :, 0])
        return (awake.sum(axis=1) > (self.issued is not None)) & ~np.isnan(self.outcomes)

    def measure(self, predictions: Any, rows: Any) -> float:
        """The mean loss on these rows, or for square loss its root."""
        predictions, outcomes = predictions[rows], self.outcomes[rows]
        if self.loss == "brier":
            truth = np.eye(predictions.shape[1])[outcomes]
            return float(np.square(predictions - truth).sum(axis=1).mean())
        errors = (predictions.T - outcomes).T
        if self.loss == "square":
            return float(np.sqrt(np.square(errors).mean()))
        if isinstance(self.loss, str):
            return float(np.abs(errors / (outcomes if self.loss == "percentage" else 1)).mean())
        return float((errors * ((errors > 0) - np.array(self.loss.level))).mean())

    def relative(self, predictions: Any) -> float:
        """The measure of `predictions` over the baseline's, on the judged rows that they have."""
        rows = self.judged & ~np.isnan(predictions.reshape(len(predictions), -1)[:, 0])
        return self.measure(predictions, rows) / self.measure(self.baseline, rows)

    def ratio(self, rule: Any = None) -> float:
        return self.relative(self.run(rule).predictions)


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


def issued_sets(folder: Path, part: str = "issued") -> Iterator[ForecastSet]:
    """Tables with issue times. In `issued` the first three are forecast hubs."""
    for about in json.loads((folder / part / "index.json").read_text()):
        yield _long_set(folder / part, about["name"], about["loss"], about["known_after"])


def retail_sets(folder: Path) -> Iterator[ForecastSet]:
    return (_long_set(folder / "retail", name, "square", "0d") for name in ("oj", "carparts"))


def further_sets(folder: Path) -> list[ForecastSet]:
    """Weather, wind power, hospital beds, rodents and retail. Some means here are absurd."""
    sets = [*issued_sets(folder, "fresh"), *retail_sets(folder)]
    return [replace(data, against_median=True) for data in sets]


def promotions(folder: Path, data: ForecastSet) -> Any:
    """For each row of oj, whether the brand was advertised that week."""
    history = pl.read_parquet(folder / "retail/oj_history.parquet")
    rows = pl.DataFrame({"series": data.series.astype(str), "time": data.time})
    joined = rows.join(history, on=["series", "time"], how="left", maintain_order="left")
    return joined["feat"].to_numpy() > 0.5


def _long_set(folder: Path, name: str, loss: Any, known_after: str) -> ForecastSet:
    keys, long = ["issued", "series", "time"], pl.read_parquet(folder / f"{name}.parquet")
    parts = long.drop(*keys, "model", "y").columns
    rows = long.select(*keys, "y").unique().sort(keys).with_row_index("row")
    long = long.join(rows.select(*keys, "row"), on=keys)
    experts = long["model"].rank("dense").to_numpy() - 1
    forecasts = np.full((len(rows), experts.max() + 1, len(parts)), np.nan)
    forecasts[long["row"].to_numpy(), experts] = long.select(parts).to_numpy()
    if parts == ["value"]:
        forecasts = forecasts[:, :, 0]
    else:
        loss = wakeful.losses.Pinball([float(part[1:]) for part in parts])
    published = None
    if (path := folder / f"{name}.published.parquet").exists():
        joined = rows.join(pl.read_parquet(path), on=keys, how="left", maintain_order="left")
        published = joined.select(parts).to_numpy().squeeze()
    y, time, series, issued = (rows[name].to_numpy() for name in ("y", "time", "series", "issued"))
    return ForecastSet(name, loss, forecasts, y, time, series, issued, known_after, published)


def nixtla_set(folder: Path) -> ForecastSet:
    """Simulated sales, forecast a week ahead by four models of statsforecast."""
    table = pl.read_csv(folder / "raw/nixtla_cv.csv", try_parse_dates=True)
    forecasts = table.select("Naive", "SeasonalNaive", "HistoricAverage", "AutoETS").to_numpy()
    columns = (table[name].to_numpy() for name in ("y", "ds", "unique_id", "cutoff"))
    return ForecastSet("nixtla_cv", "square", forecasts, *columns)


def daily_load_set(folder: Path) -> ForecastSet:
    return _set("load_daily", "square", _read(folder / "load_daily.csv.gz"))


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
