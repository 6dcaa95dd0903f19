"""Independent groups on a Dask cluster."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from wakeful import _call
from wakeful._call import Call
from wakeful._io.grid import Wanted
from wakeful._io.reading import read
from wakeful._scores.record import column_names
from wakeful._settings import traits
from wakeful._tables import long
from wakeful._tables.layouts import laid_out
from wakeful._tables.options import Precedent
from wakeful._tables.parts import Parts, shown_by
from wakeful._tables.times import spelling_of

_POSITION = "__wakeful_position__"
_SAMPLE = 2000


def is_dask(frame: object) -> bool:
    return type(frame).__module__.startswith("dask")


class ClusterResult:
    """A combination that has not been computed yet."""

    def __init__(self, frame: Any, call: Call, combine: Callable[..., Any]) -> None:
        if {"awake", "progress", "state", "strict", "layout", "out"} & call.keys():
            raise ValueError(
                "a Dask frame takes none of awake, progress, state, strict, layout and out"
            )
        # Every worker is sent all the outcomes, which are few beside the forecasts.
        if is_dask(call.get("outcomes")):
            call = call | {"outcomes": call["outcomes"].compute()}
        self._frame, self._call, self._combine = frame, call, combine
        self._options = _call.options_of(call, Precedent())
        self._head = frame.head(_SAMPLE, npartitions=-1)
        elsewhere = [self._sheet(call["outcomes"])] if "outcomes" in call else []
        self._roles = laid_out([self._sheet(self._head)], None, elsewhere, self._options).roles

    def _sheet(self, table: Any) -> Any:
        return read(table, Wanted(), self._options.dialect)

    def _distinct(self, names: Any) -> Parts:
        return Parts([self._sheet(self._frame[list(names)].drop_duplicates().compute())])

    def to_frame(self) -> Any:
        """A lazy Dask frame with the input's index. Its rows are grouped, not in input order.

        What no partition can tell alone is looked up at once: the levels, and the order of day
        and month.
        """
        roles, options, call = self._roles, self._options, dict(self._call)
        settings = _call.settings_of(call)
        loss = settings.loss
        width = (
            len(traits(loss).parts or roles.parts[: len(roles.parts) * (len(roles.parts) > 1)])
            or None
        )
        if roles.level:
            parts = self._distinct(roles.level)
            levels = long.read_levels(parts, roles.level[0], options.loss)
            levels, loss = long.shared_levels(parts, options, levels, None)
            call["loss"], width = loss, len(levels.labels)
        elif width is None and traits(loss).on_classes:
            first = self._head[roles.values[0]].dropna().tolist()
            width = len(first[0]) if first and np.ndim(first[0]) else None
        spelling = spelling_of(options, Precedent().spelling)
        texts = [
            name
            for name in (*roles.time, *roles.issued)
            if name in self._head and self._head[name].dtype.kind in "OUT"
        ]
        if texts and len(roles.time) == 1:
            spelling = shown_by([self._distinct(roles.time).stamps(roles.time, spelling)], spelling)
        precedent = Precedent(
            left_out=[x for x in roles.left_out if self._head[x].dtype.kind not in "fiu"],
            spelling=replace(spelling, order=None, format=None),
        )

        keys = [*roles.keys, *(roles.target or [options.outcome_name])]
        empty = self._head.iloc[:0]
        made = column_names(loss, width, settings.quantiles, settings.interval)
        result = empty.reindex(columns=keys).assign(**dict.fromkeys(made, np.zeros(0)))
        if (is_long := bool(roles.forecaster or roles.level)) or options.has_issues:
            result = result.astype({keys[-1]: float})
        meta = empty.assign(**{_POSITION: np.zeros(0, np.int64)})
        grouped = self._frame.map_partitions(_numbered, meta=meta).shuffle(on=list(roles.by))
        work = _Work(self._combine, (call, precedent), result)
        return grouped.map_partitions(
            work, meta=result.reset_index(drop=True) if is_long else result
        )


def _numbered(part: Any, partition_info: Any = None) -> Any:
    """Notes the order of the rows, which a shuffle does not keep."""
    return part.assign(**{_POSITION: (partition_info["number"] << 40) + np.arange(len(part))})


class _Work:
    """An object, so that Dask does not take the outcomes for a frame to partition."""

    def __init__(self, combine: Callable[..., Any], arguments: tuple[Any, ...], empty: Any) -> None:
        self._combine, self._arguments, self._empty = combine, arguments, empty

    def __call__(self, part: Any) -> Any:
        if not len(part):
            return self._empty
        ordered = part.sort_values(_POSITION).drop(columns=_POSITION)
        return self._combine(ordered, *self._arguments).to_frame()
