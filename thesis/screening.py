"""Section 2.3's table, on public udder-infection screens in place of private tuberculosis tests."""

import math

import polars as pl

from common import arguments, print_table
from wakeful import OneSidedClassifier, metrics

cows = pl.read_csv(arguments(__doc__).data / "cattle_screen.csv.gz")
cows = cows.sample(fraction=1, shuffle=True, seed=0)
metric = metrics.Mixed(
    mismatch={"herd": 100}, absolute={"scc": 0.001}, log_absolute={"age_months": 1 / math.log(10)}
)
record = OneSidedClassifier(1, "count", 50, metric).run(cows, cows["confirmed"])
print_table(
    ["Level", "Flagged among the unconfirmed", "Flagged among the confirmed (protected)"],
    (
        [f"{level['epsilon']:.0%}"]
        + [
            f"{level[f'{kind}_flagged']:,} ({level[f'{kind}_rate']:.1%})"
            for kind in ("others", "protected")
        ]
        for level in record.summary().to_dict()["levels"]
    ),
)
