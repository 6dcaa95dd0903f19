"""Split regression, Venn-Abers and the martingale, against their definitions."""

import json
import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot

from oracle import calibration as oracle
from support import INF, NAN, blobs, close, same
from wakeful import ConformalClassifier, OneSidedClassifier
from wakeful.calibration import Residuals, SimpleJumper, VennAbers

pytestmark = pytest.mark.filterwarnings("ignore:at this level")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def reference(shared, name):
    return json.loads((shared / "reference" / "conformal" / f"{name}.json").read_text())


def split_cases(data):
    for case in data["cases"]:
        known, new = (
            {
                "scales": part["sigmas"] if case["normalised"] else None,
                "bins": part["bins"] if case["mondrian"] else None,
            }
            for part in (data["calibration"], data["test"])
        )
        yield case, Residuals().fit(data["calibration"]["residuals"], **known), new


def test_the_reference_intervals(shared):
    data = reference(shared, "split_regression")
    for case, model, new in split_cases(data):
        for confidence, expected in case["intervals_by_confidence"].items():
            found = model.predict_interval(data["test"]["y_hat"], 1 - float(confidence), **new)
            close(found, np.array(expected, float), 1e-11)


def test_the_reference_distributions(shared):
    data = reference(shared, "split_predictive_system")
    for case, model, new in split_cases(data):
        distribution = model.predict_distribution(data["test"]["y_hat"], **new)
        close(distribution.cdf_bounds(data["test"]["y"]), case["Q0_Q1_at_y"])
        levels = np.array(case["percentiles"], float) / 100
        lower, higher = (np.array(case[side], float) for side in ("lower", "higher"))
        close(distribution.quantile(levels, rounding="down"), lower, 1e-11)
        close(distribution.quantile(levels, rounding="up"), higher, 1e-11)
        close(distribution.quantile(levels), np.where(levels < 0.5, lower, higher), 1e-11)


def test_the_reference_probabilities(shared):
    for case in reference(shared, "venn_abers")["cases"]:
        model = VennAbers().fit(case["calibration_scores"], case["calibration_labels"])
        close(model.predict_bounds(case["test_scores"]), case["p0_p1"])
        merged = np.array(case["merged"])
        close(model.predict_proba(case["test_scores"]), np.c_[1 - merged, merged])


def test_the_reference_martingales(shared):
    data = reference(shared, "simple_jumper")
    for case in data["cases"]:
        record = SimpleJumper(case["J"], case["E"]).run(data["p_values"][case["p_values"]])
        close(record.log_values, case["log_martingale"], 1e-10)


@given(
    st.lists(
        st.tuples(st.integers(-5, 5), st.sampled_from([1, 2, 4]), st.sampled_from("ab")),
        min_size=1,
        max_size=40,
    ),
    st.fractions(0, Fraction(29, 30), max_denominator=30),
)
def test_intervals_and_bounds_by_scale_and_bin(rows, epsilon):
    model, name = Residuals().fit(*zip(*rows, strict=True)), rows[0][2]
    scores = [residual / scale for residual, scale, where in rows if where == name]
    radius = 3 * oracle.split_radius(scores, epsilon)
    same(model.predict_interval([7], float(epsilon), [3], [name]), [[7 - radius, 7 + radius]])
    counts = sum(s < 1 for s in scores), sum(s <= 1 for s in scores) + 1
    bounds = model.predict_distribution([7], [3], [name]).cdf_bounds(10)
    close(bounds, np.array([counts]) / (len(scores) + 1))


def test_a_new_or_small_bin_is_unbounded_and_warns():
    model = Residuals().fit(np.arange(22), bins=["big"] * 19 + ["small"] * 3)
    for name, count in [("small", 3), ("new", 0)]:
        with pytest.warns(UserWarning, match=f"19 examples are needed.*{count} in bin '{name}'"):
            same(model.predict_interval([0, 0], 0.05, bins=["big", name]), [[-18, 18], [-INF, INF]])
    with pytest.warns(UserWarning, match="no residuals in these bins: 'new'"):
        distribution = model.predict_distribution([0, 0], bins=["new", "big"])
    same(distribution.cdf_bounds(0.5), [[0, 1], [0.05, 0.1]])
    with pytest.warns(UserWarning, match="9 examples are needed"):
        same(distribution.quantile([0.1, 0.9]), [[-INF, INF], [1, 17]])
    same(distribution.quantile(0.5), [INF, 9])


def test_a_distribution_keeps_its_own_copies():
    predictions, model = np.zeros(1), Residuals().fit([1, 2, 3])
    distribution = model.predict_distribution(predictions)
    predictions += 9
    model.fit([7])
    same(distribution.quantile([0.25, 0.75]), [[1, 3]])


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 1)), min_size=1, max_size=16))
def test_venn_abers_equals_refitting(pairs):
    scores = np.arange(-1, 10.5, 0.5)
    found = VennAbers().fit(*zip(*pairs, strict=True)).predict_bounds(scores)
    same(found, [oracle.venn_abers(pairs, score) for score in scores])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=5), st.sampled_from([0, 0.01, 0.5, 1]))
