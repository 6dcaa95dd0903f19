"""Whatever way the rows reach a state, its forecasts are those of one run on all that is known."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

import wakeful
from backtests import EXPERTS, backtest, known_by, versioned
from support import close
from wakeful import rules
from wakeful._daily import checkpoints

RESULTS = ["prediction", "quantile_0.2", "quantile_0.9"]
KEYS = {"target": "sales", "time": "day", "series": "shop", "quantiles": [0.2, 0.9]}
OUTCOME = ["day", "shop"]


@pytest.fixture(autouse=True)
def frequent_checkpoints(monkeypatch, tmp_path):
    monkeypatch.setattr(checkpoints, "_FEW_ROWS", 1)
    monkeypatch.chdir(tmp_path)


class Feed(RuleBasedStateMachine):
    """Gives any rows and outcomes at any time. The newest issue comes with each run."""

    @initialize(
        seed=st.integers(0, 99),
        dated=st.booleans(),
        calendar=st.sampled_from(["day", "weekday", "numbers"]),
    )
    def start(self, seed, dated, calendar):
        self.folder = tempfile.TemporaryDirectory()
        self.whole = backtest(seed, calendar, 40, (1, 2) if dated else (1,)).drop("lead")
        self.issues = self.whole["made"].unique().sort()
        self.keys, self.unused = (
            KEYS | {"issued": "made" if dated else None},
            [] if dated else ["made"],
        )
        self.truth = self.whole.select(*OUTCOME, "sales").unique(maintain_order=True)
        self.rows, self.outcomes, self.now = self.whole.clear(), self.truth.clear(), 5
        self.give(seed, 0, 0.8, 0.8, False)

    def teardown(self):
        if hasattr(self, "folder"):
            self.folder.cleanup()

    @rule(
        seed=st.integers(0, 99),
        days=st.integers(1, 4),
        rows=st.sampled_from([0, 0.1, 0.7]),
        outcomes=st.sampled_from([0.1, 0.5, 1]),
        corrected=st.booleans(),
    )
    def give(self, seed, days, rows, outcomes, corrected):
        random, self.now = np.random.default_rng(seed), self.now + days
        today, state = self.issues[self.now], Path(self.folder.name, "state")
        old = self.whole.filter(pl.col("made") < today)
        given = pl.concat(
            [old.filter(random.random(len(old)) < rows), self.whole.filter(made=today)]
        )
        truth = self.truth.filter(pl.col("day") <= today)
        truth = truth.filter(random.random(len(truth)) < outcomes)
        truth = truth.with_columns(
            pl.col("sales") + 5 * corrected * (random.random(len(truth)) < 0.2)
        )
        self.rows = (
            pl.concat([self.rows, given]).unique(["made", *OUTCOME]).sort("made", "shop", "day")
        )
        self.outcomes = pl.concat([self.outcomes, truth]).unique(OUTCOME, keep="last")
        ours = wakeful.combine(
            given.drop("sales", *self.unused), outcomes=truth, state=state, **self.keys
        )
        table = self.rows.drop("sales").join(self.outcomes, OUTCOME, "left", maintain_order="left")
        alone = wakeful.combine(table.drop(self.unused), **self.keys)
        count = len(self.whole.filter(made=today))
        close(ours.to_frame()[-count:][RESULTS], alone.to_frame()[-count:][RESULTS], 1e-9)


TestFeed = Feed.TestCase
TestFeed.settings = settings(max_examples=10, stateful_step_count=6)


@pytest.mark.parametrize("role", ["series", "by"])
def test_a_state_with_dated_versions_issues_what_a_backtest_does(role):
    forecasts, reports = versioned(3, issues=12)
    options = KEYS | {"series": None, role: "shop", "issued": "made", "known_after": "as_of"}
    for made in forecasts["made"].unique().sort():
        wakeful.combine(
            forecasts.filter(made=made), outcomes=reports.filter(as_of=made), state="s", **options
        )
    whole = wakeful.combine(forecasts, outcomes=reports.filter(pl.col("as_of") <= made), **options)
    close(wakeful.history("s").to_frame()[:, 3:], whole.to_frame()[:, 3:], 1e-9)
    assert known_by(reports, made).height < reports.height


def test_a_backfill_is_forecast_from_the_versions_known_at_its_issue():
    forecasts, reports = versioned(4)
    options = KEYS | {"issued": "made", "known_after": "as_of", "outcomes": reports}
    missed = pl.col("made") == forecasts["made"].unique().sort()[8]
    wakeful.combine(forecasts.filter(~missed), state="s", **options)
    late = wakeful.combine(forecasts.filter(missed), state="s").to_frame()
    close(
        late[RESULTS],
        wakeful.combine(forecasts, **options).to_frame().filter(missed)[RESULTS],
        1e-9,
    )


def six_day_week(issues):
    days = np.busday_offset("2024-01-01", np.arange(issues + 2), weekmask="1111110")
    whole = backtest(0, "numbers", issues)
    places = {
        name: whole[name].rank("dense").to_numpy() - 1 + (name == "day") for name in ("made", "day")
    }
    return whole.with_columns(**{name: days[x] for name, x in places.items()})


@pytest.mark.parametrize(
    ("whole", "options"),
    [
        (six_day_week(12), {"issued": "made"}),
        (backtest(0, "week", 8, (1,)), {"horizon": "lead"}),
        (backtest(0, "month", 8), {"issued": "made", "known_after": "1mo"}),
        (backtest(0, "hour", 8), {"issued": "made", "rule": rules.FixedShare()}),
    ],
    ids=["six days", "horizons", "a duration", "a new expert"],
)
def test_each_morning_equals_one_run_on_the_times_known_by_then(whole, options):
    unused = "made" if "horizon" in options else "lead"
    whole = whole.with_columns(
        pl.when(pl.col("made") > whole["made"][16 if len(whole) > 16 else 8]).then("pine")
    )
    for made in whole["made"].unique().sort():
        known = whole.filter(pl.col("made") <= made).with_columns(
            pl.when(pl.col("day") <= made).then("sales")
        )
        known = known.drop(name for name in EXPERTS if known[name].is_null().all())
        today, truth = known.filter(made=made), known.filter(day=made).select(*OUTCOME, "sales")
        ours = wakeful.combine(
            today.drop("sales", unused), outcomes=truth, state="s", **KEYS, **options
        )
        alone = wakeful.combine(known.drop(unused), **KEYS, **options)
        close(ours.to_frame()[RESULTS], alone.to_frame()[-len(today) :][RESULTS], 1e-9)
    assert len(wakeful.history("s").predictions) == len(whole)


def test_other_quantiles_and_limits_play_everything_again():
    whole = backtest(0, issues=20).drop("lead")
    early, other = pl.col("made") < whole["made"][-1], {"quantiles": [0.5, 0.9], "limits": (0, 120)}
    wakeful.combine(whole.filter(early), **KEYS, issued="made", state="s")
    ours = wakeful.combine(whole, state="s", **other).to_frame()
    close(
        ours[:, 3:], wakeful.combine(whole, **KEYS | other, issued="made").to_frame()[-4:, 3:], 1e-9
    )
    history = wakeful.history("s").to_frame()
    assert [history[f"quantile_{x}"][-8:].fill_nan(None).count() for x in (0.2, 0.5, 0.9)] == [
        4,
        4,
        8,
    ]


def test_teams_that_come_on_different_days_make_one_round():
    whole = backtest(0, "week", 8, (1,)).drop("lead")
    long = whole.unpivot(
        EXPERTS, index=["made", *OUTCOME, "sales"], variable_name="team"
    ).drop_nulls()
    monday = pl.col("made").dt.truncate("1w")
    long = long.with_columns(made=monday + pl.duration(days=(pl.col("team") == "oak").cast(int)))
    options = KEYS | {"issued": "made", "every": "1w", "forecaster": "team", "value": "value"}
    for made in long["made"].unique().sort():
        truth = long.filter(pl.col("day") <= made).select(*OUTCOME, "sales")
        wakeful.combine(long.filter(made=made).drop("sales"), outcomes=truth, state="s", **options)
    close(
        wakeful.history("s").predictions,
        wakeful.combine(long, **options).to_frame().sort("made", "shop")["prediction"],
        1e-9,
    )
