"""Intervals and distributions for a number, with a chosen error rate."""

import warnings
from collections.abc import Callable, Hashable
from dataclasses import astuple, dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.base import RegressorMixin

from wakeful import _checks, _core, _limits, _progress
from wakeful._conformal.base import (
    Estimator,
    kept_without,
    one_column,
    require_columns,
    require_same_order,
)
from wakeful._conformal.distribution import PredictiveDistribution, Ranks
from wakeful._conformal.levels import exact, warn_of_too_few
from wakeful._conformal.regression_record import RegressionRecord, regression_record
from wakeful._inputs import values
from wakeful._inputs.arrays import Floats, Indices, require_length
from wakeful._objects import read_objects, require_width
from wakeful._saving.model import Description

_T = TypeVar("_T")


@dataclass(frozen=True)
class _Settings:
    penalty: float
    studentised: bool
    fit_intercept: bool

    @classmethod
    def checked(cls, penalty: Any, studentised: Any, fit_intercept: Any) -> "_Settings":
        return cls(
            _checks.not_negative("penalty", penalty),
            _checks.flag("studentised", studentised),
            _checks.flag("fit_intercept", fit_intercept),
        )

    def new_core(self, width: int) -> _core.Regressor:
        _limits.require_memory(32 * width**2, f"a ridge fit to {width:,} columns", "use fewer")
        return _core.Regressor(width, self.penalty, self.fit_intercept)

    def core_of(self, table: Floats) -> _core.Regressor:
        """One that has learned these rows, each an object and its label."""
        core = self.new_core(table.shape[1] - 1)
        core.learn(table[:, :-1].copy(), table[:, -1].copy(), None)
        return core


@dataclass(frozen=True)
class _Fit:
    settings: _Settings
    width: int
    names: list[Hashable] | None
    core: _core.Regressor


class ConformalRegressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """Full conformal ridge regression.

    If the examples are exchangeable, an interval at level epsilon misses the true label with
    probability at most epsilon, whether or not the relation is linear. No examples are set aside,
    and a prediction takes one pass over them.

    Parameters
    ----------
    penalty : on the squared coefficients, as `alpha` in scikit-learn's `Ridge`. It may be 0.
    studentised : divide each residual by the root of 1 less its leverage.
    fit_intercept : add an intercept, which is not penalised.

    >>> X, y = [[x] for x in range(20)], [2 * x + x % 3 for x in range(20)]
    >>> ConformalRegressor().fit(X, y).predict_interval([[10]], epsilon=0.2).round(1)
    array([[20., 22.]])
    """

    _kind = "ConformalRegressor"
    _state_name = "_fit"
    _fit: _Fit | None = None

    def __init__(
        self, penalty: float = 1.0, studentised: bool = False, fit_intercept: bool = True
    ) -> None:
        self.penalty = penalty
        self.studentised = studentised
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any, *, progress: bool = False) -> Self:
        """Start afresh from these examples."""
        self._learn(X, y, _core.Regressor.learn, progress, afresh=True)
        return self

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Add examples."""
        self._learn(X, y, _core.Regressor.learn, False)
        return self

    def run(
        self, X: Any, y: Any, epsilon: float = 0.05, *, progress: bool = False
    ) -> RegressionRecord:
        """Predict and then learn each example in turn, going on from the present state."""
        epsilon = _checks.probability("epsilon", epsilon)
        level = exact(epsilon).as_integer_ratio()

        def work(core: _core.Regressor, objects: Floats, labels: Floats, bar: Any) -> Any:
            totals = core.examples + 1 + np.arange(len(labels))
            steps = core.run(objects, labels, bool(self.studentised), level, bar).reshape(-1, 5)
            return regression_record(steps, totals, labels.copy(), epsilon)

        record: RegressionRecord = self._learn(X, y, work, progress)
        return record

    def forget(self, indices: Any) -> Self:
        """Remove examples exactly. They are numbered from 0, oldest first, as in a list."""
        with self._lock:
            fit = self._fitted()
            table = fit.core.table().reshape(-1, fit.width + 1)
            try:
                core = fit.settings.core_of(table[kept_without(indices, len(table))])
            except KeyboardInterrupt:
                raise KeyboardInterrupt from None  # none of its steps is kept
            self._fit = replace(fit, core=core)
        return self

    def predict(self, X: Any) -> Floats:
        """The ridge predictions."""
        with self._lock:
            fit = self._fitted()
            return fit.core.predict(self._read(fit, X))

    def predict_interval(self, X: Any, epsilon: float = 0.05, *, progress: bool = False) -> Floats:
        """Closed intervals, of shape (objects, 2), that leave out at most epsilon / 2 on each side.
        They are infinite, with a warning, from fewer than 2 / epsilon - 1 examples."""
        level = exact(_checks.probability("epsilon", epsilon))
        with self._lock:
            fit = self._fitted()
            objects, examples = self._read(fit, X), fit.core.examples
            with _progress.tracked(progress, len(objects), "objects", kept=False) as bar:
                ends = fit.core.intervals(
                    objects, fit.settings.studentised, level.as_integer_ratio(), bar
                ).reshape(-1, 2)
        if np.isinf(ends).any():
            if level * (examples + 1) < 2:
                warn_of_too_few(level / 2, examples)
            else:
                warnings.warn(
                    f"{np.isinf(ends).any(axis=1).sum():,} of the {len(ends):,} intervals are "
                    "unbounded, because their objects are too unlike the examples",
                    stacklevel=2,
                )
        return ends

    def predict_distribution(self, X: Any) -> PredictiveDistribution:
        """The distribution of each label, from the examples so far. Its residuals are always
        studentised, since otherwise it might not rise with the label."""
        with self._lock:
            fit = self._fitted()
            objects = self._read(fit, X).copy()
            return PredictiveDistribution(_RidgeJumps(fit.core.copy(), objects))

    @property
    def coef_(self) -> Floats:
        with self._lock:
            fit: _Fit = self._learned()
            return fit.core.coefficients()[1:]

    @property
    def intercept_(self) -> float:
        with self._lock:
            return float(self._learned().core.coefficients()[0])

    def _settings(self) -> _Settings:
        return _Settings.checked(self.penalty, self.studentised, self.fit_intercept)

    def _fitted(self) -> _Fit:
        fit: _Fit = self._learned(self._settings())
        return fit

    def _read(self, fit: _Fit, X: Any) -> Floats:
        objects = read_objects(X, "euclidean", fit.names)
        require_width(objects, fit.width, type(self).__name__, "X")
        return objects.values

    def _learn(
        self,
        X: Any,
        y: Any,
        work: Callable[[_core.Regressor, Floats, Floats, Any], _T],
        progress: bool,
        *,
        afresh: bool = False,
    ) -> _T:
        labels = values.finite(one_column(y, "y"), "y")
        require_same_order(X, y)
        with self._lock:
            if afresh or self._fit is None:
                settings, table = self._settings(), read_objects(X, "euclidean")
                require_columns((objects := table.values).shape)
                if afresh and not len(objects):
                    raise ValueError("there are no examples")
                fit = _Fit(settings, table.width, table.names, settings.new_core(table.width))
            else:
                fit = self._fitted()
                objects = self._read(fit, X)
            require_length("y", len(labels), len(objects), "objects in X")
            with _progress.tracked(progress, len(labels), "examples") as bar:
                self._fit = fit  # a stop keeps what was learned until then
                return work(fit.core, objects, labels, bar)

    def _describe(self) -> tuple[Description, bytes]:
        description: Description = {"settings": self.get_params(deep=False), "fitted": None}
        if (fit := self._fit) is None:
            return description, b""
        fitted = {"settings": list(astuple(fit.settings)), "width": fit.width, "names": fit.names}
        return description | {"fitted": fitted}, fit.core.table().astype("<f8").tobytes()

    def _restore(self, description: Description, state: bytes) -> None:
        type(self).__init__(self, **description["settings"])
        if (fitted := description["fitted"]) is not None:
            settings = _Settings.checked(*fitted["settings"])
            width, names = _checks.count("its width", fitted["width"]), fitted["names"]
            table = values.finite(np.frombuffer(state, "<f8"), "its examples")
            core = settings.core_of(table.reshape(-1, width + 1))
            self._fit = _Fit(settings, width, None if names is None else list(names), core)


class _RidgeJumps:
    """Worked out when asked for, so that no table of objects by examples is kept."""

    def __init__(self, core: _core.Regressor, objects: Floats) -> None:
        self._core, self._objects = core, objects
        self.examples: Indices = np.full(len(objects), core.examples)

    def around(self, labels: Floats) -> tuple[Floats, Floats]:
        below, above = self._core.copy().sides(self._objects, labels).reshape(-1, 2).T
        return below, above

    def at(self, rows: Indices, ranks: Ranks) -> Floats:
        wanted = ranks(self._core.examples)
        return self._core.copy().jumps(self._objects[rows], wanted).reshape(len(rows), len(wanted))
