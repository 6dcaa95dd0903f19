"""A table of probabilities, and the class that each of its columns stands for."""

import numbers
from collections.abc import Hashable
from typing import Any

import numpy as np

from wakeful import _checks
from wakeful._inputs.arrays import BadValue, Floats, Indices, as_matrix, first
from wakeful._inputs.frames import Frame
from wakeful._inputs.labels import Coded, Registry, encode

# Enough for half precision, or three decimals.
_SUM_SLACK = 0.005
_SIGN_SLACK = 1e-6

Names = list[Hashable] | None


def _text(label: Hashable) -> str:
    """A polars frame spells the class 1, or 1.0, as "1"."""
    return str(label).removesuffix(".0")


def read_probabilities(table: Any, names: Names = None) -> tuple[Floats, Names]:
    """The checked table and its columns' names. `names` are those that it had before."""
    if Frame.accepts(table):
        frame = Frame(table)
        if names is not None and set(frame.names) != set(names):
            found, wanted = (_checks.listing(map(repr, part)) for part in (frame.names, names))
            raise ValueError(f"the probabilities have the columns {found}, and had {wanted} in fit")
        names = names or frame.names
        table = frame.matrix(names)
    matrix = as_matrix(table, "the probabilities", "objects by classes")
    if (cell := first(~(matrix >= -_SIGN_SLACK).ravel())) is not None:
        row, column = divmod(cell, matrix.shape[1])
        place = f"column {names[column] if names and column < len(names) else column!r}"
        problem = "missing" if np.isnan(value := matrix[row, column]) else f"negative: {value:g}"
        raise BadValue(row, place, f"the probability is {problem}")
    with np.errstate(over="ignore"):
        sums = matrix.sum(axis=1)
    if (bad := first(abs(sums - 1) > _SUM_SLACK)) is not None:
        raise BadValue(bad, "", f"the probabilities must sum to 1, but they sum to {sums[bad]:g}")
    return matrix, names


def classes_of_columns(width: int, names: Names, labels: Coded, declared: Any) -> list[Hashable]:
    """Names that are classes decide; then `declared`; then whole numbers as positions; and then
    the labels in order, as in scikit-learn."""
    candidates = labels.labels
    if declared is not None:
        coded = encode(declared, "classes").complete("class")
        candidates = [coded.labels[code] for code in coded.codes]
        if not len(coded.labels) == len(coded) == width:
            raise ValueError(
                f"classes must name each of the {width:,} columns once, but it has "
                f"{len(coded):,} entries, of which {len(coded.labels):,} differ"
            )
    if names is not None and names != list(range(width)):
        by_text = {_text(label): label for label in candidates}
        shared = by_text.keys() & set(map(_text, names))
        if len(shared) == len(by_text) or (shared and declared is None):
            return [by_text.get(_text(name), name) for name in names]
    else:
        names = None
    if declared is not None:
        return candidates
    if all(isinstance(label, numbers.Real) and label in range(width) for label in candidates):
        given = {label: label for label in candidates}
        return [given.get(column, column) for column in range(width)]
    if names is None and len(candidates) == width:
        return candidates
    raise ValueError(
        f"it is not clear which of the {width:,} columns of probabilities belongs to each of the "
        f"labels {_checks.listing(map(repr, candidates))}; give the columns' classes in order, as "
        "in classes=model.classes_"
    )


def columns_of(labels: Coded, classes: list[Hashable]) -> Indices:
    columns = Registry.of(classes)
    for code, label in enumerate(labels.labels):
        if label not in columns:
            problem = f"{label!r} is not among the classes {_checks.listing(map(repr, classes))}"
            raise BadValue(labels.first_row(code), "y", problem)
    return np.array([columns[label] for label in labels.labels], np.intp)[labels.codes]


def in_order_of(classes: list[Hashable], table: Floats, names: Names) -> Floats:
    """The table with its columns in the order of `classes`, if it is named after them."""
    columns = Registry.of(map(_text, names or []))
    if columns.keys() != set(map(_text, classes)):
        return table
    return table[:, [columns[_text(label)] for label in classes]]
