"""The diffusion kernel and the ridge score, and declared classes."""

import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

import wakeful
from oracle import conformal as oracle
from support import blobs, close, same
from wakeful import ConformalClassifier, ConformalRegressor, OneSidedClassifier, _distances, metrics
from wakeful._conformal.spectrum import diffusion_coordinates

pytestmark = pytest.mark.filterwarnings("ignore:the neighbour graph")
CLASSES = [0, 1, 2]


def ridge(linked=10, **options):
    return ConformalClassifier("ridge", metric=metrics.Diffusion(linked), **options)


def coverage_and_size(model, X, y, epsilon=0.1):
    sets = model.predict_set(X, epsilon)
    return sets[np.arange(len(y)), y].mean(), np.maximum(sets.sum(axis=1), 1).mean()


@given(st.integers(0, 999), st.integers(2, 11), st.sampled_from([0, 9, 90]), st.booleans())
def test_the_closed_form_equals_refitting(seed, labelled, unlabelled, mondrian):
    X, y = blobs(seed, labelled + unlabelled)
    graph, gaps = oracle.diffusion_kernel(cdist(X, X), 10, 3), cdist(X, X, "sqeuclidean")
    expected = [
        oracle.kernel_ridge_p_values(
            gaps, y[:n], CLASSES, graph, category=lambda _, c: c * mondrian
        )
        for n in range(labelled)
    ]
    model = ridge(mondrian=mondrian)
    close(model.run(X[:labelled], y[:labelled], CLASSES, X).p_values, expected)
    close(model.forget([-1]).predict_p(X[[labelled - 1]]), expected[-1:])


@pytest.mark.parametrize("columns", [2, 1025])
def test_with_many_examples_the_kernel_is_linear(simd_level, monkeypatch, columns):
    monkeypatch.setattr("wakeful._conformal.diffusion._MOST_FOR_KERNEL", 60)
    X, y = blobs(1, 120)
    kernel, centred = oracle.diffusion_kernel(cdist(X, X), 10, 3), X - X.mean(axis=0)
    if columns == 2:
        kernel += 1 - cdist(centred, centred, "cosine")
    X = np.pad(X, [(0, 0), (0, columns - 2)])
    model = ridge().fit(X[:70], y[:70], X).partial_fit(X[70:73], y[70:73])
    expected = oracle.p_values(kernel, list(y[:73]), CLASSES, oracle.ridge, 3)
    close(model.predict_p(X[[73]]), [expected])


@pytest.mark.parametrize("score", ["ridge", "ratio"])
def test_a_model_saved_with_the_graph_alone_gives_the_p_values_that_it_gave(score):
    folder, (X, y) = (
        Path(__file__).parents[1] / "fixtures" / "graph-only",
        blobs(rows=400, columns=3),
    )
    pooled, outside, later = json.loads((folder / "expected.json").read_text())[score]
    model = pickle.loads(pickle.dumps(wakeful.load(folder / f"{score}.wakeful")))
    close(model.predict_p(X[:10]), pooled)
    close(model.predict_p(X[:10] + 0.25), outside)
    close(model.learn_one(X[0] + 0.5, y[0]).forget([0]).predict_p(X[:10]), later)


@pytest.mark.parametrize("overlap", [0, 5, 14], ids=["no example", "some", "all examples"])
def test_objects_from_outside_are_placed_as_the_examples_are(overlap):
    """`overlap` examples are in the pool too."""
    X, y = blobs(2, 290)
    nodes, gaps = X[20:], cdist(X, X, "sqeuclidean")
    of_nodes = oracle.diffusion_kernel(cdist(nodes, nodes), 10, 3)
    graph = oracle.placed_kernel(cdist(X[:20], nodes), of_nodes, 10)
    model = ridge().fit(X[:14], y[:14], np.vstack([X[:overlap], nodes]), classes=CLASSES)
    for row in range(14, 20):
        expected = oracle.kernel_ridge_p_values(gaps, y[:row], CLASSES, graph)
        close(model.predict_p(X[[row]]), [expected])
        model.learn_one(X[row], y[row])
    expected = oracle.kernel_ridge_p_values(gaps[1:, 1:], y[1:19], CLASSES, graph[1:, 1:])
    close(model.forget([0, -1]).predict_p(X[[19]]), [expected])


