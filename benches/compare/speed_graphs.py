"""Neighbour graphs and shortest paths, against faiss, scikit-learn and SciPy."""

from collections.abc import Iterable
from typing import Any

import faiss
import numpy as np
from scipy.sparse import csgraph, csr_matrix
from sklearn.neighbors import kneighbors_graph

from harness import Line, data_folder, race
from wakeful import graph


def faiss_graph(X: Any, k: int) -> Any:
    index = faiss.IndexFlatL2(X.shape[1])
    index.add(X)
    squares, found = index.search(X, k + 1)
    starts = np.arange(0, len(X) * k + 1, k)
    one_way = csr_matrix((np.sqrt(squares[:, 1:]).ravel(), found[:, 1:].ravel(), starts))
    return one_way.maximum(one_way.T)


def sklearn_graph(X: Any, k: int) -> Any:
    one_way = kneighbors_graph(X, k, mode="distance", n_jobs=-1)
    return one_way.maximum(one_way.T)


def same_graph(ours: Any, theirs: Any) -> bool:
    """Single precision may swap a few near ties."""
    return bool((abs(ours - theirs) > 1e-3).nnz <= 1e-3 * ours.nnz)


def lines() -> Iterable[Line]:
    usps, random = np.load(data_folder() / "usps.npz"), np.random.default_rng(0)
    X = random.permutation(usps["X"]) / usps["scale"]
    single = X.astype(np.float32)
    yield from race(
        "USPS 5-NN graph",
        lambda: graph.neighbor_graph(X, 5),
        {"faiss": lambda: faiss_graph(single, 5), "scikit-learn": lambda: sklearn_graph(X, 5)},
        same_graph,
    )
    noise = random.normal(size=X.shape)
    single = noise.astype(np.float32)
    yield from race(
        "5-NN graph of Gaussian noise of that shape",
        lambda: graph.neighbor_graph(noise, 5),
        {"faiss": lambda: faiss_graph(single, 5)},
        same_graph,
    )
    linked = graph.neighbor_graph(X, 5)
    for name, weighted in [("hop counts", False), ("lengths", True)]:
        yield from race(
            f"All pairs on the USPS graph, {name}",
            lambda weighted=weighted: graph.shortest_paths(linked, weighted=weighted),
            {"SciPy": lambda weighted=weighted: csgraph.dijkstra(linked, unweighted=not weighted)},
            np.array_equal,
        )
    dense = np.random.default_rng(0).uniform(0.01, 1, (2000, 2000))
    yield from race(
        "Floyd, 2,000 nodes, dense",
        lambda: graph.shortest_paths(dense, "floyd"),
        {"SciPy": lambda: csgraph.floyd_warshall(dense)},
    )
