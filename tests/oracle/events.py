"""The model of time, as a list of events: forecasts are issued, and outcomes become known."""

import math
from collections import defaultdict
from typing import NamedTuple


class Forecast(NamedTuple):
    issued: int
    series: int
    time: int
    values: list


def is_known(time, known, issue, forecasts):
    """`known` is the stated moment, or None for the default."""
    if known is not None:
        return known <= issue
    return time <= issue and all(time < f.time for f in forecasts if f.issued == issue)


def combine(new_rule, loss, forecasts, outcomes):
    """`outcomes` maps (series, time) to a value and a moment."""
    rules, (_, slope) = defaultdict(new_rule), loss
    waiting, predictions = [], {}

    def played(forecast):
        rule = rules[forecast.series, forecast.time - forecast.issued]
        awake = [int(not math.isnan(x)) for x in forecast.values]
        values = [x if a else 0 for x, a in zip(forecast.values, awake, strict=True)]
        if sum(awake) == 1:
            return rule, awake, values, sum(values)
        return (
            rule,
            awake,
            values,
            sum(map(math.prod, zip(rule.weights(awake), values, strict=True))),
        )

    for issue in sorted({forecast.issued for forecast in forecasts}):
        for forecast in list(waiting):
            y, known = outcomes.get((forecast.series, forecast.time), (None, None))
            if y is not None and is_known(forecast.time, known, issue, forecasts):
                waiting.remove(forecast)
                rule, awake, values, f = played(forecast)
                regrets = [a * slope(f, y) * (f - x) for a, x in zip(awake, values, strict=True)]
                rule.learn(regrets, values, y, slope(f, y))
        for forecast in sorted(f for f in forecasts if f.issued == issue):
            predictions[forecast[:3]] = played(forecast)[3]
            waiting.append(forecast)
    return [predictions[forecast[:3]] for forecast in forecasts]
