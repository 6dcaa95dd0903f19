"""Combining a table in one call, once or every day."""

import os
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any

from wakeful import _checks
from wakeful._cluster import ClusterResult, is_dask
from wakeful._experts.combination import Combination, refuse_alerts
from wakeful._experts.engine import Engine
from wakeful._experts.settings import Settings
from wakeful._tables import nixtla
from wakeful._tables.arrays import read_awake
from wakeful._tables.layout import Layout
from wakeful._tables.reading import read_table
from wakeful._tables.source import FrameSource, Source

Names = Hashable | Sequence[Hashable]
Path = str | os.PathLike[str]
# Opens the forecasts and the outcomes, once it is known which columns they must have.
Opener = Callable[[Layout], tuple[Source, Source | None]]

# Above this many weights, a result works them out again when asked for, and does not hold them.
_MANY_WEIGHTS = 2**23


class _Default(str):
    """Tells the default target from one that was given."""


_Y = _Default("y")


def combine(
    frame: Any,
    target: Hashable = _Y,
    time: Names = None,
    series: Names = None,
    by: Names = None,
    experts: Sequence[Hashable] | None = None,
    *,
    issued: Names = None,
    known_after: Any = None,
    every: str | timedelta | None = None,
    forecaster: Hashable = None,
    value: Names = None,
    level: Hashable = None,
    outcomes: Any = None,
    layout: str | None = None,
    ignore: Names = None,
    date_order: str | None = None,
    state: Path | None = None,
    revise: bool = False,
    strict: bool = False,
    awake: Any = None,
    progress: bool = False,
    **options: Any,
) -> Any:
    """Combine a table's forecasts of the column `target`, with no look-ahead.

    Parameters
    ----------
    frame : a pandas, polars, Arrow or Dask dataframe, a mapping of columns, or a list of frames.
    time : the column, or columns, with the time that each row forecasts.
    series : the column, or columns, that tell series apart. They learn from each other. "hour" is
        the hour of the day, unless a column has that name.
    by : the column, or columns, that make wholly independent groups. They run on all cores, or on
        the cluster for a Dask frame, whose result has only `to_frame`.
    experts, ignore : the forecasters to use, or to leave out. By default they are all the other
        columns that hold numbers, or all that `forecaster` names.
    issued : the column, or columns, with the time at which each forecast was made.
    known_after : when an outcome is known: a duration after its time, or a column of moments.
    forecaster, value : for a long table, the column that names the forecaster, and that of its
        forecast, or several for quantiles or classes. In a wide table `value` lists the endings
        of each forecaster's columns.
    level : for a table with a row for each quantile, the column of levels. It implies their loss.
    outcomes : a frame with the target, joined on the time and those series columns that it has.
    layout : "nixtla", for the output of `cross_validation` and `forecast`. It names the columns.
    date_order : "dmy", "mdy" or "ymd", for text like 01/02/03.
    state : a file that keeps the model between runs. The result then has the rows that were not
        finished before. The model's options and the key columns are remembered.
    revise : with `state`, learn changed outcomes, by running the whole history again.
    strict : on an alert in the newest rows, raise `AlertError`, a ValueError, and save nothing.
    every, awake, progress : as for `Combiner.run`.
    **options : those of `Combiner`.

    >>> table = {"y": [1.0, 2.0, None], "a": [1.0, 2.0, 3.0], "b": [3.0, 4.0, 5.0]}
    >>> float(combine(table).predictions[0])
    2.0
    """
    for role, name in {"target": target, "forecaster": forecaster, "level": level}.items():
        if not isinstance(name, Hashable):
            raise ValueError(f"{role} must be the name of one column, not {name!r}")
    if not isinstance(known_after, Hashable):
        raise ValueError("known_after must be a duration, or the name of a column")
    columns = {
        "time": time,
        "issued": issued,
        "series": series,
        "by": by,
        "ignore": ignore,
        "value": value,
    }
    roles = Layout(
        str(target) if isinstance(target, _Default) else target,
        known_after=known_after,
        every=every,
        experts=None if experts is None else _listed(experts),
        forecaster=forecaster,
        level=level,
        layout=layout,
        **{role: _listed(names) for role, names in columns.items()},  # type: ignore[arg-type]
    )
    if is_dask(frame) and roles.by:
        if awake is not None or progress or state is not None or revise or strict or layout:
            raise ValueError(
                "a Dask frame takes none of awake, progress, state, revise, strict and layout"
            )
        return ClusterResult(frame, outcomes, roles, date_order, options, _combine_frame)
    given = not isinstance(target, _Default)
    daily = {"state": state, "revise": revise, "strict": strict, "target_given": given}
    return _combine_frame(
        frame, outcomes, roles, date_order, options, awake=awake, progress=progress, **daily
    )


