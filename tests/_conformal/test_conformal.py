"""Conformal classification against Algorithms 1 to 6, and its validity."""

import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.utils.estimator_checks import parametrize_with_checks

from oracle import conformal as oracle
from support import blobs, close, same
from wakeful import ConformalClassifier, ConformalRegressor, OneSidedClassifier, metrics

pytestmark = pytest.mark.filterwarnings("ignore:the neighbour graph", "ignore:some classes")
CLASSES = [0, 1, 2]
SCORES = {"ratio": oracle.ratio, "count": oracle.count}
scores, ks = st.sampled_from(list(SCORES)), st.integers(1, 4)


@st.composite
def bags(draw, least=2, most=10):
    """Whole numbers, so that duplicates and ties abound and are exact."""
    width, offset = draw(st.sampled_from([1, 2, 9])), draw(st.sampled_from([0, 0, 10**9]))
    values = st.integers(offset, offset + draw(st.sampled_from([1, 4, 1000])))
    X = draw(
        st.lists(st.lists(values, min_size=width, max_size=width), min_size=least, max_size=most)
    )
    return X, [draw(st.sampled_from(CLASSES)) for _ in X]


def online(matrix, y, score, k, **options):
    return [
        oracle.p_values(matrix, y[:n], CLASSES, SCORES[score], k, **options) for n in range(len(y))
    ]


# The last object lifts the score of a far one of another label just past its own.
@example(
    bag=([[0], [1000], [1051], [50]], [0, 1, 1, 0]),
    score="ratio",
    k=1,
    mondrian=False,
    metric="euclidean",
)
@given(
    bag=bags(),
    score=scores,
    k=ks,
    mondrian=st.booleans(),
    metric=st.sampled_from(["euclidean", "manhattan"]),
)
def test_online_batch_and_precomputed(simd_level, bag, score, k, mondrian, metric):
    X, y = bag
    matrix = oracle.distances(X, oracle.METRICS[metric])
    expected = online(matrix, y, score, k, category=lambda i, label: label * mondrian)
    for name, objects, last in [(metric, X, X[-1]), ("precomputed", matrix, matrix[-1][:-1])]:
        model = ConformalClassifier(score, k, name, mondrian)
        close(model.run(objects, y, CLASSES).p_values, expected)
        close(model.forget([-1]).predict_p([last]), expected[-1:])


@pytest.mark.parametrize(("score", "k"), [("ratio", 1), ("ratio", 3), ("count", 5)])
@pytest.mark.parametrize("spread", [6, 10**6])
def test_past_the_first_blocks(simd_level, score, k, spread):
    """Only then do reaches and bounds rule anything out."""
    X, y = blobs(1, 700, columns=3)
    X, y = (X * spread / 6).round().tolist(), y.tolist()
    found = ConformalClassifier(score, k).run(X, y).p_values
    matrix = oracle.distances(X, oracle.METRICS["euclidean"])
    dense = ConformalClassifier(score, k, "precomputed").run(matrix, y).p_values
    same(found, dense)
    if score == "ratio" and simd_level == "scalar":
        close(found[-1], oracle.p_values(matrix, y[:-1], CLASSES, oracle.ratio, k))


@given(bags(), scores, ks)
def test_any_category_and_smoothing(bag, score, k):
    X, y = bag
    matrix = oracle.distances(X, oracle.METRICS["euclidean"])
    options = {"category": lambda i, label: (X[i][0] % 2, label == 0)}
    low, high = (
        np.array(online(matrix, y, score, k, smallest=s, **options)) for s in (True, False)
    )
    model = ConformalClassifier(score, k, mondrian=lambda x, label: (x[0] % 2, label == 0))
    close(model.run(X, y, CLASSES).p_values, high)
    smooth = ConformalClassifier(score, k, "euclidean", model.mondrian, True, 0).run(X, y, CLASSES)
    ties = (smooth.p_values - low) / (high - low)
    assert ((ties > 0) & (ties < 1)).all()
    close(ties, np.broadcast_to(ties[:, :1], ties.shape))


