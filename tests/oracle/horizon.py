"""One horizon, with its seasons and contexts, from docs/methods/calibration.md."""

import copy
import math
from collections import defaultdict
from typing import NamedTuple

from .fading import Fading
from .intervals import Errors, Intervals
from .quantiles import Quantiles
from .seasons import Seasons, Share


def held(factor):
    return min(max(factor, 0.1), 10)


class Context:
    def __init__(self, coverage, quantiles):
        self.intervals, self.quantiles = Intervals(coverage), quantiles
        self.size, self.shares = Fading(), [Share.of_a_cycle(), Share.of_a_cycle()]

    def factors(self, effects):
        return [1 + s.value * effect for s, effect in zip(self.shares, effects, strict=True)]


class Issue(NamedTuple):
    radius: float
    quantiles: list
    series: int
    context: object
    minute: int | None
    forecast: float
    spread: float
    usual: float
    effects: list
    of_season: float
    of_context: float
    for_interval: tuple | None
    for_quantiles: tuple


class Horizon:
    """Either all rows have a context, or none."""

    def __init__(self, coverage, levels):
        self.errors, self.seasons, self.size = Errors(), defaultdict(Seasons), Fading()
        first = Quantiles(levels)

        def new_context():
            # What is known of each series' outcomes is shared.
            own = copy.copy(first)
            own.marks, own.slopes = dict(first.marks), dict(first.slopes)
            return Context(coverage, own)

        self.contexts = defaultdict(new_context)

    def issue(self, series, forecast, experts, context=None, minute=None):
        """`experts` are pairs of a forecast and a weight."""
        own, effects, of_context = self.contexts[context], [0, 0], 1
        if minute is not None:
            means = self.seasons[series].means(minute)
            effects = [held(pair[0] / pair[1]) - 1 if pair else 0 for pair in means]
        if context is not None and (size := self.size.mean()):
            of_context = held(own.size.mean(size, 5) / size)
        factor = (of_season := math.prod(own.factors(effects))) * of_context
        spread = self.errors.spread(series, forecast, experts)
        spread = sorted([spread, spread / factor, self.errors.series[series].spread.mean()])[1]
        plain = self.errors.guesses(series, forecast, spread)
        guesses, radius, for_interval = [factor * guess for guess in plain], math.inf, None
        if not self.errors.pool.young():
            radius, for_interval = own.intervals.issue(guesses)
        values, for_quantiles = own.quantiles.issue(series, forecast, guesses)
        row = series, context, minute, forecast, spread, plain[0], effects, of_season, of_context
        return Issue(radius, values, *row, for_interval, for_quantiles)

    def learn(self, issues, outcomes):
        """Learns this horizon's rows of one turn."""
        batches = defaultdict(list)
        for issue, outcome in zip(issues, outcomes, strict=True):
            batches[issue.context].append((issue.for_interval, abs(outcome - issue.forecast)))
        for issue, outcome in zip(issues, outcomes, strict=True):
            self.learn_row(issue, outcome, 1 / len(issues), 1 / len(batches[issue.context]))
        for context, batch in batches.items():
            self.contexts[context].intervals.learn(*zip(*batch, strict=True))
            self.close(context)

    def close(self, context):
        for share in self.contexts[context].shares:
            share.close_minibatch(1)

    def learn_row(self, issue, outcome, pace, own_pace):
        own, series, forecast = self.contexts[issue.context], issue.series, issue.forecast
        factor, history = issue.of_season * issue.of_context, self.errors.series[series]
        believed = self.errors.learn(series, forecast, issue.spread, outcome, pace, factor)
        if self.errors.series[series] is not history:
            self.seasons.pop(series, None)
        elif believed and issue.usual:
            size = min(abs(outcome - forecast) / (issue.usual * factor), 8)
            if issue.context is not None:
                self.size.add(size * issue.of_context, 1 - 0.02 * pace)
                own.size.add(size * issue.of_context, 1 - 0.02 * own_pace)
            if issue.minute is not None:
                self.learn_season(own, issue, size * issue.of_season)
        if believed:
            own.quantiles.remember(series, issue.for_quantiles, forecast, outcome)
        own.quantiles.learn(series, issue.for_quantiles, forecast, outcome, own_pace)

    def learn_season(self, own, issue, size):
        day, week = own.factors(issue.effects)
        error = size * issue.usual
        self.seasons[issue.series].learn(issue.minute, [error, error / day])
        for share, effect, factor, other in zip(
            own.shares, issue.effects, (day, week), (week, day), strict=True
        ):
            share.charge(effect * (1 - size / other) / factor**2, (effect / factor) ** 2)
