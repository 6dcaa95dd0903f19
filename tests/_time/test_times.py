"""Times in every spelling and every frame library are read as what they mean, or refused."""

import datetime as dt
import subprocess
import sys
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from wakeful._inputs.arrays import BadValue
from wakeful._time.periods import hour_of_day, is_duration, later, periods
from wakeful._time.reading import read_stamps
from wakeful._time.stamps import Spelling
from wakeful._time.zones import require_comparable

MOMENTS = [dt.datetime(2024, 1, 5, 9), dt.datetime(2024, 10, 23, 15), dt.datetime(2023, 12, 1)]
DAYS = [
    *["%Y-%m-%d", "%Y/%m/%d", "%Y. %m. %d.", "%Y%m%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%y"],
    *["%d %m %Y", "%d-%b-%y", "%d%b%Y", "%B %d, %Y", "%a, %d %b %Y", "%a %d/%m/%Y"],
    *["%d/%m/%Y (%a)", "%dth of %B %Y", "%G-W%V-%u", "%Y\u5e74%m\u6708%d\u65e5", "%d%m%Y"],
]
CLOCKS = [" %H:%M", "T%H:%M:%S.%f", ", %I:%M %p", " %I%p", " at %H:%M", " - %H:%M", " %Hh%M"]


def read(*columns, names=(), **spelling):
    return read_stamps(columns, Spelling(**spelling), names)


def are(found, *expected):
    np.testing.assert_array_equal(found, np.array(expected, "M8[us]"))
    assert found.dtype == "M8[us]"


@pytest.mark.parametrize("day", DAYS)
def test_a_day_with_any_clock(day):
    are(read([m.strftime(day) for m in MOMENTS]).instants, *(m.date() for m in MOMENTS))
    for clock in CLOCKS:
        stamps = read([m.strftime(day + clock) for m in MOMENTS])
        are(stamps.instants, *MOMENTS)
        assert stamps.local is stamps.instants


@pytest.mark.parametrize(
    "form",
    [
        *["%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%dT%H%M%S", "%Y-%m-%d %H", "%d.%m.%Y %H.%M Uhr", "%c"],
        *["%H:%M %d/%m/%Y", "%d%b%Y:%H:%M:%S", "%Y-%m-%d_%H-%M-%S", "%m/%d/%Y HE%H"],
    ],
)
def test_other_clocks(form):
    are(read([m.strftime(form) for m in MOMENTS]).instants, *MOMENTS)


@pytest.mark.parametrize(
    "form",
    ["{}", "Tue {}", "{} Tue", "{} at 10:00", "10:00 {}", "{} 10h", "{}T1000Z", "{0} - {0}"],
)
@pytest.mark.parametrize("date", ["02/01/2024", "2-1-24", "02 01 2024", "02012024"])
def test_the_order_holds_whatever_surrounds_the_date(form, date):
    if "24" in date[:6] and form == "{0} - {0}":
        form = "{0} to {0}"
    texts = [form.format(date)]
    are(read(texts, order="dmy").local.astype("M8[D]").astype("M8[us]"), "2024-01-02")
    are(read(texts, order="mdy").local.astype("M8[D]").astype("M8[us]"), "2024-02-01")
    with pytest.raises(BadValue, match=r"row 0.*ambiguous.*date_order='dmy'"):
        read(texts)


def test_an_order_can_be_shared():
    assert read(["01/02/2024", "Tue 13/02/2024"]).shown.usual_order == "dmy"
    assert read(pl.Series(["02/13/24 10:00"])).shown.usual_order == "mdy"
    for texts in (["01/01/2024"], ["2024-02-13"], [1, 2]):
        assert read(texts).shown.usual_order is None
    are(read(["01/02/2024"], usual_order="dmy").instants, "2024-02-01")
    are(read(["01/22/2024"], usual_order="dmy").instants, "2024-01-22")


