"""Intervals and quantiles around forecasts that are given, from their own past errors."""

from dataclasses import replace

import numpy as np

from wakeful import rules
from wakeful._experts.engine import Engine
from wakeful._experts.settings import Settings
from wakeful._inputs.arrays import Floats
from wakeful._tables.forecasts import Forecasts
from wakeful._tables.table import ForecastTable
from wakeful.losses import Square

# The rule that follows one expert takes no more, though the default sets such values aside.
_LARGEST = 1e60


def calibrated(settings: Settings, table: ForecastTable, forecasts: Floats) -> Floats:
    """The core plays a first expert who has all the weight. The others show the disagreement."""
    if not settings.calibrated:
        return np.zeros((len(table), 0))
    values = np.column_stack([forecasts, table.forecasts.values]).clip(-_LARGEST, _LARGEST)
    outcomes = table.outcomes.clip(-_LARGEST, _LARGEST)
    awake = None if table.awake is None else np.column_stack([np.ones(len(table)), table.awake])
    prior = [1.0] + [0.0] * (values.shape[1] - 1)
    rule = rules.AggregatingAlgorithm(eta=1)
    following = replace(settings, rule=rule, loss=Square(), gradient=None, prior=prior)
    played = replace(table, forecasts=Forecasts(values, None), outcomes=outcomes, awake=awake)
    ends = Engine(following).play(played, all_weights=False, lasting=False).calibrated
    return np.asarray(ends + (forecasts - values[:, 0])[:, None])


def moved(ends: Floats, old: Floats, new: Floats, lowest: Floats, highest: Floats) -> Floats:
    """Quantiles follow an override, and the limits give way to it."""
    if not len(rows := np.flatnonzero((old != new) & ~np.isnan(old))):
        return ends
    ends, new = ends.copy(), new[rows, None]
    shifted = ends[rows] + (new - old[rows, None])
    within = np.clip(shifted, np.fmin(lowest[rows, None], new), np.fmax(highest[rows, None], new))
    ends[rows] = np.where(np.isinf(shifted), shifted, within)
    return ends
