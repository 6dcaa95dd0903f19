"""The default rule on tables that it was not developed on, beside greedy selection."""

from dataclasses import replace
from typing import Any

import numpy as np

from forecast_sets import ForecastSet, issued_sets
from harness import data_folder, print_table

# Caruana's forward selection with replacement: its steps, and the most numbers that a fit sees.
STEPS, MOST_VALUES = 25, 2_000_000


def selected(errors: Any, levels: Any) -> Any:
    """The weights of the best step. `errors` are experts by values. Square loss has no levels."""
    counts, best, gram = np.zeros(len(errors)), (np.inf, None), None
    total = np.zeros(errors.shape[1], errors.dtype)
    if levels is None:
        gram = errors.astype(float) @ errors.T
    for step in range(1, STEPS + 1):
        if gram is None:
            tried = total + errors
            losses = (np.maximum(tried, 0).sum(axis=1) - tried @ levels) / step
        else:
            losses = (counts @ gram @ counts + 2 * gram @ counts + gram.diagonal()) / step**2
        counts[pick := int(losses.argmin())] += 1
        total += errors[pick]
        best = min(best, (losses[pick], counts / step), key=lambda pair: pair[0])
    return best[1]


def greedy(data: ForecastSet) -> Any:
    """Refitted at each issue on the latest known rows. A gap is filled with its row's median."""
    median = data.equal_weights(np.nanmedian)
    filled = np.where(np.isnan(data.forecasts), median[:, None], data.forecasts)
    values = filled.reshape(*filled.shape[:2], -1)
    errors = (values - data.outcomes[:, None, None]).astype(np.float32)
    levels = None if data.loss == "square" else np.atleast_1d(getattr(data.loss, "level", 0.5))
    known = data.time + np.timedelta64(int(data.known_after.removesuffix("d")), "D")
    order = np.argsort(known, kind="stable")
    order, predictions = order[~np.isnan(errors[order, 0, 0])], median.copy()
    for issue in np.unique(data.issued):
        past = order[: np.searchsorted(known[order], issue, "right")][
            -MOST_VALUES // values[0].size :
        ]
        if len(past):
            tiled = None if levels is None else np.tile(levels, len(past)).astype(np.float32)
            weights = selected(errors[past].swapaxes(0, 1).reshape(values.shape[1], -1), tiled)
            rows = data.issued == issue
            predictions[rows] = np.tensordot(filled[rows], weights, (1, 0))
    return predictions


if __name__ == "__main__":
    sets = [replace(data, against_median=True) for data in issued_sets(data_folder(), "unseen")]
    ratios = np.array([[data.ratio(), data.relative(greedy(data))] for data in sets])
    lines = [*zip((data.name for data in sets), ratios, strict=True)]
    lines.append(("Geometric mean", np.exp(np.log(ratios).mean(axis=0))))
    columns = ["Loss over the median's", "`Auto`", "Greedy ensemble selection"]
    print_table(columns, ([name, *(f"{x:.3f}" for x in pair)] for name, pair in lines))
