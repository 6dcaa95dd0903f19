"""A classifier's options, checked, and the engine that they call for."""

import numbers
import os
from dataclasses import dataclass
from typing import Any

from wakeful import _checks, metrics
from wakeful._conformal.diffusion import DiffusionEngine
from wakeful._conformal.engine import Engine
from wakeful._conformal.examples import Taxonomy
from wakeful._conformal.geodesic import GeodesicEngine
from wakeful._conformal.neighbors import NeighborEngine
from wakeful._conformal.novelty import NoveltyEngine
from wakeful._conformal.refitting import RefittingEngine, is_frozen, is_semi_supervised
from wakeful._conformal.ridge import RidgeEngine
from wakeful._objects import checked_metric

_OnGraph = metrics.Geodesic | metrics.Diffusion
_ON_GRAPH = {"geodesic": metrics.Geodesic(), "diffusion": metrics.Diffusion()}


@dataclass(frozen=True)
class Settings:
    nonconformity: Any
    n_neighbors: int
    metric: str | metrics.Mixed | _OnGraph
    taxonomy: Taxonomy
    smoothed: bool
    # Whether examples of a single label are scored by their distances.
    novelty: bool = False

    @classmethod
    def checked(cls, score: Any, k: Any, metric: Any, mondrian: Any, smoothed: Any) -> "Settings":
        if isinstance(metric, str) and metric in _ON_GRAPH:
            metric = _ON_GRAPH[metric]
        elif not isinstance(metric, _OnGraph):
            checked_metric(metric)
        if isinstance(score, type) or not (callable(score) or hasattr(score, "fit")):
            if not isinstance(score, str) or score not in ("ratio", "count", "ridge"):
                raise ValueError(
                    "nonconformity must be 'ratio', 'count', 'ridge', a scikit-learn estimator or "
                    f"a function, not {score!r}"
                )
            if score == "ridge" and (
                metric == "precomputed" or isinstance(metric, metrics.Geodesic)
            ):
                raise ValueError(
                    "the score 'ridge' makes a kernel, which geodesic or precomputed distances "
                    "need not give; use the objects under another metric, or the score 'ratio'"
                )
            if score == "ridge" and k != 1:
                raise ValueError(
                    "the score 'ridge' uses all examples; n_neighbors is for 'ratio', 'count' or "
                    "Diffusion"
                )
        elif k != 1 or metric != "euclidean":
            raise ValueError(
                "n_neighbors and metric are for the scores 'ratio', 'count' and 'ridge'"
            )
        if callable(mondrian) and metric == "precomputed":
            raise ValueError("categories of objects need the objects, not precomputed distances")
        return cls(
            score,
            _checks.count("n_neighbors", k),
            metric,
            mondrian if callable(mondrian) else _checks.flag("mondrian", mondrian),
            _checks.flag("smoothed", smoothed),
        )

    @property
    def options(self) -> list[Any]:
        """What `checked` takes."""
        return [self.nonconformity, self.n_neighbors, self.metric, self.taxonomy, self.smoothed]

    @property
    def base_metric(self) -> str | metrics.Mixed:
        return self.metric.base if isinstance(self.metric, _OnGraph) else self.metric

    @property
    def uses_unlabelled(self) -> bool:
        return isinstance(self.metric, _OnGraph) or not isinstance(self.nonconformity, str)

    @property
    def semi_supervised(self) -> bool:
        return isinstance(self.metric, _OnGraph) or is_semi_supervised(self.nonconformity)

    def engine(self, graph_only: bool) -> Engine:
        score, k = self.nonconformity, self.n_neighbors
        engine: Engine
        if not isinstance(score, str):
            engine = RefittingEngine(score)
        elif isinstance(self.metric, metrics.Geodesic):
            engine = GeodesicEngine(score, k, self.metric)
        elif isinstance(self.metric, metrics.Diffusion):
            engine = DiffusionEngine(score, k, self.metric, graph_only)
        elif score == "ridge":
            engine = RidgeEngine(self.metric)
        else:
            engine = NeighborEngine(score, k, self.metric)
        # A function or a frozen model can tell what is strange without a second label.
        compares_labels = isinstance(score, str) or (hasattr(score, "fit") and not is_frozen(score))
        if self.novelty and compares_labels:
            return NoveltyEngine(engine, k, self.base_metric)
        return engine


def seed_of(random_state: Any) -> int:
    if random_state is None:
        return int.from_bytes(os.urandom(7))
    if hasattr(random_state, "bytes") and not isinstance(random_state, numbers.Integral):
        return int.from_bytes(random_state.bytes(7))
    return _checks.count("random_state", random_state, 0)
