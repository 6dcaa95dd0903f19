"""A state from Python, with issue times, and its history and revisions."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import wakeful
from daily_cases import DAILY_CASES, TIMES
from issued_tables import FLAGS, KEYS, as_of, issued_table, issues_of
from support import close, same
from wakeful import rules

ROW = list(KEYS.values())
COUNTED = {"time": "for", "series": "shop"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def today(table, issue):
    """Only the day's forecasts, and only the outcomes that have just come."""
    truth = table.filter(pl.col("for") == issue).select("for", "shop", "y").unique()
    return table.filter(pl.col("made") == issue).drop("y"), truth


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("calendar", ["weekday", "month end"])
@pytest.mark.parametrize("style", ["growing", "apart", "chunks"])
def test_week_by_week_equals_one_run(calendar, style):
    table, options = issued_table(calendar), {"interval": 0.8, "quantiles": [0.2, 0.7]}
    expected, found = wakeful.combine(table, **KEYS, **options), []
    for issue in issues_of(table):
        part, truth = as_of(table, issue), None
        if style != "growing":
            part, truth = (
                today(table, issue) if style == "apart" else (table.filter(made=issue), None)
            )
        result = wakeful.combine(part, **KEYS, outcomes=truth, state="s", **options)
        found.append(result.to_frame().filter(made=issue))
        before = files()
        wakeful.combine(part, outcomes=truth, state="s")
        assert files() == before
    same(pl.concat(found)[:, 4:], expected.to_frame()[:, 4:])
    history = wakeful.history("s")
    in_order = expected.to_frame().sort("made", "shop", "for")
    assert history.to_frame().drop("y").equals(in_order.drop("y"))
    scored = history.to_frame()["y"].is_not_null()
    assert scored.sum() == (84 if style == "chunks" else 72)
    same(history.to_frame()["y"].filter(scored), in_order["y"].filter(scored))


def test_the_command_and_python_share_a_state(cli):
    table = issued_table(shops=(12, 3))
    expected = wakeful.combine(table, **KEYS).to_frame().sort(ROW[0], ROW[2], ROW[1])
    for n, issue in enumerate(issues_of(table)):
        as_of(table, issue).write_csv("in")
        cli("combine in --state s", FLAGS) if n % 3 else wakeful.combine(
            as_of(table, issue), **KEYS, state="s"
        )
    close(
        pl.read_csv(cli("history s --out -").stdout.encode())["prediction"], expected["prediction"]
    )
    assert json.loads(cli("history s --json").stdout)["scored_rows"] == 72
    model, row = wakeful.load("s"), {"near": 1, "far": 9}
    assert model.predict_one(row, 12) == model.predict_one(row, "12") != model.predict_one(row, 5)


@pytest.mark.parametrize("rule", [rules.Auto(), rules.FixedShare()], ids=str)
@pytest.mark.parametrize("apart", [False, True])
def test_without_issue_times_a_delay_holds_from_run_to_run(rule, apart):
    table, found = issued_table("day", 20, (3,)), []
    expected = wakeful.combine(table.drop("made"), **COUNTED, rule=rule, delay=2, interval=0.7)
    for issue in issues_of(table):
        part, truth = today(table, issue) if apart else (as_of(table, issue), None)
        options = {
            "outcomes": truth,
            "rule": rule,
            "interval": 0.7,
            "delay": 2,
            "experts": ["near", "far", "gappy"],
        }
        found.append(
            wakeful.combine(part.drop("made"), **COUNTED, state="s", **options).to_frame()[-2:]
        )
    close(pl.concat(found)[:, 3:], expected.to_frame()[:, 3:], 1e-12)
    close(
        wakeful.history("s").to_frame().sort("for", "shop")["prediction"],
        expected.to_frame().sort("for", "shop")["prediction"],
        1e-12,
    )


@pytest.mark.parametrize("every", ["15min", "1h", "1d"])
def test_no_row_of_a_repeated_autumn_hour_is_lost_or_merged(every):
    times = pd.date_range("2024-10-27 01:00", periods=16, freq="15min", tz="Europe/Berlin")
    table = pd.DataFrame({"t": times, "y": np.arange(16.0), "a": np.arange(16.0) + 1, "b": 7.0})
    sizes = [
        len(wakeful.combine(table[:rows], time="t", every=every, state="s").predictions)
        for rows in (8, 12, 16, 16)
    ]
    assert sizes == [8, 4, 4, 0]
    history = wakeful.history("s").to_frame()
    assert (list(history.t), list(history.y)) == (list(times), list(range(16)))
    if every != "1d":
        same(history.prediction, wakeful.combine(table, time="t", every=every).predictions)


