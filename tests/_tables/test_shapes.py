"""However a backtest is kept, it gives the same forecasts, or a refusal that says what to call."""

import re
import shlex

import narwhals as nw
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wakeful
from backtests import CALENDARS, LIBRARIES, backtest, shapes
from support import close
from wakeful._wording import flag_words

SHAPES = list(shapes(backtest(0)))
few = settings(max_examples=max(settings().max_examples // 20, 1))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def forecasts(result):
    """In an order that does not depend on the rows' own."""
    frame = nw.from_native(result.to_frame())
    outcomes = frame[frame.columns[-2]].to_numpy()
    return np.c_[outcomes, result.predictions][np.lexsort([result.predictions, outcomes])]


def run(shape, **options):
    return wakeful.combine(shape.parts, outcomes=shape.outcomes, **shape.options | options)


@pytest.mark.parametrize("name", SHAPES)
@few
@given(st.integers(0, 9999), st.sampled_from(CALENDARS), st.permutations(list(LIBRARIES)))
def test_every_shape_and_library_gives_the_same(name, seed, calendar, libraries):
    every = shapes(backtest(seed, calendar))
    expected = forecasts(run(every["wide"]))
    for library in libraries[:4]:
        result = run(every[name].map(LIBRARIES[library]))
        close(forecasts(result), expected)
        kind = {"pandas": "pandas", "arrow": "pyarrow"}.get(library, "polars")
        assert type(result.to_frame()).__module__.startswith(kind)


def harmless(frame, _):
    random = np.random.default_rng(len(frame))
    added = {
        "unit": pl.lit("kg"),
        "comment": random.choice(["", "checked", "see note 4", "late, again"], len(frame)),
        "approved": random.choice(["yes", "no"], len(frame)),
        "exported": pl.lit("2031-05-17"),
        "empty": pl.lit(None, pl.String),
    }
    shop = next(name for name in ("shop", "store", "unique_id") if name in frame.columns)
    return frame.with_columns(
        **added, family=pl.lit("food ") + pl.col(shop).str.len_chars().cast(str)
    )


@pytest.mark.parametrize("name", SHAPES)
@few
@given(st.integers(0, 9999), st.sampled_from(CALENDARS[:5]), st.sampled_from(["pandas", "csv"]))
def test_harmless_columns_are_never_refused(name, seed, calendar, library):
    shape = shapes(backtest(seed, calendar))[name]
    close(forecasts(run(shape.map(harmless).map(LIBRARIES[library]))), forecasts(run(shape)))


@pytest.mark.parametrize("name", SHAPES)
@few
@given(st.integers(0, 9999), st.sampled_from(CALENDARS[:5]), st.booleans())
def test_a_dropped_option_changes_nothing_or_is_given_back(name, seed, calendar, cluttered):
    shape = shapes(backtest(seed, calendar))[name]
    shape = shape.map(harmless) if cluttered else shape
    expected = forecasts(run(shape))
    for dropped in shape.options:
        try:
            result = run(shape, **{dropped: None})
        except ValueError as error:
            call = re.search(r"Call: (wakeful\.combine\(.*\))$", str(error))
            assert call, (dropped, str(error))
            names = {"wakeful": wakeful, "frame": shape.parts, "outcomes": shape.outcomes}
            result = eval(call[1], names)
        close(forecasts(result), expected)


@pytest.mark.parametrize("name", ["wide", "horizon", "joined", "renamed", "across"])
def test_the_corrected_command_runs_as_it_is_printed(cli, name):
    shape = shapes(backtest(1))[name].map(LIBRARIES["csv"])
    options = {k: v for k, v in (shape.options | {"outcomes": shape.outcomes}).items() if v}

    def words(without):
        flags = (word for k, v in options.items() if k != without for word in flag_words(k, v))
        return ["combine", shape.parts, *flags, "--out", "-"]

    expected = cli(words(None)).stdout
    for dropped in shape.options.keys() & options.keys() - {"value"}:
        command = cli(words(dropped), code=2).stderr.split("Run: wakeful ")[1]
        assert cli(shlex.split(command)).stdout == expected


def test_teams_that_file_on_different_days_make_one_round():
    table = backtest(2, "week").drop("lead")
    long = table.unpivot(
        ["elm", "oak", "pine"], index=["made", "day", "shop", "sales"]
    ).drop_nulls()
    keys = {"target": "sales", "issued": "made", "time": "day", "series": "shop"}
    keys["forecaster"] = "variable"
    for early, late in [(1, 2), (2, 4)]:  # Sunday and Monday; Monday and Wednesday
        days = pl.when(variable="elm").then(early).otherwise(late)
        staggered = long.with_columns(pl.col("made") + pl.duration(days=days))
        with pytest.raises(ValueError, match=r"never share an issue time.*every='1w'\)$"):
            wakeful.combine(staggered, **keys)
        together = long.with_columns(pl.col("made") + pl.duration(days=late))
        found, expected = (
            wakeful.combine(staggered, **keys, every="1w"),
            wakeful.combine(together, **keys),
        )
        assert found.to_frame().equals(expected.to_frame())


def test_files_name_their_forecasters(cli):
    shape = shapes(backtest(3))["each its own"].map(LIBRARIES["csv"])
    command = "combine elm.csv oak.csv pine.csv --outcomes truth.csv --target sales --time day"
    command += " --issued made --series shop"
    assert cli(command, code=2).stderr.endswith("--value yhat\n")
    assert "experts: elm, oak, pine." in cli(command, "--value yhat --out all.csv").stdout
    close(pl.read_csv("all.csv")["prediction"], run(shape).predictions)


def test_one_horizon_for_all_rows():
    table = backtest(4, "month end", horizons=(3,)).drop("lead")
    keys = {"target": "sales", "time": "day", "series": "shop"}
    found = wakeful.combine(table.drop("made"), **keys, horizon=3)
    close(found.predictions, wakeful.combine(table, **keys, issued="made").predictions)


def test_nixtla_in_groups_keeps_its_series():
    shape = shapes(backtest(5))["nixtla"]
    both = pl.concat([shape.parts.with_columns(region=pl.lit(name)) for name in "ab"])
    found = wakeful.combine(both, layout="nixtla", by="region")
    close(found.predictions, np.tile(run(shape).predictions, 2))
    assert "unique_id" in found.to_frame().columns


def test_an_unknown_keyword_is_given_the_nearest():
    with pytest.raises(ValueError, match="no option 'issue'; did you mean issued="):
        wakeful.combine(backtest(0), issue="made")


def test_users_text_in_a_message_stays_as_it_is(cli):
    message = cli("combine - --target y", stdin="y,a\n1,2\n2,3\n3,see time=3\n", code=2).stderr
    assert "'see time=3' is not a number" in message
