"""Section 3.4.2's mixture over all M inclusion rates, on the flights of `multitask.py`."""

import numpy as np
import polars as pl
from scipy.special import logsumexp

from common import arguments
from wakeful import RateEstimator, rules

EXPERTS = 128
flights = pl.read_csv(arguments(__doc__).data / "flights_cancelled.csv.gz")
routes = flights.select(pl.struct("carrier", "origin", "dest").rank("dense")).to_series()
sizes = np.arange(1, EXPERTS + 1)
prior = 1 / np.log(sizes + 1) - 1 / np.log(sizes + 2)
copies = (RateEstimator(rules.Multitask(1 / size), EXPERTS) for size in sizes)
losses = np.array([copy.run(flights["y"], routes).losses.sum() for copy in copies])
# The Aggregating Algorithm's total log loss follows exactly from those of its experts.
total = -logsumexp(-losses, b=prior / prior.sum())
print(f"Mixed over sigma = 1/N for all N up to {EXPERTS}: {total:,.1f} nats")
