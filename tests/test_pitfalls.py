"""Small inputs that break other tools."""

import pickle

import numpy as np
import pandas as pd
import pytest

from support import EVERY_RULE, INF, NAN, WITH_SLEEPERS, close, each_rule, forecast_table, same
from wakeful import Combiner, ConformalClassifier, Learner, graph, hindsight, losses, metrics, rules

every_rule, with_sleepers = each_rule(EVERY_RULE), each_rule(WITH_SLEEPERS)


def predictions(rule, forecasts, outcomes, **options):
    return Combiner(rule, **options).run(forecasts, outcomes).predictions


def column(*values):
    return np.array(values, float)[:, None]


@every_rule
def test_the_first_round(rule):
    close(Combiner(rule).predict_one([10, 10]), 10)
    close(Combiner(rule, prior=[0.9, 0.1]).predict_one([0, 10]), 1)


def test_large_losses():
    found = predictions(rules.AggregatingAlgorithm(eta=0.5), [[40, 41]] * 100, [0] * 100)
    assert ((found >= 40) & (found <= 41)).all()
    close(found[-1], 40)


@with_sleepers
@pytest.mark.parametrize("loss", ["square", "absolute"])
def test_the_order_of_columns_changes_nothing(rule, loss):
    agreeing, outcomes = forecast_table(rows=30, experts=3)
    agreeing[:5] = [0.1 + 0.2, 0.3, 0.6 / 2]
    for table, y in [
        (np.array([[1, 2, 5], [1, 2, 5], [NAN, 2, 5]]), [0] * 3),
        (agreeing, outcomes),
    ]:
        for order in ([2, 0, 1], [1, 0, 2]):
            close(
                predictions(rule, table[:, order], y, loss=loss),
                predictions(rule, table, y, loss=loss),
            )


@every_rule
def test_a_frame_with_its_columns_in_another_order(rule):
    forecasts, outcomes = forecast_table()
    frame, model = pd.DataFrame(forecasts, columns=list("abcd")), Combiner(rule)
    model.run(frame[:30], outcomes[:30])
    later = model.run(frame[list("dbac")][30:], outcomes[30:])
    whole = Combiner(rule).run(frame, outcomes)
    close(later.predictions, whole.predictions[30:])
    close(later.weights, whole.weights[30:, [3, 1, 0, 2]])


@with_sleepers
def test_sleepers(rule):
    model = Combiner(rule)
    model.run([[0, 1]] * 2, [0, 0])
    close(model.predict_one([NAN, 1]), 1)
    close(Combiner(rule).run([[1, INF]], [0], awake=[[1, 0]]).predictions, 1)
    with pytest.raises(ValueError, match="row 0, expert 1"):
        Combiner(rule).run([[1, INF]], [0])
    assert np.isnan(predictions(rule, [[1, 2], [NAN, NAN], [1, 2]], [0] * 3)).tolist() == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize("loss", ["square", "absolute", "percentage"])
def test_units_do_not_matter_to_the_default(loss):
    forecasts, outcomes = forecast_table(rows=300, gaps=0.2)
    base = predictions(None, forecasts, outcomes, loss=loss)
    for scale in (2.0**-20, 2.0**20, 1e-30, 1e30, 3.0):
        close(predictions(None, forecasts * scale, outcomes * scale, loss=loss) / scale, base)
    if loss != "percentage":
        close(predictions(None, forecasts + 1e4, outcomes + 1e4, loss=loss) - 1e4, base, 1e-8)


@pytest.mark.parametrize("rule", [rules.Auto(), rules.FixedShare(), rules.BOA()], ids=str)
def test_a_newcomer_gets_a_modest_weight(rule):
    forecasts, outcomes = forecast_table(rows=120)
    forecasts[:50, 0] = NAN
    weights = Combiner(rule).run(forecasts, outcomes).weights[:, 0]
    assert 0.02 < weights[50] < 0.6
    assert weights[-1] > 0.25


@every_rule
@pytest.mark.parametrize("spread", [[0.0], [1.0], [1.0, 1.0, 1.0], [0.0, 0.0]])
def test_degenerate_tables(rule, spread):
    for outcomes in (np.arange(20.0), np.zeros(20)):
        result = Combiner(rule, interval=0.9).run(outcomes[:, None] + spread, outcomes)
        assert np.isfinite([*result.predictions, *result.weights.flat, *result.upper[3:]]).all()
        assert "nan" not in str(result.summary())


