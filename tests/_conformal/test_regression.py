"""Full conformal ridge regression against refitting, and its validity."""

import _thread
import json
import threading
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

from oracle import calibration as oracle
from support import INF, NAN, close, same
from wakeful import ConformalRegressor

pytestmark = pytest.mark.filterwarnings("ignore:at this level", "ignore:.*intervals are unbounded")
settings = st.tuples(st.sampled_from([0, 0.01, 3]), st.booleans(), st.booleans())


def linear(seed=0, rows=60, columns=3):
    """Heavy tails give some objects a high leverage."""
    random = np.random.default_rng(seed)
    X = random.standard_t(1.5, (rows, columns))
    return X, 5 + X.sum(axis=1) + random.normal(size=rows)


def reference(shared, name):
    data = json.loads((shared / "reference" / "conformal" / f"{name}.json").read_text())
    return data, np.array(data["X"]), np.array(data["y"]), data["initial"]


def test_the_reference_intervals(shared):
    data, X, y, start = reference(shared, "online_ridge_intervals")
    for case in data["cases"]:
        for epsilon, expected in case["intervals"].items():
            model = ConformalRegressor(case["a"], case["studentised"], False)
            record = model.fit(X[:start], y[:start]).run(X[start:], y[start:], float(epsilon))
            found = np.c_[record.lower, record.upper]
            np.testing.assert_allclose(found, np.array(expected, float), rtol=0, atol=1e-8)
        close(record.p_values, (2 * np.min(case["p_upper_lower_at_true_y"], axis=1)).clip(0, 1))


def test_the_reference_distributions(shared):
    data, X, y, start = reference(shared, "ridge_predictive_system")
    for case in data["cases"]:
        model = ConformalRegressor(case["a"], fit_intercept=False).fit(X[:start], y[:start])
        for row, bounds in enumerate(case["Q0_Q1_at_true_y"], start):
            distribution = model.predict_distribution(X[[row]])
            model.learn_one(X[row], y[row])
            close(distribution.cdf_bounds(y[row]), [bounds])
            if jumps := case["jump_points_by_row"].get(str(row)):
                found = distribution.quantile(np.arange(1, row + 1) / (row + 1))
                np.testing.assert_allclose(found, [jumps], rtol=0, atol=1e-8)


@given(st.integers(0, 999), settings, st.sampled_from(["0.1", "0.3", "0.5", "0.9"]))
def test_intervals_and_distributions_equal_refitting(seed, options, epsilon):
    X, y = linear(seed, 24)
    model = ConformalRegressor(*options).fit(X[:6], y[:6])
    record = model.run(X[6:-1], y[6:-1], float(epsilon))
    for step, row in enumerate(range(6, 23)):
        lines = oracle.residual_lines(X[:row], y[:row], X[row], *options)
        ends = record.lower[step], record.upper[step]
        close(ends, oracle.interval(lines, Fraction(epsilon)), 1e-7)
        close(record.p_values[step], min(2 * min(oracle.sides(lines, y[row])) / (row + 1), 1))
    lines = oracle.residual_lines(X[:-1], y[:-1], X[-1], options[0], True, options[2])
    distribution, (at_most, at_least) = (
        model.predict_distribution(X[-1:]),
        oracle.sides(lines, y[-1]),
    )
    close(distribution.cdf_bounds(y[-1:]), [[1 - at_least / 24, at_most / 24]])
    close(distribution.quantile(np.arange(1, 24) / 24), [oracle.crossings(lines)], 1e-7)


def test_an_object_of_high_leverage(simd_level):
    """Some residuals then rise faster than its own."""
    X, y = linear(3, 30, 1)
    X = X.clip(-2, 2)
    for x in ([40], [-300]):
        lines = oracle.residual_lines(X, y, x, 0.1, False, True)
        assert (lines[1][:-1] > lines[1][-1]).any()
        for epsilon in ("0.2", "0.6", "0.9"):
            found = ConformalRegressor(0.1).fit(X, y).predict_interval([x], float(epsilon))
            close(found, [oracle.interval(lines, Fraction(epsilon))], 1e-7)


