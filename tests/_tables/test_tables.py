"""Layouts and joins, which Python and the command share."""

import datetime as dt
from pathlib import Path

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest

import wakeful
from issued_tables import FLAGS, KEYS, issued_table
from support import close, same
from wakeful import losses

INDEX = [*KEYS.values(), "y"]
LEVELS = [0.1, 0.5, 0.9]


def long_table():
    return issued_table().unpivot(index=INDEX, variable_name="model").drop_nulls()


def by_level():
    shifted = [long_table().with_columns(pl.col("value") + 4 * x - 2, level=x) for x in LEVELS]
    return pl.concat(shifted[::-1])


def both(cli, table, words="", outcomes=None, **options):
    """The call's frame, which must be what the command writes."""
    table.write_csv("in.csv")
    if outcomes is not None:
        outcomes.write_csv("truth.csv")
        words += " --outcomes truth.csv"
    expected = wakeful.combine(table, **KEYS, outcomes=outcomes, **options).to_frame()
    found = pl.read_csv(cli("combine in.csv --out -", FLAGS, words).stdout.encode())
    assert found.columns == expected.columns
    close(found[:, 3:], expected[:, 3:])
    return expected


def test_long_wide_and_joined_tables_agree(cli):
    expected = both(cli, issued_table())
    truth = issued_table().select("y", "shop", "for").unique().sort("y")
    same(both(cli, issued_table(), "", truth)["prediction"], expected["prediction"])
    for table, outcomes in [
        (long_table(), None),
        (long_table().drop("y"), truth),
        (long_table(), truth),
    ]:
        found = both(cli, table, "--forecaster model", outcomes, forecaster="model")
        close(found.sort(INDEX)["prediction"], expected.sort(INDEX)["prediction"])


def test_quantiles_in_rows_or_columns_agree(cli):
    words = "--forecaster model --level level"
    expected = both(cli, by_level(), words, forecaster="model", level="level").sort(INDEX)
    assert expected.columns[4:] == ["prediction_0.1", "prediction_0.5", "prediction_0.9"]
    columns = by_level().pivot("level", values="value")
    words, loss = "--loss pinball:.1,.5,.9", losses.Pinball(LEVELS)
    for found in [
        both(
            cli,
            columns,
            f"{words} --forecaster model --value 0.1,0.5,0.9",
            forecaster="model",
            value=list(map(str, LEVELS)),
            loss=loss,
        ),
        both(cli, by_level().pivot("model", values="value"), "--level level", level="level"),
        both(
            cli,
            by_level().cast({"level": pl.Float32}),
            f"{words} --forecaster model --level level",
            forecaster="model",
            level="level",
            loss=loss,
        ),
    ]:
        close(found.sort(INDEX)[:, 4:], expected[:, 4:])


def test_classes_by_name_in_rows_or_columns():
    table = {"t": [1, 1, 2, 2], "model": list("abab"), "y": ["win", "win", "lose", "lose"]}
    table = pl.DataFrame(table | {"lose": [0.2, 0.6] * 2, "win": [0.8, 0.4] * 2})
    expected = wakeful.Combiner(loss="log").run([[[0.2, 0.8], [0.6, 0.4]]] * 2, [1, 0]).predictions
    options = {"time": "t", "forecaster": "model", "loss": "log"}
    same(wakeful.combine(table, value=["lose", "win"], **options).predictions, expected)
    rows = table.unpivot(["win", "lose"], index=["t", "model", "y"], variable_name="class")
    same(wakeful.combine(rows, level="class", **options).predictions, expected)