@pytest.mark.parametrize(
    ("start", "spellings"),
    [
        (
            "2022-10-01",
            "2022Oct|2022 OCT|Oct-22|oct. 2022|Oktober 2022|2022M10|2022-M10|2022:10|10/2022|"
            "10.2022|2022.10|102022|2022Q4|2022:Q4|2022-Q4|Q4 2022|Q4-22|4Q22|4Q2022|2022K4|T4 "
            "2022|"
            "4th quarter 2022|2022-IV|Oct-Dec 2022|2022-274|2022M10D01|1 octobre 2022|"
            "2022-10-01/2022-10-07|01.10.2022 - 07.10.2022|01.10.2022-07.10.2022|"
            "1 Oct 2022 to 7 Oct 2022|20221001-20221007|1. Okt. 2022",
        ),
        ("2022-07-01", "2022H2|2022-S2|H2 2022|2H22|2022.7|07.2022|7.2022|072022"),
        ("2024-01-29", "2024-W05|2024W5|W05 2024|KW 5/2024|2024 week 5|2024W051|Week 5, 2024"),
        ("2023-01-01", "2023/24|2023-24|2023-2024"),
        (
            "2024-03-13T23:00",
            "13.03.2024 23:00 - 14.03.2024 00:00|2024-03-13 23:00 \u2013 24:00|"
            "2024-03-13T23:00/2024-03-14T00:00|2024-03-13 23:00-24:00|2024-03-13 23-24|"
            "2024-03-13T23:00/PT1H|3/13/2024 11:00 PM to 12:00 AM",
        ),
    ],
)
def test_a_period_or_a_range_is_its_start(start, spellings):
    for text in spellings.split("|"):
        assert read([text]).instants.tolist() == [np.datetime64(start, "us").item()], text


def test_the_end_of_a_range_is_no_offset():
    stamps = read([f"2024-03-13 0{h}:00-0{h + 1}:00" for h in range(3)])
    are(stamps.instants, "2024-03-13T00", "2024-03-13T01", "2024-03-13T02")
    are(
        read([f"2024-03-13 0{h}:00-05:00" for h in (4, 5)]).instants,
        "2024-03-13T09",
        "2024-03-13T10",
    )


def test_a_53rd_week_shows_the_calendar_of_epidemiologists():
    are(
        read(["2025-W52", "2025-W53", "2026-W01"]).instants,
        "2025-12-22",
        "2025-12-29",
        "2026-01-05",
    )
    are(read(["2020-W53", "2026-W01"]).instants, "2020-12-28", "2025-12-29")
    with pytest.raises(BadValue, match="neither ISO nor"):
        read(["2023-W53"])


@pytest.mark.parametrize(
    ("zone", "utc"),
    [
        *[("Z", 12), (" UTC", 12), ("+02:00", 10), (" +0200", 10), ("-04", 16), (" GMT+02", 10)],
        *[(" UTC-4", 16), (" UTC\u22124", 16), (" EDT", 16), (" (CEST)", 10), (" MESZ", 10)],
        *[(" Europe/Berlin", 10), ("+02:00[Europe/Berlin]", 10), (" Etc/GMT+2", 14), (" ET", 16)],
        (" GMT+0200 (Central European Summer Time)", 10),
    ],
)
def test_no_zone_is_dropped_or_reversed(zone, utc):
    for form in ["2024-07-15 12:00:00{}", "Mon Jul 15 12:00:00{} 2024", "15/07/2024 12:00 PM{}"]:
        stamps = read([form.format(zone if "PM" not in form else " " + zone)])
        assert stamps.zoned
        are(stamps.instants, f"2024-07-15T{utc}")
        are(stamps.local, "2024-07-15T12")


@pytest.mark.parametrize("zone", ["CST", "BST", "IST", "AST", "XYZT"])
def test_a_doubtful_zone_is_refused_only_beside_another(zone):
    stamps = read([f"2024-01-15 12:00 {zone}"])
    require_comparable(stamps, stamps)
    with pytest.raises(ValueError, match=zone):
        require_comparable(stamps, read(["2024-01-15 12:00Z"]))


