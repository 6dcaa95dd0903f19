"""Sets, intervals and thresholds around any model, against their definitions and other tools."""

from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, QuantileRegressor

from oracle import calibration as oracle
from support import INF, NAN, blobs, close, same
from wakeful.calibration import Intervals, Probabilities, threshold

pytestmark = pytest.mark.filterwarnings("ignore:at this level")
# Eighths, so that ties abound and sums are exact.
rows = st.tuples(st.integers(0, 8), st.integers(0, 8)).map(
    lambda c: np.diff([0, *sorted(c), 8]) / 8
)
small, bins, weights = st.integers(-4, 4), st.sampled_from("ab"), st.sampled_from([0, 1, 2, 4])


def extras(examples, binned, weighted):
    """The options for examples that end with a bin and a weight."""
    *_, names, masses = zip(*examples, strict=True)
    return {"bins": names if binned else None, "weights": masses if weighted else None}


@given(
    st.lists(st.tuples(rows, st.integers(0, 2), bins, weights), min_size=2, max_size=12),
    st.sampled_from(["lac", "aps"]),
    st.tuples(st.booleans(), st.booleans(), st.booleans()),
)
def test_p_values_follow_their_definition(examples, score, options):
    (mondrian, binned, weighted), known = options, [*examples[::2], (np.eye(3)[0], 0, "a", 1)]
    expected = [
        [
            oracle.split_p_value(
                [
                    (oracle.label_score(score, p, y), w if weighted else 1)
                    for p, y, b, w in known
                    if (b == name or not binned) and (y == label or not mondrian)
                ],
                oracle.label_score(score, row, label),
                weight if weighted else 1,
            )
            for label in range(3)
        ]
        for row, _, name, weight in examples
    ]
    P, y, *_ = zip(*known, strict=True)
    model = Probabilities(score, mondrian=mondrian).fit(P, y, **extras(known, binned, weighted))
    asked, given_too = [row for row, *_ in examples], extras(examples, binned, weighted)
    close(model.predict_p(asked, **given_too), np.array(expected, float))
    same(model.predict_set(asked, 1 - 0.8, **given_too), np.array(expected) > Fraction(1, 5))


@given(
    st.lists(st.tuples(small, small, small, bins, weights), min_size=2, max_size=14),
    st.sampled_from([Fraction(1, 5), Fraction(1, 3), Fraction(1, 2)]),
    st.tuples(st.booleans(), st.booleans()),
)
def test_an_interval_holds_the_outcomes_that_conform(examples, epsilon, options):
    (binned, weighted), known = options, [*examples[1:], (0, 1, 2, "a", 1)]
    low, high, _, name, weight = examples[0]
    peers = [
        (max(a - y, y - b), w if weighted else 1)
        for a, b, y, other, w in known
        if other == name or not binned
    ]
    inside = [
        y
        for y in np.arange(-30, 30.5, 0.5)
        if oracle.split_p_value(peers, max(low - y, y - high), weight if weighted else 1) > epsilon
    ] or [(low + high) / 2]
    model = Intervals().fit(*list(zip(*known, strict=True))[:3], **extras(known, *options))
    found = model.predict_interval([low], [high], float(epsilon), **extras(examples[:1], *options))
    same(found, [[-INF, INF] if inside[0] == -30 else [inside[0], inside[-1]]])


def test_weights_restore_coverage_under_covariate_shift():
    random = np.random.default_rng(0)
    old, new = random.normal(size=4000), random.normal(1, 1, 4000)
    y_old, y_new = (random.normal(0, np.exp(x)) for x in (old, new))
    band, coverages = (np.full(4000, -1), np.ones(4000)), []
    for of_old, of_new in [(None, None), (np.exp(old), np.exp(new))]:
        model = Intervals().fit(*band, y_old, weights=of_old)
        low, high = model.predict_interval(*band, 0.1, weights=of_new).T
        coverages.append(np.mean((low <= y_new) & (y_new <= high)))
    assert coverages[0] < 0.8 and 0.88 < coverages[1] < 0.92


