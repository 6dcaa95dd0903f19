"""Neighbour graphs and shortest paths."""

import json
from typing import Any

import numpy as np

from wakeful import _checks, _core, _distances, _limits, _progress, metrics
from wakeful._inputs.arrays import Floats, as_matrix, as_vector, first
from wakeful._objects import checked_metric, read_objects

__all__ = ["geodesic_distances", "neighbor_graph", "shortest_paths"]

_METHODS = ("auto", "bfs", "dijkstra", "floyd")


def neighbor_graph(
    X: Any,
    n_neighbors: int | None = 5,
    radius: float | None = None,
    *,
    metric: str | metrics.Mixed = "euclidean",
    progress: bool = False,
) -> Any:
    """The exact neighbour graph, as a symmetric SciPy CSR matrix of distances.

    Two objects are linked if either is among the other's `n_neighbors` nearest, keeping all ties,
    or else if they are at most `radius` apart. A stored zero is an edge between equal objects.
    Of precomputed distances, those below the diagonal are read.
    """
    graph = _distances.linked(_objects(X, metric), metric, n_neighbors, radius, progress)
    return _distances.as_sparse(graph)


def shortest_paths(
    graph: Any,
    method: str = "auto",
    weighted: bool = True,
    sources: Any = None,
    *,
    progress: bool = False,
) -> Floats:
    """The length of the shortest path from each source to each node; infinity if there is none.

    `graph[i, j]` is the edge from i to j. In a sparse matrix every stored value is an edge, even
    zero, and in a dense one infinity means no edge. With `weighted=False` edges are counted.
    `method` is "bfs" (counts only), "dijkstra" or "floyd", and `sources` defaults to all nodes.

    >>> inf = float("inf")
    >>> shortest_paths([[0, 1, inf], [1, 0, 2], [inf, 2, 0]], sources=[0])
    array([[0., 1., 3.]])
    """
    if len(shape := np.shape(graph)) != 2 or shape[0] != shape[1]:
        raise ValueError(f"a graph must be a square matrix, but its shape is {shape}")
    starts = _sources(sources, shape[0])
    if hasattr(graph, "tocsr"):
        rows = graph.tocsr()
        offsets, targets = (np.asarray(part, np.uintp) for part in (rows.indptr, rows.indices))
        core = _core.Graph.sparse(offsets, targets, as_vector(rows.data, "the edges"))
    else:
        core = _core.Graph.dense(as_matrix(graph, "the graph", "nodes by nodes"))
    return _paths(core, method, weighted, starts, progress)


def geodesic_distances(
    X: Any,
    n_neighbors: int | None = 5,
    radius: float | None = None,
    weighted: bool = True,
    method: str = "auto",
    *,
    metric: str | metrics.Mixed = "euclidean",
    sources: Any = None,
    progress: bool = False,
) -> Floats:
    """`shortest_paths` in the `neighbor_graph` of the objects."""
    _checks.choice("method", method, _METHODS)
    objects = _objects(X, metric)
    starts = _sources(sources, len(objects))
    graph = _distances.linked(objects, metric, n_neighbors, radius, progress)
    return _paths(graph, method, weighted, starts, progress)


def _objects(table: Any, metric: object) -> Floats:
    objects = read_objects(table, checked_metric(metric)).values
    if metric == "precomputed":
        _require_symmetric(objects)
    return objects


def _require_symmetric(distances: Floats) -> None:
    if distances.shape[0] != distances.shape[1]:
        raise ValueError(f"precomputed distances must be square, not {distances.shape}")
    for row, values in enumerate(distances):
        below, above = values[:row], distances[:row, row]
        if (column := first(~np.isclose(below, above, rtol=1e-6, atol=0))) is not None:
            raise ValueError(
                f"precomputed distances must be symmetric, but ({row}, {column}) is "
                f"{below[column]} and ({column}, {row}) is {above[column]}"
            )


def _sources(sources: Any, nodes: int) -> Any:
    """The sources as an array, once it is clear that their rows will fit in memory."""
    starts = np.arange(nodes) if sources is None else np.atleast_1d(sources)
    if starts.ndim != 1 or (starts.size and starts.dtype.kind not in "iu"):
        raise ValueError(f"sources must be the numbers of nodes, not {sources!r}")
    if (index := first((starts < 0) | (starts >= nodes))) is not None:
        raise ValueError(f"the source {starts[index]} is not one of the {nodes:,} nodes")
    what = f"the {len(starts):,} x {nodes:,} distances"
    _limits.require_memory(8 * len(starts) * nodes, what, "pass sources= to get fewer rows at once")
    return starts.astype(np.uintp)


def _paths(graph: _core.Graph, method: str, weighted: bool, sources: Any, progress: bool) -> Floats:
    nodes, weighted = graph.nodes, _checks.flag("weighted", weighted)
    if _checks.choice("method", method, _METHODS) == "auto":
        # Dijkstra spends on an edge about what Floyd spends on 25 triples of nodes.
        dense = 25 * graph.edges * len(sources) > nodes**3
        method = "bfs" if not weighted else "floyd" if dense else "dijkstra"
    if method == "floyd":
        size, what = 8 * nodes * (nodes + len(sources)), f"Floyd's method on {nodes:,} nodes"
        _limits.require_memory(size, what, "use method='dijkstra', and pass sources=")
    with _progress.tracked(progress, len(sources), "sources", kept=False) as bar:
        distances = graph.shortest_paths(json.dumps(method), weighted, sources, bar)
    return distances.reshape(len(sources), nodes)
