"""However a table gives its times, the forecasts are the same, and none looks ahead."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import wakeful

HOURS = pd.date_range("2024-10-25", periods=97, freq="h", tz="Europe/Berlin")


def table(**times):
    random = np.random.default_rng(0)
    y = random.normal(100, 10, rows := len(next(iter(times.values()))))
    experts = {"a": y + random.normal(0, 1, rows), "b": y + random.normal(0, 4, rows)}
    return pd.DataFrame(times | {"y": y} | experts)


def same(one, other):
    np.testing.assert_allclose(one, other, rtol=1e-12)


def by_command(cli, frame, options):
    frame.to_csv("in", index=False)
    out = cli("combine in --target y --out -", options).stdout
    return pl.read_csv(out.encode())["prediction"].to_numpy()


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.set_index("t"),
        lambda frame: frame.assign(t=frame.t.dt.strftime("%a %d/%m/%Y %H:%M %Z")),
        pl.from_pandas,
        pa.Table.from_pandas,
    ],
)
def test_days_are_local_in_every_frame(convert):
    expected = wakeful.combine(table(t=HOURS.day), time="t").predictions
    same(wakeful.combine(convert(table(t=HOURS)), time="t", every="1d").predictions, expected)


@pytest.mark.parametrize("every", ["15min", "45min", "1h", "2h"])
def test_the_repeated_hour_lets_no_later_outcome_in(every):
    frame = table(t=pd.date_range("2024-10-27", periods=24, freq="15min", tz="Europe/Berlin"))
    before = wakeful.combine(frame, time="t", every=every).predictions
    for row in range(8, 16):
        spoiled = frame.assign(y=frame.y + 5 * (frame.index >= row))
        after = wakeful.combine(spoiled, time="t", every=every).predictions
        same(after[: row + 1], before[: row + 1])
        assert every != "15min" or after[-1] != before[-1]


def test_hours_1_to_24_in_a_column_of_their_own(cli):
    starts = pd.date_range("2024-01-11", periods=96, freq="h")
    options = {"every": "1d", "series": "hour"}
    expected = wakeful.combine(table(t=starts), time="t", **options).predictions
    apart = table(date=starts.strftime("%m/%d/%Y"), he=starts.hour + 1)
    same(wakeful.combine(apart, time=["date", "he"], **options).predictions, expected)
    same(by_command(cli, apart, "--time date,he --every 1d --series hour"), expected)


@pytest.mark.parametrize("form", ["%m.%Y", "%m%Y", "%Y%m", "%Y%b", "%YM%m", "%d%m%Y"])
def test_months_in_any_spelling(cli, form):
    months = pd.period_range("2022-01", periods=30, freq="M")
    expected = wakeful.combine(table(t=np.arange(30) // 3), time="t").predictions
    same(wakeful.combine(table(t=months), time="t", every="3mo").predictions, expected)
    same(by_command(cli, table(t=months.strftime(form)), "--time t --every 3mo"), expected)
    apart = table(month=months.month, year=months.year)
    same(wakeful.combine(apart, time=["month", "year"], every="3mo").predictions, expected)


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%MZ", "%d %b %Y %H:%M GMT"])
def test_outcomes_join_on_the_instant(cli, form):
    frame = table(t=HOURS)
    frame.assign(t=HOURS.tz_convert("UTC").strftime(form))[["t", "y"]].to_csv("truth", index=False)
    expected = by_command(cli, frame, "--time t --every 1d")
    same(by_command(cli, frame.drop(columns="y"), "--time t --every 1d --outcomes truth"), expected)
    frame.assign(t=HOURS.tz_localize(None)).drop(columns="y").to_csv("in", index=False)
    assert "zone" in cli("combine in --target y --time t --outcomes truth", code=2).stderr


def test_outcomes_with_another_index_are_refused():
    frame = table(t=HOURS).set_index("t")
    with pytest.raises(ValueError, match=r"indexes of .* differ"):
        wakeful.Combiner().run(frame[["a", "b"]], frame.y[::-1])
