"""Times from any columns, and the calendar. The rest of the package reads times through here."""

from collections.abc import Hashable, Sequence
from typing import Any

from wakeful import _checks
from wakeful._inputs.digits import ORDERS, UnclearDates
from wakeful._inputs.periods import hour_of_day, is_duration, later, period, periods
from wakeful._inputs.stamps import Stamps, Times
from wakeful._inputs.time_columns import read_column
from wakeful._inputs.time_parts import read_parts

__all__ = [
    "ORDERS",
    "Stamps",
    "Times",
    "UnclearDates",
    "hour_of_day",
    "is_duration",
    "later",
    "period",
    "periods",
    "read_stamps",
    "settled_order",
]


def read_stamps(
    columns: Sequence[Any], *, order: str | None = None, names: Sequence[Hashable] = ()
) -> Stamps:
    """The times in one column, or in several, whose `names` tell a week from a month."""
    if order is not None:
        _checks.choice("date_order", order, ORDERS)
    if not len(columns):
        raise ValueError("time needs at least one column")
    return (
        read_column(columns[0], order) if len(columns) == 1 else read_parts(columns, names, order)
    )


def settled_order(texts: Any) -> str | None:
    """The one order of day and month that a column allows, or None if it does not tell."""
    fitting = []
    for order in ORDERS:
        try:
            fitting.append((order, read_column(texts, order).instants))
        except ValueError:
            continue
    if len(fitting) > 1 and fitting[-1][0] == "ymd":
        try:
            unaided = read_column(texts, None).instants
        except ValueError:
            return None
        fitting = [pair for pair in fitting if pair[0] != "ymd" or (pair[1] == unaided).all()]
    return fitting[0][0] if len(fitting) == 1 else None
