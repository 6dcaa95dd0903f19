"""Online prediction with guarantees: combine forecasts, and predict label sets."""

import typing as _typing

from wakeful import (
    _core,
    _loading,
    bounds,
    calibration,
    graph,
    hindsight,
    losses,
    metrics,
    results,
    rules,
    schedules,
)
from wakeful._combine import combine, history
from wakeful._experts.combination import AlertError
from wakeful._experts.combiner import Combiner
from wakeful._experts.learner import Learner
from wakeful._experts.rates import RateEstimator
from wakeful._hubs.result import hub
from wakeful._loading import load

if _typing.TYPE_CHECKING:
    from wakeful._conformal.classifier import ConformalClassifier
    from wakeful._conformal.one_sided import OneSidedClassifier
    from wakeful._conformal.regressor import ConformalRegressor

__all__ = [
    "AlertError",
    "Combiner",
    "ConformalClassifier",
    "ConformalRegressor",
    "Learner",
    "OneSidedClassifier",
    "RateEstimator",
    "bounds",
    "calibration",
    "combine",
    "graph",
    "hindsight",
    "history",
    "hub",
    "load",
    "losses",
    "metrics",
    "results",
    "rules",
    "schedules",
]
__version__: str = _core.VERSION


def __getattr__(name: str) -> _typing.Any:
    # The estimators bring in scikit-learn, which takes longer to import than all the rest.
    if name in __all__:
        return _loading.model_class(name)
    raise AttributeError(f"module 'wakeful' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
