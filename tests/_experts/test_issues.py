"""Forecasts made at one time for another."""

import datetime as dt
import json
import pickle
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wakeful
from issued_tables import FLAGS, KEYS, as_of, issued_table, issues_of
from oracle import events
from oracle import forecasts as oracle
from support import EVERY_RULE, NAN, WITH_SLEEPERS, close, each_rule, same
from wakeful import Combiner, losses, rules

EXPERTS = ["near", "far", "gappy"]
CALENDARS = ["numbers", "hour", "day", "weekday", "week", "month", "month end"]


def random_events(seed, stated):
    """Irregular issues, nowcasts, and outcomes that come late, out of order or never."""
    random, forecasts, outcomes = np.random.default_rng(seed), [], {}
    for issue in np.unique(random.integers(14, size=9)).tolist():
        for series in range(2):
            for time in np.unique(issue + random.integers(0, 4, size=2)).tolist():
                values = random.normal(20, 3, 3)
                values[1:][random.random(2) < 0.2] = NAN
                forecasts.append(events.Forecast(issue, series, time, values.tolist()))
                known = time + int(random.integers(1, 5)) if stated else None
                outcomes[series, time] = random.normal(20, 3), known
    outcomes = {key: value for key, value in outcomes.items() if random.random() < 0.85}
    return [forecasts[n] for n in random.permutation(len(forecasts))], outcomes


def played(model, forecasts, outcomes, stated):
    issued, series, time, values = zip(*forecasts, strict=True)
    y, known = zip(
        *(outcomes.get(key, (NAN, None)) for key in zip(series, time, strict=True)), strict=True
    )
    return model.run(
        np.array(values), y, time, series, issued=issued, known_after=known if stated else None
    )


@pytest.mark.parametrize(
    ("rule", "reference"),
    [(rules.MLpol(), oracle.MLpol), (rules.BOA(), oracle.BOA)],
    ids=["mlpol", "boa"],
)
@given(seed=st.integers(0, 9999), stated=st.booleans())
def test_against_the_oracle(rule, reference, seed, stated):
    forecasts, outcomes = random_events(seed, stated)
    expected = events.combine(
        partial(reference, 3), oracle.loss_and_slope("square"), forecasts, outcomes
    )
    close(played(Combiner(rule), forecasts, outcomes, stated).predictions, expected)


@pytest.mark.parametrize("rule", [rules.Auto(), rules.Multitask()], ids=str)
@given(seed=st.integers(0, 9999), stated=st.booleans(), which=st.integers(0, 99))
def test_an_issue_depends_on_no_unknown_outcome_and_learns_every_known_one(
    rule, seed, stated, which
):
    forecasts, outcomes = random_events(seed, stated)
    issue = forecasts[which % len(forecasts)].issued
    known = {
        key for key, (_, at) in outcomes.items() if events.is_known(key[1], at, issue, forecasts)
    }
    spoiled = {key: (y if key in known else -7 * y, at) for key, (y, at) in outcomes.items()}
    rows = [forecast.issued <= issue for forecast in forecasts]
    first, second = (
        played(Combiner(rule, interval=0.8), forecasts, given, stated)
        for given in (outcomes, spoiled)
    )
    for name in ("predictions", "weights", "lower", "upper"):
        same(getattr(first, name)[rows], getattr(second, name)[rows])
    played(model := Combiner(rule), [f for f in forecasts if f.issued <= issue], outcomes, stated)
    due = [f for f in forecasts if f.issued < issue and (f.series, f.time) in known]
    assert model._engine.pool.core.rows_learned == len(due)


def run_on(model, table, **options):
    keys = table["y"], table["for"], table["shop"]
    return model.run(table.drop("y", *KEYS.values()), *keys, issued=table["made"], **options)


def test_a_later_backcast_keeps_its_own_outcome_from_earlier_issues():
    table = {"made": [1, 2, 3, 4], "for": [2, 3, 4, 2], "a": [1, 2, 3, 4.0], "b": [5, 6, 7, 8.0]}
    runs = [wakeful.combine(table | {"y": [y, 1, 1, y]}, issued="made", time="for") for y in (1, 9)]
    same(runs[0].predictions, runs[1].predictions)


@each_rule(
    {name: rule for name, rule in EVERY_RULE.items() if "task" not in name and name != "auto"}
)
def test_each_horizon_is_a_run_with_its_own_delay(rule):
    table = issued_table().drop("gappy")
    found = wakeful.combine(table, **KEYS, rule=rule, interval=0.7)
    for steps in (1, 2, 3):
        rows = ((table["for"] - table["made"]).dt.total_days() == 7 * steps).to_numpy()
        alone = wakeful.combine(
            table.filter(rows).drop("made"),
            time="for",
            series="shop",
            rule=rule,
            interval=0.7,
            delay=steps - 1,
        )
        close([found.predictions[rows], found.upper[rows]], [alone.predictions, alone.upper])


