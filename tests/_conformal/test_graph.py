"""Neighbour graphs and shortest paths, against the oracle and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist, pdist, squareform

from oracle import conformal as oracle
from support import INF, close, same
from wakeful import graph, metrics
from wakeful._distances import NAMES


def dense(matrix):
    edges, stored = np.full(matrix.shape, INF), matrix.tocoo()
    edges[stored.row, stored.col] = stored.data
    return edges


@given(
    X=st.lists(st.lists(st.integers(0, 4), min_size=2, max_size=2), min_size=1, max_size=20),
    offset=st.sampled_from([0, 10**12]),
    metric=st.sampled_from(["euclidean", "manhattan"]),
    linking=st.sampled_from([(1, None), (3, None), (30, None), (None, 0), (None, 2)]),
)
def test_graphs_keep_ties(X, offset, metric, linking):
    matrix = oracle.distances(X, oracle.METRICS[metric])
    expected = oracle.neighbor_graph(matrix, *linking)
    same(dense(graph.neighbor_graph(np.array(X) + offset, *linking, metric=metric)), expected)
    same(dense(graph.neighbor_graph(matrix, *linking, metric="precomputed")), expected)


AWKWARD = {
    "plain": lambda X: X,
    "offset": lambda X: X + 1e7,
    "far clusters": lambda X: X + 1e9 * (np.arange(len(X)) % 3)[:, None],
    "one huge column": lambda X: X * np.r_[1e8, np.ones(X.shape[1] - 1)],
    "growing": lambda X: X * 1.5 ** np.arange(len(X))[:, None] / 1e30,
    "shrinking": lambda X: X * 0.7 ** np.arange(len(X))[:, None],
    "tiny": lambda X: X * 1e-130,
    "near ties": lambda X: X.round() + X * 1e-7,
}


@pytest.mark.parametrize("shape", AWKWARD)
@pytest.mark.parametrize("columns", [1, 5, 33])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_the_screen_never_loses_a_neighbour(simd_level, shape, columns, metric):
    X = AWKWARD[shape](np.random.default_rng(columns).normal(size=(650, columns)))
    matrix = cdist(X, X, {"manhattan": "cityblock"}.get(metric, metric))
    np.fill_diagonal(matrix, INF)
    for linking in [
        (3, None),
        (None, float(np.quantile(matrix, 0.01, method="lower")) * (1 + 1e-12)),
    ]:
        found = np.sort(dense(graph.neighbor_graph(X, *linking, metric=metric)))
        wanted = 3 if linking[0] else (matrix <= linking[1]).sum(axis=1, keepdims=True)
        kept = np.broadcast_to(np.arange(650) < wanted, found.shape)
        np.testing.assert_allclose(found[kept], np.sort(matrix)[kept], rtol=1e-13)


@pytest.mark.parametrize("shape", [*AWKWARD, "all equal"])
@pytest.mark.parametrize("rank", [3, 40])
def test_shadows_never_lose_a_neighbour(shape, rank):
    """Enough objects and columns to be screened on principal axes, which hold most or all."""
    random = np.random.default_rng(rank)
    X = random.normal(size=(1100, rank)) * 0.9 ** np.arange(rank) @ random.normal(size=(rank, 99))
    if shape == "all equal":
        X = np.ones_like(X)
    else:
        X = np.concatenate([AWKWARD[shape](half) for half in np.split(X, 2)])
    matrix = squareform(pdist(X))
    np.fill_diagonal(matrix, INF)
    found = np.sort(dense(graph.neighbor_graph(X, 3)))
    np.testing.assert_allclose(found[:, :3], np.sort(matrix)[:, :3], rtol=1e-13)


@pytest.mark.parametrize("metric", NAMES)
def test_every_named_metric(simd_level, metric):
    X = np.random.default_rng(0).normal(size=(450, 5))
    matrix = oracle.distances(X.tolist(), oracle.METRICS[metric])
    close(dense(graph.neighbor_graph(X, 4, metric=metric)), oracle.neighbor_graph(matrix, 4))


def test_mixed(simd_level):
    random = np.random.default_rng(0)
    X = np.c_[random.integers(40, size=450) + 35021001701, random.uniform(1, 9, (450, 2))]
    mixed = metrics.Mixed(mismatch={0: 0.7}, absolute={1: 2}, log_absolute=[2])
    terms = (
        0.7 * (X[:, :1] != X[:, 0])
        + 2 * abs(X[:, 1:2] - X[:, 1])
        + abs(np.log(X[:, 2:]) - np.log(X[:, 2]))
    )
    close(dense(graph.neighbor_graph(X, 4, metric=mixed)), oracle.neighbor_graph(terms.tolist(), 4))


@given(st.integers(1, 9), st.booleans(), st.data())
def test_paths_against_floyd(nodes, weighted, data):
    lengths = st.sampled_from([INF, INF, INF, 0.0, 1e-9, 1.0, 2.5, 1e6])
    edges = np.array([[data.draw(lengths) for _ in range(nodes)] for _ in range(nodes)])
    stored = sparse.coo_array((edges[edges < INF], np.nonzero(edges < INF)), shape=edges.shape)
    for method in ["auto", "dijkstra", "floyd", *([] if weighted else ["bfs"])]:
        for form in (edges, stored):
            close(
                graph.shortest_paths(form, method, weighted), oracle.floyd(edges.tolist(), weighted)
            )


@pytest.mark.parametrize("nodes", [63, 64, 65, 200])
@pytest.mark.parametrize("spread", [0.3, 8])
def test_paths_against_scipy(simd_level, nodes, spread):
    random = np.random.default_rng(nodes)
    edges = sparse.random_array((nodes, nodes), density=4 / nodes, rng=random).tocsr()
    edges.data = random.lognormal(0, spread, edges.nnz)
    sources = random.integers(nodes, size=70)
    for method, weighted in [("dijkstra", True), ("floyd", True), ("bfs", False)]:
        expected = csgraph.dijkstra(edges, unweighted=not weighted)
        close(graph.shortest_paths(edges, method, weighted), expected)
        close(graph.shortest_paths(edges, method, weighted, sources), expected[sources])


@pytest.mark.parametrize("columns", [1, 2, 20])
def test_sources_searched_together_or_alone_agree_to_the_last_bit(simd_level, columns):
    """On a line the sweeps are given up, and in many dimensions they are not."""
    X = np.random.default_rng(0).random((1500, columns))
    linked = graph.neighbor_graph(X, 12)
    same(
        graph.shortest_paths(linked, "dijkstra")[::50],
        csgraph.dijkstra(linked, indices=range(0, 1500, 50)),
    )


@pytest.mark.parametrize("method", ["dijkstra", "floyd"])
def test_a_long_chain(method):
    line = np.arange(300.0)[:, None]
    same(graph.geodesic_distances(line, 1, method=method), abs(line - line.T))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: graph.shortest_paths(sparse.eye_array(3_000_000)), "72,000.0 GB.*sources="),
        (lambda: graph.shortest_paths(np.ones((2, 3))), "square"),
        (lambda: graph.shortest_paths(np.ones((2, 2)), "bfs"), "weighted=False"),
        (lambda: graph.shortest_paths(np.ones((2, 2)), "a*"), "method must be"),
        (lambda: graph.shortest_paths(np.ones((2, 2)), sources=[2]), "source 2"),
        (lambda: graph.neighbor_graph([[0], [np.nan]]), "row 1, column 0: NaN"),
        (lambda: graph.neighbor_graph([[0], [1]], 3, 1.0), "not both"),
        (lambda: graph.neighbor_graph([[0, 1], [2, 0]], metric="precomputed"), "symmetric"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
