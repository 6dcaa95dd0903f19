"""The gain over time, and the calibration of quantiles."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from wakeful._inputs.arrays import Indices
from wakeful._plots import canvas
from wakeful._plots.canvas import BLUE, GREY, ORANGE, axes, legend
from wakeful._scores.coverage import bands
from wakeful._scores.measure import Measure
from wakeful._scores.record import Record
from wakeful._scores.skill import BASELINES

_BINS, _WINDOWS = 300, 10


def gain(record: Record, rows: Indices, times: Any, ax: Axes | None) -> Axes:
    """Each point is over the tenth of the times that ends there. The rows are in order of time."""
    measure, rows = Measure.of(record.loss), rows[~np.isnan(record.scores.combined[rows])]
    if not len(rows):
        raise ValueError("no row has both a forecast and an outcome, so there is no gain to draw")
    x = times[rows]
    starts = np.flatnonzero(np.r_[True, x[1:] != x[:-1]])
    starts = starts[:: -(-len(starts) // _BINS)]
    window = np.ones(max(len(starts) // _WINDOWS, 1))
    x = x[np.r_[starts[1:], len(x)] - 1][len(window) - 1 :]
    title = f"Gain in {measure.name} over time (above 0 is better)"
    ax = axes(ax, title, y=f"gain in {measure.name}")
    with np.errstate(all="ignore"):
        ours, *others = (
            measure(
                np.convolve(
                    np.add.reduceat(getattr(record.scores, name)[rows], starts), window, "valid"
                )
            )
            for name in BASELINES
        )
        gains = [np.where(np.isfinite(ours / other), 1 - ours / other, np.nan) for other in others]
    for values, name, colour in zip(gains, BASELINES[1:], (BLUE, ORANGE), strict=True):
        ax.plot(x, values, ".-" if len(x) < 40 else "-", color=colour, label=f"over the {name}")
    ax.axhline(0, color=GREY, linewidth=1)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    canvas.tidy_dates(ax, x)
    return legend(ax)


def coverage(record: Record, rows: Indices, _: Any, ax: Axes | None) -> Axes:
    if not (found := bands(record)):
        raise ValueError("there is no coverage to draw: ask for quantiles= or interval=")
    ax = axes(ax, "Coverage beside its level", "level", "share of outcomes covered")
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=1, label="calibrated")
    points: dict[bool, list[tuple[float, float]]] = {}
    for band in found:
        judged, inside = (np.count_nonzero(x[rows]) for x in band.judge(record.table.outcomes))
        if judged:
            points.setdefault(band.lower is None, []).append((band.level, float(inside / judged)))
    for one_sided, pairs in points.items():
        style, colour, label = ("o-", BLUE, "quantiles") if one_sided else ("s", ORANGE, "interval")
        ax.plot(*np.transpose(pairs), style, color=colour, markersize=4, label=label)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return legend(ax)
