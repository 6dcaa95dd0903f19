"""Errors that repeat with the clock or the week are found from the times."""

import pickle

import numpy as np
import polars as pl
import pytest

from seasons import CYCLES, electricity, interval_score, simulated
from support import close, same
from wakeful import Combiner


@pytest.mark.parametrize("pattern", ["bias", "size"])
@pytest.mark.parametrize("cycle", CYCLES)
def test_a_pattern_is_found_almost_as_well_as_if_its_slot_were_named(cycle, pattern):
    forecasts, outcomes, time, slot = simulated(cycle, pattern)
    found = interval_score(forecasts, outcomes, time)
    assert found < 1.25 * interval_score(forecasts, outcomes, time, slot)
    assert found < (0.5 if pattern == "bias" else 0.95) * interval_score(forecasts, outcomes)


@pytest.mark.parametrize("cycle", CYCLES)
def test_looking_for_one_costs_little_where_there_is_none(cycle):
    forecasts, outcomes, time, _ = simulated(cycle, None)
    assert interval_score(forecasts, outcomes, time) < 1.005 * interval_score(forecasts, outcomes)


def test_the_demand_for_electricity(shared):
    *rows, time, slot = electricity(shared / "data")
    assert interval_score(*rows, time) < interval_score(*rows, time, slot)


def test_slots_follow_the_wall_clock_when_it_changes():
    forecasts, outcomes, *_ = simulated("day", "bias")
    hours = pl.datetime_range(
        pl.datetime(2024, 2, 1),
        pl.datetime(2024, 6, 1),
        "1h",
        time_zone="Europe/Madrid",
        eager=True,
    ).head(len(outcomes))
    outcomes = forecasts.mean(axis=1) + 8 * (hours.dt.hour() == 9).to_numpy() + np.sin(outcomes)
    errors = np.abs(Combiner().run(forecasts, outcomes, hours).predictions - outcomes)
    assert errors[(hours.dt.month() == 4).to_numpy()].max() < 4


def test_no_row_depends_on_later_ones_and_a_saved_model_goes_on():
    forecasts, outcomes, time, _ = simulated("day", "bias")
    model = Combiner(interval=0.9, delay=2)
    whole = pickle.loads(pickle.dumps(model)).run(forecasts, outcomes, time)
    for rows in np.split(np.arange(len(time)), [1, 30, 1000]):
        part = model.run(forecasts[rows], outcomes[rows], time[rows])
        same([part.predictions, part.upper], [whole.predictions[rows], whole.upper[rows]])
        model = pickle.loads(pickle.dumps(model))


def test_weekly_and_monthly_rows_have_no_season():
    forecasts, outcomes, *_ = simulated("week", "bias")
    expected = Combiner(interval=0.9).run(forecasts, outcomes).upper
    for first in (np.datetime64("2000-01", "M"), np.datetime64("2000-01-06", "W")):
        time = (first + np.arange(len(outcomes))).astype("M8[D]")
        close(Combiner(interval=0.9).run(forecasts, outcomes, time).upper, expected)
