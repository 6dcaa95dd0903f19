"""Issue times that were counted back from a horizon, in steps that later tables show better."""

import numpy as np
import polars as pl

from wakeful._daily.course import least
from wakeful._daily.store import Store
from wakeful._tables.frames import Form, stamps_in, time_columns
from wakeful._time.stamps import Stamps, stacked
from wakeful._time.steps import steps_before

# With fewer times than this, one more can change the whole calendar.
_YOUNG, _EVIDENCE = 64, 5000


def known_times(store: Store, form: Form) -> Stamps | None:
    """The latest times that the state has rows for."""
    if form.issued is None or form.time is None:
        return None
    times = store.frame(
        f"SELECT DISTINCT time, local_time FROM scores ORDER BY time DESC LIMIT {_EVIDENCE}"
    )
    return stamps_in(times, "time", form.time) if len(times) else None


def recounted(store: Store, form: Form, rows: pl.DataFrame, before: Stamps | None) -> pl.DataFrame:
    """Moves the stored rows to which today's times give another issue. Gives both issues."""
    moved = store.frame("SELECT time, issue, issue AS old FROM scores LIMIT 0")
    if before is None or form.time is None or "lead" not in rows.columns:
        return moved
    given = stamps_in(rows.unique("time"), "time", form.time)
    if not len(new := given.instants[~np.isin(given.instants, before.instants)]):
        return moved
    since = least(pl.Series(before.instants if len(before) < _YOUNG else new))
    held = store.frame(
        "SELECT DISTINCT series, time, local_time, ending, lead, issue AS old FROM forecasts WHERE "
        "lead IS NOT NULL AND time >= ?",
        since,
    )
    if not len(held):
        return moved
    time = stamps_in(held, "time", form.time)
    issued = steps_before(
        time, held["lead"].to_numpy(), held["series"].to_numpy(), stacked([before, given])
    )
    held = store.conformed(held.with_columns(**time_columns("issued", issued))).filter(
        pl.col("issued") != pl.col("old")
    )
    if len(held):
        local = ", local_issued = moved.local_issued" * issued.zoned
        store.run(
            f"UPDATE forecasts SET issue = moved.issued, issued = moved.issued{local} FROM moved "
            "WHERE (forecasts.series, forecasts.time, forecasts.lead) = (moved.series, moved.time, "
            "moved.lead)",
            moved=held.select("series", "time", "lead", "issued", *["local_issued"] * issued.zoned),
        )
    if len(held) and store.database.has_table("plans"):
        store.run(
            "UPDATE plans SET issue = moved.issued FROM moved WHERE (plans.time, plans.issue) = "
            "(moved.time, moved.old) AND coalesce(plans.series = moved.series, true)",
            moved=held.select("series", "time", "old", "issued"),
        )
    return held.select("time", issue="issued", old="old")
