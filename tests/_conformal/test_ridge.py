"""The ridge score with no graph, and `wakeful classify`, whose default it is."""

import _thread
import json
import threading

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from oracle import conformal as oracle
from support import blobs, close, same
from wakeful import ConformalClassifier, metrics

pytestmark = pytest.mark.filterwarnings("ignore:some classes")
CLASSES = [0, 1, 2]
MIXED = metrics.Mixed(mismatch={0: 2}, absolute=[1])
GAPS = {
    "euclidean": lambda a, b: oracle.METRICS["euclidean"](a, b) ** 2,
    "manhattan": oracle.METRICS["manhattan"],
    MIXED: lambda a, b: 2 * (a[0] != b[0]) + abs(a[1] - b[1]),
}
values = st.sampled_from([0, 1, 2, 3, 7, 40, 10**6])
bags = st.lists(st.tuples(values, values, st.sampled_from(CLASSES)), min_size=2, max_size=12)


def ridge(**options):
    return ConformalClassifier("ridge", **options)


@given(bags, st.sampled_from(list(GAPS)), st.booleans(), st.integers(0, 11))
def test_the_closed_form_equals_refitting(bag, metric, mondrian, gone):
    """Duplicates abound, and far objects move the scale."""
    X, y = np.array(bag)[:, :2].tolist(), [label for *_, label in bag]

    def refitted(X, y):
        gaps = oracle.distances(X, GAPS[metric])
        return oracle.kernel_ridge_p_values(gaps, y, CLASSES, category=lambda _, c: c * mondrian)

    model = ridge(metric=metric, mondrian=mondrian)
    close(model.run(X, y, CLASSES).p_values, [refitted(X, y[:n]) for n in range(len(y))])
    model.forget([gone % len(y)])
    tests = [X.pop(gone % len(y)), [0, 0], [-1e9, 5]]
    y.pop(gone % len(y))
    close(model.predict_p(tests), [refitted([*X, x], y) for x in tests])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_many_examples_equal_refitting(simd_level, metric):
    X, y = blobs(1, 47, columns=11)
    gaps = cdist(X, X, metric.replace("euclid", "sqeuclid")) * (1 - np.eye(47))
    model = ridge(metric=metric).fit(X[:43], y[:43]).partial_fit(X[43:46], y[43:46])
    close(model.predict_p(X[46:]), [oracle.kernel_ridge_p_values(gaps, y[:46], CLASSES)])


@given(st.integers(0, 999), st.integers(3, 20))
def test_whichever_member_of_a_bag_is_tested_ranks_are_uniform(seed, count):
    """The tails are heavy, so that the scale without the tested object would often differ."""
    X, y = blobs(seed, count, columns=5)
    X *= np.exp(np.random.default_rng(seed).normal(0, 0.5, (count, 1)))
    models = (
        ridge().fit(np.delete(X, test, 0), np.delete(y, test), classes=CLASSES)
        for test in range(count)
    )
    p = np.sort([model.predict_p(X[[test]])[0, y[test]] for test, model in enumerate(models)])
    close(p, np.arange(1, count + 1) / count)


def test_a_long_sliding_window_equals_a_fresh_fit():
    X, y = blobs(0, 900, classes=4)
    X *= np.linspace(1, 30, 900)[:, None]
    first = np.flatnonzero(y[:80] < 3)
    model = ridge().fit(X[first], y[first])
    for row in range(80, 800):
        model.learn_one(X[row], y[row]).forget([0])
    kept = np.arange(800 - len(first), 800)
    for gone in ([], [3, 30, 31], range(0, 40, 2)):
        kept = np.delete(kept, gone)
        expected = ridge().fit(X[kept], y[kept]).predict_p(X[800:])
        same(model.forget(gone).predict_p(X[800:]), expected)


def test_units_and_offsets_do_not_matter():
    X, y = blobs(0, 150)
    X = (X * 64).round()
    expected = ridge().run(X, y).p_values
    for changed in (X * 2.0**-300, X * 2.0**300, X + 2.0**40):
        same(ridge().run(changed, y).p_values, expected)


