"""Numbering series, and each series at each horizon, as the core expects."""

from array import array
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wakeful import _progress
from wakeful._inputs.labels import Coded, Registry, label_text
from wakeful._tables.keys import distinct, positions_in
from wakeful._wording import Refusal, option

Numbers = NDArray[np.uint32]
# Each has its own calibration, and needs rows enough to learn it.
_MOST_CONTEXTS = 64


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
        if not self.registry or all(map(self.registry.__contains__, column.labels)):
            return column
        present = set(column.labels)
        twins = ((label, self.known_as(label)) for label in column.labels)
        return Coded(column.codes, [label if twin in present else twin for label, twin in twins])

    def register(self, column: Coded | None, rows: int) -> Numbers:
        numbers = self.registry.register(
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

    def __init__(
        self,
        series: Iterable[Hashable] = (),
        cells: Sequence[int] | Numbers = (),
        contexts: Iterable[Hashable] = (),
    ) -> None:
        self.series, self.contexts = SeriesNumbers(series), Registry.of(contexts)
        self._cells = array("I", np.asarray(cells, np.uint32).tobytes())
        # Only calls for one row need this, so it is filled when they come.
        self._numbers: dict[tuple[int, int], int] = {}

    @property
    def cells(self) -> Numbers:
        """The series and the horizon of each task, one after the other."""
        return np.array(self._cells, np.uint32)

    def _index(self) -> dict[tuple[int, int], int]:
        if 2 * (start := len(self._numbers)) < len(self._cells):
            rest = zip(self._cells[2 * start :: 2], self._cells[2 * start + 1 :: 2], strict=True)
            self._numbers.update(zip(rest, count(start)))
        return self._numbers

    def number(self, series: int, horizon: int) -> int:
        number = self._index().setdefault((series, horizon), len(self._cells) // 2)
        if 2 * number == len(self._cells):
            self._cells.extend((series, horizon))
        return number

    def peek(self, series: int) -> int:
        """The task of a series at the first horizon, or the next free one."""
        return self._index().get((series, 0), len(self._cells) // 2) if self._cells else series

    def begin_horizons(self) -> None:
        """What was learned without issue times goes to the first horizon."""
        series = np.arange(len(self.series.registry), dtype=np.uint32)
        self.register(series, np.zeros_like(series))

    def register(self, series: Numbers, horizons: Numbers) -> Numbers:
        firsts, codes = distinct([series, horizons])
        given, known = np.c_[series[firsts], horizons[firsts]].astype(np.uint32), self.cells
        numbers = positions_in(list(known.reshape(-1, 2).T), list(given.T))
        new = numbers < 0
        numbers[new] = len(known) // 2 + np.arange(new.sum())
        self._cells.frombytes(given[new].tobytes())
        return numbers.astype(np.uint32).take(codes)

    def register_contexts(self, column: Coded) -> NDArray[np.uint8]:
        """Each row's number, from 1 on, or 0 if it has none."""
        numbers = self.contexts.register(column, len(column), "context")
        if len(self.contexts) > _MOST_CONTEXTS:
            raise Refusal(
                f"{option('context')} gives {len(self.contexts):,} kinds of row, and takes at most "
                f"{_MOST_CONTEXTS}; cut a quantity into a few classes, such as on promotion or not"
            )
        assert numbers is not None
        return np.where(numbers == self.contexts.get(None), 0, numbers + 1).astype(np.uint8)

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        size = len(self._cells)
        try:
            with self.series.undone_on_error(), self.contexts.undone_on_error():
                yield
        except Exception as error:
            if _progress.steps_done(error) is None:
                del self._cells[size:]
                self._numbers.clear()
            raise
