"""The alerts of a run with a state."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from wakeful._daily.catalog import Catalog
from wakeful._daily.store import Store
from wakeful._inputs.labels import label_text
from wakeful._scores.alerts.found import Alerts
from wakeful._scores.alerts.memory import Memory
from wakeful._scores.alerts.outcomes import Arrived
from wakeful._scores.alerts.watch import Daily, watch
from wakeful._scores.record import Earlier, Record
from wakeful._time.stamps import keys_of


def alerts(
    record: Record,
    series: pl.Series,
    arrived: pl.DataFrame,
    memory: Memory,
    store: Store,
    catalog: Catalog,
    *,
    first: bool,
) -> Alerts:
    """Also brings the memory up to date. `arrived` are the outcomes that are new."""
    ties = arrived["tie"] if "tie" in arrived.columns else np.zeros(len(arrived))
    keys = np.array(
        [arrived["series"], keys_of(arrived["time"].to_numpy()), np.asarray(ties, np.int64)],
        np.int64,
    ).T
    names = catalog.series_names()
    daily = Daily(
        memory,
        series.to_numpy().astype(np.intp),
        names,
        catalog.kind,
        Arrived(keys, arrived["value"].to_numpy()),
        first,
    )
    found = watch(record, daily)
    given = _given_keys(store, catalog, names, found.earlier) if found.earlier else {}
    return replace(found, earlier_keys=given)


def _given_keys(
    store: Store, catalog: Catalog, names: Sequence[Hashable], earlier: Sequence[Earlier]
) -> dict[Any, list[Any]]:
    """The keys of the last row that was issued for each outcome, or None if there is none."""
    numbers = {label_text(name): number for number, name in enumerate(names)}
    wanted = pl.DataFrame(
        {
            "series": pl.Series(
                [numbers.get(label_text(x.series)) for x in earlier], dtype=pl.UInt32
            ),
            "time": store.times(keys_of(np.array([x.time for x in earlier]))),
        }
    )
    held = store.at_times(
        "SELECT series, time, issue, COLUMNS('^key_|^run$') FROM forecasts WHERE {}", wanted["time"]
    )
    rows = wanted.join(
        held.sort("issue").unique(wanted.columns, keep="last"),
        wanted.columns,
        "left",
        maintain_order="left",
    )
    return {str(name): cells.to_list() for name, cells in catalog.keys_in(rows).items()}
