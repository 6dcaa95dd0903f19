"""Table 3.1, on public flight cancellations in place of private tuberculosis tests."""

import polars as pl
from scipy.special import entr

from common import arguments, print_table
from wakeful import RateEstimator, rules

flights = pl.read_csv(arguments(__doc__).data / "flights_cancelled.csv.gz")
routes = flights["carrier", "origin", "dest"]
methods = {
    "One rate for all": rules.Multitask(1),
    "Each task alone": rules.AggregatingAlgorithm(),
    "Algorithm 10, sigma = 0.1": rules.Multitask(0.1),
    "Algorithm 10, mixed over sigma (the default)": rules.Multitask(),
}
results = {name: RateEstimator(rule).run(flights["y"], routes) for name, rule in methods.items()}
totals = {name: result.losses.sum() for name, result in results.items()}
rows, events = results["Each task alone"].to_frame()["rows", "events"].to_numpy().T
rate = events.sum() / rows.sum()
totals["The best rate for all in hindsight"] = rows.sum() * (entr(rate) + entr(1 - rate))
totals["Each task's best rate in hindsight"] = rows @ (
    entr(events / rows) + entr(1 - events / rows)
)
print_table(
    ["Method", "Total log loss, nats"], ([name, f"{total:,.1f}"] for name, total in totals.items())
)
