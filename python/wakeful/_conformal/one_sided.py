"""Screening with a chosen rate of false alarms (section 2.3)."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from wakeful import _checks
from wakeful._conformal.estimator import ConformalEstimator
from wakeful._conformal.online import ScreeningRecord
from wakeful._conformal.settings import Settings
from wakeful._inputs.arrays import Flags, Floats
from wakeful._inputs.labels import Coded, encode


class OneSidedClassifier(ConformalEstimator):
    """Flags objects that are unlikely to have the label `protect`.

    If the examples are exchangeable, an object with that label is flagged with probability at
    most epsilon. Until that label has an example, declare it with `classes`. The other options are
    those of `ConformalClassifier`. While no example has another label, an object is strange if its
    `n_neighbors` nearest are far away, so that what is unlike the examples is flagged.

    >>> X, y = [[0], [1], [2], [3], [10]], ["well"] * 4 + ["ill"]
    >>> OneSidedClassifier(protect="well").fit(X, y).flag([[1.5], [11]], epsilon=0.2)
    array([False,  True])
    """

    _kind = "OneSidedClassifier"
    _novelty = True

    def __init__(
        self,
        protect: Hashable = None,
        nonconformity: Any = "ratio",
        n_neighbors: int = 1,
        metric: Any = "euclidean",
        smoothed: bool = False,
        random_state: Any = None,
    ) -> None:
        self.protect = protect
        self.nonconformity = nonconformity
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.smoothed = smoothed
        self.random_state = random_state

    def _settings(self) -> Settings:
        options = self.nonconformity, self.n_neighbors, self.metric, True, self.smoothed
        return self._checked(*options)

    def predict_p(self, X: Any, *, progress: bool = False) -> Floats:
        """Each object's p-value for the protected label."""
        with self._lock:
            column = self._position(self.classes_.tolist())
            return self._p_values(X, progress)[:, column].copy()

    def flag(self, X: Any, epsilon: float = 0.05, *, progress: bool = False) -> Flags:
        """Whether each object is flagged: p <= epsilon."""
        epsilon = _checks.probability("epsilon", epsilon)
        p_values = self.predict_p(X, progress=progress)
        self._warn_if_too_few(epsilon)
        return p_values <= epsilon

    def run(
        self, X: Any, y: Any, classes: Any = None, unlabelled: Any = None, *, progress: bool = False
    ) -> ScreeningRecord:
        """Predict and then learn each example in turn, going on from the present state."""
        with self._lock:
            known = [] if self._predictor is None else self.classes_.tolist()
            coming = (encode(part, "y").labels for part in (y, classes) if part is not None)
            self._position(list(dict.fromkeys(sum(coming, known))))
            (p_values, smoothed, _), labels = self._learn(
                X, y, classes, unlabelled, ranked=True, progress=progress
            )
            column = self._position(self.classes_.tolist())
        protected = np.array([label == self.protect for label in labels.labels], bool)[labels.codes]
        return ScreeningRecord(
            p_values[:, column].copy(), protected, self.protect, smoothed[protected]
        )

    def _warn_if_classes_may_be_missing(self, labels: Coded) -> None:
        """The rate of false flags does not depend on which other classes there are."""

    def _named_classes(self) -> list[Hashable]:
        return [self.protect] if self.protect == -1 else []

    def _scarcest_label(self, counts: Any) -> int:
        return self._fitted().known.classes[self.protect]

    def _position(self, classes: list[Hashable]) -> int:
        if self.protect not in classes:
            labels = _checks.listing(map(repr, classes))
            raise ValueError(f"protect must be one of the labels {labels}, not {self.protect!r}")
        return classes.index(self.protect)
