"""Split conformal regression, from the residuals of any model."""

import math
import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from wakeful import _checks
from wakeful._conformal.bins import read_bins, require_as_in_fit, rows_by_code
from wakeful._conformal.distribution import PredictiveDistribution, Ranks
from wakeful._conformal.levels import exact, warn_of_too_few
from wakeful._inputs import values
from wakeful._inputs.alignment import require_aligned
from wakeful._inputs.arrays import Floats, Indices
from wakeful._inputs.labels import Coded
from wakeful._saving.model import Description, Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLOCK = 16_384  # rows whose intervals stay in the cache between their two ends


@dataclass(frozen=True)
class _Calibration:
    """Each bin's residuals over their scales. Without bins, the one key is None."""

    by_bin: dict[Hashable, Floats]
    scaled: bool
    binned: bool

    @cached_property
    def residuals(self) -> dict[Hashable, Floats]:
        """In order."""
        return {name: np.sort(part) for name, part in self.by_bin.items()}

    @cached_property
    def sizes(self) -> dict[Hashable, Floats]:
        """Their absolute values, in order."""
        return {name: np.sort(abs(part)) for name, part in self.by_bin.items()}


class Residuals(Model):
    """Intervals and distributions around any model's predictions.

    Fit it to residuals, `y - prediction`, of examples that the model was not trained on. If those
    and the new ones are exchangeable, an interval misses with probability at most epsilon.

    `scales` say how hard each example is, and stretch its interval. With `bins`, each example is
    judged by the residuals of its own bin, and the error rate holds in each.

    >>> cal = Residuals().fit([-2, 1, 0.5, -1, 3, 0, 1.5, -0.5, 2])
    >>> cal.predict_interval([10, 20], epsilon=0.2)
    array([[ 8., 12.],
           [18., 22.]])
    """

    _kind = "Residuals"
    _calibration: _Calibration | None = None

    def fit(self, residuals: Any, scales: Any = None, bins: Any = None) -> Self:
        """Start afresh from these residuals."""
        require_aligned(residuals, scales, bins, names=["residuals", "scales", "bins"])
        scores = values.finite(residuals, "residuals")
        if not len(scores):
            raise ValueError("there are no residuals")
        scores = scores / (1 if scales is None else values.positive(scales, "scales", len(scores)))
        by_bin: dict[Hashable, Floats] = {None: scores}
        if (coded := read_bins(bins, len(scores))) is not None:
            by_bin = {coded.labels[code]: scores[rows] for code, rows in rows_by_code(coded.codes)}
        self._calibration = _Calibration(by_bin, scales is not None, bins is not None)
        return self

    def predict_interval(
        self, predictions: Any, epsilon: float = 0.05, scales: Any = None, bins: Any = None
    ) -> Floats:
        """Closed intervals, of shape (predictions, 2). They are infinite, with a warning, where a
        bin is new or has fewer than 1 / epsilon - 1 residuals."""
        level, calibration = exact(_checks.probability("epsilon", epsilon)), self._fitted()
        centres, stretches, coded = _read_objects(calibration, predictions, scales, bins)
        names = [None] if coded is None else coded.labels
        radii, short = np.empty(len(names)), {}
        for code, name in enumerate(names):
            sizes = calibration.sizes.get(name, ())
            rank = len(sizes) + 1 - (len(sizes) + 1) * level.numerator // level.denominator
            radii[code] = math.inf if rank > len(sizes) else sizes[rank - 1] if rank else 0
            if rank > len(sizes):
                short[name] = len(sizes)
        if short and len(centres):
            name = min(short, key=short.__getitem__)
            others = f", the fewest of {len(short):,} such bins" if len(short) > 1 else ""
            warn_of_too_few(
                level, short[name], "" if coded is None else f" in bin {name!r}{others}"
            )
        ends = np.empty((len(centres), 2))
        for start in range(0, len(centres), _BLOCK):
            rows = slice(start, start + _BLOCK)
            reach = radii[0 if coded is None else coded.codes[rows]]
            if stretches is not None:
                reach = reach * stretches[rows]
            np.subtract(centres[rows], reach, out=ends[rows, 0])
            np.add(centres[rows], reach, out=ends[rows, 1])
        return ends

    def predict_distribution(
        self, predictions: Any, scales: Any = None, bins: Any = None
    ) -> PredictiveDistribution:
        """The distribution of each outcome. In a new bin its bounds are 0 and 1, with a warning."""
        calibration = self._fitted()
        centres, stretches, coded = _read_objects(calibration, predictions, scales, bins)
        names = [None] if coded is None else coded.labels
        if unseen := [name for name in names if name not in calibration.residuals]:
            listed = _checks.listing(map(repr, unseen))
            warnings.warn(f"there are no residuals in these bins: {listed}", stacklevel=2)
        residuals = [calibration.residuals.get(name, np.empty(0)) for name in names]
        codes = np.zeros(len(centres), np.intp) if coded is None else coded.codes
        stretches = np.ones(len(centres)) if stretches is None else stretches.copy()
        return PredictiveDistribution(_Shifted(centres.copy(), stretches, codes, residuals))

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw how far an interval reaches at each level, for each of the largest bins."""
        from wakeful._plots import calibration

        fitted = self._fitted()
        return calibration.reaches(fitted.sizes, fitted.scaled, ax)

    def _fitted(self) -> _Calibration:
        if self._calibration is None:
            raise ValueError("this Residuals has no examples yet: call fit")
        return self._calibration

    def _describe(self) -> tuple[Description, bytes]:
        if (fitted := self._calibration) is None:
            return {"fitted": None}, b""
        counts = {name: len(part) for name, part in fitted.residuals.items()}
        state = np.concatenate(list(fitted.residuals.values())).astype("<f8").tobytes()
        return {"fitted": {"bins": counts, "scaled": fitted.scaled, "binned": fitted.binned}}, state

    def _restore(self, description: Description, state: bytes) -> None:
        if (fitted := description["fitted"]) is None:
            return
        scores = np.frombuffer(state, "<f8").astype(np.float64)
        counts = {name: _checks.count("a bin's size", n) for name, n in fitted["bins"].items()}
        scaled, binned = (_checks.flag(key, fitted[key]) for key in ("scaled", "binned"))
        if sum(counts.values()) != len(scores) or not np.isfinite(scores).all():
            raise ValueError("its description does not fit its residuals")
        parts = np.split(scores, np.cumsum(list(counts.values()))[:-1])
        self._calibration = _Calibration(dict(zip(counts, parts, strict=True)), scaled, binned)


def _read_objects(
    calibration: _Calibration, predictions: Any, scales: Any, bins: Any
) -> tuple[Floats, Floats | None, Coded | None]:
    require_as_in_fit("scales", scales, calibration.scaled)
    require_as_in_fit("bins", bins, calibration.binned)
    require_aligned(predictions, scales, bins, names=["predictions", "scales", "bins"])
    centres = values.finite(predictions, "predictions")
    stretches = None if scales is None else values.positive(scales, "scales", len(centres))
    return centres, stretches, read_bins(bins, len(centres))


@dataclass(frozen=True)
class _Shifted:
    """The jumps `centres[i] + stretches[i] * residuals[codes[i]]`."""

    centres: Floats
    stretches: Floats
    codes: Indices
    residuals: list[Floats]

    @property
    def examples(self) -> Indices:
        return np.array(list(map(len, self.residuals)), np.intp)[self.codes]

    def around(self, labels: Floats) -> tuple[Floats, Floats]:
        with np.errstate(over="ignore"):
            scores = (labels - self.centres) / self.stretches
        below, above = np.empty((2, len(scores)))
        for code, rows in rows_by_code(self.codes):
            residuals = self.residuals[code]
            below[rows] = residuals.searchsorted(scores[rows], "left")
            above[rows] = len(residuals) - residuals.searchsorted(scores[rows], "right")
        return below, above

    def at(self, rows: Indices, ranks: Ranks) -> Floats:
        codes = self.codes[rows]
        jumps = np.empty((len(rows), len(ranks(len(self.residuals[codes[0]]) if len(rows) else 0))))
        for code, members in rows_by_code(codes):
            residuals = self.residuals[code]
            jumps[members] = np.r_[-np.inf, residuals, np.inf][abs(ranks(len(residuals)))]
        with np.errstate(over="ignore"):
            return self.centres[rows, None] + self.stretches[rows, None] * jumps
