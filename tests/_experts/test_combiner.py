"""Combining forecasts: against the oracle, mixable losses, and bad input."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracle import forecasts as oracle
from oracle import mix_loss
from support import AROUND_LANES, BAYESIAN, INF, NAN, close, each_rule, forecast_table, same
from wakeful import Combiner, Learner, hindsight, losses, rules

PAIRS = [
    (rules.AggregatingAlgorithm(eta=0.05), partial(oracle.FixedShare, eta=0.05, share=0)),
    (rules.FixedShare(share=0.1, eta=0.05), partial(oracle.FixedShare, eta=0.05, share=0.1)),
    (rules.MLpol(), oracle.MLpol),
    (rules.BOA(), oracle.BOA),
    (rules.OGD(), oracle.OGD),
    (rules.Ridge(3.0, 0.75), partial(oracle.Ridge, penalty=3.0, forgetting=0.75)),
]
GRID = [0.0, 1.0, 2.5, 3.0]


@pytest.mark.parametrize(("rule", "reference"), PAIRS, ids=[type(r).__name__ for r, _ in PAIRS])
@given(
    seed=st.integers(0, 999),
    experts=st.sampled_from(AROUND_LANES[:8]),
    loss=st.sampled_from(["square", "absolute", "percentage", "pinball"]),
    gradient=st.booleans(),
    delay=st.integers(0, 2),
)
def test_against_the_oracle(rule, reference, seed, experts, loss, gradient, delay):
    random, sleepless = np.random.default_rng(seed), isinstance(rule, rules.OGD | rules.Ridge)
    if isinstance(rule, rules.Ridge):
        loss, experts = "square", min(experts, 3)
    gradient = isinstance(rule, rules.OGD) if sleepless else gradient
    forecasts, outcomes = forecast_table(seed, 14, experts, 0 if sleepless else 0.25)
    outcomes[random.random(14) < 0.15] = NAN
    time, series = random.integers(9, size=14), random.integers(2, size=14)
    awake = random.choice([1.0] if sleepless else [0, 0.3, 1, 1], forecasts.shape)
    model = Combiner(
        rule, losses.Pinball(0.8) if loss == "pinball" else loss, gradient, delay=delay
    )
    result = model.run(forecasts, outcomes, time, series, awake)
    columns = (column.tolist() for column in (forecasts, outcomes, time, series, awake))
    new_rule, scoring = partial(reference, experts), oracle.loss_and_slope(loss, 0.8)
    close(result.predictions, oracle.combine(new_rule, scoring, gradient, *columns, delay))
    close(result.losses, list(map(scoring[0], result.predictions.tolist(), outcomes.tolist())))


def mixable_case(name, seed, rows=12, experts=4):
    """The loss, its rate, forecasts, outcomes, outcomes to try, and the oracle's loss."""
    random = np.random.default_rng(seed)
    if name == "square":
        forecasts, tries = random.uniform(1, 5, (rows, experts)), [1, 2.2, 4, 5]
        loss, eta, value = losses.Square((1, 5)), 2 / 16, oracle.loss_and_slope("square")[0]
    else:
        forecasts = random.dirichlet([0.3] * 4, (rows, experts))
        loss, eta, tries = name, 1, [0, 1, 2, 3]
        if name == "crps":
            forecasts, loss, eta = forecasts.cumsum(axis=2).clip(0, 1), losses.CRPS(GRID), 2 / 3
            tries = [0, 0.4, 1, 2.7, 3]
        value = partial(oracle.probability_loss, name, grid=GRID)
    forecasts[:, 1:][random.random((rows, experts - 1)) < 0.3] = NAN
    return loss, eta, forecasts, random.choice(tries, rows), tries, value


@pytest.mark.parametrize("name", ["square", "log", "brier", "crps"])
@given(seed=st.integers(0, 999))
def test_substitution_loses_no_more_than_the_mix_loss(name, seed, simd_level):
    loss, eta, forecasts, outcomes, tries, value = mixable_case(name, seed)

    def scaled(row, outcome):
        return [NAN if np.isnan(x).any() else eta * value(x.tolist(), outcome) for x in row]

    result = Combiner(rules.FixedShare(share=0.1), loss).run(forecasts, outcomes)
    table = list(map(scaled, forecasts, outcomes))
    close(result.weights, mix_loss.fixed_share(table, lambda t: 0.1)[0])
    close(hindsight.expert_losses(forecasts, outcomes, loss) * eta, table)
    for row, weights, prediction in zip(forecasts, result.weights, result.predictions, strict=True):
        for outcome in tries:
            mixed = -np.log(np.nansum(weights * np.exp(-np.array(scaled(row, outcome)))))
            assert eta * value(prediction.tolist(), outcome) <= mixed + 1e-12
    if name == "crps":
        assert (np.diff(result.predictions) >= 0).all()
    elif name != "square":
        close(result.predictions.sum(axis=1), 1)


