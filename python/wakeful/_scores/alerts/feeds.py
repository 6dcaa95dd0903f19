"""Experts that go missing, freeze, change their name or appear, judged issue by issue."""

from difflib import get_close_matches
from typing import Any

import numpy as np

from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._inputs.ordering import starts_of
from wakeful._scores.alerts.found import Found
from wakeful._scores.alerts.memory import FEED_ISSUES, FIGURES, Memory
from wakeful._scores.alerts.window import BLOCK_VALUES, Window, medians

# What an expert gave in an issue: the share of the rows, its mean weight, a number that changes
# with any of its values, how many of them tell nothing new, whether they could be chance, and the
# share of the issue's rows that look like intermittent demand.
_SHARE, _WEIGHT, _PRINT, _STALE, _PLAUSIBLE, _IDLE = range(FIGURES)
# Many sound models give one level for all horizons. So that is news only over so many series, or
# over so many rows of fewer.
_FLAT_SERIES, _FLAT_ROWS = 3, 12
_TRUST_ISSUES, _GAP_EVERY = 8, 12
# An expert is trusted from this part of an equal share of the weight on, and this part of all.
_TRUSTED, _LEAST_WEIGHT = 1 / 3, 0.04
# A repeat is an alert once its chance is below this, unless so many came lately.
_UNLIKELY, _HABIT = 1e-4, 3