@given(bags(most=12), scores, ks, st.integers(1, 3), st.booleans(), st.integers(0, 6))
def test_algorithm_4(bag, score, k, linked, weighted, overlap):
    """The unlabelled objects are the last few labelled ones, and then others."""
    X, y = bag
    labelled = (len(y) + 1) // 2 + 1
    unlabelled = X[max(labelled - overlap, 0) :]
    extra = Counter(map(tuple, unlabelled)) - Counter(map(tuple, X[:labelled]))
    pool = oracle.distances(X[:labelled] + list(extra.elements()), oracle.METRICS["manhattan"])
    expected = online(
        oracle.floyd(oracle.neighbor_graph(pool, linked), weighted), y[:labelled], score, k
    )
    metric = metrics.Geodesic(linked, weighted=weighted, base="manhattan")
    model = ConformalClassifier(score, k, metric)
    close(model.run(X[:labelled], y[:labelled], CLASSES, unlabelled or None).p_values, expected)
    close(model.forget([-1]).predict_p([X[labelled - 1]]), expected[-1:])


def test_geodesic_ties_do_not_depend_on_the_order_of_the_examples():
    """A repeating walk has equal paths, whose plain sums differ from one end to the other."""
    random = np.random.default_rng(0)
    for _ in range(20):
        walk = np.cumsum(np.tile(random.random((8, 2)), (10, 1)), axis=0)
        X, y = walk[::8], random.integers(0, 3, 10)
        p = []
        for order in (np.arange(10), random.permutation(10)):
            model = ConformalClassifier("count", 3, metrics.Geodesic(2))
            model.run(X[order], y[order], CLASSES, walk)
            p.append(model.predict_p(walk))
        same(*p)


def distance_from_own_mean(X, y):
    return [np.abs(x - X[y == label].mean(axis=0)).sum() for x, label in zip(X, y, strict=True)]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"nonconformity": "count", "n_neighbors": 3},
        {"n_neighbors": 2, "mondrian": True},
        {"metric": metrics.Geodesic(1)},
        {"metric": metrics.Geodesic(2, weighted=False), "nonconformity": "count"},
        {"metric": metrics.Geodesic(radius=1.5)},
        {"nonconformity": distance_from_own_mean},
    ],
    ids=["ratio", "count", "mondrian", "lengths", "hops", "radius", "function"],
)
@given(bag=bags(least=5, most=8))
def test_exact_validity(options, bag):
    X, y = (np.array(part) for part in bag)
    pool = np.vstack([X[:2], X[2:4] + 1]) if "metric" in options else None
    p = np.empty(len(y))
    for test in range(len(y)):
        model = ConformalClassifier(**options)
        model.run(np.delete(X, test, 0), np.delete(y, test), CLASSES, pool)
        p[test] = model.predict_p(X[[test]])[0, y[test]]
    for group in [p[y == label] for label in CLASSES] if "mondrian" in options else [p]:
        assert all(np.mean(group <= epsilon) <= epsilon + 1e-12 for epsilon in group)


@pytest.mark.parametrize(
    "estimator", [GaussianNB(), RidgeClassifier(), LabelSpreading(gamma=0.5)], ids=str
)
def test_an_estimators_leave_one_out_loss(estimator):
    X, y = blobs(3, 13, classes=2)
    pool = X[9:] if isinstance(estimator, LabelSpreading) else X[:0]
    expected = []
    for label in (0, 1):
        objects, labels, losses = X[:10], np.r_[y[:9], label], []
        for j in range(10):
            rest = np.vstack([np.delete(objects, j, 0), pool[1:]])
            estimator.fit(rest, np.r_[np.delete(labels, j), [-1] * len(pool[1:])].astype(int))
            if hasattr(estimator, "predict_proba"):
                losses.append(-estimator.predict_proba(objects[[j]])[0, labels[j]])
            else:
                losses.append(estimator.decision_function(objects[[j]])[0] * (1 - 2 * labels[j]))
        expected.append(oracle.rank(losses, [0] * 10)[1])
    model = ConformalClassifier(estimator).fit(X[:9], y[:9], pool if len(pool) else None)
    close(model.predict_p(X[[9]]), [expected])
    close(model.run(X[[9]], y[[9]]).p_values, [expected])


def test_an_estimator_gets_the_labels_as_they_are():
    X, y = blobs(3, 13, classes=2)
    p_values = [
        ConformalClassifier(RidgeClassifier(class_weight={names[0]: 9}))
        .fit(X[:9], np.array(names)[y[:9]])
        .predict_p(X[9:])
        for names in ([0, 1], ["ash", "elm"], [-1, 1])
    ]
    same(p_values[1:], [p_values[0]] * 2)