@pytest.mark.parametrize("score", ["ridge", "ratio"])
@pytest.mark.parametrize("pooled", ["none", "the examples", "the test"])
def test_whichever_member_of_a_bag_is_tested_ranks_are_uniform(score, pooled):
    X, y = blobs(3, 270)
    y[:7], p = [0, 0, 1, 1, 2, 2, 2], []
    for test in range(7):
        known = np.delete(np.arange(7), test)
        extra = {"none": [], "the examples": known, "the test": [test]}[pooled]
        model = ConformalClassifier(score, metric="diffusion")
        model.fit(X[known], y[known], np.vstack([X[7:], X[extra]]), classes=CLASSES)
        p.append(model.predict_p(X[[test]])[0, y[test]])
    close(np.sort(p), np.arange(1, 8) / 7)


def test_new_objects_build_no_graph_and_do_not_affect_each_other(monkeypatch):
    X, y = blobs(0, 340)
    model = ridge(mondrian=lambda x, label: x[0] > 2).fit(X[:30], y[:30], X[60:])
    asked = X[np.r_[30:35, 60:65]]
    together = model.predict_p(asked)
    monkeypatch.delattr(_distances, "linked")
    same([model.predict_p([x])[0] for x in asked], together)
    for row in range(30, 40):
        model.learn_one(X[row], y[row]).forget([0])
        found = model.predict_p(X[40:60])
    monkeypatch.undo()
    same(found, model.fit(X[10:40], y[10:40], X[60:]).predict_p(X[40:60]))


def test_labels_that_cut_across_clusters():
    """Only the last column, which the graph hardly sees, tells the label."""
    random = np.random.default_rng(0)
    X = (
        random.normal(size=(500, 30))
        + 3 * random.normal(size=(8, 30))[random.integers(8, size=500)]
    )
    y = random.integers(2, size=500)
    X[:, -1] = 2 * y + random.normal(0, 0.2, 500)
    coverage, size = coverage_and_size(ridge().fit(X[:150], y[:150], X), X[150:], y[150:])
    assert coverage > 0.85 and size < 1.1


@pytest.mark.parametrize("metric", ["diffusion", "geodesic"])
def test_minus_one_marks_the_unlabelled(metric):
    X, y = blobs(0, 90)
    marked, model = np.where(np.arange(90) < 30, y, -1), ConformalClassifier(metric=metric)
    expected = model.fit(X[:30], y[:30], X[30:]).predict_p(X[30:])
    same(model.fit(X, marked).predict_p(X[30:]), expected)
    same(model.fit(X[:50], marked[:50], X[50:]).predict_p(X[30:]), expected)
    model.fit(X[:40], marked[:40]).partial_fit(X[40:89], marked[40:89]).learn_one(X[89], -1)
    same(model.predict_p(X[30:]), expected)
    with pytest.raises(ValueError, match="row 30, y: -1 marks.*classes="):
        model.run(X, marked)
    same(model.predict_p(X[30:]), expected)
    for labels, classes in [(np.sign(y - 0.5), None), (y - 2, None), (y - 1, [-1, 0, 1])]:
        same(model.fit(X, labels, classes=classes).classes_, np.unique(labels))
    assert -1 in OneSidedClassifier(-1, metric=metric).fit(X, y - 1).classes_


def circle(count):
    angles = np.arange(count) * 2 * np.pi / count
    return np.c_[np.cos(angles), np.sin(angles)]


@pytest.mark.parametrize(
    "X",
    [
        load_digits().data[:700].copy(),
        circle(600),
        np.vstack([blobs(0, 200)[0] + 100 * piece for piece in range(3)]),
        np.random.default_rng(0).normal(size=(500, 200)),
    ],
    ids=["digits", "double eigenvalues", "equal pieces", "no structure"],
)
def test_the_iteration_finds_the_kernel(X, simd_level):
    graph = _distances.linked(X, "euclidean", 10, None, False)
    coordinates = diffusion_coordinates(graph, 10, 10)
    close(coordinates @ coordinates.T, oracle.diffusion_kernel(cdist(X, X), 10, 10), 1e-4)


@pytest.mark.parametrize("pooled", [True, False], ids=["among the unlabelled", "from outside"])
@given(seed=st.integers(0, 999), count=st.integers(3, 8))
def test_ranks_are_exactly_uniform(pooled, seed, count):
    X, y = blobs(seed, 40)
    p = [
        ridge(20)
        .fit(
            np.delete(X[:count], test, 0),
            np.delete(y[:count], test),
            X[0 if pooled else count :],
            classes=CLASSES,
        )
        .predict_p(X[[test]])[0, y[test]]
        for test in range(count)
    ]
    close(np.sort(p), np.arange(1, count + 1) / count)


