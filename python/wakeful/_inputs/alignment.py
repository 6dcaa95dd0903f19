"""Inputs that carry labels are matched by them, or refused."""

import warnings
from collections.abc import Sequence
from typing import Any

from wakeful import _checks


def index_of(thing: Any) -> Any:
    """The labels of the rows of a pandas object or a `Frame`, or None."""
    index = getattr(thing, "index", None)
    return index if hasattr(index, "equals") else None


def require_aligned(*things: Any, names: Sequence[str] = ()) -> None:
    """Refuses pandas objects of one length whose rows have different labels.

    An index that only counts from 0 is no label beside one that has none of those numbers.
    """
    found = [(n, index) for n, thing in enumerate(things) if (index := index_of(thing)) is not None]
    found.sort(key=lambda pair: _only_counts(pair[1]))
    for position, index in found[1:]:
        chief, labels = found[0]
        if len(index) != len(labels) or index.equals(labels) or _same_labels(index, labels):
            continue
        if _only_counts(index) and not (labels.dtype.kind in "iuf" and labels.isin(index).any()):
            continue
        row = next(row for row, (a, b) in enumerate(zip(labels, index, strict=True)) if a != b)
        which = f"{names[chief]} and {names[position]}" if names else "two pandas inputs"
        raise ValueError(
            f"the indexes of {which} differ: row {row} is {labels[row]} in one and {index[row]} "
            "in the other. Align them with reindex, or match them by position with to_numpy"
        )


def _same_labels(index: Any, other: Any) -> bool:
    """Also in another type, unit or zone."""
    return bool(index.tolist() == other.tolist())


def _only_counts(index: Any) -> bool:
    if index.name is not None or index.dtype.kind != "i" or not len(index):
        return False
    counts = index[0] == 0 and index[-1] == len(index) - 1
    return bool(counts and index.is_monotonic_increasing and index.is_unique)


def part_labels(thing: Any, *, one_row: bool) -> list[Any] | None:
    """What the parts of a forecast are called, in a table or in `one_row` of it."""
    if hasattr(type(thing), "columns"):
        return list(thing.column_names if hasattr(type(thing), "column_names") else thing.columns)
    if one_row:
        index = index_of(thing)
        return None if index is None else list(index)
    fields = getattr(getattr(thing, "dtype", None), "fields", None)
    return [field.name for field in fields] if isinstance(fields, list) else None


def part_orders(
    things: Sequence[Any], names: Sequence[object], *, one_row: bool = False
) -> list[list[int] | None]:
    """For each thing, the positions that put its labelled parts in the order of the first's.

    None where nothing has to move.
    """
    orders: list[list[int] | None] = []
    chief: tuple[object, list[Any]] | None = None
    for thing, name in zip(things, names, strict=True):
        orders.append(None)
        labels = part_labels(thing, one_row=one_row)
        if labels is None or len(labels) < 2:
            continue
        chief = chief or (name, labels)
        wanted = chief[1]
        if labels == wanted or len(labels) != len(wanted):
            continue
        both = f"{chief[0]} has {_checks.listing(wanted)}, and {name} has {_checks.listing(labels)}"
        if set(labels) == set(wanted) and len(set(labels)) == len(labels):
            orders[-1] = [labels.index(label) for label in wanted]
        elif set(labels) & set(wanted):
            raise ValueError(f"the labels do not match: {both}")
        elif list(range(len(labels))) not in (labels, wanted):
            warnings.warn(f"no labels match, so they are taken in order: {both}", stacklevel=2)
    return orders
