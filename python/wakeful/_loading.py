"""Opening a saved model of any kind."""

import os
from importlib import import_module
from typing import Any

from wakeful._saving.contents import Contents, damage_reported, named_in_errors
from wakeful._saving.model import restored

_MODULES = {
    "Learner": "wakeful._experts.learner",
    "RateEstimator": "wakeful._experts.rates",
    "Combiner": "wakeful._experts.combiner",
    "ConformalClassifier": "wakeful._conformal.classifier",
    "OneSidedClassifier": "wakeful._conformal.one_sided",
    "ConformalRegressor": "wakeful._conformal.regressor",
    "Residuals": "wakeful._conformal.residuals",
    "VennAbers": "wakeful._conformal.venn_abers",
    "SimpleJumper": "wakeful._conformal.martingale",
}


def model_class(name: str) -> Any:
    return getattr(import_module(_MODULES[name]), name)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `save` wrote. No code in the file is run, and damage is a `ValueError`."""
    with named_in_errors(path):
        contents = Contents.read(path)
        with damage_reported():
            return restored(model_class(contents.description["model"]), contents)
