"""The default rule and the intervals, on simulated data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import close, forecast_table
from wakeful import Combiner, _core, losses


def ratio(result):
    figures = result.summary().to_dict()
    return figures["combined"] / figures["average"]


@pytest.mark.parametrize("loss", ["square", "absolute", losses.Pinball(0.9)], ids=str)
@given(seed=st.integers(0, 999), per_time=st.sampled_from([1, 5]))
def test_the_guarantee_holds_against_an_adversary(loss, seed, per_time):
    """Each outcome lies on the side to which the average leans from the combination."""
    random = np.random.default_rng(seed)
    forecasts = random.standard_cauchy((60, 3))
    outcomes, time, model = np.empty(60), np.arange(60) // per_time, Combiner(loss=loss)
    for rows in np.split(np.arange(60), 60 // per_time):
        averages, ours = (
            forecasts[rows].mean(axis=1),
            [model.predict_one(x) for x in forecasts[rows]],
        )
        outcomes[rows] = averages + np.where(averages >= ours, 1, -1) * random.exponential(
            2, per_time
        )
        model.run(forecasts[rows], outcomes[rows], time[rows])
    figures = Combiner(loss=loss).run(forecasts, outcomes, time).summary().to_dict()
    assert figures["average_regret"] <= figures["average_regret_bound"] + 1e-9


def test_it_costs_little_where_the_average_is_best():
    random = np.random.default_rng(0)
    truth = random.normal(size=3000).cumsum()
    forecasts = truth[:, None] + random.normal(size=(3000, 8))
    assert ratio(Combiner().run(forecasts, truth + random.normal(size=3000))) < 1.002


def test_it_corrects_a_bias_that_all_experts_share():
    random, series = np.random.default_rng(0), np.arange(2000) % 20
    outcomes = 10 * random.normal(size=2000)
    forecasts = (outcomes + series - 10)[:, None] + random.normal(size=(2000, 4))
    result = Combiner().run(forecasts, outcomes, np.arange(2000) // 20, series)
    assert ratio(result) < 0.3
    close(result.predictions, (result.weights * forecasts).sum(axis=1) + result.offsets)


def test_offsets_do_not_carry_counts_below_zero():
    outcomes = np.tile([0, 0, 0, 30, 40, 50.0], 50)
    forecasts = outcomes[:, None] + np.where(outcomes > 0, 9, 1)[:, None] * [1, 1.2]
    result = Combiner(loss="absolute").run(forecasts, outcomes)
    assert result.offsets.min() < -1
    assert result.predictions.min() >= 0


def test_it_finds_each_series_its_own_expert():
    random, series = np.random.default_rng(0), np.arange(3000) % 6
    forecasts = random.normal(size=(3000, 6)) * np.where(series[:, None] == np.arange(6), 0.1, 2)
    outcomes = 10 * random.normal(size=3000)
    result = Combiner().run(forecasts + outcomes[:, None], outcomes, np.arange(3000) // 6, series)
    assert result.weights[-6:].diagonal().min() > 0.8


def test_a_new_series_starts_from_what_the_others_taught():
    forecasts, outcomes = forecast_table(rows=400)
    model = Combiner()
    model.run(forecasts, outcomes, np.arange(400) // 10, np.arange(400) % 10)
    assert model.predict_one([0, 1, 1, 1], series="new") < 0.5


def test_every_level_agrees_with_the_scalar_one(simd_level):
    forecasts, outcomes = forecast_table(rows=200, experts=19, gaps=0.3)
    found = Combiner(interval=0.8).run(forecasts, outcomes)
    _core.choose_simd_level("scalar")
    expected = Combiner(interval=0.8).run(forecasts, outcomes)
    close([found.predictions, found.upper], [expected.predictions, expected.upper])


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("delay", [0, 3])
def test_intervals_cover_under_drift_in_series_of_any_size(level, delay):
    random, (time, series) = np.random.default_rng(0), np.divmod(np.arange(9000), 3)
    sizes = 1000.0**series * np.where(time // 500 % 2, 5, 1)
    outcomes = sizes * random.standard_t(3, 9000)
    forecasts = sizes[:, None] * random.normal(size=(9000, 4))
    result = Combiner(interval=level, delay=delay).run(forecasts, outcomes, time, series)
    assert np.isfinite(result.upper[time > 1 + delay]).all()
    covered = (result.lower <= outcomes) & (outcomes <= result.upper)
    assert covered.mean() == pytest.approx(level, abs=0.01)
    assert covered.reshape(-1, 3).mean(axis=0) == pytest.approx([level] * 3, abs=0.03)


def test_intervals_widen_when_experts_disagree():
    random = np.random.default_rng(0)
    sizes = random.choice([1, 6], 1000)
    forecasts, outcomes = (
        sizes[:, None] * random.normal(size=(1000, 6)),
        sizes * random.normal(size=1000),
    )
    result = Combiner(interval=0.9).run(forecasts, outcomes)
    widths = (result.upper - result.lower)[100:]
    assert widths[sizes[100:] == 6].mean() > 1.8 * widths[sizes[100:] == 1].mean()


def test_one_interval_is_that_of_a_run():
    forecasts, outcomes = forecast_table()
    model = Combiner(interval=0.9)
    assert model.predict_interval(forecasts[0]) == (-np.inf, np.inf)
    model.run(forecasts[:-1], outcomes[:-1])
    result = Combiner(interval=0.9).run(forecasts, outcomes)
    assert model.predict_interval(forecasts[-1]) == (result.lower[-1], result.upper[-1])
