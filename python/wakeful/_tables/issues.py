"""What must hold of a table with issue times."""

import numpy as np

from wakeful._inputs.arrays import BadValue, first
from wakeful._tables.table import ForecastTable
from wakeful._wording import option


def refuse_hindsight(table: ForecastTable, *, every_row: bool) -> None:
    """Without `every_row`, only rows with an outcome say when it is known."""
    if table.issued is None or table.known is None:
        return
    early = table.known <= table.issued.instants
    if (row := first(early if every_row else early & ~np.isnan(table.outcomes))) is not None:
        known, issued = (_shown(x[row]) for x in (table.known, table.issued.instants))
        problem = (
            f"its outcome was known at {known} and it was issued at {issued}, so it is no "
            f"forecast; leave such rows out, or give a later {option('known_after')}"
        )
        with table.places.in_errors():
            raise BadValue(row, "", problem)


def _shown(moment: np.generic) -> str:
    return str(
        np.datetime_as_string(moment, "auto") if isinstance(moment, np.datetime64) else moment
    )