def test_the_other_season_settles_a_zone():
    require_comparable(
        stamps := read(["2024-01-15 12:00 CST", "2024-07-15 12:00 CDT"]), read(["2024-01-15T12Z"])
    )
    are(stamps.instants, "2024-01-15T18", "2024-07-15T17")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1", "NaN"], "row 1: the time is missing"),
        (["2024-01-01", "NaT"], "row 1: the time is missing"),
        (["1", "inf"], "row 1.*not a date"),
        (np.array([1, np.inf]), "row 1.*inf"),
        (pa.chunked_array([pa.array(["2024-01-01", None]).dictionary_encode()]), "row 1.*missing"),
        (pd.Series(pd.to_datetime(["2024-01-01T00:00Z", None])), "row 1.*missing"),
        (["2024-01-01", "2024-01-01", "2024-02-30"], "row 2.*'2024-02-30' is not a date"),
        (["2024-01-01 10:00", "2024-01-01 24:30"], "row 1.*not a date"),
        (["13/01/2024", "01/14/2024"], "order of the others"),
        ([f"24/{m:02}/{d:02}" for m in (1, 2) for d in range(1, 29)], "ambiguous"),
        (["2024-01-01 10:00Z", "2024-01-01 11:00"], "row 1.*no time zone"),
        ([dt.datetime(2024, 1, 1, tzinfo=dt.UTC), dt.datetime(2024, 1, 2)], "row 1.*no time zone"),
        (["2024-01-01 10:00 AAT", "2024-01-01 10:00 ABT"], "no known time zone"),
        (["2024-01-01 10:00 Mars/Olympus"], "unknown time zone"),
        (["2024-10-27 02:30 Europe/Berlin"], "clocks change"),
        (["Jan-30", "Jan-31", "Feb-01"], "a month or a day without a year"),
        (["30.01", "31.01", "01.02"], "a day and a month"),
        (["2022.9", "2022.10", "2022.13"], "a year and a week"),
        (np.array([2022.9, 2022.1, 2022.11]), "2022.1 and 2022.10"),
        (["300124", "310124", "010224"], "day, month and year.*date_order"),
        ([*range(20240201, 20240229), 20240231], "row 28.*not a date"),
        (["2022.1", "2022.9", "2022.1", "2022.11"], "January or October"),
        (["522023", "012024"], "a week and a year"),
        (["52.2023", "01.2024"], "a week and a year"),
        (["2024-12", "2024-13"], "row 1.*no such month"),
    ],
)
def test_doubt_is_named(values, message):
    with pytest.raises(BadValue, match=message):
        read(values)


@pytest.mark.parametrize(
    "numbers",
    [
        range(1, 400),
        range(1990, 2030),
        range(11_990, 12_020),
        range(45_000, 45_400),
        range(1_011_990, 1_012_020),
        range(20_240_101, 20_240_400),
        range(0, 200_000, 100),
        range(10_100, 11_200, 100),
        range(1_700_000_000, 1_700_100_000, 3600),
        [202401, 202402, 202453],
        [2022.0, 2022.25, 2022.5],
        [1.2, 2.2, 3.2],
    ],
)
def test_counters_stay_numbers(numbers):
    for column in (list(numbers), np.array(numbers), [str(n) for n in numbers]):
        stamps = read(column)
        assert stamps.instants.tolist() == list(numbers)
        assert not stamps.ranked


def test_numbers_that_spell_dates():
    for column in ([31012024, 1022024], np.array([20240131.0, 20240201.0])):
        are(read(column).instants, "2024-01-31", "2024-02-01")
    for column in ([122019, 12020], [12.2019, 1.202]):
        are(read(column).instants, "2019-12-01", "2020-01-01")
    are(read(["310124", "010224"], order="dmy").instants, "2024-01-31", "2024-02-01")
    are(read(["2022.09", "2022.1"]).instants, "2022-09-01", "2022-10-01")
    are(periods(read([202312, 202404]), "3mo"), "2023-10-01", "2024-04-01")
    assert later(read([202412, 202501]), "1mo").tolist() == [202501, 202502]
    for lag in (2, "2w", "10d"):
        assert later(read([202351, 202352]), lag).tolist() == [202401, 202402]
    with pytest.raises(ValueError, match="202403 can be a month or a week"):
        periods(read([202403, 202404]), "3mo")


def test_a_year_and_a_digit_are_quarters_only_if_the_column_shows_it():
    for column in (["2023.3", "2023.4", "2024.1"], [2023.3, 2023.4, 2024.1]):
        are(read(column).instants, "2023-07-01", "2023-10-01", "2024-01-01")
    with pytest.raises(BadValue, match="a month or a quarter.*time_format='%Y.%m'"):
        read(["2024.1", "2024.2"])


@pytest.mark.parametrize(
    ("text", "form", "expected"),
    [
        ("24|01|31", "%y|%m|%d", "2024-01-31"),
        (202405, "%G%V", "2024-01-29"),
        ("2024.1", "%Y.%m", "2024-01-01"),
        ("31x01x2024 10+0200", "%dx%mx%Y %H%z", "2024-01-31T08"),
    ],
)
def test_a_format_of_the_users_own(text, form, expected):
    are(read([text], format=form).instants, expected)
    with pytest.raises(BadValue, match="row 1.*'x' does not fit"):
        read([str(text), "x"], format=form)