@pytest.mark.parametrize("convert", [pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
def test_a_long_frame_comes_back_in_its_kind(convert):
    table = convert(long_table())
    found = wakeful.combine(table, **KEYS, forecaster="model", experts=["near", "far"])
    expected = wakeful.combine(issued_table().drop("gappy"), **KEYS).to_frame()
    frame = found.to_frame()
    assert type(frame) is type(table)
    assert nw.from_native(frame).columns == expected.columns
    close(frame["prediction"], expected["prediction"])


@pytest.mark.parametrize("apart", [False, True])
def test_a_column_says_when_outcomes_are_known(cli, apart):
    table = issued_table().with_columns(out=pl.col("for") + dt.timedelta(9))
    expected = both(cli, table.drop("out"), "--known-after 9d", known_after="9d")
    assert (expected["prediction"] != both(cli, table.drop("out"))["prediction"]).any()
    truth = table.select("for", "shop", "y", "out").unique() if apart else None
    found = both(
        cli, table.drop(["y", "out"] * apart), "--known-after out", truth, known_after="out"
    )
    same(found["prediction"], expected["prediction"])


def test_outcomes_join_on_the_keys_that_they_have_as_text_or_numbers():
    table = pl.DataFrame(
        {"t": [1, 1, 1, 2], "s": ["7", "7", "08", "7"], "g": [1, 2, 1, 1], "a": 1.0}
    )
    truth = pd.DataFrame({"s": [7, 8, 7], "t": [1, 1, 2], "y": [5, 6, 7]})
    options = {"time": "t", "series": ["s", "g"]}
    found = wakeful.combine(table, **options, outcomes=truth).to_frame()
    assert found["y"].to_list() == [5, 5, 6, 7]
    with pytest.raises(ValueError, match="row 1, in outcomes: .* row 0 give different outcomes"):
        wakeful.combine(table, **options, outcomes=truth.drop(columns="s"))


def test_zoned_times_join_by_instant_and_never_with_naive_ones():
    hours = pd.date_range("2024-10-26 23:00", periods=6, freq="h", tz="Europe/Berlin")
    table, truth = (
        pd.DataFrame({"t": hours, "a": 1.0}),
        pd.DataFrame({"t": hours.tz_convert("UTC"), "y": range(6)}),
    )
    same(wakeful.combine(table, time="t", every="1d", outcomes=truth).to_frame().y, range(6))
    with pytest.raises(ValueError, match="with a zone, but .* without a zone"):
        wakeful.combine(table.assign(t=hours.tz_localize(None)), time="t", outcomes=truth)


def test_both_sides_take_the_same_columns_for_numbers(cli):
    table = issued_table().with_columns(
        typo=pl.when(pl.col("y").rank() < 30).then(pl.lit("1")).otherwise(pl.lit("x"))
    )
    table.write_csv("in")
    assert "column 'typo': 'x' is not a number" in cli("combine in", FLAGS, code=2).stderr
    with pytest.raises(ValueError, match="column 'typo': 'x' is not a number"):
        wakeful.combine(table, **KEYS)
    both(cli, table.rename({"typo": "Unnamed: 0"}))


def test_the_hour_of_the_day_is_a_series():
    table = issued_table("hour", 72, (1,), ("a",)).drop("made", "shop")
    options = {"time": "for", "every": "1d", "series": "hour", "rule": wakeful.rules.MLpol()}
    expected = wakeful.combine(table.with_columns(hour=pl.col("for").dt.hour()), **options)
    same(wakeful.combine(table, **options).predictions, expected.predictions)


@pytest.mark.parametrize("name", ["cutoff", "printed"])
def test_an_unused_column_of_issue_times_is_refused(name):
    table = issued_table(horizons=(3,)).rename({"made": name})
    with pytest.raises(ValueError, match=f"issued='{name}'"):
        wakeful.combine(table, time="for", series="shop", experts=["near"])


def test_a_dated_index_out_of_order_is_refused():
    table = issued_table(horizons=(1,), shops=("a",)).to_pandas().set_index("for")[["y", "near"]]
    with pytest.raises(ValueError, match="not in the order of column 'for'"):
        wakeful.combine(table[::-1])
    same(
        wakeful.combine(table[::-1], time="for").predictions[::-1],
        wakeful.combine(table).predictions,
    )


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (by_level(), {"value": "value"}, "two forecasts .* give level='level'"),
        (by_level()[1:], {"level": "level"}, "expert 'near': only part of the forecast"),
        (by_level().with_columns(pl.col("level") * 100), {"level": "level"}, "row .*not a level"),
        (by_level(), {"level": "level", "loss": "absolute"}, "not for Absolute"),
        (by_level(), {"level": "level", "loss": losses.Pinball([0.1, 0.9])}, "0.5 is none of"),
        (long_table(), {"experts": ["nera"]}, "no forecaster 'nera'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_long_table_is_explained(table, options, message):
    with pytest.raises(ValueError, match=message):
        wakeful.combine(table, **KEYS, forecaster="model", **options)


def test_several_files_are_one_table(cli):
    table = issued_table()
    table[:40].drop("gappy").write_csv("one")
    table[40:].select(table.columns[::-1]).write_parquet("two")
    whole = table.with_columns(pl.when(pl.int_range(pl.len()) >= 40).then("gappy"))
    expected = wakeful.combine(whole, **KEYS).predictions
    close(
        pl.read_csv(cli("combine one two --out -", FLAGS).stdout.encode())["prediction"], expected
    )
    same(wakeful.combine([table[:40].drop("gappy"), table[40:]], **KEYS).predictions, expected)
    Path("again").write_text(table[[3]].drop("gappy").write_csv())
    assert "again, line 2: there are two rows" in cli("combine one again", FLAGS, code=2).stderr


def test_large_weights_are_worked_out_again_when_asked_for(monkeypatch):
    expected = wakeful.combine(issued_table(), **KEYS).weights
    monkeypatch.setattr("wakeful._road._MANY_WEIGHTS", 0)
    same(wakeful.combine(issued_table(), **KEYS).weights, expected)
    assert np.isfinite(expected).all()