def test_a_lone_option_is_used():
    options = [{}, {"eta": 0.3}, {"share": 0.3}, {"eta": 0.3, "share": 0.3}]
    assert len({predictions(rules.FixedShare(**o), *forecast_table())[-1] for o in options}) == 4


def test_a_new_leader_is_found_in_ten_rounds():
    learner = Learner(rules.FixedShare(share=0.01, eta=1), 2)
    learner.run([[0, 1]] * 100 + [[1, 0]] * 10)
    assert learner.weights()[1] == pytest.approx(0.988, abs=5e-4)


@every_rule
def test_the_last_outcomes_change_nothing(rule):
    (forecasts, outcomes), time = forecast_table(), np.arange(60) // 4
    first = Combiner(rule, interval=0.9).run(forecasts, outcomes, time)
    second = Combiner(rule, interval=0.9).run(forecasts, outcomes + 50 * (time == 14), time)
    for name in ("predictions", "weights", "lower"):
        same(getattr(first, name), getattr(second, name))


def test_outcomes_out_of_order_are_each_learned_once():
    late, ordered = (Combiner(rules.AggregatingAlgorithm(eta=1), gradient=False) for _ in range(2))
    rounds = [([0, 1], 0.2), ([2, 1], 0.5)]
    for model, arrivals in [(late, rounds[::-1]), (ordered, rounds)]:
        for forecasts, outcome in arrivals:
            model.learn_one(forecasts, outcome)
    close([m.predict_one([0, 1]) for m in (late, ordered)], 1 / (1 + np.exp(0.89 - 2.29)))


@pytest.mark.parametrize("rule", [rules.Auto(), rules.MLpol(), rules.FixedShare()], ids=str)
def test_quantiles_never_cross(rule):
    forecasts, outcomes = forecast_table(rows=200)
    quantiles = forecasts[:, :, None] + [-0.01, 0.01]
    result = Combiner(rule, losses.Pinball([0.1, 0.9])).run(quantiles, outcomes)
    assert (np.diff(result.predictions) >= 0).all()
    close(result.predictions, (result.weights * quantiles).sum(axis=1) + result.offsets)


def test_hindsight():
    table = hindsight.expert_losses([[NAN, 1, 2], [0, 1, 2], [0, 1, 2]], [0, 0, 0])
    assert hindsight.best_sequence(table, 1).loss == 1
    close(hindsight.best_linear([[1, 1], [2, 2]], [2, 4]).weights, [1, 1])


def test_undefined_losses():
    with pytest.raises(ValueError, match="row 1: percentage"):
        Combiner(loss="percentage").run([[1], [1]], [1, 0])
    for wrong in ([-0.1, 1.1], [0.5, 0.6]):
        with pytest.raises(ValueError, match="row 0, expert 1: probabilities"):
            Combiner(loss="log").run([[[0.5, 0.5], wrong]], [0])


@pytest.mark.parametrize(
    ("X", "y", "x", "expected"),
    [
        ([0, 0, 0, 5, 6], [0, 0, 1, 1, 1], 0, [2 / 3, 2 / 3]),
        ([0, 0, 0, 3, 4], [0, 0, 1, 0, 1], 4, [1 / 2, 1]),
        ([0, 1, 2], [0, 0, 0], 50, [1, 1 / 4]),
    ],
)
def test_zero_and_infinite_distances(X, y, x, expected):
    close(ConformalClassifier().partial_fit(column(*X), y, [0, 1]).predict_p([[x]]), [expected])


@pytest.mark.parametrize(
    "y",
    [
        [1, 2],
        ["b", "a"],
        [2**53, 2**53 + 1],
        [2**70, 1],
        [True, False],
        [1, "a"],
        pd.Series([7, 3], [5, 6]),
    ],
    ids=str,
)
def test_labels_come_back_as_given(y):
    model = ConformalClassifier().fit(
        column(0, 9, 1, 8), pd.concat([y, y]) if hasattr(y, "iloc") else y * 2
    )
    assert model.predict(column(0.5, 8.5)).tolist() == list(y)


def test_a_label_joins_halfway():
    X, y = column(0, 1, 5, 6, 9, 10), list("bbccaa")
    model, whole = ConformalClassifier(), ConformalClassifier().run(X, y)
    same(model.run(X[:4], y[:4]).p_values, whole.p_values[:4, 1:])
    same(model.run(X[4:], y[4:]).p_values, whole.p_values[4:])


