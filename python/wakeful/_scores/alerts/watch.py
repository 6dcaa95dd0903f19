"""Running all the checks on a record."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._scores.alerts import majority, outcomes, wild
from wakeful._scores.alerts.feeds import Feeds
from wakeful._scores.alerts.found import KINDS, Alerts, Found
from wakeful._scores.alerts.memory import Memory
from wakeful._scores.alerts.outcomes import Arrived
from wakeful._scores.alerts.window import Window, single_values
from wakeful._scores.coverage import main_band
from wakeful._scores.record import Earlier, Record
from wakeful._settings import traits
from wakeful._tables.keys import distinct, positions_in
from wakeful._time.stamps import keys_of, times_of

_REPORTED = 256


@dataclass(frozen=True)
class Daily:
    """A run with a state, whose numbers of series mean the same in every run."""

    memory: Memory
    series: Indices
    labels: Sequence[Hashable]
    time_kind: str
    arrived: Arrived
    # After the first run, all that a run brings is new.
    first: bool


def watch(record: Record, daily: Daily | None = None) -> Alerts:
    """The memory of `daily` is brought up to date."""
    with np.errstate(all="ignore"):
        return _Watch(record, daily).alerts()


class _Watch:
    def __init__(self, record: Record, daily: Daily | None) -> None:
        self.record, self.daily, table = record, daily, record.table
        self.memory = Memory() if daily is None else daily.memory
        self.series = _series_of(record) if daily is None else daily.series
        count = int(self.series.max(initial=0)) + 1 if daily is None else len(daily.labels)
        self.slots = self.memory.seat(table.forecasts.labels, count)
        self.window = Window.of(record, self.series, self.slots, max(len(self.memory.experts), 1))
        self.fresh = np.ones(len(table), bool)
        self.fresh[record.events.recalled] = False
        self.on_scale = not traits(record.loss).on_probabilities
        if self.on_scale:
            arrived = None if daily is None else daily.arrived
            self.window = majority.mended(record, self.window, self.memory, arrived)
        self.earlier: list[Earlier] = []
        self.successors: dict[int, int] = {}

    def alerts(self) -> Alerts:
        record, events = self.record, self.record.events
        found = [
            *self._of_forecasts(),
            *self._of_outcomes(),
            Found.of("no_forecast", np.flatnonzero(~record.issued_rows & self.fresh)),
            Found.of(
                "changed_forecast", np.r_[events.changed, self._rows_for(events.earlier_changed)]
            ),
            Found.of(
                "revised_outcome",
                self._rows_for(events.revised),
                values=[x.value for x in events.revised],
            ),
        ]
        found = sorted((x for x in found if len(x.rows)), key=lambda x: KINDS.index(x.kind))
        newest = [self._newest(x) for x in found]
        return Alerts(found, newest, list(self.memory.experts), self.earlier, None, self.successors)

    def _of_forecasts(self) -> list[Found]:
        window = self.window.take(self.fresh[self.window.rows] & (self.window.awake > 0))
        if not len(window.rows):
            return []
        feeds = Feeds(window, self._weights(window), self.memory)
        found, self.successors = feeds.comings_and_goings(self._known_earlier(window))
        found.append(feeds.frozen())
        feeds.remember()
        return [*found, self._wild_forecasts(window)] if self.on_scale else found

    def _wild_forecasts(self, window: Window) -> Found:
        rows, columns = self.record.events.wild_forecasts.T
        places = positions_in([window.rows], [rows]) if len(rows) else rows
        inside, set_aside = places >= 0, np.zeros(window.values.shape, bool)
        set_aside[places[inside], self.slots[columns[inside]]] = True
        found, experts = np.nonzero(wild.wild_forecasts(window, set_aside, self.memory))
        # Before the window nothing is known to be usual, so only the size can tell.
        rows, columns = (x[~inside & self.fresh[rows]] for x in (rows, columns))
        values, combined = single_values(self.record, rows, columns), self.record.predictions[rows]
        combined = combined if combined.ndim == 1 else combined.mean(axis=1)
        far = np.abs(values - combined) > wild.UNLIKE * np.abs(combined)
        return Found.of(
            "wild_forecast",
            np.r_[rows[far], window.rows[found]],
            np.r_[self.slots[columns[far]], experts],
            np.r_[values[far], window.values[found, experts]],
        )

    def _weights(self, window: Window) -> Floats:
        """NaN where the run did not keep them."""
        record, kept = self.record, self.record.last_weights
        steps, first = window.rows, len(record.table) - len(kept)
        if (order := record.steps.order) is not None:
            places = np.full(len(order), -1)
            places[order[first:]] = np.arange(first, len(order))
            steps = places[steps]
        steps = steps - first
        weights, held = np.zeros(window.values.shape), np.flatnonzero(steps >= 0)
        weights[steps < 0] = np.nan
        if len(held):
            weights[held[:, None], self.slots] = np.abs(kept[steps[held]]).mean(axis=2)
        return weights

    def _known_earlier(self, window: Window) -> Flags:
        """The experts that have forecasts in rows before the window."""
        record, known = self.record, np.zeros(len(self.memory.experts), bool)
        before = record.issue_numbers < record.issue_numbers[self.window.rows[0]]
        if before.any():
            known[self.slots] = ~np.isnan(window.values[0, self.slots])
            values = record.table.forecasts.values
            values = values if values.ndim == 2 else values[:, :, 0]
            for column in np.flatnonzero(~known[self.slots]).tolist():
                known[self.slots[column]] = (~np.isnan(values[:, column]) & before).any()
        return known

    def _of_outcomes(self) -> list[Found]:
        record, memory, daily = self.record, self.memory, self.daily
        seen = outcomes.judged(
            record, self.window, memory, None if daily is None else daily.arrived
        )
        odd = np.zeros(len(seen.rows), bool)
        if len(odd) and self.on_scale:
            odd = wild.wild_outcomes(
                seen.outcomes, seen.centre, seen.spread, seen.series, seen.issues, memory
            )
        found = [self._wild_outcomes(seen, np.flatnonzero(odd))]
        if (band := main_band(record)) is not None:
            which, covered = outcomes.drifted(seen, ~odd, band.level, memory)
            found.append(Found.of("coverage", self._rows_of(seen, which), values=covered))
        return found

    def _wild_outcomes(self, seen: outcomes.Judged, which: Indices) -> Found:
        """Those that the checks and the rule found, once for each series and time."""
        table, events, memory = self.record.table, self.record.events, self.memory
        ruled, earlier = events.wild_outcomes, events.earlier_wild_outcomes
        found = Found.of(
            "wild_outcome",
            np.r_[self._rows_of(seen, which), ruled, self._rows_for(earlier)],
            values=np.r_[seen.outcomes[which], table.outcomes[ruled], [x.value for x in earlier]],
        )
        if table.time is None or (self.daily is None and table.issued is None):
            return found.take(np.unique(found.rows, return_index=True)[1])
        labels = [] if self.daily is None else self.daily.labels
        numbers = {label: number for number, label in enumerate(labels)} if earlier else {}
        series = [numbers.get(x.series, -1 - n) for n, x in enumerate(earlier)]
        times = keys_of(np.array([x.time for x in earlier]))
        keys = np.c_[
            np.r_[seen.series[which], self.series[ruled], np.array(series, np.int64)],
            np.r_[seen.times[which], keys_of(table.time.instants[ruled]), times],
        ]
        firsts = distinct(list(keys.T))[0]
        firsts = firsts[positions_in(list(memory.reported.T), list(keys[firsts].T)) < 0]
        memory.reported = np.r_[memory.reported, keys[firsts]][-_REPORTED:]
        return found.take(firsts)

    def _rows_of(self, seen: outcomes.Judged, which: Indices) -> Indices:
        rows = seen.rows[which]
        if len(absent := which[rows < 0]):
            assert self.daily is not None
            labels = [self.daily.labels[number] for number in seen.series[absent]]
            times = times_of(seen.times[absent], self.daily.time_kind)
            rows[rows < 0] = self._rows_for(
                list(map(Earlier, labels, times, seen.outcomes[absent]))
            )
        return rows

    def _rows_for(self, earlier: Sequence[Earlier]) -> Indices:
        first = len(self.record.table) + len(self.earlier)
        self.earlier += earlier
        return first + np.arange(len(earlier))

    def _newest(self, found: Found) -> Flags:
        """Of forecasts: the last issue, and all after the last outcome. Of outcomes: the last."""
        record, numbers = self.record, self.record.issue_numbers
        if found.kind == "revised_outcome" or (self.daily is not None and not self.daily.first):
            # A revision that was asked for is reported, and stops nothing.
            return np.full(
                len(found.rows), found.kind != "revised_outcome" or not record.events.replayed
            )
        here = found.rows < len(numbers)
        rows, known, newest = found.rows[here], ~np.isnan(record.table.outcomes), ~here
        if found.kind in ("wild_outcome", "coverage"):
            newest[here] = numbers[rows] >= numbers.max(initial=0, where=known)
        else:
            newest[here] = numbers[rows] >= min(
                numbers.max(initial=-1, where=known) + 1, numbers.max()
            )
        return newest


def _series_of(record: Record) -> Indices:
    series, groups = record.table.series, record.table.groups
    if series is not None and groups is not None:
        return distinct([series, groups])[1]
    column = groups if series is None else series
    return np.zeros(len(record.table), np.intp) if column is None else column.codes
