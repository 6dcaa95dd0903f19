"""Calibrated probabilities from the scores of any binary classifier."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from wakeful import _core
from wakeful._inputs import values
from wakeful._inputs.alignment import require_aligned
from wakeful._inputs.arrays import Floats, as_vector
from wakeful._saving.model import Description, Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SAVED = np.dtype([("score", "<f8"), ("size", "<u4"), ("ones", "<u4")])


@dataclass(frozen=True)
class _Steps:
    """The distinct scores in order, and how many examples and labels of 1 each has."""

    scores: Floats
    sizes: NDArray[np.uint32]
    ones: NDArray[np.uint32]
    core: _core.VennAbers

    @classmethod
    def of(cls, scores: Floats, sizes: Any, ones: Any) -> "_Steps":
        counts = sizes.astype(np.uint32), ones.astype(np.uint32)
        return cls(scores, *counts, _core.VennAbers(scores, *counts))


class VennAbers(Model):
    """Probabilities of the label 1, from scores that rise with it.

    Fit it to examples that the classifier was not trained on. A new score gets two probabilities:
    its isotonic fits if its label were 0 and if it were 1. If the examples are exchangeable, the
    one for the true label is perfectly calibrated. Their gap shows how little is known.

    >>> VennAbers().fit([1, 2, 3, 4], [0, 0, 1, 1]).predict_bounds([3.5]).round(2)
    array([[0.5, 1. ]])
    """

    _kind = "VennAbers"
    _steps: _Steps | None = None

    def fit(self, scores: Any, labels: Any) -> Self:
        """Start afresh from these scores, with labels 0 and 1, or False and True."""
        require_aligned(scores, labels, names=["scores", "labels"])
        scores = values.not_missing(scores, "scores")
        ones = as_vector(labels, "labels", len(scores), "scores")
        values.require((ones == 0) | (ones == 1), ones, "labels", "0 or 1")
        if not len(scores):
            raise ValueError("there are no scores")
        distinct, sizes = np.unique(scores, return_counts=True)
        ones_so_far = np.sort(scores[ones == 1]).searchsorted(distinct, "right")
        self._steps = _Steps.of(distinct, sizes, np.diff(ones_so_far, prepend=0))
        return self

    def predict_bounds(self, scores: Any) -> Floats:
        """The lower and upper probability of the label 1, of shape (scores, 2)."""
        return self._fitted().core.bounds(values.not_missing(scores, "scores")).reshape(-1, 2)

    def predict_proba(self, scores: Any) -> Floats:
        """The probabilities of 0 and of 1, of shape (scores, 2). That of 1 is p1 / (1 - p0 + p1),
        whose regret under the log loss is least."""
        lower, upper = self.predict_bounds(scores).T
        return np.column_stack([1 - lower, upper]) / (1 - lower + upper)[:, None]  # type: ignore[no-any-return]

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the probability of 1 and its bounds against the score."""
        from wakeful._plots import calibration

        scores = self._fitted().scores
        bounds, merged = self.predict_bounds(scores), self.predict_proba(scores)[:, 1]
        return calibration.probabilities(scores, bounds, merged, ax)

    def _fitted(self) -> _Steps:
        if self._steps is None:
            raise ValueError("this VennAbers has no examples yet: call fit")
        return self._steps

    def _describe(self) -> tuple[Description, bytes]:
        if (steps := self._steps) is None:
            return {}, b""
        table = np.empty(len(steps.scores), _SAVED)
        table["score"], table["size"], table["ones"] = steps.scores, steps.sizes, steps.ones
        return {}, table.tobytes()

    def _restore(self, description: Description, state: bytes) -> None:
        if len(table := np.frombuffer(state, _SAVED)):
            self._steps = _Steps.of(table["score"].astype(np.float64), table["size"], table["ones"])