@pytest.mark.parametrize("calendar", CALENDARS)
def test_horizons_are_counted_in_the_tables_own_steps(calendar):
    expected = wakeful.combine(issued_table("numbers"), **KEYS)
    found = wakeful.combine(issued_table(calendar), **KEYS)
    close(found.predictions, expected.predictions)
    figures = found.summary().to_dict()
    assert [(line["horizon"], line["rows"]) for line in figures["horizons"]] == [
        (1, 28),
        (2, 28),
        (3, 28),
    ]
    assert figures["horizon_unit"] == (None if calendar == "numbers" else calendar.split()[0])


def test_issues_a_day_late_and_skipped_weeks_keep_their_horizons():
    table = issued_table(issues=20).filter(~pl.col("made").rank("dense").is_in([5, 6, 11]))
    moved = table.with_columns(pl.col("made") + pl.duration(days=pl.col("made").rank("dense") % 3))
    same(*(wakeful.combine(given, **KEYS).predictions for given in (table, moved)))


def test_many_issues_for_one_target_in_quarters():
    made = np.arange("2001-02", "2009-02", 3, "M8[M]").astype("M8[D]") + 14
    year_end = (made.astype("M8[Y]") + 1).astype("M8[D]") - 1
    y = year_end.astype("M8[Y]").astype(float)
    result = Combiner().run(np.c_[y, y + 2], y, year_end, issued=made, known_after="45d")
    figures = result.summary().to_dict()
    assert ([line["horizon"] for line in figures["horizons"]], figures["horizon_unit"]) == (
        [0, 1, 2, 3],
        "quarter",
    )
    same(result.predictions[:4], y[:4] + 1)
    assert result.weights[-1, 0] > 0.6


def test_a_day_is_one_step_when_the_clocks_change():
    days = pd.Series(pd.date_range("2024-10-20", periods=14, freq="D", tz="Europe/Berlin"))
    result = Combiner().run(np.ones((13, 2)), np.ones(13), days[1:].array, issued=days[:-1].array)
    assert [line["horizon"] for line in result.summary().to_dict()["horizons"]] == [1]


@pytest.mark.parametrize("rule", [rules.Auto(), rules.Multitask(0.3)], ids=str)
def test_sharing_rules_share_across_series_and_horizons(rule):
    table = issued_table("numbers", 40, (2, 3)).with_columns(near=pl.col("near") + 9)
    model = Combiner(rule)
    run_on(model, table)
    assert model.issue({"near": 1, "far": 0}, time=50, issued=41, series="new") < 0.4


@pytest.mark.parametrize("calendar", ["weekday", "month"])
@each_rule({name: WITH_SLEEPERS[name] for name in ("auto", "multitask", "circadian", "mlpol")})
def test_issue_and_observe_in_any_order_equal_one_run(rule, calendar):
    table, model, found = issued_table(calendar), Combiner(rule), {}
    for issue in issues_of(table):
        arrived = table.filter(pl.col("for") == issue).select("for", "shop", "y").unique().sort("y")
        for time, shop, y in arrived.rows():
            model.observe(y, time=time, series=shop)
        for row in table.filter(pl.col("made") == issue).iter_rows(named=True):
            forecasts, keys = (
                {name: row[name] for name in EXPERTS},
                {k: row[v] for k, v in KEYS.items()},
            )
            found[tuple(keys.values())] = model.issue(forecasts, **keys)
        model = pickle.loads(pickle.dumps(model))
    expected = wakeful.combine(table, **KEYS, rule=rule).predictions
    close([found[key] for key in table.select(*KEYS.values()).rows()], expected, 1e-12)


@pytest.mark.parametrize(
    "loss", ["absolute", "log", losses.Pinball([0.2, 0.8]), losses.CRPS([0, 50, 99])], ids=str
)
def test_a_run_gives_late_outcomes_to_what_it_issued(loss):
    def run(model, part):
        values, y = part[EXPERTS].to_numpy(), part["y"].to_numpy()
        if loss == "log":
            values, y = values % 1, y // 1 % 2
        elif loss != "absolute":
            values = (
                values[:, :, None] + [-1, 1]
                if isinstance(loss, losses.Pinball)
                else 1 / (1 + np.exp(values[:, :, None] - loss.grid))
            )
        return model.run(values, y, part["for"], part["shop"], issued=part["made"]).predictions

    table, model = issued_table(), Combiner(loss=loss)
    expected = run(Combiner(loss=loss), table)
    for issue in issues_of(table):
        so_far = as_of(table, issue)
        rows = (so_far["for"] >= issue).to_numpy()
        close(run(model, so_far.filter(rows)), expected[: len(rows)][rows], 1e-12)


