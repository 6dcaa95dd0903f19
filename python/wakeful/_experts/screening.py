"""Signs that a table is not what its user takes it for."""

from collections.abc import Hashable

import numpy as np

from wakeful._experts.forecasts import Forecasts
from wakeful._inputs.arrays import Floats
from wakeful._inputs.times import Times
from wakeful._summary import figure

_SAMPLE = 2000
LOOK_AHEAD = "each time's outcome is used for the next, less than a day later"


def within_a_day(times: Times | None) -> bool:
    """Whether times typically follow each other by less than a day."""
    if times is None or times.dtype.kind != "M":
        return False
    gaps = np.diff(np.unique(times[:5000])).astype("m8[us]")
    return bool(len(gaps) and np.median(gaps) < np.timedelta64(23, "h"))


def quantiles_fall(forecasts: Forecasts) -> bool:
    sample = forecasts.values[:_SAMPLE]
    return bool((sample[..., 0] > sample[..., -1]).sum() > (sample[..., 0] < sample[..., -1]).sum())


def suspects(forecasts: Forecasts, outcomes: Floats) -> dict[Hashable, str]:
    """The columns that are plainly no forecast of the outcomes, each with the reason.

    Such a column typically misses by far more than a constant does, and than the best column.
    """
    known = np.flatnonzero(np.isfinite(outcomes))
    if forecasts.values.ndim != 2 or len(known) < 3:
        return {}
    sample = known[:: max(len(known) // _SAMPLE, 1)]
    targets = outcomes[sample]
    by_constant = np.abs(targets - np.median(targets))
    misses, excuses = {}, {}
    for name, column in zip(forecasts.labels, forecasts.values[sample].T, strict=True):
        if (awake := np.isfinite(column)).sum() >= 3:
            misses[name] = float(np.median(np.abs(column - targets)[awake]))
            # Its rows may be the hard ones, and of a few rows more is down to chance.
            spread = max(by_constant.mean(), by_constant[awake].mean())
            excuses[name] = (1.5 + 20 / awake.sum()) * spread
    best = min(misses.values(), default=0.0)
    return {
        name: f"column {name!r} does not look like a forecast of the target: "
        f"it typically misses by {figure(miss)}, and the best column by {figure(best)}"
        for name, miss in misses.items()
        if miss > max(excuses[name], 5 * best)
    }
