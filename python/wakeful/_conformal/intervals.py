"""Conformalised quantile regression, from the bands of any model."""

from typing import Any, Self

import numpy as np

from wakeful import _checks
from wakeful._conformal.levels import exact
from wakeful._conformal.split import HeldOut
from wakeful._inputs import values
from wakeful._inputs.alignment import require_aligned
from wakeful._inputs.arrays import Floats
from wakeful._saving.model import Description, Model


class Intervals(Model):
    """Widens or narrows any model's bands, so that they miss at a chosen rate.

    Fit it to examples that the model was not trained on. If those and the new ones are
    exchangeable, an interval misses with probability at most epsilon. With `bins` that holds in
    each bin. `weights` are each object's density among the new ones over that among the examples.

    >>> cal = Intervals().fit([0] * 9, [10] * 9, [1, 5, 12, 9, -1, 4, 6, 3, 8])
    >>> cal.predict_interval([20], [25], epsilon=0.2)
    array([[19., 26.]])
    """

    _kind = "Intervals"
    _held_out: HeldOut | None = None

    def fit(self, low: Any, high: Any, y: Any, *, bins: Any = None, weights: Any = None) -> Self:
        """Start afresh from these bands and their outcomes."""
        require_aligned(low, high, y, bins, weights, names=["low", "high", "y", "bins", "weights"])
        low, high = _read_bands(low, high)
        y = values.finite(y, "y", len(low))
        self._held_out = HeldOut.of(np.maximum(low - y, y - high), None, bins, weights)
        return self

    def predict_interval(
        self, low: Any, high: Any, epsilon: float = 0.05, *, bins: Any = None, weights: Any = None
    ) -> Floats:
        """Closed intervals, of shape (bands, 2). A band that would shrink to nothing becomes its
        middle. They are infinite, with a warning, from fewer than 1 / epsilon - 1 examples."""
        level = exact(_checks.probability("epsilon", epsilon))
        if (held_out := self._held_out) is None:
            raise ValueError("this Intervals has no examples yet: call fit")
        require_aligned(low, high, bins, weights, names=["low", "high", "bins", "weights"])
        low, high = _read_bands(low, high)
        objects, margins = held_out.objects(len(low), bins, weights), np.empty(len(low))
        for name, rows in objects.by_bin():
            margins[rows] = held_out.peers(name).largest(level, objects.weights[rows])
        if (margins == np.inf).any():
            held_out.warn_if_too_few(objects, level, "for a finite end")
        middle = (low + high) / 2
        return np.column_stack(
            [np.minimum(low - margins, middle), np.maximum(high + margins, middle)]
        )

    def _describe(self) -> tuple[Description, bytes]:
        fitted, state = (None, b"") if self._held_out is None else self._held_out.described()
        return {"fitted": fitted}, state

    def _restore(self, description: Description, state: bytes) -> None:
        if (fitted := description["fitted"]) is not None:
            self._held_out = HeldOut.restored(fitted, state)


def _read_bands(low: Any, high: Any) -> tuple[Floats, Floats]:
    low = values.finite(low, "low")
    return low, values.finite(high, "high", len(low))
