"""What the target data said of each of a group's tasks, and when."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from wakeful import _checks
from wakeful._hubs import units
from wakeful._hubs.columns import AS_OF, DAY, ID, KIND, NUMBER, ROUND, ROW, TEXT, TIME, filled
from wakeful._hubs.config import CHANCES, Config, Output
from wakeful._hubs.deadlines import NEVER, Deadlines
from wakeful._hubs.groups import Group
from wakeful._hubs.shares import Shares
from wakeful._hubs.spelling import Spelling, day_of, number_of
from wakeful._hubs.tables import OTHER
from wakeful._hubs.target_data import Source
from wakeful._summary import counted
from wakeful._wording import Refusal, option

_UNREAD, _DIFFER = "(unread)", "(differ)"


@dataclass
class Outcomes:
    # ROW, DAY and NUMBER, in which a category is its position and a null withdraws.
    versions: pl.DataFrame
    # Whether they are dated by an as_of, and not by the day that they are of.
    versioned: bool
    sources: list[str] = field(default_factory=list)
    # What was changed or left out.
    notes: list[str] = field(default_factory=list)


class _Reports(NamedTuple):
    # ROW, AS_OF and NUMBER.
    rows: pl.DataFrame
    versioned: bool
    notes: list[str]


def find(
    config: Config,
    sources: Sequence[Source],
    group: Group,
    shares: Shares | None,
    earliest: dict[int, date],
    named: bool,
) -> Outcomes:
    """Tables with versions are used alone. Each table fills the gaps of those before it.

    `earliest` has the first day that each round forecasts. With `named`, a table that does not say
    its target is of this one.
    """
    output, guessed = group.output, list[str]()
    sources = [source for source in sources if named or speaks_of(config, source, output)]
    usable = [(x, found) for x in sources if (found := _matched(config, x, group)) is not None]
    versioned = sorted((x for x in usable if x[1].versioned), key=lambda x: x[0].is_oracle)
    # Without versions an outcome comes before every day that the round forecasts.
    deadlines = Deadlines(config, group, {} if versioned else earliest)
    none = pl.DataFrame(schema={ROW: pl.UInt32, NUMBER: pl.Float64, DAY: pl.Date})
    whole = Outcomes(none, bool(versioned))
    for source, (reports, _, notes) in versioned or usable:
        if shares is not None and (parts := shares.from_counts(reports)) is not None:
            reports = parts
            notes.append(f"the counts in {source.name} were turned into shares")
        doubts = pl.repeat(None, len(deadlines.days), dtype=pl.String, eager=True)
        if output.kind not in CHANCES:
            doubts, beyond = units.doubts(group, reports, deadlines), units.beyond_limits(output)
            notes += _left_out(source.name, doubts, reports.filter(beyond)[ROW].n_unique())
            reports = reports.with_columns(pl.when(~beyond).then(NUMBER))
        before = _count(whole.versions)
        whole.versions = _filled(whole.versions, deadlines.versions(reports, doubts.is_not_null()))
        whole.sources += [source.name] * (_count(whole.versions) > before)
        whole.notes += notes
        if doubts[-1] is None and not speaks_of(config, source, output):
            guessed.append(source.name)
    if len(guessed) > 1:
        raise Refusal(
            f"{_checks.listing(sorted(guessed))} do not say their target; give "
            f"{option('outcomes')} only that of {output.target.name!r}"
        )
    return whole


def _left_out(name: str, doubts: pl.Series, beyond: int) -> list[str]:
    if doubts[-1] is not None:
        return [f"left out {name}, which is in other units: {doubts[-1]}"]
    notes = []
    if rounds := doubts.count():
        notes.append(f"{counted(rounds, 'round')} left out {name}: {doubts.drop_nulls()[-1]}")
    if beyond:
        tasks = counted(beyond, "task")
        notes.append(f"left out the outcomes of {tasks} that are outside the target's limits")
    return notes


def _count(versions: pl.DataFrame) -> int:
    """Of the tasks that have an outcome in the end."""
    return versions.sort(DAY).unique(ROW, keep="last")[NUMBER].count()


def _filled(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    """On each day the first's outcome, or else the second's."""
    if not len(first):
        return second
    days = pl.concat([first, second]).select(ROW, DAY).unique().sort(DAY)
    ours, theirs = (
        days.join_asof(x.sort(DAY), on=DAY, by=ROW, check_sortedness=False)[NUMBER]
        for x in (first, second)
    )
    return days.select(ROW, ours.fill_null(theirs), DAY)


def speaks_of(config: Config, source: Source, output: Output) -> bool:
    """Whether it can be told which of the table's rows are of this target."""
    lacking = (name for name, _ in output.target.keys if name not in source.rows.columns)
    return all(_is_only_candidate(config, output, name) for name in lacking)


def _is_only_candidate(config: Config, output: Output, name: str) -> bool:
    """A table that does not name its target is of the hub's one target, or its one of numbers."""
    numeric = [
        task
        for task in config.tasks
        if task.outputs.keys() - CHANCES
        and any(task.allowed.get(n or "", {None}) != {None} for n in (config.time, config.horizon))
    ]
    labels = {dict(task.target.keys).get(name) for task in numeric or config.tasks}
    return labels == {dict(output.target.keys)[name]}


