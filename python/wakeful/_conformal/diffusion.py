"""Scores in the diffusion coordinates of a graph of the objects.

The p-values are valid because the tested object is treated like the examples. Either all of them
are nodes, in an order of their own, or none is: the graph is then of the rest of the pool, and
each is placed among its nearest nodes. That graph need not change for a new object.
"""

import json
import math
from dataclasses import dataclass
from itertools import compress
from typing import Literal

import numpy as np

from wakeful import _core, _distances
from wakeful._conformal.engine import RANK_PARTS
from wakeful._conformal.examples import Codes, Examples
from wakeful._conformal.neighbors import Core, caught_up
from wakeful._conformal.spectrum import diffusion_coordinates
from wakeful._inputs.arrays import Flags, Floats
from wakeful._progress import Report
from wakeful.metrics import Diffusion, Mixed

# The weight of the graph's kernel beside that of the objects.
_GRAPH_WEIGHT = 2.0
# Past so many examples the objects' kernel is slow. Their directions take its place, at a cost
# linear in the examples but quadratic in the columns.
_MOST_FOR_KERNEL, _MOST_COLUMNS = 4000, 1024
# A smaller graph says little by itself, and is quickly built again with the new objects in it.
_LEAST_NODES_TO_PLACE = 256


@dataclass(frozen=True)
class _Plan:
    """A graph of the pool, `placing` objects among its nodes or else holding them as nodes."""

    placing: bool
    # The objects that are taken out of the pool if placing, and else those added to it.
    changed: frozenset[bytes]
    classes: int
    # How the objects themselves take part in a ridge fit.
    objects_as: Literal["kernel", "directions"] | None


class _Embedding:
    """A graph's coordinates, and a core that has learned the first so many examples in them."""

    def __init__(self, plan: _Plan, pool: frozenset[bytes], metric: Diffusion) -> None:
        self.plan = plan
        self.core: Core | None = None
        self._nodes = {key: node for node, key in enumerate(sorted(pool ^ plan.changed))}
        objects = np.frombuffer(b"".join(self._nodes)).reshape(len(self._nodes), -1)
        try:
            graph = _distances.linked(objects, metric.base, metric.n_neighbors, None, False)
            self._coordinates = diffusion_coordinates(graph, metric.n_neighbors, plan.classes)
        except KeyboardInterrupt:
            raise KeyboardInterrupt from None  # its count of steps is not one of examples
        self.width: int = self._coordinates.shape[1]
        self._cosine = metric.base == "cosine"
        if plan.objects_as == "directions":
            self._centre = (_unit(objects) if self._cosine else objects).mean(axis=0)
        if plan.placing:
            base = _distances.metric_spec(metric.base)
            self._placement = _core.Placement(objects, base, metric.n_neighbors, self._coordinates)

    def points(self, objects: Floats, keys: list[bytes]) -> Floats:
        """The objects as the core takes them."""
        if self.plan.placing:
            found = self._placement.place(objects).reshape(len(objects), self.width)
        else:
            found = self._coordinates[np.fromiter(map(self._nodes.get, keys), np.intp, len(keys))]
        if self.plan.objects_as == "kernel":
            return np.hstack([objects, math.sqrt(_GRAPH_WEIGHT) * found])
        if self.plan.objects_as == "directions":
            centred = (_unit(objects) if self._cosine else objects) - self._centre
            return np.hstack([_unit(centred), found])
        return found


