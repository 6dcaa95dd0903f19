"""The ridge score against the same formulas in numpy and against label spreading."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np
from sklearn.semi_supervised import LabelSpreading

import wakeful
from harness import Line, data_folder, duration, extra_memory, race, timed
from text_sets import load
from wakeful import _distances
from wakeful._conformal.spectrum import diffusion_coordinates

LABELS, NEW, NEIGHBORS = 200, 2000, 10
BLOCK = 16  # objects whose scores stay in the cache


def gaps(a: Any, b: Any) -> Any:
    return (np.einsum("ij,ij->i", a, a)[:, None] + np.einsum("ij,ij->i", b, b) - 2 * a @ b.T).clip(
        0
    )


def grade_counts(table: Any) -> Any:
    """For each row, how many gaps have each grade from -64 to 63."""
    grades = np.rint(4 * np.log2(table.clip(1e-9))).clip(-64, 63).astype(int) + 64
    cells = (grades + 128 * np.arange(len(table))[:, None])[table > 1e-9]
    return np.bincount(cells, minlength=128 * len(table)).reshape(-1, 128)


def score(own: Any, other: Any) -> Any:
    return (other - own) / (abs(other) + abs(own) + 0.4)


def in_numpy(X: Any, y: Any, Z: Any, classes: int) -> Callable[[Any, Any], Any]:
    """P-values of new objects with their coordinates. Its fits are kept from call to call."""
    count, among, one_hot = len(y), gaps(X, X), np.eye(classes)[y]
    tally = grade_counts(among[np.triu_indices(count, 1)][None])
    less, weight, more = (1 + 10 / (one_hot.sum(axis=0) + n).clip(1) for n in range(3))
    examples, masked = np.arange(count), np.where(one_hot.T, -np.inf, 0)[:, None]

    def kernel(table: Any, grade: int, coordinates: Any) -> Any:
        wide = np.exp(table / -(2 ** ((grade - 64) / 4)))
        return 4 * wide + np.square(np.square(np.square(np.square(wide)))) + 2 * coordinates @ Z.T

    @cache
    def fit(grade: int) -> tuple[Any, Any]:
        inverse = np.linalg.inv(kernel(among, grade, Z) + np.eye(count))
        return inverse, one_hot.T @ inverse

    def block(grade: int, overlaps: Any, rest: Any) -> Any:
        """Arrays are classes by objects by examples."""
        (inverse, dual), predicted = fit(grade), (overlaps @ one_hot).T
        stretch = 1 / (inverse.diagonal() + overlaps * (pull := overlaps / rest[:, None]))
        lift = pull * stretch
        fits = one_hot.T[:, None] - dual[:, None] * stretch - predicted[..., None] * lift
        own, rivals = fits[y, :, examples].T, fits * weight[:, None, None] + masked
        first = rivals.max(axis=0)
        second = np.where(best := rivals == first, -np.inf, rivals).max(axis=0)
        other = np.maximum(np.where(best, second, first), (fits + lift) * more[:, None, None])
        scores = score(own * less[y], other)
        scores[y, :, examples] = score((own + lift) * weight[y], first).T
        predicted *= weight[:, None]
        second, first = np.sort(predicted, axis=0)[-2:]
        tested = score(predicted, np.where(predicted == first, second, first))
        return (np.count_nonzero(scores >= tested[..., None] - 1e-10, axis=2).T + 1) / (count + 1)

    def p_values(new: Any, coordinates: Any) -> Any:
        table, found = gaps(new, X), np.empty((len(new), len(weight)))
        below = (tally + grade_counts(table)).cumsum(axis=1)
        pairs = below[:, -1:]
        middle = np.diff(below.clip(pairs // 4, pairs - pairs // 4), prepend=pairs // 4)
        grades = np.floor(middle @ np.arange(128) / middle.sum(axis=1) + 0.5)
        for grade in np.unique(grades):
            rows = np.flatnonzero(grades == grade)
            similar = kernel(table[rows], grade, coordinates[rows])
            overlaps = similar @ fit(grade)[0]
            rest = 6 + 2 * bool(Z.size) - np.einsum("ij,ij->i", similar, overlaps)
            for start in range(0, len(rows), BLOCK):
                part = slice(start, start + BLOCK)
                found[rows[part]] = block(grade, overlaps[part], rest[part])
        return found

    return p_values


def placer(nodes: Any, classes: int) -> Callable[[Any], Any]:
    """Coordinates for new objects. Those of the nodes are wakeful's, and are not timed."""
    nodes = np.array(sorted({node.tobytes(): node for node in nodes}.values(), key=bytes))
    graph = _distances.linked(nodes, "euclidean", NEIGHBORS, None, False)
    coordinates = diffusion_coordinates(graph, NEIGHBORS, classes)
    halves = np.einsum("ij,ij->i", nodes, nodes) / 2

    def place(new: Any) -> Any:
        table = new @ nodes.T
        np.subtract(halves, table, out=table)
        nearest = table.argpartition(NEIGHBORS - 1, axis=1)[:, :NEIGHBORS]
        near = 2 * np.take_along_axis(table, nearest, 1) + np.einsum("ij,ij->i", new, new)[:, None]
        weights = np.exp(-4 * near / near.max(axis=1, keepdims=True))
        sums = (weights[:, None] @ coordinates[nearest])[:, 0]
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    return place


