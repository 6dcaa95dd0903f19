"""Neighbour scores along a graph of all the objects (Algorithm 4).

The graph's nodes are the unlabelled objects, and those labelled or tested that are not among
them. So it does not depend on which object is the one tested, and the p-values are valid.
"""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
from scipy.sparse.csgraph import connected_components

from wakeful import _core, _distances
from wakeful._conformal.examples import Examples
from wakeful._conformal.neighbors import NeighborEngine, caught_up
from wakeful._inputs.arrays import Flags, Floats
from wakeful.metrics import Geodesic


class _Pool:
    """Gives each object a node of its own, equal to it."""

    def __init__(self, unlabelled: Floats) -> None:
        self.objects = list(unlabelled)
        self.taken: Counter[bytes] = Counter()
        self._nodes = defaultdict(list)
        for node, row in enumerate(unlabelled):
            self._nodes[row.tobytes()].append(node)

    def has_room(self, objects: Floats) -> bool:
        wanted = Counter(row.tobytes() for row in objects)
        return all(self.taken[k] + n <= len(self._nodes.get(k, ())) for k, n in wanted.items())

    def place(self, objects: Iterable[Floats], *, keep: bool) -> Floats:
        """The objects' nodes as a column, adding nodes where none is free."""
        placed: Counter[bytes] = Counter()
        numbers = []
        for row in objects:
            nodes = self._nodes[key := row.tobytes()]
            if (position := self.taken[key] + placed[key]) == len(nodes):
                nodes.append(len(self.objects))
                self.objects.append(row)
            numbers.append(nodes[position])
            placed[key] += 1
        if keep:
            self.taken.update(placed)
        return np.array(numbers, np.float64).reshape(-1, 1)


class GeodesicEngine(NeighborEngine):
    def __init__(self, score: str, k: int, metric: Geodesic) -> None:
        super().__init__(score, k, metric.base)
        self._geodesic, self._pool = metric, _Pool(np.empty((0, 0)))

    def retain(self, keep: Flags) -> None:
        self._core = None  # the graph may lose nodes

    def _prepared(
        self, known: Examples, objects: Floats, *, keep: bool
    ) -> tuple[_core.Classifier, Floats]:
        core, pool, objects = self._core, self._pool, objects + 0.0
        current = core is not None and core.examples == len(known) == pool.taken.total()
        if core is not None and current and pool.has_room(objects):
            return core, pool.place(objects, keep=keep)
        pool = _Pool(known.unlabelled)
        known_nodes = pool.place(known.objects, keep=True)
        lasting = keep or pool.has_room(objects)
        nodes = pool.place(objects, keep=keep)
        core = _core.Classifier.on_graph(
            self._score, self._k, self._graph(pool), self._geodesic.weighted
        )
        caught_up(core, known, lambda _: known_nodes)
        if lasting:
            self._core, self._pool = core, pool
        return core, nodes

    def _graph(self, pool: _Pool) -> _core.Graph:
        metric, objects = self._geodesic, np.array(pool.objects)
        try:
            linked = _distances.linked(
                objects, metric.base, metric.n_neighbors, metric.radius, False
            )
        except KeyboardInterrupt:
            raise KeyboardInterrupt from None  # its count of objects is not one of examples
        parts, membership = connected_components(_distances.as_sparse(linked), directed=False)
        if parts > 1:
            warnings.warn(
                f"the neighbour graph is disconnected: it falls into {parts:,} components, the "
                f"largest with {np.bincount(membership).max():,} of {len(objects):,} objects. "
                "The p-values stay valid, but more neighbours may give smaller sets",
                stacklevel=2,
            )
        return linked
