"""What must hold of a table with issue times."""

from dataclasses import replace

import numpy as np

from wakeful._inputs.arrays import BadValue, first
from wakeful._inputs.clocks import kind_of, require_same_kind
from wakeful._tables.keys import distinct
from wakeful._tables.outcomes import picked, shared
from wakeful._tables.table import ForecastTable


def with_shared_outcomes(table: ForecastTable) -> ForecastTable:
    """All horizons of a series and time have one outcome, which any of their rows can give."""
    assert table.issued is not None and table.time is not None
    require_same_kind(
        kind_of(table.issued), kind_of(table.time), "the times in issued", "those in time"
    )
    _, key_of = distinct([table.time, table.series, table.groups])
    rows = shared(table.outcomes, table.known, key_of, table.places)[key_of]
    if (np.isnan(table.outcomes) == (rows < 0)).all():
        return table
    return replace(
        table,
        outcomes=picked(table.outcomes, rows, np.nan),
        known=None if table.known is None else picked(table.known, rows, table.known),
        origin=replace(table.origin, has_target=False),
    )


def refuse_hindsight(table: ForecastTable, *, every_row: bool) -> None:
    """Without `every_row`, only rows with an outcome say when it is known."""
    if table.issued is None or table.known is None:
        return
    early = table.known <= table.issued.instants
    if (row := first(early if every_row else early & ~np.isnan(table.outcomes))) is not None:
        known, issued = (_shown(x[row]) for x in (table.known, table.issued.instants))
        problem = (
            f"its outcome was known at {known} and it was issued at {issued}, so it is no "
            "forecast; leave such rows out, or give a later known_after="
        )
        with table.places.in_errors():
            raise BadValue(row, "", problem)


def _shown(moment: np.generic) -> str:
    return str(
        np.datetime_as_string(moment, "auto") if isinstance(moment, np.datetime64) else moment
    )
