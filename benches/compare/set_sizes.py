"""Prints the mean size and the coverage of 95% sets from few labels, with the rest unlabelled."""

import sys
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.preprocessing import scale

import wakeful
from harness import data_folder, print_table

EPSILON, LABELS = 0.05, (20, 50, 100)
METHODS = {
    "`ridge`, `Diffusion`": {"nonconformity": "ridge", "metric": "diffusion"},
    "`ridge`, no graph": {"nonconformity": "ridge"},
    "`ratio`, `Diffusion`": {"metric": "diffusion"},
    "`ratio`, `Geodesic`": {"metric": "geodesic"},
    "`ratio`, Euclidean": {},
}


def tables() -> Iterable[tuple[str, Any, Any]]:
    usps = np.load(data_folder() / "usps.npz")
    yield "USPS", usps["X"] / usps["scale"], usps["y"]
    yield "digits", *datasets.load_digits(return_X_y=True)
    for name, load in [
        ("breast cancer", datasets.load_breast_cancer),
        ("wine", datasets.load_wine),
    ]:
        X, y = load(return_X_y=True)
        yield name, scale(X), y
    yield "iris", *datasets.load_iris(return_X_y=True)


def cells(options: dict[str, str], X: Any, y: Any, seeds: int) -> Iterable[str]:
    """An empty set counts as one label. Forgetting the labels keeps a diffusion kernel."""
    model = wakeful.ConformalClassifier(**options)
    model.fit(X[:1], y[:1], X if "metric" in options else None, classes=np.unique(y))
    held = 1
    if options.get("metric") == "geodesic" and len(y) > 5000:
        seeds = max(seeds // 10, 2)  # each draw takes seconds
    for count in LABELS:
        results = []
        for seed in range(seeds):
            known, rest = np.split(np.random.default_rng(seed).permutation(len(y)), [count])
            model.forget(range(held)).partial_fit(X[known], y[known])
            sets, held = model.predict_set(X[rest], EPSILON), count
            results.append(
                [sets.sum(axis=1).clip(1).mean(), sets[np.arange(len(rest)), y[rest]].mean()]
            )
        (size, coverage), errors = np.mean(results, axis=0), np.std(results, axis=0) / seeds**0.5
        yield f"{size:.2f} ± {errors[0]:.2f}, {coverage:.1%} ± {100 * errors[1]:.1f}"


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "the neighbour graph")
    seeds = int(sys.argv[1]) if sys.argv[1:] else 100
    print_table(
        ["Data", "Method", *(f"{count} labels" for count in LABELS)],
        (
            [name, method, *cells(options, X, y, seeds)]
            for name, X, y in tables()
            for method, options in METHODS.items()
        ),
    )
