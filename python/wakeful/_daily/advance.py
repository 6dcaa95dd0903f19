"""One run of a model that learns each outcome exactly once."""

from dataclasses import replace

import numpy as np

from wakeful._daily.book import Book
from wakeful._daily.entries import Observations
from wakeful._experts.engine import Engine
from wakeful._experts.plan import Absent
from wakeful._scores.record import Record
from wakeful._tables.keys import positions_in
from wakeful._tables.table import ForecastTable
from wakeful._time.stamps import Stamps, keys_of


def advance(
    engine: Engine, book: Book, whole: ForecastTable, found: Observations | None, progress: bool
) -> tuple[Record, Absent | None]:
    """Plays the rows that are not finished. Also gives the outcomes that went to absent rows."""
    finished = book.finished(whole, engine)
    table = whole.take(np.flatnonzero(~finished)) if finished.any() else whole
    absent = _absent(engine, table, found)
    if table.issued is not None:
        record = engine.play(table, progress=progress, absent=absent)
        events = record.events
    else:
        assert table.issues is not None
        late = keys_of(table.issues) <= book.closed.times.max(initial=-(2**63))
        ticks, absent = book.count(table, absent, engine.clock, engine.settings.delay)
        record = engine.play(table, progress=progress, ticks=ticks, absent=absent)
        late[record.events.recalled] = False
        events = replace(record.events, late=int(late.sum()), expired=book.expire(engine))
    book.note(record, absent)
    arrived = 0 if absent is None else len(absent.times)
    return replace(
        record, events=replace(events, learned_before=int(finished.sum()), arrived=arrived)
    ), absent


def _absent(engine: Engine, table: ForecastTable, found: Observations | None) -> Absent | None:
    """What a table of outcomes has for rows that wait and are not given again."""
    assert table.time is not None
    if found is None:
        return None
    series, times, issued = engine.open_rows()
    rows = found.rows_for_series(times, series)
    given = [engine.tasks.series.find(table.series, len(table)), keys_of(table.time.instants)]
    given.append(keys_of(table.issued.instants) if isinstance(table.issued, Stamps) else table.ties)
    kept = (rows >= 0) & (positions_in(given, [series.codes, times, issued]) < 0)
    if kept.any() and table.known is not None and found.known is None:
        raise ValueError(
            "outcomes for rows of earlier runs must have the column of known_after= too"
        )
    known = times[kept] if found.known is None else keys_of(found.known[rows[kept]])
    return Absent(series.take(kept), times[kept], issued[kept], found.outcomes[rows[kept]], known)