@each_rule(BAYESIAN)
def test_under_log_loss_a_combiner_is_a_learner_and_keeps_its_bound(rule):
    _, _, forecasts, outcomes, _, _ = mixable_case("log", 1, rows=40)
    series = np.arange(40) % 3
    result = Combiner(rule, "log").run(forecasts, outcomes, series=series)
    table = hindsight.expert_losses(forecasts, outcomes, "log")
    close(result.losses, Learner(rule, 4).run(table, series).losses)
    figures = result.summary().to_dict()
    close(figures["regret"], hindsight.regret(result.losses, table).max())
    assert figures["regret"] <= figures["regret_bound"]


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ({"loss": "square"}, {}),
        ({"delay": 1}, {}),
        ({"rule": rules.Auto(), "delay": 1}, {}),
        ({"gradient": True}, {}),
        ({"rule": rules.AggregatingAlgorithm(eta=5)}, {}),
        ({"rule": rules.MLpol()}, {}),
        ({}, {"time": [0, 0, 1, 1]}),
        ({"rule": rules.Multitask()}, {"time": [0, 0, 1, 1], "series": [0, 1, 0, 1]}),
    ],
)
def test_no_bound_is_shown_where_none_holds(options, arguments):
    model = Combiner(**{"rule": rules.AggregatingAlgorithm(), "loss": "brier"} | options)
    summary = model.run([[0.2, 0.7]] * 4, [0, 1, 1, 0], **arguments).summary()
    assert "bound" not in str(summary)
    assert not {"regret_bound", "average_regret_bound"} & set(summary.to_dict())


@pytest.mark.parametrize("loss", ["log", "brier"])
@pytest.mark.parametrize(
    "rule", [rules.Auto(), rules.MLpol(), rules.BOA(), rules.FixedShare()], ids=str
)
def test_probabilities_stay_probabilities_even_after_a_sure_miss(rule, loss):
    forecasts = np.tile([0.0, 1.0, 0.4], (30, 1))
    result = Combiner(rule, loss).run(forecasts, np.arange(30) % 3 == 0)
    assert result.predictions.shape == (30,)
    assert ((result.predictions >= 0) & (result.predictions <= 1)).all()


def test_a_bayesian_rule_without_eta_does_not_depend_on_units():
    forecasts, outcomes = forecast_table()
    runs = [Combiner(rules.FixedShare()).run(forecasts * s, outcomes * s) for s in (1, 2**20)]
    close(runs[0].weights, runs[1].weights)
    assert runs[0].weights[-1, 0] > 0.4


def test_the_summary_compares_each_expert_on_its_own_rows():
    forecasts = {"a": [1, 2, NAN, 9], "b": [3, 2, 6, 9]}
    result = Combiner(loss="absolute").run(forecasts, [1, 4, 2, None])
    figures = result.summary().to_dict()
    assert (figures["rows"], figures["scored_rows"]) == (4, 3)
    close([figures["average"], figures["combined"]], 7 / 3)
    assert figures["experts"][0] == {
        "name": "a",
        "rows": 2,
        "own": 1,
        "combined": 1.5,
        "average": 1.5,
    }
    assert "1 row was forecast but not learned" in str(result.summary())


@pytest.mark.parametrize(
    ("rule", "loss"),
    [
        *product(
            [rules.Auto(), rules.MLpol(), rules.BOA(), rules.AggregatingAlgorithm()],
            ["square", losses.Square((0, 40))],
        ),
        (rules.Multitask(), losses.Square((0, 40))),
    ],
    ids=str,
)
def test_an_expert_that_joins_by_name_is_one_that_slept(rule, loss):
    forecasts, outcomes = forecast_table(rows=40, experts=3)
    forecasts[:20, 2], forecasts[30:, 0] = NAN, NAN
    model, predictions = Combiner(rule, loss), []
    for row, outcome in zip(forecasts, outcomes, strict=True):
        named = {name: x for name, x in zip("abc", row, strict=True) if not np.isnan(x)}
        predictions.append(model.predict_one(named))
        model.learn_one(named, outcome)
    close(predictions, Combiner(rule, loss).run(forecasts, outcomes).predictions)
    assert model.experts == ["a", "b", "c"]


def test_a_half_awake_expert_is_charged_the_learners_loss_for_its_other_half():
    model = Combiner(rules.AggregatingAlgorithm(), "log")
    result = model.run([[0.9, 0.3]] * 2, [1, 1], awake=[[1, 0.5], [1, 1]])
    close(result.predictions[0], 0.7)
    posterior = np.array([0.9, np.sqrt(0.3 * 0.7)])
    close(result.weights[1], posterior / posterior.sum())


