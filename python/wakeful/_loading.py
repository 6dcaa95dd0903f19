"""Opening a saved model of any kind."""

import os
from importlib import import_module
from typing import Any

from wakeful import _polars
from wakeful._saving.contents import Contents, damage_reported, is_state, named_in_errors
from wakeful._saving.model import restored

_MODULES = {
    "Learner": "wakeful._experts.learner",
    "RateEstimator": "wakeful._experts.rates",
    "Combiner": "wakeful._experts.combiner",
    "ConformalClassifier": "wakeful._conformal.classifier",
    "OneSidedClassifier": "wakeful._conformal.one_sided",
    "ConformalRegressor": "wakeful._conformal.regressor",
    "Residuals": "wakeful._conformal.residuals",
    "Intervals": "wakeful._conformal.intervals",
    "Probabilities": "wakeful._conformal.probabilities",
    "VennAbers": "wakeful._conformal.venn_abers",
    "SimpleJumper": "wakeful._conformal.martingale",
}


def model_class(name: str) -> Any:
    return getattr(import_module(_MODULES[name]), name)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a saved model, or a state's. No code is run, and damage is a `ValueError`."""
    if is_state(path):
        _polars.require_threads()
        from wakeful._daily.state import opened

        with opened(path, writing=False) as state:
            return restored(model_class("Combiner"), Contents(*state.model().describe(), {}))
    with named_in_errors(path):
        contents = Contents.read(path)
        with damage_reported():
            return restored(model_class(contents.description["model"]), contents)