@pytest.mark.parametrize("form", ["%m.%Y", "%Y.%m", "%m%Y", "%b-%y", "%Y%m", "%Y%m%d", "%Y%b"])
def test_one_row_is_read_as_in_a_long_file(form):
    texts = pd.date_range("2019-01", periods=26, freq="MS").strftime(form).tolist()
    assert [read([text]).instants[0] for text in texts] == list(read(texts).instants)


AUTUMN = pd.date_range("2024-10-26 22:00", periods=40, freq="15min", tz="Europe/Berlin")


@pytest.mark.parametrize(
    "convert",
    [
        lambda t: t,
        pd.Series,
        list,
        lambda t: [m.astimezone(ZoneInfo("Europe/Berlin")) for m in t.to_pydatetime()],
        lambda t: pd.Series(t).astype("category"),
        lambda t: pd.Series(t).astype(pd.ArrowDtype(pa.array(t).type)),
        lambda t: pd.Series(t).astype(str),
        lambda t: t.strftime("%d.%m.%Y %H:%M %Z").tolist(),
        lambda t: pl.from_pandas(pd.Series(t.as_unit("ns"))),
        pa.array,
        lambda t: pa.chunked_array([pa.array(t).dictionary_encode()]),
    ],
)
def test_every_library_agrees(convert):
    stamps = read(convert(AUTUMN))
    are(stamps.instants, *AUTUMN.tz_convert(None))
    are(stamps.local, *AUTUMN.tz_localize(None))
    assert hour_of_day(stamps).tolist() == AUTUMN.hour.tolist()


def test_other_kinds_of_column():
    months = pd.period_range("2024-01", periods=2, freq="M")
    for column in (months, pd.Series(months), list(months), pl.Series(["2024-01", "2024-02"])):
        are(read(column).instants, "2024-01-01", "2024-02-01")
    assert read(pd.to_timedelta([1], "h")).instants.tolist() == [dt.timedelta(hours=1)]
    ranks = read([(2024, 2), (2024, 1)])
    assert (ranks.ranked, ranks.instants.tolist()) == (True, [1, 0])
    assert np.diff(read(np.array([1, 2], "M8[ns]")).instants) > 0
    assert len(read([])) == 0


@pytest.mark.parametrize("every", ["15min", "45min", "1h", "90min", "2h", "6h", "1d", "1w"])
@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Europe/Berlin", "2024-10-26"),
        ("Europe/Berlin", "2024-03-30"),
        ("America/New_York", "2024-11-02"),
        ("Asia/Kolkata", "2024-01-01"),
    ],
)
def test_periods_follow_true_time_and_do_not_depend_on_the_call(every, zone, day):
    stamps = read(pd.date_range(day, periods=300, freq="15min", tz=zone))
    keys = periods(stamps, every)
    assert (keys[1:] >= keys[:-1]).all()
    assert [periods(stamps.take([row]), every)[0] for row in range(300)] == list(keys)
    if every in ("15min", "1h"):
        assert set(np.unique(keys, return_counts=True)[1]) == {1 if every == "15min" else 4}
    if every in ("6h", "1d"):
        are(keys, *pd.DatetimeIndex(stamps.local).floor(every.replace("d", "D")))


@pytest.mark.parametrize(
    "week", ["1w", dt.timedelta(weeks=1), pd.Timedelta(days=7), np.timedelta64(1, "W")]
)
def test_weeks_start_on_monday(week):
    are(periods(read(["2024-01-07", "2024-01-08"]), week), "2024-01-01", "2024-01-08")


HOURS = range(1, 25)


