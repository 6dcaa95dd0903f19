"""Quantiles from point forecasts, from docs/methods/calibration.md."""

import math
from collections import defaultdict

from .fading import Fading


def within(value, limit):
    return min(max(value, -limit), limit)


def dot(slopes, signs):
    return sum(slope * sign for slope, sign in zip(slopes, signs, strict=True))


def moved(slopes, signs, step):
    return [within(slope + step * sign, 2) for slope, sign in zip(slopes, signs, strict=True)]


class Outcomes:
    def __init__(self):
        self.size, self.recent, self.swing = Fading(), Fading(), Fading()


class Quantiles:
    """Those at one horizon."""

    def __init__(self, levels):
        self.marks = {level: math.asinh(0.7 * math.log(level / (1 - level))) for level in levels}
        self.slopes = {side: [0.2, 0.3, 0, 0.3, 0, 0, 0] for side in ("below", "above")}
        self.slopes["centre"], self.times = [0] * 7, 0
        self.least = defaultdict(lambda: math.inf)
        self.outcomes, self.bias = defaultdict(Outcomes), defaultdict(float)

    def signs(self, series, forecast, guesses):
        (usual, recent, today, shared), past = guesses, self.outcomes[series]
        signs = [math.log(guess / usual) for guess in ((10 * recent + usual) / 11, today, shared)]
        if past.size.values:
            step, swing = forecast - past.recent.mean(), past.swing.mean() + usual
            signs.append(math.log((abs(forecast) + usual) / (past.size.mean() + usual)))
            signs += [math.log((abs(step) + usual) / swing), math.asinh(step / swing)]
        else:
            signs += [0, 0, 0]
        return [within(sign, 1.5) for sign in [*signs, 2 * self.bias[series]]]

    def shape(self, signs):
        below, above = (
            math.exp(dot(self.slopes[side], signs)) * (self.times + 2) / (self.times + 1)
            for side in ("below", "above")
        )
        return dot(self.slopes["centre"], signs) * (below + above) / 2, below, above

    def unsorted(self, forecast, usual, signs):
        centre, below, above = self.shape(signs)
        return {
            level: forecast + usual * (centre + math.sinh(mark) * (above if mark > 0 else below))
            for level, mark in self.marks.items()
        }

    def issue(self, series, forecast, guesses):
        """The quantiles, and notes for `learn`."""
        if not guesses[0]:
            return [forecast] * len(self.marks), (0, None)
        notes = guesses[0], self.signs(series, forecast, guesses)
        floor = 0 if self.least[series] == 0 else -math.inf
        return sorted(max(q, floor) for q in self.unsorted(forecast, *notes).values()), notes

    def learn(self, series, notes, forecast, outcome, pace):
        (usual, signs), at_floor = notes, outcome == self.least[series] == 0
        if not usual:
            return
        self.times += pace
        for level, quantile in self.unsorted(forecast, usual, signs).items():
            if not (at_floor and quantile < 0):
                step = max(pace / (self.times + 20), 0.005 * math.sqrt(pace))
                step /= max(math.sqrt(level * (1 - level)), 0.1)
                self.marks[level] += step * (level - (outcome <= quantile))
        centre, below, above = self.shape(signs)
        residual = (outcome - forecast) / usual - centre
        if abs(residual) > 30:
            return
        side, scale = ("above", above) if residual > 0 else ("below", below)
        step = max(1 / math.sqrt(self.times + 10), 0.08) * pace ** (2 / 3)
        excess = min(abs(residual) / scale, 8) - 1
        self.slopes[side] = moved(self.slopes[side], signs, 0.24 * step * excess)
        lean = (residual > 0) - (residual < 0)
        self.slopes["centre"] = moved(self.slopes["centre"], signs, 0.04 * step * lean)

    def remember(self, series, notes, forecast, outcome):
        """Takes an outcome whose error is believed."""
        usual, self.least[series] = notes[0], min(self.least[series], outcome)
        if usual:
            error = within((outcome - forecast) / usual, 2)
            self.bias[series] = 0.95 * self.bias[series] + 0.05 * error
        smaller, larger = sorted([abs(outcome) + usual, self.outcomes[series].size.mean() + usual])
        if larger > 1000 * smaller:
            del self.outcomes[series]
        past = self.outcomes[series]
        past.swing.add(abs(outcome - past.recent.mean(outcome, not past.size.values)), 0.98)
        past.size.add(abs(outcome), 0.98)
        past.recent.add(outcome, 0.7)
