"""Combining the columns of a dataframe in one call."""

import warnings
from collections.abc import Hashable, Sequence
from datetime import timedelta
from typing import Any

import numpy as np

from wakeful import _checks
from wakeful._experts import screening
from wakeful._experts.cluster import ClusterResult, is_dask
from wakeful._experts.combination import Combination, Origin
from wakeful._experts.combiner import Combiner
from wakeful._experts.forecasts import Forecasts
from wakeful._experts.rows import read_rows
from wakeful._inputs.arrays import is_missing
from wakeful._inputs.frames import Frame
from wakeful._inputs.labels import encode, together

Names = Hashable | Sequence[Hashable]


def combine(
    frame: Any,
    target: Hashable = "y",
    time: Hashable = None,
    series: Names = None,
    by: Names = None,
    experts: Sequence[Hashable] | None = None,
    *,
    every: str | timedelta | None = None,
    awake: Any = None,
    progress: bool = False,
    **options: Any,
) -> Any:
    """Combine a table's forecasts of the column `target`, with no look-ahead.

    Parameters
    ----------
    frame : a pandas, polars, Arrow or Dask dataframe, or a mapping of columns.
    time : the column that orders the rows. Rows of one time are forecast together.
    series : the column, or list of columns, that tells series apart. They learn from each other.
    by : the column, or list of columns, that makes wholly independent groups. They run on all
        cores, or on the cluster for a Dask frame, whose result has only `to_frame`.
    experts : the columns of forecasts. By default they are all the others that hold numbers.
    every, awake, progress : as for `Combiner.run`.
    **options : those of `Combiner`.

    >>> table = {"y": [1.0, 2.0, None], "a": [1.0, 2.0, 3.0], "b": [3.0, 4.0, 5.0]}
    >>> combine(table).predictions.round(1)
    array([2. , 3. , 3.6])
    """
    model = Combiner(**options)
    for role, name in {"target": target, "time": time}.items():
        if not isinstance(name, Hashable):
            raise ValueError(f"{role} must be the name of one column, not {name!r}")
    series_names, group_names = _listed(series), _listed(by)
    keys = list(dict.fromkeys([*group_names, *_listed(time), *series_names, target]))
    if target in [*group_names, time, *series_names]:
        raise ValueError(f"the target {target!r} cannot also be the time, a series or a group")
    if experts is not None and (taken := [name for name in _listed(experts) if name in keys]):
        raise ValueError(f"column {taken[0]!r} has another role, and cannot also be an expert")

    if is_dask(frame) and group_names:
        if awake is not None or progress:
            raise ValueError("a Dask frame takes neither awake nor progress")
        arguments = {"target": target, "time": time, "series": series, "by": by, "every": every}
        return ClusterResult(frame, combine, keys, group_names, experts, arguments | options)

    table = Frame(frame)
    outcomes, columns = table.floats(target), {name: table[name] for name in keys}
    names = _expert_columns(table, keys) if experts is None else _listed(experts)
    if not names:
        raise ValueError(f"there is no column of forecasts besides {_checks.listing(keys)}")
    rows = read_rows(
        Forecasts(table.matrix(names), names),
        outcomes,
        time=None if time is None else columns[time],
        every=every,
        series=_joint(table, series_names, "series"),
        groups=_joint(table, group_names, "group"),
        awake=awake,
    )
    if experts is None and not model._settings.loss._on_classes:
        for reason in screening.suspects(rows.forecasts, rows.outcomes).values():
            warnings.warn(f"{reason}; name the forecasts with experts=", stacklevel=2)
    if every is None and not model._settings.delay and screening.within_a_day(rows.moment):
        advice = "give every='1d' if a whole day is forecast at once, or else their true spacing"
        warnings.warn(f"{screening.LOOK_AHEAD}; {advice}", stacklevel=2)
    return Combination(model._play(rows, progress=progress), Origin(table.keep(keys), keys, {}))


def _listed(names: Any) -> list[Hashable]:
    if names is None:
        return []
    return [names] if isinstance(names, str) or not hasattr(names, "__iter__") else list(names)


def _joint(table: Frame, names: list[Hashable], what: str) -> Any:
    return together([encode(table[n], what).complete(what) for n in names]) if names else None


def _expert_columns(table: Frame, keys: list[Hashable]) -> list[Hashable]:
    others = [name for name in table.names if name not in keys]
    left_out = [name for name in others if not _holds_numbers(table[name])]
    if left_out:
        message = f"left out as not numbers: {_checks.listing(left_out)}"
        advice = "give time= or series= if one is that, or name the forecasts with experts="
        warnings.warn(f"{message}; {advice}", stacklevel=3)
    return [name for name in others if name not in left_out]


def _holds_numbers(column: Any) -> bool:
    """A column of numbers with a few typos counts, so that they are reported."""
    cells = np.asarray(column[:1000] if isinstance(column, list) else column)
    if cells.dtype.kind not in "OUST":
        return cells.dtype.kind in "fiub"
    verdicts = []
    for cell in cells.reshape(-1):
        if np.ndim(cell):
            return True
        if not is_missing(cell):
            try:
                verdicts.append(float(cell) is not None)
            except (TypeError, ValueError):
                verdicts.append(False)
        if len(verdicts) == 1000:
            break
    return 2 * sum(verdicts) >= len(verdicts)
