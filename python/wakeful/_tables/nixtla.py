"""The output of statsforecast, mlforecast and neuralforecast, as an ordinary wide table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wakeful import _checks, losses
from wakeful._inputs.arrays import is_missing
from wakeful._inputs.clocks import Calendar, kind_of, require_same_kind, step_before, wall_clock
from wakeful._inputs.frames import Frame
from wakeful._inputs.times import Stamps
from wakeful._settings import Loss, traits
from wakeful._tables.layout import Layout
from wakeful._tables.source import Cells, Source, found_in

_EXTRA = re.compile(
    r"(?P<model>.+?)(?:-(?P<side>lo|hi)-(?P<width>[\d.]+)|[-_]ql(?P<level>[\d.]+)|-(?P<median>median)"
    r"|-(?:loc|scale|df|mu|lambda|total_count|logits|log_mu|rho|std|mean|weight)(?:-\d+)?)"
)


def with_defaults(layout: Layout) -> Layout:
    if layout.long or layout.value:
        raise ValueError(
            "layout='nixtla' is a wide table: leave out forecaster=, value= and level="
        )
    keys = {"time": ["ds"], "issued": ["cutoff"], "series": [] if layout.by else ["unique_id"]}
    return replace(layout, **{role: getattr(layout, role) or names for role, names in keys.items()})  # type: ignore[arg-type]


def looks_like(source: Source) -> bool:
    extras = any(_EXTRA.fullmatch(str(name)) for name in source.names)
    series, time, cutoff, target = found_in(source, ["unique_id", "ds", "cutoff", "y"])
    return (
        series is not None and time is not None and (extras or cutoff is not None or target is None)
    )


def _level(match: re.Match[str]) -> float | None:
    if match["side"]:
        return round(0.5 + float(match["width"]) / (200 if match["side"] == "hi" else -200), 7)
    return round(float(match["level"]), 7) if match["level"] else 0.5 if match["median"] else None


def _has_model(source: Source, match: re.Match[str]) -> bool:
    return (
        any(f"{match['model']}{ending}" in source.names for ending in ("", "-median"))
        or 0 < (_level(match) or 0) < 1
    )


class NixtlaSource:
    """Shows each model as one column, or one for each level, and gives every row a cutoff.

    `calendar` is that of earlier runs, for a table that has only future rows. With `joined`, the
    outcomes are in another table.
    """

    def __init__(
        self,
        source: Source,
        layout: Layout,
        loss: Loss | None,
        calendar: Calendar | None,
        joined: bool,
    ) -> None:
        self._source, self._layout, self._calendar = source, layout, calendar
        self.title, self.nameless = source.title, {*source.nameless, "index"}
        # Forecasts of the future have neither a cutoff nor an outcome.
        wanted = [*layout.issued[:1], *([] if joined else [layout.target])]
        self._absent = [
            n for n, found in zip(wanted, found_in(source, wanted), strict=True) if found is None
        ]
        self._columns: dict[Any, Any] = {}
        models: dict[Any, dict[float, Any]] = {}
        for name in source.names:
            match = _EXTRA.fullmatch(name) if isinstance(name, str) else None
            # A model can be called rolling-mean.
            if match is None or not (match["side"] or match["median"] or _has_model(source, match)):
                self._columns[name] = name
            elif (level := _level(match)) is not None:
                models.setdefault(match["model"], {})[level] = name
        for model, columns in models.items():
            if model in self._columns or 0.5 in columns:
                columns.setdefault(0.5, self._columns.setdefault(model, columns.get(0.5)))
        self.layout = layout
        if isinstance(loss, losses.Pinball) and (models or traits(loss).parts):
            self._show_levels(models, loss)
        self.names = [*self._columns, *self._absent]

    def _show_levels(self, models: dict[Any, dict[float, Any]], loss: losses.Pinball) -> None:
        levels = [round(level, 7) for level in np.atleast_1d(loss.level).tolist()]
        whole = [model for model, columns in models.items() if set(levels) <= set(columns)]
        if levels == [0.5]:
            self._columns |= {model: models[model][0.5] for model in whole}
            return
        if not whole:
            offered = _checks.listing(
                sorted({x for columns in models.values() for x in columns}), 30
            )
            raise ValueError(
                f"{self.title}: no model has the quantiles {_checks.listing(levels, 30)}; the "
                f"intervals give {offered or 'none'}. Or make them from points with quantiles="
            )
        for model in whole:
            self._columns.pop(model, None)
            self._columns |= {f"{model}@{level}": models[model][level] for level in levels}
        ignored = [name for name, _ in self.match(self._layout.ignore, [])]
        chosen = self._layout.experts or [model for model in whole if model not in ignored]
        ignored = [name for name in ignored if name not in whole]
        self.layout = replace(
            self._layout, value=[f"@{x}" for x in levels], experts=chosen, ignore=ignored
        )

    def find(self, name: Any, option: str) -> Any:
        return name if name in self.names else self._source.find(name, option)

    def find_all(self, names: Sequence[Any], option: str) -> list[Any]:
        found = (
            self._source.match(names, list(map(str, self.names)))
            if all(isinstance(n, str) for n in names)
            else [(n, None) for n in names]
        )
        return [self.find(name, option) if at is None else self.names[at] for name, at in found]

    def match(self, wanted: Sequence[Any], labels: Sequence[Any]) -> list[tuple[Any, int | None]]:
        return self._source.match(wanted, labels)

    def number_share(self, name: Any) -> float | None:
        if name == "index":
            return 0.0
        return (
            None
            if name in self._absent
            else self._source.number_share(self._columns.get(name, name))
        )

    def sample(self, name: Any) -> Any:
        return [] if name in self._absent else self._source.sample(self._columns.get(name, name))

    def dated_index(self) -> None:
        return None

    def read(self, numbers: Sequence[Any], target: Any, others: Sequence[Any]) -> Cells:
        cells = self._source.read(
            [self._columns.get(name, name) for name in numbers],
            None if target in self._absent else target,
            [name for name in others if name not in self._absent],
        )
        name, future = (
            self.find(self._layout.issued[0], "issued"),
            np.ones(len(cells.outcomes), bool),
        )
        if name not in self._absent:
            cutoffs = cells.code(cells.others[name])
            future = np.array([is_missing(label) for label in cutoffs.labels], bool)[cutoffs.codes]
        if not future.any() and name not in self._absent:
            return cells
        if not np.isnan(cells.outcomes[future]).all():
            raise ValueError(f"{self.title}: rows with an outcome need a cutoff in column {name!r}")
        times = self.find_all(self._layout.time, "time")
        made = cells.stamps(times)
        made = self._cutoffs(cells, made, name, future) if len(made) else made
        first = cells.others[times[0]]
        written = any(
            isinstance(x, str) for x in cells.code(cells.others.take(slice(1))[times[0]]).labels
        )
        days = str(getattr(first, "dtype", getattr(first, "type", ""))).lower() in (
            "date",
            "date32[day]",
        )
        column = made.instants.astype("M8[D]") if days else _column(made, written)
        kept = [column for column in cells.others.names if column != name]
        return replace(cells, others=Frame(cells.others.native(kept, {name: column})))

    def _cutoffs(self, cells: Cells, time: Stamps, name: Any, future: Any) -> Stamps:
        """A future row is issued at its series' last outcome, or a step before its first time."""
        series = cells.labels(self.find_all([*self._layout.series, *self._layout.by], "series"))
        codes = np.zeros(len(time), np.intp) if series is None else series.codes
        order = np.argsort(time.instants, kind="stable")
        firsts, lasts = np.zeros(codes.max() + 1, np.intp), np.full(codes.max() + 1, -1)
        coming = order[future[order]][::-1]
        firsts[codes[coming]] = coming
        past = order[
            (~np.isnan(cells.outcomes) & (time.instants < time.instants[firsts[codes]]))[order]
        ]
        lasts[codes[past]] = past
        alone = (lasts < 0)[codes]
        made = time.take(np.where(alone, firsts[codes], lasts[codes]))
        instants, local = made.instants.copy(), made.local.copy()
        if (alone & future).any():
            days = np.unique(wall_clock(time))
            calendar, _ = (self._calendar or Calendar(kind_of(time))).numbered(
                np.zeros_like(days), days
            )
            back = (step_before(calendar, local[alone]) - local[alone]).astype(
                (local - local).dtype
            )
            instants[alone] += back
            local[alone] += back
        if not future.all():
            given = cells.stamps([name], np.flatnonzero(~future))
            require_same_kind(kind_of(given), kind_of(time), "the cutoffs", "the times")
            instants[~future], local[~future] = given.instants, given.local
        return Stamps(instants, local, time.zoned)


def _column(stamps: Stamps, written: bool) -> Any:
    """A column that reads as these stamps, and is text where the times are."""
    if not stamps.dated or not (written or stamps.zoned):
        return stamps.instants
    whole_days = not stamps.zoned and (stamps.local == stamps.local.astype("M8[D]")).all()
    texts = np.datetime_as_string(stamps.local, "D" if whole_days else "s").tolist()
    if not stamps.zoned:
        return texts
    minutes = ((stamps.local - stamps.instants) // np.timedelta64(1, "m")).tolist()
    return [
        f"{t}{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}"
        for t, m in zip(texts, minutes, strict=True)
    ]
