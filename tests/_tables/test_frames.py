"""Dataframes in and out, times of every kind, and groups here and on a cluster."""

import datetime as dt

import dask.dataframe as dd
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from distributed import Client

import wakeful
from support import close, forecast_table, same
from wakeful import rules


@pytest.fixture
def frame():
    forecasts, outcomes = forecast_table(rows=120, experts=3, gaps=0.1)
    row = np.arange(120)
    keys = {"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(row // 6, "D")}
    keys |= {"shop": np.array(["x", "y"])[row % 2], "region": row % 6 // 2, "y": outcomes}
    return pd.DataFrame(keys | dict(zip("abc", forecasts.T, strict=True))).sample(
        frac=1, random_state=0
    )


OPTIONS = {"time": "day", "series": "shop", "by": "region", "interval": 0.8}


@pytest.mark.parametrize(
    "convert", [pd.DataFrame.copy, pd.DataFrame.convert_dtypes, pl.from_pandas, pa.table]
)
def test_the_same_kind_comes_out_and_groups_are_independent(frame, convert):
    given = convert(frame.reset_index(drop=True))
    out = wakeful.combine(given, **OPTIONS).to_frame()
    assert type(out) is type(given)
    out = nw.from_native(out).to_pandas()
    assert list(out) == ["region", "day", "shop", "y", "prediction", "lower", "upper"]
    for region, part in frame.groupby("region"):
        alone = wakeful.Combiner(interval=0.8).run(
            part[["a", "b", "c"]], part.y, part.day, part.shop
        )
        same(out[out.region == region][["prediction", "upper"]].T, [alone.predictions, alone.upper])


def test_the_pandas_index_comes_back(frame):
    frame.index = [f"row {n % 50}" for n in range(120)]
    result = wakeful.Combiner().run(frame[["a", "b"]], frame.y, time=frame.day)
    assert result.to_frame().index.equals(frame.index)
    assert list(result.to_frame()) == ["time", "outcome", "prediction"]
    same(result.to_frame().prediction, result.predictions)


def test_other_containers(frame):
    forecasts, outcomes = frame[["a", "b", "c"]], frame.y.to_numpy()
    expected = wakeful.Combiner().run(forecasts.to_numpy(), outcomes)
    assert expected.to_frame().columns == ["outcome", "prediction"]
    for given in [
        forecasts.to_dict("records"),
        forecasts.to_dict("list"),
        forecasts.set_axis([0, 1, 2], axis=1),
        pl.from_pandas(forecasts).lazy(),
        pa.record_batch(forecasts.to_dict("list")),
        np.ma.masked_invalid(forecasts.to_numpy()),
        forecasts.astype(object).where(forecasts.notna(), None).to_numpy().tolist(),
    ]:
        result = wakeful.Combiner().run(given, outcomes)
        same(result.predictions, expected.predictions)
        assert len(result.to_frame()) == 120
    close(wakeful.Combiner().predict_one(forecasts.iloc[0]), expected.predictions[0])


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_null_stands_for_all_parts_of_a_forecast(kind):
    cells = {"none": [None] * 3, "a": [[0.2, 0.8], None, [0.5, 0.5]], "b": [[0.6, 0.4]] * 3}
    model = wakeful.Combiner(loss="brier")
    full = [[cell or [np.nan] * 2 for cell in row] for row in zip(*cells.values(), strict=True)]
    expected = wakeful.Combiner(loss="brier").run(full, [0, 1, 1])
    same(model.run(kind(cells), [0, 1, 1]).predictions, expected.predictions)
    same(model.predict_one({"a": None}), [np.nan] * 2)


@pytest.mark.parametrize("unit", ["M", "D", "h", "s"])
def test_a_result_keeps_its_own_copy_of_any_keys(unit):
    time, outcomes = np.arange(2).astype(f"M8[{unit}]"), np.array([1.0, 2.0])
    result = wakeful.Combiner().run([[1], [2]], outcomes, time, [("a", 1), ("b", 2)])
    outcomes[:] = 0
    out = result.to_frame()
    same(out["time"].to_numpy(), time)
    assert out.select("series", "outcome").rows() == [("a / 1", 1), ("b / 2", 2)]


@pytest.mark.parametrize(
    "spell",
    [
        lambda day: day.date(),
        lambda day: day.tz_localize("Asia/Tokyo"),
        lambda day: day.to_period("D"),
        lambda day: f"{day:%d/%m/%Y}",
        lambda day: f"{day.month}/{day.day}/{day:%y} 9:30 PM",
        lambda day: f"{day:%a, %d %b %Y}",
        lambda day: f"{day:%Y-%m-%d}T00:00:00+01:00",
        lambda day: f"week {day.day}",
        lambda day: f"Q{day.day % 4 + 1} {2000 + day.day // 4}",
        lambda day: str(day.day),
        lambda day: f"{dt.date(1999 + day.day // 12, day.day % 12 + 1, 1):%b-%y}",
        lambda day: (2024, day.day),
        lambda day: dt.timedelta(day.day),
    ],
)
def test_times_sort_as_times(frame, spell):
    expected = wakeful.combine(frame, **OPTIONS).predictions
    same(
        wakeful.combine(frame.assign(day=list(map(spell, frame.day))), **OPTIONS).predictions,
        expected,
    )


def test_a_day_is_the_local_day():
    forecasts, outcomes = forecast_table(rows=72)
    hours = pd.Series(pd.date_range("2024-01-01", periods=72, freq="h", tz="Europe/Berlin"))
    expected = wakeful.Combiner().run(forecasts, outcomes, np.arange(72) // 24).predictions
    for time in (
        hours,
        pl.from_pandas(hours),
        hours.astype(str),
        list(hours),
        pd.DatetimeIndex(hours),
    ):
        same(wakeful.Combiner().run(forecasts, outcomes, time, every="1d").predictions, expected)


def test_days_without_a_year_are_not_taken_for_months():
    with pytest.raises(ValueError, match="can be a month or a day"):
        wakeful.Combiner().run([[1]] * 3, [1] * 3, ["Jan 30", "Jan 31", "Feb 01"])


def test_the_summary_says_what_hourly_rows_may_know(frame):
    frame["day"] = pd.date_range("2024-01-01", periods=120, freq="h")
    assert "every='1d'" in str(wakeful.combine(frame, **OPTIONS)).splitlines()[0]


def test_columns_that_are_no_forecasts(frame):
    with pytest.raises(ValueError, match=r"series=\['(shop', 'region|region', 'shop)'\]\)$"):
        wakeful.combine(frame, time="day")
    frame["b"] = frame.b.astype(object)
    frame.iloc[7, frame.columns.get_loc("b")] = "1O.5"
    with pytest.raises(ValueError, match="row 7, column 'b': '1O.5'"):
        wakeful.combine(frame, **OPTIONS)
    with pytest.raises(ValueError, match="did you mean 'day'"):
        wakeful.combine(frame, time="dya")


def test_a_cluster_gives_the_local_result(frame):
    """Without `series`, rows tie in time, so their order must survive the shuffle."""
    options = {"time": "day", "by": "region", "experts": ["a", "b", "c"], "interval": 0.8}
    lazy = dd.from_pandas(frame, npartitions=5, sort=False)
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        for extra in ({"ignore": "shop"}, {"series": "shop", "rule": rules.Multitask()}):
            out = wakeful.combine(lazy, **options, **extra).to_frame()
            assert isinstance(out, dd.DataFrame)
            expected = wakeful.combine(frame, **options, **extra).to_frame()
            pd.testing.assert_frame_equal(
                out.compute().sort_index(),
                expected.sort_index(),
                check_dtype=False,
                check_exact=True,
            )


def test_a_cluster_settles_dates_and_columns_for_all_its_partitions():
    days = ["01/02/2024", "02/02/2024", "13/02/2024", "01/02/2024", "02/02/2024", "03/02/2024"]
    table = pd.DataFrame({"shop": list("AAABBB"), "t": days, "y": 2.0, "a_lo": 1.0, "a_hi": 3.0})
    options = {"time": "t", "by": "shop", "value": ["_lo", "_hi"]}
    options["loss"] = wakeful.losses.Pinball([0.1, 0.9])
    lazy = wakeful.combine(dd.from_pandas(table, 2), **options).to_frame()
    expected = wakeful.combine(table, **options).to_frame()
    assert list(lazy.columns) == list(expected)
    same(lazy.compute(scheduler="sync").sort_index().iloc[:, 2:], expected.iloc[:, 2:])