def _matched(config: Config, source: Source, group: Group) -> _Reports | None:
    if (rows := _decoded(source, group.output)) is None:
        return None
    keys, dated = filled(rows, config.columns), group.tasks[TIME].count() > 0
    if source.time is not None and (dated or source.time not in config.origins):
        keys = [TIME, *(name for name in keys if name != source.time)]
    elif dated and not (config.horizon in keys and set(keys) & set(config.origins)):
        return None
    tasks = group.tasks.select(ROW, *{TIME, *keys})
    if not keys:
        rows, tasks = (x.with_columns(pl.lit(0).alias(ROUND)) for x in (rows, tasks))
        keys = [ROUND]
    rows = rows.join(tasks, keys, "semi", nulls_equal=True)

    # An oracle's cdf has a row for every point that the outcome does not pass.
    value = pl.col(NUMBER)
    differ = (value.min() < value.max()) & (group.output.kind != "cdf")
    versions = rows.group_by(*keys, AS_OF).agg(
        value.min(), pl.col(_UNREAD).any(), differ.alias(_DIFFER)
    )
    versioned, notes = source.versioned, list[str]()
    if len(disputed := versions.filter(_DIFFER)):
        twice = rows.join(disputed, [*keys, AS_OF], "semi", nulls_equal=True)
        notes.append(
            f"left out {counted(len(disputed), 'outcome')} given twice with different values"
        )
        notes += _why_twice(config, source, group, twice, keys)
    if unread := versions[_UNREAD].sum():
        notes.append(f"left out {counted(int(unread), 'outcome')} that could not be read")

    # An oracle's as_of names the version that a row was made from, and not when it was first known.
    if source.is_oracle and dated and versions.n_unique(keys) == len(versions):
        versioned = False
    versions = versions.select(
        *keys, AS_OF, pl.when(pl.col(_DIFFER)).then(None).otherwise(value).alias(NUMBER)
    )
    day = pl.col(TIME)
    if versioned:
        versions = versions.with_columns(pl.col(AS_OF).fill_null(NEVER)).sort(AS_OF)
        versions = versions.filter(value.ne_missing(value.shift().over(keys)))
        # A report of a day that has not yet come is of a part of it.
        day = pl.max_horizontal(TIME, AS_OF)
    reports = versions.join(tasks, keys, nulls_equal=True).sort(ROW, AS_OF)
    reports = reports.select(ROW, day.fill_null(NEVER).alias(AS_OF), NUMBER)
    return _Reports(reports.unique([ROW, AS_OF], keep="last"), versioned, notes)


def _decoded(source: Source, output: Output) -> pl.DataFrame | None:
    """The rows that speak of this output, with its outcome as their NUMBER."""
    rows, number = source.rows, pl.col(NUMBER)
    for name, label in output.target.keys:
        if name in rows.columns:
            rows = rows.filter(pl.col(name).is_null() if label is None else pl.col(name) == label)
    kind = pl.col(KIND).cast(pl.String).str.strip_chars().str.to_lowercase()
    # An outcome beyond a cdf's last point counts as on it, unless that is its only one.
    end = max(len(output.ids) - 1, 1)
    if output.kind in CHANCES and len(own := rows.filter(kind == output.kind)):
        passed = pl.when((number == 0) & (output.kind == "cdf")).then(end)
        place = pl.when(number == 1).then(_places(output, own[ID])).otherwise(passed)
        unread = ~number.is_in([0.0, 1.0]) | pl.col(TEXT).is_not_null()
        return own.with_columns(place.cast(pl.Float64).alias(NUMBER), unread.alias(_UNREAD))
    if not len(rows := rows.filter(~kind.is_in(CHANCES).fill_null(False))):
        return None
    rows = rows.with_columns(
        pl.when(number.is_finite()).then(number), pl.col(TEXT).is_not_null().alias(_UNREAD)
    )
    if output.kind not in CHANCES:
        return rows
    points = np.array(list(map(number_of, output.ids)))
    if output.kind == "cdf" and not np.isnan(points).any():
        place = pl.lit(pl.Series(points)).search_sorted(number).clip(0, end).cast(pl.Float64)
        return rows.with_columns(pl.when(number.is_not_null()).then(place).alias(NUMBER))
    texts = rows[TEXT].cast(pl.String).fill_null(rows[NUMBER].cast(pl.String))
    rows = rows.with_columns(_places(output, texts).alias(NUMBER))
    rows = rows.with_columns(pl.col(_UNREAD) & number.is_null())
    return rows if rows[NUMBER].count() else None


def _places(output: Output, cells: pl.Series) -> pl.Series:
    ids, texts = Spelling(output.ids), (cells := cells.cast(pl.String)).unique().drop_nulls()
    places = pl.Series([None if (n := ids.place(x)) < 0 else n for x in texts], dtype=pl.Float64)
    return places.gather(cells.cast(pl.Enum(texts)).to_physical())


def _why_twice(
    config: Config, source: Source, group: Group, rows: pl.DataFrame, keys: list[str]
) -> list[str]:
    """`rows` are those that disagree. A column of dates that tells them apart is refused."""
    notes, rows = [], rows.drop_nulls(NUMBER)
    for column in (name for name in rows.columns if name.startswith(OTHER)):
        name, texts = column.removeprefix(OTHER), rows[column].unique().drop_nulls()
        if rows.n_unique([*keys, AS_OF, column]) < rows.n_unique([*keys, AS_OF, column, NUMBER]):
            continue
        if all(map(day_of, texts)):
            raise Refusal(
                f"{source.name}: outcomes are given several times, with other dates in the column "
                f"{name!r}. If those say when each version was published, name the column as_of"
            )
        if np.isnan([number_of(text) for text in texts]).all():
            notes.append(f"they differ in the column {name!r}, which is no task id")
    said = {*keys, *config.origins, config.time, config.horizon}
    if lacking := [n for n in config.columns if n not in said and group.tasks[n].n_unique() > 1]:
        notes.append(f"the outcomes do not say their {_checks.listing(lacking)}")
    return notes
