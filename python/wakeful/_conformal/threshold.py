"""A cut on any model's scores, certified for a precision or a recall by exact binomial tests."""

import math
import warnings
from typing import Any

import numpy as np

from wakeful import _checks
from wakeful._inputs import values
from wakeful._inputs.alignment import require_aligned
from wakeful._inputs.arrays import Flags, Floats, as_vector


def threshold(
    scores: Any,
    labels: Any,
    *,
    precision: float | None = None,
    recall: float | None = None,
    delta: float = 0.1,
) -> float:
    """A cut for which `scores >= cut` has at least this `precision`, or this `recall`, on new
    objects, with probability 1 - delta over the draw of the examples.

    Scores rise with the label 1, and come from examples that the model was not trained on. The cut
    is the lowest that can be certified for a precision, and the highest for a recall. If there is
    none it warns, and gives inf for a precision, which selects nothing, or -inf for a recall.

    >>> threshold(range(100), [0] * 50 + [1] * 50, recall=0.9)
    51.0
    """
    if (precision is None) == (recall is None):
        raise ValueError("give either precision or recall")
    delta = _checks.level("delta", delta)
    require_aligned(scores, labels, names=["scores", "labels"])
    scores = values.finite(scores, "scores")
    ones = as_vector(labels, "labels", len(scores), "scores")
    values.require((ones == 0) | (ones == 1), ones, "labels", "0 or 1")
    if recall is not None:
        return _for_recall(np.sort(scores[ones == 1]), _checks.level("recall", recall), delta)
    order = np.argsort(-scores)
    target = _checks.level("precision", precision)
    return _for_precision(scores[order], ones[order] == 1, target, delta)


def _needed(target: float, delta: float) -> int:
    """The fewest examples that, all being right, certify the target."""
    return math.ceil(math.log(delta) / math.log(target))


def _p_values(mistakes: Any, examples: Any, target: float) -> Floats:
    """The chance of so few mistakes if the rate of success were only `target`."""
    from scipy.special import bdtr

    chances: Floats = bdtr(mistakes, examples, 1 - target)
    return chances


def _for_recall(positives: Floats, target: float, delta: float) -> float:
    count = len(positives)
    if certified := np.count_nonzero(_p_values(np.arange(count), count, target) <= delta):
        return float(positives[certified - 1])
    warnings.warn(
        f"no cut can be certified: for a recall of {target:g} at delta = {delta:g}, "
        f"{_needed(target, delta):,} examples of the label 1 are needed, and there are {count:,}",
        stacklevel=3,
    )
    return -math.inf


def _for_precision(scores: Floats, ones: Flags, target: float, delta: float) -> float:
    """Tests the cuts from the highest down, and stops at a failure. Since one unlucky example near
    the top would end that, it starts again at a few places, which share delta."""
    selected = np.flatnonzero(np.diff(scores, append=-np.inf)) + 1
    p_values = _p_values(np.cumsum(~ones)[selected - 1], selected, target)
    starts = selected.searchsorted(_starts(len(scores), target, delta)).tolist()
    last, spent = None, 0
    for start, end in zip(starts, [*starts[1:], len(selected)], strict=False):
        # A run that has not failed keeps its share.
        spent += 1
        failures = np.flatnonzero(p_values[start:end] > delta * spent / len(starts))
        passed = int(failures[0]) if len(failures) else end - start
        last = start + passed - 1 if passed else last
        spent *= not len(failures)
    if last is not None:
        return float(scores[selected[last] - 1])
    needed = _needed(target, delta / max(len(starts), 1))
    warnings.warn(
        f"no cut can be certified: for a precision of {target:g} at delta = {delta:g}, "
        f"{needed:,} examples are needed above it if all have the label 1, and more if not. "
        f"Of the {min(needed, len(ones)):,} highest scores, {ones[:needed].sum():,} have it",
        stacklevel=3,
    )
    return math.inf


def _starts(examples: int, target: float, delta: float) -> list[int]:
    """Numbers of examples that double, from the fewest that a share of delta can certify."""
    count = 0
    while _needed(target, delta / (count + 1)) * 2**count <= examples:
        count += 1
    return [_needed(target, delta / count) * 2**step for step in range(count)]
