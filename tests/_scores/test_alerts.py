"""Each fault raises its own alert on the day, and clean tables raise next to none."""

import json
import pickle
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import wakeful
from daily_cases import DAILY_CASES, SAVED
from wakeful import losses, rules

DAYS, EXPERTS = 30, ["a", "b", "c", "d"]
# How a day's rows are laid out: their number, and the options that say so.
SHAPES = {
    "one row": (1, {}),
    "hours": (24, {"every": "1d"}),
    "hourly series": (24, {"every": "1d", "series": "hour"}),
    "issued": (24, {"issued": "issued"}),
}


def prices(per_day, days=DAYS + 2):
    rng = np.random.default_rng(per_day)
    time = pd.date_range("2024-01-01", periods=days * per_day, freq=f"{24 // per_day}h")
    y = 60 + 10 * np.sin(time.hour.to_numpy() / 4) + rng.normal(0, 5, len(time))
    table = pd.DataFrame({"time": time, "issued": time.floor("D") - pd.Timedelta("1h"), "y": y})
    for name, noise in zip(EXPERTS, [2, 2.5, 2.5, 8], strict=True):
        table[name] = y + rng.normal(0, noise, len(y))
    return table


class Desk:
    """Each day's file has yesterday's rows with their outcomes, and today's without."""

    def __init__(self, folder, shape, **options):
        self.per_day, layout = SHAPES[shape]
        self.table = prices(self.per_day).drop(columns=[] if "issued" in layout else ["issued"])
        self.options = {"time": "time", "state": folder / "s.wakeful", **layout, **options}
        self.run(self.file(DAYS - 1, DAYS))

    def file(self, day=DAYS, days=2):
        table = self.table[(day + 1 - days) * self.per_day : (day + 1) * self.per_day].copy()
        self.today, self.yesterday = table.index[-self.per_day :], table.index[: self.per_day]
        table.loc[self.today, "y"] = np.nan
        return table

    def run(self, table, **options):
        return wakeful.combine(table, **self.options, **options)


def broken(desk, fault):
    table = desk.file(days=3 if fault == "revised" else 2)
    today, yesterday = desk.today, desk.yesterday
    match fault:
        case "times 1000" | "zeros" | "blank":
            table.loc[today, "a"] *= {"times 1000": 1000, "zeros": 0, "blank": np.nan}[fault]
        case "frozen":
            table.loc[today, "a"] = table.loc[yesterday, "a"].to_numpy()
        case "renamed":
            table["a2"] = table["a"].where(table.index.isin(today))
            table.loc[today, "a"] = np.nan
        case "new":
            table["e"] = (table["a"] + 1).where(table.index.isin(today))
        case "nobody":
            table.loc[today[-1], EXPERTS] = np.nan
        case "wild outcome":
            table.loc[yesterday[-1], "y"] *= 10
        case "revised":
            table.loc[yesterday[-1], "y"] += 1
        case "overwritten":
            table.loc[yesterday, "a"] = table.loc[yesterday, "y"]
    return table


FAULTS = {
    "times 1000": {("wild_forecast", "a")},
    "zeros": {("wild_forecast", "a")},
    "blank": {("missing", "a")},
    "frozen": {("frozen", "a")},
    "renamed": {("renamed", "a"), ("new_expert", "a2")},
    "new": {("new_expert", "e")},
    "nobody": {("no_forecast", None)},
    "wild outcome": {("wild_outcome", None)},
    "revised": {("revised_outcome", None)},
    "overwritten": {("changed_forecast", None)},
}


def kinds(result):
    alerts = (
        pl.from_pandas(x) if isinstance(x := result.alerts(), pd.DataFrame) else pl.DataFrame(x)
    )
    return set(zip(alerts["kind"], alerts["expert"], strict=True))


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("rule", [None, rules.MLpol()], ids=["auto", "mlpol"])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_fault_raises_its_own_alert_on_the_day(tmp_path, shape, rule):
    desk = Desk(tmp_path, shape, rule=rule)
    before = files_in(tmp_path)
    for fault, expected in FAULTS.items():
        with pytest.raises(ValueError, match="nothing was saved. Alert") as caught:
            desk.run(broken(desk, fault), strict=True, revise=fault != "revised")
        also = {("frozen", "a")} if fault == "zeros" and desk.per_day > 1 else set()
        assert kinds(caught.value.result) == expected | also, fault
        assert caught.value.result.alerts()["time"].notna().all()
    assert files_in(tmp_path) == before
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    assert kinds(desk.run(desk.file(), strict=True)) == set()