class Feeds:
    """The remembered issues and then the window's, by experts."""

    def __init__(self, window: Window, weights: Floats, memory: Memory) -> None:
        self._window, self._memory = window, memory
        self._starts = starts_of(window.issues)
        # An issue that is given again takes the place of what is remembered of it.
        kept = ~np.isin(memory.issues, window.issues[self._starts])
        self._old, self._known = int(kept.sum()), memory.tallies[:, 0] > 0
        self._figures = np.concatenate([memory.feeds[kept], self._summed_up(weights)])
        self._issues = np.r_[memory.issues[kept], window.issues[self._starts]]
        self._present = self._figures[:, :, _SHARE] > 0
        self._note_repeats()

    def _summed_up(self, weights: Floats) -> Floats:
        values, starts = self._window.values, self._starts
        sizes = np.diff(np.r_[starts, len(values)])
        roots = np.sqrt(np.arange(1, len(values) + 1) - np.repeat(starts, sizes))[:, None]
        counts, self._counts = np.zeros((2, len(starts), values.shape[1]), np.intp)
        figures, step = np.zeros((*counts.shape, FIGURES)), BLOCK_VALUES // len(values) + 1
        for some in (slice(n, n + step) for n in range(0, values.shape[1], step)):
            given = ~np.isnan(own := values[:, some])
            counts[:, some] = np.add.reduceat(given, starts, dtype=np.intp)
            figures[:, some, _PRINT] = np.add.reduceat(np.where(given, own * roots, 0), starts)
            # A run of equal values is one value.
            firsts = _changes(own, starts) & given
            self._counts[:, some] = np.add.reduceat(firsts, starts, dtype=np.intp)
        figures[:, :, _SHARE] = counts / sizes[:, None]
        figures[:, :, _WEIGHT] = weights / np.maximum(counts, 1)
        flat = np.fmin.reduceat(values, starts) == np.fmax.reduceat(values, starts)
        level = medians(values[starts]) == medians(values[starts + sizes - 1])
        if level.any():
            centre = medians(values)
            level = np.minimum.reduceat(centre, starts) == np.maximum.reduceat(centre, starts)
        series = np.add.reduceat(_changes(self._window.series[:, None], starts), starts)
        telling = np.where(series >= _FLAT_SERIES, series, counts * (counts >= _FLAT_ROWS))
        figures[:, :, _STALE] = flat * (counts > 2) * np.maximum(np.minimum(telling, counts) - 1, 0)
        figures[:, :, _IDLE] = self._idle_shares(flat & (counts >= _FLAT_ROWS), sizes)[:, None]
        figures[:, :, _PLAUSIBLE] = level[:, None]
        return figures

    def _idle_shares(self, flat: Flags, sizes: Indices) -> Floats:
        """Of the rows whose forecasts are not all 0, those with a forecast or outcome of 0."""
        window = self._window
        zeros = ((window.values == 0) & ~np.repeat(flat.T, sizes, axis=1).T).any(axis=1)
        live = ((window.values > 0) | (window.values < 0)).any(axis=1)
        idle = live & (zeros | (window.outcomes == 0))
        counts = np.add.reduceat(np.c_[idle, live], self._starts, dtype=np.intp)
        return np.asarray(counts[:, 0] / np.maximum(counts[:, 1], 1))

    def _note_repeats(self) -> None:
        first, prints = max(self._old, 1), self._figures[:, :, _PRINT]
        same = (prints[first:] == prints[first - 1 : -1]) & self._present[first - 1 : -1]
        counts, new = self._counts[first - self._old :], self._figures[first:]
        new[:, :, _STALE] = np.maximum(same * counts, new[:, :, _STALE])
        # One level for all rows is no fault if the others have it too, and have not moved either.
        others_moved = (~same & self._present[first:] & self._present[first - 1 : -1]).any(axis=1)
        new[:, :, _PLAUSIBLE] *= ~(same & others_moved[:, None])

    def remember(self) -> None:
        memory, stale = self._memory, self._figures[self._old :, :, _STALE] > 0
        memory.tallies += np.c_[self._present[self._old :].sum(axis=0), stale.sum(axis=0)]
        memory.issues, memory.feeds = (
            self._issues[-FEED_ISSUES:],
            self._figures[-FEED_ISSUES:].copy(),
        )

    def comings_and_goings(self, earlier: Flags) -> tuple[list[Found], dict[int, int]]:
        """Also gives each renamed expert's new name. `earlier` are known from before the window."""
        present, shares = self._present, self._figures[:, :, _SHARE]
        known, firsts = self._known | earlier, present.argmax(axis=0)
        since = self._old if known.any() else self._old + 1
        newcomers = np.flatnonzero(~known & present.any(axis=0) & (firsts >= since))
        left, fell = np.zeros((2, *present.shape), bool)
        left[1:], fell[1:] = present[:-1] & ~present[1:], shares[1:] < shares[:-1]
        successors = self._successors(left, newcomers, firsts)
        renamed = np.array(list(successors), np.intp)
        moments = firsts[list(successors.values())]
        # Gaps are no news from an expert that often has them.
        lately = _lately(present)
        absent = left & (_lately(left) * _GAP_EVERY < lately)
        thinner = fell & (_lately(fell) == 0) & (lately >= _TRUST_ISSUES)
        issues, experts = self._new(absent | thinner)
        weights, trusted = self._trust(issues, experts)
        moved = np.full(len(firsts), -1)
        moved[renamed] = moments
        trusted &= moved[experts] != issues
        issues, experts = issues[trusted], experts[trusted]
        found = [
            Found.of("missing", self._rows(issues, experts, False), experts, weights[trusted]),
            Found.of(
                "renamed",
                self._rows(moments, renamed, False),
                renamed,
                self._trust(moments, renamed)[0],
            ),
            Found.of("new_expert", self._rows(firsts[newcomers], newcomers, True), newcomers),
        ]
        return found, successors

    def _successors(self, left: Flags, newcomers: Indices, firsts: Indices) -> dict[int, int]:
        """Regulars who leave for good just as the same number arrive, or one of a like name."""
        names, pairs = list(map(str, self._memory.experts)), {}
        for issue in np.unique(firsts[newcomers]).tolist():
            came = {names[n]: n for n in newcomers[firsts[newcomers] == issue].tolist()}
            gone = np.flatnonzero(left[issue])
            steady = self._present[max(issue - _TRUST_ISSUES, 0) : issue, gone].all(axis=0)
            exchange = len(gone) == len(came)
            for expert in gone[steady & ~self._present[issue:, gone].any(axis=0)].tolist():
                if like := get_close_matches(names[expert], came, 1, 0 if exchange else 0.85):
                    pairs[expert] = came.pop(like[0])
        return pairs

    def frozen(self) -> Found:
        """The issue in which a trusted expert's repeats first become too many to be chance."""
        figures, tallies = self._figures, self._memory.tallies
        stale = figures[:, :, _STALE] > 0
        issues, experts = self._new(stale & (figures[:, :, _PLAUSIBLE] == 0))
        if not len(issues):
            return Found.of("frozen", [])
        # Looking back from each: the run of repeats, and what the expert did before it.
        back = issues[:, None] - np.arange(FEED_ISSUES + 1)
        cells = np.maximum(back, 0), experts[:, None]
        repeats, present = stale[cells] & (back >= 0), self._present[cells] & (back >= 0)
        run = np.logical_and.accumulate(repeats, axis=1)
        kept = ((repeats & ~run).sum(axis=1) < _HABIT) & ((present & ~run).sum(axis=1) >= 5)
        issues, experts, run, present = issues[kept], experts[kept], run[kept], present[kept]
        past = figures[cells[0][kept], cells[1][kept]]
        # Its issues and repeats of all time, without this run of them.
        ever = [
            tallies[experts, n]
            + np.cumsum(flags[self._old :], axis=0)[issues - self._old, experts]
            - run.sum(axis=1)
            for n, flags in enumerate([self._present, stale])
        ]
        prints = np.where(present & ~run, past[:, :, _PRINT], np.nan)
        chance = np.maximum(self._chance(prints, issues, experts), ever[1] / np.maximum(ever[0], 1))
        # Where nothing sells, many sound models have nothing to update.
        idle = np.where(present & ~run, past[:, :, _IDLE], 0).max(axis=1, initial=0)
        chance = np.maximum(chance, idle)
        values = (past[:, :, _STALE] * run).sum(axis=1)
        now, before = chance**values, chance ** (values - past[:, 0, _STALE])
        kept = (now < _UNLIKELY) & (before >= _UNLIKELY)
        kept &= self._trust(issues - run.sum(axis=1) + 1, experts)[1]
        places = self._places(issues[kept], experts[kept], True)
        repeated = self._window.values[places, experts[kept]]
        return Found.of("frozen", self._window.rows[places], experts[kept], repeated)

    def _chance(self, prints: Floats, issues: Indices, experts: Indices) -> Floats:
        """That a value equals the last: the step of its last digit over its usual move."""
        moves = np.abs(np.diff(prints, axis=1))
        move = np.nansum(moves, axis=1) / np.count_nonzero(~np.isnan(moves), axis=1)
        grain, edges = _grain(prints), np.r_[self._starts, len(self._window.rows)]
        for n, (issue, expert) in enumerate(zip(issues - self._old, experts, strict=True)):
            values = self._window.values[edges[issue] : edges[issue + 1], expert]
            # The print of several rows has more digits than they have, and larger moves.
            if len(values) > 1 and np.nanmax(np.abs(values)) > 0:
                grain[n] = _grain(values[None])[0] * len(values)
        return np.asarray(np.clip(grain / move, 1e-300, 1))

    def _new(self, flags: Flags) -> tuple[Indices, Indices]:
        issues, experts = np.nonzero(flags[self._old :])
        return issues + self._old, experts

    def _trust(self, issues: Indices, experts: Indices) -> tuple[Floats, Flags]:
        """Each expert's mean weight just before an issue, and whether that makes it trusted."""
        back = issues[:, None] - np.arange(1, _TRUST_ISSUES + 1)
        cells = np.maximum(back, 0), experts[:, None]
        counted = self._present[cells] & (back >= 0)
        weights, equal = (
            self._figures[:, :, _WEIGHT][cells],
            1 / self._present.sum(axis=1)[cells[0]],
        )
        mean, share = ((x * counted).sum(axis=1) / counted.sum(axis=1) for x in (weights, equal))
        # A large run keeps no weights, and then everyone counts.
        return mean, ~(mean < np.maximum(_TRUSTED * share, _LEAST_WEIGHT))

    def _places(self, issues: Indices, experts: Indices, given: bool) -> Indices:
        """The first row of each issue that the expert gave, or did not."""
        edges = np.r_[self._starts, len(self._window.rows)]
        places = [
            start + np.argmax(np.isnan(self._window.values[start:stop, expert]) != given)
            for start, stop, expert in zip(
                edges[issues - self._old], edges[issues - self._old + 1], experts, strict=True
            )
        ]
        return np.array(places, np.intp)

    def _rows(self, issues: Indices, experts: Indices, given: bool) -> Indices:
        return self._window.rows[self._places(issues, experts, given)]


def _changes(values: Floats | Indices, starts: Indices) -> Flags:
    """Whether each row starts an issue or differs from the row before, by columns."""
    changes = np.empty_like(values, bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:])
    changes[starts] = True
    return changes


def _lately(flags: Flags) -> Any:
    """For each issue, in how many of those remembered before it the flag was set."""
    sums = np.cumsum(flags, axis=0, dtype=np.int32) - flags
    sums[FEED_ISSUES - 1 :] -= sums[: 1 - FEED_ISSUES].copy()
    return sums


def _grain(values: Floats) -> Floats:
    """For each row, the step of its values' last digit."""
    grain = np.full(len(values), 1e-9) * np.nanmax(np.abs(values), axis=1)
    for digits in range(6, -4, -1):
        whole = ~(np.abs(np.round(values, digits) - values) > 1e-7 * np.abs(values)).any(axis=1)
        grain[whole] = 10.0**-digits
    return np.asarray(grain)
