"""Label sets with a chosen error rate."""

from typing import Any

from wakeful import _checks
from wakeful._conformal.estimator import ConformalEstimator
from wakeful._conformal.online import Confidence, OnlineRecord, online_record
from wakeful._conformal.settings import Settings
from wakeful._inputs.arrays import Flags, Floats


class ConformalClassifier(ConformalEstimator):
    """Full conformal classification (Algorithms 1 and 2).

    If the examples are exchangeable, a set at level epsilon misses the true label with
    probability at most epsilon.

    Parameters
    ----------
    nonconformity : how strange an example is among the others.
        "ratio" is the mean distance to the nearest of its own label over that to the nearest of
        other labels. "count" is how many of its nearest have another label. "ridge" is how far a
        kernel ridge fit to all the others prefers another label; it usually gives the smallest
        sets, and with no graph takes up to 10,000 examples. With an estimator it is the loss of a
        fit to all the others, which takes n + 1 fits for each object and label.
        A function takes `(X, y)`, and the unlabelled objects if there are any, and returns a
        score for each row.
    n_neighbors : how many count as nearest.
    metric : "euclidean", "manhattan", "cosine", "precomputed", or one from `wakeful.metrics`.
    mondrian : True holds the error rate for each label. A function of an object's values and a
        label holds it for each category that the function returns.
    smoothed : break ties at random, which makes the error rate exactly epsilon.
    random_state : the seed for `smoothed`.

    >>> clf = ConformalClassifier().fit([[0], [1], [2], [10], [11]], list("aaabb"))
    >>> clf.predict_p([[1.5]]).round(2)
    array([[0.83, 0.17]])
    """

    _kind = "ConformalClassifier"

    def __init__(
        self,
        nonconformity: Any = "ratio",
        n_neighbors: int = 1,
        metric: Any = "euclidean",
        mondrian: Any = False,
        smoothed: bool = False,
        random_state: Any = None,
    ) -> None:
        self.nonconformity = nonconformity
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.mondrian = mondrian
        self.smoothed = smoothed
        self.random_state = random_state

    def _settings(self) -> Settings:
        return self._checked(
            self.nonconformity, self.n_neighbors, self.metric, self.mondrian, self.smoothed
        )

    def predict_p(self, X: Any, *, progress: bool = False) -> Floats:
        """The p-value of each object and label, with columns in the order of `classes_`."""
        return self._p_values(X, progress)

    def predict_set(self, X: Any, epsilon: float = 0.05, *, progress: bool = False) -> Flags:
        """Whether each label is in each object's set: p > epsilon."""
        epsilon = _checks.probability("epsilon", epsilon)
        p_values = self._p_values(X, progress)
        self._warn_if_too_few(epsilon)
        return p_values > epsilon

    def predict_confidence(self, X: Any, *, progress: bool = False) -> Confidence:
        """The confidence, 1 less the second largest p-value, and the credibility, the largest."""
        return Confidence.of(self._p_values(X, progress))

    def run(
        self, X: Any, y: Any, classes: Any = None, unlabelled: Any = None, *, progress: bool = False
    ) -> OnlineRecord:
        """Predict and then learn each example in turn, going on from the present state."""
        with self._lock:
            (p_values, smoothed, likeliest), labels = self._learn(
                X, y, classes, unlabelled, ranked=True, progress=progress
            )
            return online_record(p_values, self.classes_, labels, smoothed, likeliest)