@pytest.mark.parametrize(
    "columns",
    [
        [[f"01/31/2024 {h:02}:00" for h in HOURS]],
        [[2024013100 + h for h in HOURS]],
        [["2024-01-31"] * 24, list(HOURS)],
        [[f"HE{h:02}" for h in HOURS], np.full(24, np.datetime64("2024-01-31"))],
        [[20240131] * 24, [100 * h for h in HOURS]],
        [pl.Series(["31.01.2024"] * 24), pl.Series([f"{h}:00" for h in HOURS])],
        [[2024] * 24, [1] * 24, [31] * 24, np.array(HOURS, float)],
    ],
)
def test_hour_24_belongs_to_its_own_day(columns):
    stamps = read(*columns)
    are(stamps.instants, *pd.date_range("2024-01-31 01:00", periods=24, freq="h"))
    are(periods(stamps, "1d"), *["2024-01-31"] * 24)
    are(periods(stamps, "1mo"), *["2024-01-01"] * 24)
    are(periods(stamps, "12h"), *["2024-01-31T00"] * 12, *["2024-01-31T12"] * 12)
    are(periods(stamps, "1h"), *stamps.instants)
    assert hour_of_day(stamps).tolist() == list(HOURS)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"Year": 2024, "Month": "Apr"}, "2024-04-01"),
        ({"month": 4, "year": 24}, "2024-04-01"),
        ({"year": 2024, "qtr": 2}, "2024-04-01"),
        ({"a": 2024, "b": "Q2"}, "2024-04-01"),
        ({"iso_year": 2024, "WeekNumber": 14}, "2024-04-01"),
        ({"year": 2024, "week": 14, "weekday": 2, "hour": 3}, "2024-04-02T03"),
        ({"year": 2024, "doy": 93, "hour": 3}, "2024-04-02T03"),
        ({"day": 2, "month": 4, "year": 2024, "minute": 5, "hour": 3}, "2024-04-02T03:05"),
        ({"month": "2024-04", "day": 2}, "2024-04-02"),
        ({"day": dt.date(2024, 4, 2), "clock": dt.time(3, 5)}, "2024-04-02T03:05"),
        ({"date": "Apr 2, 2024", "time": "3 PM"}, "2024-04-02T15"),
        ({"date": "2024-04-02", "hours": "03 - 04"}, "2024-04-02T03"),
        ({"date": "2024-04-02", "slot": "03:00-03:15"}, "2024-04-02T03"),
        ({"date": "2024-04-02", "lead": dt.timedelta(hours=3)}, "2024-04-02T03"),
        ({"date": "2024-04-02", "time": "03:00", "zone": "CEST"}, "2024-04-02T01"),
        ({"date": pd.Timestamp("2024-03-31", tz="Europe/Berlin"), "hour": 5}, "2024-03-31T03"),
    ],
)
def test_a_time_in_several_columns(columns, expected):
    are(read(*([value] for value in columns.values()), names=list(columns)).instants, expected)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"date": "2024-10-27", "hour": 25}, "row 0, column 'hour'.*clocks go back"),
        ({"date": "2024-10-27", "hour": None}, "row 0.*'hour' is missing"),
        ({"date": "2024-10-27 10:00", "hour": 2}, "has a clock already"),
        ({"made": "2024-10-27", "for": "2024-10-28"}, "two columns of dates"),
        ({"year": 2024, "period": 14}, "name it 'week'"),
        ({"year": 2024, "month": 2, "day": 30}, "row 0.*not a date"),
        ({"month": 2, "day": 3}, "must be a date with an hour"),
    ],
)
def test_columns_that_make_no_time(columns, message):
    with pytest.raises(ValueError, match=message):
        read(*([value] for value in columns.values()), names=list(columns))


@pytest.mark.parametrize(
    ("duration", "offset"),
    [
        ("0d", pd.Timedelta(0)),
        ("45min", pd.Timedelta("45min")),
        ("24h", pd.Timedelta("24h")),
        ("4d", pd.DateOffset(days=4)),
        (dt.timedelta(days=4), pd.DateOffset(days=4)),
        (pd.Timedelta("36h"), pd.Timedelta("36h")),
        (np.timedelta64(1, "W"), pd.DateOffset(weeks=1)),
        ("1mo", pd.DateOffset(months=1)),
        ("1y", pd.DateOffset(years=1)),
    ],
)
def test_later_counts_on_the_local_calendar(duration, offset):
    times = pd.date_range("2024-01-01 12:00", periods=366, tz="Europe/Berlin")
    assert is_duration(duration)
    are(later(read(times), duration), *(times + offset).tz_convert(None))


def test_later_takes_numbers_for_numbers_only():
    assert later(read([1, 2]), "3").tolist() == later(read([1, 2]), 3).tolist() == [4, 5]
    assert not any(map(is_duration, ["published", "d", "day", None, True, [1]]))
    for times, duration in [([1], "1d"), (["2024-01-01"], 3), (["2024-01-01"], "-1d"), ([1], -1)]:
        with pytest.raises(ValueError, match="known_after"):
            later(read(times), duration)


def test_arrays_and_single_dates_do_without_polars():
    script = """
import sys, numpy as np
from wakeful._time.periods import later
from wakeful._time.periods import periods
from wakeful._time.reading import read_stamps
for column in (np.arange(3).astype("M8[D]"), np.array([20240131]), ["2024-01-31"]):
    periods(stamps := read_stamps([column]), "1w"), later(stamps, "1mo")
assert "polars" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