def test_the_jumper_is_a_mean_over_paths(p_values, jump):
    model = SimpleJumper(jump, [-1.5, 0, 1])
    model.run(p_values)
    close(model.log_value, math.log(oracle.simple_jumper(p_values, jump, [-1.5, 0, 1])))


def test_the_jumper_neither_overflows_nor_underflows():
    record = SimpleJumper().run(np.zeros(100_000))
    assert record.log_values[-1] == pytest.approx(100_000 * math.log(1.5), rel=0.03)
    assert "rose to 10^17," in repr(record)
    there_and_back = SimpleJumper(0, [-1, 1]).run([0] * 2000 + [1] * 4000).log_values[-1]
    close(there_and_back, 4000 * math.log(1.5) + 2001 * math.log(0.5))


def test_the_jumpers_picture_needs_no_history():
    p_values, model = np.random.default_rng(0).random(5001), SimpleJumper()
    size, whole = len(pickle.dumps(model)), SimpleJumper().run(p_values).log_values
    for part in np.split(p_values, [3, 511, 512, 513, 700, 4500]):
        model.run(part)
    steps, drawn = model.plot().lines[0].get_data()
    assert len(steps) > 256 and steps[-1] == 5001 and len(pickle.dumps(model)) == size
    close(drawn * math.log(10), whole[steps - 1])


def test_exchangeable_runs_seldom_alarm_even_with_ties():
    runs = (ConformalClassifier("count").run(*blobs(seed, 200)) for seed in range(100))
    assert sum("alarm_after" in run.summary().to_dict() for run in runs) <= 3


@pytest.mark.parametrize("model", [ConformalClassifier(), OneSidedClassifier(1)], ids=str)
def test_a_run_tells_of_drift(model):
    X, y = blobs(0, 900, classes=2)
    calm = model.run(X[:450], y[:450])
    assert "exchangeable" not in repr(calm) + calm.plot().get_title("left")
    drifted = model.run(X[450:], 1 - y[450:])
    assert drifted.summary().to_dict()["alarm_after"] < 50
    assert "do not look exchangeable" in repr(drifted)
    assert "do not look exchangeable" in drifted.plot().get_title("left")
    close(
        drifted.plot("martingale").lines[0].get_ydata() * math.log(10),
        drifted.martingale.log_values,
    )


def test_the_pictures_show_the_numbers():
    model = Residuals().fit([-3, 1, 2], bins=["$a"] * 3)
    same(model.plot().lines[0].get_data(), [[0.25, 0.5, 0.75], [1, 2, 3]])
    steps = model.predict_distribution([10], bins=["$a"]).plot().lines[0].get_data()
    same(steps, [[7, 11, 12], [0.25, 0.5, 0.75]])
    venn = VennAbers().fit([1, 2, 3], [False, True, True])
    same(venn.plot().lines[0].get_ydata(), venn.predict_proba([1, 2, 3])[:, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Residuals().fit([1, NAN]), "row 1, residuals"),
        (lambda: Residuals().fit([]), "no residuals"),
        (lambda: Residuals().fit([1, 2], [1, 0]), "row 1, scales: .*positive"),
        (lambda: Residuals().fit([1, 2], bins=["a", None]), "row 1: the bin is missing"),
        (lambda: Residuals().fit([1, 2], bins=["a"]), "length of bins"),
        (lambda: Residuals().fit([1], [1]).predict_interval([0]), "fit had scales"),
        (lambda: Residuals().fit([1]).predict_distribution([0], bins=[1]), "fit had no bins"),
        (lambda: Residuals().fit([1]).predict_interval([0], 95), "epsilon"),
        (lambda: Residuals().predict_interval([0]), "call fit"),
        (lambda: VennAbers().fit([1, 2], [1, -1]), "row 1, labels: it must be 0 or 1"),
        (lambda: VennAbers().fit([[0.4, 0.6]], [1]), "one dimension"),
        (lambda: VennAbers().fit([1], [1]).predict_bounds([NAN]), "row 0, scores"),
        (lambda: SimpleJumper(bets=[3]), "between -2 and 2"),
        (lambda: SimpleJumper(bets=[]), "at least one bet"),
        (lambda: SimpleJumper().run([0.5, NAN]), "row 1, p_values"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_series_in_different_orders_are_refused():
    ordered = pd.Series([1.0, 0, 1, 0], index=list("abcd"))
    for call in [
        lambda other: Residuals().fit(ordered, bins=other),
        lambda other: Residuals().fit(ordered, other + 1),
        lambda other: (
            Residuals().fit(ordered, ordered + 1).predict_interval(ordered, 0.5, other + 1)
        ),
        lambda other: VennAbers().fit(ordered, other),
    ]:
        call(ordered.copy())
        with pytest.raises(ValueError, match="the indexes of .* differ: row 0"):
            call(ordered[::-1])