@pytest.mark.parametrize("score", ["ridge", "ratio", "count"])
@given(st.lists(st.tuples(st.integers(0, 9), st.sampled_from(CLASSES)), min_size=3, max_size=9))
def test_validity_with_duplicates_and_pieces(score, bag):
    X, y = np.array(bag)[:, :1] ** 2 % 23, np.array(bag)[:, 1]
    p = np.empty(len(y))
    for test in range(len(y)):
        model = ConformalClassifier(score, metric=metrics.Diffusion(1))
        model.fit(np.delete(X, test, 0), np.delete(y, test), classes=CLASSES)
        p[test] = model.predict_p(X[[test]])[0, y[test]]
    assert all(np.mean(p <= epsilon) <= epsilon + 1e-12 for epsilon in p)
    assert len({(*example, p) for example, p in zip(bag, p, strict=True)}) == len(set(bag))


def test_neither_order_nor_copies_of_the_unlabelled_matter():
    X, y = blobs(0, 500)
    expected = ridge().fit(X[:30], y[:30], X[30:]).predict_p(X[30:])
    same(ridge().fit(X[29::-1], y[29::-1], np.tile(X[::-1], (12, 1))).predict_p(X[30:]), expected)


def test_forgetting_and_new_classes_equal_a_fresh_fit():
    X, y = blobs(0, 200, classes=4)
    first = np.flatnonzero(y[:40] < 3)
    model = ridge().fit(X[first], y[first], X[60:])
    model.predict_p(X[40:45])
    for row in range(40, 60):
        model.learn_one(X[row], y[row])
    kept = np.r_[first[5:], 40:60]
    fresh = ridge().fit(X[kept], y[kept], X[60:])
    same(model.forget(range(5)).predict_p(X[60:]), fresh.predict_p(X[60:]))


@pytest.mark.parametrize(
    ("pieces", "classes", "labelled"), [(100, 100, 700), (100, 3, 700), (200, 3, 1400)]
)
def test_many_pieces_and_many_classes(pieces, classes, labelled):
    random = np.random.default_rng(0)
    piece = random.permutation(np.arange(15 * pieces) % pieces)
    X, y = random.normal(size=(len(piece), 3)) + 100 * piece[:, None], piece % classes
    model = ridge().fit(X[:labelled], y[:labelled], X, classes=range(classes))
    assert model.score(X[labelled:], y[labelled:]) > 0.98
    coverage, size = coverage_and_size(model, X[labelled:], y[labelled:])
    assert coverage > 0.85 and size < 1.05


