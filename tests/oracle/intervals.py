"""The radius of an interval: the design of docs/auto.md, with the core's constants."""

import math
from collections import defaultdict

from .fading import Fading

FIRST_TRUST = [0.15, 0.25, 0.45, 0.15]


class History:
    def __init__(self):
        self.recent, self.usual, self.spread = Fading(), Fading(), Fading()

    def add(self, error, spread, pace):
        self.recent.add(error, 1 - 0.2 * pace)
        self.usual.add(error, 1 - 0.02 * pace)
        self.spread.add(spread, 1 - 0.02 * pace)


def scaled(error, spread, usual_spread):
    return error * (2 * spread + error) / (2 * usual_spread + error)


class Intervals:
    """For errors that are never 0. `spread` is the experts' mean distance from the forecast."""

    def __init__(self, coverage):
        self.misses, self.times, self.trust = 1 - coverage, 0, FIRST_TRUST
        self.multiplier = math.exp(0.07) * (-math.log(self.misses)) ** 0.8
        self.pooled, self.series = History(), defaultdict(History)

    def issue(self, series, spread):
        """The radius, and notes for `learn`."""
        if len(self.pooled.usual.values) < 3:
            return math.inf, (series, spread, math.inf, [])
        own = self.series[series]
        borrowed = scaled(self.pooled.usual.mean(), spread, self.pooled.spread.mean())
        strength = 2 * math.exp(-0.8 * own.usual.count())
        usual = own.usual.mean(borrowed, strength)
        likeness = (4 * usual * borrowed / (usual + borrowed) ** 2) ** 2
        guesses = [
            usual,
            own.recent.mean(usual, 0.6),
            scaled(usual, spread, own.spread.mean(spread, strength)),
            likeness * borrowed + (1 - likeness) * usual,
        ]
        expected = sum(trust * guess for trust, guess in zip(self.trust, guesses, strict=True))
        radius = self.multiplier * expected
        return radius, (series, spread, radius, [guess / expected for guess in guesses])

    def learn(self, notes, errors):
        """Learns all the rows of one time."""
        pace = 1 / len(notes)
        for (series, spread, radius, guesses), error in zip(notes, errors, strict=True):
            if guesses:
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
            self.series[series].add(error, spread, 1)
            self.pooled.add(error, spread, math.sqrt(pace))
