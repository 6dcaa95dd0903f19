"""Outcomes with several versions, in a backtest."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wakeful
from backtests import known_by, versioned

KEYS = {"target": "sales", "time": "day", "issued": "made", "known_after": "as_of"}
RESULTS = ["prediction", "quantile_0.1", "quantile_0.9"]


@settings(max_examples=8)
@given(st.integers(0, 999), st.sampled_from(["numbers", "week"]), st.sampled_from(["series", "by"]))
def test_each_issue_is_one_run_on_the_versions_known_then(seed, calendar, role):
    forecasts, reports = versioned(seed, calendar)
    options = KEYS | {role: "shop", "quantiles": [0.1, 0.9]}
    whole = wakeful.combine(forecasts, outcomes=reports, **options).to_frame()
    for made in forecasts["made"].unique().sort()[5::2]:
        then = forecasts.filter(pl.col("made") <= made)
        alone = wakeful.combine(then, outcomes=known_by(reports, made), **options).to_frame()
        ours, theirs = (x.filter(pl.col("made") == made)[RESULTS] for x in (whole, alone))
        np.testing.assert_allclose(ours, theirs, rtol=1e-9)
    final = known_by(reports, reports["as_of"].max()).drop("as_of")
    scored = forecasts.join(final, ["day", "shop"], "left", maintain_order="left")
    assert whole["sales"].equals(scored["sales"])


@pytest.mark.parametrize("revise", [True, False])
def test_later_versions_change_nothing_that_was_issued_before_them(revise):
    forecasts, reports = versioned(1)
    moment = forecasts["made"].unique().sort()[8]
    spoiled = reports.with_columns(sales=pl.col("sales") + 500 * (pl.col("as_of") > moment))
    one, other = (
        wakeful.combine(forecasts, outcomes=x, series="shop", revise=revise, **KEYS).predictions
        for x in (reports, spoiled)
    )
    early = (forecasts["made"] <= moment).to_numpy()
    assert (one[early] == other[early]).all()
    assert (one[~early] != other[~early]).any()


def test_without_revising_the_first_reports_stand():
    forecasts, reports = versioned(2)
    firsts = reports.drop_nulls().sort("as_of").unique(["day", "shop"], keep="first")
    kept = wakeful.combine(forecasts, outcomes=reports, series="shop", revise=False, **KEYS)
    alone = wakeful.combine(forecasts, outcomes=firsts, series="shop", **KEYS)
    assert kept.to_frame().equals(alone.to_frame())
