"""A combiner's whole state, and running a table through it."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from wakeful import _core, _limits, _progress, rules
from wakeful._experts import footprint, guarantee
from wakeful._experts.plan import (
    Arrivals,
    EarlierOutcomes,
    Plan,
    Ticks,
    dated_clock,
    numbered_horizons,
)
from wakeful._experts.pool import Pool
from wakeful._experts.results import Issued, Recalled
from wakeful._experts.scheme import attach_scheme
from wakeful._experts.settings import Settings
from wakeful._experts.tasks import Tasks
from wakeful._experts.timeline import Timeline
from wakeful._inputs.arrays import located
from wakeful._inputs.labels import Coded, Registry
from wakeful._saving.model import Description
from wakeful._scores.record import Earlier, Events, Record, Scores
from wakeful._settings import traits
from wakeful._tables.forecasts import core_width, loss_table
from wakeful._tables.keys import Steps
from wakeful._tables.table import ForecastTable
from wakeful._time.calendar import Calendar, Horizons
from wakeful._time.calendars import Calendars
from wakeful._time.stamps import Keys, keys_of, kind_of, times_of
from wakeful._wording import Refusal, option


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.pool, self.tasks = settings, Pool(settings), Tasks()
        # None until a row comes with an issue time.
        self.timeline: Timeline | None = None

    @property
    def clock(self) -> int:
        return 0 if self.pool.core is None else self.pool.core.clock

    def open_rows(self) -> tuple[Coded, Keys, Keys]:
        """The series, time and issue of the rows that wait for their outcome."""
        flat = np.zeros(0, np.int64) if self.pool.core is None else self.pool.core.open_keys()
        series, times, issued = flat.reshape(-1, 3).T
        return self.tasks.series.coded(series), times, issued

    def play(
        self,
        table: ForecastTable,
        *,
        progress: bool = False,
        all_weights: bool = True,
        lasting: bool = True,
    ) -> Record:
        """Issues the table's rows and hands over its outcomes. Groups leave the model as it is.

        Without `all_weights`, only the last issue's are kept. A model that is not `lasting` will be
        given no further table.
        """
        steps, before = table.arrange(), self.pool.core
        # Bounds are shown only for a whole run from the start, on a clock that counts times.
        untaught = before is None or before.rows_learned == 0
        with (
            table.places.in_errors(),
            located(table.forecasts.names, "expert"),
            self._undone_on_error(),
        ):
            if table.issued is not None:
                self._timeline_for(table).check(table, lasting=lasting)
            plan = replace(self._plan(table, steps, None, None), is_last=not lasting)
            late = None if self.timeline is None else self.timeline.late(table, self.clock)
            table, issued, events = self._run(table, steps, plan, progress, all_weights)
        core, tasks = self.pool.core, plan.tasks
        if self.timeline is not None and table.issued is not None and late is not None:
            late[events.recalled] = False
            oldest = self.timeline.advance(table.issued)
            expired = core.expire(oldest) if core and lasting and oldest is not None else 0
            events = replace(events, late=int(late.sum()), expired=expired)
        whole = core is not None and list(table.forecasts.labels) == self.pool.experts
        bounded, average_bound = (
            whole and untaught and table.issued is None,
            None if core is None else core.regret_bound,
        )
        if not lasting:
            core = self.pool.core = None  # its waiting rows can take as much memory as the table
            _limits.return_freed_memory(table.forecasts.values.nbytes)
        record = self.record(table, steps, issued, events)
        return guarantee.with_bounds(record, self.pool, tasks, average_bound) if bounded else record

    def advance(
        self, table: ForecastTable, ticks: Ticks | None, absent: EarlierOutcomes | None
    ) -> tuple[Issued, Events]:
        """Plays one stretch of a longer course. What is issued is in the order of the rows."""
        steps = table.arrange()
        with table.places.in_errors(), located(table.forecasts.names, "expert"):
            _, issued, events = self._run(
                table, steps, self._plan(table, steps, ticks, absent), False, True
            )
        # A model from a file can have issued a row with experts that the table lacks.
        width = len(table.forecasts.labels)
        issued = issued._replace(weights=issued.weights[:, :width])
        if self.timeline is not None and table.issued is not None:
            self.timeline.advance(table.issued)
        return Issued(*map(steps.restore, issued)), events

    def copy(self) -> "Engine":
        twin, core = Engine(self.settings), self.pool.core
        twin.tasks = Tasks(self.tasks.series.registry, self.tasks.cells, self.tasks.contexts)
        twin.timeline = self.timeline and replace(self.timeline)
        twin.pool = replace(self.pool, core=core and core.copy())
        return twin

    def record_of(self, table: ForecastTable, issued: Issued, events: Events) -> Record:
        """For rows that were issued elsewhere. A new model works out their horizons."""
        steps = table.arrange()
        if self.timeline is None and table.issued is not None:
            self._plan(table, steps, None, None)
        return self.record(table, steps, Issued(*map(steps.of, issued)), events)

    def _run(
        self, table: ForecastTable, steps: Steps, plan: Plan, progress: bool, all_weights: bool
    ) -> tuple[ForecastTable, Issued, Events]:
        """Rows that wait from an earlier run are not played again, and come back as issued."""
        given, _ = loss_table(
            table.forecasts.values, table.outcomes, table.awake, self.settings.loss
        )
        alone, recalled, played = table.groups is None, None, None
        with self.pool.with_experts(table.forecasts, keep=alone) as (core, slots):
            if plan.arrivals is not None and (
                recalled := Recalled.find(core, given, table, steps, plan, slots)
            ):
                plan = plan.only(played := recalled.to_play(len(table)))
            count = len(plan.tasks)
            kept = count if all_weights or recalled else steps.last_issue(count) * alone
            footprint.require_memory(self.settings, table, plan, kept)
            with _progress.tracked(progress, count, "rows", kept=alone) as bar:
                flat, wild = core.run(given, plan, slots, kept, bar)
        issued, events = (
            Issued.shaped(flat, core, len(slots)),
            self._wild(wild, table, steps, played, slots),
        )
        if recalled is None:
            return table, issued, events
        again = steps.rows(recalled.steps[recalled.standing | ~recalled.changed])
        changed = recalled.rewritten(table, steps, slots)
        table, issued = recalled.merged(table, steps, issued, slots, self.pool.experts)
        return table, issued, replace(events, recalled=again, changed=changed)

    def record(self, table: ForecastTable, steps: Steps, issued: Issued, events: Events) -> Record:
        settings, form = self.settings, traits(self.settings.loss)
        predictions, offsets = steps.restore(issued.predictions), steps.restore(issued.offsets)
        if table.forecasts.values.ndim == 2 and not form.on_classes:
            predictions = predictions[:, 0]
        return Record(
            table,
            settings.loss,
            settings.interval,
            settings.quantiles,
            steps,
            predictions,
            offsets if len(form.specs) > 1 else offsets[:, 0],
            steps.restore(issued.calibrated),
            issued.weights,
            Scores.of(table, settings.loss, predictions, settings.limits),
            events,
            self._horizons_of(table),
            partial(_refitted, settings),
            screened=isinstance(settings.rule, rules.Auto),
        )

    def _horizons_of(self, table: ForecastTable) -> Callable[[], Horizons] | None:
        if self.timeline is None or table.issued is None or table.time is None:
            return None
        calendars, which = self.timeline.calendars, None
        if len(calendars.each) > 1:
            members = np.r_[calendars.frequencies.members, 0]
            numbers = self.tasks.series.find(table.series, len(table))
            which = np.maximum(members[np.minimum(numbers, len(members) - 1)], 0)
        return partial(calendars.shown, table.issued, table.time, which)

    def _plan(
        self,
        table: ForecastTable,
        steps: Steps,
        ticks: Ticks | None,
        absent: EarlierOutcomes | None,
    ) -> Plan:
        if table.issued is not None:
            self._timeline_for(table)
        elif self.timeline is not None:
            raise ValueError(WITH_ISSUES)
        series = self.tasks.series.register(
            None if table.series is None else steps.of(table.series), len(table)
        )
        order = None if steps.order is None else steps.order.view(np.uintp)
        plan = Plan(series, True, order, steps.closes, groups=steps.group_sizes)
        if table.context is not None:
            contexts = self.tasks.register_contexts(steps.of(table.context))
            plan = replace(plan, contexts=steps.restore(contexts))
        if table.time is None:
            return plan
        if table.time.dated:
            plan = replace(plan, local_times=keys_of(table.time.local))
        if self.timeline is not None and table.issued is not None:
            self.timeline.calendars, horizons, lags = numbered_horizons(
                self.timeline.calendars, table, steps, series
            )
            self.timeline.stated = table.known is not None
            plan = replace(
                plan,
                tasks=self.tasks.register(series, horizons),
                clock=dated_clock(table, steps, lags),
            )
            keys = keys_of(table.time.instants), keys_of(table.issued.instants)
            plan = replace(plan, cells=self.tasks.cells, ranks=self.tasks.series.ranks(), keys=keys)
        elif ticks is not None:
            cutoffs = (
                ticks.cutoffs if steps.closes is None else steps.of(ticks.cutoffs)[steps.closes]
            )
            keys = keys_of(table.time.instants), table.ties.astype(np.int64)
            plan = replace(plan, clock=(cutoffs, ticks.known), settle=ticks.settle, keys=keys)
        if plan.keys is None or plan.clock is None or self.pool.core is None:
            return plan
        columns: list[Any] = [steps.restore(series), *plan.keys, table.outcomes, plan.clock[1]]
        if absent is not None:
            numbers = self.tasks.series.find(absent.series, len(absent.times)).astype(np.uint32)
            others: Any = numbers, absent.times, absent.issued, absent.outcomes, absent.known
            columns = [np.concatenate(pair) for pair in zip(columns, others, strict=True)]
        arrivals = Arrivals(*map(np.ascontiguousarray, columns))
        # With issue times and no ties, an outcome serves every row of its series and time.
        shared = table.issued is not None and (table.ties is None or not table.ties.any())
        return replace(plan, arrivals=arrivals._replace(issued=None) if shared else arrivals)

    def _timeline_for(self, table: ForecastTable) -> Timeline:
        assert table.time is not None
        if self.settings.delay:
            raise Refusal(
                f"with {option('issued')}, say when outcomes come with {option('known_after')}, "
                f"and not {option('delay')}",
                {"delay": None},
            )
        if self.timeline is None:
            self.timeline = Timeline(Calendars((Calendar(kind_of(table.time)),)))
            self.tasks.begin_horizons()
        return self.timeline

    @contextmanager
    def _undone_on_error(self) -> Iterator[None]:
        timeline = self.timeline and replace(self.timeline)
        try:
            with self.tasks.undone_on_error():
                yield
        except Exception as error:
            if _progress.steps_done(error) is None:
                self.timeline = timeline
            raise

    def _wild(
        self, wild: Any, table: ForecastTable, steps: Steps, played: Any, slots: list[int]
    ) -> Events:
        forecasts, outcomes = wild[0].reshape(-1, 2), wild[1].reshape(-1, 3)
        if not len(forecasts) and not len(outcomes):
            return Events()
        numbers = None if played is None else np.flatnonzero(played)

        def rows(played_steps: Any) -> Any:
            return steps.rows(played_steps if numbers is None else numbers[played_steps])

        columns = np.zeros(max(slots) + 1, np.intp)
        columns[slots] = np.arange(len(slots))
        earlier, labels = [], list(self.tasks.series.registry)
        if (
            table.time is not None
            and not table.time.ranked
            and (self.timeline or table.ties is not None)
        ):
            series, times = np.unique(outcomes[outcomes[:, 0] < 0, 1:], axis=0).T
            moments = times_of(np.ascontiguousarray(times), kind_of(table.time))
            earlier = [
                Earlier(labels[n], time) for n, time in zip(series.tolist(), moments, strict=True)
            ]
        cells = np.unique(np.c_[rows(forecasts[:, 0]), columns[forecasts[:, 1]]], axis=0)
        return Events(cells, np.sort(rows(outcomes[outcomes[:, 0] >= 0, 0])), earlier)

    def describe(self) -> tuple[Description, bytes]:
        return self.description(), b"" if self.pool.core is None else self.pool.core.to_bytes()

    def description(self) -> Description:
        """All but the core's state."""
        return {
            "settings": dict(vars(self.settings)),
            "parts": self.pool.parts,
            "experts": self.pool.names,
            "series": list(self.tasks.series.registry),
            "cells": self.tasks.cells.astype("<u4").tobytes(),
            "contexts": list(self.tasks.contexts),
            "timeline": self.timeline and self.timeline.describe(),
        }

    @classmethod
    def restored(cls, description: Description, state: bytes | _core.Combiner) -> "Engine":
        engine = cls(settings := Settings.checked(**description["settings"]))
        if isinstance(cells := description.get("cells", ()), bytes):  # a list up to version 3
            cells = np.frombuffer(cells, "<u4")
        engine.tasks = Tasks(description["series"], cells, description.get("contexts", ()))
        if (timeline := description.get("timeline")) is not None:
            engine.timeline = Timeline.restored(timeline, len(description["series"]))
        if not state:
            return engine
        core = _core.Combiner.from_bytes(state) if isinstance(state, bytes) else state
        parts = tuple(description["parts"])
        names: list[Hashable] | None = description["experts"] and list(
            Registry.of(description["experts"])
        )
        series, cells = len(engine.tasks.series.registry), engine.tasks.cells.reshape(-1, 2)
        horizons = 1 if engine.timeline is None else len(engine.timeline.calendars.horizons) or 1
        if (
            (names is not None and len(names) != core.experts)
            or (np.array(core.waiting_extent) > [len(cells) or series, series, horizons]).any()
            or (cells >= [series, horizons]).any()
            or core.width != core_width(parts, settings.loss)
            or core.levels != len(traits(settings.loss).specs)
            or core.calibrated != settings.calibrated
        ):
            raise ValueError("its description does not fit its weights")
        attach_scheme(core, settings.rule)
        engine.pool = Pool(settings, core, parts, names)
        return engine


WITH_ISSUES = "this model's forecasts have issue times: give issued=, or use issue and observe"


def _refitted(settings: Settings, table: ForecastTable, all_weights: bool) -> Record:
    return Engine(settings).play(table, all_weights=all_weights, lasting=False)
