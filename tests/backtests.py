"""One random backtest, and the same in every shape that people keep forecasts in."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl

from issued_tables import grid

EXPERTS = ["elm", "oak", "pine"]
KEY = ["made", "day", "shop"]
CALENDARS = ["day", "weekday", "week", "month", "month end", "hour", "numbers"]


def backtest(seed, calendar="day", issues=12, horizons=(1, 2), shops=("east", "west")):
    random, times = np.random.default_rng(seed), grid(calendar, issues + max(horizons))
    axes = np.meshgrid(range(issues), range(len(shops)), horizons, indexing="ij")
    issue, shop, lead = (axis.reshape(-1) for axis in axes)
    levels = 100 + 30 * np.arange(len(shops)) + random.normal(0, 4, (len(times), len(shops)))
    y = levels[issue + lead, shop].round(2)
    columns = {"made": times[issue], "day": times[issue + lead], "shop": np.array(shops)[shop]}
    columns |= {"lead": lead, "sales": y}
    for number, name in enumerate(EXPERTS):
        columns[name] = (y + random.normal(number, 1 + number, len(y))).round(2)
    columns["pine"][1:][random.random(len(y) - 1) < 0.15] = np.nan
    return pl.DataFrame(columns, nan_to_null=True)


@dataclass
class Shape:
    """`parts` is a frame, a list of them or a mapping. `renamed` gives the result's own keys."""

    parts: object
    options: dict
    outcomes: object = None
    renamed: dict = field(default_factory=dict)

    def map(self, change):
        if isinstance(self.parts, dict):
            parts = {name: change(part, name) for name, part in self.parts.items()}
        elif isinstance(self.parts, list):
            parts = [change(part, f"part{n}") for n, part in enumerate(self.parts)]
        else:
            parts = change(self.parts, "table")
        outcomes = None if self.outcomes is None else change(self.outcomes, "truth")
        return Shape(parts, self.options, outcomes, self.renamed)


def shapes(whole):
    keys = {"target": "sales", "issued": "made", "time": "day", "series": "shop"}
    table, truth = whole.drop("lead"), whole.select("day", "shop", "sales").unique().sort("sales")
    long = table.unpivot(EXPERTS, index=[*KEY, "sales"], variable_name="model").drop_nulls()
    named = keys | {"forecaster": "model", "value": "value"}
    actual = truth.rename({"sales": "value"}).with_columns(model=pl.lit("ACTUAL"))
    rows = pl.concat([long.drop("sales"), actual], how="diagonal")
    nixtla = {"made": "cutoff", "day": "ds", "shop": "unique_id", "sales": "y"}
    apart = {name: table.select(*KEY, yhat=name).drop_nulls() for name in EXPERTS}
    across = rows.cast({"day": pl.String}).pivot("day", index=["shop", "made", "model"])
    return {
        "wide": Shape(table, keys),
        "shuffled": Shape(table.sample(fraction=1, shuffle=True, seed=0), keys),
        "horizon": Shape(whole.drop("made"), keys | {"issued": None, "horizon": "lead"}),
        "long": Shape(long, named),
        "joined": Shape(long.drop("sales"), named, truth),
        "renamed": Shape(
            table.drop("sales"),
            keys | {"outcome_keys": {"shop": "store", "day": "date"}},
            truth.rename({"shop": "store", "day": "date"}),
        ),
        "rows": Shape(rows, named | {"target": "ACTUAL"}),
        "stacked": Shape([table[:17], table[17:].cast({"day": pl.String})], keys),
        "side by side": Shape([table.drop("oak", "pine"), table.drop("elm").reverse()], keys),
        "each its own": Shape(apart, keys | {"value": "yhat"}, truth),
        "nixtla": Shape(
            table.rename(nixtla).with_columns((pl.col("oak") - 5).alias("oak-lo-80")),
            {"layout": "nixtla"},
            renamed={new: old for old, new in nixtla.items()},
        ),
        "across": Shape(
            across,
            {"layout": "across", "target": "ACTUAL", "issued": "made", "series": "shop"}
            | {"forecaster": "model"},
            renamed={"time": "day"},
        ),
    }


def _saved(suffix, write):
    def save(frame, name):
        write(frame, path := Path(f"{name}.{suffix}"))
        return path

    return save


def _workbook(frame, path):
    book = openpyxl.Workbook()
    for row in [frame.columns, *frame.rows()]:
        book.active.append(row)
    book.save(path)


LIBRARIES = {
    "polars": lambda frame, _: frame,
    "pandas": lambda frame, _: frame.to_pandas(),
    "arrow": lambda frame, _: frame.to_arrow(),
    "columns": lambda frame, _: frame.to_dict(as_series=False),
    "csv": _saved("csv", pl.DataFrame.write_csv),
    "german": _saved("txt", lambda x, path: x.write_csv(path, separator=";", decimal_comma=True)),
    "parquet": _saved("parquet", pl.DataFrame.write_parquet),
    "excel": _saved("xlsx", _workbook),
}


def versioned(seed, calendar="numbers", issues=14):
    """Forecasts, and reports that are partial at first, late, repeated or withdrawn."""
    whole, random = backtest(seed, calendar, issues), np.random.default_rng(seed)
    times = pl.concat([whole["made"], whole["day"]]).unique().sort()
    reports = []
    for day, shop, sales in whole.select("day", "shop", "sales").unique(maintain_order=True).rows():
        first = times.index_of(day)
        for later in sorted(set(random.integers(0, 6, random.integers(1, 4)))):
            value = random.choice([sales, sales, 0.8 * sales, np.nan])
            reports.append((day, shop, times[min(first + int(later), len(times) - 1)], value))
    reports = pl.DataFrame(reports, ["day", "shop", "as_of", "sales"], orient="row").fill_nan(None)
    return whole.drop("lead", "sales"), reports.unique(
        ["day", "shop", "as_of"], maintain_order=True
    )


def known_by(reports, moment):
    """The version that stood then, dated by when it was first reported."""
    standing = {}
    for day, shop, as_of, sales in reports.filter(pl.col("as_of") <= moment).sort("as_of").rows():
        if standing.get((day, shop), [None])[-1] != sales:
            standing[day, shop] = day, shop, as_of, sales
    return pl.DataFrame(list(standing.values()), reports.schema, orient="row").drop_nulls()