@pytest.mark.parametrize("rule", [rules.Ridge(0.01), rules.Auto()], ids=str)
@pytest.mark.parametrize("side", [0, 1])
def test_a_forecast_stays_within_the_bounds(rule, side):
    """Both experts lean inward, one by more, until the better one reaches the bound."""
    outcomes = np.random.default_rng(0).uniform(0.3, 0.5, 200)
    forecasts = np.vstack([outcomes[:-1, None] + [0.1, 0.2], [0, 0.1]])
    forecasts, outcomes = 1 + abs(side - forecasts), 1 + abs(side - outcomes)
    free, bounded = (
        Combiner(rule, loss).run(forecasts, outcomes).predictions
        for loss in ("square", losses.Square((1, 2)))
    )
    assert (abs(free - 1.5).max() > 0.5, abs(bounded - 1.5).max() <= 0.5) == (True, True)


def test_mlpol_takes_regrets_that_cancel_for_zero():
    """The second expert's regrets are -0.3, 0.1 and 0.2, whose sum in doubles is positive."""
    model = Combiner(rules.MLpol(), "absolute", gradient=False)
    model.run([[0, NAN, 2], [0, 0.3, NAN], [0.1, 0, NAN], [0.2, 0, NAN]], [0] * 4)
    assert model.predict_one([NAN, 0, 1]) == 0.5


def test_boa_tells_experts_apart_while_one_far_ahead_sleeps():
    forecasts = np.tile([0.0, 1.0, 1.0], (600_000, 1))
    forecasts[-2000:] = [NAN, 0.0, 1.0]
    result = Combiner(rules.BOA(), "absolute").run(forecasts, np.full(600_000, -1.0))
    assert result.weights[-1, 1] > 0.6


def test_positions_serve_as_names():
    model = Combiner()
    model.run(*forecast_table(experts=3))
    assert model.predict_one({2: 5.0, 0: 1.0}) == model.predict_one([1.0, NAN, 5.0])
    assert model.experts == [0, 1, 2]


def test_a_prior_by_name():
    assert Combiner(prior={"b": 1, "a": 3, "c": 5}).predict_one({"a": 0, "b": 8}) == 2


def test_a_period_is_forecast_at_once_whatever_the_order_of_its_rows():
    forecasts, outcomes = forecast_table(rows=96)
    hours = np.datetime64("2024-01-01T00") + np.arange(96)
    daily = Combiner().run(forecasts, outcomes, np.arange(96) // 24).predictions
    same(
        Combiner().run(forecasts[::-1], outcomes[::-1], hours[::-1], every="1d").predictions[::-1],
        daily,
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Combiner(loss="l2"), "loss must be one of"),
        (lambda: Combiner("auto"), "rule must be"),
        (lambda: Combiner(interval=90), "interval must be"),
        (lambda: Combiner(delay=-1), "delay must be"),
        (lambda: Combiner(gradient=False), "Auto always uses gradients"),
        (lambda: Combiner(rules.Ridge(), "absolute"), "square loss"),
        (lambda: Combiner(loss="log", interval=0.9), "point forecasts"),
        (lambda: losses.Pinball([0.9, 0.1]), "increasing"),
        (lambda: Combiner().run([1, 2], [1, 2]), "rows by experts"),
        (lambda: Combiner().run([[1, 2]], [1, 2]), "length of outcomes is 2"),
        (lambda: Combiner().run([[1, 2]], [INF]), "row 0: the outcome is inf"),
        (lambda: Combiner().run([[1, 2]], [1], time=[None]), "row 0: the time is missing"),
        (lambda: Combiner().run([[1, 2]], [1], series=[NAN]), "row 0: the series is missing"),
        (lambda: Combiner().run([[1, 2]], [1], time=["soon"]), "row 0.*'soon' is not a date"),
        (lambda: Combiner().run([[1, 2]], [1], time=[1], every="1d"), "dates"),
        (lambda: Combiner().run([[1, 2]], [1], awake=[[1, 2]]), "row 0, expert 1: awake"),
        (lambda: Combiner().run({"a": [1, 2], "b": [1, "x"]}, [1, 2]), "row 1, column 'b': 'x'"),
        (lambda: Combiner().run({"a": [1]}, "z"), "use wakeful.combine"),
        (lambda: Combiner(prior=[1e308, 1e308]), "finite sum"),
        (lambda: Combiner().run([[1, 2]], [1], series=np.ma.masked_all(1)), "series is missing"),
        (lambda: Combiner(prior=[1, 2, 3]).run([[1, 2]], [1]), "prior is 3"),
        (lambda: Combiner(rules.OGD()).run({"a": [1], "b": [NAN]}, [1]), "expert 'b': OGD cannot"),
        (lambda: Combiner(loss=losses.Square((0, 1))).run([[0, 1]], [2]), "row 0.*outside"),
        (lambda: Combiner(loss="log").run([[0.5, 0.5]], [2]), "class from 0 to 1"),
        (lambda: Combiner(loss=losses.CRPS([0, 1])).run([[[0.7, 0.2]]], [1]), "must rise"),
        (lambda: Combiner(loss="log").run([[[0.5, NAN]]], [1]), "part of the forecast"),
        (lambda: Combiner().run(np.ones((2, 2, 2)), [1, 1]), "one number, not 2"),
        (lambda: Combiner().predict_interval([1]), "no intervals"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
