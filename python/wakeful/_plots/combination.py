"""Pictures of a combiner's run."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from wakeful import _checks
from wakeful._inputs.arrays import Indices
from wakeful._plots import canvas, evidence, forecasts, weights
from wakeful._plots.canvas import BLUE, GREY, ORANGE, axes, legend, text
from wakeful._scores.latest import separate_series
from wakeful._scores.record import Record
from wakeful._settings import traits
from wakeful._tables.forecasts import loss_table

_KINDS = ["forecasts", "fan", "weights", "gain", "coverage", "regret", "bound"]


def draw(record: Record, kind: str, series: Hashable, ax: Axes | None) -> Axes:
    _checks.choice("kind", kind, _KINDS)
    table = record.table
    if not len(table):
        raise ValueError("there are no rows to draw")
    if kind == "bound":
        return _bound(record, series, ax)
    times = np.arange(len(table)) if table.time is None else table.time.local
    if kind == "weights" and table.issues is not None:
        times = table.issues
    rows, one_line = np.argsort(times, kind="stable"), kind in ("forecasts", "fan")
    columns = separate_series(record) if one_line else []
    if series is not None:
        given = [column for column in (table.series, table.groups) if column is not None]
        # A group can be named where its series make one line.
        if (named := next((x for x in columns[:1] + given if series in x.labels), None)) is None:
            known = _checks.listing(given[0].labels) if given else "none"
            raise ValueError(f"there is no series {series!r}; the series are {known}")
        rows = rows[named.codes[rows] == named.labels.index(series)]
        columns = [named, *(column for column in columns if column is not named)]
    if not len(rows):
        raise ValueError(f"there are no rows to draw for the series {series!r}")
    chosen = []
    for column in columns:
        code = column.codes[rows].min()
        rows, label = rows[column.codes[rows] == code], column.labels[code]
        worded = isinstance(label, tuple) or any(map(str.isalpha, str(label)))
        chosen.append(
            text(label)
            if worded
            else f"{'series' if column is table.series else 'group'} {text(label)}"
        )
    ax = {
        "forecasts": forecasts.history,
        "fan": forecasts.fan,
        "weights": _weights,
        "gain": evidence.gain,
        "coverage": evidence.coverage,
        "regret": _regret,
    }[kind](record, rows, times, ax)
    _name_axes(record, kind, ax)
    if chosen:
        title = ax.get_title("left")
        ax.set_title(f"{', '.join(chosen)}: {title[0].lower()}{title[1:]}", loc="left")
    return ax


def _name_axes(record: Record, kind: str, ax: Axes) -> None:
    """The target's name is all that is known of its unit. Dates speak for themselves."""
    table = record.table
    if kind in ("forecasts", "fan"):
        ax.set_ylabel(
            "probability" if traits(record.loss).on_probabilities else text(table.origin.target)
        )
    if kind != "coverage" and not ax.get_xlabel() and not (table.time and table.time.dated):
        ax.set_xlabel("row" if table.time is None else "issue" if kind == "weights" else "time")


def _weights(record: Record, rows: Indices, times: Any, ax: Axes | None) -> Axes:
    table, played = record.table, record.weights
    played = played if played.ndim == 2 else played.mean(axis=2)
    values = table.forecasts.values
    awake = ~np.isnan(values if values.ndim == 2 else values[:, :, 0])
    if table.awake is not None:
        awake &= table.awake > 0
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
        ax.plot(x[-1:], [bound], "v", color=ORANGE, label="bound at the end", clip_on=False)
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
