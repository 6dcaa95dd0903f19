"""Prints the tables of docs/uncertainty.md: intervals and quantiles from point forecasts."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import wakeful
from forecast_sets import main_sets
from harness import data_folder, print_table

LEVELS = [0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99]
OPTIONS: dict[str, Any] = {"interval": 0.9, "quantiles": LEVELS}
WINDOW = 182


@dataclass(frozen=True)
class Issued:
    """What was issued for a table. A task is one series at one horizon."""

    name: str
    result: Any
    outcomes: Any
    task: Any
    issued: Any
    # When each outcome became known, on the clock of `issued`.
    known: Any

    def pasts(self, errors: Any) -> Iterator[tuple[int, Any]]:
        """Each row, with the errors of its task that were known when it was issued."""
        for task in np.unique(self.task):
            rows = np.flatnonzero((self.task == task) & ~np.isnan(errors))
            rows = rows[np.argsort(self.known[rows], kind="stable")]
            counts, past = (
                np.searchsorted(self.known[rows], self.issued[rows], "right"),
                errors[rows],
            )
            yield from ((row, past[:count]) for row, count in zip(rows, counts, strict=True))


def wide_tables(folder: Path) -> Iterator[tuple[Issued, Any]]:
    """Each comes with the plain average of its forecasts."""
    for data in main_sets(folder):
        if data.series is not None:
            keys = data.series, data.time, data.time + 1
            table = Issued(data.name, data.run(**OPTIONS), data.outcomes, *keys)
            yield table, np.nanmean(data.forecasts, axis=1)


def long_tables(folder: Path) -> Iterator[Issued]:
    """Tables with issue times. Of a hub's quantiles, only the medians are used."""
    for entry in json.loads((folder / "issued" / "index.json").read_text()):
        table = pl.read_parquet(folder / "issued" / f"{entry['name']}.parquet")
        if not (values := {"value", "q0.5"} & set(table.columns)):
            continue
        value, keys = values.pop(), ["issued", "time", "series"]
        result = wakeful.combine(
            table.select(*keys, "model", value, "y"),
            target="y",
            time="time",
            series="series",
            issued="issued",
            known_after=entry["known_after"],
            forecaster="model",
            value=value,
            loss="square" if value == "value" else "absolute",
            **OPTIONS,
        )
        rows = result.to_frame()
        issued, time = (rows[key].cast(pl.Date).to_physical().to_numpy() for key in keys[:2])
        days = {"D": 1, "W": 7, "M": 30.4, "Q": 91.3}[entry["period"][0]]
        horizon = np.round((time - issued - (time - issued).min()) / days)
        task = rows["series"].rank("dense").to_numpy() * (horizon.max() + 1) + horizon
        known = np.maximum(time + int(entry["known_after"][:-1]), issued + 1)
        yield Issued(entry["name"], result, rows["y"].to_numpy(), task, issued, known)


def quantile_figures(table: Issued, centres: Any, least: int) -> tuple[float, float]:
    """The pinball loss over that of `centres` plus the quantiles of their recent errors, and the
    largest gap between a level and its coverage, where `least` errors were known."""
    baseline = np.full((len(centres), len(LEVELS)), np.nan)
    for row, past in table.pasts(table.outcomes - centres):
        if len(past) >= least:
            baseline[row] = centres[row] + np.quantile(past[-WINDOW:], LEVELS)
    if np.nanmin(table.outcomes) >= 0:
        baseline = np.maximum(baseline, 0)
    rows, levels = ~np.isnan(baseline[:, 0]), np.array(LEVELS)
    ours, theirs = (
        table.outcomes[rows, None] - q[rows] for q in (table.result.quantiles, baseline)
    )
    mine, other = (np.maximum(levels * e, (levels - 1) * e).mean() for e in (ours, theirs))
    # An outcome equal to its quantile, as a count of 0 often is, may be counted on either side.
    gaps = np.maximum((ours < 0).mean(axis=0) - levels, levels - (ours <= 0).mean(axis=0))
    return float(mine / other), float(gaps.max())


def interval_figures(table: Issued) -> tuple[float, float, float]:
    """The coverage of finite intervals; that once a task has 20 outcomes; and the Winkler score
    over that of the 90% quantile of the task's last 100 absolute errors, once it has ten."""
    result, outcomes = table.result, table.outcomes
    errors = np.abs(outcomes - result.predictions)
    radii, seen = np.full(len(errors), np.nan), np.zeros(len(errors))
    for row, past in table.pasts(errors):
        seen[row] = len(past)
        if len(past) >= 10:
            radii[row] = np.quantile(past[-100:], 0.9)
    rows, floor = seen >= 10, 0 if np.nanmin(outcomes) >= 0 else -np.inf

    def winkler(lower: Any, upper: Any) -> float:
        beyond = np.maximum(lower - outcomes, 0) + np.maximum(outcomes - upper, 0)
        return float((upper - lower + 20 * beyond)[rows].mean())

    baseline = winkler(np.maximum(result.predictions - radii, floor), result.predictions + radii)
    covered = (result.lower <= outcomes) & (outcomes <= result.upper)
    return (
        covered[np.isfinite(result.upper + outcomes)].mean(),
        covered[seen >= 20].mean(),
        winkler(result.lower, result.upper) / baseline,
    )


if __name__ == "__main__":
    wide, rows = list(wide_tables(data_folder())), []
    prices = [(t.name, *quantile_figures(t, mean, WINDOW)) for t, mean in wide if "epf" in t.name]
    print_table(
        ["Data", "Pinball ratio", "Largest gap"],
        ([name, f"{ratio:.3f}", f"{gap:.3f}"] for name, ratio, gap in prices),
    )
    for table in [*(table for table, _ in wide), *long_tables(data_folder())]:
        ratio, gap = quantile_figures(table, table.result.predictions, 10)
        overall, late, winkler = interval_figures(table)
        cells = f"{ratio:.3f}", f"{gap:.3f}", f"{overall:.1%}", f"{late:.1%}", f"{winkler:.3f}"
        rows.append([table.name, *cells])
    header = ["Pinball ratio", "Largest gap", "Intervals cover", "After 20 outcomes"]
    print_table(["Data", *header, "Winkler ratio"], rows)
