"""MLprod and MLewa, whose rates follow each expert's squared regrets."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracle import forecasts as oracle
from support import AROUND_LANES, NAN, close, each_rule, forecast_table
from wakeful import Combiner, hindsight, losses, rules

both = each_rule({"mlprod": rules.MLprod(), "mlewa": rules.MLewa()})


@both
@given(
    seed=st.integers(0, 999),
    experts=st.sampled_from(AROUND_LANES),
    loss=st.sampled_from(["square", "absolute", "percentage", "pinball"]),
    gradient=st.booleans(),
)
def test_against_the_oracle(rule, seed, experts, loss, gradient, simd_level):
    random, (forecasts, outcomes) = (
        np.random.default_rng(seed),
        forecast_table(seed, 20, experts, 0.25),
    )
    outcomes[random.random(20) < 0.15] = NAN
    time, series = np.arange(20), random.integers(2, size=20)
    awake = random.choice([0, 0.3, 1, 1], forecasts.shape)
    model = Combiner(rule, losses.Pinball(0.8) if loss == "pinball" else loss, gradient)
    columns = (forecasts, outcomes, time, series, awake)
    new_rule = partial(getattr(oracle, type(rule).__name__), experts)
    scoring, lists = oracle.loss_and_slope(loss, 0.8), (column.tolist() for column in columns)
    close(model.run(*columns).predictions, oracle.combine(new_rule, scoring, gradient, *lists))


@pytest.mark.parametrize(
    ("rule", "masses"),
    [
        (rules.MLewa(), np.exp(np.sqrt(np.log(3)) * np.array([1, 1, -1]))),
        (rules.MLprod(), [1.5 / 6, 1.5 / 2, 0.5 / 8]),
    ],
    ids=["mlewa", "mlprod"],
)
def test_one_round_by_hand(rule, masses):
    """The forecast is 4, so the regrets are 3, 1 and -4."""
    result = Combiner(rule, "absolute").run([[1, 3, 8]] * 2, [0, 0])
    close(result.weights[1], masses / np.sum(masses))


@both
def test_a_prior_multiplies_the_weights_for_good(rule):
    """The first two experts are twins, and the last has no prior."""
    forecasts, outcomes = forecast_table(experts=3)
    weights = Combiner(rule, prior=[3, 1, 2, 0]).run(forecasts[:, [1, 1, 2, 0]], outcomes).weights
    close(weights[:, 0], 3 * weights[:, 1])
    assert not weights[:, 3].any()


@both
@pytest.mark.parametrize("loss", ["square", "absolute"])
def test_units_do_not_matter(rule, loss):
    forecasts, outcomes = forecast_table(rows=200, gaps=0.2)
    base = Combiner(rule, loss).run(forecasts, outcomes).predictions
    for scale in (1e-30, 1e-3, 7.0, 1e30):
        found = Combiner(rule, loss).run(forecasts * scale, outcomes * scale).predictions
        close(found / scale, base)


@both
def test_a_newcomer_starts_modestly_and_earns_its_weight(rule):
    forecasts, outcomes = forecast_table(rows=300)
    named, model = dict(zip("abcd", forecasts.T, strict=True)), Combiner(rule)
    model.run({name: named[name][:50] for name in "bcd"}, outcomes[:50])
    weights = model.run({name: x[50:] for name, x in named.items()}, outcomes[50:]).weights[:, 0]
    assert 0.02 < weights[0] < 0.4 < weights[-1]


@both
def test_the_others_play_on_when_a_far_leader_sleeps(rule):
    model = Combiner(rule, "absolute", gradient=False)
    model.run(np.tile([0.0, 1, 1], (400_000, 1)), np.zeros(400_000))
    close(model.predict_one([NAN, 2, 4]), 3)


@both
def test_it_nears_the_best_weighted_mean(rule):
    forecasts, outcomes = forecast_table(rows=5000)
    ours = Combiner(rule).run(forecasts, outcomes).losses.sum()
    assert ours < 1.03 * hindsight.best_convex(forecasts, outcomes).loss