def test_small_pieces_do_not_hide_the_shape_of_a_large_one():
    X, y = blobs(0, 600, columns=3)
    islands = (
        np.random.default_rng(0).normal(size=(80 * 12, 3))
        + 99 * (1 + np.arange(960) // 12)[:, None]
    )
    model = ridge().fit(X[:40], y[:40], np.vstack([X, islands]))
    assert model.score(X[40:], y[40:]) > 0.85


def test_one_object_and_one_class():
    same(ridge().fit([[1], [1]], [0, 0]).predict_p([[1], [2]]), [[1], [1]])
    same(ridge().fit([[1]] * 3, [0] * 3, classes=[0, 1]).predict_p([[1]]), [[1, 1 / 4]])


def test_few_labels_give_smaller_sets_than_geodesic():
    X, y = load_digits(return_X_y=True)
    results = []
    for seed in range(4):
        known, rest = np.split(np.random.RandomState(seed).permutation(len(y)), [50])
        for model in (ridge(), ConformalClassifier(metric=metrics.Geodesic())):
            model.fit(X[known], y[known], X, classes=range(10))
            results.append(coverage_and_size(model, X[rest], y[rest], 0.05))
    (coverage, size), (_, geodesic) = np.reshape(results, (4, 2, 2)).mean(axis=0)
    assert coverage > 0.92 and size < geodesic


def test_screening_by_the_ridge_score():
    X, y = blobs(0, 200)
    expected = ridge(mondrian=True).fit(X[:60], y[:60], X).predict_p(X[60:])[:, 1]
    screen = OneSidedClassifier(1, "ridge", metric="diffusion").fit(X[:60], y[:60], X)
    same(screen.predict_p(X[60:]), expected)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ConformalClassifier("ridge", metric="geodesic"), "makes a kernel"),
        (lambda: ConformalClassifier("ridge", metric="precomputed"), "makes a kernel"),
        (lambda: ConformalClassifier("ridge", 3, "diffusion"), "uses all examples"),
        (lambda: ridge(0), "n_neighbors"),
        (lambda: metrics.Diffusion(base="precomputed"), "base must be"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(ValueError, match=message):
        make().fit([[0], [1]], [0, 1])


def test_a_class_without_an_example():
    X, y = [[0], [1], [2], [9]], ["a", "a", "a", "b"]
    with pytest.warns(UserWarning, match="classes may be missing.*'b'.*classes="):
        ConformalClassifier().fit(X, y)
    with warnings.catch_warnings(action="error"):
        model = ConformalClassifier().fit(X, y, classes=["c", "b", "a"])
        ConformalClassifier().fit(X, list("aabb")).learn_one([5], "c")
        ConformalClassifier().learn_one([5], "c")
    assert model.classes_.tolist() == ["a", "b", "c"]
    close(model.predict_p([[50]])[0, 2], 2 / 5)


@pytest.mark.parametrize("kind", [ConformalClassifier, OneSidedClassifier, ConformalRegressor])
def test_a_pickle_keeps_what_scikit_learn_routes(kind):
    with sklearn.config_context(enable_metadata_routing=True):
        model = kind().set_fit_request(progress=True).fit(*blobs())
        twin = pickle.loads(pickle.dumps(model))
        assert twin.get_metadata_routing().fit.requests["progress"] is True
    same(twin.predict([[0, 0]]), model.predict([[0, 0]]))


@pytest.fixture
def plants(cli):
    X, y = blobs(0, 150)
    names = np.array(["ash", "elm", "oak"])[y]
    kinds = [*names[:40].tolist(), *[None] * 110]
    pl.DataFrame({"u": X[:, 0], "v": X[:, 1], "kind": kinds}).write_csv("in.csv")
    return X, names


def test_the_command(cli, plants):
    X, names = plants
    model = ridge().fit(X[:40], names[:40], X, classes=["ash", "elm", "fir", "oak"])
    command = "classify in.csv --label kind --diffusion --classes ash,elm,fir,oak --epsilon 0.1"
    figures = json.loads(cli(command, "--json --out o.csv --report r.html").stdout)
    sets = ["|".join(model.classes_[chosen]) for chosen in model.predict_set(X[40:], 0.1)]
    assert pl.read_csv("o.csv")["set"].to_list() == sets
    assert figures["log_martingale_peak"] < 4


def test_the_command_takes_minus_one_as_no_label(cli):
    X, y = blobs(0, 90)
    marked = np.where(np.arange(90) < 30, y, -1)
    pl.DataFrame({"u": X[:, 0], "v": X[:, 1], "k": marked}).write_csv("in.csv")
    for flags, unlabelled in [("--diffusion", 60), ("--diffusion --classes -1,0,1,2", 0), ("", 0)]:
        figures = json.loads(cli("classify in.csv --label k --json", flags).stdout)
        assert figures["unlabelled"] == unlabelled


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--diffusion --geodesic", "not both"),
        ("--score ridge --geodesic", "not with --geodesic"),
        ("--diffusion --neighbors 3", "--neighbors is for"),
        ("--classes ,", "--classes names no class"),
        ("--classes ash,elm", "line 2, column 'kind': 'oak' is not among --classes"),
    ],
)
def test_the_command_names_a_wrong_flag(cli, plants, flags, message):
    assert message in cli("classify in.csv --label kind", flags, code=2).stderr


def test_classes_of_another_type_than_the_labels_are_warned_of():
    X, y = np.arange(6.0)[:, None], [0, 0, 1, 1, 2, 2]
    with pytest.warns(UserWarning, match="label 0 and the declared class '0' count as two"):
        ConformalClassifier().fit(X, y, classes=["0", "1", "2"])
    assert ConformalClassifier().fit(X, y, classes=[3]).classes_.tolist() == [0, 1, 2, 3]


def test_the_command_warns_of_missing_classes_and_few_labels(cli):
    Path("in.csv").write_text("u,k\n1,1.0\n2,1.0\n9,2.0\n5,\n0,\n")
    warned = cli("classify in.csv --label k").stderr
    assert "with --classes" in warned and "19 examples are needed" in warned
    declared = cli("classify in.csv --label k --classes 1.0,2,3 --out -")
    assert "--classes" not in declared.stderr and "1|2|3" in declared.stdout
    assert "line 6" in cli("classify in.csv --label k --metric cosine", code=2).stderr