@pytest.mark.parametrize("fault", ["times 1000", "blank", "frozen", "renamed", "wild outcome"])
def test_an_accepted_fault_is_not_reported_again(tmp_path, fault):
    desk = Desk(tmp_path, "hours")
    table = broken(desk, fault)
    assert "Alert: " in repr(desk.run(table))
    tomorrow = desk.file(DAYS + 1)
    if fault == "renamed":
        tomorrow = tomorrow.rename(columns={"a": "a2"})
    elif fault != "wild outcome":
        tomorrow.loc[desk.yesterday, "a"] = table.loc[desk.yesterday, "a"]
    assert kinds(desk.run(tomorrow, strict=True)) == set()
    assert kinds(wakeful.history(desk.options["state"])) == FAULTS[fault]


def test_a_late_feed_and_a_second_run_are_no_repeats(tmp_path):
    desk = Desk(tmp_path, "issued")
    desk.run(broken(desk, "blank"))
    assert kinds(desk.run(desk.file())) == kinds(desk.run(desk.file())) == set()


@pytest.mark.parametrize("shape", ["hourly series", "issued"])
def test_an_outcome_from_its_own_table_is_checked_and_keyed(tmp_path, shape):
    desk = Desk(tmp_path, shape)
    table = broken(desk, "wild outcome")
    truth = table.loc[desk.yesterday, ["time", "y"]]
    alerts = desk.run(table.loc[desk.today].drop(columns="y"), outcomes=truth).alerts()
    assert alerts[["time", "kind", "value"]].to_numpy().tolist() == [
        [truth.time.iloc[-1], "wild_outcome", truth.y.iloc[-1]]
    ]


def test_a_revision_that_was_asked_for_stops_nothing(tmp_path):
    desk = Desk(tmp_path, "one row")
    result = desk.run(broken(desk, "revised"), revise=True, strict=True)
    assert kinds(result) == FAULTS["revised"]


@pytest.mark.parametrize("experts", [["a"], ["a", "b"]])
def test_few_experts_are_checked_too(experts):
    table = prices(1)[["time", "y", *experts]]
    table.loc[31, ["y", "a"]] = np.nan, 60_000
    assert kinds(wakeful.combine(table, time="time")) == {("wild_forecast", "a")}


