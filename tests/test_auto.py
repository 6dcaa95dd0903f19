"""The default rule and the intervals: against the oracle, and on simulated data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracle.auto import Auto
from oracle.forecasts import loss_and_slope
from oracle.intervals import Intervals
from support import AROUND_LANES, NAN, close, forecast_table
from wakeful import Combiner, _core, losses


def ratio(result):
    figures = result.summary().to_dict()
    return figures["combined"] / figures["average"]


def by_the_oracle(name, coverage, delay, forecasts, outcomes, time, series):
    """The forecasts, their radii and the guard's gap, for rows in order of time and series."""
    auto, intervals = Auto(forecasts.shape[1], name, loss_and_slope(name, 0.8)), Intervals(coverage)
    issued, held_back = [], []
    for moment in np.unique(time):
        held_back.append([])
        for step in np.flatnonzero(time == moment):
            row = {m: x for m, x in enumerate(forecasts[step].tolist()) if not np.isnan(x)}
            forecast, for_auto = auto.issue(row, series[step])
            spread = np.nanmean(abs(forecasts[step] - forecast)).item()
            radius, for_intervals = intervals.issue(series[step], spread)
            issued.append((forecast, radius))
            if not np.isnan(outcome := outcomes[step].item()):
                held_back[-1].append((for_auto, outcome, for_intervals, abs(outcome - forecast)))
        if len(held_back) > delay and (due := list(zip(*held_back.pop(0), strict=True))):
            auto.learn(*due[:2])
            intervals.learn(*due[2:])
    return *np.transpose(issued), auto.guard.gap


@given(
    seed=st.integers(0, 999),
    experts=st.sampled_from(AROUND_LANES),
    name=st.sampled_from(["square", "absolute", "percentage", "pinball"]),
    coverage=st.sampled_from([0.6, 0.9]),
    per_time=st.sampled_from([1, 3]),
    delay=st.integers(0, 2),
)
def test_against_the_oracle(seed, experts, name, coverage, per_time, delay):
    random, (time, series) = np.random.default_rng(seed), np.divmod(np.arange(75), per_time)
    forecasts, outcomes = forecast_table(seed, 75, experts, gaps=0.25)
    outcomes += random.standard_t(2, 75)
    forecasts[np.isnan(forecasts).all(axis=1), 0] = 20
    outcomes[random.random(75) < 0.1] = NAN
    forecasts, outcomes = forecasts * 3.0 ** series[:, None], outcomes * 3.0**series
    loss = losses.Pinball(0.8) if name == "pinball" else name
    model = Combiner(loss=loss, interval=coverage, delay=delay)
    result = model.run(forecasts, outcomes, time, series)
    expected, radii, gap = by_the_oracle(name, coverage, delay, forecasts, outcomes, time, series)
    close(result.predictions, expected)
    lower = np.where((result.lower == 0) & (expected < radii), 0, expected - radii)
    close([result.lower, result.upper], [lower, expected + radii])
    if not delay:
        close(result.summary().to_dict()["average_regret_bound"], gap * (1 + 2 * np.log(1 / 0.6)))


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


@pytest.mark.parametrize("sign", [1, -1])
def test_offsets_stop_at_a_limit_that_outcomes_keep_hitting(sign):
    outcomes = np.tile([0, 0, 0, 30, 40, 50.0], 50)
    forecasts = outcomes[:, None] + np.where(outcomes > 0, 9, 1)[:, None] * [1, 1.2]
    result = Combiner(loss="absolute").run(sign * forecasts, sign * outcomes)
    assert (sign * result.offsets).min() < -1
    assert (sign * result.predictions).min() >= 0


def test_intervals_of_counts_stop_at_zero_until_an_outcome_is_negative():
    random = np.random.default_rng(0)
    outcomes = np.r_[3, 0, random.poisson(1, 98), -1, random.poisson(1, 20)]
    result = Combiner(interval=0.9).run(random.uniform(0.5, 1.5, (121, 3)), outcomes)
    assert (result.lower[3:101].min(), result.lower[101:].min() < 0) == (0, True)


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