def test_other_forecasts_are_a_new_issue_until_the_outcome_comes():
    def run(a, y):
        return wakeful.combine(
            {"made": [1], "for": [2], "y": [y], "a": [a], "b": [4.0]},
            issued="made",
            time="for",
            state="s",
        )

    assert [run(a, None).predictions[0] for a in (2.0, 2.0, 6.0)] == [3, 3, 5]
    figures = (result := run(9.0, 9.0)).summary().to_dict()
    assert (result.predictions[0], figures["changed_rows"], figures["average"]) == (5, 1, 4)
    assert wakeful.history("s").to_frame().select("y", "prediction").rows() == [(9, 5)]
    assert run(7.0, 9.0).alerts()["kind"].to_list() == ["changed_forecast"]
    assert wakeful.history("s").predictions.tolist() == [5]


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("apart", [True, False])
def test_corrections_end_in_the_model_of_one_run_and_the_history_stands(dated, apart):
    table, keys = issued_table("day", 24, (1, 2) if dated else (1,)), KEYS if dated else COUNTED
    final, days, first = table, issues_of(table), []

    def run(day):
        part, truth = as_of(final, day), None
        if apart:
            part, truth = (
                today(final, day)[0],
                part.select("for", "shop", "y").drop_nulls().unique(),
            )
        return wakeful.combine(
            part.drop([] if dated else "made"), **keys, outcomes=truth, state="s"
        )

    for n, day in enumerate(days):
        if revised := n % 5 == 4:
            final = final.with_columns(pl.col("y") + 3 * (pl.col("for") == days[n - 3]))
        result = run(day)
        assert result.summary().to_dict().get("revised_outcomes", 0) == 2 * revised
        first.append(result.predictions[-len(today(table, day)[0]) :])
        expected = wakeful.combine(as_of(final, day).drop([] if dated else "made"), **keys)
        close(first[-1], expected.predictions[-len(first[-1]) :], 1e-12)
    order = table.select(pl.arg_sort_by("made", "shop", "for")).to_series()
    history = wakeful.history("s")
    same(history.predictions, np.concatenate(first)[order])
    same(history.to_frame()["y"], as_of(final, days[-1])["y"].gather(order))


def test_a_changed_outcome_is_reported_and_not_learned_without_revise():
    table = issued_table()
    early, changed = (
        issues_of(table)[6],
        table.with_columns(pl.col("y") + 9 * (pl.col("for") == table["for"][0])),
    )
    wakeful.combine(as_of(table, early), **KEYS, state="s", revise=False)
    result = wakeful.combine(changed, state="s")
    assert "2 outcomes have changed" in str(result.summary())
    close(result.predictions[-6:], wakeful.combine(table, **KEYS).predictions[-6:])


def test_an_old_state_starts_its_log_now_and_can_revise_from_there(cli):
    case, old = (
        DAILY_CASES["intervals"],
        Path(__file__).parents[1] / "fixtures/v1/daily-intervals.wakeful",
    )
    right = pl.read_csv(case.table(TIMES).encode(), schema_overrides={"s": pl.String})
    wrong = right.with_columns(pl.col("y") + 50 * (pl.int_range(pl.len()) == 45))
    for name, tables in {"s": [wrong[:50], right], "clean": [right]}.items():
        shutil.copy(old, name)
        last = [
            wakeful.combine(table, state=name, revise=True).predictions[-10:] for table in tables
        ][-1]
        assert len(wakeful.history(name).predictions) == 22
    same(wakeful.combine(right, state="s").predictions, last[-2:])


def test_a_mistyped_year_is_refused_or_harmless(cli):
    table = issued_table("day", 60, (1,), ("a",)).drop("made", "shop")
    typo = table[[5]].with_columns(pl.col("for").dt.offset_by("1y"))
    wakeful.combine(table[:5], time="for", state="s", delay=2)
    before = files()
    for bad in (
        pl.concat([typo, table[6:8]]),
        typo.with_columns(pl.col("for").dt.offset_by("17y")),
    ):
        with pytest.raises(ValueError, match="row 0, time: .* year mistyped"):
            wakeful.combine(bad, state="s")
    assert files() == before
    wakeful.combine(typo, state="s")
    wakeful.combine(table, state="s")
    assert wakeful.history("s").summary().to_dict()["scored_rows"] == 61


