"""What the target data said of each of a group's tasks, and when."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import polars as pl

from wakeful import _checks
from wakeful._hubs.columns import AS_OF, ID, KIND, NUMBER, ROUND, ROW, TEXT, TIME, filled
from wakeful._hubs.config import CHANCES, Config, Output
from wakeful._hubs.forecasts import SLACK
from wakeful._hubs.groups import Group
from wakeful._hubs.shares import Shares
from wakeful._hubs.spelling import Spelling, day_of, number_of
from wakeful._hubs.tables import OTHER
from wakeful._hubs.target_data import Source
from wakeful._summary import counted, figure
from wakeful._wording import Refusal, option

# The date of a version that no round can have known.
NEVER = date(9999, 1, 1)
_UNREAD = "(unread)"
# Outcomes are in other units if most of so many are so many times off the members' median.
_ENOUGH, _TIMES, _MOST = 20, 8, 0.75


@dataclass
class Outcomes:
    # ROW, AS_OF and NUMBER, in which a category is its position and a null withdraws. Without
    # versions AS_OF is the outcome's own day.
    reports: pl.DataFrame
    versioned: bool = False
    sources: list[str] = field(default_factory=list)
    # What was changed or left out.
    notes: list[str] = field(default_factory=list)


def find(
    config: Config, sources: Sequence[Source], group: Group, shares: Shares | None, named: bool
) -> Outcomes:
    """Tables with versions are used alone. Each table fills the gaps of those before it.

    With `named`, a table that does not say its target is of this one.
    """
    usable, notes, guessed = list[Outcomes](), list[str](), list[str]()
    for source in sources:
        certain = speaks_of(config, source, group.output)
        if not (certain or named) or (found := _matched(config, source, group)) is None:
            continue
        if shares is not None and (parts := shares.from_counts(found.reports)) is not None:
            found.reports = parts
            found.notes.append(f"the counts in {source.name} were turned into shares")
        if group.output.kind not in CHANCES:
            if cause := _other_units(config, group, found.reports):
                notes.append(f"left out {source.name}, which is in other units: {cause}")
                continue
            _leave_out_beyond_limits(group.output, found)
        usable.append(found)
        guessed += [source.name] * (not certain)
    versioned = [found for found in usable if found.versioned][::-1]
    if len(guessed := [x.sources[0] for x in versioned or usable if x.sources[0] in guessed]) > 1:
        raise Refusal(
            f"{_checks.listing(guessed)} do not say their target; give {option('outcomes')} only "
            f"that of {group.output.target.name!r}"
        )
    schema = {ROW: pl.UInt32, AS_OF: pl.Date, NUMBER: pl.Float64}
    whole = Outcomes(pl.DataFrame(schema=schema), bool(versioned), notes=notes)
    for found in versioned or usable:
        new = found.reports.join(whole.reports.drop_nulls(NUMBER), ROW, "anti")
        whole.reports = pl.concat([whole.reports.join(new, ROW, "anti"), new])
        whole.sources += found.sources * bool(new[NUMBER].count())
        whole.notes += found.notes
    return whole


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


def _matched(config: Config, source: Source, group: Group) -> Outcomes | None:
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
    versions = rows.group_by(*keys, AS_OF).agg(value.min(), pl.col(_UNREAD).any(), differ=differ)
    found = Outcomes(pl.DataFrame(), source.versioned, [source.name])
    if len(disputed := versions.filter("differ")):
        twice = rows.join(disputed, [*keys, AS_OF], "semi", nulls_equal=True)
        found.notes.append(
            f"left out {counted(len(disputed), 'outcome')} given twice with different values"
        )
        found.notes += _why_twice(config, source, group, twice, keys)
    if unread := versions[_UNREAD].sum():
        found.notes.append(f"left out {counted(int(unread), 'outcome')} that could not be read")

    # An oracle's as_of names the version that a row was made from, and not when it was first known.
    if source.is_oracle and dated and versions.n_unique(keys) == len(versions):
        found.versioned = False
    versions = versions.select(
        *keys, AS_OF, pl.when(pl.col("differ")).then(None).otherwise(value).alias(NUMBER)
    )
    day = pl.col(TIME)
    if found.versioned:
        versions = versions.with_columns(pl.col(AS_OF).fill_null(NEVER)).sort(AS_OF)
        versions = versions.filter(value.ne_missing(value.shift().over(keys)))
        # A report of a day that has not yet come is of a part of it.
        day = pl.max_horizontal(TIME, AS_OF)
    reports = versions.join(tasks, keys, nulls_equal=True).sort(ROW, AS_OF)
    reports = reports.select(ROW, day.fill_null(NEVER).alias(AS_OF), NUMBER)
    found.reports = reports.unique([ROW, AS_OF], keep="last", maintain_order=True)
    return found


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
        place = pl.when(number == 1).then(_places(output, own[ID]))
        place = place.when((number == 0) & (output.kind == "cdf")).then(end)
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


def _beyond(output: Output) -> pl.Expr:
    return ~pl.col(NUMBER).is_between(output.low - SLACK, output.high + SLACK)


def _other_units(config: Config, group: Group, reports: pl.DataFrame) -> str | None:
    """The evidence, if there is any. What the round may know is judged alone, if it is enough."""
    cutoff, value = config.rounds[group.tasks[ROUND][-1]].cutoff, pl.col(NUMBER)
    known, every = (
        x.sort(AS_OF).unique(ROW, keep="last").drop_nulls(NUMBER)
        for x in (reports.filter(pl.col(AS_OF) <= cutoff), reports)
    )
    rows, output = known if len(known) >= _ENOUGH else every, group.output
    # Zero is the same in all units.
    nonzero = rows.filter(value != 0)
    if len(beyond := nonzero.filter(_beyond(output))) >= max(3, len(nonzero) / 4):
        limits = f"{output.low:g} to {output.high:g}"
        return (
            f"{len(beyond):,} of {len(rows):,} outcomes are outside the target's limits, {limits}"
        )
    middles = group.middles[rows[ROW]].select(pl.concat_list(pl.all()).list.median()).to_series()
    if (rows[NUMBER] < 0).any() or (middles < 0).any():
        return None
    ratios = (rows[NUMBER] / middles).filter(middles > 0).to_numpy()
    for off in (ratios > _TIMES, ratios[ratios > 0] < 1 / _TIMES):
        if len(off) >= _ENOUGH and off.mean() > _MOST:
            usual = figure(np.median(ratios[ratios > 0]))
            return f"its outcomes are about {usual} times the forecasts"
    return None


def _leave_out_beyond_limits(output: Output, found: Outcomes) -> None:
    if len(beyond := found.reports.filter(_beyond(output))):
        tasks = counted(beyond[ROW].n_unique(), "task")
        found.notes.append(f"left out the outcomes of {tasks} that are outside the target's limits")
        found.reports = found.reports.with_columns(pl.when(~_beyond(output)).then(NUMBER))
