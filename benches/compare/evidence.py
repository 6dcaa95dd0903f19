"""Prints the size of the test, the alerts on electricity prices, and the cost of a summary."""

import time
import warnings
from collections import Counter

import numpy as np
import polars as pl

import wakeful
from forecast_sets import retail_sets
from harness import data_folder, print_table
from wakeful import rules

MARKETS, DAYS = ["BE", "DE", "NP"], 16
DAILY = {"time": "time", "every": "1d", "series": "hour"}


def false_rejections(issues: int, runs: int = 1000) -> float:
    """The combination is the first expert, since the prior gives the second no weight."""
    rng, days, rejected = np.random.default_rng(issues), np.arange(issues), 0
    for _ in range(runs):
        errors = [np.convolve(rng.normal(size=issues + 6), np.ones(7), "valid") for _ in "ab"]
        model = wakeful.Combiner(rules.AggregatingAlgorithm(eta=1e-12), prior=[1, 1e-12])
        result = model.run(np.transpose(errors) + 100, np.full(issues, 100), days + 7, issued=days)
        rejected += result.compare(1).p_value < 0.05
    return rejected / runs


def faults_found(table: pl.DataFrame, rng: np.random.Generator) -> dict[str, bool]:
    """Each fault is put into the last day of one of the three most trusted experts."""
    today = np.arange(len(table)) >= len(table) - 24
    table = table.with_columns(y=pl.when(pl.Series(~today)).then("y"))
    trusted = list(wakeful.combine(table, **DAILY).summary().to_dict()["latest_weights"])
    expert, hour = (
        trusted[rng.integers(3)],
        np.arange(len(table)) == len(table) - rng.integers(25, 49),
    )
    feed, y = table[expert].to_numpy(), table["y"].to_numpy()
    feeds = {
        "a feed times 1000": feed * 1000,
        "a feed times 10": feed * 10,
        "a feed of zeros": 0,
        "a blank feed": np.nan,
        "yesterday's feed again": np.roll(feed, 24),
        "a feed stuck at its last value": feed[-25],
    }
    spoiled = {name: pl.Series(expert, np.where(today, x, feed)) for name, x in feeds.items()}
    for name, factor in [("an outcome times 10", 10), ("an outcome of 0", 0)]:
        spoiled[name] = pl.Series("y", np.where(hour, y * factor, y))
    found = {}
    for name, column in spoiled.items():
        alerts = wakeful.combine(table.with_columns(column), **DAILY).summary().to_dict()["alerts"]
        found[name] = any(x["newest"] and (x["expert"] or "y") == column.name for x in alerts)
    return found


def summary_seconds() -> float:
    rng, rows = np.random.default_rng(0), np.arange(10**6)
    y = rng.normal(50, 5, len(rows))
    forecasts = y[:, None] + rng.normal(size=(len(rows), 20))
    result = wakeful.Combiner().run(forecasts, y, rows // 100, rows % 100)
    start = time.process_time()
    result.summary()
    return time.process_time() - start


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    print_table(
        ["Issues", "Rejected at 5%"],
        ([str(n), f"{false_rejections(n):.1%}"] for n in (30, 100, 500)),
    )
    rng, found, counts = np.random.default_rng(1), Counter[str](), []
    for market in MARKETS:
        table = pl.read_csv(data_folder() / f"epf_{market}.csv.gz", try_parse_dates=True)
        alerts = len(wakeful.combine(table, interval=0.9, **DAILY).alerts())
        counts.append([market, f"{len(table):,}", str(alerts)])
        for day in rng.integers(40, len(table) // 24, DAYS).tolist():
            found.update(faults_found(table[(day - 40) * 24 : (day + 1) * 24], rng))
    for data in retail_sets(data_folder()):
        counts.append([data.name, f"{len(data.outcomes):,}", str(len(data.run().alerts()))])
    print_table(["Table", "Rows", "Alerts"], counts)
    print_table(
        ["Fault", "Found on the day"],
        ([name, f"{count:d} of {DAYS * len(MARKETS)}"] for name, count in found.items()),
    )
    print(f"A summary of 1,000,000 rows, 20 experts and 100 series: {summary_seconds():.2f} s")
