"""Independent groups on a Dask cluster."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from wakeful import _checks
from wakeful._experts.settings import Settings
from wakeful._inputs.labels import encode
from wakeful._inputs.times import settled_order
from wakeful._scores.record import column_names
from wakeful._settings import traits
from wakeful._tables.layout import Layout, resolve
from wakeful._tables.long import read_levels
from wakeful._tables.source import FrameSource

_POSITION = "__wakeful_position__"


def is_dask(frame: object) -> bool:
    return type(frame).__module__.startswith("dask")


class ClusterResult:
    """A combination that has not been computed yet."""

    def __init__(
        self,
        frame: Any,
        outcomes: Any,
        layout: Layout,
        date_order: str | None,
        options: dict[str, Any],
        combine: Callable[..., Any],
    ) -> None:
        from dask.dataframe.dispatch import make_meta

        self._empty, self._settings = make_meta(frame), Settings.checked(**options)
        # Every worker is sent all the outcomes, which are few beside the forecasts.
        outcomes = outcomes.compute() if is_dask(outcomes) else outcomes
        source = None if outcomes is None else FrameSource(outcomes, None, "outcomes")
        self._roles = roles = resolve(FrameSource(self._empty), layout, source)
        texts = [name for name in roles.values if frame[name].dtype.kind not in "fiub"]
        # Without the data, a column of numbers with a typo looks like any other text.
        if texts and layout.experts is None and not layout.value:
            option = "experts" if layout.forecaster is None else "value"
            raise ValueError(
                f"not numbers: {_checks.listing(texts)}; name the forecasts with {option}="
            )
        chosen = (
            {"value": roles.values}
            if roles.forecaster
            else {"experts": roles.experts, "ignore": ()}
        )
        self._frame = frame[
            [name for name in [*roles.taken, *roles.values] if name in frame.columns]
        ]
        self._layout = replace(layout, partial=True, **chosen)
        self._outcomes, self._date_order, self._options, self._combine = (
            outcomes,
            date_order,
            options,
            combine,
        )

    def to_frame(self) -> Any:
        """A lazy Dask frame with the input's index. Its rows are grouped, not in input order.

        What no partition can tell alone is looked up at once: the forecasters, the levels, and
        the order of day and month.
        """
        layout, roles, options = self._layout, self._roles, dict(self._options)
        loss = self._settings.loss
        if roles.forecaster:
            names = layout.experts or encode(self._distinct(roles.forecaster[0]), "").labels
            layout = replace(
                layout, experts=[n for n in names if n not in layout.ignore], ignore=()
            )
        width = (
            len(traits(loss).parts or roles.parts[: len(roles.parts) * (len(roles.parts) > 1)])
            or None
        )
        if roles.level:
            cells = FrameSource({"level": self._distinct(roles.level[0])}).read([], None, ["level"])
            levels, loss = read_levels(cells, "level", loss if "loss" in options else None)
            options["loss"], width = loss, len(levels.labels)
        elif width is None and traits(loss).on_classes:
            first = self._frame[roles.values[0]].dropna().head(1, npartitions=-1).tolist()
            width = len(first[0]) if first and np.ndim(first[0]) else None
        order = self._date_order
        for name in [*roles.time, *roles.issued]:
            if order is None and self._empty[name].dtype.kind in "OUT":
                order = settled_order(self._distinct(name))

        keys = [*roles.keys, *(roles.target or [layout.target])]
        result = self._empty.reindex(columns=keys)
        made = column_names(loss, width, self._settings.quantiles, self._settings.interval)
        result = result.assign(**dict.fromkeys(made, np.zeros(0)))
        if layout.long or layout.issued:
            result = result.astype({keys[-1]: float})
        meta = self._empty[list(self._frame.columns)].assign(**{_POSITION: np.zeros(0, np.int64)})
        grouped = self._frame.map_partitions(_numbered, meta=meta).shuffle(on=roles.by)
        work = _Work(self._combine, (self._outcomes, layout, order, options), result)
        return grouped.map_partitions(
            work, meta=result.reset_index(drop=True) if layout.long else result
        )

    def _distinct(self, name: Any) -> list[Any]:
        return list(self._frame[name].dropna().unique().compute())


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
