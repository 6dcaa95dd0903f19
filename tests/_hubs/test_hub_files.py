"""Hubs as they are really laid out and written, and teams' faulty files."""

import gzip
import json
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import wakeful
from hub_cases import (
    DAYS,
    IDS,
    ROUNDS,
    forecasts,
    model_task,
    observations,
    season,
    write,
    write_hub,
)

VALUE, ID, END = pl.col("value"), pl.col("output_type_id"), pl.col("target_end_date")
LAST = f"model-output/a-good/{ROUNDS[-1]}-a-good.csv"


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return wakeful.hub(write_hub(tmp_path_factory.mktemp("clean"))).to_frame()


def sound(folder):
    result = wakeful.hub(folder)
    assert not result.summary().to_dict()["set_aside"]
    return result.to_frame()


def as_text(frame):
    return frame.write_csv().encode()


SPELLINGS = {
    "columns and rows in any order": lambda f: as_text(
        f[:, ::-1].sample(len(f), shuffle=True, seed=0)
    ),
    "padded": lambda f: as_text(f.select((" " + pl.all().cast(str) + " ").name.keep())),
    "quoted": lambda f: f.write_csv(quote_style="always").encode(),
    "more digits": lambda f: as_text(f.with_columns(ID + "00", pl.col("horizon").cast(float))),
    "no leading zero": lambda f: as_text(f.with_columns(pl.col("location").replace("01", "1"))),
    "midnights": lambda f: as_text(f.with_columns(END + " 00:00:00")),
    "named months": lambda f: as_text(f.with_columns(END.str.to_date().dt.to_string("%d %b %Y"))),
    "other columns": lambda f: as_text(f.with_row_index("").with_columns(model_id=pl.lit("x"))),
    "capitals": lambda f: as_text(f.rename(str.upper)),
    "twice the same": lambda f: as_text(pl.concat([f, f])),
    "Windows": lambda f: b"\xef\xbb\xbf" + as_text(f).replace(b"\n", b"\r\n") + b"\r\n,,,,,,,\r\n",
    "semicolons": lambda f: as_text(f).replace(b",", b";").replace(b".", b","),
    "a title": lambda f: b"Our forecasts\n\n" + as_text(f),
    "UTF-16": lambda f: f.write_csv().encode("utf-16"),
    "gzip": lambda f: gzip.compress(as_text(f)),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_teams_spelling_changes_nothing(tmp_path, clean, spelling):
    for path in sorted(write_hub(tmp_path).glob("model-output/a-good/*"))[::2]:
        path.write_bytes(SPELLINGS[spelling](pl.read_csv(path).cast({"output_type_id": str})))
    assert_frame_equal(sound(tmp_path), clean)


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_typed_files_match_text(tmp_path, clean, suffix):
    types = {"output_type_id": pl.Float32, "location": pl.Categorical, "horizon": pl.Int8}
    rows = (
        forecasts()
        .cast(types)
        .with_columns(pl.col("reference_date", "target_end_date").str.to_date())
    )
    assert_frame_equal(sound(write_hub(tmp_path, rows, suffix=suffix)), clean)


def test_a_team_can_change_its_format(tmp_path, clean):
    for n, path in enumerate(sorted(write_hub(tmp_path).glob("model-output/a-good/*"))):
        frame = pl.read_csv(path, try_parse_dates=n % 2 == 0, infer_schema=n < 6)
        write(frame[:, ::-1] if n == 2 else frame, path.with_suffix(".parquet"))
        if n:
            path.unlink()
    assert_frame_equal(sound(tmp_path), clean)


def test_a_point_forecasts_id_can_be_na_in_every_schema(tmp_path):
    rows, frames = forecasts(["mean"]), []
    for n, (listed, written) in enumerate([(None, None), (["NA"], "NA"), ([None], "")]):
        seasons = [season(model_task(["mean"], ids={"mean": listed}))]
        given = rows.with_columns(output_type_id=pl.lit(written))
        frames.append(sound(write_hub(tmp_path / str(n), given, None, seasons)))
    assert frames[0]["output_type_id"].to_list() == [None] * 4
    assert frames[0].equals(frames[1]) and frames[0].equals(frames[2])


def _partitioned(frame):
    frame = frame.with_columns(as_of=END.str.to_date().dt.offset_by("1d"))
    return {
        f"time-series/as_of={day}/target=cases/part-0.parquet": part.drop("as_of", "target")
        for (day,), part in frame.group_by("as_of")
    }


@pytest.mark.parametrize(
    "layout",
    [
        _partitioned,
        lambda f: {
            f"time-series/location={place}/0.csv": f.filter(location=like).drop("location")
            for place, like in [("00", "US"), ("1", "01"), ("02", "US"), ("US", "US")]
        },
        lambda f: {"oracle-output.parquet": f.rename({"observation": "oracle_value"})},
        lambda f: {"time-series/a.csv": f[:9], "time-series/b.parquet": f[9:]},
        lambda f: {"oracle-output.csv": f[:9], "time-series.csv": f, "old.csv": f[:, :2]},
        lambda f: {"time-series.csv": f.drop("target").rename({"target_end_date": "date"})},
        lambda f: {"admissions.csv": f.rename({"observation": "value"}), "places.csv": f[:, 2:3]},
        lambda f: {"time-series.csv": f.with_columns(horizon=None, as_of=None, name=pl.lit("x"))},
        lambda f: {"time-series.csv": f.with_columns(END.str.to_date().dt.to_string("%d.%m.%Y"))},
    ],
)
def test_target_data_in_any_layout(tmp_path, clean, layout):
    assert_frame_equal(sound(write_hub(tmp_path, None, layout(observations()))), clean)


def test_without_a_target_date_the_horizon_gives_it(tmp_path, clean):
    seasons, rows = [season(model_task(target_end_date=()))], forecasts().drop("target_end_date")
    by_horizon = forecasts().join(observations(), on=observations().columns[:3])
    by_horizon = by_horizon.select(
        "reference_date", "horizon", "location", oracle_value="observation"
    )
    for n, outcomes in enumerate([observations().rename({"target_end_date": "date"}), by_horizon]):
        folder = write_hub(tmp_path / str(n), rows, {"oracle-output.csv": outcomes}, seasons)
        assert_frame_equal(sound(folder), clean.drop("target_end_date"))


def test_monthly_horizons_keep_to_the_months_ends(tmp_path):
    ends = pl.date_range(date(2023, 1, 1), date(2023, 12, 1), "1mo", eager=True).dt.month_end()
    months = dict(zip(DAYS, ends.cast(str), strict=True))
    task = model_task(reference_date=[months[day] for day in ROUNDS], target_end_date=())
    task["target_metadata"][0]["time_unit"] = "month"
    rows = (
        forecasts().drop("target_end_date").with_columns(pl.col("reference_date").replace(months))
    )
    outcomes = {"time-series.csv": observations().with_columns(END.replace(months))}
    facts = wakeful.hub(write_hub(tmp_path, rows, outcomes, [season(task)])).summary().to_dict()
    assert facts["targets"][0]["scored_rows"] == 32


def test_rounds_with_their_own_names_in_an_old_schema(tmp_path, clean):
    names = {day: f"round-{n + 5}" for n, day in enumerate(ROUNDS)}
    seasons = []
    for day, name in names.items():
        task = model_task(reference_date=[day])
        output = task["output_type"]["quantile"]
        output["type_id"] = output.pop("output_type_id")
        seasons.append({"round_id_from_variable": False, "round_id": name, "model_tasks": [task]})
    rows = forecasts().with_columns(round=pl.col("reference_date").replace(names))
    write_hub(tmp_path, rows.rename({"output_type": "type"}), None, seasons[::-1], by="round")
    (tmp_path / "model-output").rename(tmp_path / "forecasts")
    (tmp_path / "hub-config/admin.json").write_text(json.dumps({"model_output_dir": "forecasts"}))
    assert_frame_equal(sound(tmp_path), clean)
    assert wakeful.hub(tmp_path, round="round-9").to_frame()[0, 0] == date.fromisoformat(ROUNDS[4])


def test_a_target_can_have_two_keys_or_none(tmp_path, clean):
    split = model_task(target=(), outcome=["cases", "deaths"], measure=["inc"])
    split["target_metadata"] = [
        {"target_id": x, "target_keys": {"outcome": x, "measure": "inc"}}
        for x in ("cases", "deaths")
    ]
    rows, outcomes = (
        pl.concat(
            frame.drop("target").with_columns(outcome=pl.lit(x), measure=pl.lit("inc"))
            for x in ("cases", "deaths")
        )
        for frame in (forecasts(), observations())
    )
    write_hub(tmp_path / "two", rows, {"time-series.csv": outcomes}, [season(split)])
    assert sound(tmp_path / "two")["value"].to_list() == 2 * clean["value"].to_list()

    alone = model_task(target=()) | {"target_metadata": [{"target_id": "x", "target_keys": None}]}
    write_hub(tmp_path / "none", forecasts().drop("target"), None, [season(alone)])
    assert_frame_equal(sound(tmp_path / "none"), clean.drop("target"))


def _at(label, value):
    return lambda f: f.with_columns(
        pl.when(label == ID).then(value).otherwise(VALUE).alias("value")
    )


@pytest.mark.parametrize(
    ("kind", "spoil", "problem"),
    [
        ("quantile", _at("0.25", 99), "its quantiles cross"),
        ("quantile", _at("0.05", -1), "below the minimum, 0"),
        ("quantile", _at("0.95", float("inf")), "infinite"),
        ("quantile", _at("0.5", None), "missing"),
        ("quantile", lambda f: _at("0.5", pl.lit("oops"))(f.cast({"value": str})), "no number"),
        ("quantile", lambda f: f.filter(ID != "0.75"), "lacks the level 0.75"),
        ("quantile", lambda f: pl.concat([f, f.with_columns(VALUE + 1)]), "given twice"),
        ("quantile", lambda f: f.with_columns(location=pl.lit("XX")), "the location 'XX'"),
        ("quantile", lambda f: f.with_columns(target_end_date=pl.lit(DAYS[0])), "its horizon"),
        ("quantile", lambda f: f.with_columns(reference_date=pl.lit(DAYS[2])), "file's name"),
        ("quantile", lambda f: f.with_columns(output_type=pl.lit("mode")), "output_type 'mode'"),
        ("quantile", lambda f: f.with_columns(target_end_date=pl.lit("02/03/2024")), "written"),
        ("pmf", _at("low", 0.5), "do not sum to 1"),
        ("cdf", _at("40", 1.0), "its cdf falls"),
        ("cdf", _at("70", 1.5), "above the maximum, 1"),
    ],
)
def test_a_faulty_forecast_is_named_and_counts_as_absent(tmp_path, kind, spoil, problem):
    seasons = [season(model_task([kind], ids=IDS))]
    results = []
    for name, change in [("faulty", spoil), ("absent", pl.DataFrame.clear)]:
        folder = write_hub(tmp_path / name, forecasts([kind]), None, seasons)
        rows = pl.read_csv(folder / LAST, schema_overrides={"output_type_id": pl.String})
        own = (pl.col("horizon") == 1) & (pl.col("location") == "US")
        parts = rows.filter(~own), change(rows.filter(own))
        write(pl.concat(part.cast(pl.String) for part in parts), folder / LAST)
        results.append(wakeful.hub(folder))
    assert_frame_equal(*(result.to_frame() for result in results))
    (fault,) = results[0].summary().to_dict()["set_aside"]
    assert (fault["model"], fault["round"], fault["forecasts"]) == ("a-good", ROUNDS[-1], 1)
    assert problem in fault["problem"] and problem in str(results[0])


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"location,output_type,value\n",
        b"PAR1 cut short",
        b"version https://git-lfs.github.com/spec/v1\n",
        b"\x00\xff" * 50,
        None,
    ],
)
def test_an_unreadable_file_does_not_stop_the_hub(tmp_path, content):
    path = write_hub(tmp_path) / LAST
    path.write_bytes(path.read_bytes() + b"1,2,3,4,5,6,7,8,9\n" if content is None else content)
    result = wakeful.hub(tmp_path)
    (fault,) = result.summary().to_dict()["set_aside"]
    assert path.name in fault["problem"]
    path.unlink()
    assert_frame_equal(result.to_frame(), sound(tmp_path))