def test_what_was_learned_without_issue_times_serves_the_first_horizon():
    model = Combiner(rules.MLpol())
    model.run([[0, 1]] * 5, [0] * 5)
    assert model.issue([3, 9], time=7, issued=6) == 3
    model.observe(9, time=7)
    before = pickle.dumps(model)
    assert (model.predict_one([3, 9]) > 3, pickle.dumps(model)) == (True, before)
    with pytest.raises(ValueError, match="use issue and observe"):
        model.learn_one([3, 9], 3)


def test_groups_are_independent_here_and_on_a_cluster():
    parts = [
        issued_table(calendar, seed=n).with_columns(g=n)
        for n, calendar in enumerate(["week", "month"])
    ]
    expected = np.concatenate(
        [wakeful.combine(part.drop("g"), **KEYS).predictions for part in parts]
    )
    whole = pl.concat(parts).to_pandas()
    same(wakeful.combine(whole, **KEYS, by="g").predictions, expected)
    lazy = wakeful.combine(dd.from_pandas(whole, 3), **KEYS, by="g").to_frame()
    same(lazy.compute(scheduler="sync").sort_index().prediction, expected)
    long = dd.from_pandas(whole.melt([*KEYS.values(), "g", "y"], var_name="model"), 3)
    lazy = wakeful.combine(long, **KEYS, by="g", forecaster="model").to_frame()
    found = whole.merge(
        lazy.compute(scheduler="sync").astype({"shop": object}), on=[*KEYS.values(), "g"]
    )
    close(found.prediction, expected)


def edited(table, row, **cells):
    table = table.clone()
    for name, value in cells.items():
        table[row, name] = value
    return table


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda t: pl.concat([t, t[[7]]]), {}, "row 84: there are two rows .* in row 7"),
        (lambda t: edited(t, 6, y=0.0), {}, "row 6: this row and row 1 give different outcomes"),
        (
            lambda t: edited(t, 9, made=t["for"][9]),
            {"known_after": "0d"},
            "row 9: .* is no forecast",
        ),
        (lambda t: edited(t, 9, made=dt.date(2042, 1, 13)), {}, "row 9: .* year mistyped"),
        (lambda t: edited(t, 9, made=dt.date(2025, 1, 13)), {}, "row 9: .* year mistyped"),
        (lambda t: edited(t, 9, **{"for": dt.date(2204, 1, 20)}), {}, "row 9: .* year mistyped"),
        (
            lambda t: edited(t, 9, made=dt.date(2042, 1, 13), **{"for": dt.date(2042, 1, 20)}),
            {},
            "row 9.* year mistyped",
        ),
        (lambda t: t.with_columns(made=1), {}, "issued are numbers, but those in time are dates"),
        (lambda t: t, {"known_after": "4"}, "needs a unit"),
    ],
)
def test_bad_rows_are_named_and_change_nothing(spoil, options, message):
    table = spoil(issued_table())
    with pytest.raises(ValueError, match=message):
        wakeful.combine(table, **KEYS, **options)
    model = Combiner()
    model.issue({"far": 1}, time="2024-01-06", issued="2023-12-30", series="c")
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        run_on(model, table, **options)
    assert pickle.dumps(model) == before


def test_an_outcome_before_its_forecast_or_given_twice():
    model = Combiner()
    model.issue([1, 2], time=5, issued=1)
    model.observe(1, time=5)
    model.observe(1, time=5)
    with pytest.raises(ValueError, match="given as 1.0, and now as 2.0"):
        model.observe(2, time=5)
    with pytest.raises(ValueError, match="for 5 is known already"):
        model.issue([1, 2], time=5, issued=2)
    with pytest.raises(ValueError, match="not delay="):
        Combiner(delay=1).issue([1, 2], time=5, issued=2)


def test_forecasts_without_an_outcome_expire_after_a_year():
    table, model = issued_table("day", 500, (1,), ("a",)).with_columns(y=None), Combiner()
    figures = run_on(model, table).summary().to_dict()
    assert (figures["expired"], len(model._engine.open_rows()[1])) == (131, 369)


