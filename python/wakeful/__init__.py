"""Online prediction with guarantees: combine forecasts, and predict label sets."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from wakeful import _core, bounds, hindsight, losses, rules, schedules
from wakeful._experts.combine import combine
from wakeful._experts.combiner import Combiner
from wakeful._experts.learner import Learner
from wakeful._experts.rates import RateEstimator
from wakeful._loading import load

__all__ = [
    "Combiner",
    "Learner",
    "RateEstimator",
    "bounds",
    "combine",
    "hindsight",
    "load",
    "losses",
    "rules",
    "schedules",
]
__version__: str = _core.VERSION
