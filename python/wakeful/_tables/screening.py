"""Signs that a table is not what its user takes it for."""

import re
import warnings
from collections.abc import Hashable, Iterator
from itertools import islice
from typing import Any, NoReturn

import numpy as np

from wakeful._inputs.arrays import BadValue, Floats
from wakeful._inputs.labels import encode
from wakeful._inputs.times import Stamps, read_stamps
from wakeful._settings import Loss, traits
from wakeful._summary import figure
from wakeful._tables.forecasts import Forecasts
from wakeful._tables.keys import distinct
from wakeful._tables.layout import Layout, Roles
from wakeful._tables.source import SAMPLE, Source
from wakeful._tables.table import ForecastTable

_ISSUE_NAME = r"cut.?off|issue(d|.?(date|time|at))?|origin(.?date)?|(forecast|reference).?date|made"
_LEVEL_NAME = r"output.?type.?id|quantile.*|level|tau|q"


class OutOfOrder(UserWarning, ValueError):
    """Rows are taken as they come, though their dates say otherwise. The command stops at it."""


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def _unused(source: Source, layout: Layout, roles: Roles) -> list[Any]:
    ignored = [] if layout.forecaster is not None else source.find_all(layout.ignore, "ignore")
    return [name for name in roles.left_out if name not in ignored]


def _dates_in(source: Source, names: list[Any]) -> Iterator[tuple[Any, Stamps]]:
    """Every reading of the first rows of these columns as dates."""
    for name in islice((name for name in names if not source.number_share(name)), 20):
        for order in ("dmy", "mdy"):
            try:
                stamps = read_stamps([source.sample(name)], order=order)
            except ValueError:
                continue
            if stamps.dated:
                yield name, stamps


def check_order(source: Source, layout: Layout, roles: Roles) -> None:
    """Without a time, rows are learned as they come, which the table's dates must bear out."""
    columns: dict[Any, bool] = {}
    for name, stamps in _dates_in(source, _unused(source, layout, roles)):
        columns[name] = columns.get(name) or bool(
            (stamps.instants[1:] >= stamps.instants[:-1]).all()
        )
    if columns and not any(columns.values()):
        name = next(iter(columns))
        message = (
            f"{source.title}: the rows are not in the order of column {name!r}; "
            f"give time={name!r}, or ignore={name!r} to take them as they come"
        )
        warnings.warn(message, OutOfOrder, stacklevel=2)
    elif columns and layout.experts is None:
        _warn(
            f"without time={max(columns, key=columns.__getitem__)!r}, each row is a time of its own"
        )
    check_index(source.dated_index())


def check_index(index: Any) -> None:
    if index is not None and not index.is_monotonic_increasing:
        _warn(
            "the rows are not in the order of the dates in the index, and are taken as they come, "
            "which can look ahead; sort them, or name the index with time="
        )


def check_keys(table: ForecastTable, source: Source, layout: Layout, roles: Roles) -> None:
    """Rows may share a time, but a column that tells them all apart is likely a missing option."""
    head = table.take(np.arange(rows := min(len(table), SAMPLE)))
    key = [head.time, head.series, head.groups]
    if rows < 8 or 2 * len(distinct(key)[0]) > rows:
        return
    others = [*_unused(source, layout, roles), *([] if layout.experts else roles.values)]
    for name in others[:50]:
        try:
            cells = encode(source.sample(name), "")
        except ValueError:
            continue
        if len(cells) == rows and 4 * len(cells.labels) <= rows == len(distinct([*key, cells])[0]):
            _warn(
                f"rows that share a time differ in column {name!r}; if it names series, issues or "
                f"forecasters, give series={name!r}, issued={name!r} or forecaster={name!r}"
            )
            return


def check_issue_times(time: Stamps, source: Source, layout: Layout, roles: Roles) -> None:
    """A column of issue times that is left unused lets later outcomes into forecasts."""
    unused, times = _unused(source, layout, roles), time.local[:SAMPLE]
    found = [n for n in [*unused, *roles.values] if re.fullmatch(_ISSUE_NAME, str(n), re.I)]
    for name, stamps in _dates_in(source, unused if time.dated else []):
        if len(earlier := stamps.local) == len(times) and (earlier <= times).mean() > 0.7:
            found += [name] * bool((earlier.astype("M8[D]") != times.astype("M8[D]")).any())
    if found:
        _warn(
            f"column {found[0]!r} looks like the time at which each forecast was made; unless you "
            f"give issued={found[0]!r}, outcomes from after that time are used"
        )


