"""Pictures of conformal runs."""

from collections.abc import Hashable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._plots.canvas import BLUE, GREY, INK, ORANGE, axes, legend, text, thinned


def errors(missed: Flags, sizes: Indices, epsilon: float, ax: Axes | None) -> Axes:
    ax = axes(ax, f"Errors and uncertain sets at epsilon = {epsilon:g}", "examples", "so far")
    shown = thinned(len(missed))
    ax.plot(shown + 1, epsilon * (shown + 1), "--", color=INK, linewidth=1, label="errors allowed")
    for flags, colour, label in [
        (missed, ORANGE, "errors"),
        (sizes > 1, BLUE, "uncertain sets"),
        (sizes == 0, GREY, "empty sets"),
    ]:
        ax.plot(shown + 1, flags.cumsum()[shown], color=colour, label=label)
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


def screening(p_values: Floats, protected: Flags, label: Hashable, ax: Axes | None) -> Axes:
    ax = axes(ax, "The share of examples flagged at each level", "epsilon", "flagged")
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
