"""Scores in the diffusion coordinates of all the objects.

The graph's nodes are the distinct objects, unlabelled, labelled or tested, in an order of their
own. So the coordinates cannot depend on which object is tested, however they are rounded, and the
p-values are valid.
"""

import json
from dataclasses import dataclass
from itertools import chain

import numpy as np

from wakeful import _core, _distances
from wakeful._conformal.examples import Codes, Examples
from wakeful._conformal.neighbors import caught_up
from wakeful._conformal.spectrum import diffusion_coordinates
from wakeful._inputs.arrays import Flags, Floats
from wakeful._progress import Report
from wakeful.metrics import Diffusion

_Core = _core.Classifier | _core.RidgeClassifier


@dataclass(frozen=True)
class _Embedding:
    nodes: dict[bytes, int]
    classes: int
    coordinates: Floats

    def of(self, keys: list[bytes]) -> Floats:
        return self.coordinates[np.fromiter(map(self.nodes.__getitem__, keys), np.intp, len(keys))]


class DiffusionEngine:
    def __init__(self, score: str, k: int, metric: Diffusion) -> None:
        self._score, self._k, self._metric = score, k, metric
        self._core: _Core | None = None
        # That of the core, which was made for the unlabelled objects and `_placed` examples.
        self._embedding: _Embedding | None = None
        self._placed = 0
        # That of the last objects tested from outside, in case they are learned next.
        self._spare: _Embedding | None = None

    def rank(self, known: Examples, objects: Floats, bar: Report) -> Floats:
        core, points = self._prepared(known, objects, keep=False)
        return core.rank(points, known.categories(objects), bar)

    def learn(
        self, known: Examples, objects: Floats, labels: Codes, ranked: bool, bar: Report
    ) -> Floats:
        categories = known.categories(objects)
        core, points = self._prepared(known, objects, keep=True)
        self._placed = len(known) + len(objects)
        return core.learn(points, categories, labels, ranked, bar)

    def retain(self, keep: Flags) -> None:
        self._core = None

    def _prepared(self, known: Examples, objects: Floats, *, keep: bool) -> tuple[_Core, Floats]:
        """A core that has learned `known`, and the objects' coordinates."""
        core, embedding, keys = self._core, self._embedding, [r.tobytes() for r in objects + 0.0]
        if (
            core is not None
            and embedding is not None
            and core.examples == self._placed == len(known)
            and embedding.classes == len(known.classes)
            and all(key in embedding.nodes for key in keys)
        ):
            return core, embedding.of(keys)
        labelled = [row.tobytes() for row in known.objects]
        present = set(chain(labelled, (row.tobytes() for row in known.unlabelled)))
        lasting = keep or present.issuperset(keys)
        embedding = self._embedded(present.union(keys), len(known.classes))
        core = caught_up(self._new_core(embedding), known, embedding.of(labelled))
        if lasting:
            self._core, self._embedding, self._placed = core, embedding, len(known)
        self._spare = None if lasting else embedding
        return core, embedding.of(keys)

    def _new_core(self, embedding: _Embedding) -> _Core:
        width = embedding.coordinates.shape[1]
        if self._score == "ridge":
            return _core.RidgeClassifier(width, embedding.classes)
        euclidean = _distances.metric_spec("euclidean")
        return _core.Classifier(json.dumps(self._score), self._k, euclidean, width)

    def _embedded(self, keys: set[bytes], classes: int) -> _Embedding:
        for made in (self._embedding, self._spare):
            if made is not None and made.classes == classes and made.nodes.keys() == keys:
                return made
        nodes = {key: node for node, key in enumerate(sorted(keys))}
        objects, metric = np.frombuffer(b"".join(nodes)).reshape(len(nodes), -1), self._metric
        try:
            graph = _distances.linked(objects, metric.base, metric.n_neighbors, None, False)
            coordinates = diffusion_coordinates(graph, metric.n_neighbors, classes)
        except KeyboardInterrupt:
            raise KeyboardInterrupt from None  # its count of steps is not one of examples
        return _Embedding(nodes, classes, coordinates)
