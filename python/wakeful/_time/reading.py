"""Times from any columns."""

from collections.abc import Hashable, Sequence
from typing import Any

from wakeful._time.columns import read_column
from wakeful._time.parts import read_parts
from wakeful._time.stamps import Spelling, Stamps


def read_stamps(
    columns: Sequence[Any], spelling: Spelling | None = None, names: Sequence[Hashable] = ()
) -> Stamps:
    """The times in one column, or in several, whose `names` tell a week from a month."""
    if not len(columns):
        raise ValueError("time needs at least one column")
    if len(columns) == 1:
        return read_column(columns[0], spelling or Spelling())
    return read_parts(columns, names, spelling or Spelling())