def refuse_repeat(
    table: ForecastTable,
    rows: tuple[int, int],
    what: str,
    source: Source | None = None,
    roles: Roles | None = None,
) -> NoReturn:
    """Names two rows with one key, and the option that would tell them apart."""
    advice = "remove one, or name the column that tells them apart with series="
    advice += ", issued= or level=" if table.issued is None else " or level="
    for name in [*roles.left_out, *roles.values[: 50 * bool(roles.experts)]] if roles else []:
        assert source is not None
        cells = list(source.sample(name))
        if rows[1] >= len(cells) or str(cells[rows[0]]) == str(cells[rows[1]]):
            continue
        if re.fullmatch(_LEVEL_NAME, str(name), re.I):
            advice = f"if column {name!r} holds quantile levels, give level={name!r}"
        elif re.fullmatch(_ISSUE_NAME, str(name), re.I) and table.issued is None:
            advice = f"if column {name!r} says when each was made, give issued={name!r}"
        elif name in roles.left_out:  # type: ignore[union-attr]
            advice = f"they differ in column {name!r}: {advice}"
        else:
            continue
        break
    key = "series and time" if table.issued is None else "issue, series and time"
    with table.places.in_errors():
        raise BadValue(
            rows[1], "", f"{what} for one {key}, here and in {table.places.of(rows[0])}; {advice}"
        )


def check_forecasts(table: ForecastTable, layout: Layout, loss: Loss, delay: int) -> None:
    if table.issued is None and layout.every is None and not delay and _within_a_day(table.time):
        _warn(
            "each time's outcome is used for the next, less than a day later; give every='1d' if "
            "a whole day is forecast at once, or else their true spacing"
        )
    sample = table.forecasts.values[:SAMPLE]
    if (
        len(traits(loss).specs) > 1
        and (sample[..., 0] > sample[..., -1]).sum() > (sample[..., 0] < sample[..., -1]).sum()
    ):
        _warn("most quantiles fall as their level rises; give value= in the order of the levels")
    if layout.experts is None and not traits(loss).on_classes:
        for name, reason in suspects(table.forecasts, table.outcomes).items():
            _warn(f"{reason}; leave it out with ignore={name!r}")


def _within_a_day(time: Stamps | None) -> bool:
    """Whether times typically follow each other by less than a day."""
    if time is None or not time.dated:
        return False
    gaps = np.diff(np.unique(time.instants[:5000]))
    return bool(len(gaps) and np.median(gaps) < np.timedelta64(23, "h"))


@np.errstate(over="ignore", invalid="ignore")
def suspects(forecasts: Forecasts, outcomes: Floats) -> dict[Hashable, str]:
    """The columns that are plainly no forecast of the outcomes, each with the reason.

    Such a column typically misses by far more than a constant does, and than the best column.
    """
    known = np.flatnonzero(np.isfinite(outcomes))
    if forecasts.values.ndim != 2 or len(known) < 3:
        return {}
    sample = known[:: max(len(known) // SAMPLE, 1)]
    targets = outcomes[sample]
    by_constant = np.abs(targets - np.median(targets))
    misses, excuses = {}, {}
    for name, column in zip(forecasts.labels, forecasts.values[sample].T, strict=True):
        if (awake := np.isfinite(column)).sum() >= 3:
            misses[name] = float(np.median(np.abs(column - targets)[awake]))
            # Its rows may be the hard ones, and of a few rows more is down to chance.
            spread = max(by_constant.mean(), by_constant[awake].mean())
            excuses[name] = (1.5 + 20 / awake.sum()) * spread
    best = min(misses.values(), default=0.0)
    return {
        name: f"column {name!r} does not look like a forecast of the target: "
        f"it typically misses by {figure(miss)}, and the best column by {figure(best)}"
        for name, miss in misses.items()
        if miss > max(excuses[name], 5 * best)
    }
