"""Promotions, and `context=`, which tells such kinds of row apart."""

import numpy as np
import polars as pl
import pytest

import wakeful
from seasons import orange_juice
from support import same

KEYS = {"time": "week", "series": "shop"}
EXPERTS = ["promo_a", "promo_b", "mean", "naive", "smooth"]


def sales(weeks=60, shops=40):
    """Two of five models see the promotions, which multiply sales by 3 to 20."""
    random, rows = np.random.default_rng(0), weeks * shops
    (week, shop), promo = np.divmod(np.arange(rows), shops), random.random(rows) < 0.04
    level = 20 * 1.05**shop
    expected = level * np.where(promo, random.uniform(3, 20, rows), 1)
    y = expected * np.exp(random.normal(0, np.where(promo, 0.3, 0.1)))
    guesses = [expected, expected, level, np.r_[level[:shops], y[:-shops]], level]
    columns = {n: x * random.lognormal(0, 0.1, rows) for n, x in zip(EXPERTS, guesses, strict=True)}
    return pl.DataFrame({"week": week, "shop": shop, "promo": promo, "y": y, **columns})


@pytest.mark.parametrize("role", ["context", "ignore"])
def test_experts_that_foresee_promotions_are_followed_and_raise_few_alerts(role):
    result = wakeful.combine(table := sales(), **KEYS, **{role: "promo"})
    errors = (result.predictions - table["y"].to_numpy())[800:]
    assert np.sqrt(np.mean(errors**2)) < 1.25 * (table["promo_a"] - table["y"])[800:].std()
    assert len(result.alerts()) < len(table) / 500


@pytest.mark.parametrize("factor", [10, 100, 1000])
def test_such_an_expert_is_still_stopped_when_its_feed_breaks(factor):
    table, last = sales(), pl.col("week") == 59
    broken = table.with_columns(promo_a=pl.col("promo_a") * pl.when(last).then(factor).otherwise(1))
    result = wakeful.combine(broken, **KEYS, context="promo", experts=EXPERTS)
    ratios = (result.predictions / table["y"].to_numpy())[-40:]
    # In a promotion, ten times too much is not beyond what such an expert has foreseen.
    assert ratios[~table["promo"].to_numpy()[-40:] | (factor > 10)].max() < 2
    assert len(result.alerts().filter(last, expert="promo_a", kind="wild_forecast")) >= min(
        factor / 3, 30
    )


def test_each_context_is_calibrated_apart_and_can_be_grouped_by():
    options = {"quantiles": [0.95], "interval": 0.8, "context": "promo"}
    result = wakeful.combine(table := sales(100, 100), **KEYS, **options)
    found = result.coverage(by="promo")
    assert found["promo"].to_list() == [False, False, True, True]
    assert (found["covered"] - found["level"]).abs().max() < 0.05
    rows = result.scores(by="promo").filter(forecaster="combined")["rows"]
    assert rows.to_list() == [(~table["promo"]).sum(), table["promo"].sum()]
    assert result.experts == EXPERTS
    assert result.to_frame()["promo"].equals(table["promo"])


def test_every_spelling_and_layout_gives_the_same(cli):
    table, options = sales(20, 10), {"interval": 0.8, **KEYS}
    expected = wakeful.combine(table, context="promo", **options).upper
    assert (expected != wakeful.combine(table, ignore="promo", **options).upper).any()
    marked = table.with_columns(promo=pl.when("promo").then(pl.lit("leaflet")), chain=pl.lit("x"))
    same(wakeful.combine(marked, context=["promo", "chain"], **options).upper, expected)
    long = table.unpivot(EXPERTS, index=["week", "shop", "promo", "y"], variable_name="model")
    found = wakeful.combine(long, context="promo", forecaster="model", value="value", **options)
    assert found.upper == pytest.approx(expected)
    table.write_csv("sales.csv")
    cli("combine sales.csv --time week --series shop --context promo --interval 0.8 --out out.csv")
    assert pl.read_csv("out.csv")["upper"].to_numpy()[10:] == pytest.approx(expected[10:])


def test_what_cannot_be_a_context_is_refused():
    table = sales(20, 10)
    for column, message in [("y", "two roles"), ("mean", "at most 64"), ("sale", "no column")]:
        with pytest.raises(ValueError, match=message):
            wakeful.combine(table.drop("promo"), context=column, **KEYS)
    long = table.unpivot(EXPERTS, index=["week", "shop", "promo", "y"], variable_name="model")
    long[0, "promo"] = not long[0, "promo"]
    with pytest.raises(ValueError, match="row 0.*different contexts"):
        wakeful.combine(long, context="promo", forecaster="model", value="value", **KEYS)


def test_no_row_depends_on_a_later_context_or_outcome():
    table, later = sales(30, 10), pl.col("week") >= 20
    spoiled = table.with_columns(
        promo=pl.when(pl.col("week") > 20).then(pl.lit("new")).otherwise(pl.col("promo").cast(str)),
        y=pl.when(later).then(pl.col("y") + 5).otherwise("y"),
    )
    one, other = (
        wakeful.combine(x, context="promo", interval=0.8, **KEYS) for x in (table, spoiled)
    )
    same(one.upper[:210], other.upper[:210])
    assert (one.upper[210:] != other.upper[210:]).all()


def test_a_state_gives_what_one_run_gives(tmp_path):
    table = sales(12, 10).with_columns(promo=pl.when("promo").then(pl.lit("leaflet")))
    options = {"context": "promo", "interval": 0.8, **KEYS}
    wakeful.combine(table[:90], state=tmp_path / "s", **options)
    corrected = table.with_columns(pl.col("y") + (pl.col("week") == 3))
    found = wakeful.combine(corrected[:100], state=tmp_path / "s").upper
    same(found[-10:], wakeful.combine(corrected, **options).upper[90:100])
    assert wakeful.history(tmp_path / "s").coverage(by="promo")["promo"].n_unique() == 2


def test_orange_juice(shared):
    rmsse, covered, alerts = orange_juice(shared / "data", "context")
    assert rmsse <= 0.79
    assert covered == pytest.approx([0.95, 0.95], abs=0.02)
    assert alerts < 20
