"""Prints the size and coverage of 90% sets on embedded texts, and how well novelty is flagged."""

import sys
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import wakeful
from harness import data_folder, print_table

EPSILON, TESTS, FOLDS = 0.1, 500, 5
NAMES = ("trec", "stackoverflow", "reviews", "banking77", "clinc")
METHODS = (
    "`Diffusion`",
    "`Diffusion`, outside the pool",
    "`ridge`",
    "`ratio`",
    "Split logistic",
    "Cross-conformal logistic",
)


def load(name: str) -> tuple[Any, Any]:
    data = np.load(data_folder() / "labels" / f"{name}.npz")
    return data["X"].astype(float), np.unique(data["y"], return_inverse=True)[1]


def logistic(X: Any, y: Any, train: Any, *parts: Any) -> list[Any]:
    """Each part's probabilities, which are 0 for classes that the model did not see."""
    model = LogisticRegression(C=10).fit(X[train], y[train])
    columns = np.eye(y.max() + 1)[model.classes_]
    return [model.predict_proba(X[part]) @ columns for part in parts]


def p_values(X: Any, y: Any, known: Any, tests: Any) -> Iterable[Any]:
    """Those of each of the methods."""
    for score, metric, pool in [
        ("ridge", "diffusion", X),
        ("ridge", "diffusion", np.delete(X, tests, axis=0)),
        ("ridge", "euclidean", None),
        ("ratio", "euclidean", None),
    ]:
        model = wakeful.ConformalClassifier(score, metric=metric)
        yield model.fit(X[known], y[known], pool, classes=np.unique(y)).predict_p(X[tests])

    train, held = np.array_split(known, 2)
    of_held, of_tests = logistic(X, y, train, held, tests)
    yield wakeful.calibration.Probabilities().fit(of_held, y[held]).predict_p(of_tests)

    counts = 1
    for held in np.array_split(known, FOLDS):
        of_held, of_tests = logistic(X, y, np.setdiff1d(known, held), held, tests)
        counts += np.sort(of_held[np.arange(len(held)), y[held]]).searchsorted(of_tests, "right")
    yield counts / (len(known) + 1)


def cells(name: str, labels: int, draws: int) -> Iterable[str]:
    """An empty set counts as one label."""
    (X, y), results = load(name), []
    for seed in range(draws):
        order = np.random.default_rng(seed).permutation(len(y))
        known, tests = order[:labels], order[-TESTS:]
        sets = np.array(list(p_values(X, y, known, tests))) > EPSILON
        sizes, hits = sets.sum(axis=2).clip(1), sets[:, np.arange(TESTS), y[tests]]
        results.append([sizes.mean(axis=1), hits.mean(axis=1)])
    return (f"{size:.2f}, {coverage:.1%}" for size, coverage in np.mean(results, axis=0).T)


def novelty(normal: int, draws: int) -> list[str]:
    X, results = load("clinc")[0], []
    strange = np.load(data_folder() / "labels" / "clinc.npz")["X_out"]
    for seed in range(draws):
        order = np.random.default_rng(seed).permutation(len(X))
        model = wakeful.OneSidedClassifier("ok").fit(X[order[:normal]], ["ok"] * normal)
        usual, other = model.predict_p(X[order[-TESTS:]]), model.predict_p(strange)
        area = roc_auc_score([1] * len(usual) + [0] * len(other), np.r_[usual, other])
        results.append([np.mean(usual <= 0.05), np.mean(other <= 0.05), area])
    false, found, area = np.mean(results, axis=0)
    return [f"{normal:,}", f"{false:.1%}", f"{found:.1%}", f"{area:.3f}"]


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The number of unique classes")
    draws = int(sys.argv[1]) if sys.argv[1:] else 20
    cases = [(name, 200) for name in NAMES] + [(name, 1000) for name in NAMES[-2:]]
    print_table(
        ["Data", "Labels", *METHODS],
        ([name, f"{labels:,}", *cells(name, labels, draws)] for name, labels in cases),
    )
    print_table(
        ["Normal examples", "Normal flagged", "Off-topic flagged", "Area under the ROC curve"],
        (novelty(normal, draws) for normal in (200, 1000, 2000)),
    )
