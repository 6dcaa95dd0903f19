"""Objects to measure distances between, as the rows of a matrix."""

import hashlib
import numbers
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from wakeful import _checks, _core
from wakeful._distances import NAMES, metric_spec, terms_of
from wakeful._inputs.arrays import Floats, as_floats, as_vector, located
from wakeful._inputs.frames import Frame
from wakeful._inputs.labels import encode
from wakeful.metrics import Diffusion, Geodesic, Mixed


@dataclass(frozen=True)
class Objects:
    """`width` and `names` describe the input, of which a `Mixed` metric keeps some columns."""

    values: Floats
    width: int
    names: list[Hashable] | None


def checked_metric(metric: object) -> str | Mixed:
    """A metric that needs no other objects than the two that it compares."""
    if isinstance(metric, Mixed):
        return metric
    if isinstance(metric, Geodesic | Diffusion):
        kind = type(metric).__name__
        raise ValueError(f"a {kind} metric is made from this graph: give its base metric")
    return _checks.choice("metric", metric, [*NAMES, "precomputed"])


def require_width(objects: Objects, width: int, owner: str, what: str) -> None:
    if objects.width != width:
        raise ValueError(
            f"{what} has {objects.width} features, but {owner} is expecting {width} features "
            "as input"
        )


def read_objects(
    table: Any, metric: str | Mixed, names: list[Hashable] | None = None, what: str = "X"
) -> Objects:
    """Reads and checks a table. `names` are the columns that it had before, in their order."""
    if Frame.accepts(table):
        frame = Frame(table)
        if names is None or metric == "precomputed":
            names = frame.names
        elif new := [name for name in frame.names if name not in set(names)]:
            raise ValueError(
                f"{what} has columns that it did not have before: {_checks.listing(new)}"
            )
    elif isinstance(metric, Mixed):
        cells = np.asarray(table, dtype=None if hasattr(table, "dtype") else object)
        _require_table(cells, what)
        known = names if names and len(names) == cells.shape[1] else range(cells.shape[1])
        frame, names = Frame(dict(zip(known, cells.T, strict=True))), None
    else:
        values = _array(table, what)
        return _checked(Objects(values, values.shape[1], None), metric, None)

    if not isinstance(metric, Mixed):
        values = frame.matrix(names or [])
        _require_table(values, what)
        return _checked(Objects(values, values.shape[1], names), metric, names)
    ordered, terms = names or frame.names, terms_of(metric)
    columns = [_column_name(column, ordered) for column, _, _ in terms]
    values = np.empty((frame.rows, len(terms)))
    for index, (name, (_, kind, _)) in enumerate(zip(columns, terms, strict=True)):
        read = _categories if kind == "Mismatch" else as_vector
        values[:, index] = read(frame[name], f"column {name!r}")
    return _checked(Objects(values, len(ordered), names), metric, columns)


def _checked(objects: Objects, metric: str | Mixed, columns: list[Hashable] | None) -> Objects:
    with located(columns, "column"):
        _core.check_objects(objects.values, metric_spec(metric))
    return objects


def _column_name(column: Hashable, names: list[Hashable]) -> Hashable:
    by_position = isinstance(column, int) and column not in names and 0 <= column < len(names)
    return names[column] if by_position and isinstance(column, int) else column


def _array(table: Any, what: str) -> Floats:
    if hasattr(table, "tocsr"):
        raise ValueError(f"{what} is a sparse matrix, and objects must be dense: use toarray()")
    if getattr(getattr(table, "dtype", None), "kind", "") == "c":
        raise ValueError(f"Complex data not supported in {what}")
    values = as_floats(table, what)
    _require_table(values, what)
    return values


def _require_table(cells: Any, what: str) -> None:
    # scikit-learn's checks look for the words "Reshape your data".
    if cells.ndim != 2:
        raise ValueError(
            f"{what} must have a row for each object, but its shape is {cells.shape}. "
            "Reshape your data, with reshape(-1, 1) if an object is one number"
        )


def _categories(column: Any, what: str) -> Floats:
    """Whole numbers that are equal where the values are, whenever and wherever they are made."""

    def number(value: Hashable) -> int:
        if isinstance(value, numbers.Real) and float(value).is_integer():
            value = int(value)
        return int.from_bytes(hashlib.blake2b(repr(value).encode(), digest_size=8).digest()) >> 12

    coded = encode(column, what).complete(f"value of {what}")
    return np.array([number(label) for label in coded.labels], np.float64)[coded.codes]
