"""Running all the checks on a record."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._inputs.ordering import starts_of
from wakeful._scores.alerts import outcomes, screen
from wakeful._scores.alerts.feeds import Feeds
from wakeful._scores.alerts.found import KINDS, Alerts, Found
from wakeful._scores.alerts.memory import Memory
from wakeful._scores.alerts.outcomes import Arrived
from wakeful._scores.alerts.window import BLOCK_VALUES, Window, single_values
from wakeful._scores.coverage import main_band
from wakeful._scores.record import Earlier, Record
from wakeful._settings import traits
from wakeful._tables.keys import distinct, positions_in
from wakeful._time.stamps import Keys, keys_of, kind_of, times_of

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
        self.slots = self.memory.add_experts(table.forecasts.labels)
        self.window = Window.of(record, self.series, self.slots, max(len(self.memory.experts), 1))
        self.fresh = np.ones(len(table), bool)
        self.fresh[record.events.recalled] = False
        self.earlier: list[Earlier] = []
        self.successors: dict[int, int] = {}

    def alerts(self) -> Alerts:
        record, events = self.record, self.record.events
        wild_forecasts, wild_outcomes = self._wild()
        found = [
            wild_forecasts,
            *self._of_feeds(),
            *self._of_outcomes(wild_outcomes),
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

    def _of_feeds(self) -> list[Found]:
        window = self.window.take(self.fresh[self.window.rows] & (self.window.awake > 0))
        if not len(window.rows):
            return []
        feeds = Feeds(window, self._weights(window), self.memory)
        found, self.successors = feeds.comings_and_goings(self._known_earlier(window))
        found.append(feeds.frozen())
        feeds.remember()
        return found

    def _wild(self) -> tuple[Found, Keys]:
        """The wild forecasts, and the row (or -1), series and time of each wild outcome."""
        record, events = self.record, self.record.events
        on_scale = not traits(record.loss).on_probabilities
        if on_scale and not record.screened:
            return self._screened()
        self.memory.screen = screen.Screen()
        rows, columns = events.wild_forecasts[self.fresh[events.wild_forecasts[:, 0]]].T
        values = single_values(record, rows, columns)
        forecasts = Found.of("wild_forecast", rows, self.slots[columns], values)
        if on_scale and record.is_history:
            # A state does not keep which outcomes were wild.
            return forecasts, self._screened()[1]
        rows, earlier = events.wild_outcomes, events.earlier_wild_outcomes
        numbers = {label: n for n, label in enumerate(self._labels())} if earlier else {}
        times = keys_of(np.array([x.time for x in earlier]))
        before = [(-1, numbers[x.series], time) for x, time in zip(earlier, times, strict=True)]
        here = np.c_[rows, self.series[rows], self._times(rows)]
        return forecasts, np.r_[here, np.array(before, np.int64).reshape(-1, 3)]

    def _screened(self) -> tuple[Found, Keys]:
        record, whole, known = self.record, self.window, self.record.table.outcomes
        window, again = whole.take(self.fresh[whole.rows]), whole.rows[~self.fresh[whole.rows]]
        times = None if record.table.time is None else self._times(window.rows)
        earlier = screen.Outcomes(self.series[again], self._times(again), known[again])
        if self.daily is not None:
            keys, values = self.daily.arrived
            earlier = screen.Outcomes(
                np.r_[earlier.series, keys[:, 0]],
                np.r_[earlier.times, keys[:, 1]],
                np.r_[earlier.values, values],
            )
        given = window.values, window.outcomes, window.series, window.issues, times
        wild = self.memory.screen.run(screen.Rows(*given), earlier)
        places, experts = wild.forecasts.T
        found = Found.of(
            "wild_forecast", window.rows[places], experts, window.values[places, experts]
        )
        places, series, moments = wild.outcomes.T
        rows = np.r_[window.rows, -1][np.maximum(places, -1)]
        return found, np.c_[rows, series, rows if times is None else moments]

    def _times(self, rows: Indices) -> Keys:
        time = self.record.table.time
        return rows.astype(np.int64) if time is None else keys_of(time.instants[rows])

    def _labels(self) -> Sequence[Hashable]:
        """Those of the series, by number. Without a state, earlier runs' series come last."""
        if self.daily is not None:
            return self.daily.labels
        series = self.record.table.series
        own = [None] if series is None else list(series.labels)
        return list(
            dict.fromkeys([*own, *(x.series for x in self.record.events.earlier_wild_outcomes)])
        )

    def _weights(self, window: Window) -> Floats:
        """Each expert's sum over each issue. NaN where the run did not keep them."""
        kept, starts = self.record.last_weights, starts_of(window.issues)
        places = window.steps - (len(self.record.table) - len(kept))
        sums = np.zeros((len(starts), window.values.shape[1]))
        size = BLOCK_VALUES // max(kept[:1].size, 1) + 1
        for top in range(0, len(places) if len(kept) else 0, size):
            block = np.abs(kept.take(places[top : top + size], axis=0, mode="clip"))
            block = block[:, :, 0] if block.shape[2] == 1 else block.mean(axis=2)
            issues = slice(
                np.searchsorted(starts, top, "right") - 1, np.searchsorted(starts, top + size)
            )
            sums[issues, self.slots] += np.add.reduceat(block, np.maximum(starts[issues] - top, 0))
        sums[np.minimum.reduceat(places, starts) < 0] = np.nan
        return sums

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

    def _of_outcomes(self, wild: Keys) -> list[Found]:
        record, memory, daily = self.record, self.memory, self.daily
        band = main_band(record)
        if not (wanted := len(wild) > 0 or band is not None) and daily is None:
            return []
        seen = outcomes.judged(
            record, self.window, memory, None if daily is None else daily.arrived, wanted=wanted
        )
        memory.screen.expire(int(memory.open_keys[:, 1].min(initial=np.iinfo(np.int64).max)))
        found, sound = [], np.ones(len(seen.rows), bool)
        if len(wild):
            sound = positions_in(list(wild[:, 1:].T), [seen.series, seen.times]) < 0
            found.append(self._wild_outcomes(wild, seen))
        if band is not None:
            which, covered = outcomes.drifted(seen, sound, band.level, memory)
            keys = np.c_[seen.rows, seen.series, seen.times][which]
            found.append(
                Found.of("coverage", self._rows_of(keys, seen.outcomes[which]), values=covered)
            )
        return found

    def _wild_outcomes(self, wild: Keys, seen: outcomes.Judged) -> Found:
        """Once for each series and time, at the last row that forecast it."""
        table, memory = self.record.table, self.memory
        values = np.r_[table.outcomes, np.nan][wild[:, 0]]
        if table.time is not None and (self.daily is not None or table.issued is not None):
            firsts = distinct(list(wild[:, 1:].T))[0]
            firsts = firsts[positions_in(list(memory.reported.T), list(wild[firsts, 1:].T)) < 0]
            wild, values = wild[firsts], values[firsts]
            memory.reported = np.r_[memory.reported, wild[:, 1:]][-_REPORTED:]
            places = positions_in([seen.series, seen.times], list(wild[:, 1:].T))
            if table.issued is None:
                # Rows may share a series and a time, and then each has its own outcome.
                places[wild[:, 0] >= 0] = -1
            wild[places >= 0, 0] = seen.rows[places[places >= 0]]
            values[places >= 0] = seen.outcomes[places[places >= 0]]
        return Found.of("wild_outcome", self._rows_of(wild, values), values=values)

    def _rows_of(self, keys: Keys, values: Floats) -> Indices:
        """For a row (or -1), a series and a time of each outcome."""
        rows, time = keys[:, 0].astype(np.intp), self.record.table.time
        if (absent := rows < 0).any():
            assert time is not None
            kind = kind_of(time) if self.daily is None else self.daily.time_kind
            labels, times = self._labels(), times_of(keys[absent, 2], kind)
            series = [labels[number] for number in keys[absent, 1]]
            rows[absent] = self._rows_for(list(map(Earlier, series, times, values[absent])))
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
