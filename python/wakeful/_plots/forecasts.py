"""One series' forecasts beside its outcomes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from wakeful._inputs.arrays import Indices
from wakeful._plots import canvas
from wakeful._plots.canvas import BLUE, INK, axes, legend
from wakeful._scores.coverage import issued_quantiles
from wakeful._scores.latest import last_for_each_time, latest_rows
from wakeful._scores.record import Record
from wakeful._settings import traits
from wakeful.losses import CRPS

_LATEST, _FEWEST_BEFORE, _BANDS = 200, 12, 3
Band = tuple[str, Any, Any]


def history(record: Record, rows: Indices, times: Any, ax: Axes | None) -> Axes:
    """The rows are in order of time. Of several horizons, each time has its last forecast."""
    last = last_for_each_time(record, rows)
    title = (
        "Forecasts and outcomes" if len(last) == len(rows) else "Outcomes and their last forecasts"
    )
    ax = axes(ax, title + f" in the last {_LATEST} rows" * (len(last) > _LATEST))
    rows = last[-_LATEST:]
    x = _distinct(ax, times[rows])
    predictions, outcomes = record.predictions[rows], record.table.outcomes[rows]
    if predictions.ndim == 2 and traits(record.loss).on_classes:
        _class_shares(ax, x, predictions, outcomes)
    else:
        middle, bands = _middle_and_bands(record, rows)
        ends = bands[0][1:] if bands else ()
        x, (middle, outcomes, *band) = _broken(x, [middle, outcomes, *ends])
        if band:
            ax.fill_between(
                x, band[0], band[1], color=BLUE, alpha=0.18, linewidth=0, label=bands[0][0]
            )
        ax.plot(
            x, middle, ".-" if len(x) < 10 else "-", color=BLUE, linewidth=1.2, label="combined"
        )
        ax.plot(x, outcomes, ".", color=INK, markersize=3, label="outcome")
    canvas.tidy_dates(ax, x)
    return legend(ax)


def fan(record: Record, rows: Indices, times: Any, ax: Axes | None) -> Axes:
    """The latest forecasts with their bands, after the outcomes that led up to them."""
    if traits(record.loss).on_classes:
        return history(record, rows, times, ax)
    ahead, before = latest_rows(record, rows)[-5 * _LATEST :], last_for_each_time(record, rows)
    context = max(_FEWEST_BEFORE, 3 * len(ahead)) if len(ahead) > 1 else 3 * _FEWEST_BEFORE
    before = before[times[before] < times[ahead[0]]][-context:]
    ax, shown = axes(ax, "The latest forecast"), np.r_[before, ahead]
    x = _distinct(ax, times[shown])
    middle, bands = _middle_and_bands(record, ahead)
    for depth, (label, *ends) in enumerate(bands, 1):
        lower, upper = (np.where(np.isfinite(end), end, np.nan) for end in ends)
        colour = canvas.tint(BLUE, 0.16 * depth)
        if len(ahead) > 1:
            ax.fill_between(x[len(before) :], lower, upper, color=colour, linewidth=0, label=label)
        else:
            ax.vlines(x[-1:], lower, upper, color=colour, linewidth=9, label=label)
    style = "o-" if len(ahead) < 15 else "-"
    ax.plot(x[len(before) :], middle, style, color=BLUE, markersize=4, label="combined")
    x, (outcomes,) = _broken(x, [record.table.outcomes[shown]])
    ax.plot(x, outcomes, ".-", color=INK, markersize=3, linewidth=0.7, label="outcome")
    canvas.tidy_dates(ax, x)
    return legend(ax)


def _distinct(ax: Axes, times: Any) -> Any:
    if len(np.unique(times)) == len(times):
        return times
    ax.set_xlabel("row")
    return np.arange(len(times))


def _class_shares(ax: Axes, x: Any, shares: Any, outcomes: Any) -> None:
    """Each outcome is a dot in the band of its class."""
    labels = [f"class {index}" for index in range(shares.shape[1])]
    ax.stackplot(x, shares.T, labels=labels, alpha=0.5, step="mid")
    known = np.flatnonzero(~np.isnan(outcomes))
    middles = (shares.cumsum(axis=1) - shares / 2)[known, outcomes[known].astype(int)]
    ax.plot(x[known], middles, ".", color=INK, markersize=3, label="outcome")


def _middle_and_bands(record: Record, rows: Indices) -> tuple[Any, list[Band]]:
    """The widest band comes first."""
    middle, (given, quantiles) = record.predictions[rows], issued_quantiles(record)
    levels, quantiles = np.array(given), quantiles[rows]
    if isinstance(record.loss, CRPS):
        grid, levels = np.array(record.loss.grid), np.array([0.05, 0.25, 0.5, 0.75, 0.95])
        quantiles = grid[np.minimum((middle[:, :, None] < levels).sum(axis=1), len(grid) - 1)]
        quantiles[np.isnan(middle[:, 0])] = np.nan
    if middle.ndim == 2:
        middle = quantiles[:, np.abs(levels - 0.5).argmin()]
    pairs = range(len(levels) // 2)
    if len(pairs) > _BANDS:
        pairs = sorted({np.abs(levels[pairs] - x).argmin() for x in (0.025, 0.1, 0.25)})  # type: ignore[assignment]
    bands = {
        round(levels[-1 - n] - levels[n], 9): (
            f"quantiles {levels[n]:g} to {levels[-1 - n]:g}",
            quantiles[:, n],
            quantiles[:, -1 - n],
        )
        for n in pairs
    }
    if record.interval is not None and record.intervals is not None:
        lower, upper = record.intervals[rows].T
        bands[record.interval] = f"{100 * record.interval:g}% interval", lower, upper
    return middle, [bands[width] for width in sorted(bands, reverse=True)]


def _broken(x: Any, lines: list[Any]) -> tuple[Any, list[Any]]:
    """Leaves a gap in the lines where no rows came for long, such as between seasons."""
    steps = np.diff(x)
    gaps = np.flatnonzero(steps > 6 * np.median(steps)) + 1 if len(steps) else np.zeros(0, int)
    finite = (np.where(np.isfinite(line), line, np.nan) for line in lines)
    return np.insert(x, gaps, x[gaps]), [np.insert(line, gaps, np.nan) for line in finite]
