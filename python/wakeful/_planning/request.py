"""What a call asks of the plan, checked against its table."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wakeful._experts.settings import Settings
from wakeful._inputs.arrays import Flags, Indices, is_missing
from wakeful._inputs.labels import label_text, together
from wakeful._io import reading
from wakeful._io.dialect import Dialect
from wakeful._io.grid import Wanted
from wakeful._planning import hierarchy
from wakeful._planning.hierarchy import Hierarchy
from wakeful._settings import traits
from wakeful._tables import labels
from wakeful._tables.keys import distinct
from wakeful._tables.parts import Parts
from wakeful._tables.table import ForecastTable
from wakeful._wording import Refusal, option
from wakeful.losses import Pinball


@dataclass(frozen=True)
class Request:
    parents: Parts | None
    cumulative: bool
    override: bool
    # The table's columns, by role.
    columns: Mapping[str, Any]

    @classmethod
    def of(cls, call: Mapping[str, Any], columns: Mapping[str, Any], dialect: Dialect) -> "Request":
        parents = None
        if (given := call.get("hierarchy")) is not None:
            texts = [str(name) for role in ("series", "by") for name in columns.get(role, ())]
            plain = Dialect(encoding=dialect.encoding)
            parents = Parts([reading.read(given, Wanted([], texts), plain, "the hierarchy")])
        return cls(parents, call.get("cumulative", False), "override" in call, columns)

    def check(self, settings: Settings, table: ForecastTable) -> None:
        loss = settings.loss
        asked = {"hierarchy": self.parents is not None, "cumulative": self.cumulative}
        skewed = isinstance(loss, Pinball) and loss.level != 0.5
        for name in (name for name, on in (asked | {"override": self.override}).items() if on):
            if table.forecasts.values.ndim > 2 or traits(loss).on_probabilities:
                raise ValueError(f"{option(name)} is for point forecasts, not those of {loss}")
            if skewed and name != "override":
                raise ValueError(
                    f"quantiles do not add up, so {option(name)} is not for {loss}; combine point "
                    f"forecasts, and give {option('quantiles')}"
                )
        if self.cumulative and table.issued is None:
            raise Refusal(
                f"{option('cumulative', True)} adds up an issue's horizons, so it needs "
                f"{option('issued')} or {option('horizon')}"
            )
        series = self.columns.get("series", ())
        if self.parents is not None and (
            table.time is None or len(series) != 1 or series[0] not in table.origin.names
        ):
            raise Refusal(
                f"{option('hierarchy')} needs {option('time')}, and in {option('series')} one "
                "column that names both the bottom series and the aggregates"
            )

    def remembered(self) -> dict[str, Any]:
        """The hierarchy as plain text, since its file may be gone tomorrow."""
        if (parts := self.parents) is None:
            return {}
        columns = {
            str(name): parts.codes(name) for name in parts.names if name not in parts.nameless
        }
        texts = {
            name: [None if is_missing(x) else str(label_text(x)) for x in column.labels]
            for name, column in columns.items()
        }
        return {
            "hierarchy": {
                name: np.array(texts[name], object)[x.codes].tolist() for name, x in columns.items()
            }
        }

    def learns(self, settings: Settings) -> bool:
        """Whether an issue's plan depends on earlier issues."""
        return self.parents is not None or (self.cumulative and settings.calibrated > 0)

    @property
    def series(self) -> Hashable:
        name: Hashable = self.columns["series"][0]
        return name

    @cached_property
    def _group_columns(self) -> list[Hashable]:
        assert self.parents is not None
        found = list(map(self.parents.get, self.columns.get("by", ())))
        return [] if None in found else found

    def _read(self, parts: Parts) -> Hierarchy:
        others = [x for x in parts.names if x not in (*parts.nameless, *self._group_columns)]
        key = hierarchy.key_column(parts, self.series, others or list(parts.names))
        return hierarchy.read(parts, key, [name for name in others if name != key])

    @cached_property
    def _hierarchies(self) -> dict[Hashable, Hierarchy]:
        """One for all groups or, if the table of parents has the columns of `by`, one for each."""
        parts = self.parents
        assert parts is not None
        if not self._group_columns:
            return {None: self._read(parts)}
        groups = together([parts.labels(name) for name in self._group_columns])
        return {
            label_text(label): self._read(parts.take(groups.codes == code))
            for code, label in enumerate(groups.labels)
        }

    def knows(self, table: ForecastTable) -> Flags:
        """The rows whose series are in the hierarchy."""
        if self.parents is None or table.series is None:
            return np.ones(len(table), bool)
        firsts, codes = distinct([table.series, table.groups])
        known, groups = np.zeros(len(firsts), bool), dict[Hashable, list[int]]()
        for number, row in enumerate(firsts.tolist()):
            groups.setdefault(self._group_of(table, row), []).append(number)
        for group in groups.keys() & self._hierarchies.keys():
            names = [table.series.labels[x] for x in table.series.codes[firsts[groups[group]]]]
            known[groups[group]] = (
                np.array(labels.matches(names, self._hierarchies[group].names)) >= 0
            )
        return known[codes]

    def _group_of(self, table: ForecastTable, row: int) -> Hashable:
        """The key of its hierarchy."""
        if table.groups is None or not self._group_columns:
            return None
        key: Hashable = label_text(table.groups.labels[table.groups.codes[row]])
        return key

    def placed(self, table: ForecastTable, rows: Indices) -> tuple[Hierarchy, Indices]:
        """The hierarchy of one group's rows, and the node of each."""
        assert table.series is not None
        codes = table.series.codes[rows]
        used = np.flatnonzero(np.bincount(codes))
        names = [table.series.labels[code] for code in used.tolist()]
        if (whole := self._hierarchies.get(group := self._group_of(table, rows[0]))) is None:
            raise ValueError(
                f"{option('hierarchy')} has no row for the series {names[0]!r}, nor for any other "
                f"of the group {group!r}"
            )
        nodes = whole.nodes_of(names)
        if table.groups is not None:
            whole, nodes = whole.around(nodes)
        node_of = np.zeros(used[-1] + 1, np.intp)
        node_of[used] = nodes
        return whole, node_of[codes]


def requested(
    call: Mapping[str, Any], settings: Settings, table: ForecastTable, dialect: Dialect
) -> Request | None:
    """None if the call asks for no plan."""
    if not (call.keys() & {"hierarchy", "override"} or call.get("cumulative")):
        return None
    request = Request.of(call, table.account.facts["columns"], dialect)
    request.check(settings, table)
    return request
