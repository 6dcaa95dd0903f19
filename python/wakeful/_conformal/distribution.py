"""Conformal predictive distributions."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from wakeful import _checks, _limits
from wakeful._conformal.levels import exact, warn_of_too_few
from wakeful._inputs.arrays import Floats, Indices, as_floats
from wakeful._inputs.values import not_missing
from wakeful._summary import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Ranks = Callable[[int], NDArray[np.int64]]
_MOST_DRAWN = 8


class Jumps(Protocol):
    """For each object, the labels at which its distribution steps up: one for each example."""

    @property
    def examples(self) -> Indices:
        """How many each object is ranked among."""

    def around(self, labels: Floats) -> tuple[Floats, Floats]:
        """How many jumps are below each object's label, and how many above."""

    def at(self, rows: Indices, ranks: Ranks) -> Floats:
        """These objects' jumps of `ranks(examples)`, counted from 1 and infinite out of range.
        A rank is negated where doubt is to be settled downwards."""


class PredictiveDistribution:
    """A distribution of the label for each object, calibrated if the examples are exchangeable.

    It is a band of step functions. From n examples the band is 1 / (n + 1) high, and its value at
    the true label, drawn evenly between the bounds, is uniform.
    """

    def __init__(self, jumps: Jumps) -> None:
        self._jumps = jumps

    def __len__(self) -> int:
        return len(self._jumps.examples)

    def __repr__(self) -> str:
        return f"<PredictiveDistribution of {counted(len(self), 'object')}>"

    def cdf_bounds(self, y: Any) -> Floats:
        """The lower and upper probability of a label up to `y`, which is one number or one for
        each object. The shape is (objects, 2)."""
        labels = not_missing(np.full(len(self), y) if np.ndim(y) == 0 else y, "y", len(self))
        (below, above), total = self._jumps.around(labels), self._jumps.examples + 1
        return np.column_stack([below / total, (total - above) / total])

    def quantile(self, levels: Any, *, rounding: str = "outward") -> Floats:
        """A column for each level, or a vector for a single number.

        A level seldom falls on a step. With `rounding="down"` the label is below the quantile with
        probability at most the level, and with "up" it is at or below it with at least that.
        "outward" rounds down below 1/2 and otherwise up, so that any pair is a valid interval.
        Where there are too few examples for that, the quantile is infinite.
        """
        _checks.choice("rounding", rounding, ["outward", "down", "up"])
        given = as_floats(levels, "levels", rows=False)
        if given.ndim > 1:
            raise ValueError(f"levels must have one dimension, but the shape is {given.shape}")
        shares = [exact(_checks.probability("a level", level)) for level in given.ravel().tolist()]
        down = [rounding == "down" or (rounding == "outward" and 2 * s < 1) for s in shares]
        size, what = 8 * len(self) * len(shares), f"{len(self):,} x {len(shares):,} quantiles"
        _limits.require_memory(size, what, "ask for fewer at once")

        def ranks(examples: int) -> NDArray[np.int64]:
            places = zip((share * (examples + 1) for share in shares), down, strict=True)
            return np.array([-math.floor(p) if d else math.ceil(p) for p, d in places], np.int64)

        if len(self):
            fewest = int(self._jumps.examples.min())
            tails = [s if d else 1 - s for s, d in zip(shares, down, strict=True)]
            tail = min(filter(None, tails), default=Fraction(1))
            if tail * (fewest + 1) < 1:
                warn_of_too_few(tail, fewest)
        quantiles = self._jumps.at(np.arange(len(self)), ranks)
        return quantiles if given.ndim else quantiles[:, 0]

    def plot(self, rows: Any = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the distributions of these objects, by default the first few."""
        from wakeful._plots import calibration

        chosen = np.arange(min(len(self), _MOST_DRAWN)) if rows is None else np.atleast_1d(rows)
        if (
            chosen.ndim != 1
            or chosen.dtype.kind not in "iu"
            or not (abs(chosen + 0.5) < len(self)).all()
        ):
            raise ValueError(f"rows must be numbers of the {len(self):,} objects, not {rows!r}")
        steps = {
            row: self._jumps.at(np.array([row]), lambda n: np.arange(1, n + 1, dtype=np.int64))[0]
            for row in (chosen % max(len(self), 1)).tolist()
        }
        return calibration.distributions(steps, ax)