def _combine_frame(
    frame: Any,
    outcomes: Any,
    layout: Layout,
    date_order: str | None,
    options: dict[str, Any],
    **how: Any,
) -> Combination:
    def open_tables(_: Layout) -> tuple[Source, Source | None]:
        forecasts = FrameSource(frame, date_order)
        return forecasts, None if outcomes is None else FrameSource(
            outcomes, date_order, "outcomes"
        )

    with combining(open_tables, layout, options, **how) as (result, left_out):
        texts = [name for name, reason in left_out.items() if reason == "not numbers"]
        if texts and layout.forecaster is None:
            advice = "give time= or series= if one is that, or name the forecasts with experts="
            warnings.warn(
                f"left out as not numbers: {_checks.listing(texts)}; {advice}", stacklevel=3
            )
    return result


@contextmanager
def combining(
    open_tables: Opener,
    layout: Layout,
    options: dict[str, Any],
    *,
    state: Path | None = None,
    revise: bool = False,
    strict: bool = False,
    target_given: bool = True,
    awake: Any = None,
    progress: bool = False,
) -> Iterator[tuple[Combination, dict[Any, str]]]:
    """The result, and the columns that were left out. A state is saved when the block ends well."""
    if _checks.flag("revise", revise) and state is None:
        raise ValueError("revise= needs state=")
    _checks.flag("strict", strict)
    if layout.layout is not None:
        _checks.choice("layout", layout.layout, ["nixtla"])
        layout = nixtla.with_defaults(layout)
    with ExitStack() as stack:
        kept, calendar = None, None
        if state is not None:
            from wakeful._daily.state import State, locked

            if layout.by:
                raise ValueError("state= keeps one model: use series=, or a state for each group")
            stack.enter_context(locked(state))
            kept = State(state)
            options, layout = kept.options(options), kept.layout(layout, target_given=target_given)
            calendar = kept.calendar
        settings = Settings.checked(**options)
        table, loss = read_table(
            *open_tables(layout),
            layout,
            settings.loss if "loss" in options else None,
            settings.delay,
            calendar,
        )
        settings = replace(settings, loss=loss)
        if awake is not None:
            table = replace(table, awake=read_awake(awake, table.forecasts))
        if kept is None:
            few = table.forecasts.values.size <= _MANY_WEIGHTS or awake is not None
            record = Engine(settings).play(table, progress=progress, all_weights=few, lasting=False)
            result = Combination(record)
        else:
            result = Combination(*kept.run(table, settings, revise=revise, progress=progress))
        if strict:
            refuse_alerts(result)
        yield result, dict(table.left_out)
        if kept is not None:
            kept.save()


def history(state: Path) -> Combination:
    """All that was ever issued with this state file, as issued and in that order.

    Outcomes are as they were learned, or last revised.
    """
    from wakeful._daily.state import State

    if not os.path.exists(state):
        raise ValueError(f"there is no state file {os.fspath(state)}")
    kept = State(state)
    if (record := kept.history()) is None:
        raise ValueError(
            f"{os.fspath(state)} has no history log at {kept.log.folder}; its next run starts one"
        )
    return Combination(record)


def _listed(names: Any) -> list[Hashable]:
    if names is None:
        return []
    return [names] if isinstance(names, str) or not hasattr(names, "__iter__") else list(names)
