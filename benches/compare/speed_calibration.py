"""Regression and calibration, each against the library that users have now."""

from collections.abc import Iterable
from typing import Any

import crepes
import numpy as np
import venn_abers
from online_cp import ConformalRidgeRegressor

import wakeful
from harness import Line, race
from wakeful import calibration


def regression() -> Iterable[Line]:
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 20))
    y = X @ random.normal(size=20) + random.normal(size=2000)
    # In floating point n * epsilon / 2 can fall just short of a whole number, but not for 1/8.
    start, epsilon = 50, 0.125

    def ours(studentised: bool) -> Any:
        model = wakeful.ConformalRegressor(1.0, studentised, False).fit(X[:start], y[:start])
        record = model.run(X[start:], y[start:], epsilon)
        return np.c_[record.lower, record.upper]

    def ours_by_row() -> Any:
        model, ends = wakeful.ConformalRegressor(1.0, False, False).fit(X[:start], y[:start]), []
        for row in range(start, len(y)):
            ends.append(model.predict_interval(X[row : row + 1], epsilon)[0])
            model.learn_one(X[row], y[row])
        return ends

    def theirs(studentised: bool) -> Any:
        model, ends = ConformalRidgeRegressor(a=1.0, studentised=studentised, warnings=False), []
        model.learn_initial_training_set(X[:start], y[:start])
        for row in range(start, len(y)):
            interval, reused = model.predict(X[row], epsilon, return_update=True)
            ends.append([interval.lower, interval.upper])
            model.learn_one(X[row], y[row], reused)
        return ends

    job = "Online ridge intervals, 2,000 x 20"
    yield from race(job, lambda: ours(False), {"online-cp": lambda: theirs(False)})
    yield from race(f"{job}, studentised", lambda: ours(True), {"online-cp": lambda: theirs(True)})
    yield from race(
        f"{job}, a call for each row", ours_by_row, {"online-cp": lambda: theirs(False)}
    )


def probabilities() -> Iterable[Line]:
    random = np.random.default_rng(0)
    for known, new in [(10_000, 10_000), (10_000, 100_000), (100_000, 100_000)]:
        scores, tests = random.random(known), random.random(new)
        labels = (random.random(known) < scores**2).astype(int)
        both, both_tests = np.c_[1 - scores, scores], np.c_[1 - tests, tests]

        def ours(scores: Any = scores, labels: Any = labels, tests: Any = tests) -> Any:
            return calibration.VennAbers().fit(scores, labels).predict_bounds(tests)

        def theirs(scores: Any = both, labels: Any = labels, tests: Any = both_tests) -> Any:
            model = venn_abers.VennAbers()
            model.fit(scores, labels)
            return model.predict_proba(tests)[1]

        yield from race(
            f"Venn-Abers, {known:,} scores and {new:,} queries", ours, {"venn-abers": theirs}
        )


def split() -> Iterable[Line]:
    random = np.random.default_rng(0)
    residuals, predictions = random.normal(size=100_000), random.normal(size=1_000_000)
    scales, new_scales = (random.uniform(1, 2, len(part)) for part in (residuals, predictions))
    bins, new_bins = (random.integers(10, size=len(part)) for part in (residuals, predictions))
    for name, known, new in [
        ("plain", (None, None), (None, None)),
        ("scaled", (scales, None), (new_scales, None)),
        ("scaled, 10 bins", (scales, bins), (new_scales, new_bins)),
    ]:

        def ours(known: Any = known, new: Any = new) -> Any:
            model = calibration.Residuals().fit(residuals, *known)
            return model.predict_interval(predictions, 0.125, *new)

        def theirs(known: Any = known, new: Any = new) -> Any:
            model = crepes.ConformalRegressor().fit(residuals, *known)
            return model.predict_int(predictions, *new, confidence=0.875)

        job = f"Split intervals, 100,000 residuals and 1,000,000 predictions, {name}"
        yield from race(job, ours, {"crepes": theirs})


def lines() -> Iterable[Line]:
    for part in (regression, probabilities, split):
        yield from part()