@pytest.mark.parametrize("rule", [rules.Auto(), rules.Ridge(), rules.FixedShare()], ids=str)
def test_nothing_issued_leaves_the_limits(rule):
    table = issued_table().drop("gappy")
    result = wakeful.combine(table, **KEYS, rule=rule, interval=0.9, limits=(49, 51))
    issued = np.array([result.predictions, result.lower, result.upper])
    assert (issued.min(), issued.max()) == (49, 51)
    close(
        result.predictions,
        (result.weights * table["near", "far"].to_numpy()).sum(1) + result.offsets,
    )


def test_a_series_gets_nothing_negative_until_it_has_had_something():
    outcomes = np.r_[40:0:-1, 0, 0.0]
    forecasts = np.r_[outcomes[:40, None] + [5, 6], [[0, 0], [0, 0]]]
    model = Combiner(interval=0.9)
    model.learn_one([-1, -2], -1, series="signed")
    result = model.run(forecasts, outcomes, series=["counts"] * 42)
    assert (result.predictions.min(), result.lower[3:].min()) == (0, 0)


def test_every_public_table_runs_in_one_call_and_one_command(shared, cli):
    folder = shared / "data" / "issued"
    for entry in json.loads((folder / "index.json").read_text()):
        table = pl.read_parquet(path := folder / f"{entry['name']}.parquet")
        value = table.columns[4:-1]
        levels = [name[1:] for name in value]
        options = {"issued": "issued", "time": "time", "series": "series", "forecaster": "model"}
        options["known_after"] = entry["known_after"]
        flags = [f"--{name.replace('_', '-')}={given}" for name, given in options.items()]
        if len(value) > 1:
            options["loss"] = losses.Pinball(list(map(float, levels)))
            flags.append(f"--loss=pinball:{','.join(levels)}")
        expected = wakeful.combine(table, value=value, **options).summary().to_dict()
        found = json.loads(cli("combine --json", [path, *flags, "--value", ",".join(value)]).stdout)
        close(found["combined"], expected["combined"])
        assert entry["name"] != "enso" or found["combined"] <= found["average"]


def test_the_command_gives_each_horizon_a_line(cli):
    issued_table().write_csv("in")
    lines = (
        cli("combine in", FLAGS, "--out out.csv")
        .stdout.split("RMSE by horizon, in weeks")[1]
        .splitlines()
    )
    assert [line.split()[::6] for line in lines[2:5]] == [["1", "28"], ["2", "28"], ["3", "28"]]
    assert pl.read_csv("out.csv").columns == ["made", "for", "shop", "y", "prediction"]


def horizons_of(issued, time):
    result = Combiner().run(np.ones((len(time), 2)), np.ones(len(time)), time, issued=issued)
    return [line["horizon"] for line in result.summary().to_dict()["horizons"]]


@pytest.mark.parametrize("day", ["2024-03-31", "2024-10-27"])
def test_an_hour_is_one_step_when_the_clocks_change(day):
    hours = pd.Series(pd.date_range(day, periods=8, freq="h", tz="Europe/Berlin"))
    assert horizons_of(hours[:-2].array, hours[2:].array) == [2]


def test_months_written_as_numbers_count_across_the_new_year():
    assert horizons_of([202011, 202012, 202101], [202012, 202101, 202102]) == [1]


def test_a_far_horizon_in_every_issue_or_from_the_newest_is_no_typo():
    days = np.datetime64("2024-01-01") + np.arange(6)
    assert len(horizons_of(np.r_[days, days], np.r_[days + 1, np.repeat(days[0] + 2500, 6)])) == 7
    assert horizons_of(np.r_[days, days[-1]], np.r_[days + 1, days[-1] + 365]) == [1, 365]


def test_daily_issues_for_a_day_and_a_month_ahead_count_days():
    days = np.datetime64("2024-01-01") + np.arange(45)
    assert horizons_of(np.r_[days, days], np.r_[days + 1, days + 30]) == [1, 30]


def test_a_backcast_that_would_hold_back_all_learning_is_refused():
    with pytest.raises(ValueError, match="row 9: it forecasts a time that was already past"):
        horizons_of([*range(9), 8], [*range(1, 10), 0])


def test_a_mistyped_number_of_an_issue_expires_nothing():
    model = Combiner()
    for issued in (1, 2, 3, 6000, 4):
        model.issue([1, 2], time=issued + 1, issued=issued)
    assert len(model._engine.open_rows()[1]) == 5
    with pytest.warns(UserWarning, match="nothing has been issued for the series 'a'"):
        model.observe(1, time=2, series="a")
