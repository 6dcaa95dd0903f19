"""What all pictures share."""

from typing import Any

import matplotlib.dates
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.ticker import FixedLocator

from wakeful._summary import printable

INK, BLUE, ORANGE, GREY = "#1c2430", "#1f6fc4", "#d9730d", "#8a94a1"
_MOST_POINTS = 1500


def axes(ax: Axes | None, title: str, x: str = "", y: str = "") -> Axes:
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(9, 3.8), layout="constrained")
    ax.set_title(title, loc="left")
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def text(name: object, most: int = 28) -> str:
    """A user's name, kept short, and kept from being read as mathematics or hidden."""
    name = printable(" / ".join(map(str, name)) if isinstance(name, tuple) else str(name))
    name = name if len(name) <= most else name[: most - 1] + "…"
    return (" " if name.startswith("_") else "") + name.replace("$", r"\$")


def legend(ax: Axes) -> Axes:
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def narrowed(ax: Axes) -> None:
    """For a small figure: the legend goes under the picture, and there are fewer ticks."""
    if (old := ax.get_legend()) is not None:
        old.remove()
        ax.figure.legend(
            *ax.get_legend_handles_labels(),
            loc="outside lower left",
            ncols=2,
            frameon=False,
            fontsize=9,
        )
    if isinstance(locator := ax.xaxis.get_major_locator(), matplotlib.dates.AutoDateLocator):
        locator.minticks, locator.maxticks = 2, dict.fromkeys(locator.maxticks, 6)
    elif isinstance(locator, FixedLocator) and len(ticks := ax.get_xticks()) > 2:
        labels = ax.get_xticklabels()
        ax.set_xticks(ticks[[0, -1]], [labels[0].get_text(), labels[-1].get_text()])


def tint(colour: str, strength: float) -> tuple[float, ...]:
    return tuple(1 - strength * (1 - channel) for channel in to_rgb(colour))


def thinned(count: int) -> Any:
    """Evenly spread indices, enough for a smooth line."""
    return np.unique(np.linspace(0, count - 1, min(count, _MOST_POINTS)).astype(int))


def tidy_dates(ax: Axes, times: Any) -> None:
    if times.dtype.kind == "M":
        # A tick in the margin would date the whole axis by the day after its last time.
        if len(times) > 50:
            ax.margins(x=0)
        locator = matplotlib.dates.AutoDateLocator()  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(matplotlib.dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def regret_and_bound(ax: Axes | None, name: object, regrets: Any, bound: Any) -> Axes:
    """`regrets` are by round. `bound` takes a number of rounds, and may give None."""
    ax = axes(ax, f"Regret against the best expert, {text(name)}", "round", "total regret")
    shown = thinned(len(regrets))
    totals = np.cumsum(np.nan_to_num(regrets, posinf=0, neginf=0))
    ax.plot(shown + 1, totals[shown], color=BLUE, label="regret")
    rounds = np.unique(np.geomspace(1, max(len(regrets), 1), 25).round().astype(int))
    if len(regrets) and bound(1) is not None:
        ax.plot(rounds, [bound(n) for n in rounds.tolist()], "--", color=ORANGE, label="bound")
    ax.axhline(0, color=GREY, linewidth=0.8)
    return legend(ax)