def test_files_that_name_no_round_are_named(tmp_path, clean):
    folder = write_hub(tmp_path) / "model-output"
    for name in (
        "README.md",
        "a-good/notes.txt",
        "a-good/.hidden.csv",
        "a-good/2031-01-04-a-good.csv",
    ):
        (folder / name).write_text("x")
    assert_frame_equal(sound(tmp_path), clean)
    assert "1 file was left out for naming no round" in str(wakeful.hub(tmp_path))


def test_doubtful_outcomes_are_left_out_and_counted(tmp_path):
    frame = observations().cast(pl.String)
    frame[4, "observation"] = "<5"
    twice = pl.concat([frame, frame[6].with_columns(observation=pl.lit("1"))])
    result = wakeful.hub(write_hub(tmp_path / "odd", None, {"time-series.csv": twice}))
    assert "1 outcome given twice with different values; left out 1 outcome that" in str(result)
    nowhere = write_hub(tmp_path / "nowhere", None, {"time-series.csv": frame.drop("location")})
    assert "the outcomes do not say their location" in str(wakeful.hub(nowhere))
    rest = {"time-series.csv": frame[[n for n in range(len(frame)) if n not in (4, 6)]]}
    assert_frame_equal(result.to_frame(), sound(write_hub(tmp_path / "rest", None, rest)))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("hub-config/tasks.json", "{", "tasks.json: it is not JSON"),
        ("hub-config/tasks.json", '{"rounds": [{}]}', "lacks the property 'model_tasks'"),
        ("hub-config/tasks.json", '{"rounds": 3}', "does not follow the hubverse schema"),
        (
            "target-data/time-series.csv",
            "date,y\n2024-01-06,1\n",
            "time-series.csv: it has no column",
        ),
        ("target-data/time-series.csv", "date,observation\nsoon,1\n", "column 'date'.*'soon'"),
    ],
)
def test_a_fault_of_the_hub_itself_is_an_error(tmp_path, name, text, message):
    (write_hub(tmp_path) / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        wakeful.hub(tmp_path)


def test_a_round_of_only_faulty_forecasts_says_why(tmp_path):
    write_hub(tmp_path, forecasts().with_columns(-VALUE))
    with pytest.raises(ValueError, match="no forecast to combine .a-good: a value is below"):
        wakeful.hub(tmp_path)
