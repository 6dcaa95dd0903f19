"""What the two conformal classifiers share as scikit-learn estimators."""

import math
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from wakeful import _checks
from wakeful._conformal.base import (
    Estimator,
    kept_without,
    one_column,
    require_columns,
    require_same_order,
)
from wakeful._conformal.predictor import Predictor
from wakeful._conformal.settings import Settings, seed_of
from wakeful._conformal.unlabelled import minus_one_is_a_mark
from wakeful._inputs.arrays import BadValue, Floats, require_length
from wakeful._inputs.labels import Coded, encode
from wakeful._objects import read_objects
from wakeful._saving.model import Description
from wakeful._summary import counted

_UNLABELLED = "pass objects without a label as unlabelled="
# By Good and Turing, the share of labels seen once estimates the chance of a label never seen.
_UNSEEN_SHARE = 0.01


class ConformalEstimator(ClassifierMixin, Estimator):  # type: ignore[misc]
    random_state: Any
    _state_name = "_predictor"
    _predictor: Predictor | None = None
    _novelty = False

    def _settings(self) -> Settings:
        raise NotImplementedError

    def _checked(self, *options: Any) -> Settings:
        return replace(Settings.checked(*options), novelty=self._novelty)

    def fit(
        self, X: Any, y: Any, unlabelled: Any = None, *, classes: Any = None, progress: bool = False
    ) -> Self:
        """Start afresh from these examples.

        `unlabelled` objects shape a `Diffusion` or `Geodesic` metric, and so do those with the
        label -1. `classes` declares labels that may have no example yet: a set can hold only those
        seen or declared.
        """
        self._learn(X, y, classes, unlabelled, afresh=True, progress=progress)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add examples. `classes` declares labels that may have no example yet."""
        self._learn(X, y, classes, None)
        return self

    def forget(self, indices: Any) -> Self:
        """Remove examples exactly. They are numbered from 0, oldest first, as in a list."""
        with self._lock:
            predictor = self._fitted()
            predictor.retain(kept_without(indices, len(predictor.known)))
        return self

    def predict(self, X: Any) -> Any:
        """The label with the largest p-value. Among those within one rank of it, the one under
        which the object is least strange."""
        with self._lock:
            predictor = self._fitted()
            return self.classes_[predictor.likeliest(predictor.read(X, type(self).__name__))]

    @property
    def classes_(self) -> Any:
        """The labels so far, in order."""
        return self._learned().classes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.metric, str) and self.metric == "precomputed"
        return tags

    def _fitted(self) -> Predictor:
        predictor: Predictor = self._learned(self._settings())
        return predictor

    def _p_values(self, X: Any, progress: bool) -> Floats:
        with self._lock:
            predictor = self._fitted()
            return predictor.p_values(predictor.read(X, type(self).__name__), progress)

    def _learn(
        self,
        X: Any,
        y: Any,
        classes: Any,
        unlabelled: Any,
        *,
        afresh: bool = False,
        ranked: bool = False,
        progress: bool = False,
    ) -> tuple[Any, Coded]:
        owner, settings, labels = type(self).__name__, self._settings(), _read_labels(y, "y")
        declared = [] if classes is None else _read_labels(classes, "classes").labels
        _warn_if_unlike(labels.labels, declared)
        require_same_order(X, y)
        if unlabelled is not None and not settings.uses_unlabelled:
            raise ValueError(
                "unlabelled objects are of use only with metric=Diffusion() or Geodesic()"
            )
        with self._lock:
            if afresh or self._predictor is None:
                table = read_objects(X, settings.base_metric)
                _require_first_examples(table.values.shape, settings, afresh or not declared)
                seed, columns = seed_of(self.random_state), table.values.shape[1]
                predictor = Predictor(settings, seed, table.width, table.names, columns)
                objects = predictor.fitting(table, owner, "X", joining=True)
            else:
                predictor = self._fitted()
                objects = predictor.read(X, owner, joining=True)
            require_length("y", len(labels), len(objects), "objects in X")
            pool = None if unlabelled is None else predictor.read(unlabelled, owner, "unlabelled")
            named = [*declared, *predictor.known.classes, *self._named_classes()]
            if minus_one_is_a_mark(labels.labels, named):
                marked = labels.codes == labels.labels.index(-1)
                earlier = predictor.known.unlabelled if pool is None else pool
                if settings.semi_supervised or len(earlier):
                    _refuse_in_a_run(ranked, labels)
                    pool = np.vstack([earlier, objects[marked]])
                    objects, labels = objects[~marked], _without_minus_one(labels)
                elif len(labels.labels) > 2 and marked.mean() > 0.5:
                    warnings.warn(f"the label -1 is taken as a class; {_UNLABELLED}", stacklevel=3)
            if classes is None and predictor is not self._predictor and (afresh or len(labels) > 1):
                self._warn_if_classes_may_be_missing(labels)
            try:
                p_values = predictor.learn(
                    objects, labels, declared, pool, ranked=ranked, progress=progress
                )
            except BaseException as error:
                if hasattr(error, "steps_done"):
                    self._predictor = predictor
                raise
            self._predictor = predictor
        return p_values, labels

    def _warn_if_classes_may_be_missing(self, labels: Coded) -> None:
        counts = np.bincount(labels.codes, minlength=len(labels.labels))
        rare: list[Hashable] = [labels.labels[code] for code in np.flatnonzero(counts == 1)]
        if rare and len(rare) >= _UNSEEN_SHARE * len(labels):
            warnings.warn(
                f"some classes may be missing, since among {counted(len(labels), 'label')} these "
                f"occur only once: {_checks.listing(map(repr, rare))}. No set can hold a class "
                "that is neither seen nor declared, so declare them all with classes=",
                stacklevel=4,
            )

    def _named_classes(self) -> list[Hashable]:
        """Labels that the options make classes, whatever they look like."""
        return []

    def _scarcest_label(self, counts: Any) -> int:
        """The number of the label, among those that can be excluded, with fewest examples."""
        return int(counts.argmin())

    def _warn_if_too_few(self, epsilon: float) -> None:
        predictor = self._fitted()
        known, settings = predictor.known, predictor.settings
        if settings.smoothed or epsilon == 0:
            return
        counts = np.bincount(known.labels, minlength=len(known.classes))
        label = self._scarcest_label(counts)
        have = int(counts[label]) if settings.taxonomy is True else len(known)
        if 1 / (have + 1) > epsilon:
            which = f" of label {list(known.classes)[label]!r}" if settings.taxonomy is True else ""
            warnings.warn(
                f"at epsilon = {epsilon:g}, {math.ceil(1 / epsilon) - 1:,} examples{which} are "
                f"needed to exclude a label, and there are {have:,}",
                stacklevel=3,
            )

    def _describe(self) -> tuple[Description, bytes]:
        description: Description = {"settings": self.get_params(deep=False), "fitted": None}
        if self._predictor is None:
            return description, b""
        fitted, state = self._predictor.describe()
        fitted["settings"] = self._predictor.settings.options
        return description | {"fitted": fitted}, state

    def _restore(self, description: Description, state: bytes) -> None:
        type(self).__init__(self, **description["settings"])
        if (fitted := description["fitted"]) is not None:
            self._predictor = Predictor.restored(self._checked(*fitted["settings"]), fitted, state)


# scikit-learn's checks look for the wording of the messages below.
def _read_labels(y: Any, what: str) -> Coded:
    labels = encode(one_column(y, what), what).complete("label", f"; {_UNLABELLED}")
    for code, label in enumerate(labels.labels):
        if isinstance(label, float) and not label.is_integer():
            problem = f"Unknown label type: {label} is continuous, and no class"
            raise BadValue(labels.first_row(code), what, problem)
    return labels


def _refuse_in_a_run(ranked: bool, labels: Coded) -> None:
    if ranked:
        problem = (
            f"-1 marks an object without a label, and a run needs labels; {_UNLABELLED}, or "
            "declare -1 in classes="
        )
        raise BadValue(labels.first_row(labels.labels.index(-1)), "y", problem)


def _without_minus_one(labels: Coded) -> Coded:
    mark = labels.labels.index(-1)
    codes = labels.codes[labels.codes != mark]
    return Coded(codes - (codes > mark), [label for label in labels.labels if label != -1])


def _warn_if_unlike(labels: Sequence[Hashable], declared: Sequence[Hashable]) -> None:
    """Declaring only the classes without an example is fine, but not the same ones respelled."""
    known = set(declared)
    spellings = {str(x).removesuffix(".0"): x for x in declared}
    for label in labels:
        if label not in known and (text := str(label).removesuffix(".0")) in spellings:
            warnings.warn(
                f"the label {label!r} and the declared class {spellings[text]!r} count as two "
                "classes; give y and classes= the same type",
                stacklevel=4,
            )
            return


def _require_first_examples(shape: tuple[int, ...], settings: Settings, needed: bool) -> None:
    if settings.metric != "precomputed":
        require_columns(shape)
    if shape[0] == 0 and needed:
        raise ValueError("there are no examples")
