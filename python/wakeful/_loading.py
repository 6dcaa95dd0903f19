"""Opening a saved model of any kind."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from wakeful._saving.model import damage_reported, unseal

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
    try:
        description, state = unseal(Path(path).read_bytes(), [])
        with damage_reported():
            cls = model_class(description["model"])
            model = cls.__new__(cls)
            model._restore(description, state)
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from error.__cause__
    return model