def test_small_classes_among_few_columns_and_a_wild_row():
    random = np.random.default_rng(0)
    y = random.integers(25, size=700)
    X = np.c_[y % 5, y // 5] + random.normal(0, 0.12, (700, 2))
    X[0] = 1e12
    sets = ridge().fit(X[:200], y[:200]).predict_set(X[200:], 0.1)
    assert sets[np.arange(500), y[200:]].mean() > 0.85 and sets.sum(axis=1).max() <= 2


@pytest.mark.parametrize(
    ("name", "metric", "most"),
    [
        ("trec", "diffusion", 2.3),
        ("stackoverflow", "diffusion", 1.97),
        ("trec", "euclidean", 2.25),
        ("stackoverflow", "euclidean", 2.4),
    ],
)
def test_sets_of_embedded_texts_are_small(shared, name, metric, most):
    data, results = np.load(shared / "data" / "labels" / f"{name}.npz"), []
    X, y = data["X"], np.unique(data["y"], return_inverse=True)[1]
    model = ridge(metric=metric)
    model.fit(X[:200], y[:200], X if metric == "diffusion" else None, classes=np.unique(y))
    for seed in range(20):
        known, rest = np.split(np.random.RandomState(seed).permutation(len(y))[:700], [200])
        sets = model.forget(range(200)).partial_fit(X[known], y[known]).predict_set(X[rest], 0.1)
        results.append([sets.sum(axis=1).clip(1).mean(), sets[np.arange(500), y[rest]].mean()])
    size, coverage = np.mean(results, axis=0)
    assert size <= most and coverage >= 0.88


def test_too_many_examples_are_refused_at_once():
    X, y = blobs(0, 10_001)
    model = ridge().fit(X[:20], y[:20])
    expected = model.predict_p(X[:5])
    with pytest.raises(ValueError, match="at most 10,000 examples.* 10,001.*Probabilities"):
        model.partial_fit(X[20:], y[20:])
    same(model.predict_p(X[:5]), expected)


def test_ctrl_c_keeps_the_examples_so_far():
    X, y = blobs(0, 10_000)
    model, timer = ridge(), threading.Timer(0.1, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt) as stop:
        timer.start()
        model.run(X, y)
    done = stop.value.steps_done
    same(model.predict_p(X[-3:]), ridge().fit(X[:done], y[:done]).predict_p(X[-3:]))


def table(labelled=60, **columns):
    """Sorted by label, with 30 rows to predict at the end."""
    X, y = blobs(0, labelled + 30)
    order = np.r_[np.argsort(y[:labelled]), labelled : len(y)]
    labels = [*y[order[:labelled]].tolist(), *[None] * 30]
    pl.DataFrame({"u": X[order, 0], "v": X[order, 1], "k": labels} | columns).write_csv("in.csv")


@pytest.mark.parametrize(
    ("labelled", "flags", "score"),
    [(60, "", "ridge"), (60, "--neighbors 2", "ratio"), (2001, "", "ratio")],
)
def test_the_command_takes_ridge_where_it_is_quick(cli, labelled, flags, score):
    table(labelled)
    assert json.loads(cli("classify in.csv --label k --json", flags).stdout)["score"] == score


@pytest.mark.parametrize(
    "ids",
    [np.arange(1, 91), np.arange(90) * 7 % 90, np.r_[:60, :30]],
    ids=["in order", "shuffled", "starting again"],
)
def test_the_command_leaves_out_a_row_number(cli, ids):
    table(Id=ids)
    summary = cli("classify in.csv --label k --out found.csv").stdout
    cli("classify in.csv --label k --ignore Id --out expected.csv")
    assert pl.read_csv("found.csv").equals(pl.read_csv("expected.csv"))
    assert "Left out as a row number: Id" in summary
    assert "features: u, Id." in cli("classify in.csv --label k --features u,Id").stdout


@pytest.mark.parametrize(
    "ids",
    [np.arange(90) ** 2, np.r_[np.arange(60) * 7 % 61, 100 + np.arange(30) * 7 % 31]],
    ids=["with gaps", "higher for new rows"],
)
def test_the_command_refuses_what_may_be_an_id(cli, ids):
    table(Id=ids)
    assert "--ignore 'Id'" in cli("classify in.csv --label k", code=2).stderr
