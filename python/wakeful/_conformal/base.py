"""What every conformal model shares as a scikit-learn estimator."""

import warnings
from collections.abc import Hashable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning, NotFittedError

from wakeful._inputs.alignment import index_of, require_aligned
from wakeful._inputs.arrays import Flags, first, unmasked
from wakeful._saving.model import Model


class Estimator(Model, BaseEstimator):  # type: ignore[misc]
    # The attribute that holds what has been learned: None, or something with `width` and `names`.
    _state_name: ClassVar[str]

    def partial_fit(self, X: Any, y: Any) -> Self:
        raise NotImplementedError

    def learn_one(self, x: Any, y: Hashable) -> Self:
        """Add one example. `x` is a sequence, or a mapping by column name."""
        if hasattr(x, "items"):
            x = {name: [value] for name, value in x.items()}
        elif np.ndim(x) != 1:
            raise ValueError(f"x must be one object, but its shape is {np.shape(x)}")
        return self.partial_fit(x if isinstance(x, Mapping) else [x], [y])

    @property
    def n_features_in_(self) -> int:
        return int(self._learned().width)

    @property
    def feature_names_in_(self) -> Any:
        names = self._learned().names
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError("the objects had no column names")
        return np.array(names, object)

    def __sklearn_is_fitted__(self) -> bool:
        return getattr(self, self._state_name) is not None

    def _learned(self, settings: object = None) -> Any:
        """What has been learned. If `settings` are given, it must have been under them."""
        if (state := getattr(self, self._state_name)) is None:
            raise NotFittedError(f"this {type(self).__name__} has no examples yet: call fit")
        if settings is not None and state.settings != settings:
            raise ValueError("the settings have changed since the first examples: call fit again")
        return state

    def __getstate__(self) -> Any:
        # scikit-learn keeps such things as set_fit_request in attributes of its own.
        saved = {self._state_name, *self.get_params(deep=False)}
        others = {name: value for name, value in vars(self).items() if name not in saved}
        sealed = super().__getstate__()
        return {"sealed": sealed, "attributes": others} if others else sealed

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict) and "attributes" in state:
            self.__dict__.update(state["attributes"])
            state = state["sealed"]
        super().__setstate__(state)


def kept_without(indices: Any, count: int) -> Flags:
    """Which of `count` examples remain. They are numbered as in a list."""
    chosen = np.atleast_1d(indices)
    if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "iu"):
        raise ValueError(f"indices must be whole numbers, not {indices!r}")
    if (bad := first((chosen < -count) | (chosen >= count))) is not None:
        raise ValueError(f"there is no example {chosen[bad]} among the {count:,}")
    keep = np.ones(count, bool)
    keep[chosen.astype(np.intp)] = False
    return keep


def require_same_order(X: Any, y: Any) -> None:
    """Refuses pandas inputs that hold the same rows in different orders. Other indexes say nothing,
    since a transformer may have numbered X afresh."""
    rows, labelled = index_of(X), index_of(y)
    if rows is None or labelled is None or rows.equals(labelled):
        return
    if set(rows) == set(labelled):
        require_aligned(X, y, names=["X", "y"])


# scikit-learn's checks look for the wording of the messages below.
def one_column(y: Any, what: str) -> Any:
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    if hasattr(y, "__array__") or (isinstance(y, list) and y and isinstance(y[0], list)):
        y = unmasked(y)
        if y.dtype.kind == "c":
            raise ValueError(f"Complex data not supported in {what}")
        if y.ndim == 2 and y.shape[1] == 1:
            message = "A column-vector y was passed when a 1d array was expected"
            warnings.warn(message, DataConversionWarning, stacklevel=5)
        elif y.ndim != 1:
            raise ValueError(f"{what} must have one dimension, but the shape is {y.shape}")
    return y


def require_columns(shape: tuple[int, ...]) -> None:
    if shape[1] == 0:
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
