"""What is new in a day's table, beside what a state holds."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from wakeful._daily.store import ROW, Store, latest, matrix, span
from wakeful._inputs.arrays import Flags, Floats
from wakeful._tables import versions
from wakeful._tables.frames import Form, Tables, spread_out, values_in
from wakeful._wording import option


def outcome_columns(form: Form) -> list[str]:
    return [
        "series",
        "time",
        *["tie"] * (form.issued is None),
        *["known"] * form.versioned,
        "value",
    ]


def stored_outcomes(store: Store, form: Form, times: pl.Series) -> pl.DataFrame:
    """Those of these times, in the order in which they were given."""
    names = ", ".join(outcome_columns(form))
    found = store.at_times(f"SELECT run, {names} FROM outcomes WHERE {{}}", times)
    # They mostly are in order, and DuckDB would hold a second copy to sort them.
    return (found if found["run"].is_sorted() else found.sort("run", maintain_order=True)).drop(
        "run"
    )


def usable(outcomes: pl.DataFrame, rows: pl.DataFrame, form: Form, revise: bool) -> pl.DataFrame:
    """The effective versions of stored outcomes, each for one series and tie."""
    outcomes = spread_out(outcomes, form.labels)
    if "tie" in outcomes.columns and outcomes["tie"].has_nulls():
        # One from a table of outcomes serves every row of its series and time.
        ties = rows.filter(pl.col("tie") > 0).select("series", "time", "tie").unique()
        numbered = outcomes.with_row_index()
        more = numbered.filter(pl.col("tie").is_null()).drop("tie").join(ties, ["series", "time"])
        outcomes = (
            pl.concat(
                [numbered.fill_null(strategy="zero").with_columns(numbered["value"]), more],
                how="diagonal",
            )
            .sort("index")
            .drop("index")
        )
    return versions.effective(outcomes, revise=revise)


def _dated(store: Store, given: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """An outcome that does not say when it was known can only correct one that did."""
    key = ["series", "time"]
    last = stored.group_by(key).agg(before=pl.col("known").max())
    given = given.join(last, key, "left", maintain_order="left").with_columns(
        known=pl.coalesce("known", "before")
    )
    undated = given.filter(pl.col("known").is_null())
    if len(
        undated.join(
            store.at_times("SELECT series, time FROM forecasts WHERE {}", undated["time"]),
            key,
            "semi",
        )
    ):
        raise ValueError(
            f"outcomes for rows of earlier runs must have the column of {option('known_after')} too"
        )
    return given.drop_nulls("known").drop("before")


@dataclass(frozen=True)
class Outcomes:
    """The effective versions for the times that a table touches, before it and with it."""

    before: pl.DataFrame
    after: pl.DataFrame
    # The rows to store.
    new: pl.DataFrame

    @classmethod
    def of(cls, store: Store, tables: Tables, revise: bool) -> "Outcomes":
        form, rows = tables.form, tables.forecasts
        columns, given = outcome_columns(form), tables.outcomes
        given = given.with_columns(
            pl.lit(None, pl.UInt32 if name == "tie" else store.dtype).alias(name)
            for name in columns
            if name not in given.columns
        ).select(columns)
        stored = stored_outcomes(store, form, pl.concat([rows["time"], given["time"]]))
        if form.versioned and given["known"].has_nulls():
            given = _dated(store, given, stored)
        if len(stored):
            first = pl.selectors.by_name("tie", require_all=False).fill_null(0)
            last = (
                stored.with_columns(first).unique(columns[:-1], keep="last").with_columns(held=True)
            )
            both = given.with_columns(first).join(last, columns[:-1], "left", maintain_order="left")
            given = given.filter(
                both.select(
                    pl.col("held").is_null()
                    | versions.differ(pl.col("value"), pl.col("value_right"))
                ).to_series()
            )
        before = usable(stored, rows, form, revise)
        return cls(
            before,
            usable(pl.concat([stored, given]), rows, form, revise) if len(given) else before,
            given,
        )

    def changes(self) -> pl.DataFrame:
        """The versions that are new or gone, and those that stood before them."""
        if not len(self.before) or not len(self.new):
            return self.after if len(self.new) else self.after.clear()
        columns, key = self.after.columns, versions.outcome_key(self.after)
        differing = pl.concat(
            [
                a.join(b, columns, "anti", nulls_equal=True)
                for a, b in [(self.after, self.before), (self.before, self.after)]
            ]
        )
        if "known" not in columns:
            return differing
        firsts = differing.group_by(key).agg(first=pl.col("known").min())
        earlier = self.before.join(firsts, key, maintain_order="left").filter(
            pl.col("known") < pl.col("first")
        )
        return pl.concat([differing, earlier.unique(key, keep="last").select(columns)])

    def last(self, *, before: bool) -> pl.DataFrame:
        frame = self.before if before else self.after
        return (
            frame.unique(versions.outcome_key(frame), keep="last", maintain_order=True).drop_nulls(
                "value"
            )
            if "known" in frame.columns
            else frame
        )

    def has(self, rows: pl.DataFrame, *, before: bool) -> Flags:
        key = versions.outcome_key(self.after)
        return (
            rows.select(key)
            .join(self.last(before=before), key, "left", maintain_order="left")["value"]
            .is_not_null()
            .to_numpy()
        )

    def revised(self, form: Form, rows: pl.DataFrame) -> pl.DataFrame:
        """The outcomes that now have another `value` than `before`, learned or not."""
        key, before = versions.outcome_key(self.before), self.last(before=True)
        if not len(before):
            return before.with_columns(before="value")
        given = usable(self.new.drop("known", strict=False), rows, form, True)
        both = given.join(before.select(*key, before="value"), key)
        return both.filter(versions.differ(pl.col("value"), pl.col("before")))


@dataclass(frozen=True)
class Rows:
    """For each of a table's rows, what becomes of it."""

    # Its forecasts, with those that the state had for other experts.
    values: Floats
    # It is stored as a new version; which is used; and which is issued now.
    stored: Flags
    used: Flags
    issued: Flags
    # It was issued before, and then had its outcome.
    finished: Flags
    known: Flags

    @classmethod
    def of(
        cls, store: Store, tables: Tables, outcomes: Outcomes, spoken: Flags, barred: Flags
    ) -> "Rows":
        """For the `spoken` experts a gap is news. The `barred` ones are now left out."""
        rows, form = tables.forecasts, tables.form
        values, everything = values_in(rows, form), np.ones(len(rows), bool)
        held = store.frame(
            "SELECT run, series, issue, time, tie, used, forecasts, awake FROM forecasts "
            "WHERE issue BETWEEN ? AND ? AND issue IN (FROM wanted)",
            *span(rows["issue"].unique()),
            wanted=rows.select("issue").unique(),
        )
        keys = rows.select(ROW).with_row_index()
        found = keys.join(latest(held.filter("used")), ROW, maintain_order="left")
        if not len(found):
            return cls(values, everything, everything, everything, ~everything, ~everything)
        at, size = found["index"].to_numpy(), int(np.prod(values.shape[1:]))
        old, new = matrix(found["forecasts"], size).reshape(values[at].shape), values[at]
        clashes, adds = _compared(new, old)
        blank = np.isnan(old).reshape(len(old), -1).all(axis=1)
        settled = (
            outcomes.has(rows, before=False)[at] | outcomes.has(rows, before=True)[at]
        ) & ~blank
        withdrawn = ~np.isnan(old[:, barred]).all(axis=tuple(range(1, old.ndim)))
        if "awake" in rows.columns:
            degrees = matrix(found["awake"], len(spoken), 1), rows["awake"].to_numpy()[at]
            withdrawn |= np.not_equal(*degrees).any(axis=1)
        clashes |= withdrawn & ~settled
        # A row that changes before its outcome is issued anew, with the gaps that it now has.
        replaced = (clashes & ~settled)[:, None] & (spoken | barred)
        kept = np.isnan(new) & ~replaced.reshape(*replaced.shape, *[1] * (new.ndim - 2))
        merged = np.where(
            kept | (~clashes).reshape(-1, *[1] * (new.ndim - 1)) & ~np.isnan(old), old, new
        )
        refused = clashes & settled
        if refused.any():
            again = keys.join(held.filter(~pl.col("used")), ROW)
            seen = again["index"].to_numpy()
            same = ~np.any(
                _compared(
                    values[seen], matrix(again["forecasts"], size).reshape(values[seen].shape)
                ),
                axis=0,
            )
            clashes &= ~(refused & np.isin(at, seen[same]))
            adds &= ~refused
        values, stored, used, issued, known = (
            values.copy(),
            everything.copy(),
            everything.copy(),
            everything.copy(),
            ~everything,
        )
        values[at] = np.where(refused.reshape(-1, *[1] * (new.ndim - 1)), new, merged)
        stored[at], used[at], issued[at], known[at] = (
            clashes | adds,
            ~refused,
            (clashes | adds) & ~settled,
            True,
        )
        return cls(
            values, stored, used, issued, known & ~issued & outcomes.has(rows, before=True), known
        )

    def without(self, rows: Flags) -> "Rows":
        return replace(
            self,
            stored=self.stored & ~rows,
            issued=self.issued & ~rows,
            finished=self.finished | rows,
        )


def _compared(new: Floats, old: Floats) -> tuple[Flags, Flags]:
    """The rows in which a forecast has changed, and those which have one that was missing."""
    new, old = (
        new.reshape(len(new), -1 if len(new) else 0),
        old.reshape(len(old), -1 if len(old) else 0),
    )
    with np.errstate(over="ignore", invalid="ignore"):
        clashes = ~np.isclose(new, old, versions.SAME, 0) & ~np.isnan(new) & ~np.isnan(old)
    return np.asarray(clashes.any(axis=1)), np.asarray((np.isnan(old) & ~np.isnan(new)).any(axis=1))
