"""Pictures of calibrated distributions, intervals and probabilities."""

from collections.abc import Hashable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from wakeful._inputs.arrays import Floats
from wakeful._plots.canvas import BLUE, axes, legend, text, thinned

_MOST_BINS = 8


def distributions(jumps: dict[int, Floats], ax: Axes | None) -> Axes:
    """`jumps` has the labels at which each object's distribution steps up."""
    ax = axes(ax, "Predictive distributions", "label", "probability of at most that")
    for row, labels in jumps.items():
        shown = thinned(len(labels))
        shown = shown[np.isfinite(labels[shown])]
        x, lower = labels[shown], (shown + 1) / (len(labels) + 1)
        upper = lower + (1 + np.isinf(labels).sum()) / (len(labels) + 1)
        (line,) = ax.step(x, lower, where="post", label=f"object {row}")
        ax.fill_between(x, lower, upper, step="post", color=line.get_color(), alpha=0.25, lw=0)
    ax.set_ylim(0, 1)
    return legend(ax) if jumps else ax


def reaches(sizes: dict[Hashable, Floats], scaled: bool, ax: Axes | None) -> Axes:
    """`sizes` has each bin's absolute residuals, in order."""
    unit = "half-width, in scales" if scaled else "half-width"
    ax = axes(ax, "How far an interval reaches at each level", "coverage", unit)
    for name in sorted(sizes, key=lambda name: -len(sizes[name]))[:_MOST_BINS]:
        shown = thinned(len(sizes[name]))
        label = "all" if name is None else text(name)
        ax.step((shown + 1) / (len(sizes[name]) + 1), sizes[name][shown], where="pre", label=label)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return legend(ax)


def probabilities(scores: Floats, bounds: Floats, merged: Floats, ax: Axes | None) -> Axes:
    ax = axes(ax, "Venn-Abers probabilities", "score", "probability of 1")
    shown = thinned(len(scores))
    shown = shown[np.isfinite(scores[shown])]
    lower, upper = bounds[shown].T
    ax.fill_between(scores[shown], lower, upper, color=BLUE, alpha=0.18, lw=0, label="bounds")
    ax.plot(scores[shown], merged[shown], color=BLUE, label="probability")
    ax.set_ylim(0, 1)
    return legend(ax)
