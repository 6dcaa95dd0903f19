"""A broken feed has a bounded effect on the default rule, and none that lasts."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecast_sets import main_sets
from support import NAN, close
from wakeful import Combiner, losses

QUANTILES = losses.Pinball([0.1, 0.5, 0.9])
WILD_VALUES = [1e5, -999, 1e59, 1e300, -1.7e308]
each_loss = pytest.mark.parametrize(
    "loss", ["square", "absolute", "percentage", QUANTILES], ids=str
)


def feeds(experts=5, rows=900):
    """The first expert is much the best."""
    random, level = np.random.default_rng(0), 100 + 20 * np.sin(np.arange(rows) / 30)
    errors = random.normal(size=(rows, 5)) * [1, 4, 6, 8, 10] + [0, 2, -1, 5, 6]
    return level[:, None] + errors[:, :experts], level + random.normal(0, 2, rows)


def run(forecasts, outcomes, loss="square"):
    """The forecasts, or their medians, and the numbers of wild forecasts and outcomes."""
    table = forecasts[:, :, None] + [-3, 0, 3] if loss is QUANTILES else forecasts
    result = Combiner(loss=loss).run(table, outcomes)
    figures = result.summary().to_dict()
    wild = figures.get("wild_forecasts", 0), figures.get("wild_outcomes", 0)
    return result.predictions[:, 1] if loss is QUANTILES else result.predictions, wild


def rmse(predictions, outcomes, rows):
    return np.sqrt(np.mean((predictions - outcomes)[rows] ** 2))


@each_loss
@pytest.mark.parametrize("experts", [2, 3, 5])
@pytest.mark.parametrize("value", WILD_VALUES)
def test_a_spike_is_set_aside_and_forgotten(loss, experts, value):
    forecasts, outcomes = feeds(experts)
    clean, _ = run(forecasts, outcomes, loss)
    forecasts[500, 0] = value
    found, wild = run(forecasts, outcomes, loss)
    assert wild == (1, 0)
    assert abs(found[500] - outcomes[500]) < 15
    assert rmse(found, outcomes, slice(501, None)) < 1.02 * rmse(clean, outcomes, slice(501, None))


@each_loss
@pytest.mark.parametrize("experts", [2, 5])
@pytest.mark.parametrize("factor", [1000, 0.001, 0, -1])
def test_an_expert_in_other_units_is_as_good_as_gone(loss, experts, factor):
    forecasts, outcomes = feeds(experts)
    broken, later = forecasts.copy(), slice(500, None)
    forecasts[later, 0], broken[later, 0] = NAN, factor * broken[later, 0]
    without, found = run(forecasts, outcomes, loss)[0], run(broken, outcomes, loss)[0]
    assert rmse(found, outcomes, later) < 1.05 * rmse(without, outcomes, later)


@each_loss
@pytest.mark.parametrize("rows", [1, 30])
@pytest.mark.parametrize("value", WILD_VALUES[:-1])
def test_wild_outcomes_teach_nothing(loss, rows, value):
    forecasts, outcomes = feeds()
    spoiled, spell = outcomes.copy(), slice(500, 500 + rows)
    spoiled[spell] = value
    found, wild = run(forecasts, spoiled, loss)
    assert wild == (0, rows)
    spoiled[spell] = NAN
    assert np.abs(found - run(forecasts, spoiled, loss)[0]).max() < 0.5


@pytest.mark.parametrize("experts", [1, 5])
@pytest.mark.parametrize("rows", [1, 30])
def test_rows_on_which_every_forecast_is_wild_leave_no_trace(experts, rows):
    forecasts, outcomes = feeds(experts)
    clean, after = run(forecasts, outcomes)[0], slice(500 + rows, 560)
    forecasts[500 : 500 + rows] *= 1000
    found, wild = run(forecasts, outcomes)
    assert wild[1] == 0
    assert rmse(found, outcomes, after) < 1.1 * rmse(clean, outcomes, after)


@each_loss
@pytest.mark.parametrize("spoiled", ["forecast", "row", "outcome"])
@pytest.mark.parametrize("factor", [1000, 1e300])
def test_a_wild_first_row_does_not_last(loss, spoiled, factor):
    forecasts, outcomes = feeds()
    clean, seen, later = run(forecasts, outcomes, loss)[0], outcomes.copy(), slice(100, None)
    {"forecast": forecasts[:, 0], "row": forecasts, "outcome": seen}[spoiled][0] *= factor
    found = run(forecasts, seen, loss)[0]
    assert rmse(found, outcomes, later) < 1.03 * rmse(clean, outcomes, later)


@each_loss
@pytest.mark.parametrize("broken", [[1000, 1000], [0, 0], [-9, 1000], [10, 10, 10], [0.001] * 4])
def test_a_broken_majority_is_not_issued(loss, broken):
    (forecasts, outcomes), later = feeds(len(broken) + 1), slice(500, None)
    forecasts[later, 1:] *= broken
    found, wild = run(forecasts, outcomes, loss)
    assert wild == (400 * len(broken), 0)
    assert np.abs(found - outcomes)[later].max() < 15


def test_a_majority_that_has_foreseen_jumps_is_followed():
    (forecasts, outcomes), jumps = feeds(), np.arange(100, 900, 100)
    series = np.searchsorted(jumps, np.arange(900) - 50)
    forecasts[jumps, :4] *= 10
    outcomes[jumps] *= 10
    result = Combiner().run(forecasts, outcomes, series=series)
    assert np.abs(result.predictions / outcomes - 1)[jumps[2:]].max() < 0.15
    assert result.alerts()["series"].max() < 2


def test_two_experts_without_a_past_are_averaged_unless_one_is_absurd():
    assert [Combiner().predict_one([5, other]) for other in (5005, 1e300)] == [2505, 5]


def test_one_wild_quantile_sets_its_expert_aside():
    forecasts, outcomes = feeds()
    quantiles = forecasts[:, :, None] + [-3, 0, 3]
    quantiles[500, 0, 2] = 1e70
    result = Combiner(loss=QUANTILES).run(quantiles, outcomes)
    assert not result.weights[500, 0].any()
    assert np.abs(result.predictions[500] - outcomes[500]).max() < 25


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_a_jump_that_the_experts_foresee_is_followed(factor):
    forecasts, outcomes = feeds()
    scale = np.where(np.arange(900) < 500, 1, factor)
    found, wild = run(forecasts * scale[:, None], outcomes * scale)
    assert wild[1] == 0
    assert rmse(found / scale, outcomes, slice(500 if factor > 1 else 510, 540)) < 4


def test_a_lasting_shift_that_no_expert_follows_is_learned_in_the_end():
    forecasts, outcomes = feeds()
    outcomes[300:] += 500
    assert rmse(run(forecasts, outcomes)[0], outcomes, slice(800, None)) < 25


def test_an_expert_that_is_always_apart_and_right_is_followed():
    forecasts, outcomes = feeds()
    forecasts[:, 1:] += 300 * np.random.default_rng(1).normal(size=(900, 1))
    assert rmse(run(forecasts, outcomes)[0], outcomes, slice(100, None)) < 5


def test_an_expert_that_alone_foresees_rare_jumps_earns_a_hearing():
    forecasts, outcomes = feeds()
    jumps = np.arange(20, 900, 40)
    forecasts[jumps, 0] += 300
    outcomes[jumps] += 300
    found, wild = run(forecasts, outcomes)
    assert wild[0] <= 4
    assert wild[1] == 0
    assert rmse(found, outcomes, jumps[8:]) < 0.2 * 300


def test_the_first_sale_after_a_long_run_of_zeros_is_not_wild():
    outcomes = np.r_[np.random.default_rng(0).poisson(5, 50), np.zeros(2000), 6]
    assert run(np.r_[5, outcomes[:-1]][:, None] * [0.9, 1, 1.1], outcomes)[1] == (0, 0)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("loss", ["square", "absolute", QUANTILES], ids=str)
@given(seed=st.integers(0, 999), experts=st.integers(1, 6), share=st.sampled_from([0.05, 0.5, 1]))
def test_no_finite_value_is_refused_or_makes_a_nan(loss, seed, experts, share):
    random = np.random.default_rng(seed)
    table = random.normal(size=(60, experts + 1, 3))
    extremes = random.choice([0, 1e-320, 1e-200, 1e150, 1e300, 1.7e308], table.shape)
    table = np.where(random.random(table.shape) < share, np.sign(table) * extremes, table)
    forecasts = np.sort(table[:, 1:]) if loss is QUANTILES else table[:, 1:, 0]
    model = Combiner(loss=loss)
    result = model.run(forecasts, table[:, 0, 0])
    assert np.isfinite(result.predictions).all()
    close(result.weights.sum(axis=1), 1)
    assert np.isfinite(pickle.loads(pickle.dumps(model)).predict_one(forecasts[0])).all()


BREAKS = {
    "times 1000 for a day": (False, lambda values: 1000 * values),
    "1e59 for a day": (False, lambda values: 1e59),
    "times 1000 for good": (True, lambda values: 1000 * values),
    "over 1000 for good": (True, lambda values: values / 1000),
    "stuck at -999": (True, lambda values: -999),
}


@pytest.mark.parametrize("market", range(3))
def test_broken_electricity_feeds_cost_under_one_percent(shared, market):
    data = next(data for index, data in enumerate(main_sets(shared / "data")) if index == market)
    day, onward, result = data.time == 400, data.time >= 400, data.run()
    figures = result.summary().to_dict()
    assert figures.get("wild_forecasts", 0) + figures.get("wild_outcomes", 0) < len(day) / 1000
    trusted = result.weights[day].mean(axis=0).argmax()

    def loss_with(rows, change):
        forecasts = data.forecasts.copy()
        forecasts[rows, trusted] = change(forecasts[rows, trusted])
        return data.measure(data.with_forecasts(forecasts).run().predictions, onward)

    clean = data.measure(result.predictions, onward)
    for name, (for_good, change) in BREAKS.items():
        rows = onward if for_good else day
        assert loss_with(rows, change) < 1.01 * max(clean, loss_with(rows, lambda _: NAN)), name
    spoiled = replace(data, outcomes=data.outcomes * np.where(day, 1000, 1))
    assert data.measure(spoiled.run().predictions, onward) < 1.01 * clean


def test_a_wild_day_costs_an_expert_no_more_lasting_trust_than_a_day_off():
    """On the next day its leeway is still short."""
    forecasts, outcomes = feeds(5)
    wild, blank, days = forecasts.copy(), forecasts.copy(), np.arange(len(outcomes)) // 10
    wild[500:510, 0], blank[500:510, 0] = 1000 * wild[500:510, 0], NAN
    found, expected = (Combiner().run(x, outcomes, days).weights[520:600, 0] for x in (wild, blank))
    assert abs(found - expected).mean() < 0.02