def test_habits_and_poor_experts_raise_nothing():
    table = prices(1, 300).drop(columns="issued")
    table["weekdays"] = (table.y + 0.5).where(table.time.dt.weekday < 5)
    table["weekly"] = table.y.groupby(table.index // 7).transform("mean")
    table["constant"] = 60.0
    table["poor"] = (table.y * 3).where(table.index != 200)
    alerts = wakeful.combine(table, time="time", rule=rules.MLpol()).alerts()
    assert alerts[alerts.time > "2024-01-21"].empty


def test_strict_minds_only_the_newest_rows():
    table = prices(1).drop(columns="issued")
    table.loc[20, "a"] *= 1000
    table.loc[31, "y"] = np.nan
    assert "Other alerts: wild forecast (1)" in repr(
        wakeful.combine(table, time="time", strict=True)
    )
    for cell in [(31, "b"), (30, "y")]:
        spoiled = table.copy()
        spoiled.loc[cell] *= 1000
        with pytest.raises(ValueError, match="wild"):
            wakeful.combine(spoiled, time="time", strict=True)


def test_coverage_that_drifts_is_reported_once_in_one_run_or_daily(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.normal(50, np.where(np.arange(100) < 60, 1, 12))
    table = pl.DataFrame({"t": range(100), "y": y, "a": [[48.0, 50.0, 52.0]] * 100})
    options = {"time": "t", "loss": losses.Pinball([0.025, 0.5, 0.975]), "rule": rules.MLpol()}
    ((time, _, kind, covered),) = wakeful.combine(table, **options).alerts().rows()
    assert kind == "coverage" and 60 < time < 72 and covered < 0.6
    parts = [table[:62], *(table[n : n + 1] for n in range(62, 76))]
    daily = [wakeful.combine(part, state=tmp_path / "s", **options).alerts() for part in parts]
    assert pl.concat(daily).rows() == [(time, None, kind, covered)]


def test_a_large_table_is_checked_in_its_latest_issues(monkeypatch):
    monkeypatch.setattr("wakeful._scores.alerts.window.FORECASTS", 100)
    table = prices(1, 200).drop(columns="issued")
    table.loc[170:190, "b"] = np.nan
    table.loc[[50, 199], ["a", "c"]] *= np.array([[1, 1000], [0, 1]])
    assert kinds(wakeful.combine(table, time="time")) == {("wild_forecast", x) for x in "ac"}


def test_the_memory_stops_growing(tmp_path):
    table, sizes = prices(1, 400).assign(y=lambda x: x.y.where(x.index % 3 > 0)), []
    for rows in [table[:200], table[200:]]:
        wakeful.combine(rows, time="time", issued="issued", interval=0.9, state=tmp_path / "s")
        with duckdb.connect(tmp_path / "s", read_only=True) as state:
            sizes += state.sql("SELECT len(value) FROM settings WHERE name = 'alerts'").fetchall()
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize("kind", [pl.DataFrame, pa.table, dict])
def test_alerts_come_in_the_kind_that_went_in(kind):
    table = kind({"y": [1.0, 2.0, 3.0], "a": [1.0, 2.0, None], "b": [1.5, 2.5, None]})
    alerts = wakeful.combine(table).alerts()
    assert type(alerts) is (pl.DataFrame if kind is dict else type(table))
    assert pl.DataFrame(alerts).to_dicts() == [
        {"row": 2, "expert": None, "kind": "no_forecast", "value": None}
    ]


@pytest.mark.parametrize("market", ["BE", "DE", "NP"])
@pytest.mark.parametrize("options", [{"every": "1d", "series": "hour"}, {"every": "1d"}])
def test_clean_electricity_prices_raise_few_alerts(shared, market, options):
    table = pl.read_csv(shared / "data" / f"epf_{market}.csv.gz")
    result = wakeful.combine(table, time="time", interval=0.9, **options)
    assert len(result.alerts()) < len(table) / 500


def test_the_command_exits_3_and_writes_nothing(cli):
    table = prices(1).drop(columns="issued")
    table[:31].to_csv("old.csv", index=False)
    table[31:].assign(y=np.nan, a=np.nan).to_csv("new.csv", index=False)
    cli("combine old.csv --target y --time time --state s --strict")
    before, command = files_in(Path()), "combine new.csv --state s --out o.csv --report r.html"
    stopped = cli(command, "--strict", code=3)
    assert "Alert: a, which had" in stopped.stderr and "without --strict." in stopped.stderr
    assert (stopped.stdout, files_in(Path())) == ("", before)
    facts = json.loads(cli(command, "--json").stdout)
    assert (facts["alert_counts"], facts["newest_alerts"]) == ({"missing": 1}, 1)
    assert facts["alerts"][0]["row"] == "time 2024-02-01"
    assert "is missing (time 2024-02-01)" in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize("shape", SHAPES)
def test_a_broken_majority_is_named_and_the_sound_experts_are_not(tmp_path, shape):
    desk = Desk(tmp_path, shape)
    layout = {name: x for name, x in desk.options.items() if name != "state"}
    for names in ["ab", "abc", "abcd"]:
        for factor, code in [(0, -990), (0, 0), (10, 0), (0, 1e300)]:
            for days, options in [(2, desk.options), (DAYS + 1, layout)]:
                table = desk.file(days=days)
                cells = desk.today, list(names)
                table.loc[cells] = table.loc[cells] * factor + code
                with pytest.raises(wakeful.AlertError) as caught:
                    wakeful.combine(table, **options, strict=True)
                found = {x for x in kinds(caught.value.result) if x[0] != "frozen"}
                assert found == {("wild_forecast", x) for x in names}, (factor, code, days)


@pytest.mark.parametrize("names", ["abc", "abcd"])
def test_the_outcome_after_a_broken_majority_is_not_blamed(tmp_path, names):
    desk = Desk(tmp_path, "one row")
    table = desk.file()
    table.loc[desk.today, list(names)] = -990
    desk.run(table)
    tomorrow = desk.file(DAYS + 1)
    tomorrow.loc[desk.yesterday, list(names)] = -990
    assert kinds(desk.run(tomorrow)) == set()


def test_zeros_that_the_outcomes_share_are_no_broken_majority():
    table = prices(1, 100).drop(columns="issued")
    table.loc[table.time.dt.dayofweek == 2, ["y", *EXPERTS]] = 0
    assert kinds(wakeful.combine(table, time="time")) == set()


def test_a_series_with_a_recent_zero_does_not_blame_the_sound_expert(tmp_path):
    desk = Desk(tmp_path, "hourly series")
    table = desk.file(days=DAYS + 1)
    table.loc[24 * (DAYS - 5), "y"] = 0
    table.loc[desk.today, ["b", "c", "d"]] = 0
    found = kinds(wakeful.combine(table, time="time", every="1d", series="hour"))
    assert {name for kind, name in found if kind == "wild_forecast"} == {"b", "c", "d"}


def test_a_renamed_column_changes_no_forecast(tmp_path):
    desk = Desk(tmp_path, "issued")
    table, expected = desk.file().rename(columns={"a": "a2"}), FAULTS["renamed"]
    for change, also in [(0, set()), (1, FAULTS["overwritten"])]:
        table.loc[desk.yesterday, "b"] += change
        with pytest.raises(wakeful.AlertError) as caught:
            desk.run(table, strict=True)
        assert kinds(caught.value.result) == expected | also


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_largest_outcomes_overflow_nothing_aloud():
    table = prices(1).drop(columns="issued")
    table.loc[20:21, "y"] = 1.7e308
    assert kinds(wakeful.combine(table, time="time")) == {("wild_outcome", None)}


@pytest.mark.parametrize("rule", [None, rules.MLpol()], ids=["auto", "mlpol"])
def test_intermittent_demand_and_flat_forecasts_raise_nothing(rule):
    random = np.random.default_rng(0)
    demand = random.poisson(2, (60, 8)) * (random.random((60, 8)) < np.linspace(0.05, 0.5, 8))
    issued, series, horizon = (index.ravel() for index in np.indices((44, 8, 3)))
    past = demand[issued[:, None] + np.arange(12), series[:, None]]
    table = {"issued": issued, "time": issued + horizon + 1, "series": series}
    table |= {"y": demand[issued + 12 + horizon, series], "naive": past[:, -1]}
    table |= {"year": past.mean(axis=1).round(3), "quarter": past[:, -3:].mean(axis=1).round(3)}
    keys = {name: name for name in ("issued", "time", "series")}
    assert kinds(wakeful.combine(table, **keys, rule=rule)) == set()


def test_the_rule_the_summary_and_the_alerts_agree_on_what_is_wild():
    table = prices(1, 100).drop(columns="issued")
    table.loc[[40, 41], ["a", "b", "c"]] *= 1000
    table.loc[70, "d"] *= -10
    result = wakeful.combine(table, time="time")
    alerts = result.alerts()
    assert len(alerts) == result.summary().to_dict()["wild_forecasts"] == 7
    rows, columns = table.time.searchsorted(alerts.time), alerts.expert.map(EXPERTS.index)
    assert not result.weights[rows, columns].any()


def test_an_outcome_is_checked_before_it_may_be_learned():
    table = prices(1).drop(columns="issued")
    table.loc[31, "y"] *= 10
    assert kinds(wakeful.combine(table, time="time", delay=3)) == {("wild_outcome", None)}


@pytest.mark.parametrize(
    ("factor", "names", "sentence"),
    [
        (0, "abc", "a, b, c gave 72 wild forecasts"),
        (1000, "abcd", "No sound forecast was left to follow"),
        (np.nan, "ab", "of the weight, are missing"),
    ],
)
def test_one_cause_has_one_sentence(factor, names, sentence):
    table = prices(24).drop(columns="issued")
    today = table.index[-24:]
    table.loc[today, "y"] = np.nan
    table.loc[today, list(names)] *= factor
    text = " ".join(str(wakeful.combine(table, time="time", every="1d").summary()).split())
    assert text.count("Alert:") == 1
    assert sentence in text


@pytest.mark.parametrize("name", ["intervals", "auto"])
def test_a_state_of_format_2_still_knows_what_is_usual(tmp_path, name):
    (state := tmp_path / "s").write_bytes(
        (Path(__file__).parents[1] / f"fixtures/v2/daily-{name}.wakeful").read_bytes()
    )
    table = pl.read_csv(DAILY_CASES[name].table(SAVED + 1).encode(), schema_overrides={"s": str})
    table = table.tail(4).fill_null(strategy="forward").with_columns(table["y"].tail(4))
    table[0, "y"] *= 10
    table[3, "a"] *= 10
    table[3, "b"] *= 10
    found = {x for x in kinds(wakeful.combine(table, state=state)) if x[0].startswith("wild")}
    assert found == {("wild_outcome", None), ("wild_forecast", "a"), ("wild_forecast", "b")}