def test_sets_agree_with_crepes_and_mapie():
    crepes, mapie = pytest.importorskip("crepes"), pytest.importorskip("mapie.classification")
    X, y = blobs(0, 500)
    model = LogisticRegression().fit(X[:100], y[:100])
    held, new, truth = model.predict_proba(X[100:299]), model.predict_proba(X[299:]), y[100:299]
    scores, bins = 1 - held[np.arange(199), truth], X[100:, 0] > 2
    theirs = crepes.ConformalClassifier().fit(scores, bins[:199])
    close(
        Probabilities().fit(held, truth, bins=bins[:199]).predict_p(new, bins=bins[199:]),
        theirs.predict_p(1 - new, bins[199:], smoothing=False),
    )
    theirs = crepes.ConformalClassifier().fit(scores, truth)
    by_class = [theirs.predict_p(1 - new, np.full(201, c), smoothing=False)[:, c] for c in range(3)]
    close(Probabilities(mondrian=True).fit(held, truth).predict_p(new).T, by_class)
    theirs = mapie.SplitConformalClassifier(model, 0.875).conformalize(X[100:299], truth)
    sets = theirs.predict_set(X[299:])[1][..., 0]
    same(Probabilities().fit(held, truth).predict_set(new, 0.125), sets)


def test_intervals_agree_with_mapie():
    mapie = pytest.importorskip("mapie.regression")
    X, y = blobs(0, 400)
    y = y + X[:, 0] ** 2
    models = [QuantileRegressor(quantile=q, alpha=0).fit(X[:99], y[:99]) for q in (0.1, 0.9, 0.5)]
    low, high, _ = (model.predict(X) for model in models)
    theirs = mapie.ConformalizedQuantileRegressor(models, 0.875, prefit=True)
    theirs.conformalize(X[99:298], y[99:298])
    ours = Intervals().fit(low[99:298], high[99:298], y[99:298])
    close(
        ours.predict_interval(low[298:], high[298:], 0.125),
        theirs.predict_interval(X[298:], symmetric_correction=True)[1][..., 0],
    )


def test_certain_probabilities_and_bands_that_would_cross():
    model = Probabilities("aps").fit([[1, 0, 0]] * 99, [0] * 99)
    same(model.predict_set([[1, 0, 0]], 0.1), [[True, False, False]])
    same(Intervals().fit([0] * 19, [10] * 19, [5] * 19).predict_interval([4], [6], 0.1), [[5, 5]])


def test_columns_are_matched_to_classes():
    P = np.random.default_rng(0).dirichlet([1, 1, 1], 40)
    y = (P.cumsum(axis=1) < np.linspace(0, 0.99, 40)[:, None]).sum(axis=1)
    expected, words = Probabilities().fit(P, y).predict_p(P), np.array(["oak", "ash", "elm"])
    frame = pd.DataFrame(P, columns=words)
    for table, labels, classes, found in [
        (P, y + 1, None, [1, 2, 3]),
        (P, np.sort(words)[y], None, sorted(words)),
        (P, words[y], words, words),
        (frame, words[y], None, words),
        (frame, words[y], sorted(words), words),
        (frame.add_prefix("p_"), words[y], words, words),
        (pl.DataFrame(P, ["2", "0", "1"]), (y + 2.0) % 3, None, [2, 0, 1]),
    ]:
        model = Probabilities().fit(table, labels, classes=classes)
        same(model.classes_, found)
        same(model.predict_p(table), expected)
    for table in (frame, P):
        model = Probabilities().fit(table, words[y], classes=words)
        same(model.predict_p(frame[["elm", "oak", "ash"]]), expected)


def test_too_few_examples_are_named():
    P, y = [[0.9, 0.1]] * 25 + [[0.2, 0.8]] * 5, [0] * 25 + [1] * 5
    with pytest.warns(UserWarning, match="19 examples are needed to exclude.* 5 of class 1"):
        assert Probabilities(mondrian=True).fit(P, y).predict_set(P, 0.05)[:, 1].all()
    with pytest.warns(UserWarning, match="for 1 object, the object's own weight is more than 0.1"):
        sets = Probabilities().fit(P, y, weights=[1] * 30).predict_set(P[:2], 0.1, weights=[1, 9])
    same(sets, [[True, False], [True, True]])
    with pytest.warns(UserWarning, match="9 examples are needed for a finite end.* 0 in bin 7"):
        ends = Intervals().fit(y, y, y, bins=y).predict_interval([0], [1], 0.1, bins=[7])
    same(ends, [[-INF, INF]])


