"""Values that show a column to be no forecast, or a cell to be no value.

This evidence is taken over the whole table, so it only ever leads to a refusal: to leave out a
column for its later outcomes would look ahead.
"""

import re
from collections.abc import Hashable

import numpy as np

from wakeful import _checks
from wakeful._inputs.arrays import BadValue, Floats
from wakeful._summary import figure
from wakeful._tables.options import Options
from wakeful._tables.table import ForecastTable
from wakeful._wording import Refusal, option

_SAMPLE, _ENOUGH = 2000, 8
_CODE = re.compile(r"-9{2,}(\.9*)?|9{4,}(\.9*)?|999\.9+|-32768|-?9\.9692\d*e\+36|-?1e\+(20|30)")


def refuse_codes(table: ForecastTable, options: Options, unjoined: Floats) -> None:
    """A run of nines far outside all other values stands for a gap."""
    if "" in options.dialect.missing:
        return
    arrays = [table.outcomes, table.forecasts.values, unjoined]
    ends = [
        float(f(x, axis=None)) for x in arrays if x.size for f in (np.fmin.reduce, np.fmax.reduce)
    ]
    for code in dict.fromkeys(end for end in ends if _is_code(end)):
        others = np.concatenate([x[np.isfinite(x) & (x != code)] for x in arrays])
        far = np.unique(others[(np.abs(others) > abs(code) / 20) | (others < 0)])
        others = others[
            ~np.isin(others, [x for x in far[[0, -1]].tolist() if _is_code(x)] if len(far) else [])
        ]
        if len(others) and (code < 0 <= others.min() or abs(code) > 5 * np.abs(others).max()):
            number = next(n for n, x in enumerate(arrays) if (x == code).any())
            cell, text = np.argwhere(arrays[number] == code)[0], f"{code:.7g}"
            place = f"expert {table.forecasts.labels[cell[1]]!r}" if number == 1 else "the outcome"
            problem = (
                f"{text} looks like a code for no value, since all others are from "
                f"{figure(others.min())} to {figure(others.max())}; give "
                f"{option('missing', text)}, or {option('missing', '')} if it is a value"
            )
            if number == 2:
                raise Refusal(f"among the outcomes, {problem}", {"missing": [text]})
            with table.places.in_errors():
                raise BadValue(int(cell[0]), place, problem, {"missing": [text]})


def _is_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.7g}"))


@np.errstate(all="ignore")
def refuse_impostors(title: str, table: ForecastTable, options: Options) -> None:
    values, known = table.forecasts.values, np.flatnonzero(np.isfinite(table.outcomes))
    if len(known) < _ENOUGH:
        return
    # Runs of neighbouring rows, in which a counter shows.
    starts = np.linspace(0, max(len(known) - 100, 0), _SAMPLE // 100).astype(np.intp)
    rows = known if len(known) <= _SAMPLE else known[(starts[:, None] + np.arange(100)).reshape(-1)]
    series = np.zeros(len(rows), np.intp)
    for column in filter(None, (table.series, table.groups)):
        series = series * len(column.labels) + column.codes[rows]
    order = np.lexsort([rows if table.time is None else table.time.instants[rows], series])
    rows, series = rows[order], series[order]
    targets, columns = (
        table.outcomes[rows],
        values[rows] if values.ndim == 2 else values[rows, :, values.shape[2] // 2],
    )
    follows = np.r_[False, series[1:] == series[:-1]]
    # A forecast that nothing will change is right until something does.
    moved = ~follows | (targets != np.roll(targets, 1))
    still = follows.sum() >= _ENOUGH and not moved[follows].any()
    if still or len(np.unique(targets)) < 2 or moved.sum() < _ENOUGH:
        return
    trusted = set(options.before.experts)
    names = table.forecasts.labels
    judged = np.flatnonzero(np.isfinite(columns).sum(axis=0) >= _ENOUGH).tolist()
    misses = {n: float(np.nanmedian(np.abs(columns[:, n] - targets))) for n in judged}
    doubted = [n for n in judged if names[n] not in trusted]
    if copies := [names[n] for n in doubted if _is_copy(columns[moved, n], targets[moved])]:
        raise _refusal(title, copies, "the same as the outcome, and so cannot have been forecast")
    best = min(misses.values(), default=0.0)
    strange = [
        n for n in doubted if misses[n] > 5 * best and _is_unlike(columns[:, n], targets, follows)
    ]
    if strange:
        why = (
            "unlike any forecast of the target: it typically misses by "
            f"{figure(misses[strange[0]])}, and the best by {figure(best)}"
        )
        raise _refusal(title, [names[n] for n in strange], why)


def _refusal(title: str, names: list[Hashable], why: str) -> Refusal:
    more = f" (so too {_checks.listing(map(repr, names[1:]))})" * (len(names) > 1)
    return Refusal(
        f"{title}: {names[0]!r} is {why}{more}; leave it out with {option('ignore')}, or name the "
        f"forecasters with {option('experts')}",
        {"ignore": names},
    )


@np.errstate(all="ignore")
def refuse_namesake(title: str, name: Hashable, column: Floats, outcomes: Floats) -> None:
    """A column of the target's name, beside outcomes from elsewhere, that is no copy of those."""
    both = np.isfinite(column + outcomes)
    close = np.isclose(column[both], outcomes[both], 1e-6, 0).sum()
    if (
        both.sum() >= _ENOUGH
        and 5 * close < both.sum()
        and not _is_copy(column[both], outcomes[both])
    ):
        raise Refusal(
            f"{title}: column {name!r} has the target's name and other values than its outcomes; "
            f"if it is a forecast, name it with {option('experts')}, and otherwise give "
            f"{option('ignore', name)}",
            {"ignore": [name]},
        )


def _is_copy(column: Floats, targets: Floats) -> bool:
    column, targets = column[both := np.isfinite(column)], targets[both]
    if len(column) < _ENOUGH:
        return False
    if np.isclose(column, targets, 1e-6, 0).mean() >= 0.9:
        return len(np.unique(targets)) > 1
    rounded = (np.isclose(column, np.round(targets, digits), 1e-6, 0).mean() for digits in range(5))
    varied = min(len(np.unique(x)) for x in (column, np.round(column - targets, 9))) > 3
    return varied and max(rounded) >= 0.98


def _is_unlike(column: Floats, targets: Floats, follows: np.ndarray) -> bool:
    """Far from the outcome's level in nearly all rows, or in many if it counts or stands still."""
    steps = np.diff(column, prepend=np.nan)[follows]
    steps = steps[np.isfinite(steps)]
    column, targets = column[both := np.isfinite(column)], targets[both]
    spread, one_sign = (
        np.abs(targets - np.median(targets)).mean(),
        abs(np.sign(targets).mean()) > 0.9,
    )

    def far(times: float) -> float:
        large = np.abs(column) > times * np.abs(targets) + 4 * spread
        return float((large | (one_sign & (column / targets < 1 / times))).mean())

    usual = np.median(steps) if len(steps) >= _ENOUGH - 1 else np.nan
    counts = usual > 0 and usual % 1 == 0 and (steps == usual).mean() > 0.8
    still = usual == 0 and (steps == 0).mean() > 0.98
    return far(3) >= 0.9 or (counts and far(1.5) >= 0.3) or (still and far(2) >= 0.5)
