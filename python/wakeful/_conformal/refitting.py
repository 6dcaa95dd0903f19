"""Scores that are worked out afresh for every object and label: an estimator's, or a function's."""

import math
from collections import Counter
from typing import Any

import numpy as np
from sklearn.base import clone

from wakeful._conformal.examples import Codes, Examples
from wakeful._inputs.arrays import Flags, Floats, as_vector
from wakeful._inputs.labels import label_array
from wakeful._progress import Report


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
        ranks = np.empty((len(tests), len(classes), 3))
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
        if hasattr(self._nonconformity, "fit"):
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
    column = np.unique(others).tolist().index(label)
    if hasattr(fitted, "predict_proba"):
        # Label propagation gives 0/0 to an object that nothing reaches.
        return -float(np.nan_to_num(fitted.predict_proba(held_out)[0, column]))
    if hasattr(fitted, "decision_function"):
        margin = fitted.decision_function(held_out)[0]
        return -float(margin[column] if np.ndim(margin) else margin * (2 * column - 1))
    return float(fitted.predict(held_out)[0] != label)
