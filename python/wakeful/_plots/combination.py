"""Pictures of a combiner's run."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from wakeful import _checks
from wakeful._inputs.arrays import Indices
from wakeful._plots import canvas, weights
from wakeful._plots.canvas import BLUE, GREY, INK, ORANGE, axes, legend, text
from wakeful._scores.record import Record
from wakeful._settings import traits
from wakeful._tables.forecasts import loss_table
from wakeful.losses import CRPS

_LATEST = 200


def draw(record: Record, kind: str, series: Hashable, ax: Axes | None) -> Axes:
    _checks.choice("kind", kind, ["forecasts", "weights", "regret", "bound"])
    table = record.table
    if not len(table):
        raise ValueError("there are no rows to draw")
    if kind == "bound":
        return _bound(record, series, ax)
    times = np.arange(len(table)) if table.time is None else table.time.local
    rows = np.argsort(times, kind="stable")
    columns = [column for column in (table.series, table.groups) if column is not None]
    chosen: list[Hashable] = []
    if series is not None:
        if not columns or series not in columns[0].labels:
            known = _checks.listing(columns[0].labels) if columns else "none"
            raise ValueError(f"there is no series {series!r}; the series are {known}")
        rows = rows[columns[0].codes[rows] == columns[0].labels.index(series)]
    for column in columns if kind == "forecasts" else columns[: series is not None]:
        code = column.codes[rows].min()
        rows, chosen = rows[column.codes[rows] == code], [*chosen, column.labels[code]]
    ax = {"forecasts": _forecasts, "weights": _weights, "regret": _regret}[kind](
        record, rows, times, ax
    )
    if chosen:
        ax.set_title(f"{ax.get_title('left')}, for {text(tuple(chosen))}", loc="left")
    return ax


def _forecasts(record: Record, rows: Indices, times: Any, ax: Axes | None) -> Axes:
    title = "Forecasts and outcomes" + (
        f" in the last {_LATEST} rows" if len(rows) > _LATEST else ""
    )
    ax, rows = axes(ax, title), rows[-_LATEST:]
    x, loss = times[rows], record.loss
    predictions, outcomes = record.predictions[rows], record.table.outcomes[rows]
    if len(np.unique(x)) < len(x):
        x = np.arange(len(x))
        ax.set_xlabel("row")
    if predictions.ndim == 2 and traits(loss).on_classes:
        _class_shares(ax, x, predictions, outcomes)
    else:
        middle, band, label = _middle_and_band(record, rows)
        x, (middle, outcomes, *band) = _broken(x, [middle, outcomes, *band])
        if band:
            ax.fill_between(x, band[0], band[1], color=BLUE, alpha=0.18, linewidth=0, label=label)
        ax.plot(
            x, middle, ".-" if len(x) < 10 else "-", color=BLUE, linewidth=1.2, label="combined"
        )
        ax.plot(x, outcomes, ".", color=INK, markersize=3, label="outcome")
    canvas.tidy_dates(ax, x)
    return legend(ax)


def _class_shares(ax: Axes, x: Any, shares: Any, outcomes: Any) -> None:
    """Each outcome is a dot in the band of its class."""
    labels = [f"class {index}" for index in range(shares.shape[1])]
    ax.stackplot(x, shares.T, labels=labels, alpha=0.5, step="mid")
    known = np.flatnonzero(~np.isnan(outcomes))
    middles = (shares.cumsum(axis=1) - shares / 2)[known, outcomes[known].astype(int)]
    ax.plot(x[known], middles, ".", color=INK, markersize=3, label="outcome")


def _middle_and_band(record: Record, rows: Indices) -> tuple[Any, list[Any], str]:
    predictions = record.predictions[rows]
    if record.interval is not None and record.intervals is not None:
        return predictions, list(record.intervals[rows].T), f"{100 * record.interval:g}% interval"
    if predictions.ndim == 1:
        return predictions, [], ""
    levels = np.array(traits(record.loss).parts)
    if isinstance(record.loss, CRPS):
        grid, levels = levels, np.array([0.05, 0.5, 0.95])
        predictions = grid[
            np.minimum((predictions[:, :, None] < levels).sum(axis=1), len(grid) - 1)
        ]
    middle = predictions[:, np.abs(levels - 0.5).argmin()]
    return middle, list(predictions.T[[0, -1]]), f"quantiles {levels[0]:g} to {levels[-1]:g}"


def _broken(x: Any, lines: list[Any]) -> tuple[Any, list[Any]]:
    """Leaves a gap in the lines where no rows came for long, such as between seasons."""
    steps = np.diff(x)
    gaps = np.flatnonzero(steps > 6 * np.median(steps)) + 1 if len(steps) else np.zeros(0, int)
    finite = (np.where(np.isfinite(line), line, np.nan) for line in lines)
    return np.insert(x, gaps, x[gaps]), [np.insert(line, gaps, np.nan) for line in finite]


def _weights(record: Record, rows: Indices, times: Any, ax: Axes | None) -> Axes:
    table, played = record.table, record.weights
    played = played if played.ndim == 2 else played.mean(axis=2)
    values = table.forecasts.values
    awake = ~np.isnan(values if values.ndim == 2 else values[:, :, 0])
    if table.awake is not None:
        awake &= table.awake > 0
    times = times if table.issues is None else table.issues
    return weights.draw(ax, times[rows], played[rows], awake[rows], table.forecasts.labels)


def _regret(record: Record, rows: Indices, times: Any, ax: Axes | None) -> Axes:
    ax = axes(ax, "Total loss less the plain average's (below 0 is better)", y="total regret")
    with np.errstate(invalid="ignore"):
        regrets = record.scores.combined[rows] - record.scores.average[rows]
    shown = canvas.thinned(len(rows))
    x, totals = times[rows][shown], np.cumsum(np.nan_to_num(regrets, posinf=0, neginf=0))[shown]
    ax.plot(x, totals, color=BLUE, label="combined")
    ax.fill_between(x, totals, color=BLUE, alpha=0.1, linewidth=0)
    ax.axhline(0, color=GREY, linewidth=1, label="plain average")
    if record.average_bound is not None and len(rows) == len(record.table):
        bound = record.average_bound / len(traits(record.loss).specs)
        ax.plot(x[-1:], [bound], "v", color=ORANGE, label="bound at the end")
    canvas.tidy_dates(ax, x)
    return legend(ax)


def _bound(record: Record, series: Hashable, ax: Axes | None) -> Axes:
    if (bound := record.bound) is None or series is not None:
        raise ValueError(
            "a bound against the best expert holds only for the whole run of a new model that "
            "plays a rule of the thesis on a mixable loss, one row at a time"
        )
    table, (expert, _) = record.table, record.scores.hardest_expert()
    own = slice(expert, expert + 1)
    values = np.ascontiguousarray(table.forecasts.values[:, own])
    awake = None if table.awake is None else np.ascontiguousarray(table.awake[:, own])
    core, specs = loss_table(values, table.outcomes, awake, record.loss)
    with np.errstate(invalid="ignore"):
        regrets = (record.scores.combined - core.expert_losses(specs)) * (
            1 if awake is None else awake[:, 0]
        )
    regrets = record.steps.of(regrets)[~np.isnan(record.steps.of(table.outcomes))]
    name = table.forecasts.labels[expert]
    return canvas.regret_and_bound(ax, name, regrets, lambda rounds: bound(expert, rounds))
