"""A small retailer's backtest: two stores by two brands, with every aggregate forecast."""

import numpy as np
import polars as pl

KEYS = {"issued": "made", "time": "day", "series": "sku"}
KEY = ["made", "day", "sku"]
PARENTS = pl.DataFrame(
    {
        "sku": ["a1", "a2", "b1", "b2"],
        "store": ["a", "a", "b", "b"],
        "brand": ["one", "two", "one", "two"],
        "all": ["total"] * 4,
    }
)
MEMBERS = {name: [name] for name in PARENTS["sku"]} | {
    name: PARENTS.filter(pl.col(column) == name)["sku"].to_list()
    for column in PARENTS.columns[1:]
    for name in PARENTS[column].unique().sort()
}


def retail(seed=0, issues=10, horizons=3, without=()):
    """Some counts are sparse, so the floor matters. `planner` overrides a few bottom rows."""
    random = np.random.default_rng(seed)
    rates = dict(zip(PARENTS["sku"], [0.3, 2, 8, 30], strict=True))
    sold = {name: random.poisson(rate, issues + horizons) for name, rate in rates.items()}
    rows = []
    for made, lead in np.ndindex(issues, horizons):
        for name, members in MEMBERS.items():
            level, day = sum(rates[x] for x in members), made + lead + 1
            forecasts = level * np.exp(random.normal(0, 0.3, 2))
            planner = 1.2 * level if random.random() < 0.1 and name in rates else None
            y = float(sum(sold[x][day] for x in members))
            rows.append((made, day, name, y, *forecasts, planner))
    schema = {"made": int, "day": int, "sku": str}
    schema |= dict.fromkeys(["y", "elm", "oak", "planner"], float)
    return pl.DataFrame(rows, schema, orient="row").filter(~pl.col("sku").is_in(without))


def largest_gap(frame, column="prediction", members=MEMBERS, keys=("made", "day")):
    wide = frame.pivot("sku", index=keys, values=column)
    gaps = [
        wide[name].to_numpy() - wide.select(own).to_numpy().sum(axis=1)
        for name, own in members.items()
    ]
    return np.abs(gaps).max()
