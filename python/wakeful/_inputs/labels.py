"""Hashable values as small whole numbers."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wakeful._inputs.arrays import BadValue, Indices, is_missing, library_of, unmasked
from wakeful._inputs.frames import Frame, is_frame
from wakeful._inputs.ordering import numbered, starts_of
from wakeful._progress import steps_done


@dataclass(frozen=True)
class Coded:
    """A column whose row i is `labels[codes[i]]`. The labels are distinct and in order."""

    codes: Indices
    labels: list[Any]

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Any) -> "Coded":
        return Coded(self.codes[rows], self.labels)

    def first_row(self, code: int) -> int:
        return int(np.argmax(self.codes == code))

    def complete(self, what: str, advice: str = "") -> "Coded":
        for code, label in enumerate(self.labels):
            if type(label) is not str and is_missing(label):
                raise BadValue(self.first_row(code), "", f"the {what} is missing{advice}")
        return self


def plain(label: Any) -> Any:
    """A NumPy scalar as the Python value that it equals."""
    return _to_list(np.array([label]))[0] if isinstance(label, np.generic) else label


def cell_of(label: Any) -> Any:
    """A label for one cell of a table: a tuple becomes text."""
    return " / ".join(map(str, label)) if isinstance(label, tuple) else label


def label_array(labels: list[Any]) -> NDArray[Any]:
    """An array that gives the labels back as they are."""
    if len(set(map(type, labels))) == 1 and isinstance(labels[0], int | float | str):
        array = np.array(labels)
        if array.tolist() == labels:
            return array
    return np.fromiter(labels, object, len(labels))


def _to_list(array: NDArray[Any]) -> list[Any]:
    # Finer than microseconds, NumPy would give whole numbers.
    if array.dtype.kind in "mM" and np.datetime_data(array.dtype)[0] == "ns":
        array = array.astype(f"{array.dtype.kind}8[us]")
    return array.tolist()  # type: ignore[no-any-return]


def encode(values: Any, what: str) -> Coded:
    """Codes a column. The rows of a table of several columns become tuples."""
    if isinstance(values, Coded):
        return values
    if is_frame(values):
        frame = Frame(values)
        return together([encode(frame[name], what) for name in frame.names])
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise ValueError(f"{what} must have one value for each row, not be {values!r}")
    if (column := _by_own_library(values)) is not None:
        return column
    if hasattr(values, "__array__"):
        array = unmasked(values)
        if array.ndim == 2:
            return together([encode(column, what) for column in array.T])
        if array.ndim != 1:
            raise ValueError(f"{what} must have one dimension, but the shape is {array.shape}")
        if array.dtype.kind in "biufmM":
            labels, codes = distinct(array)
            return Coded(codes, _to_list(labels))
        values = array.tolist()
    numbers: dict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(numbers.__getitem__, values), np.intp)
    except TypeError as error:
        raise ValueError(f"{what} must be hashable values: {error}") from None
    return in_order(codes, [plain(label) for label in numbers])


def _by_own_library(values: Any) -> Coded | None:
    """Columns of text, coded without making a Python string for each row."""
    library, dtype = library_of(values), str(getattr(values, "dtype", ""))
    if library == "polars" and dtype.startswith(("String", "Categorical", "Enum")):
        from wakeful._inputs.text_codes import coded

        labels, codes = coded(values.cast(str))
        return in_order(codes, labels.to_list())
    if library == "pandas" and dtype in ("str", "string") and hasattr(values, "factorize"):
        codes, labels = values.factorize(use_na_sentinel=False)
        return in_order(codes, labels.tolist())
    return None


def distinct(array: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    """`np.unique(array, return_inverse=True)`, without sorting numbers that lie close together."""
    if array.dtype.kind in "iu" and len(array):
        low, high = int(array.min()), int(array.max())
        if high - low < 2 * len(array) and high < 2**63:
            above = array.astype(np.intp, copy=False) - low
            seen = np.zeros(high - low + 1, bool)
            seen[above] = True
            return (np.flatnonzero(seen) + low).astype(array.dtype), (np.cumsum(seen) - 1)[above]
    return np.unique(array, return_inverse=True)


def in_order(codes: Indices, labels: list[Any]) -> Coded:
    order = list(range(len(labels)))
    try:
        order = sorted(order, key=labels.__getitem__)
    except TypeError:
        order = sorted(order, key=lambda code: repr(labels[code]))
    return Coded(np.argsort(order)[codes], [labels[code] for code in order])


def together(columns: list[Coded]) -> Coded:
    """One column whose labels are tuples of those of several."""
    if len(columns) == 1:
        return columns[0]
    codes = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        joint, codes = distinct(codes * len(column.labels) + column.codes)
    rows = np.empty(len(joint), np.intp)
    rows[codes] = np.arange(len(codes))
    parts = ([column.labels[code] for code in column.codes[rows]] for column in columns)
    return Coded(codes, list(zip(*parts, strict=True)))


class Registry(dict[Hashable, int]):
    """Numbers labels in order of first sight, as the core expects of tasks and series."""

    @classmethod
    def of(cls, labels: Iterable[Hashable]) -> "Registry":
        return cls(zip(labels, count()))

    def peek(self, label: Hashable, what: str) -> int:
        """The label's number, or the next free one."""
        if not isinstance(label, Hashable) or (label is not None and is_missing(label)):
            raise ValueError(f"a {what} must be a hashable value other than NaN, not {label!r}")
        return self.get(plain(label), len(self))

    def register(self, column: Coded | None, rows: int, what: str) -> NDArray[np.uint32] | None:
        """Each row's number, or None if all are 0. Without a column, all have the label None."""
        if column is None:
            number = self.setdefault(None, len(self)) if rows else 0
            return np.full(rows, number, np.uint32) if number else None
        starts, numbers = starts_of(column.codes), np.zeros(len(column.labels), np.uint32)
        firsts = starts[numbered([column.codes[starts]])[0]]
        codes = column.codes[firsts]
        labels = [column.labels[code] for code in codes.tolist()]
        for first, label in zip(firsts.tolist(), labels, strict=True):
            if not isinstance(label, str | int) and any(
                part is not None and is_missing(part)
                for part in (label if isinstance(label, tuple) else (label,))
            ):
                raise BadValue(first, "", f"the {what} is missing")
        numbers[codes] = [self.setdefault(label, len(self)) for label in labels]
        return numbers[column.codes]

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        """Bad input takes back the new labels. A stop does not, since rows were learned."""
        size = len(self)
        try:
            yield
        except Exception as error:
            while len(self) > size and steps_done(error) is None:
                self.popitem()
            raise


def name_key(name: object) -> str:
    """Equal for names that differ only in case and spacing."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def label_text(label: Any) -> Any:
    """Equal for a label that is text in one table and a number in another."""
    if type(label) is str:
        return label
    if isinstance(label, tuple):
        return tuple(map(label_text, label))
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return str(label) if type(label) in (int, float) else label