def test_new_horizons_of_old_issues_are_forecast():
    table = issued_table("numbers")
    parts = [table.filter(pl.col("for") - pl.col("made") == steps) for steps in (1, 2, 2)]
    assert [len(wakeful.combine(p, **KEYS, state="s").predictions) for p in parts] == [28, 28, 0]


def test_an_outcome_of_an_earlier_run_serves_a_row_that_is_issued_later():
    table = issued_table("numbers")
    table = table.with_columns(pl.when(pl.col("for") - pl.col("made") == 3).then("y"))
    found = [wakeful.combine(table.filter(made=n), **KEYS, state="s") for n in issues_of(table)]
    same(np.concatenate([x.predictions for x in found]), wakeful.combine(table, **KEYS).predictions)


def test_lost_digits_or_a_column_that_has_gone_make_no_new_issue():
    table = issued_table()
    day, after = issues_of(table)[6:8]
    first = wakeful.combine(as_of(table, day), **KEYS, state="s")
    rounded = as_of(table, after).drop("far").with_columns(pl.col("near").cast(pl.Float32))
    again = wakeful.combine(rounded, state="s")
    same(again.predictions[-12:-6], first.predictions[-6:])
    assert "changed_rows" not in again.summary().to_dict()
    assert len(wakeful.history("s").predictions) == 48


def test_outcomes_for_earlier_rows_must_say_when_they_were_known():
    table = issued_table("numbers").with_columns(out=pl.col("for") + 3)
    options = {**KEYS, "known_after": "out", "state": "s"}
    wakeful.combine(today(table, 0)[0], outcomes=today(table, 0)[1], **options)
    with pytest.raises(ValueError, match="must have the column of known_after"):
        wakeful.combine(today(table, 1)[0], outcomes=today(table, 1)[1], **options)


def test_the_history_marks_rows_that_were_backfilled():
    for shop in "ab":
        wakeful.combine(issued_table().filter(shop=shop), **KEYS, state="s")
    assert wakeful.history("s").summary().to_dict()["backfilled_rows"] == 39
    history, whole = (
        wakeful.history("s").to_frame(),
        wakeful.combine(issued_table(), **KEYS).to_frame(),
    )
    assert history["backfilled"].sum() == 39
    close(*(x.filter(shop="b")["prediction"] for x in (history, whole)))


def test_days_with_no_outcomes_no_forecasts_or_an_absent_vendor(cli):
    table = issued_table("numbers", 4, (1,))
    command = f"combine in --outcomes truth --state s --forecaster model --ignore gappy {FLAGS}"
    for day in range(5):
        part, truth = today(table, day)
        part.drop(["gappy"] * (day == 2)).unpivot(index=ROW, variable_name="model").write_csv("in")
        truth.write_csv("truth")
        cli(command)
    expected = wakeful.combine(table.drop("gappy"), **KEYS).to_frame().sort("made", "shop")
    close(wakeful.history("s").to_frame()[:, 3:], expected[:, 3:])


def sales(days):
    random = np.random.default_rng(0)
    y = 100 + 10 * np.sin(np.arange(days) / 9) + random.normal(0, 2, days)
    table = pl.DataFrame({"for": np.datetime64("2022-01-01") + np.arange(days), "y": y})
    return table.with_columns(**{name: y + random.normal(0, 3, days) for name in "abc"})


def test_partial_sales_are_replaced_by_the_full_figure():
    table, row = sales(46), pl.int_range(pl.len())
    for day in range(42, 46):
        partial = pl.when(row == day - 1).then(0.8).when(row < day).then(1)
        file = table[: day + 1].with_columns(pl.col("y") * partial)
        result = wakeful.combine(file, time="for", state="s", strict=day > 42)
    close(result.predictions[-1], wakeful.combine(file, time="for").predictions[-1], 1e-9)


def test_a_backfill_does_not_depend_on_later_outcomes():
    table, found = sales(120).with_columns(made=pl.col("for") - pl.duration(days=1)), []
    for state, rise in {"plain": 0, "risen": 20}.items():
        whole = table.with_columns(pl.col("y") + rise * (pl.int_range(pl.len()) >= 65))
        wakeful.combine(pl.concat([whole[:60], whole[65:]]), time="for", issued="made", state=state)
        found.append(wakeful.combine(whole, state=state).predictions)
    assert len(found[0]) == 5
    same(*found)