def on_texts(name: str) -> Iterable[Line]:
    X, y = load(name)
    X, classes = X + 0.0, y.max() + 1
    known, labels = X[:LABELS], y[:LABELS]
    new = X[-NEW:] + np.random.default_rng(0).normal(0, 0.01, (NEW, X.shape[1]))
    job = f"{NEW:,} new objects against {LABELS} labels, {name}"

    plain = wakeful.ConformalClassifier("ridge").fit(known, labels, classes=range(classes))
    peer = in_numpy(known, labels, known[:, :0], classes)
    yield from race(job, lambda: plain.predict_p(new), {"numpy": lambda: peer(new, new[:, :0])})

    model = wakeful.ConformalClassifier("ridge", metric="diffusion")
    fitting, _ = timed(lambda: model.fit(known, labels, X, classes=range(classes)))
    first, _ = timed(lambda: model.predict_p(new[:1]), repeats=1)
    each = np.median([timed(lambda x=x: model.predict_p([x]), 1)[0] for x in new[:200]])
    taken = {row.tobytes() for row in known}
    place = placer([row for row in X if row.tobytes() not in taken], classes)
    graph_peer = in_numpy(known, labels, place(known), classes)
    yield from race(
        f"{job}, `Diffusion`",
        lambda: model.predict_p(new),
        {"numpy": lambda: graph_peer(new, place(new))},
    )
    yield Line(
        f"One new object, `Diffusion` with a pool of {len(X):,}, {name}",
        f"{duration(each)}; the first {duration(first)}",
        f"its own `fit`, {duration(fitting)}",
        f"{fitting / each:.0f}x",
    )


def on_digits() -> Iterable[Line]:
    usps = np.load(data_folder() / "usps.npz")
    order = np.random.default_rng(0).permutation(len(usps["y"]))
    X, y = usps["X"][order] / usps["scale"], usps["y"][order].astype(np.intp)
    model = wakeful.ConformalClassifier("ridge", metric="diffusion")
    spreading, marked = (
        LabelSpreading("knn", n_neighbors=10, n_jobs=-1),
        np.r_[y[:100], [-1] * (len(y) - 100)],
    )
    yield from race(
        "USPS, all p-values from 100 labels",
        lambda: model.fit(X[:100], y[:100], X[100:]).predict_p(X[100:]).argmax(axis=1),
        {"LabelSpreading's fit": lambda: spreading.fit(X, marked).transduction_[100:]},
        # The methods differ, so ours must be at least as often right.
        lambda ours, theirs: bool(np.mean(ours == y[100:]) >= np.mean(theirs == y[100:])),
    )


def memory() -> Iterable[Line]:
    for count in (2000, 10_000):
        seconds, megabytes = extra_memory(
            f"r = np.random.default_rng(0); y = r.integers(10, size={count}); "
            "X = r.normal(size=(len(y), 384)); model = wakeful.ConformalClassifier('ridge')",
            "model.fit(X, y)",
        )
        yield Line(
            f"`fit` with no graph, {count:,} x 384", f"{duration(seconds)}, {megabytes:.0f} MB"
        )
    seconds, megabytes = extra_memory(
        "r = np.random.default_rng(0); y = r.integers(10, size=100_000); "
        "X = r.normal(size=(100_000, 32)) + r.normal(size=(10, 32))[y] / 2; "
        "model = wakeful.ConformalClassifier('ridge', metric='diffusion')",
        "model.fit(X[:100], y[:100], X[100:])",
    )
    yield Line(
        "`fit` with `Diffusion`, 100 labels and a pool of 100,000 x 32",
        f"{duration(seconds)}, {megabytes:.0f} MB",
    )


def lines() -> Iterable[Line]:
    for name in ("trec", "stackoverflow"):
        yield from on_texts(name)
    yield from on_digits()
    yield from memory()
