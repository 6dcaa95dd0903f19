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
from wakeful._tables.roles import Roles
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


def beside(
    table: Files | Partitions, awake: Any, roles: Roles, compute: Compute
) -> tuple[Partitions, Columns]:
    if isinstance(table, Files) or roles.forecaster or roles.level:
        raise ValueError(
            f"on a cluster, {option('awake')} is for a Dask frame with a column for each expert"
        )
    parts, count = table.frame.to_delayed(), len(roles.experts)
    if is_dask(awake) and not isinstance(awake, dd.DataFrame):
        [awake] = compute([awake])
    if is_dask(awake):
        columns, pieces = Columns(count, list(roles.experts)), awake.to_delayed()
        if len(pieces) != len(parts):
            raise ValueError(f"{option('awake')} must have the same partitions as the table")
    else:
        names = list(roles.experts) if Frame.accepts(awake) else None
        degrees = as_floats(awake, "awake") if names is None else Frame(awake).matrix(names)
        ends = [*accumulate(compute([delayed(len)(part) for part in parts]), initial=0)]
        if degrees.shape != (ends[-1], count):
            raise ValueError(
                f"{option('awake')} must have a row for each of the table's and a column for each "
                f"expert: the shape {ends[-1], count}, not {degrees.shape}"
            )
        columns = Columns(count, names)
        # A pandas frame keeps its index, to be checked against the table's.
        rows = getattr(awake, "iloc", None)
        pieces = [
            degrees[slice(*span)] if rows is None else rows[slice(*span)] for span in pairwise(ends)
        ]
    meta = table.frame._meta.assign(**dict.fromkeys(columns.own, np.zeros(0)))  # noqa: SLF001
    whole = [delayed(columns.added)(*pair) for pair in zip(parts, pieces, strict=True)]
    return replace(table, frame=dd.from_delayed(whole, meta, verify_meta=False)), columns