@pytest.mark.parametrize("issued", [None, "made"])
def test_no_gap_is_too_old_to_be_filled(issued):
    """Forecasts fill many gaps, and outcomes come years late."""
    table, row = sales(1500), pl.int_range(pl.len())
    table = table.with_columns(made=pl.col("for") - pl.duration(days=1)) if issued else table
    first = table.with_columns(pl.when(~row.is_between(100, 129)).then("y"))
    wakeful.combine(
        first[:-2].filter((row < 200) | (row % 7 > 0)), time="for", issued=issued, state="s"
    )
    for given in (pl.concat([table[:130], table[-2]]), table):
        last = wakeful.combine(given, state="s").predictions[-1]
    close(last, wakeful.combine(table, time="for", issued=issued).predictions[-1], 1e-9)
    assert wakeful.history("s").summary().to_dict()["scored_rows"] == 1500


def test_an_outcome_waits_for_its_forecast():
    table = sales(6)
    wakeful.combine(table[:3].drop("y"), time="for", outcomes=table["for", "y"], state="s")
    assert (
        wakeful.combine(table[3:].with_columns(y=None), state="s")
        .to_frame()["y"]
        .equals(table["y"][3:])
    )


def test_what_reads_the_table_is_remembered(cli):
    table = sales(34).with_columns(pl.col("for").dt.strftime("%m.%d.%Y"), budget=130)
    table[:33].write_csv("in")
    cli("combine in --time for --ignore budget --missing -9999 --date-order mdy --state s")
    table[33:].with_columns(y=-9999).write_csv("in")
    cli("combine in --state s")
    history = wakeful.history("s")
    assert (history.experts, history.summary().to_dict()["scored_rows"]) == (["a", "b", "c"], 33)
    assert len(history.scores(by="1mo")["period"].unique()) == 2


def test_the_order_of_dates_that_one_table_showed_holds_for_the_next():
    table = sales(34).with_columns(pl.col("for").dt.strftime("%m/%d/%Y"))
    wakeful.combine(table[:33], time="for", state="s")
    assert "backfilled_rows" not in wakeful.combine(table[33:], state="s").summary().to_dict()
    assert len(wakeful.history("s").scores(by="1mo")["period"].unique()) == 2


def test_a_day_tells_the_accuracy_so_far(tmp_path):
    table = sales(30)
    wakeful.combine(table[:29], time="for", state="s")
    result, whole = wakeful.combine(table[29:], state="s"), wakeful.combine(table, time="for")
    running = result.summary().to_dict()["running"]
    close(running["history"]["median"], whole.summary().to_dict()["median"])
    close(running["recent"]["combined"], np.sqrt(whole.losses[-7:].mean()))
    result.report("page.html")
    assert "over the last 7 issues" in Path("page.html").read_text()


def test_names_stay_text():
    odd = "x'; DROP TABLE runs; --\"{0}"
    table = sales(6).rename({"a": odd, "for": f"{odd}t"}).with_columns(pl.lit(odd).alias(f"{odd}s"))
    for rows in (3, 6):
        wakeful.combine(table[:rows], time=f"{odd}t", series=f"{odd}s", state="it's {a}?.state")
    history = wakeful.history("it's {a}?.state")
    assert (history.experts[0], history.to_frame()[f"{odd}s"].to_list()) == (odd, [odd] * 6)