@given(
    st.lists(st.tuples(*[st.integers(0, 2)] * 3), min_size=4, max_size=12),
    settings,
    st.sampled_from([0, 1e6]),
)
def test_exact_validity_with_ties_and_dependent_columns(bag, options, offset):
    X, y = np.array(bag)[:, [0, 1, 1]] * [1, 1, 0.1], np.array(bag)[:, 2] / 10 + offset
    for epsilon in (0.4, 0.7):
        misses = 0
        for test in range(len(y)):
            model = ConformalRegressor(*options).fit(np.delete(X, test, 0), np.delete(y, test))
            ((lower, upper),) = model.predict_interval(X[[test]], epsilon)
            misses += not lower <= y[test] <= upper
        assert misses <= epsilon * len(y)


@pytest.mark.parametrize("studentised", [False, True])
def test_100_000_updates_on_collinear_columns(studentised):
    random = np.random.default_rng(0)
    base = random.normal(size=(100_001, 3))
    X = np.c_[base, base[:, 0] + 1e-6 * random.normal(size=len(base)), base[:, 1]]
    y = base.sum(axis=1) + random.normal(size=len(base))
    model = ConformalRegressor(1e-8, studentised).partial_fit(X[:-200], y[:-200])
    record = model.run(X[-200:], y[-200:], 0.1)

    design = np.c_[np.ones(len(X)), X]
    Q = np.linalg.qr(np.vstack([design, 1e-4 * np.eye(6)[1:]]))[0][: len(X)]
    A, B = np.r_[y[:-1], 0], np.r_[np.zeros(len(X) - 1), 1]
    spread = np.sqrt(1 - (Q * Q).sum(axis=1)) if studentised else 1
    A, B = ((v - Q @ (Q.T @ v)) / spread for v in (A, B))
    jumps = np.sort((A[:-1] - A[-1]) / (B[-1] - B[:-1]))
    close([record.lower[-1], record.upper[-1]], jumps[[4999, -5000]], 1e-8)


@pytest.mark.parametrize("studentised", [False, True])
@pytest.mark.parametrize("penalty", [0, 1e-20, 1e-14, 1e-11, 1e-9, 1e-7, 1])
def test_rounding_never_narrows_a_fit_that_interpolates(penalty, studentised):
    X = np.random.default_rng(0).normal(size=(150, 200))
    record = ConformalRegressor(penalty, studentised).run(X, X[:, 0], 0.2)
    assert record.summary().to_dict()["error_rate"] < 0.27


def test_a_stop_keeps_the_examples_until_then():
    X, y = linear(rows=200_000)
    model, stop = ConformalRegressor(), threading.Timer(0.5, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt, match="stopped after") as stopped:
        stop.start()
        model.run(X, y)
    done = stopped.value.steps_done
    twin = ConformalRegressor().fit(X[:done], y[:done])
    same(model.predict_interval(X[-3:]), twin.predict_interval(X[-3:]))


def test_dependent_columns_and_offsets_change_nothing():
    X, y = linear(rows=200)
    X, group = X.round(2), np.eye(3)[np.arange(200) % 3]
    plain, redundant = np.c_[X, group[:, 1:]], np.c_[X + 1e6, group, X[:, 0] - X[:, 1], 0 * y + 7]
    found = [
        ConformalRegressor(0, True).fit(part[:150], y[:150]).predict_interval(part[150:], 0.1)
        for part in (plain, redundant)
    ]
    close(*found, 1e-8)


def test_an_object_outside_the_span_of_the_examples():
    X, y = linear()
    model = ConformalRegressor(0).fit(X * [1, 1, 0], y)
    with pytest.warns(UserWarning, match="1 of the 2 intervals are unbounded"):
        ends = model.predict_interval([[0, 0, 0], [0, 0, 1]], 0.1)
    assert np.isfinite(ends[0]).all() and ends[1].tolist() == [-INF, INF]
    distribution = model.predict_distribution([[0, 0, 1]])
    same(distribution.cdf_bounds(0), [[0, 1]])
    same(distribution.quantile([0.4, 0.6]), [[-INF, INF]])


