"""Combining a table in one call, once or every day."""

import inspect
import os
from collections.abc import Hashable, Mapping, Sequence
from datetime import timedelta
from difflib import get_close_matches
from typing import Any

from wakeful import _checks, _polars
from wakeful._experts.combination import Combination
from wakeful._experts.settings import Limits
from wakeful._settings import Loss, Rule

Names = Hashable | Sequence[Hashable]
Path = str | os.PathLike[str]


class _UnknownKeyword(ValueError, TypeError):
    """Bad input, which is also what Python raises for such a call."""


def combine(
    frame: Any,
    target: Hashable = None,
    time: Names = None,
    series: Names = None,
    by: Names = None,
    experts: Sequence[Hashable] | None = None,
    *,
    issued: Names = None,
    horizon: Hashable = None,
    known_after: Any = None,
    every: str | timedelta | None = None,
    context: Names = None,
    forecaster: Hashable = None,
    value: Names = None,
    level: Hashable = None,
    outcomes: Any = None,
    outcome_keys: Mapping[Hashable, Hashable] | None = None,
    layout: str | None = None,
    ignore: Names = None,
    date_order: str | None = None,
    time_format: str | None = None,
    missing: Names = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    skip_footer: int | None = None,
    number_repeats: bool | None = None,
    rule: Rule | None = None,
    loss: str | Loss | None = None,
    gradient: bool | None = None,
    interval: float | None = None,
    delay: int | None = None,
    prior: Any = None,
    quantiles: Sequence[float] | None = None,
    limits: Limits | None = None,
    hierarchy: Any = None,
    cumulative: bool | None = None,
    override: Hashable = None,
    state: Path | None = None,
    revise: bool | None = None,
    strict: bool = False,
    out: Path | None = None,
    scheduler: str | None = None,
    awake: Any = None,
    progress: bool = False,
    **unknown: object,
) -> Any:
    """Combine a table's forecasts of the column `target`, with no look-ahead.

    Where a column or a spelling could change the answer and its meaning is open, the table is
    refused, and the message ends with the corrected call.

    Parameters
    ----------
    frame : a path, a stream, a pandas, polars, Arrow or Dask dataframe, or a mapping of columns.
        Or a list of those, which are stacked or set side by side; or a mapping from each
        forecaster to its own.
    target : the column of outcomes, by default "y"; or the `forecaster` whose rows they are.
    time : the column, or columns, with the time that each row forecasts.
    series : the column, or columns, that tell series apart. They learn from each other. "hour" is
        the hour of the day, unless a column has that name.
    by : the column, or columns, that make wholly independent groups. They run on all cores, or on
        the cluster for a Dask frame, whose result has `to_frame`, `scores`, `coverage` and
        `summary`.
    experts, ignore : the forecasters to use, or the forecasters and columns to leave out. By
        default they are all the other columns that hold numbers, or all that `forecaster` names.
    issued : the column, or columns, with the time at which each forecast was made.
    horizon : in place of `issued`, a column or a number of steps of the table's times.
    known_after : when an outcome is known: a duration after its time, or a column of moments. With
        a column, `outcomes` may hold several versions of each.
    every : a period such as "1d". Its times are forecast at once or, with `issued`, its issues are
        one round, made at the latest of them.
    context : the column, or columns, that say what kind of row this is, such as a promotion week.
        They are known at issue. Each kind is screened and calibrated apart.
    forecaster, value : for a long table, the column that names the forecaster, and that of its
        forecast, or several for quantiles or classes. In a wide table `value` lists the endings
        of each forecaster's columns.
    level : for a table with a row for each quantile, the column of levels. It implies their loss.
    outcomes : a table with the target, joined on the time and those series columns that it has.
    outcome_keys : for a column of the forecasts, its name in `outcomes`.
    layout : "nixtla", for the output of `cross_validation` and `forecast`; or "across", for a
        table with its times in the header.
    date_order, time_format : "dmy", "mdy" or "ymd", for text like 01/02/03; or a format for
        `strptime`, where no listed spelling fits.
    missing, decimal : further texts or numbers that mean no value; the decimal mark, if unclear.
    encoding, sheet, skip_footer, number_repeats : for files, as the command's flags.
    rule, loss, gradient, interval, delay, prior, quantiles, limits : as for `Combiner`.
    hierarchy : a table with a row for each bottom series: its series column, and a column for each
        grouping, whose values name the aggregates. Forecasts then add up, and an aggregate that
        nobody forecasts gets rows after the table's own.
    cumulative : adds the total from an issue's first horizon to each row's, with its quantiles.
    override : the column, or forecaster, whose figures are issued as given where it has any. It is
        no expert, and changes nothing that is learned.
    state : a file that keeps all that was given and issued, and these options. The result then
        has the rows that were not finished before.
    revise : False keeps the first report of each outcome. By default corrections are learned.
    strict : on an alert in the newest rows, raise `AlertError`, a ValueError, and save nothing.
    out : a file for the result's frame. It is written before a state is changed.
    scheduler : the address of a Dask scheduler, whose workers read the files and run the groups.
    awake, progress : as for `Combiner.run`.

    >>> table = {"y": [1.0, 2.0, None], "a": [1.0, 2.0, 3.0], "b": [3.0, 4.0, 5.0]}
    >>> float(combine(table).predictions[0])
    2.0
    """
    call = {name: x for name, x in locals().items() if x is not None}
    for name in unknown:
        close = get_close_matches(name, inspect.signature(combine).parameters, n=1, cutoff=0.4)
        hint = "".join(f"; did you mean {keyword}=?" for keyword in close)
        raise _UnknownKeyword(f"combine has no option {name!r}{hint}")
    for name in ("strict", "progress", "revise", "cumulative"):
        _checks.flag(name, call.get(name, False))
    unused = ["frame", "unknown", *(name for name in ("strict", "progress") if not call[name])]
    call = {name: x for name, x in call.items() if name not in unused}
    _polars.require_threads()
    from wakeful import _road

    return _road.combined(frame, call)


def history(state: Path) -> Combination:
    """All that this state has issued, in the order of issue, beside the outcomes as they now stand.

    A row that was issued anew stands once, as it was last issued.
    """
    _polars.require_threads()
    from wakeful._daily.state import opened

    if not os.path.exists(state):
        raise ValueError(f"there is no state file {os.fspath(state)}")
    with opened(state, writing=False) as kept:
        return Combination(kept.history(), past=kept.past())