def test_damage_is_an_error_or_harmless():
    for rows in (4, 8):
        wakeful.combine(sales(rows), time="for", state="s")
    whole, data, refused = wakeful.history("s").to_frame(), Path("s").read_bytes(), 0
    places = np.random.default_rng(0).integers(0, len(data), 20).tolist()
    harms = [data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :] for at in places]
    for number, content in enumerate([data[: len(data) // 2], *harms]):
        Path(f"{number}").write_bytes(content)
        try:
            assert wakeful.history(f"{number}").to_frame().equals(whole)
        except ValueError:
            refused += 1
    assert refused > 5


def test_an_outcome_under_another_name_does_not_join_the_experts():
    table = sales(8).rename({"y": "sales"})
    wakeful.combine(table[:6], target="sales", time="for", state="s")
    with pytest.raises(ValueError, match="no column 'sales'"):
        wakeful.combine(table[6:].rename({"sales": "Sales (units)"}), state="s")
    assert wakeful.combine(table[6:].rename({"sales": "d"}), state="s").experts[0] == "d"


def by_level(day, levels, values, y=None):
    rows = [(day, model, *pair, y) for model in "ab" for pair in zip(levels, values, strict=True)]
    return pl.DataFrame(rows, ["for", "model", "level", "value", "y"], orient="row")


LEVELS = {"time": "for", "forecaster": "model", "value": "value", "level": "level", "state": "s"}


def test_levels_are_those_of_the_first_table():
    wakeful.combine(first := by_level(1, [0.1, 0.9], [10, 90]), **LEVELS)
    with pytest.raises(ValueError, match="never gives the levels 0.1, 0.9"):
        wakeful.combine(by_level(2, [0.25, 0.75], [25, 75]), state="s")
    more = wakeful.combine(by_level(2, [0.1, 0.5, 0.9], [1, 5, 9]), state="s")
    close(more.predictions, [[1, 9]])
    wakeful.combine(first.clear().drop("y"), outcomes={"for": [1], "y": [40]}, state="s")
    assert wakeful.history("s").summary().to_dict()["scored_rows"] == 1


def test_classes_are_known_by_name():
    wakeful.combine(first := by_level(1, ["home", "away"], [0.9, 0.1]), **LEVELS, loss="log")
    close(
        wakeful.combine(by_level(2, ["Home", "away"], [0.9, 0.1]), state="s").predictions,
        [[0.1, 0.9]],
    )
    with pytest.raises(ValueError, match="classes are draw, home, and were away, home"):
        wakeful.combine(by_level(3, ["home", "draw"], [0.9, 0.1]), state="s")
    wakeful.combine(first.clear().drop("y"), outcomes={"for": [1], "y": ["home"]}, state="s")
    close(wakeful.history("s").losses[0], -np.log(0.9))


def test_a_window_from_one_in_the_morning_moves_no_row_to_another_day():
    table = sales(120).with_columns(
        pl.Series("for", np.arange(120).astype("M8[h]").astype("M8[us]"))
    )
    for part in (table[:60], table[25:73], table):
        last = wakeful.combine(part, time="for", every="1d", state="s").predictions[-24:]
    close(last, wakeful.combine(table, time="for", every="1d").predictions[-24:], 1e-9)
    assert len(wakeful.history("s").predictions) == 120


@pytest.mark.parametrize(("factor", "series"), [(1, 1), (10, 2)])
def test_like_labels_are_two_series_if_their_rows_differ(factor, series):
    wakeful.combine(sales(9).with_columns(shop=pl.lit("A-1")), **COUNTED, state="s")
    other = sales(9).with_columns(pl.col(pl.Float64) * factor, shop=pl.lit("A1"))
    wakeful.combine(other, state="s")
    assert len(wakeful.history("s").predictions) == 9 * series


@pytest.mark.parametrize("how", [{"ignore": "a"}, {"experts": ["b", "c"]}, {"awake": [[0, 1, 1]]}])
def test_an_expert_can_be_taken_out_of_an_open_row(how):
    today = sales(30)[-1].with_columns(y=None)
    for state, first in {"again": {}, "at once": how}.items():
        wakeful.combine(sales(30)[:-1], time="for", state=state)
        wakeful.combine(today, state=state, **first)
    wakeful.combine(today, state="again", **how)
    close(*(wakeful.history(state).predictions for state in ("again", "at once")))


def test_outcomes_for_earlier_rows_are_checked_for_codes_and_counted_if_they_wait():
    forecasts, truth = sales(12).drop("y"), sales(12)["for", "y"]
    first = wakeful.combine(forecasts.clear(), outcomes=truth[:3], time="for", state="s")
    assert first.summary().to_dict()["waiting_outcomes"] == 3
    wakeful.combine(forecasts[:11].with_columns(y=None), state="s")
    with pytest.raises(ValueError, match="-9999 looks like a code"):
        wakeful.combine(forecasts[11:], outcomes=truth[10].with_columns(y=-9999), state="s")
    assert wakeful.history("s").summary().to_dict()["scored_rows"] == 3


def test_the_history_has_the_weights_from_before_an_expert_joined():
    parts = sales(12)[:6].drop("c"), sales(12)[6:]
    first, second = (wakeful.combine(part, time="for", state="s").weights for part in parts)
    same(wakeful.history("s").weights, np.r_[np.c_[first, np.zeros(6)], second])