def test_the_level_is_exact_and_too_few_examples_warn():
    X, y = linear()
    model = ConformalRegressor(studentised=True).fit(X[:19], y[:19])
    assert np.isfinite(model.predict_interval(X[19:], 1 - 0.9)).all()
    with pytest.warns(UserWarning, match="19 examples are needed.*there are 18"):
        same(model.forget(0).predict_interval(X[:1], 0.1), [[-INF, INF]])


@pytest.mark.parametrize("intercept", [False, True])
def test_the_fit_is_scikit_learns_and_forgetting_is_exact(intercept):
    X, y = linear(rows=400)
    model = ConformalRegressor(2.5, True, intercept).fit(X[:300], y[:300]).forget(range(100))
    theirs = Ridge(2.5, fit_intercept=intercept).fit(X[100:300], y[100:300])
    close([*model.coef_, model.intercept_], [*theirs.coef_, theirs.intercept_])
    close(model.predict(X), theirs.predict(X))
    fresh = ConformalRegressor(2.5, True, intercept).fit(X[100:300], y[100:300])
    same(model.predict_interval(X), fresh.predict_interval(X))


def test_threads_and_batches_change_nothing():
    X, y = linear(rows=1500)
    model = ConformalRegressor(studentised=True).fit(X, y)
    same(model.predict_interval(X)[::100], [model.predict_interval([x])[0] for x in X[::100]])


def test_the_summary_and_pictures_tell_of_a_change():
    X, y = linear(rows=600)
    calm = ConformalRegressor().run(X.clip(-3, 3), y, 0.1)
    figures = calm.summary().to_dict()
    assert figures["error_rate"] == np.mean((y < calm.lower) | (y > calm.upper)) < 0.13
    assert figures["unbounded"] >= 19 and "alarm_after" not in figures
    assert calm.summary(0.3).to_dict()["error_rate"] == pytest.approx(0.3, abs=0.05)
    assert "exchangeable" not in repr(calm) + calm.plot().get_title("left")

    changed = ConformalRegressor().run(X, y + 3 * (np.arange(600) >= 300), 0.1)
    assert 300 < changed.summary().to_dict()["alarm_after"] < 350
    for text in (
        repr(changed),
        *(changed.plot(k).get_title("left") for k in ("intervals", "errors")),
    ):
        assert "do not look exchangeable" in text
    assert changed.plot("martingale").lines[0].get_ydata().max() > 2


def test_frames_are_read_by_name():
    X, y = linear()
    frame = pd.DataFrame(X, columns=list("abc"))
    model = ConformalRegressor().fit(frame[:50], pd.Series(y[:50]))
    model.learn_one(dict(zip("cba", X[50, ::-1], strict=True)), y[50])
    expected = ConformalRegressor().fit(X[:51], y[:51]).predict_interval(X)
    same(model.predict_interval(frame[list("cab")]), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.partial_fit([[0], [1]], [0, NAN]), "row 1, y: .*NaN"),
        (lambda m: m.partial_fit([[0], [1]], [0]), "length of y is 1"),
        (lambda m: m.learn_one([0, 1], 0), "2 features"),
        (lambda m: m.learn_one([1e200], 0), "column 0: 1e200 is not"),
        (lambda m: m.run([[0]], [0], 1.5), "epsilon"),
        (lambda m: m.forget([3]), "no example 3"),
        (lambda m: m.fit([[0]], ["a"]), "not a number"),
        (lambda m: m.predict_distribution([[0]]).cdf_bounds([1, 2]), "length of y is 2"),
        (lambda m: m.predict_distribution([[0]]).quantile([50]), "from 0 to 1"),
        (lambda m: m.predict_distribution([[0]]).plot(1), "rows must be"),
        (lambda m: ConformalRegressor(-1).fit([[0]], [0]), "penalty"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, message):
    model = ConformalRegressor(0).fit([[0], [1], [2]], [1, 3, 5])
    with pytest.raises(ValueError, match=message):
        call(model)
    close(model.predict([[3]]), [7])


@parametrize_with_checks([ConformalRegressor()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
