"""Pictures of conformal runs."""

import math
from collections.abc import Hashable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._plots.canvas import BLUE, GREY, INK, ORANGE, axes, legend, text, thinned

_SUSPECT = "the examples do not look exchangeable"


def _alarmed(ax: Axes, alarm: int | None) -> Axes:
    if alarm is not None:
        ax.axvline(alarm, linestyle=":", color=INK, label="martingale's alarm")
        ax.set_title(f"{ax.get_title('left')}: {_SUSPECT}", loc="left")
    return legend(ax)


def errors(
    missed: Flags, sizes: Indices | None, epsilon: float, alarm: int | None, ax: Axes | None
) -> Axes:
    what = "Errors" if sizes is None else "Errors and uncertain sets"
    ax = axes(ax, f"{what} at epsilon = {epsilon:g}", "examples", "so far")
    shown = thinned(len(missed))
    ax.plot(shown + 1, epsilon * (shown + 1), "--", color=INK, linewidth=1, label="errors allowed")
    lines = [(missed, ORANGE, "errors")]
    if sizes is not None:
        lines += [(sizes > 1, BLUE, "uncertain sets"), (sizes == 0, GREY, "empty sets")]
    for flags, colour, label in lines:
        ax.plot(shown + 1, flags.cumsum()[shown], color=colour, label=label)
    return _alarmed(ax, alarm)


def intervals(
    lower: Floats,
    upper: Floats,
    labels: Floats,
    missed: Flags,
    epsilon: float,
    alarm: int | None,
    ax: Axes | None,
) -> Axes:
    """The ends and the labels are measured from the predictions."""
    ax = axes(ax, f"Intervals at epsilon = {epsilon:g}", "examples", "label less prediction")
    shown = thinned(len(labels))
    shown = shown[np.isfinite(lower[shown]) & np.isfinite(upper[shown])]
    band = lower[shown], upper[shown]
    ax.fill_between(shown + 1, *band, color=BLUE, alpha=0.18, linewidth=0, label="interval")
    for rows, colour, name in [
        (~missed[shown], BLUE, "covered"),
        (missed[shown], ORANGE, "missed"),
    ]:
        ax.plot(shown[rows] + 1, labels[shown[rows]], ".", color=colour, markersize=4, label=name)
    return _alarmed(ax, alarm)


def martingale(steps: Indices, log_values: Floats, alarm: float, ax: Axes | None) -> Axes:
    ax = axes(ax, "Evidence against exchangeability", "examples", "martingale, as a power of 10")
    shown = thinned(len(steps))
    ax.plot(steps[shown], log_values[shown] / math.log(10), color=BLUE, label="martingale")
    ax.axhline(math.log10(alarm), linestyle="--", color=ORANGE, linewidth=1, label="alarm")
    return legend(ax)


def confidence(values: Floats, ax: Axes | None) -> Axes:
    ax = axes(ax, "Confidence as examples accumulate", "examples", "confidence")
    ends = np.unique(np.geomspace(1, max(len(values), 1), 80).round().astype(int))[: len(values)]
    quartiles = [np.quantile(values[end * 2 // 3 : end], [0.25, 0.5, 0.75]) for end in ends]
    low, median, high = np.reshape(quartiles, (-1, 3)).T
    ax.fill_between(ends, low, high, color=BLUE, alpha=0.18, linewidth=0, label="middle half")
    ax.plot(ends, median, color=BLUE, label="recent median")
    ax.set_xscale("log")
    return legend(ax)


def screening(
    p_values: Floats, protected: Flags, label: Hashable, alarmed: bool, ax: Axes | None
) -> Axes:
    title = "The share of examples flagged at each level" + f": {_SUSPECT}" * alarmed
    ax = axes(ax, title, "epsilon", "flagged")
    levels = np.linspace(0, 0.25, 101)
    ax.plot(levels, levels, "--", color=INK, linewidth=1, label="allowed")
    for rows, colour, name in [
        (protected, ORANGE, f"protected: {text(label)}"),
        (~protected, BLUE, "others"),
    ]:
        flagged = np.searchsorted(np.sort(p_values[rows]), levels, side="right")
        ax.plot(levels, flagged / max(int(rows.sum()), 1), color=colour, label=name)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return legend(ax)
