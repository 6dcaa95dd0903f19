"""The columns that a hub's frames have beside its task ids, whose names they cannot clash with."""

from collections.abc import Sequence

import polars as pl

KIND, ID = "output_type", "output_type_id"
# A cell's number, and its text where that is neither a number nor a gap.
NUMBER, TEXT = "(number)", "(text)"
# Positions: among the files, the rounds, the tasks that were forecast, and a group's rows.
FILE, ROUND, TASK, ROW = "(file)", "(round)", "(task)", "(row)"
# Positions in `Config.tasks` and `Config.outputs`.
ENTRY, OUTPUT = "(entry)", "(output)"
MODEL, MEMBER, WEIGHT, PROBLEM = "(model)", "(member)", "(weight)", "(problem)"
# The day that is forecast, which a season's peak lacks, and that of an outcome's version.
TIME, AS_OF = "(time)", "(as of)"
# That of the first round that may know the version.
DAY = "(day)"


def numbered(frame: pl.DataFrame, keys: Sequence[str], name: str) -> pl.DataFrame:
    """With a column that numbers the distinct keys in their order."""
    if not keys:
        return frame.with_columns(pl.lit(0, pl.UInt32).alias(name))
    numbers = frame.select(keys).unique().sort(keys).with_row_index(name)
    return frame.join(numbers, keys, "left", nulls_equal=True, maintain_order="left")


def filled(frame: pl.DataFrame, names: Sequence[str]) -> list[str]:
    """Those of the columns that have a value."""
    return [n for n in names if n in frame.columns and frame[n].null_count() < len(frame)]
