"""Screening while all examples have one label, when no score can set labels against each other."""

import numpy as np

from wakeful._conformal.engine import Engine
from wakeful._conformal.examples import Codes, Examples
from wakeful._conformal.neighbors import NeighborEngine
from wakeful._inputs.arrays import Flags, Floats, first
from wakeful._progress import Report
from wakeful.metrics import Mixed


class NoveltyEngine:
    """Scores by the distance to the nearest examples until a second label comes, and then by
    `engine`. Each label must be a category of its own: the choice is then the same whichever member
    of a category is tested."""

    def __init__(self, engine: Engine, k: int, metric: str | Mixed) -> None:
        self._engine, self._options = engine, ("distance", k, metric)
        self._by_distance = NeighborEngine(*self._options)

    def rank(self, known: Examples, objects: Floats, bar: Report) -> Floats:
        return (self._by_distance if _one_label(known) else self._engine).rank(known, objects, bar)

    def learn(
        self, known: Examples, objects: Floats, labels: Codes, ranked: bool, bar: Report
    ) -> Floats:
        if not _one_label(known):
            return self._engine.learn(known, objects, labels, ranked, bar)
        other = first(labels != (known.labels[0] if len(known) else labels[0]))
        if other is None:
            return self._by_distance.learn(known, objects, labels, ranked, bar)
        by_distance, self._by_distance = self._by_distance, NeighborEngine(*self._options)
        early = np.empty(0)
        if ranked:
            columns = len(known) + other + 1 if known.precomputed else None
            leading = np.ascontiguousarray(objects[: other + 1, :columns])
            early = by_distance.learn(known, leading, labels[: other + 1], True, bar)
        ranks = self._engine.learn(known, objects, labels, ranked, bar).reshape(-1)
        ranks[: len(early)] = early
        return ranks

    def retain(self, keep: Flags) -> None:
        self._by_distance.retain(keep)
        self._engine.retain(keep)


def _one_label(known: Examples) -> bool:
    return not known.labels or known.labels.count(known.labels[0]) == len(known)
