"""What a model had done before its state held any rows: one that was saved, or an old state's."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wakeful._daily.migration.finished import FinishedRows
from wakeful._daily.migration.ledger import packed, unpacked
from wakeful._experts.engine import Engine
from wakeful._experts.replay import NEVER
from wakeful._experts.tasks import SeriesNumbers
from wakeful._inputs.arrays import Flags
from wakeful._tables.keys import positions_in
from wakeful._tables.table import ForecastTable
from wakeful._time.stamps import Keys, keys_of


@dataclass(frozen=True)
class Base:
    book: FinishedRows
    # The model's series, and the series, time and issue of each row that waits in it.
    series: SeriesNumbers
    waiting: Keys
    # The key of its latest issue.
    latest: int

    @classmethod
    def of(cls, book: FinishedRows, engine: Engine) -> "Base":
        series, times, issued = engine.open_rows()
        latest = int(book.closed.times.max(initial=NEVER))
        if engine.timeline is not None and engine.timeline.latest_issue is not None:
            latest = engine.timeline.latest_issue
        return cls(
            book, engine.tasks.series, np.array([series.codes, times, issued], np.int64), latest
        )

    @classmethod
    def decoded(cls, saved: dict[str, Any]) -> "Base":
        waiting = unpacked(saved["waiting"]).reshape(3, -1)
        return cls(
            FinishedRows.decoded(saved["book"]),
            SeriesNumbers(saved["series"]),
            waiting,
            saved["latest"],
        )

    def encoded(self) -> dict[str, Any]:
        parts = {"book": self.book.encoded(), "series": list(self.series.registry)}
        return parts | {"waiting": packed(self.waiting.reshape(-1)), "latest": self.latest}

    def passed(self, table: ForecastTable) -> tuple[Flags, Flags]:
        """The rows to leave out, and the others that it can forecast only with hindsight.

        With issue times there are none of those: a row from before the latest issue is left out.
        """
        assert table.time is not None and table.issues is not None
        issues = keys_of(table.issues)
        own = [self.series.find(table.series, len(table)), keys_of(table.time.instants)]
        waits = (
            positions_in(
                list(self.waiting),
                [*own, table.ties.astype(np.int64) if table.issued is None else issues],
            )
            >= 0
        )
        done = self.book.finished(table) & ~waits
        if table.issued is None:
            return done, (issues <= self.latest) & ~done & ~waits
        return done | ((issues < self.latest) & ~waits), np.zeros(len(table), bool)
