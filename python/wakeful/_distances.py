"""Distances and links in the core's terms, and the neighbour graph that they give."""

import json
from collections.abc import Hashable
from typing import Any

from wakeful import _checks, _core, _limits, _progress

NAMES = ("euclidean", "manhattan", "cosine")
_BYTES_PER_EDGE = 100


def terms_of(mixed: Any) -> list[tuple[Hashable, str, float]]:
    """Each column of a `Mixed` metric, with the core's name for its term and its weight."""
    kinds = zip(["Mismatch", "Absolute", "LogAbsolute"], vars(mixed).values(), strict=True)
    return [(column, kind, w) for kind, weights in kinds for column, w in weights.items()]


def metric_spec(metric: Any) -> str:
    """The core's `Metric`, for a name or a `Mixed` metric."""
    if isinstance(metric, str):
        return f'"{metric.capitalize()}"'
    return json.dumps({"Mixed": [{kind: weight} for _, kind, weight in terms_of(metric)]})


def linking_spec(n_neighbors: int | None, radius: float | None) -> str:
    """The core's `Linking`."""
    if radius is None:
        return json.dumps({"Nearest": _checks.count("n_neighbors", n_neighbors)})
    if n_neighbors not in (5, None):
        raise ValueError("give n_neighbors or radius, not both")
    return json.dumps({"Radius": _checks.not_negative("radius", radius)})


def linked(
    objects: Any, metric: Any, n_neighbors: int | None, radius: float | None, progress: bool
) -> _core.Graph:
    linking = linking_spec(n_neighbors, radius)
    most_edges = _limits.how_many_fit(len(objects) ** 2, _BYTES_PER_EDGE)
    with _progress.tracked(progress, len(objects), "objects", kept=False) as bar:
        return _core.Graph.of_neighbors(objects, metric_spec(metric), linking, most_edges, bar)


def as_sparse(graph: _core.Graph) -> Any:
    from scipy.sparse import csr_matrix

    return csr_matrix(graph.parts(), shape=(graph.nodes, graph.nodes))
