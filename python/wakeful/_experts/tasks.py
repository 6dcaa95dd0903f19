"""Numbering series, and each series at each horizon, as the core expects."""

from array import array
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wakeful._inputs.labels import Coded, Registry, label_text
from wakeful._tables.keys import distinct

Numbers = NDArray[np.uint32]


class SeriesNumbers:
    """A series that is the text "12" in a file and the number 12 in a frame is one series."""

    def __init__(self, labels: Iterable[Hashable] = ()) -> None:
        self.registry = Registry.of(labels)
        self._by_text: dict[Hashable, Hashable] = {}
        self._indexed = 0
        self._ranks = np.zeros(0, np.uint32)

    def known_as(self, label: Hashable) -> Hashable:
        if not isinstance(label, Hashable) or label in self.registry:
            return label
        for known in islice(reversed(self.registry), max(len(self.registry) - self._indexed, 0)):
            self._by_text[label_text(known)] = known
        self._indexed = len(self.registry)
        return self._by_text.get(label_text(label), label)

    def _as_known(self, column: Coded) -> Coded:
        if not self.registry:
            return column
        present = set(column.labels)
        twins = ((label, self.known_as(label)) for label in column.labels)
        return Coded(column.codes, [label if twin in present else twin for label, twin in twins])

    def enrol(self, column: Coded | None, rows: int) -> Numbers:
        numbers = self.registry.enrol(
            None if column is None else self._as_known(column), rows, "series"
        )
        return np.zeros(rows, np.uint32) if numbers is None else numbers

    def find(self, column: Coded | None, rows: int) -> NDArray[np.int64]:
        """Each row's number, or -1 for a new series."""
        column = Coded(np.zeros(rows, np.intp), [None]) if column is None else column
        numbers = [self.registry.get(label, -1) for label in self._as_known(column).labels]
        return np.array(numbers, np.int64)[column.codes]

    def coded(self, numbers: Any) -> Coded:
        return Coded(numbers.astype(np.intp), list(self.registry))

    def ranks(self) -> Numbers:
        """An order of the series that does not depend on which came first."""
        if len(self._ranks) != len(self.registry):
            texts = [str(label_text(label)) for label in self.registry]
            self._ranks = np.argsort(sorted(range(len(texts)), key=texts.__getitem__)).astype(
                np.uint32
            )
        return self._ranks

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        try:
            with self.registry.undone_on_error():
                yield
        except Exception:
            self._by_text, self._indexed, self._ranks = {}, 0, self._ranks[:0]
            raise


class Tasks:
    """A task is one series at one horizon. Until there are horizons, it has its series' number."""

    def __init__(self, series: Iterable[Hashable] = (), cells: Iterable[int] = ()) -> None:
        self.series = SeriesNumbers(series)
        self._cells = array("I", cells)
        self._numbers = Registry.of(zip(self._cells[::2], self._cells[1::2], strict=True))

    def __len__(self) -> int:
        return len(self._numbers) or len(self.series.registry)

    @property
    def cells(self) -> Numbers:
        """The series and the horizon of each task, one after the other."""
        return np.array(self._cells, np.uint32)

    def number(self, series: int, horizon: int) -> int:
        if (number := self._numbers.setdefault((series, horizon), len(self._numbers))) * 2 == len(
            self._cells
        ):
            self._cells.extend((series, horizon))
        return number

    def peek(self, series: int) -> int:
        """The task of a series at the first horizon, or the next free one."""
        return self._numbers.get((series, 0), len(self._numbers)) if self._numbers else series

    def begin_horizons(self) -> None:
        """What was learned without issue times goes to the first horizon."""
        for series in range(len(self.series.registry)):
            self.number(series, 0)

    def enrol(self, series: Numbers, horizons: Numbers) -> Numbers:
        firsts, codes = distinct([series, horizons])
        cells = zip(series[firsts].tolist(), horizons[firsts].tolist(), strict=True)
        return np.array([self.number(*cell) for cell in cells], np.uint32)[codes]

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        try:
            with self.series.undone_on_error(), self._numbers.undone_on_error():
                yield
        finally:
            del self._cells[2 * len(self._numbers) :]
