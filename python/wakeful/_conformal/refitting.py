"""Scores that are worked out afresh for every object and label: an estimator's, or a function's."""

import math
from collections import Counter
from typing import Any

import numpy as np
from sklearn.base import clone

from wakeful import _checks
from wakeful._conformal.engine import RANK_PARTS
from wakeful._conformal.examples import Codes, Examples
from wakeful._inputs.arrays import Flags, Floats, as_vector
from wakeful._inputs.labels import Registry, label_array
from wakeful._progress import Report


def is_frozen(score: Any) -> bool:
    """Whether it is a fitted model that fitting leaves alone, as a `FrozenEstimator` is."""
    return hasattr(score, "classes_") and clone(score) is score


def is_semi_supervised(score: Any) -> bool:
    return type(score).__module__.startswith("sklearn.semi_supervised")


class RefittingEngine:
    def __init__(self, nonconformity: Any) -> None:
        self._nonconformity = nonconformity

    def rank(self, known: Examples, objects: Floats, bar: Report) -> Floats:
        return self._ranks(known, objects, None, bar)

    def learn(
        self, known: Examples, objects: Floats, labels: Codes, ranked: bool, bar: Report
    ) -> Floats:
        return self._ranks(known, objects, labels, bar) if ranked else np.empty(0)

    def retain(self, keep: Flags) -> None:
        pass

    def _ranks(self, known: Examples, tests: Floats, joining: Codes | None, bar: Report) -> Floats:
        """With `joining`, their labels, the tests become examples one by one."""
        objects = np.vstack([known.matrix(), tests + 0.0])
        labels = np.array(
            [*known.labels, *(np.zeros(len(tests)) if joining is None else joining)], int
        )
        classes = label_array(list(known.classes))
        categories = np.broadcast_to(known.categories(objects), (len(objects), len(classes)))
        ranks = np.empty((len(tests), len(classes), RANK_PARTS))
        for row in range(len(tests)):
            bag = np.r_[: len(known) + (0 if joining is None else row), len(known) + row]
            try:
                for label in range(len(classes)):
                    tried = np.r_[labels[bag[:-1]], label]
                    scores = self._scores(objects[bag], classes[tried], known.unlabelled)
                    peers = scores[categories[bag, tried] == categories[bag[-1], label]]
                    ranks[row, label] = (
                        (peers > peers[-1]).sum(),
                        (peers == peers[-1]).sum(),
                        len(peers),
                        peers[-1],
                    )
            except KeyboardInterrupt as stop:
                stop.steps_done = row  # type: ignore[attr-defined]
                raise
            if bar is not None:
                bar(row + 1)
        return ranks

    def _scores(self, objects: Floats, labels: Any, unlabelled: Floats) -> Floats:
        """Examples go in an order of their own, so that no score can tell which is the test."""
        _, codes = np.unique(
            labels.astype(str) if labels.dtype == object else labels, return_inverse=True
        )
        order = np.lexsort([codes, *objects.T])
        rest = _without(unlabelled, objects)
        found: Any
        if is_frozen(self._nonconformity):
            found = _frozen_losses(self._nonconformity, objects[order], labels[order], rest)
        elif hasattr(self._nonconformity, "fit"):
            # Options such as class_weight name labels, so codes stand in only where they must.
            kinds = "if" if len(rest) else "biufU"
            usable = labels.dtype.kind in kinds and not (len(rest) and -1 in labels)
            bag = objects[order], (labels if usable else codes)[order], rest
            try:
                found = [_held_out_loss(self._nonconformity, *bag, n) for n in range(len(order))]
            except ValueError as error:
                raise ValueError(f"fitted to {len(order) - 1:,} examples: {error}") from error
        else:
            extra = [rest] if len(unlabelled) else []
            found = self._nonconformity(objects[order], labels[order], *extra)
        scores = np.empty(len(objects))
        scores[order] = as_vector(found, "the nonconformity scores", len(objects), "examples")
        if np.isnan(scores).any():
            raise ValueError("a nonconformity score is NaN, which would make the p-values invalid")
        return scores


def _without(unlabelled: Floats, objects: Floats) -> Floats:
    """The unlabelled objects, less one copy of each that is labelled or tested."""
    if not len(unlabelled):
        return unlabelled
    taken, keep = Counter(row.tobytes() for row in objects), []
    for row in unlabelled:
        taken[row.tobytes()] -= 1
        keep.append(taken[row.tobytes()] < 0)
    return unlabelled[keep]


def _held_out_loss(
    estimator: Any, objects: Floats, labels: Any, unlabelled: Floats, row: int
) -> float:
    """One example's loss under the estimator fitted to all the others (2.1.5, Algorithm 5)."""
    others, label, held_out = np.delete(labels, row), labels[row], objects[row : row + 1]
    if label not in others:
        return math.inf
    if (others == label).all():
        return -math.inf
    fitted = clone(estimator).fit(
        np.vstack([np.delete(objects, row, axis=0), unlabelled]),
        np.r_[others, np.full(len(unlabelled), -1)] if len(unlabelled) else others,
    )
    if len(unlabelled) and -1 in getattr(fitted, "classes_", ()):
        raise ValueError(
            f"{estimator!r} is not semi-supervised, so it cannot use unlabelled objects"
        )
    classes = getattr(fitted, "classes_", np.unique(others))
    return float(_losses(fitted, classes, held_out, labels[row : row + 1])[0])


def _frozen_losses(model: Any, objects: Floats, labels: Any, unlabelled: Floats) -> Floats:
    if len(unlabelled):
        raise ValueError("a frozen model is not fitted again, so it cannot use unlabelled objects")
    if set(model.classes_.tolist()).isdisjoint(labels.tolist()):
        known = _checks.listing(map(repr, model.classes_.tolist()))
        raise ValueError(f"the frozen model knows none of the labels: its classes are {known}")
    return _losses(model, model.classes_, objects, labels)


def _losses(fitted: Any, classes: Any, objects: Floats, labels: Any) -> Floats:
    """They are infinite for labels that are not among the model's `classes`."""
    if hasattr(fitted, "predict_proba"):
        # Label propagation gives 0/0 to an object that nothing reaches.
        table = -np.nan_to_num(fitted.predict_proba(objects))
    elif hasattr(fitted, "decision_function"):
        margins = fitted.decision_function(objects)
        table = -margins if margins.ndim == 2 else np.column_stack([margins, -margins])
    else:
        table = fitted.predict(objects)[:, None] != classes
    numbers = Registry.of(np.asarray(classes).tolist())
    columns = np.array([numbers.get(label, -1) for label in labels.tolist()])
    return np.where(columns < 0, math.inf, table[np.arange(len(columns)), columns])
