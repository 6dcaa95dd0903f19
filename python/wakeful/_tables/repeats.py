"""Rows that share their keys, and the columns that tell them apart."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import polars as pl

from wakeful import _checks
from wakeful._inputs.arrays import BadValue
from wakeful._inputs.labels import Coded
from wakeful._tables import columns, long
from wakeful._tables.options import Names, Options
from wakeful._tables.parts import Parts
from wakeful._tables.roles import Roles
from wakeful._wording import Refusal, option

_MOST_COLUMNS, _MOST_ROWS = 60, 50_000


def has_repeats(keys: pl.DataFrame) -> bool:
    return keys.hash_rows().n_unique() < len(keys) and keys.n_unique() < len(keys)


@dataclass(frozen=True)
class Repeats:
    parts: Parts
    options: Options
    roles: Roles
    # Columns that are to tell all rows apart, and each row's outcome if the table has it.
    keys: pl.DataFrame
    outcomes: pl.Series | None
    elsewhere: Parts | None

    def refuse(self, models: Coded | None) -> None:
        """Names two rows with one key."""
        rows = self.keys.with_row_index("row").with_columns(
            first=pl.col("row").first().over(self.keys.columns)
        )
        row, first = rows.filter(pl.col("row") != pl.col("first")).select("row", "first").row(0)
        key = "issue, series and time" if self.options.has_issues else "series and time"
        what = "there are two rows"
        if models is not None and long.names_a_forecaster(self.options):
            what = f"{models.labels[models.codes[row]]!r} has two forecasts"
        remedy = self._remedy(self._telling())
        advice = (
            self._advice(remedy)
            if remedy
            else f"remove one, or name the column that tells them apart with {option('series')}"
        )
        with self.parts.places.in_errors():
            problem = f"{what} for one {key}, here and in {self.parts.places.of(first)}; {advice}"
            raise BadValue(row, "", problem, remedy)

    def check_ties(self) -> None:
        """Rows may share a time, as matches do, unless a column makes them series."""
        if not (found := self._telling()):
            return
        rows = self.keys.with_columns(pl.Series("label", self._joint(found)))
        times, count = self.keys.n_unique(), rows["label"].n_unique()
        filled = len(rows) >= 0.5 * times * count and len(rows) >= 1.5 * times
        if times > 1 and 2 * count <= len(rows) and (filled or self._levels_differ(rows["label"])):
            remedy = self._remedy(found)
            raise Refusal(
                f"{self.parts.title}: rows share a time, and {self._advice(remedy)}, or "
                f"{option('ignore', found)} to take them as one series",
                remedy,
            )

    def _joint(self, names: Names) -> Any:
        return pl.DataFrame(
            {str(n): self.parts.codes(name).codes for n, name in enumerate(names)}
        ).hash_rows()

    def _levels_differ(self, label: pl.Series) -> bool:
        if self.outcomes is None or 4 * label.n_unique() > len(label):
            return False
        rows = pl.DataFrame({"label": label, "y": self.outcomes.rank()})
        within = (pl.col("y") - pl.col("y").mean().over("label")).var()
        return bool(rows.select(within < 0.5 * pl.col("y").var()).item())

    def _telling(self) -> list[Hashable]:
        """The fewest unused columns with which nearly all keys are distinct, or none."""
        parts, known = self.parts, set(self.options.before.experts)
        numbers = (
            n
            for n in self.roles.unnamed[:_MOST_COLUMNS]
            if n not in self.roles.unused and n not in known
        )
        rest = [
            n
            for n in numbers
            if columns.is_level(parts, n) or columns.whole_numbers(parts, n) is not None
        ]
        names = [
            n
            for n in [*self.roles.unused[:_MOST_COLUMNS], *rest]
            if not parts.cells(n).dtype.is_nested()
        ]
        key = self.keys.hash_rows()
        sample = (key % (len(key) // _MOST_ROWS + 1) == 0).to_numpy()
        codes = {
            name: column.codes[sample]
            for name in names
            if 2 * len((column := parts.codes(name)).labels) <= len(parts)
        }

        def distinct(chosen: Names) -> int:
            return pl.DataFrame(
                {"key": key.filter(sample)} | {str(n): codes[x] for n, x in enumerate(chosen)}
            ).n_unique()

        chosen: list[Hashable] = []
        start = now = distinct(chosen)
        while (
            now < sample.sum()
            and len(chosen) < 4
            and (free := [n for n in codes if n not in chosen])
        ):
            # A column of few labels that goes far is likelier than one that is nearly an id.
            gains = {n: distinct([*chosen, n]) for n in free}
            best = max(
                free,
                key=lambda n: (
                    (gains[n] / now) ** 2 / len(set(codes[n].tolist())) * (gains[n] > now)
                ),
            )
            if gains[best] == now:
                break
            chosen, now = [*chosen, best], gains[best]
        for name in list(chosen):
            if distinct(fewer := [x for x in chosen if x != name]) == now:
                chosen = fewer
        return chosen if now - start >= 0.98 * (sample.sum() - start) else []

    def _remedy(self, names: Names) -> dict[str, Any]:
        parts, options, remedy = self.parts, self.options, dict[str, Any]()
        for name in names:
            if options.level is None and columns.is_level(parts, name):
                remedy["level"] = name
            elif (
                not long.names_a_forecaster(options)
                and "forecaster" not in remedy
                and self._names_forecasters(name, names)
            ):
                remedy["forecaster"] = name
            else:
                series = remedy.get("series", [*self.roles.series, *["hour"] * self.roles.by_hour])
                remedy["series"] = [*series, name]
        return remedy

    def _names_forecasters(self, name: Hashable, names: Names) -> bool:
        """Forecasters share their outcomes and a column of values, and series do not."""
        if columns.is_named(name, "forecaster"):
            return True
        if self.options.forecaster is None and len(set(self.roles.values) - set(names)) > 1:
            return False
        if self.outcomes is None:
            return (
                self.elsewhere is not None and self.elsewhere.get(name) is None and len(names) == 1
            )
        others = [x for x in names if x != name]
        rows = self.keys.with_columns(
            y=self.outcomes, other=self._joint(others) if others else 0
        ).drop_nulls("y")
        return len(rows) > 0 and rows.n_unique() == rows.drop("y").n_unique()

    def _advice(self, remedy: dict[str, Any]) -> str:
        names = [
            x for given in remedy.values() for x in (given if isinstance(given, list) else [given])
        ]
        new = _checks.listing(repr(name) for name in names if name not in self.roles.series)
        given = " and ".join(
            option(role, x[0] if isinstance(x, list) and len(x) == 1 else x)
            for role, x in remedy.items()
        )
        return f"they differ in {new}: give {given}"
