"""Pictures of the runs of a `Learner` and a `RateEstimator`."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from wakeful import _core
from wakeful._inputs.arrays import Floats
from wakeful._plots import canvas, weights
from wakeful._plots.canvas import BLUE, GREY, axes, legend


def regret(
    losses: Floats, table: Floats, bound: Callable[[int, int], float | None], ax: Axes | None
) -> Axes:
    expert = int(_core.regrets(losses, table).argmax())
    with np.errstate(invalid="ignore"):
        regrets = losses - table[:, expert]
    return canvas.regret_and_bound(ax, f"number {expert}", regrets, lambda n: bound(expert, n))


def played(kept: Floats | None, table: Floats, ax: Axes | None) -> Axes:
    if kept is None or not len(kept):
        raise ValueError("there are no weights to draw: run with keep_weights=True")
    return weights.draw(
        ax, np.arange(1, len(kept) + 1), kept, ~np.isnan(table), range(kept.shape[1])
    )


def rates(current: Floats, rows: Floats, events: Floats, ax: Axes | None) -> Axes:
    ax = axes(
        ax, "Each bucket's rate: small buckets lean on the others", "rows in the bucket", "rate"
    )
    seen = np.flatnonzero(rows)
    seen = seen[canvas.thinned(len(seen))]
    frequencies = events[seen] / rows[seen]
    ax.vlines(rows[seen], frequencies, current[seen], color=GREY, linewidth=0.4)
    ax.plot(
        rows[seen],
        frequencies,
        "o",
        color=GREY,
        markersize=3,
        fillstyle="none",
        label="raw frequency",
    )
    ax.plot(rows[seen], current[seen], "o", color=BLUE, markersize=3, label="estimate")
    ax.set_xscale("log")
    top = min(ax.get_ylim()[1], 4 * float(current.max(initial=1e-9)))
    ax.set_ylim(-top / 40, top)
    return legend(ax)
