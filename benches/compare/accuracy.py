"""Prints how the default rule does against equal weights, published ensembles and other rules."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import geometric_mean

import numpy as np

from forecast_sets import (
    ForecastSet,
    daily_load_set,
    further_sets,
    issued_sets,
    main_sets,
    nixtla_set,
    other_sets,
    simulated_sets,
)
from harness import data_folder, print_table
from wakeful import rules

COLUMNS = ["Data", "Loss", "Auto", "Mean", "Median", "Published", "MLpol", "BOA"]
# The named rules refuse anything larger, so for them such a forecast is left out.
LARGEST = 1e60


def ratios(data: ForecastSet) -> list[float]:
    """NaN where there is no published ensemble."""
    huge = (np.abs(data.forecasts) > LARGEST).reshape(*data.forecasts.shape[:2], -1).any(axis=2)
    tamed = data.with_forecasts(np.where(huge.T, np.nan, data.forecasts.T).T)
    return [
        data.ratio(),
        data.relative(data.equal_weights(np.nanmean)),
        data.relative(data.equal_weights(np.nanmedian)),
        np.nan if data.published is None else data.relative(data.published),
        *(data.relative(tamed.run(rule).predictions) for rule in (rules.MLpol(), rules.BOA())),
    ]


def cell(ratio: float) -> str:
    return "" if np.isnan(ratio) else f"{ratio:.3f}" if ratio < 100 else f"{ratio:.0e}"


def lines(sets: list[ForecastSet], group: str | None = None) -> Iterator[list[str]]:
    figures = [ratios(data) for data in sets]
    for data, row in zip(sets, figures, strict=True):
        loss = data.loss if isinstance(data.loss, str) else "pinball"
        yield [data.name, loss, *map(cell, row)]
    if group:
        means = (geometric_mean(column) for column in zip(*figures, strict=True))
        yield [f"**{group}**, geometric mean", "", *map(cell, means)]


if __name__ == "__main__":
    folder = data_folder()
    issued = list(issued_sets(folder))
    print_table(
        COLUMNS,
        [
            *lines(issued[:3], "The three hubs"),
            *lines(issued[3:]),
            *lines(further_sets(folder), "Those six"),
            *lines(list(main_sets(folder)), "Those eight"),
            *lines([daily_load_set(folder), *other_sets(folder)]),
            *lines([nixtla_set(folder), *simulated_sets()]),
        ],
    )
    # These have had no part in the design, and must have none.
    held_out = {
        data.name: replace(data, against_median=True).ratio()
        for data in issued_sets(folder, "unseen")
    }
    held_out["geometric mean"] = geometric_mean(held_out.values())
    print_table(["Held out", "Auto"], ([name, cell(x)] for name, x in held_out.items()))
