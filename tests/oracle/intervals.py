"""The usual error of a series, and the radius of an interval, from docs/methods/calibration.md."""

import math
from collections import defaultdict
from statistics import fmean

from .fading import Fading

FIRST_TRUST = [0.15, 0.25, 0.45, 0.15]


class History:
    def __init__(self, errors=(), spread=0):
        self.recent, self.usual, self.spread = Fading(), Fading(), Fading()
        for error in errors:
            self.add(error, spread, 1)

    def add(self, error, spread, pace):
        self.recent.add(error, 1 - 0.2 * pace)
        self.usual.add(error, 1 - 0.02 * pace)
        self.spread.add(spread, 1 - 0.02 * pace)

    def size(self):
        return max(self.usual.mean(), self.recent.mean())

    def young(self):
        return len(self.usual.values) < 3


def scaled(error, spread, usual_spread):
    return error and error * ((2 * spread + error) / (2 * usual_spread + error))


class Errors:
    """Those of all series at one horizon. No series may have only errors of 0."""

    def __init__(self):
        self.pool, self.series, self.runs = History(), defaultdict(History), defaultdict(list)

    def yardstick(self, series, *stand_ins):
        own = self.series[series]
        return max(own.size(), *stand_ins) if own.young() else own.size()

    def spread(self, series, forecast, experts):
        """`experts` are pairs of a forecast and a weight."""
        pairs = [(abs(expert - forecast), weight) for expert, weight in experts if weight]
        yardstick = self.yardstick(series, abs(forecast), self.pool.usual.mean())
        reach = 30 * max(yardstick, min(pairs)[0])
        spread = fmean(*zip(*(pair for pair in pairs if pair[0] <= reach), strict=True))
        return spread * (spread > 1e-13 * abs(forecast))

    def guesses(self, series, forecast, spread):
        """The usual, recent, today's and shared guesses."""
        own, pool = self.series[series], self.pool
        borrowed = scaled(pool.usual.mean(), spread, pool.spread.mean())
        if pool.young():
            borrowed += (spread - borrowed) / (pool.usual.count() + 1)
        strength = 2 * math.exp(-0.8 * own.usual.count())
        cap = (30 if own.young() else 3) * max(self.yardstick(series, abs(forecast)), spread)
        if not (usual := min(own.usual.mean(borrowed, strength), cap)):
            return [0] * 4
        likeness = (4 / (usual / borrowed + 2 + borrowed / usual)) ** 2
        return [
            usual,
            own.recent.mean(usual, 0.6),
            scaled(usual, spread, own.spread.mean(spread, strength)),
            likeness * borrowed + (1 - likeness) * usual,
        ]

    def learn(self, series, forecast, spread, outcome, pace, factor):
        """Whether the error is believed."""
        own, run, error = self.series[series], self.runs[series], abs(outcome - forecast) / factor
        yardstick = self.yardstick(series, abs(forecast), spread, self.pool.usual.mean())
        wild, tiny = error > 30 * yardstick, not own.young() and error < own.usual.mean() / 30
        if wild or outcome:
            run.append(("wild" if wild else "tiny" if tiny else "plain", error, spread))
        for kind, length in [("wild", 5), ("tiny", 8)]:
            if [entry[0] for entry in run[-length:]] == [kind] * length:
                _, errors, spreads = zip(*run[-length:], strict=True)
                self.series[series] = History([fmean(errors)] * 5, fmean(spreads))
                run.clear()
                if kind == "tiny" and own.usual.mean() >= self.pool.usual.mean() / 30:
                    self.pool = History([fmean(errors)] * 5, fmean(spreads))
                else:
                    self.pool.add(error, spread, math.sqrt(pace))
                return not wild
        if wild:
            error = 3 * (own.size() or spread or yardstick)
            spread = min(spread, error)
        own.add(error, spread, 1)
        self.pool.add(error, spread, math.sqrt(pace))
        return not wild


class Intervals:
    """The radii at one horizon."""

    def __init__(self, coverage):
        self.misses, self.times, self.trust, self.swell = 1 - coverage, 0, FIRST_TRUST, 1
        self.batches = 0
        self.multiplier = math.exp(0.07) * (-math.log(self.misses)) ** 0.8

    def issue(self, guesses):
        """The radius, and notes for `learn`."""
        expected = sum(trust * guess for trust, guess in zip(self.trust, guesses, strict=True))
        radius = self.multiplier * self.swell * expected
        return radius, (radius, self.batches, [guess / expected for guess in guesses])

    def learn(self, notes, errors):
        """Learns one batch. An infinite interval has no notes."""
        pace, missed, freshness = 1 / len(notes), [], []
        for note, error in zip(notes, errors, strict=True):
            if note is None:
                continue
            radius, batches, guesses = note
            missed.append(error > radius)
            freshness.append(1 / (1 + self.batches - batches))
            self.times += pace
            surprise = (error > radius) - self.misses
            self.multiplier *= math.exp(surprise * pace * max(2.5 / (self.times + 10), 0.04))
            step, share = 6 * math.sqrt(pace / (self.times + 10)), 0.002 * pace
            masses = [
                trust * math.exp(step * surprise * min(guess - 1, 2))
                for trust, guess in zip(self.trust, guesses, strict=True)
            ]
            self.trust = [
                (1 - share) * mass / sum(masses) + share * first
                for mass, first in zip(masses, FIRST_TRUST, strict=True)
            ]
        self.swell, self.batches = self.swell**0.9, self.batches + 1
        if (rows := len(missed)) > 24:
            found, wanted = (
                (k + 0.5) / (rows - k + 0.5) for k in (sum(missed), rows * self.misses)
            )
            ratio = min(max(found / wanted, math.exp(-3)), math.exp(3))
            self.swell *= ratio ** (0.08 * (1 - 24 / rows) * fmean(freshness))
