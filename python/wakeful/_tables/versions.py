"""Outcomes with several versions, each dated by when it became known."""

import polars as pl

# Text and single precision do not give back the last digits.
SAME = 2e-7


def differ(one: pl.Expr, other: pl.Expr) -> pl.Expr:
    return ((one - other).abs() > SAME * other.abs()).fill_null(one.is_null() != other.is_null())


def outcome_key(outcomes: pl.DataFrame) -> list[str]:
    return [name for name in ("series", "time", "tie") if name in outcomes.columns]


def effective(outcomes: pl.DataFrame, *, revise: bool = True) -> pl.DataFrame:
    """The versions that say something new, in order. Without `revise`, the first of each outcome.

    Of rows that have the same date, or none, the later corrects the earlier.
    """
    key, dated = outcome_key(outcomes), "known" in outcomes.columns
    whole = [*key, *["known"] * dated]
    if outcomes.select(whole).hash_rows().n_unique() < len(outcomes):
        outcomes = outcomes.unique(whole, keep="last" if revise else "first", maintain_order=True)
    if not dated:
        return outcomes
    outcomes = outcomes.sort([*key, "known"])
    same = pl.all_horizontal(pl.col(name) == pl.col(name).shift() for name in key)
    before = pl.when(same).then(pl.col("value").shift())
    outcomes = outcomes.filter(differ(pl.col("value"), before))
    return outcomes if revise else outcomes.unique(key, keep="first", maintain_order=True)


def with_successors(versions: pl.DataFrame, name: str) -> pl.DataFrame:
    """With `until`: the next version's value in the column `name`, or null for the last."""
    same = pl.all_horizontal(pl.col(key) == pl.col(key).shift(-1) for key in outcome_key(versions))
    return versions.with_columns(until=pl.when(same).then(pl.col(name).shift(-1)))


def are_several(outcomes: pl.DataFrame) -> bool:
    """Whether any outcome was corrected or withdrawn."""
    versions = effective(outcomes)
    return versions.n_unique(outcome_key(versions)) < len(versions)