def test_a_bad_example_or_a_reused_buffer_leaves_no_trace():
    model, buffer = ConformalClassifier(), np.empty(1)
    for x, y in zip([0, 1, 5, 6], "aabb", strict=True):
        buffer[0] = x
        model.learn_one(buffer, y)
        for bad in ([1, 2], [NAN]):
            with pytest.raises(ValueError, match="features|NaN"):
                model.learn_one(bad, "c")
    expected = ConformalClassifier().fit(column(0, 1, 5, 6), list("aabb")).predict_p([[2]])
    same([m.predict_p([[2]]) for m in (model, pickle.loads(pickle.dumps(model)))], [expected] * 2)


def test_levels_and_lengths():
    model = ConformalClassifier().fit(column(0, 1, 2, 8, 9), [0, 0, 0, 1, 1])
    for epsilon in (1.5, -1):
        with pytest.raises(ValueError, match="epsilon"):
            model.predict_set([[0]], epsilon)
    with pytest.raises(ValueError, match="length of y is 1"):
        model.fit(column(0, 1), [0])
    with pytest.warns(UserWarning, match="19 examples are needed"):
        assert model.predict_set([[0]], 0.05).all()


def test_smoothing_does_not_depend_on_the_batch():
    model = ConformalClassifier(smoothed=True, random_state=0).fit(column(0, 1, 8, 9), [0, 0, 1, 1])
    same(model.predict_p([[2], [7]]), [*model.predict_p([[2]]), *model.predict_p([[7]])])


@pytest.mark.parametrize("score", ["ratio", "count"])
def test_ties_do_not_depend_on_the_order_of_examples(score):
    random = np.random.default_rng(0)
    X, y, order = (
        random.integers(3, size=(40, 2)),
        random.integers(2, size=40),
        random.permutation(40),
    )
    first, second = (ConformalClassifier(score, 3).fit(X[o], y[o]) for o in (slice(None), order))
    same(first.predict_p(X), second.predict_p(X))


def test_large_offsets():
    assert graph.neighbor_graph([[1e8 + 1, 1e8], [1e8, 1e8 + 1]], 1)[0, 1] == 2**0.5
    herds = [[35021001701, 0], [35021001701, 3], [35021001702, 0.5], [1, 0]]
    assert graph.neighbor_graph(herds, 1)[0].indices.tolist() == [2, 3]


def test_edges_of_no_length():
    X = column(0, 1, 2, 3, 3, 3)
    for method in ("floyd", "dijkstra"):
        same(graph.geodesic_distances(X, 2, method=method), np.abs(X - X.T))
        assert graph.shortest_paths([[0, 1e-9], [1e-9, 0]], method)[0, 1] == 1e-9


def test_a_graph_in_pieces():
    X = column(0, 1, 2, 3, 100, 101)
    assert graph.geodesic_distances(X, 1)[0, 4] == INF
    with pytest.warns(UserWarning, match="2 components"):
        model = ConformalClassifier(metric=metrics.Geodesic(1)).fit(X[[0, 3]], [0, 1], unlabelled=X)
    close(model.predict_p([[100], [1]]), [[1, 1], [2 / 3, 2 / 3]])


@pytest.mark.parametrize("length", [-1, NAN])
def test_a_bad_edge_is_named(length):
    with pytest.raises(ValueError, match=r"edge \(1, 0\)"):
        graph.shortest_paths([[0, 1], [length, 0]])


def test_any_layout_of_an_array():
    pixels = np.random.default_rng(0).integers(-30_000, 30_000, (30, 4), np.int16)
    frozen, y = pixels.astype(float), np.arange(30) % 2
    frozen.flags.writeable = False
    for X in (
        pixels,
        np.asfortranarray(frozen),
        frozen.repeat(2, axis=1)[:, ::2],
        frozen.astype(">f8"),
    ):
        same(
            ConformalClassifier().run(X, y).p_values, ConformalClassifier().run(frozen, y).p_values
        )
        same(predictions(None, X, y), predictions(None, frozen, y))
        one, other = Learner(rules.FixedShare(), 4), Learner(rules.FixedShare(), 4)
        close([one.learn_one(row) for row in X], other.run(frozen).losses)
