"""The one road from sheets and options to the two frames."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from wakeful import _limits, losses
from wakeful._inputs.arrays import Floats
from wakeful._inputs.labels import Coded, encode, together
from wakeful._io.sheet import Sheet
from wakeful._settings import Loss
from wakeful._tables import (
    account,
    components,
    context,
    labels,
    layouts,
    long,
    merging,
    outcomes,
    overrides,
    times,
    timing,
    vetting,
)
from wakeful._tables.frames import (
    Form,
    Label,
    Tables,
    groups_of,
    spread_out,
    table_of,
    time_columns,
    values_column,
)
from wakeful._tables.keys import distinct
from wakeful._tables.options import Names, Options, Precedent
from wakeful._tables.parts import shown_by
from wakeful._tables.repeats import Repeats, has_repeats
from wakeful._tables.table import ForecastTable, Origin
from wakeful._time import zones
from wakeful._time.periods import hour_of_day, is_duration, periods
from wakeful._time.stamps import Stamps, kind_of, require_same_kind
from wakeful._wording import option

# Its keys, its order and its results.
_BYTES_FOR_A_ROW = 120


def resolve(
    sheets: list[Sheet], names: Names | None, elsewhere: Sequence[Sheet], options: Options
) -> tuple[Tables, ForecastTable]:
    """The two frames, and their rows with outcomes. `names` are the sheets' forecasters.

    Empties `sheets`, so that their columns can be freed as they are used up.
    """
    road = _Road(layouts.laid_out(sheets, names, elsewhere, options))
    sheets.clear()
    tables = road.tables()
    table = table_of(tables)
    vetting.check(road.parts, road.options, road.roles, tables, table)
    return tables, table


class _Road:
    """Each step adds to `rows`, which has a row for each of the table's until they are merged."""

    def __init__(self, layout: layouts.Layout) -> None:
        self.parts, self.options, self.roles, truth = layout
        if self.roles.level and self.options.loss is None:
            self.options = replace(self.options, loss=self.options.before.loss)
        self.elsewhere = (
            None if truth is None else outcomes.Elsewhere(truth, self.options, self.roles)
        )
        self.rows, self.notes = pl.DataFrame(), list[str]()
        self.spelling = times.spelling_of(self.options, self.options.before.spelling)
        self.time: Stamps | None = None
        self.issued: Stamps | None = None
        self.week_start = self.options.before.week_start
        self.outcome_spelling = self.options.before.outcome_spelling
        # Whether it is known that no two rows have one series and time.
        self.each_time_once = False
        # Key columns whose cells are not those that were given.
        self.made: dict[Hashable, pl.Series] = {}
        self.packed: dict[Hashable, pl.Series] = {}

    def tables(self) -> Tables:
        parts, options, roles = self.parts, self.options, self.roles
        size = len(parts) * (8 * len(roles.values) + _BYTES_FOR_A_ROW)
        _limits.require_memory(
            size, f"{len(parts):,} rows", (f"split them by time, and use {option('state')}")
        )
        levels, classes = components.read_levels(parts, options, roles)
        columns, own = self._read_numbers(classes)
        written, filled, their_time = self._read_times()
        keys, models = self._read_labels(written if filled is None else None)
        known = self._number_series(keys)

        self._add_issues(written if filled is None else None, known)
        repeats = partial(
            Repeats,
            parts,
            options,
            roles,
            outcomes=own,
            elsewhere=None if self.elsewhere is None else self.elsewhere.parts,
        )
        if filled is None:
            self._check_repeats(repeats, models, levels)
        frame = (
            self._own_outcomes(own)
            if self.elsewhere is None
            else self._their_outcomes(keys, known, their_time, classes)
        )
        if filled is not None and written is not None and self.time is not None:
            self._add_future(written, filled, spread_out(frame, list(known)))
            self._check_repeats(repeats, models, levels)

        if roles.context:
            self.rows = self.rows.with_columns(context.read(parts, roles.context))
        origin = self._origin(order := self._add_rounds(known))
        values = (
            parts.lists(roles.values) if columns is None else parts.matrix(roles.values, columns)
        )
        if len(roles.parts) > 1:
            values = values.reshape(len(values), len(roles.experts) or 1, len(roles.parts))
        experts, loss, values, firsts = self._merged(values, models, levels, order)
        values = components.shaped(values, loss, roles.parts, options.loss)
        if roles.override:
            self.rows = self.rows.with_columns(
                overrides.read(parts, roles.override, self.rows.select(self._key()), firsts, order)
            )
        places, rows = parts.places, self.rows
        if firsts is not None:
            if roles.context:
                row_of = merging.numbered(rows.select(self._key()))[1]
                rows = rows.with_columns(context.merged(parts, rows["context"], row_of, order))
            origin = replace(origin, keeps_index=False).take(firsts)
            places, rows = places.take(firsts), rows[firsts]
        if options.override is not None and not roles.override:
            experts, values, figures = overrides.split_off(places, experts, values, options)
            rows = rows.with_columns(figures)
        if roles.context:
            rows = rows.with_columns(pl.col("context").fill_null(""))
        aligned = as_given = own is not None and firsts is None and self.issued is None
        if own is not None and not aligned:
            filled_in = outcomes.filled_in(frame, self.each_time_once) if firsts is None else None
            aligned, frame = (
                filled_in is not None,
                self._shared(frame) if filled_in is None else filled_in,
            )
        form = Form(
            list(experts),
            values.shape[2:],
            loss,
            list(known),
            len(roles.series) + roles.by_hour,
            _without_rows(self.time),
            _without_rows(self.issued),
            options.known_after if is_duration(options.known_after) else None,
            options.known_column is not None,
        )
        if (
            self.elsewhere is not None
            and options.precedent is None
            and (filled is None or filled.any())
        ):
            outcomes.refuse_unmatched(
                self.elsewhere.parts.title, rows, frame, spread_out(frame, form.labels), form.labels
            )
        return Tables(
            rows.with_columns(values_column(values)),
            frame,
            form,
            aligned,
            replace(origin, has_target=as_given and origin.target in origin.frame.names),
            places,
            account.of(parts, options, roles, form, self.time, self.notes),
            self._precedent(experts, classes),
            piecemeal=firsts is not None,
        )

    def _read_times(self) -> tuple[Stamps | None, Any, Stamps | None]:
        """The issue times as written, their rows if not all have one, and the outcomes' times."""
        parts, options, roles, truth = self.parts, self.options, self.roles, self.elsewhere
        if not roles.time:
            return None, None, None
        time, written, filled = times.read(parts, options, roles, self.spelling)
        theirs = None
        if truth is not None:
            spelling = times.spelling_of(options, options.before.outcome_spelling)
            spelling = replace(
                spelling, epi_weeks=shown_by([time, written or time], self.spelling).epi_weeks
            )
            theirs = truth.times(spelling) if len(truth.parts) else time.take(slice(0))
            if theirs.shown.epi_weeks and not spelling.epi_weeks:
                time, written, filled = times.read(
                    parts, options, roles, replace(self.spelling, epi_weeks=True)
                )
            if len(time):
                require_same_kind(
                    kind_of(theirs),
                    kind_of(time),
                    f"the times in {truth.parts.title}",
                    "the forecasts'",
                )
            zones.require_comparable(time, theirs)
            self.outcome_spelling = shown_by([theirs], spelling)
        self.spelling = shown_by([time, written or time], self.spelling)
        if not len(time):
            # Without rows a column does not show what kind of time it is for.
            time = written = (theirs or options.before.times or time).take(slice(0))
            written, theirs = written if options.has_issues else None, theirs or time
        if not options.has_issues:
            timing.check_without_issues(parts, options, roles, time, self.spelling, {})
        self.time = time
        return written, filled, theirs

    def _read_labels(
        self, issued: Stamps | None
    ) -> tuple[list[tuple[Hashable, Coded]], Coded | None]:
        """The columns of series and groups, and that of the forecasters."""
        names = [*self.roles.series, *self.roles.by, *self.roles.forecaster]
        found = [self.parts.labels(name) for name in names]
        for name, column in zip(names, found, strict=True):
            if name in self.roles.shown and self.parts.is_worth_packing(name, column):
                self.made[name] = pl.Series(
                    column.codes.astype(np.min_scalar_type(len(column.labels)))
                )
                self.packed[name] = pl.Series(column.labels, dtype=pl.String)
        moments = [stamps.instants for stamps in (self.time, issued) if stamps is not None]
        for position, name in enumerate(names):
            others = (
                [*moments, *(x.codes for n, x in enumerate(found) if n != position)]
                if moments
                else []
            )
            found[position], dropped = labels.respelled(found[position], others)
            self.notes += account.respellings(name, dropped)
        models = labels.ordered(found.pop()) if self.roles.forecaster else None
        return list(zip(names, found, strict=False)), models

    def _number_series(self, keys: Sequence[tuple[Hashable, Coded]]) -> dict[Label, int]:
        columns, count = [column for _, column in keys], len(self.parts)
        if self.time is not None and self.roles.by_hour:
            columns.insert(
                len(self.roles.series), encode(hour_of_day(self.time) if count else [], "series")
            )
        joint = together(columns) if columns else Coded(np.zeros(count, np.intp), [()])
        frame = {"series": pl.Series(joint.codes.astype(np.uint32))}
        if self.time is not None:
            frame |= time_columns("time", self.time)
            if self.options.every is not None and not self.options.has_issues:
                frame["period"] = pl.Series(
                    periods(self.time, self.options.every) if count else self.time.local
                )
        self.rows = pl.DataFrame(frame)
        return {(label,) if len(columns) == 1 else label: n for n, label in enumerate(joint.labels)}

    def _read_numbers(
        self, classes: Names | None
    ) -> tuple[list[pl.Series] | None, pl.Series | None]:
        """The columns of forecasts, unless their cells are lists; and the table's own outcomes."""
        parts, roles = self.parts, self.roles
        values = [] if parts.has_lists(roles.values) else roles.values
        if not classes and parts.has_lists(roles.target):
            raise ValueError(f"column {roles.target[0]!r} must hold one number in each row")
        columns = parts.numbers([*values, *([] if classes else roles.target)])
        if not roles.target:
            return columns or None, None
        own = outcomes.class_numbers(parts, roles.target[0], classes) if classes else columns.pop()
        own = outcomes.masked(parts, own, roles.mask)
        timing.refuse_masks(parts, roles.unnamed, own)
        return columns or None, own

    def _add_issues(self, written: Stamps | None, known: dict[Label, int]) -> None:
        parts, options, roles, series = (
            self.parts,
            self.options,
            self.roles,
            self.rows["series"].to_numpy(),
        )
        if self.time is None:
            return
        if options.horizon is not None:
            written, leads = times.from_horizons(parts, options, roles, self.time, series)
            self.rows = self.rows.with_columns([] if leads is None else pl.Series("lead", leads))
        elif times.are_folds(parts, roles):
            written = times.before_firsts(
                options, self.time, series, parts.labels(roles.issued[0]).codes
            )
        if written is not None:
            self.issued, self.rows = (
                written,
                self.rows.with_columns(**time_columns("issued", written)),
            )

    def _add_future(self, cutoffs: Stamps, filled: Any, known: pl.DataFrame) -> None:
        assert self.time is not None
        series, like = self.rows["series"].to_numpy(), self.parts.cells(self.roles.time[0])
        self.issued = times.with_future(
            self.parts, self.options, self.time, series, cutoffs, filled, known
        )
        self.rows = self.rows.with_columns(**time_columns("issued", self.issued))
        self.made[self.roles.issued[0]] = times.as_cells(self.issued, like)

    def _key(self) -> list[str]:
        return [name for name in ("series", "time", "issued", "tie") if name in self.rows.columns]

    def _check_repeats(self, repeats: Any, models: Coded | None, levels: Coded | None) -> None:
        if self.time is None:
            return
        keys = self.rows.select(self._key())
        is_long = models is not None or levels is not None
        for name, column in {"model": models, "level": levels}.items():
            keys = keys.with_columns([] if column is None else pl.Series(name, column.codes))
        if several := len(self.parts.sheets) > 1 and not is_long:
            keys = keys.with_columns(part=self.parts.numbers_of_parts)
        if self.issued is not None and not is_long and not several:
            cells = [self.rows["series"].to_numpy(), self.time]
            self.each_time_once = len(distinct(cells)[0]) == len(keys)
        if (
            (is_long or self.issued is not None or self.roles.unnamed)
            and not self.each_time_once
            and has_repeats(keys)
        ):
            if is_long or self.issued is not None:
                repeats(keys=keys).refuse(models)
            repeats(keys=keys).check_ties()
        if several and self.issued is None:
            self.rows = self.rows.with_columns(
                tie=keys.select(
                    pl.int_range(pl.len(), dtype=pl.UInt32).over(keys.columns)
                ).to_series()
            )

    def _own_outcomes(self, values: pl.Series | None) -> pl.DataFrame:
        assert values is not None
        frame = self.rows.select(x for x in self._key() if x != "issued").with_columns(value=values)
        if self.roles.known and self.time is not None:
            frame = frame.with_columns(
                known=outcomes.known_moments(
                    self.parts, self.roles.known[0], values.is_not_null(), self.time, self.spelling
                )
            )
        return frame

    def _shared(self, frame: pl.DataFrame) -> pl.DataFrame:
        """All the rows of one series and time have one outcome, which any of them can give."""
        return outcomes.agreed(self.parts, frame, versions=False, advice=outcomes.own_advice)

    def _their_outcomes(
        self,
        keys: Sequence[tuple[Hashable, Coded]],
        known: dict[Label, int],
        time: Stamps | None,
        classes: Names | None,
    ) -> pl.DataFrame:
        assert self.elsewhere is not None and time is not None
        series = self.elsewhere.series(
            keys, known, len(self.roles.series) if self.roles.by_hour else None
        )
        frame = self.elsewhere.frame(series, time, classes, self.outcome_spelling)
        if frame["time"].dtype != self.rows["time"].dtype:
            frame, self.rows = (x.cast({"time": pl.Float64}) for x in (frame, self.rows))
        if not self.roles.known:
            return frame
        # The forecasts' own rows say when these are known.
        frame, key = spread_out(frame, list(known)), ["series", "time"]
        values = self.rows.select(key).join(frame, key, "left", maintain_order="left")["value"]
        return frame.join(self._shared(self._own_outcomes(values)).drop("value"), key, "left")

    def _add_rounds(self, known: dict[Label, int]) -> Any:
        """Makes all issues of a period one. Gives the rows in the order of their issue."""
        if self.issued is None or self.time is None or self.options.every is None:
            return None
        starts, self.week_start = times.rounds(self.options, self.issued, self.time)
        _, group_of = groups_of(known, len(self.roles.series) + self.roles.by_hour)
        latest = times.latest_in_round(
            starts, self.issued, group_of[self.rows["series"].to_numpy()]
        )
        order, self.issued = (
            np.argsort(self.issued.instants, kind="stable"),
            self.issued.take(latest),
        )
        self.rows = self.rows.drop("lead", strict=False).with_columns(
            period=starts, **time_columns("issued", self.issued)
        )
        self.made |= {
            name: self.made.get(name, self.parts.cells(name)).gather(latest)
            for name in self.roles.issued
        }
        return order

    def _origin(self, order: Any) -> Origin:
        roles, target = self.roles, self.options.outcome_name
        if self.elsewhere is not None:
            target = self.elsewhere.parts.get(target) or target
        plain = (
            self.parts.sheets[0].given is not None
            and len(self.parts.sheets) == 1
            and not (roles.mask or self.options.dialect.missing)
        )
        own = [
            name
            for name in roles.target
            if plain
            and name in (self.parts.sheets[0].given or ())
            and (self.parts.cells(name).dtype != pl.String or self.parts.share(name) == 0)
        ]
        return Origin(
            self.parts.kept([*roles.shown, *own], self.made),
            roles.shown,
            {},
            (roles.target or [target])[0],
            packed=self.packed,
        )

    def _merged(
        self, values: Floats, models: Coded | None, levels: Coded | None, order: Any
    ) -> tuple[Names, Loss, Floats, Any]:
        """The experts, the loss, the values of each merged row, and its first row if any merge."""
        parts, options, names = self.parts, self.options, self.roles.experts
        loss = options.loss or losses.Square()
        is_long = models is not None or levels is not None
        if not is_long and order is None and (len(parts.sheets) == 1 or self.time is None):
            return names, loss, values, None
        firsts, row_of = merging.numbered(self.rows.select(self._key()))
        if is_long:
            if models is not None:
                names, positions = long.chosen_experts(
                    parts, overrides.among_experts(parts, options), models
                )
                models = Coded(positions[models.codes], names)
            if levels is not None:
                levels, loss = long.shared_levels(parts, options, levels, models)
            return (
                names,
                loss,
                merging.pivoted(values, row_of, len(firsts), models, levels, order),
                firsts,
            )
        if len(firsts) == len(values) or (
            order is None
            and not merging.side_by_side(
                parts, values, row_of, len(firsts), self.roles, self.issued is not None
            )
        ):
            self.rows = self.rows.drop("tie", strict=False)
            return names, loss, values, None
        order = np.arange(len(values)) if order is None else order
        return names, loss, merging.overlaid(values, row_of, len(firsts), order), firsts

    def _precedent(self, experts: Names, classes: Names | None) -> Precedent:
        before = self.options.before
        texts = [
            name
            for name, why in self.roles.left_out.items()
            if why != "not chosen" and self.parts.share(name) is not None
        ]
        return Precedent(
            list(dict.fromkeys([*before.experts, *experts])),
            list(
                dict.fromkeys(
                    [*before.left_out, *(name for name in texts if name not in before.experts)]
                )
            ),
            replace(self.spelling, order=None, format=None),
            replace(self.outcome_spelling, order=None, format=None),
            None,
            self.week_start,
            before.ending
            or (
                self.time is not None
                and self.time.ending is not None
                and bool(self.time.ending.all())
            ),
            self.options.layout == "nixtla",
            classes or before.classes,
        )


def _without_rows(stamps: Stamps | None) -> Stamps | None:
    return None if stamps is None else stamps.take(np.zeros(0, np.intp))