class DiffusionEngine:
    """`graph_only` is for saved models that make every object a node, and use no other kernel."""

    def __init__(self, score: str, k: int, metric: Diffusion, graph_only: bool) -> None:
        self._score, self._k, self._metric, self._graph_only = score, k, metric, graph_only
        self._pool: frozenset[bytes] = frozenset()
        self._labelled: list[bytes] = []
        # The last two that were used, so that objects in and outside the pool can take turns.
        self._embeddings: list[_Embedding] = []

    def rank(self, known: Examples, objects: Floats, bar: Report) -> Floats:
        self._follow(known)
        keys, categories = _keys(objects), known.categories(objects)
        placed = np.array([key not in self._pool for key in keys])
        others = len(self._pool) - len(self._pool.intersection(self._labelled))
        placed &= others >= _LEAST_NODES_TO_PLACE and not self._graph_only
        ranks, done = np.empty((len(keys), len(known.classes) * RANK_PARTS)), 0
        for placing, rows in [(False, ~placed), (True, placed)]:
            if not (chosen := list(compress(keys, rows))):
                continue
            embedding = self._embedding(known, chosen, placing, len(known))
            points = embedding.points(objects if rows.all() else objects[rows], chosen)
            own = categories[rows] if len(categories) > 1 else categories
            found = self._core(embedding, known).rank(points, own, _after(done, bar))
            ranks[rows] = found.reshape(len(chosen), -1)
            done += len(chosen)
        return ranks

    def learn(
        self, known: Examples, objects: Floats, labels: Codes, ranked: bool, bar: Report
    ) -> Floats:
        self._follow(known)
        keys, categories = _keys(objects), known.categories(objects)
        if len(known) and not ranked:
            return np.empty(0)  # the next question shows which graph is to have them
        embedding = self._embedding(known, keys, False, len(known) + len(keys))
        points = embedding.points(objects, keys)
        return self._core(embedding, known).learn(points, categories, labels, ranked, bar)

    def retain(self, keep: Flags) -> None:
        self._labelled = list(compress(self._labelled, keep))
        for embedding in self._embeddings:
            core, embedding.core = embedding.core, None
            if isinstance(core, _core.KernelRidge) and core.examples <= len(keep):
                core.retain(keep[: core.examples])
                embedding.core = core

    def _follow(self, known: Examples) -> None:
        self._pool = self._pool or frozenset(_keys(known.unlabelled))
        self._labelled += [row.tobytes() for row in known.objects[len(self._labelled) :]]
        for embedding in self._embeddings:
            if embedding.core is not None and embedding.core.examples > len(known):
                embedding.core = None  # it learned from a call that failed

    def _embedding(
        self, known: Examples, keys: list[bytes], placing: bool, examples: int
    ) -> _Embedding:
        bag = frozenset([*self._labelled, *keys])
        plan = _Plan(
            placing,
            bag & self._pool if placing else bag - self._pool,
            len(known.classes),
            self._objects_as(examples, known.unlabelled.shape[1]),
        )
        made = next((made for made in self._embeddings if made.plan == plan), None)
        others = [other for other in self._embeddings if other is not made]
        self._embeddings = [*others[-1:], made or _Embedding(plan, self._pool, self._metric)]
        return self._embeddings[-1]

    def _objects_as(self, examples: int, columns: int) -> Literal["kernel", "directions"] | None:
        if self._score != "ridge" or self._graph_only:
            return None
        if examples <= _MOST_FOR_KERNEL:
            return "kernel"
        has_directions = columns <= _MOST_COLUMNS and not isinstance(self._metric.base, Mixed)
        return "directions" if has_directions else None

    def _core(self, embedding: _Embedding, known: Examples) -> Core:
        """The embedding's core, once it has learned all of `known`."""
        core, embedding.core = embedding.core or self._new_core(embedding, known), None
        keys = self._labelled[core.examples :]
        embedding.core = caught_up(core, known, lambda objects: embedding.points(objects, keys))
        return core

    def _new_core(self, embedding: _Embedding, known: Examples) -> Core:
        width, classes = embedding.width, embedding.plan.classes
        columns, objects_as = known.unlabelled.shape[1], embedding.plan.objects_as
        if objects_as == "kernel":
            base = _distances.metric_spec(self._metric.base)
            return _core.KernelRidge(base, columns, width, classes)
        if self._score == "ridge":
            return _core.RidgeClassifier(width + (columns if objects_as else 0), classes)
        euclidean = _distances.metric_spec("euclidean")
        return _core.Classifier(json.dumps(self._score), self._k, euclidean, width)


def _keys(objects: Floats) -> list[bytes]:
    return [row.tobytes() for row in objects + 0.0]


def _unit(rows: Floats) -> Floats:
    """Scaled to length 1, unless they are 0."""
    rows = rows / abs(rows).max(axis=1, keepdims=True).clip(1e-300)
    scaled: Floats = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-300)
    return scaled


def _after(done: int, bar: Report) -> Report:
    return None if bar is None else lambda more: bar(done + more)