EVEN, SERIES = [[0.5, 0.5]] * 2, pd.Series([0, 1], index=["a", "b"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.fit([[1, 0], [1.5, -0.5]], [0, 1]), "row 1, column 1: .* negative: -0.5"),
        (lambda m: m.predict_p([[1, 0], [0.5, 0.6]]), "row 1: .* sum to 1, but they sum to 1.1"),
        (lambda m: m.predict_p([[NAN, 1]]), "row 0, column 0: the probability is missing"),
        (lambda m: m.predict_p([[1, 0, 0]]), "have 3 columns, and had 2"),
        (lambda m: m.fit([0.5, 0.5], [0, 1]), "objects by classes"),
        (lambda m: m.fit(EVEN, ["a", "a"]), "not clear which .* classes="),
        (lambda m: m.fit(pd.DataFrame(EVEN, columns=["q", "p"]), ["a", "b"]), "not clear"),
        (lambda m: m.fit(EVEN, ["a", "c"], classes=["a", "b"]), "row 1, y: 'c' is not among"),
        (lambda m: m.fit(pd.DataFrame(EVEN, columns=[1, 2]), [0, 1]), "0 is not among"),
        (lambda m: m.fit(EVEN, [0, 0], classes=[0, 0]), "each of the 2 columns once"),
        (lambda m: m.fit(EVEN, [0]), "length of y"),
        (lambda m: m.fit(np.empty((0, 2)), []), "no examples"),
        (lambda m: m.fit(EVEN, [0, 1], weights=[1, -1]), "row 1, weights"),
        (lambda m: m.fit(EVEN, [0, 1], weights=[0, 0]), "all 0"),
        (lambda m: m.predict_p(EVEN, weights=[1, 1]), "fit had no weights"),
        (lambda m: m.predict_set(EVEN, 1.5), "epsilon"),
        (lambda m: m.fit(pd.DataFrame(EVEN, index=["b", "a"]), SERIES), "indexes of P and y"),
        (lambda m: Probabilities("raps"), "score must be"),
        (lambda m: Probabilities().predict_p(EVEN), "call fit"),
        (lambda m: Intervals().fit(SERIES, SERIES, SERIES[::-1]), "indexes of low and y"),
        (lambda m: Intervals().fit([0], [1], [0], bins=[1]).predict_interval([0], [1]), "bins"),
        (lambda m: threshold(SERIES, SERIES[::-1], recall=0.5), "indexes of scores and labels"),
        (lambda m: threshold([1], [1]), "either precision or recall"),
        (lambda m: threshold([1], [2], recall=0.5), "0 or 1"),
        (lambda m: threshold([1], [1], precision=1), "precision must be"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, message):
    model = Probabilities().fit([[0.9, 0.1], [0.2, 0.8]], [0, 1])
    with pytest.raises(ValueError, match=message):
        call(model)
    close(model.predict_p([[0.85, 0.15]]), [[2 / 3, 1 / 3]])


@given(st.integers(11, 80), st.sampled_from([Fraction(1, 2), Fraction(4, 5)]))
def test_the_cut_for_a_recall_is_the_highest_that_the_binomial_allows(positives, recall):
    cut = threshold(range(-5, positives), [0] * 5 + [1] * positives, recall=float(recall))
    tails = [oracle.binomial_tail(missed, positives, 1 - recall) for missed in range(positives)]
    assert tails[int(cut)] <= 0.1 < tails[int(cut) + 1]


@pytest.mark.filterwarnings("ignore:no cut")
@pytest.mark.parametrize("decimals", [1, 9])
def test_a_cut_keeps_its_precision_and_is_generous(decimals):
    """A score is the chance of the label 1, so the precision above c is (1 + c) / 2."""
    random = np.random.default_rng(0)
    scores = random.random((400, 2000))
    labels, scores = random.random(scores.shape) < scores, np.floor(scores * 10**decimals)
    cuts = [threshold(*draw, precision=0.801) for draw in zip(scores, labels, strict=True)]
    assert np.mean(np.array(cuts) < 0.602 * 10**decimals) <= 0.1
    assert np.quantile(cuts, 0.8) <= 0.7 * 10**decimals


@pytest.mark.filterwarnings("ignore:no cut")
def test_a_precision_that_no_cut_has_is_seldom_certified():
    labels = np.random.default_rng(0).random((1000, 500)) < 0.799
    assert np.mean([threshold(range(500), draw, precision=0.8) < INF for draw in labels]) <= 0.1


def test_no_cut_can_be_certified():
    with pytest.warns(UserWarning, match="22 examples are needed"):
        assert threshold([0.9, 0.8, 0.7, 0.6], [1, 0, 1, 1], precision=0.9, delta=0.1) == INF
    assert threshold(range(22), [1] * 22, precision=0.9) == 0
    with pytest.warns(UserWarning, match="22 examples of the label 1 are needed, and there are 21"):
        assert threshold(range(21), [1] * 21, recall=0.9) == -INF
