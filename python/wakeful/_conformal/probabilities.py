"""Split conformal classification, from the probabilities of any model."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from wakeful import _checks
from wakeful._conformal import class_columns
from wakeful._conformal.levels import exact
from wakeful._conformal.split import HeldOut, Objects
from wakeful._inputs.alignment import require_aligned
from wakeful._inputs.arrays import Flags, Floats, require_length
from wakeful._inputs.labels import encode, label_array
from wakeful._saving.model import Description, Model


def _mass_of_likelier(table: Floats) -> Floats:
    """For each cell, the sum of the larger ones in its row."""
    order = np.argsort(-table, axis=1)
    ordered, masses = np.take_along_axis(table, order, axis=1), np.zeros(table.shape)
    # Tied labels all take the mass before the first of them.
    masses[:, 1:] = ordered.cumsum(axis=1)[:, :-1] * (ordered[:, 1:] < ordered[:, :-1])
    np.put_along_axis(ordered, order, np.maximum.accumulate(masses, axis=1), axis=1)
    return ordered


_SCORES: dict[str, Callable[[Floats], Floats]] = {"lac": np.negative, "aps": _mass_of_likelier}


@dataclass(frozen=True)
class _Fit:
    held_out: HeldOut
    classes: list[Hashable]
    names: class_columns.Names


class Probabilities(Model):
    """Label sets around any classifier's probabilities.

    Fit it to examples that the classifier was not trained on. If those and the new ones are
    exchangeable, a set misses the true label with probability at most epsilon.

    Parameters
    ----------
    score : "lac" judges a label by its own probability, which gives the smallest sets. "aps" judges
        it by the total of the likelier labels, which gives hard objects more, and no empty set.
    mondrian : hold the error rate for each class.

    >>> cal = Probabilities().fit([[0.9, 0.1], [0.6, 0.4], [0.3, 0.7], [0.2, 0.8]], [0, 0, 1, 1])
    >>> cal.predict_p([[0.75, 0.25]])
    array([[0.6, 0.2]])
    """

    _kind = "Probabilities"
    _fit: _Fit | None = None

    def __init__(self, score: str = "lac", *, mondrian: bool = False) -> None:
        self._score = _checks.choice("score", score, _SCORES)
        self._mondrian = _checks.flag("mondrian", mondrian)

    def __repr__(self) -> str:
        return f"Probabilities(score={self._score!r}, mondrian={self._mondrian})"

    @property
    def classes_(self) -> Any:
        """The class of each column, in what it is given and in what it gives."""
        return label_array(self._fitted().classes)

    def fit(
        self, P: Any, y: Any, *, classes: Any = None, bins: Any = None, weights: Any = None
    ) -> Self:
        """Start afresh from probabilities `P`, with a column for each class, and true labels.

        `classes` are those of the columns, in order. With `bins` the error rate holds in each bin.
        `weights` are each object's density among the new ones over that among the examples.
        """
        require_aligned(P, y, bins, weights, names=["P", "y", "bins", "weights"])
        table, names = class_columns.read_probabilities(P)
        labels = encode(y, "y").complete("label")
        require_length("y", len(labels), len(table), "rows of probabilities")
        classes = class_columns.classes_of_columns(table.shape[1], names, labels, classes)
        truth = class_columns.columns_of(labels, classes)
        scores = _SCORES[self._score](table)[np.arange(len(table)), truth]
        held_out = HeldOut.of(scores, truth if self._mondrian else None, bins, weights)
        self._fit = _Fit(held_out, classes, names)
        return self

    def predict_p(self, P: Any, *, bins: Any = None, weights: Any = None) -> Floats:
        """The p-value of each object and label, with columns in the order of `classes_`."""
        return self._p_values(self._fitted(), P, bins, weights)[0]

    def predict_set(
        self, P: Any, epsilon: float = 0.05, *, bins: Any = None, weights: Any = None
    ) -> Flags:
        """Whether each label is in each object's set: p > epsilon. With fewer than 1 / epsilon - 1
        examples no label can be excluded, and there is a warning."""
        level, fit = exact(_checks.probability("epsilon", epsilon)), self._fitted()
        p_values, objects = self._p_values(fit, P, bins, weights)
        classes = fit.classes if self._mondrian else None
        fit.held_out.warn_if_too_few(objects, level, "to exclude a label", classes)
        return p_values > float(level)

    def _p_values(self, fit: _Fit, P: Any, bins: Any, weights: Any) -> tuple[Floats, Objects]:
        require_aligned(P, bins, weights, names=["P", "bins", "weights"])
        table, names = class_columns.read_probabilities(P, fit.names)
        if table.shape[1] != len(fit.classes):
            raise ValueError(
                f"the probabilities have {table.shape[1]:,} columns, and had "
                f"{len(fit.classes):,} in fit"
            )
        if fit.names is None:
            table = class_columns.in_order_of(fit.classes, table, names)
        objects = fit.held_out.objects(len(table), bins, weights)
        scores, p_values = _SCORES[self._score](table), np.empty(table.shape)
        for name, rows in objects.by_bin():
            for number in range(table.shape[1]) if self._mondrian else [None]:
                cells = rows, slice(None) if number is None else slice(number, number + 1)
                peers = fit.held_out.peers(name, number)
                p_values[cells] = peers.p_values(scores[cells], objects.weights[rows, None])
        return p_values, objects

    def _fitted(self) -> _Fit:
        if self._fit is None:
            raise ValueError("this Probabilities has no examples yet: call fit")
        return self._fit

    def _describe(self) -> tuple[Description, bytes]:
        settings = {"score": self._score, "mondrian": self._mondrian}
        if (fit := self._fit) is None:
            return {"settings": settings, "fitted": None}, b""
        fitted, state = fit.held_out.described()
        fitted |= {"classes": fit.classes, "names": fit.names}
        return {"settings": settings, "fitted": fitted}, state

    def _restore(self, description: Description, state: bytes) -> None:
        Probabilities.__init__(self, **description["settings"])
        if (fitted := description["fitted"]) is not None:
            names = None if fitted["names"] is None else list(fitted["names"])
            self._fit = _Fit(HeldOut.restored(fitted, state), list(fitted["classes"]), names)
