"""What the outcomes that are known at an issue say of each series."""

import numpy as np

from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._planning.hierarchy import Hierarchy

# As in the calibration of quantiles, errors fade over some fifty issues.
_KEPT = 0.98
# Once a node has three issues' errors, a squared error counts as at most this many usual ones.
_SETTLED, _LOUDEST = 2.5, 100
_LARGEST = 1e150
# No variance is less than this share of the typical one, so that an override can move any series.
_LEAST = 1e-6
# Nor is an aggregate's less than this share of its members' together.
_SUREST = 1e-4


class Errors:
    """A running mean of each node's squared errors, over all horizons."""

    def __init__(
        self, count: int, nodes: Indices, seen: Indices, forecasts: Floats, outcomes: Floats
    ) -> None:
        with np.errstate(over="ignore"):
            errors = np.minimum(np.abs(outcomes - forecasts), _LARGEST)
        rows = np.flatnonzero(~np.isnan(errors))
        rows = rows[np.argsort(seen[rows], kind="stable")]
        self._nodes, self._seen, self._squares = nodes[rows], seen[rows], errors[rows] ** 2
        self._means, self._weights, self._done = np.zeros(count), np.zeros(count), 0

    def at(self, issue: int) -> Floats:
        """NaN for a node with no error yet. Issues must come in order."""
        while self._done < len(self._seen) and (next_ := self._seen[self._done]) <= issue:
            rows = slice(self._done, end := int(self._seen.searchsorted(next_, "right")))
            self._learn(self._nodes[rows], self._squares[rows])
            self._done = end
        return np.where(self._weights > 0, self._means, np.nan)

    def _learn(self, nodes: Indices, squares: Floats) -> None:
        counts = np.bincount(nodes, minlength=len(self._means))
        which = np.flatnonzero(counts)
        new, old = np.bincount(nodes, squares)[which] / counts[which], self._means[which]
        settled = (self._weights[which] > _SETTLED) & (old > 0)
        new = np.where(settled, np.minimum(new, _LOUDEST * old), new)
        self._weights[which] = weights = _KEPT * self._weights[which] + 1
        self._means[which] = old + (new - old) / weights


def variances(hierarchy: Hierarchy, means: Floats) -> Floats:
    """Nodes by issues, in units of a typical bottom series. All are equal until errors are known.

    A new bottom series counts as a typical one, and a new aggregate as the sum of its members.
    """
    split, positive = hierarchy.bottoms, means > 0
    positive[split:] &= ~positive[:split].any(axis=0)
    logs = np.log(means, out=np.zeros_like(means), where=positive)
    count = positive.sum(axis=0)
    found = np.clip(means / np.exp(logs.sum(axis=0) / np.maximum(count, 1)), _LEAST, _LEAST**-3)
    found[:split] = np.nan_to_num(found[:split], nan=1.0)
    sums = hierarchy.sums(found[:split])
    found[split:] = np.where(
        np.isnan(found[split:]), sums, np.maximum(found[split:], _SUREST * sums)
    )
    return np.where(count > 0, found, 1.0)


def shown_by(series: Indices, issue: Indices, moments: Indices, flags: Flags) -> Flags:
    """For each row, whether its series has a flagged row whose moment has come by its issue."""
    since = np.full(series.max(initial=0) + 1, np.iinfo(np.intp).max)
    np.minimum.at(since, series[flags], moments[flags])
    return np.asarray(since[series] <= issue)