@pytest.mark.parametrize("kind", [LogisticRegression, RidgeClassifier])
def test_a_frozen_model_is_read_by_its_own_classes(kind):
    X, y = blobs(0, 200)
    names = np.array(["ash", "elm", "oak"])
    model, rows = kind().fit(X[:100], names[y[:100]]), 100 + np.flatnonzero(y[100:140] > 0)
    merits = getattr(model, "predict_proba", model.decision_function)
    held = merits(X[rows])[np.arange(len(rows)), y[rows]]
    expected = ((held <= merits(X[190:])[..., None]).sum(axis=2) + 1) / (len(rows) + 1)
    frozen = ConformalClassifier(FrozenEstimator(model))
    found = frozen.fit(X[rows], names[y[rows]], classes=[*names, "yew"]).predict_p(X[190:])
    close(found, np.c_[expected, [1 / (len(rows) + 1)] * 10])
    with pytest.raises(ValueError, match="knows none of the labels.*'ash'"):
        frozen.fit(X[rows], y[rows]).predict_p(X[:1])


@pytest.mark.parametrize("mondrian", [False, True])
@pytest.mark.parametrize("score", ["ratio", "count", "ridge"])
def test_when_p_values_tell_nothing_the_prediction_is_the_nearest(score, mondrian):
    y = np.arange(10, 30)
    X, tests = 100 * np.eye(30)[y] + np.random.default_rng(0).normal(size=(2, 20, 30))
    model = ConformalClassifier(score, mondrian=mondrian).fit(X, y, classes=range(30))
    same(model.predict(tests), y)
    assert model.run(tests, y).summary().to_dict()["forced_error_rate"] == 0


@given(bags(), ks, st.sampled_from(["euclidean", "precomputed"]), st.integers(1, 10))
def test_until_a_second_label_comes_screening_is_by_distance(bag, k, metric, normal):
    X, y = bag[0], [0] * normal + [1] + bag[1]
    y, matrix = y[: len(X)], oracle.distances(X, oracle.METRICS["euclidean"])
    scores = [oracle.distance if n <= normal else oracle.ratio for n in range(len(y))]
    expected = [
        oracle.p_values(matrix, y[:n], [0], score, k, lambda _, label: label)[0]
        for n, score in enumerate(scores)
    ]
    model = OneSidedClassifier(0, "ratio", k, metric)
    close(model.run(X if metric == "euclidean" else matrix, y).p_values, expected)
    left = min(normal, len(y) - 1)
    test = X[left] if metric == "euclidean" else matrix[left][:left]
    close(model.forget(range(left, len(y))).predict_p([test]), [expected[left]])


@pytest.mark.parametrize(
    "options",
    [("ratio",), ("count", 3), ("ridge",), ("ridge", 1, "diffusion"), (GaussianNB(),)],
    ids=str,
)
def test_what_is_unlike_the_normal_examples_is_flagged(options):
    X = np.random.default_rng(0).normal(size=(700, 5))
    model = OneSidedClassifier("ok", *options).fit(X[:200], ["ok"] * 200, classes=["ok", "bad"])
    assert model.flag(X[200:220] + 1000, 0.05).all()
    assert 0.01 < model.flag(X[200:], 0.05).mean() < 0.1


@pytest.mark.parametrize("model", [ConformalClassifier(), ConformalRegressor()], ids=str)
def test_labels_in_another_order_than_the_objects_are_refused(model):
    X, y = blobs()
    X, y = pd.DataFrame(X), pd.Series(y)
    with pytest.raises(ValueError, match="indexes of y and X differ"):
        model.fit(X, y.sort_values())
    # As after a transformer, which numbers its rows afresh.
    same(model.fit(X[::2].reset_index(drop=True), y[::2]).n_features_in_, 2)


def test_marks_for_a_missing_label_point_to_unlabelled():
    X = [[0], [1], [2], [3], [5]]
    with pytest.warns(UserWarning, match="-1 is taken as a class.*unlabelled="):
        ConformalClassifier().fit(X, [0, 1, -1, -1, -1])
    with pytest.raises(ValueError, match="row 2: the label is missing.*unlabelled="):
        ConformalClassifier().fit(X, np.ma.masked_less([0, 1, -1, -1, -1], 0))


def test_distances_only_above_the_diagonal_are_refused():
    with pytest.raises(ValueError, match="below the diagonal"):
        ConformalClassifier(metric="precomputed").fit(np.triu(np.ones((3, 3)), 1), [0, 1, 0])


@pytest.mark.parametrize(("score", "k"), [("ratio", 1), ("ratio", 3), ("count", 4)])
def test_a_sliding_window_equals_a_fresh_fit(score, k):
    X, y = blobs(0, 500)
    X = X.round(1)
    model = ConformalClassifier(score, k, mondrian=True).fit(X[:300], y[:300])
    for start in range(0, 150, 50):
        model.partial_fit(X[300 + start : 350 + start], y[300 + start : 350 + start]).forget(
            range(50)
        )
    fresh = ConformalClassifier(score, k, mondrian=True).fit(X[150:450], y[150:450])
    same(model.predict_p(X[450:]), fresh.predict_p(X[450:]))


