"""Distances, paths and the online classifier, against numpy, faiss, scikit-learn and SciPy."""

from collections.abc import Iterable
from typing import Any

import numpy as np

import wakeful
from harness import Line, data_folder, duration, extra_memory, race


def numpy_online(X: Any, y: Any, block: int = 512) -> Any:
    """The 1-NN ratio, incrementally, with one matrix product for each block of rows."""
    count, classes = len(X), y.max() + 1
    norms, same, other = (X * X).sum(axis=1), np.full(count, np.inf), np.full(count, np.inf)
    scores, p_values, labels = np.ones(count), np.ones((count, classes)), np.arange(classes)

    def ratio(near: Any, far: Any) -> Any:
        with np.errstate(invalid="ignore", divide="ignore"):
            quotient = near / far
        quotient[quotient != quotient] = 1
        return quotient

    for start in range(0, count, block):
        stop = min(start + block, count)
        squares = norms[start:stop, None] + norms[:stop] - 2 * X[start:stop] @ X[:stop].T
        for i in range(max(start, 1), stop):
            row, seen = squares[i - start, :i], y[:i]
            nearest = np.full(classes, np.inf)
            np.minimum.at(nearest, seen, row)
            best, second = np.argsort(nearest)[:2]
            rival = np.where(labels == best, nearest[second], nearest[best])
            own = ratio(nearest, rival)

            touched = np.flatnonzero(row < np.maximum(same[:i], other[:i]))
            near, far = (
                np.minimum(same[touched], row[touched]),
                np.minimum(other[touched], row[touched]),
            )
            if_same, if_other = ratio(near, other[touched]), ratio(same[touched], far)
            changed = np.where(seen[touched] == labels[:, None], if_same, if_other)
            ordered = np.sort(scores[:i])
            higher = i - np.searchsorted(ordered, own) + (changed >= own[:, None]).sum(axis=1)
            p_values[i] = (higher - (scores[touched] >= own[:, None]).sum(axis=1) + 1) / (i + 1)

            kin = seen[touched] == y[i]
            same[touched[kin]], other[touched[~kin]] = near[kin], far[~kin]
            scores[touched] = changed[y[i]]
            same[i], other[i], scores[i] = nearest[y[i]], rival[y[i]], own[y[i]]
    return p_values


def lines() -> Iterable[Line]:
    usps = np.load(data_folder() / "usps.npz")
    order = np.random.default_rng(0).permutation(len(usps["y"]))
    X, y = usps["X"][order] / usps["scale"], usps["y"][order].astype(np.intp)
    classifier = wakeful.ConformalClassifier
    yield from race(
        "USPS online, 1-NN ratio",
        lambda: classifier().run(X, y).p_values,
        {"numpy": lambda: numpy_online(X, y)},
        # The product form breaks exact ties by rounding.
        lambda ours, theirs: bool(np.mean(np.abs(ours - theirs) > 1e-9) < 1e-3),
    )

    load = f"d = np.load({str(data_folder() / 'usps.npz')!r}); X, y = d['X'] / d['scale'], d['y']"
    jobs = {"USPS online, in a new process": load} | {
        f"{rows:,} x 32 online": f"r = np.random.default_rng(0); y = r.integers(2, size={rows}); "
        f"X = r.normal(size=({rows}, 32)) + y[:, None] / 2"
        for rows in (50_000, 100_000)
    }
    for job, setup in jobs.items():
        seconds, megabytes = extra_memory(
            f"{setup}; model = wakeful.ConformalClassifier()", "model.run(X, y)"
        )
        yield Line(job, f"{duration(seconds)}, {megabytes:.0f} MB beyond its input")
