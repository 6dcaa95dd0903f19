"""Which bottom series add up to which aggregates."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import polars as pl

from wakeful._checks import listing
from wakeful._inputs.arrays import Floats, Indices, is_missing
from wakeful._inputs.labels import Coded, label_text
from wakeful._tables import labels
from wakeful._tables.parts import Parts
from wakeful._wording import option

_MANY = 20_000


@dataclass(frozen=True)
class Hierarchy:
    """Nodes are numbered with the bottom series first, and then the aggregates."""

    names: list[Hashable]
    # Sparse, aggregates by bottom series: 1 where the series is part of the aggregate.
    members: Any

    @property
    def bottoms(self) -> int:
        return int(self.members.shape[1])

    @cached_property
    def _factors(self) -> list[Any]:
        """Matrices whose product is `members`, from the right, with fewer entries if it is large.

        Series that are in the same large aggregates are added up once, and not for each of them.
        """
        from scipy import sparse

        members = self.members
        if members.nnz < _MANY:
            return [members]
        large = np.diff(members.indptr) ** 2 > self.bottoms
        marks = np.random.default_rng(0).integers(2**56, size=np.count_nonzero(large))
        marked = members[large].T.astype(np.int64) @ marks
        _, firsts, cells = np.unique(marked, return_index=True, return_inverse=True)
        merged = sparse.eye_array(len(firsts), format="csr")[:, cells]
        above = sparse.block_diag(
            [sparse.eye_array(np.sum(~large)), members[large][:, firsts]], "csr"
        )
        factors = [
            sparse.vstack([members[~large], merged], "csr"),
            above[np.argsort(np.argsort(large, kind="stable"))],
        ]
        return [members] if (factors[1] @ factors[0] != members).nnz else factors

    @cached_property
    def _transposed(self) -> list[Any]:
        return [factor.T.tocsr() for factor in reversed(self._factors)]

    def sums(self, values: Floats) -> Floats:
        """For each aggregate, the sum over its members."""
        return reduce(lambda x, factor: factor @ x, self._factors, values)

    def shared(self, values: Floats) -> Floats:
        """For each bottom series, the sum over the aggregates that it is part of."""
        return reduce(lambda x, factor: factor @ x, self._transposed, values)

    def nodes_of(self, series: Sequence[Hashable]) -> Indices:
        nodes = np.array(labels.matches(series, self.names), np.intp)
        if strangers := [series[n] for n in np.flatnonzero(nodes < 0).tolist()]:
            raise ValueError(
                f"{option('hierarchy')} has no row for the series "
                f"{listing(map(repr, strangers), 5)}, and no aggregate of that name; a series "
                "that stands alone needs a row with empty cells"
            )
        return nodes

    def around(self, nodes: Indices) -> tuple["Hierarchy", Indices]:
        """The part that bears on these nodes, and their numbers in it."""
        kept = np.zeros(len(self.names), bool)
        kept[nodes] = True
        low, high = kept[: self.bottoms], kept[self.bottoms :]
        low |= self.members.T @ (high & (self.members @ low == 0)) > 0
        high |= self.members @ low > 0
        names = [self.names[n] for n in np.flatnonzero(kept).tolist()]
        return Hierarchy(names, self.members[high][:, low]), (np.cumsum(kept) - 1)[nodes]


def key_column(parts: Parts, series: Hashable, others: Sequence[Hashable]) -> Hashable:
    """That of the series' name, or else the one with the most labels."""
    if (found := parts.get(series)) is not None:
        return found
    return max(others, key=lambda name: len(parts.codes(name).labels))


def read(parts: Parts, key: Hashable, groupings: Sequence[Hashable]) -> Hierarchy:
    """An aggregate can have a row of its own, which names further aggregates above it."""
    from scipy import sparse  # slow to import, and most calls have no hierarchy

    title, own = parts.title, parts.labels(key)
    if len(own.labels) < len(own):
        code = int(np.bincount(own.codes).argmax())
        first, second = map(parts.places.of, np.flatnonzero(own.codes == code)[:2])
        raise ValueError(
            f"{title}: the series {own.labels[code]!r} is in two rows, {first} and {second}; give "
            "each series one row, with a column for each grouping"
        )
    names = list(own.labels)
    numbers = {label_text(name): n for n, name in enumerate(names)}
    edges = []
    for position, name in enumerate(groupings):
        above = _numbered(parts.codes(name), names, numbers)
        pairs = pl.DataFrame({"parent": above, "child": own.codes})
        edges.append(pairs.filter(pl.col("parent") >= 0).with_columns(column=pl.lit(position)))
    if not edges or not len(links := pl.concat(edges)):
        raise ValueError(f"{title}: it names no aggregate; add a column for each grouping")
    ends = links["parent"].to_numpy(), links["child"].to_numpy()
    below = sparse.csr_array((np.ones(len(links)), ends), shape=(len(names),) * 2)
    is_aggregate = np.diff(below.indptr) > 0
    if is_aggregate[: len(own)].any():
        _refuse_cycles(title, below, names)
    _refuse_namesakes(title, links, names, groupings)
    while is_aggregate[: len(own)].any() and (wider := below + below @ below).nnz > below.nnz:
        below = wider
    members = below[is_aggregate][:, ~is_aggregate]
    members.data[:] = 1
    members.sort_indices()
    order = np.argsort(is_aggregate, kind="stable").tolist()
    return Hierarchy([names[n] for n in order], members)


def _numbered(column: Coded, names: list[Hashable], numbers: dict[Hashable, int]) -> Indices:
    """Each row's node, or -1 for an empty cell. New names join in their commonest spelling."""
    filled = ["" if is_missing(label) else label for label in column.labels]
    column = labels.respelled(Coded(column.codes, filled), [])[0]
    nodes = np.full(len(column.labels), -1)
    for code, label in enumerate(column.labels):
        if label != "":
            nodes[code] = numbers.setdefault(label_text(label), len(names))
            if nodes[code] == len(names):
                names.append(label)
    return nodes[column.codes]


def _refuse_cycles(title: str, below: Any, names: Sequence[Hashable]) -> None:
    from scipy.sparse.csgraph import connected_components

    _, component = connected_components(below, connection="strong")
    cyclic = (np.bincount(component)[component] > 1) | (below.diagonal() > 0)
    if cyclic.any():
        first = int(cyclic.argmax())
        others = [repr(names[n]) for n in np.flatnonzero(component == component[first])[1:]]
        through = f", through {listing(others, 5)}" * bool(others)
        raise ValueError(
            f"{title} has a cycle: the series {names[first]!r} is part of itself{through}; an "
            "aggregate needs a name of its own"
        )


def _refuse_namesakes(
    title: str, links: pl.DataFrame, names: Sequence[Hashable], groupings: Sequence[Hashable]
) -> None:
    """Store 1 and brand 1 are two aggregates. A city that is also a country is one."""
    columns = links.select("parent", "column").unique().sort("parent", "column")
    shared = columns.filter(pl.col("parent").is_duplicated())
    if not len(shared):
        return
    counts = links.join(shared, ["parent", "column"], "semi").with_columns(
        seen=pl.len().over("parent", "child"), wanted=pl.col("column").n_unique().over("parent")
    )
    if len(odd := counts.filter(pl.col("seen") < pl.col("wanted"))):
        node = odd["parent"][0]
        first, second = (groupings[n] for n in shared.filter(parent=node)["column"][:2])
        raise ValueError(
            f"{title}: {names[node]!r} names one aggregate in column {first!r} and another in "
            f"column {second!r}; give each a name of its own"
        )
