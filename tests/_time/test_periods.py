"""A period has no outcome before its end, and each series counts horizons in its own step."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import wakeful
from backtests import EXPERTS, backtest
from support import close, same

MONTHS = pd.period_range("2020-01", periods=25, freq="M")
DAYS = pd.date_range("2024-01-01", periods=25)
MONDAYS = pd.date_range("2024-01-01", periods=25, freq="7D")
HOURS = pd.date_range("2024-01-01", periods=25, freq="h")
QUARTERS = pd.date_range("2015-01-01", periods=25, freq="QS")


def table(**keys):
    random = np.random.default_rng(0)
    y = 100 + random.normal(0, 2, rows := len(keys["time"])).cumsum()
    return pd.DataFrame(keys | {"y": y, "a": y + random.normal(2, 1, rows), "b": y - 3})


def last_known(frame, **options):
    """How many rows before the last is the latest outcome that its forecast depends on."""
    runs = [
        frame.assign(y=frame.y + 5 * (frame.index == len(frame) - 1 - n)) for n in (99, 0, 1, 2, 3)
    ]
    plain, *moved = (
        wakeful.combine(x, time="time", issued="made", **options).predictions[-1] for x in runs
    )
    return next(n for n, value in enumerate(moved) if value != plain)


@pytest.mark.parametrize(
    ("time", "made", "expected"),
    [
        (MONTHS[1:].astype(str), MONTHS[:-1].strftime("%Y-%m-10"), 2),
        (MONTHS[1:].start_time, MONTHS[:-1].strftime("%Y-%m-10"), 2),
        (MONTHS[1:].astype(str), MONTHS[:-1].strftime("%Y-%m-01"), 2),
        (MONTHS[1:], MONTHS[:-1].start_time, 2),
        (MONTHS[1:].astype(str), MONTHS[:-1].astype(str), 1),
        (MONTHS[1:].start_time, MONTHS[:-1].start_time, 1),
        (MONTHS[1:].start_time, MONTHS[:-1].end_time.normalize(), 1),
        (QUARTERS[1:], QUARTERS[:-1] + pd.DateOffset(months=1), 2),
        (QUARTERS[1:], QUARTERS[:-1], 1),
        (MONDAYS[1:], MONDAYS[:-1] + pd.Timedelta(days=2), 2),
        (MONDAYS[1:].strftime("%G-W%V"), MONDAYS[:-1].strftime("%G-W%V"), 1),
        (DAYS[1:], DAYS[:-1] + pd.Timedelta(hours=9), 2),
        (DAYS[1:], DAYS[:-1], 1),
        (HOURS[1:], HOURS[:-1] + pd.Timedelta(minutes=30), 2),
        (HOURS[1:], HOURS[:-1], 1),
    ],
)
def test_a_running_period_has_no_outcome(time, made, expected):
    assert last_known(table(time=time, made=made)) == expected


def test_a_given_lag_always_stands():
    frame = table(time=MONTHS[1:].astype(str), made=MONTHS[:-1].strftime("%Y-%m-10"))
    assert last_known(frame, known_after="5d") == 1


@pytest.mark.parametrize(
    "spell", ["{}{:02}".format, lambda year, week: 100 * year + week, "{}-W{:02}".format]
)
@pytest.mark.parametrize(("year", "weeks"), [(2022, 52), (2020, 53), (2025, 53), (2026, 53)])
def test_weeks_count_across_new_year(spell, year, weeks):
    labels = [spell(year, n) for n in range(weeks - 11, weeks + 1)] + [
        spell(year + 1, n) for n in range(1, 14)
    ]

    def run(times, **options):
        parts = [table(time=times[h : 22 + h], made=times[:22]).assign(h=h) for h in (1, 2, 3)]
        frame = pd.concat(parts).assign(y=lambda x: x.groupby("time").y.transform("first"))
        frame = frame.drop(columns="made" if "horizon" in options else "h")
        return wakeful.combine(frame, time="time", **options)

    for options in ({"issued": "made"}, {"horizon": "h"}, {"issued": "made", "known_after": "2w"}):
        found = run(labels, **options)
        assert [line["horizon"] for line in found.summary().to_dict()["horizons"]] == [1, 2, 3]
        same(found.predictions, run(MONDAYS, **options).predictions)


@pytest.mark.parametrize("horizons", [(1, 2, 3), (2,)])
@pytest.mark.parametrize("other", ["week", "day"])
def test_months_beside_weeks_or_days(other, horizons):
    parts = [
        backtest(n, calendar, 20, horizons, [calendar])
        for n, calendar in enumerate(["month", other])
    ]
    whole = pl.concat(parts).sort("made", "shop", "day")
    keys = {"target": "sales", "time": "day", "series": "shop", "rule": wakeful.rules.MLpol()}
    found = wakeful.combine(whole, **keys, issued="made")
    assert {line["horizon"] for line in found.summary().to_dict()["horizons"]} == set(horizons)
    close(
        wakeful.combine(whole.drop("made"), **keys, horizon="lead").predictions, found.predictions
    )
    model, pieces = wakeful.Combiner(keys["rule"]), []
    for rows in whole.partition_by("made"):
        given = rows[EXPERTS], rows["sales"], rows["day"], rows["shop"]
        pieces.append(model.run(*given, issued=rows["made"]).predictions)
        model = pickle.loads(pickle.dumps(model))
    close(np.concatenate(pieces), found.predictions)


def test_days_from_one_to_midnight_end_their_hours():
    ends = pd.date_range("2024-01-01 01:00", periods=96, freq="h")
    options = {"time": "time", "every": "1d"}
    expected = wakeful.combine(table(time=ends - pd.Timedelta(hours=1)), **options).predictions
    same(wakeful.combine(table(time=ends), **options).predictions, expected)
    with pytest.raises(ValueError, match="00:00 can be a day's first hour or the end"):
        wakeful.combine(table(time=ends[:-5]), **options)
    with pytest.raises(ValueError, match="row 23, time: a day's last hour is written 00:00"):
        wakeful.combine(table(time=ends - pd.to_timedelta((ends.hour == 0) * 1, "D")), time="time")


def test_a_zone_of_several_meanings_is_refused_only_beside_another():
    frame = table(time=HOURS.strftime("%Y-%m-%d %H:%M CST"))
    assert len(wakeful.combine(frame, time="time").predictions) == 25
    truth = frame[["y"]].assign(time=HOURS.tz_localize("UTC"))
    with pytest.raises(ValueError, match="CST names several time zones"):
        wakeful.combine(frame.drop(columns="y"), time="time", outcomes=truth)


def test_weeks_held_as_decimals_are_refused():
    with pytest.raises(ValueError, match="a month or a week"):
        wakeful.combine(table(time=[float(f"2022.{n}") for n in range(1, 26)]), time="time")


def test_a_format_serves_times_issues_and_outcomes():
    frame = table(time=DAYS[1:], made=DAYS[:-1])
    spelled = frame.assign(time=DAYS[1:].strftime("%y|%m|%d"), made=DAYS[:-1].strftime("%y|%m|%d"))
    keys = {"time": "time", "issued": "made"}
    with pytest.raises(ValueError, match="time_format="):
        wakeful.combine(spelled, **keys)
    for truth in (frame, spelled):
        found = wakeful.combine(
            spelled.drop(columns="y"), **keys, time_format="%y|%m|%d", outcomes=truth[["time", "y"]]
        )
        same(found.predictions, wakeful.combine(frame, **keys).predictions)