def test_the_mixed_distance_of_the_thesis():
    random = np.random.default_rng(0)
    columns = {"age": random.uniform(1, 99, 40), "herd": random.choice(list("xyz"), 40)}
    frame, y = (
        pd.DataFrame(columns | {"note": "-", "score": random.normal(size=40)}),
        random.integers(3, size=40).tolist(),
    )
    matrix = oracle.distances(
        list(frame.itertuples()),
        lambda a, b: (
            100 * (a.herd != b.herd) + abs(a.score - b.score) + abs(math.log10(a.age / b.age))
        ),
    )
    metric = metrics.Mixed(
        mismatch={"herd": 100}, absolute=["score"], log_absolute={"age": 1 / math.log(10)}
    )
    expected = np.array(online(matrix, y, "count", 5, category=lambda i, label: label))[:, 1]
    assert y[0] != 1  # or the first p-values would be those of novelty
    model = OneSidedClassifier(1, "count", 5, metric)
    record = model.run(frame, y)
    close(record.p_values, expected)
    (level,) = record.summary(0.5).to_dict()["levels"]
    assert level["protected_flagged"] == np.sum((expected <= 0.5) & (np.array(y) == 1))
    model.forget([39])
    reordered = frame[39:][["score", "note", "herd", "age"]]
    assert model.flag(reordered, expected[39]).all()
    assert not model.flag(reordered, expected[39] - 1e-9).any()


def test_sets_confidence_and_the_summary():
    X, y = blobs(0, 300)
    model = ConformalClassifier(smoothed=True, random_state=1)
    record = model.run(X, y)
    sets, figures = record.p_values > 0.2, record.summary(0.2).to_dict()
    assert (
        figures["error_rate"] == np.mean(~sets[np.arange(300), y]) == pytest.approx(0.2, abs=0.06)
    )
    assert figures["uncertain_rate"] == np.mean(sets.sum(axis=1) > 1)
    assert figures["empty_rate"] == np.mean(~sets.any(axis=1))
    assert figures["error_rate_by_label"][2] == np.mean(~sets[y == 2, 2])
    p = model.predict_p(X + 0.1)
    same(model.predict_set(X + 0.1, p[0, 0]), p > p[0, 0])
    close(p[np.arange(300), model.predict(X + 0.1)], p.max(axis=1))
    same(model.predict_confidence(X + 0.1), [1 - np.median(p, axis=1), p.max(axis=1)])


@parametrize_with_checks(
    [ConformalClassifier(), ConformalClassifier("ridge"), OneSidedClassifier(protect=1)]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_in_a_pipeline_with_frames_and_words():
    X, y = blobs(0, 90)
    frame, words = pd.DataFrame(X, columns=["u", "v"]), np.array(["ash", "elm", "oak"])[y]
    scaler = StandardScaler().set_output(transform="pandas")
    pipeline = make_pipeline(scaler, ConformalClassifier(n_neighbors=3)).fit(frame[:60], words[:60])
    assert pipeline.score(frame[60:], words[60:]) > 0.75
    assert pipeline[-1].feature_names_in_.tolist() == ["u", "v"]


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (ConformalClassifier("rank"), {}, "nonconformity must be"),
        (ConformalClassifier(n_neighbors=0), {}, "n_neighbors"),
        (ConformalClassifier(metric="l7"), {}, "metric must be"),
        (ConformalClassifier(GaussianNB(), 3), {}, "are for the scores"),
        (ConformalClassifier(), {"unlabelled": [[1]]}, "Geodesic"),
        (ConformalClassifier(GaussianNB()), {"unlabelled": [[7]]}, "not semi-supervised"),
        (ConformalClassifier(lambda X, y: X[:, 0] * np.nan), {}, "NaN"),
        (ConformalClassifier(metric="cosine"), {}, "row 0: an object of zeros"),
        (
            ConformalClassifier(metric=metrics.Mixed(log_absolute=[0])),
            {},
            "row 0, column 0.*logarithm",
        ),
        (ConformalClassifier(metric=metrics.Mixed(absolute=["age"])), {}, "no column 'age'"),
        (OneSidedClassifier("1"), {}, "protect must be one of the labels 0, 1"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.run([[0], [1], [2], [3], [5]], [0, 1, 0, 1, 0], **arguments)
    assert not hasattr(model, "classes_")
