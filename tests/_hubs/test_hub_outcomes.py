"""A hub's target data: its versions, its units, and where it is kept."""

import json
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest

import wakeful
from hub_cases import (
    DAYS,
    ROUNDS,
    forecasts,
    model_task,
    observations,
    oracle,
    runner,
    same,
    season,
    series,
    vintages,
    write,
    write_hub,
)

END, AS_OF, Y = pl.col("target_end_date"), pl.col("as_of"), pl.col("observation")


@pytest.fixture
def run(tmp_path_factory):
    return runner(tmp_path_factory)


def scored(result):
    return [entry["scored_rows"] for entry in result.summary().to_dict()["targets"]]


def observed(result):
    return result.combinations["cases", "quantile"].to_frame()["observation"].to_list()


def test_a_withdrawn_outcome_is_neither_scored_nor_learned(run):
    published = vintages(lags=[3])
    blank = published.filter(DAYS[3] == END).with_columns(observation=None, as_of=pl.lit(DAYS[6]))
    result = run(None, series(pl.concat([published, blank])))
    assert same(result, run(None, series(published.filter(DAYS[3] != END))))
    assert scored(result) == [28]


def test_an_oracles_as_of_is_not_when_it_was_known(run):
    rows, seasons = forecasts(["pmf"]), [season(model_task(["pmf"]))]
    plain, stamped = (
        run(rows, {"oracle-output.csv": frame}, seasons)
        for frame in (oracle(), oracle().with_columns(as_of=pl.lit(DAYS[-1])))
    )
    assert same(plain, stamped) and plain.summary().to_dict() == stamped.summary().to_dict()


def test_a_series_that_was_all_published_late_says_so(run):
    result = run(None, series(observations().with_columns(as_of=pl.lit(ROUNDS[-1]))))
    assert "by their as_of, only the last 1 of 8 rounds knew an outcome" in str(result)


def test_versions_under_another_name_are_read_or_named(run):
    renamed = series(vintages().rename({"as_of": "as_of_date"}))
    assert same(run(None, renamed), run(None, series(vintages())))
    with pytest.raises(
        ValueError, match="other dates in the column 'released'.*name the column as_of"
    ):
        run(None, series(vintages().rename({"as_of": "released"})))
    ages = pl.concat(observations().with_columns(Y + n, age=pl.lit(x)) for n, x in enumerate("ab"))
    assert "they differ in the column 'age'" in str(run(None, series(ages)))


@pytest.mark.parametrize(
    ("maximum", "factor", "cause"),
    [
        (100, 3, "32 of 32 outcomes are outside the target's limits, 0 to 100"),
        (None, 100, "32 of 32 outcomes are over 8 times the members' median"),
        (None, 0.01, "under 1/8 of the members' median"),
    ],
)
def test_outcomes_in_other_units_are_left_out(run, maximum, factor, cause):
    seasons = [season(model_task(value={"type": "double", "minimum": 0, "maximum": maximum}))]
    wrong = observations().with_columns(Y * factor)
    result = run(None, series(wrong), seasons)
    assert same(result, run(None, {}, seasons)) and scored(result) == [0]
    assert "left out time-series.csv, which is in other units" in str(result)
    assert cause in str(result)
    both = {"oracle-output.csv": wrong, "time-series.csv": observations()}
    assert observed(run(None, both, seasons)) == observed(run(None, None, seasons))


def test_later_outcomes_in_other_units_change_no_earlier_round(run):
    wrong = observations().with_columns(pl.when(DAYS[2] <= END).then(Y * 1000).otherwise(Y))
    early = run(None, series(wrong), round=DAYS[2])
    assert same(early, run(round=DAYS[2]))
    whole = run(None, series(wrong))
    assert "which is in other units" in str(whole)
    issued = whole.combinations["cases", "quantile"].predictions[4:8].ravel()
    assert issued.tolist() == early.to_frame()["value"].to_list()


def test_one_impossible_outcome_is_left_out(run):
    frame = observations()
    frame[6, "observation"] = -999
    result = run(None, series(frame))
    assert same(result, run(None, series(frame.filter(Y > 0))))
    assert "the outcomes of 2 tasks that are outside the target's limits" in str(result)


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("cases_{}.csv", ""),
        ("{}/cases.parquet", ""),
        ("as_of={}/part-0.parquet", ""),
        ("time-series/as_of={}/part-0.csv", ""),
        ("cases_{}.csv", "cases_*"),
    ],
)
def test_snapshots_kept_elsewhere_are_versions(tmp_path, run, name, given):
    for day in vintages()["as_of"].unique():
        then = vintages().filter(day >= AS_OF).sort("as_of")
        then = then.unique(["target_end_date", "location"], keep="last").drop("as_of")
        write(then.rename({"target_end_date": "date"}), tmp_path / name.format(day))
    result, wanted = run(outcomes=tmp_path / given), run(None, series(vintages()))
    assert same(result, wanted)
    assert result.summary().to_dict()["targets"] == wanted.summary().to_dict()["targets"]


def test_a_table_elsewhere_that_names_no_target(tmp_path, run):
    hub = None, {}, [season(model_task(target=["cases", "deaths"]))]
    bare = observations().drop("target")
    write(bare, tmp_path / "counts-2024-12-31.csv")
    write(bare.with_columns(Y / 1000), tmp_path / "rates.csv")
    with pytest.raises(
        ValueError, match="no column 'target'; say which target it is of with target="
    ):
        run(*hub, outcomes=tmp_path)
    assert observed(run(*hub, outcomes=tmp_path, target="cases")) == observed(run())
    write(bare.with_columns(Y / 2), tmp_path / "deaths.csv")
    with pytest.raises(ValueError, match="deaths.csv do not say their target"):
        run(*hub, outcomes=tmp_path, target="cases")


def test_tasks_json_can_have_comments(tmp_path, run):
    path = write_hub(tmp_path) / "hub-config/tasks.json"
    config = {"schema_version": "https://example.invalid/v5/*.json"} | json.loads(path.read_text())
    text = json.dumps(config, indent=1).replace('"task_ids": {', '"task_ids": { // a "note')
    path.write_text(f"/* Two\nlines */{text}")
    assert same(wakeful.hub(tmp_path), run())


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="the peak is read from /proc")
def test_memory_follows_the_tasks_and_not_the_target_data(tmp_path):
    days = pl.date_range(date(2021, 7, 1), date(2024, 3, 26), eager=True).alias("target_end_date")
    places = pl.DataFrame({"location": ["01", "US", *(f"x{n}" for n in range(48))]})
    table = days.to_frame().join(places, how="cross")
    table = table.with_columns(target=pl.lit("cases"), observation=50)
    for name, versions in [("few", 1), ("many", 60)]:
        names = (f"time-series/as_of={days[-99] + timedelta(n)}/0.parquet" for n in range(versions))
        write_hub(tmp_path / name, None, dict.fromkeys(names, table))
    program = (
        "import sys, wakeful\n"
        "for folder in sys.argv[1:]:\n"
        "    assert wakeful.hub(folder).summary().to_dict()['targets'][0]['scored_rows'] == 32\n"
        "    print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    words = [sys.executable, "-c", program, tmp_path / "few", tmp_path / "many"]
    few, many = map(int, subprocess.check_output(words).split())
    assert many - few < 100_000
