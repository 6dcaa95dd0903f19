"""Weights over time: lines for a few experts, and a heat map for many."""

from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from wakeful._inputs.arrays import Flags, Floats
from wakeful._plots.canvas import axes, legend, text, tidy_dates

_MOST_LINES, _MOST_ROWS, _MOST_BINS = 5, 18, 150


def draw(
    ax: Axes | None, times: Any, weights: Floats, awake: Flags, names: Sequence[object]
) -> Axes:
    """The rows are in order of time."""
    starts = np.flatnonzero(np.r_[True, times[1:] != times[:-1]])
    starts = starts[:: -(-len(starts) // _MOST_BINS)]
    played = np.add.reduceat(~np.isnan(weights[:, 0]), starts, dtype=float)
    means = np.add.reduceat(np.nan_to_num(weights), starts) / np.maximum(played, 1)[:, None]
    means[~np.logical_or.reduceat(awake, starts)] = np.nan
    if len(names) > _MOST_LINES:
        return _heat_map(ax, times[starts], means, names)
    ax = axes(ax, "Weights over time (a gap means asleep)", y="weight")
    for name, line in zip(names, means.T, strict=True):
        ax.plot(
            times[starts],
            line,
            marker=".",
            markersize=2 if len(starts) > 30 else 6,
            label=text(name),
        )
    ax.set_ylim(bottom=min(0, ax.get_ylim()[0]))
    tidy_dates(ax, times)
    return legend(ax)


def _heat_map(ax: Axes | None, times: Any, means: Floats, names: Sequence[object]) -> Axes:
    order = np.argsort(-np.nansum(np.abs(means), axis=0), kind="stable")
    shown, rest = order[:_MOST_ROWS], means[:, order[_MOST_ROWS:]]
    # In order of their weight's centre in time, so that succession reads as a staircase.
    masses = np.nan_to_num(np.abs(means[:, shown])) + 1e-12
    shown = shown[np.argsort(np.arange(len(means)) @ masses / masses.sum(axis=0))]
    rows, labels = list(means.T[shown]), [text(names[expert]) for expert in shown]
    top = float(np.nanmax(np.abs(np.nan_to_num(rows)), initial=1e-9))
    top = min(top, 1.5 * float(np.quantile(np.abs(np.nan_to_num(rows)), 0.995))) or top
    if rest.size:
        present = np.count_nonzero(~np.isnan(rest), axis=1)
        rows.append(np.nansum(rest, axis=1) / np.where(present, present, np.nan))
        labels.append(f"mean of {rest.shape[1]:,} others")
    signed = bool((np.nan_to_num(means) < 0).any())
    colours = matplotlib.colormaps["RdBu" if signed else "Blues"].with_extremes(bad="#cfcac2")
    ax = axes(ax, "Weights over time (grey means asleep)")
    norm = PowerNorm(1, -top, top) if signed else PowerNorm(0.8, 0, top)
    image = ax.imshow(rows, aspect="auto", cmap=colours, norm=norm, interpolation="nearest")
    ax.set_yticks(range(len(labels)), labels, fontsize=8)
    ticks = np.unique(np.linspace(0, len(times) - 1, 6).astype(int))
    stamps = np.datetime_as_string(times[ticks], "D") if times.dtype.kind == "M" else times[ticks]
    ax.set_xticks(ticks, [str(stamp) for stamp in stamps], fontsize=9)
    ax.figure.colorbar(image, ax=ax, label="weight", pad=0.02, extend="max")
    return ax
