"""The alerts of a run."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._scores.record import Earlier, Record

KINDS = (
    "wild_forecast",
    "missing",
    "frozen",
    "renamed",
    "new_expert",
    "no_forecast",
    "changed_forecast",
    "wild_outcome",
    "revised_outcome",
    "coverage",
)
NOBODY = -1


@dataclass(frozen=True)
class Found:
    """Alerts of one kind. Rows past the end of the table stand for `Alerts.earlier`."""

    kind: str
    rows: Indices
    experts: Indices
    values: Floats

    @classmethod
    def of(cls, kind: str, rows: Any, experts: Any = NOBODY, values: Any = np.nan) -> "Found":
        rows = np.asarray(rows, np.intp)
        return cls(
            kind, rows, np.full(len(rows), experts, np.intp), np.full(len(rows), values, float)
        )

    def take(self, which: Any) -> "Found":
        return Found(self.kind, self.rows[which], self.experts[which], self.values[which])


@dataclass(frozen=True)
class Alerts:
    found: Sequence[Found]
    # For each of those, which concern the newest rows.
    newest: Sequence[Flags]
    experts: Sequence[Hashable]
    # Outcomes of earlier runs' rows, and their keys as the user gave them.
    earlier: Sequence[Earlier] = ()
    earlier_keys: Mapping[Any, list[Any]] | None = None
    # The name under which a renamed expert seems to go on.
    successors: Mapping[int, int] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return sum(len(found.rows) for found in self.found)

    @property
    def newest_count(self) -> int:
        return sum(int(flags.sum()) for flags in self.newest)

    def frame(self, record: Record) -> Any:
        """In the order of issue, after those of earlier runs' rows."""
        origin, size = record.table.origin, len(record.table)
        parts = [Found.of(KINDS[0], []), *self.found]
        rows, experts, values = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("rows", "experts", "values")
        )
        kinds = np.repeat([part.kind for part in parts], [len(part.rows) for part in parts])
        issues = np.r_[record.issue_numbers, np.full(len(self.earlier), -1)]
        order = np.lexsort([rows, issues[rows]])
        rows, names = rows[order], np.array([*map(str, self.experts), None], object)
        columns = {"expert": names[experts[order]], "kind": kinds[order], "value": values[order]}
        here, earlier = rows[rows < size], [self.earlier[row - size] for row in rows[rows >= size]]
        keys = origin.take(here).keys()
        if earlier:
            which = (rows[rows >= size] - size).tolist()
            before = {name: [x[n] for n in which] for name, x in (self.earlier_keys or {}).items()}
            keys = {
                name: _joined(before.get(str(name), [None] * len(earlier)), _listed(given))
                for name, given in keys.items()
            }
        # Rows without any key are known by their position.
        keys = keys or {"row": np.r_[[int(x.time) for x in earlier], here].astype(np.int64)}
        keys = {f"{name}_key" if name in columns else name: x for name, x in keys.items()}
        return _with_text(origin.frame.like(keys | columns), "expert")


def _listed(column: Any) -> list[Any]:
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(column, method):
            return list(getattr(column, method)())
    return list(column)


def _joined(before: list[Any], now: list[Any]) -> list[Any]:
    """A key can be text from a file on one day, and a date from a frame on another."""
    both = [*before, *now]
    if len({isinstance(x, str) for x in both if x is not None}) > 1:
        return [None if x is None else str(x) for x in both]
    return both


def _with_text(native: Any, name: str) -> Any:
    """A column of nothing but nulls would have no type."""
    import narwhals as nw

    frame = nw.from_native(native)
    if frame.implementation.is_pandas_like():
        return native
    return frame.with_columns(nw.col(name).cast(nw.String)).to_native()
