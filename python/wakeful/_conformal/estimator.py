"""What the two conformal classifiers share as scikit-learn estimators."""

import math
import warnings
from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from wakeful._conformal.predictor import Predictor
from wakeful._conformal.settings import Settings, seed_of
from wakeful._inputs.arrays import BadValue, Floats, first, require_length, unmasked
from wakeful._inputs.labels import Coded, encode
from wakeful._inputs.objects import read_objects
from wakeful._saving.model import Description, Model

_UNLABELLED = "pass objects without a label as unlabelled="


class ConformalEstimator(Model, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    random_state: Any
    _predictor: Predictor | None = None

    def _settings(self) -> Settings:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, unlabelled: Any = None, *, progress: bool = False) -> Self:
        """Start afresh from these examples. `unlabelled` objects shape a `Geodesic` metric."""
        self._learn(X, y, None, unlabelled, afresh=True, progress=progress)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add examples. `classes` declares labels that may have no example yet."""
        self._learn(X, y, classes, None)
        return self

    def learn_one(self, x: Any, y: Hashable) -> Self:
        """Add one example. `x` is a sequence, or a mapping by column name."""
        if hasattr(x, "items"):
            x = {name: [value] for name, value in x.items()}
        elif np.ndim(x) != 1:
            raise ValueError(f"x must be one object, but its shape is {np.shape(x)}")
        return self.partial_fit(x if isinstance(x, Mapping) else [x], [y])

    def forget(self, indices: Any) -> Self:
        """Remove examples exactly. They are numbered from 0, oldest first, as in a list."""
        with self._lock:
            predictor, chosen = self._fitted(), np.atleast_1d(indices)
            count = len(predictor.known)
            if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "iu"):
                raise ValueError(f"indices must be whole numbers, not {indices!r}")
            if (bad := first((chosen < -count) | (chosen >= count))) is not None:
                raise ValueError(f"there is no example {chosen[bad]} among the {count:,}")
            keep = np.ones(count, bool)
            keep[chosen.astype(np.intp)] = False
            predictor.retain(keep)
        return self

    def predict(self, X: Any) -> Any:
        """The label with the largest p-value."""
        with self._lock:
            p_values = self._p_values(X, False)
            return self.classes_[p_values.argmax(axis=1)]

    @property
    def classes_(self) -> Any:
        """The labels so far, in order."""
        return self._fitted(any_settings=True).classes

    @property
    def n_features_in_(self) -> int:
        return self._fitted(any_settings=True).width

    @property
    def feature_names_in_(self) -> Any:
        names = self._fitted(any_settings=True).names
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError("the objects had no column names")
        return np.array(names, object)

    def __sklearn_is_fitted__(self) -> bool:
        return self._predictor is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.metric, str) and self.metric == "precomputed"
        return tags

    def _fitted(self, *, any_settings: bool = False) -> Predictor:
        if self._predictor is None:
            raise NotFittedError(f"this {type(self).__name__} has no examples yet: call fit")
        if not any_settings and self._predictor.settings != self._settings():
            raise ValueError("the settings have changed since the first examples: call fit again")
        return self._predictor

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
        if unlabelled is not None and not settings.uses_unlabelled:
            raise ValueError("unlabelled objects are of use only with metric=Geodesic()")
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
        fitted["settings"] = list(vars(self._predictor.settings).values())
        return description | {"fitted": fitted}, state

    def _restore(self, description: Description, state: bytes) -> None:
        type(self).__init__(self, **description["settings"])
        if (fitted := description["fitted"]) is not None:
            self._predictor = Predictor.restored(
                Settings.checked(*fitted["settings"]), fitted, state
            )


# scikit-learn's checks look for the wording of the messages below.
def _read_labels(y: Any, what: str) -> Coded:
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    if hasattr(y, "__array__") or (isinstance(y, list) and y and isinstance(y[0], list)):
        y = unmasked(y)
        if y.dtype.kind == "c":
            raise ValueError(f"Complex data not supported in {what}")
        if y.ndim == 2 and y.shape[1] == 1:
            message = "A column-vector y was passed when a 1d array was expected"
            warnings.warn(message, DataConversionWarning, stacklevel=4)
        elif y.ndim != 1:
            raise ValueError(f"{what} must have one dimension, but the shape is {y.shape}")
    labels = encode(y, what).complete("label", f"; {_UNLABELLED}")
    for code, label in enumerate(labels.labels):
        if isinstance(label, float) and not label.is_integer():
            problem = f"Unknown label type: {label} is continuous, and no class"
            raise BadValue(labels.first_row(code), what, problem)
        # Semi-supervised estimators mark unlabelled objects so; but -1 and +1 are common classes.
        if label == -1 and len(labels.labels) > 2 and np.mean(labels.codes == code) > 0.5:
            warnings.warn(f"the label -1 is taken as a class; {_UNLABELLED}", stacklevel=4)
    return labels


def _require_first_examples(shape: tuple[int, ...], settings: Settings, needed: bool) -> None:
    if shape[1] == 0 and settings.metric != "precomputed":
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if shape[0] == 0 and needed:
        raise ValueError("there are no examples")
