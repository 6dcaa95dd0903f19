"""Neighbour scores under a metric, kept up to date by the core."""

import json
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from wakeful import _core
from wakeful._conformal.examples import Codes, Examples
from wakeful._distances import metric_spec
from wakeful._inputs.arrays import Flags, Floats
from wakeful._progress import Report
from wakeful.metrics import Mixed

Core = _core.Classifier | _core.RidgeClassifier | _core.KernelRidge
_Core = TypeVar("_Core", bound=Core)


class NeighborEngine:
    def __init__(self, score: str, k: int, metric: str | Mixed) -> None:
        self._score, self._k, self._metric = json.dumps(score), k, metric
        self._core: _core.Classifier | None = None

    def rank(self, known: Examples, objects: Floats, bar: Report) -> Floats:
        core, points = self._prepared(known, objects, keep=False)
        return core.rank(points, known.categories(objects), bar)

    def learn(
        self, known: Examples, objects: Floats, labels: Codes, ranked: bool, bar: Report
    ) -> Floats:
        categories = known.categories(objects)
        core, points = self._prepared(known, objects, keep=True)
        return core.learn(points, categories, labels, ranked, bar)

    def retain(self, keep: Flags) -> None:
        # Taken out meanwhile, since an interrupted core is of no further use.
        core, self._core = self._core, None
        if core is not None and core.examples == len(keep):
            core.retain(keep)
            self._core = core

    def _prepared(
        self, known: Examples, objects: Floats, *, keep: bool
    ) -> tuple[_core.Classifier, Floats]:
        """A core that has learned `known`, and the objects as it takes them."""
        if self._core is None or self._core.examples != len(known):
            spec, width = metric_spec(self._metric), objects.shape[1]
            core = _core.Classifier(self._score, self._k, spec, width)
            self._core = caught_up(core, known)
        return self._core, objects


def caught_up(
    core: _Core, known: Examples, points: Callable[[Floats], Floats] = lambda objects: objects
) -> _Core:
    """Teaches a core the known examples that it lacks, as the `points` of their objects."""
    if (start := core.examples) < len(known):
        objects, labels = known.matrix(start), np.array(known.labels[start:], np.uint32)
        try:
            core.learn(points(objects), known.categories(objects), labels, False, None)
        except BaseException as error:
            if hasattr(error, "steps_done"):
                error.steps_done = 0  # none of the caller's own rows was reached
            raise
    return core
