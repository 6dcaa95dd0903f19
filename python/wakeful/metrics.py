"""Distances between objects, besides "euclidean", "manhattan", "cosine" and "precomputed"."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

from wakeful import _checks, _distances
from wakeful._saving.codec import savable

__all__ = ["Diffusion", "Geodesic", "Mixed"]

_NAMES = _distances.NAMES
_Columns = Mapping[Hashable, float] | Iterable[Hashable] | None


@savable
@dataclass(frozen=True, kw_only=True)
class Mixed:
    """A weighted sum of one term for each chosen column (section 2.3).

    `mismatch` is 0 for equal values of any kind and otherwise 1, `absolute` is |a - b|, and
    `log_absolute` is |ln a - ln b|. Each maps columns, by name or position, to their weights, or
    lists columns of weight 1. Other columns play no part.

    >>> Mixed(mismatch=["herd"], absolute={"score": 0.5}, log_absolute=["age"]).absolute
    {'score': 0.5}
    """

    mismatch: _Columns = None
    absolute: _Columns = None
    log_absolute: _Columns = None

    def __post_init__(self) -> None:
        for kind, given in vars(self).items():
            if isinstance(given, str | int):
                given = [given]
            if not isinstance(given, Mapping):
                given = dict.fromkeys(() if given is None else given, 1.0)
            weights = {
                column: _checks.number(
                    f"the weight of {column!r}", weight, lambda w: 0 <= w <= 1e100, "0 or positive"
                )
                for column, weight in given.items()
            }
            object.__setattr__(self, kind, weights)
        if not _distances.terms_of(self):
            raise ValueError("Mixed needs a column in mismatch, absolute or log_absolute")

    def __hash__(self) -> int:
        return hash(frozenset(_distances.terms_of(self)))


@savable
@dataclass(frozen=True)
class Geodesic:
    """The length of the shortest path in a graph of all objects, labelled or not (Algorithm 4).

    Objects are linked to their `n_neighbors` nearest under `base`, or else to all within `radius`.
    With `weighted=False` a path's length is its number of edges, as in the thesis.
    """

    n_neighbors: int | None = 5
    radius: float | None = None
    weighted: bool = True
    base: str | Mixed = "euclidean"

    def __post_init__(self) -> None:
        _distances.linking_spec(self.n_neighbors, self.radius)
        _checks.flag("weighted", self.weighted)
        if not isinstance(self.base, Mixed):
            _checks.choice("base", self.base, _NAMES)


@savable
@dataclass(frozen=True)
class Diffusion:
    """Objects are alike if heat flows quickly between them in a graph of all objects.

    Objects, labelled or not, are linked to their `n_neighbors` nearest under `base`. Many paths
    count and not only the shortest, so that one stray link between two classes matters little. It
    is meant for the score "ridge", which adds the graph's kernel to that of the objects themselves.
    The time for which heat flows is set by the number of classes.
    """

    n_neighbors: int = 10
    base: str | Mixed = "euclidean"

    def __post_init__(self) -> None:
        _checks.count("n_neighbors", self.n_neighbors)
        if not isinstance(self.base, Mixed):
            _checks.choice("base", self.base, _NAMES)
