"""Split conformal prediction: a new score's place among those of examples held out.

Under covariate shift each example counts with its weight, and the new object with its own
(Tibshirani, Barber, Candès and Ramdas, 2019).
"""

import warnings
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from wakeful import _checks
from wakeful._conformal.bins import read_bins, require_as_in_fit, rows_by_code
from wakeful._conformal.levels import warn_of_too_few
from wakeful._inputs import values
from wakeful._inputs.arrays import Floats, Indices
from wakeful._inputs.labels import Coded
from wakeful._saving.model import Description
from wakeful._summary import counted

Rows = Indices | slice
# A bin, and the number of a class. Either is None where it plays no part.
Category = tuple[Hashable, int | None]


@dataclass(frozen=True)
class Peers:
    """The scores of one category in order, and their weights."""

    scores: Floats
    weights: Floats

    @cached_property
    def _tails(self) -> Floats:
        """The weight of the scores from each on, and then 0."""
        return np.append(self.weights[::-1].cumsum()[::-1], 0)

    def p_values(self, scores: Floats, weights: Floats) -> Floats:
        above, total = self._tails[self.scores.searchsorted(scores)], self._tails[0] + weights
        p_values = np.ones(scores.shape)
        np.divide(above + weights, total, out=p_values, where=total > 0)
        return p_values

    def largest(self, epsilon: Fraction, weights: Floats) -> Floats:
        """For an object of each weight, the largest score whose p-value is above epsilon."""
        total = self._tails[0] + weights
        needed = total * float(epsilon.numerator) / float(epsilon.denominator) - weights
        passing = (-self._tails).searchsorted(-needed)
        return np.where(total > 0, np.r_[-np.inf, self.scores, np.inf][passing], np.inf)


_NOBODY = Peers(np.empty(0), np.empty(0))


@dataclass(frozen=True)
class Objects:
    """The bins and weights of new objects."""

    bins: Coded | None
    weights: Floats

    def by_bin(self) -> Iterator[tuple[Hashable, Rows]]:
        if self.bins is None:
            yield None, slice(None)
        else:
            for code, rows in rows_by_code(self.bins.codes):
                yield self.bins.labels[code], rows


@dataclass(frozen=True)
class HeldOut:
    """`unit` is the largest weight given, or None. In that unit equal weights count exactly 1."""

    categories: dict[Category, Peers]
    binned: bool
    unit: float | None

    @classmethod
    def of(cls, scores: Floats, classes: Indices | None, bins: Any, weights: Any) -> "HeldOut":
        if not len(scores):
            raise ValueError("there are no examples")
        masses = _read_weights(weights, len(scores))
        if (unit := float(masses.max())) < 1e-100:
            raise ValueError("the weights are all 0, or below 1e-100")
        objects, categories = Objects(read_bins(bins, len(scores)), masses / unit), {}
        for name, rows in objects.by_bin():
            members = np.arange(len(scores))[rows]
            members = members[np.argsort(scores[members], kind="stable")]
            parts = [(None, slice(None))] if classes is None else rows_by_code(classes[members])
            for number, part in parts:
                chosen = members[part]
                categories[name, number] = Peers(scores[chosen], objects.weights[chosen])
        return cls(categories, bins is not None, None if weights is None else unit)

    def peers(self, name: Hashable, number: int | None = None) -> Peers:
        return self.categories.get((name, number), _NOBODY)

    def objects(self, count: int, bins: Any, weights: Any) -> Objects:
        require_as_in_fit("bins", bins, self.binned)
        require_as_in_fit("weights", weights, self.unit is not None)
        return Objects(read_bins(bins, count), _read_weights(weights, count) / (self.unit or 1))

    def warn_if_too_few(
        self, objects: Objects, epsilon: Fraction, purpose: str, classes: list[Any] | None = None
    ) -> None:
        """Of objects whose p-values cannot fall to epsilon. `classes` are given if they count."""
        short, fewest = np.zeros(len(objects.weights), bool), []
        for name, rows in objects.by_bin():
            for number in [None] if classes is None else range(len(classes)):
                peers = self.peers(name, number)
                if (endless := peers.largest(epsilon, objects.weights[rows]) == np.inf).any():
                    short[rows] |= endless
                    where = (
                        f" of class {classes[number]!r}" if classes and number is not None else ""
                    )
                    fewest.append((len(peers.scores), where + f" in bin {name!r}" * self.binned))
        if fewest and self.unit is None:
            warn_of_too_few(epsilon, *min(fewest), stacklevel=4, purpose=purpose)
        elif fewest and epsilon:
            warnings.warn(
                f"at this level there are too few examples {purpose}: for "
                f"{counted(int(short.sum()), 'object')}, the object's own weight is more than "
                f"{float(epsilon):g} of the total{min(fewest)[1]}",
                stacklevel=3,
            )

    def described(self) -> tuple[Description, bytes]:
        sizes = {category: len(peers.scores) for category, peers in self.categories.items()}
        table = np.hstack([[peers.scores, peers.weights] for peers in self.categories.values()])
        description = {"sizes": sizes, "binned": self.binned, "unit": self.unit}
        return description, table.astype("<f8").tobytes()

    @classmethod
    def restored(cls, description: Description, state: bytes) -> "HeldOut":
        table = np.frombuffer(state, "<f8").astype(np.float64).reshape(2, -1)
        sizes = [_checks.count("a size", size) for size in description["sizes"].values()]
        parts = [Peers(*part) for part in np.split(table, np.cumsum(sizes)[:-1], axis=1)]
        if (unit := description["unit"]) is not None:
            unit = _checks.number("the unit", unit, lambda u: 1e-100 <= u <= 1e100, "a weight")
        if not (
            sum(sizes) == table.shape[1]
            and (abs(table[0]) <= 2e150).all()
            and ((table[1] >= 0) & (table[1] <= 1)).all()
            and all((np.diff(peers.scores) >= 0).all() for peers in parts)
        ):
            raise ValueError("its description does not fit its scores")
        categories = dict(zip(description["sizes"], parts, strict=True))
        return cls(categories, _checks.flag("binned", description["binned"]), unit)


def _read_weights(weights: Any, count: int) -> Floats:
    if weights is None:
        return np.ones(count)
    return values.within(weights, "weights", count, 0, 1e100, "from 0 to 1e100")
