"""The frame of outcomes, from the forecasts' own rows or from a table of their own."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from wakeful import _checks
from wakeful._inputs.arrays import BadValue, is_missing
from wakeful._inputs.labels import Coded, name_key, together
from wakeful._io.numbers import gap_words
from wakeful._tables import columns, labels
from wakeful._tables.frames import Label
from wakeful._tables.keys import distinct
from wakeful._tables.options import Names, Options
from wakeful._tables.parts import Parts
from wakeful._tables.roles import MASK, Roles
from wakeful._tables.versions import differ, outcome_key
from wakeful._time.stamps import Spelling, Stamps, kind_of, require_same_kind
from wakeful._wording import Refusal, Remedy, option


def class_numbers(parts: Parts, target: Hashable, classes: Names) -> pl.Series:
    """An outcome is the name of a class, or its position."""

    def key(label: Any) -> str:
        return name_key(label).removesuffix(".0")

    numbers = {str(n): n for n in range(len(classes))} | {key(c): n for n, c in enumerate(classes)}
    column, gaps = parts.codes(target), gap_words(parts.sheets[0].dialect)
    for code, label in enumerate(column.labels):
        if not is_missing(label) and key(label) not in numbers and str(label).lower() not in gaps:
            problem = f"{label!r} is none of the classes {_checks.listing(classes)}"
            with parts.places.in_errors():
                raise BadValue(column.first_row(code), f"column {target!r}", problem)
    values = [None if is_missing(label) else numbers.get(key(label)) for label in column.labels]
    return pl.Series(values, dtype=pl.Float64).gather(column.codes)


def masked(parts: Parts, values: pl.Series, mask: Names) -> pl.Series:
    values = values.fill_nan(None)
    return values.set((parts.numbers(mask)[0] == 0).fill_null(False), None) if mask else values


def known_moments(
    parts: Parts, name: Hashable, needed: pl.Series, time: Stamps, spelling: Spelling
) -> pl.Series:
    """When each outcome is known. Rows without one need not say."""
    rows = needed.to_numpy() | parts.filled(name)
    if not rows.any():
        return pl.Series(time.instants).clear(len(rows))
    stamps = parts.loose_stamps([name], spelling, rows)
    require_same_kind(kind_of(stamps), kind_of(time), "the times in known_after", "those in time")
    return pl.Series(stamps.instants).gather(
        pl.Series(np.cumsum(rows) - 1).set(pl.Series(~rows), None)
    )


def agreed(parts: Parts, rows: pl.DataFrame, *, versions: bool, advice: Any) -> pl.DataFrame:
    """One row for each outcome, or version of it. `advice` explains two rows that disagree."""
    key, dated = outcome_key(rows), "known" in rows.columns
    rows = rows.with_row_index("row").filter(pl.col("known" if versions else "value").is_not_null())
    if versions:
        key = [*key, "known"]
        # Beside a value of the same moment, a blank withdraws nothing.
        rows = rows.filter(
            pl.col("value").is_not_null() | pl.col("value").is_null().all().over(key)
        )
    checked = ["value", *(["known"] if dated and not versions else [])]
    ends = [pl.col(n).min().alias(f"{n}_min") for n in checked] + [
        pl.col(n).max().alias(f"{n}_max") for n in checked
    ]
    groups = rows.group_by(key).agg(pl.col("row", *checked).first(), *ends)
    for name in checked:
        low, high = pl.col(f"{name}_min"), pl.col(f"{name}_max")
        if len(odd := groups.filter(differ(low, high) if name == "value" else low != high)):
            same = rows.join(
                odd.top_k(1, by="row", reverse=True), key, "semi", maintain_order="left"
            )
            first, other = (
                same.row(0, named=True),
                same.filter(pl.col(name) != same[name][0]).row(0, named=True),
            )
            what = "outcomes" if name == "value" else "moments at which the outcome is known"
            words, remedy = advice(first["row"], other["row"])
            problem = (
                f"this row and {parts.places.of(first['row'])} give different {what} for one "
                f"series and time, {other[name]} and {first[name]}; {words}"
            )
            with parts.places.in_errors():
                raise BadValue(other["row"], "", problem, remedy)
    groups = groups.select(*key, *checked)
    return groups.sort(key) if versions else groups


def filled_in(rows: pl.DataFrame, each_time_once: bool) -> pl.DataFrame | None:
    """The rows, each with the outcome that any of its series and time has, if those are all equal.

    That is the usual case, and several times as quick as `agreed` and a join.
    """
    if "known" in rows.columns:
        return None
    if each_time_once:
        return rows
    firsts, codes = distinct([rows[name].to_numpy() for name in outcome_key(rows)])
    if len(firsts) == len(rows):
        return rows
    values, shared = rows["value"].to_numpy(), np.full(len(firsts), np.nan)
    given = ~np.isnan(values)
    shared[codes[given]] = values[given]
    shared = shared[codes]
    return (
        None
        if (given & (shared != values)).any()
        else rows.with_columns(value=pl.Series(shared, nan_to_null=True))
    )


def own_advice(first: int, other: int) -> tuple[str, Remedy | None]:
    return f"mend one, or name the columns that tell them apart with {option('series')}", None


@dataclass(frozen=True)
class Elsewhere:
    """The columns of a table of outcomes, beside the forecasts' own."""

    parts: Parts
    options: Options
    roles: Roles

    def _theirs(self, name: Hashable) -> Hashable:
        renamed = {name_key(ours): theirs for ours, theirs in self.options.outcome_keys.items()}
        if name_key(name) in renamed:
            return self.parts.find([renamed[name_key(name)]], "outcome_keys")[0]
        return self.parts.get(name)

    def _free(self) -> list[Hashable]:
        roles, options = self.roles, self.options
        ours = [
            *roles.time,
            *roles.series,
            *roles.by,
            options.outcome_name,
            options.known_column,
            MASK,
        ]
        used = {self._theirs(name) for name in ours if name is not None}
        return [
            name
            for name in self.parts.names
            if name not in used and name not in self.parts.nameless
        ]

    def _renaming(self, ours: Hashable, theirs: Sequence[Hashable]) -> Remedy | None:
        return {"outcome_keys": {ours: theirs[0]}} if len(theirs) == 1 else None

    def _lacking(self, name: Hashable, remedy: Remedy | None) -> Refusal:
        problem = f"{self.parts.title}: {_checks.unknown_column(name, self.parts.names)}"
        return Refusal(
            f"{problem}. If it has another name there, give {option('outcome_keys')}", remedy
        )

    def target(self) -> Hashable:
        if (found := self._theirs(self.options.outcome_name)) is None:
            numbers = [name for name in self._free() if (self.parts.share(name) or 0) > 0.5]
            numbers = [name for name in numbers if columns.is_named(name, "target")] or numbers
            raise self._lacking(
                self.options.outcome_name, {"target": numbers[0]} if len(numbers) == 1 else None
            )
        return found

    def times(self, spelling: Spelling) -> Stamps:
        keys = {
            name_key(name)
            for name in [*self.roles.keys, self.options.outcome_name, self.options.known_column]
        }
        if strange := [name for name in self.options.outcome_keys if name_key(name) not in keys]:
            is_ours = name_key(strange[0]) in map(name_key, self.roles.left_out)
            raise Refusal(
                f"{option('outcome_keys')} names {strange[0]!r}, which is no key of the forecasts",
                {"series": [*self.options.series, strange[0]]} if is_ours else None,
            )
        for name in self.roles.time:
            if self._theirs(name) is None:
                dates = [x for x in self._free() if columns.dates_in(self.parts, x, spelling)]
                named = [x for x in self._free() if columns.is_named(x, "time")]
                raise self._lacking(name, self._renaming(name, dates if len(dates) == 1 else named))
        return self.parts.loose_stamps([self._theirs(name) for name in self.roles.time], spelling)

    def series(
        self, ours: Sequence[tuple[Hashable, Coded]], known: dict[Label, int], hour: int | None
    ) -> Any:
        """Each row's number among the labels, to which those that are new are added."""
        found = []
        for name, column in ours:
            if (own := self._theirs(name)) is None:
                self._refuse_renamed(name, column)
                found.append(Coded(np.zeros(len(self.parts), np.intp), [None]))
                continue
            theirs = self.parts.labels(own)
            places = labels.matches(theirs.labels, column.labels)
            if -1 in places:
                # Their column can spell one label in two ways.
                alike = {labels.folded(label): n for n, label in enumerate(column.labels)}
                places = [
                    n if n >= 0 else alike.get(labels.folded(x), -1)
                    for n, x in zip(places, theirs.labels, strict=True)
                ]
            found.append(
                Coded(
                    theirs.codes,
                    [
                        x if n < 0 else column.labels[n]
                        for n, x in zip(places, theirs.labels, strict=True)
                    ],
                )
            )
        if hour is not None:
            found.insert(hour, Coded(np.zeros(len(self.parts), np.intp), [None]))
        if not found or not len(self.parts):
            return np.zeros(len(self.parts), np.uint32)
        joint = together(found)
        wholes = joint.labels if len(found) > 1 else [(label,) for label in joint.labels]
        return np.array([known.setdefault(label, len(known)) for label in wholes], np.uint32)[
            joint.codes
        ]

    def _refuse_renamed(self, name: Hashable, ours: Coded) -> None:
        for other in self._free():
            if (
                self.parts.cells(other).dtype.is_nested()
                or len((theirs := self.parts.codes(other)).labels) < 2
            ):
                continue
            shared = sum(n >= 0 for n in labels.matches(ours.labels, theirs.labels))
            if 2 * shared > len(ours.labels) and 2 * len(theirs.labels) <= len(theirs):
                problem = (
                    f"{self.parts.title} has no column {name!r}, and its column {other!r} has the "
                    "same labels"
                )
                raise Refusal(
                    f"{problem}; say so with {option('outcome_keys')}",
                    self._renaming(name, [other]),
                )

    def frame(
        self, series: Any, time: Stamps, classes: Names | None, spelling: Spelling
    ) -> pl.DataFrame:
        parts, target = self.parts, self.target()
        values = class_numbers(parts, target, classes) if classes else parts.numbers([target])[0]
        values = masked(parts, values, [MASK] * (MASK in parts.names))
        if len(rows := values.is_infinite().arg_true()):
            with parts.places.in_errors():
                raise BadValue(rows[0], "", f"the outcome is {values[rows[0]]}; it must be finite")
        frame = pl.DataFrame({"series": series, "time": time.instants, "value": values})
        known = (
            None if self.options.known_column is None else self._theirs(self.options.known_column)
        )
        if known is not None:
            frame = frame.with_columns(
                known=known_moments(parts, known, values.is_not_null(), time, spelling)
            )
        return agreed(
            parts,
            frame,
            versions=known is not None,
            advice=lambda *rows: self._advice(spelling, *rows),
        )

    def _advice(self, spelling: Spelling, first: int, other: int) -> tuple[str, Remedy | None]:
        parts = self.parts
        apart = [
            name for name in self._free() if parts.cells(name)[first] != parts.cells(name)[other]
        ]
        if dates := [name for name in apart if columns.dates_in(parts, name, spelling)]:
            words = (
                f"if column {dates[0]!r} says when each was known, give "
                f"{option('known_after', dates[0])}"
            )
            return words, {"known_after": dates[0]} if self.options.has_issues else None
        if lacking := [n for n in [*self.roles.series, *self.roles.by] if self._theirs(n) is None]:
            return (
                f"it has no column {lacking[0]!r}: if that has another name there, give "
                f"{option('outcome_keys')}",
                self._renaming(lacking[0], apart),
            )
        if apart:
            return (
                f"they differ in column {apart[0]!r}: keep the rows that are forecast, or name it "
                f"with {option('series')}",
                None,
            )
        return own_advice(first, other)


def refuse_unmatched(
    title: str,
    keys: pl.DataFrame,
    outcomes: pl.DataFrame,
    spread: pl.DataFrame,
    known: Sequence[Label],
) -> None:
    if not len(keys) or not len(outcomes) or len(spread.join(keys, ["series", "time"], "semi")):
        return

    def shown(frame: pl.DataFrame) -> str:
        label, span = known[frame["series"][0]], frame["time"].to_numpy()
        ends = [
            np.datetime_as_string(x, "auto") if span.dtype.kind == "M" else x
            for x in (span.min(), span.max())
        ]
        series = ", ".join(repr(part) for part in label if part is not None)
        return f"{ends[0]} to {ends[1]}" + f", in series like {series}" * bool(series)

    raise Refusal(
        f"no outcome in {title} matches a forecast, so nothing could be learned. The forecasts are "
        f"for {shown(keys)}, and the outcomes for {shown(outcomes)}"
    )
