"""`awake` has no keys, so it travels through the shuffle as further columns of its table."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import dask.dataframe as dd
import numpy as np
from dask.delayed import delayed

from wakeful._cluster import is_dask
from wakeful._cluster.spread import Compute, Files, Partitions
from wakeful._inputs.alignment import require_aligned
from wakeful._inputs.arrays import as_floats
from wakeful._inputs.frames import Frame
from wakeful._wording import option


@dataclass(frozen=True)
class Columns:
    count: int
    # The experts, unless it was an array.
    names: list[Hashable] | None

    @property
    def own(self) -> list[str]:
        return [f"__wakeful_awake_{number}__" for number in range(self.count)]

    def added(self, part: Any, awake: Any) -> Any:
        require_aligned(part, awake, names=["the table", "awake"])
        degrees = Frame(awake).matrix(self.names or []) if Frame.accepts(awake) else awake
        if len(degrees) != len(part):
            raise ValueError(f"{option('awake')} must have the same partitions as the table")
        return part.assign(**dict(zip(self.own, degrees.T, strict=True)))

    def apart(self, part: Any) -> tuple[Any, Any]:
        table, awake = part.drop(columns=self.own), part[self.own]
        return table, awake.to_numpy() if self.names is None else awake.set_axis(self.names, axis=1)


def beside(table: Files | Partitions, awake: Any, compute: Compute) -> tuple[Partitions, Columns]:
    if isinstance(table, Files):
        raise ValueError(f"on a cluster, {option('awake')} is for a Dask frame")
    parts = table.frame.to_delayed()
    if is_dask(awake):
        columns, pieces = Columns(len(awake.columns), list(awake.columns)), awake.to_delayed()
        if len(pieces) != len(parts):
            raise ValueError(f"{option('awake')} must have the same partitions as the table")
    else:
        names = list(Frame(awake).names) if Frame.accepts(awake) else None
        degrees = as_floats(awake, "awake") if names is None else Frame(awake).matrix(names)
        ends = [*accumulate(compute([delayed(len)(part) for part in parts]), initial=0)]
        if degrees.ndim != 2 or len(degrees) != ends[-1]:
            raise ValueError(
                f"{option('awake')} must have a row for each of the table's {ends[-1]:,}, and a "
                f"column for each expert, not the shape {degrees.shape}"
            )
        columns = Columns(degrees.shape[1], names)
        # A pandas frame keeps its index, to be checked against the table's.
        rows = getattr(awake, "iloc", None)
        pieces = [
            degrees[slice(*span)] if rows is None else rows[slice(*span)] for span in pairwise(ends)
        ]
    meta = table.frame._meta.assign(**dict.fromkeys(columns.own, np.zeros(0)))  # noqa: SLF001
    whole = [delayed(columns.added)(*pair) for pair in zip(parts, pieces, strict=True)]
    return replace(table, frame=dd.from_delayed(whole, meta, verify_meta=False)), columns
