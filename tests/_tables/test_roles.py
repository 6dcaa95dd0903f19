"""What could change the answer is used, or refused by name with the call that settles it."""

import datetime as dt
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import wakeful
from backtests import backtest
from support import close, same
from wakeful.losses import Pinball

DAYS = pd.date_range("2024-01-01", periods=60)


def sales(seed=0, level=100):
    random = np.random.default_rng(seed)
    y = level + 10 * np.sin(np.arange(60) / 9) + random.normal(0, 2, 60)
    return pd.DataFrame({"date": DAYS, "y": y} | {n: y + random.normal(0, 3, 60) for n in "ab"})


def shops(*names):
    return pd.concat(
        [sales(n, 100 + 50 * n).assign(shop=x) for n, x in enumerate(names)], ignore_index=True
    )


def remedy(table, **options):
    with pytest.raises(ValueError, match=r"Call: wakeful\.combine\(") as refusal:
        wakeful.combine(table, **options)
    return refusal.value.remedy


def predictions(table, **options):
    return wakeful.combine(table, **options).predictions


T = sales()
BEFORE = DAYS - pd.Timedelta(days=14)
FOLDS = pd.concat([T[n : n + 6].assign(fold=n // 3) for n in range(0, 54, 3)])
TIME = {"time": "date"}
BOUNDS = {f"{n}_{end}": T[n] + shift for n in "ab" for end, shift in [("q10", -4), ("q90", 4)]}


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        (T.assign(issued=BEFORE), TIME, {"issued": "issued"}),
        (T.assign(printed=BEFORE.strftime("%d/%m/%Y")), TIME, {"issued": "printed"}),
        (T.assign(filed=BEFORE), TIME | {"every": "1d"}, {"issued": "filed", "every": None}),
        (T.assign(filed=BEFORE), {}, {"time": "date", "issued": "filed"}),
        (T.assign(date=range(60), origin=range(-5, 55)), TIME, {"issued": "origin"}),
        (T.assign(horizon=10), TIME, {"horizon": "horizon"}),
        (T.assign(leadDays=10), TIME, {"horizon": "leadDays"}),
        (T.assign(ahead="2 wk ahead"), TIME, {"horizon": "ahead"}),
        (
            pd.concat([T.assign(h=7), T.assign(h=14)]),
            TIME | {"series": "h"},
            {"horizon": "h", "series": None},
        ),
        (FOLDS, TIME, {"issued": "fold"}),
        (
            FOLDS.rename(columns={"fold": ".id"}),
            TIME | {"series": ".id"},
            {"issued": ".id", "series": None},
        ),
        (T[::-1], {}, TIME),
        (T[::-1].set_index("date"), {}, TIME),
        (T[::-1].set_index("date").rename_axis(None), {}, {"time": "index"}),
        (shops("x", "z").sort_values("date"), {"experts": ["a", "b"]}, TIME | {"series": ["shop"]}),
        (shops("x", "z"), TIME, {"series": ["shop"]}),
        (shops(7, 8), TIME, {"series": ["shop"]}),
        (T.assign(actual=T.y), TIME, {"ignore": ["actual"]}),
        (T.assign(booked=T.y.round(1)), TIME, {"ignore": ["booked"]}),
        (T.assign(store=7, fee_rate=0.2 + T.y / 1e4), TIME, {"ignore": ["store", "fee_rate"]}),
        (T.assign(n=range(60)), TIME, {"ignore": ["n"]}),
        (T.assign(a_lower=T.a - 4, a_upper=T.a + 4), TIME, {"ignore": ["a_lower", "a_upper"]}),
        (T.assign(**{"a-q-90": T.a + 4}), TIME, {"ignore": ["a-q-90"]}),
        (
            T[["date", "y"]].assign(**BOUNDS),
            TIME,
            {"value": ["_q10", "_q90"], "loss": Pinball([0.1, 0.9])},
        ),
        (
            T[["date", "y"]].assign(**BOUNDS),
            TIME | {"value": ["_q90", "_q10"], "loss": Pinball([0.1, 0.9])},
            {"value": ["_q10", "_q90"]},
        ),
        (T.assign(y=T.y.mask(T.index == 9, -9999)), TIME, {"missing": ["-9999"]}),
        (
            T.assign(a=T.a.mask(T.index < 9, -999), b=T.b.mask(T.index == 3, 99999)),
            TIME,
            {"missing": ["-999", "99999"]},
        ),
        (T.assign(pad_mask=(T.index > 5).astype(int)), TIME, {"ignore": ["pad_mask"]}),
        (T.melt("date", var_name="model"), TIME | {"target": "y"}, {"forecaster": "model"}),
        (
            T.assign(seen=T.y).melt(["date", "y"], var_name="model"),
            TIME | {"forecaster": "model"},
            {"ignore": ["seen"]},
        ),
        (T.assign(y=T.y * 1.02), TIME | {"outcomes": T[["date", "y"]]}, {"ignore": ["y"]}),
        (
            shops("x", "z").drop(columns="y"),
            TIME
            | {
                "series": "shop",
                "outcomes": shops("x", "z").rename(columns={"shop": "item"})[["date", "item", "y"]],
            },
            {"outcome_keys": {"shop": "item"}},
        ),
        (T.rename(columns={"y": "actual"}), TIME, {"target": "actual"}),
        (T, {"time": "dat"}, TIME),
    ],
)
def test_what_is_open_is_refused_with_a_call_that_runs(table, options, expected):
    assert remedy(table, **options) == expected
    assert np.isfinite(predictions(table, **options | expected)).any()


@pytest.mark.parametrize(
    "columns",
    [
        {"high": 1.15 * T.a},
        {"far": T.a + 60},
        {"flat": 100.0},
        {"noisy": T.y + np.random.default_rng(1).normal(0, 60, 60)},
        {"ses_0.1": T.a + 1, "ses_0.9": T.b},
        {"h": T.a.round()},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_a_poor_forecaster_is_a_forecaster(columns):
    assert wakeful.combine(T.assign(**columns), **TIME).experts == ["a", "b", *columns]


def test_forecasts_of_no_change_and_of_no_demand_are_no_copies():
    rate = np.repeat(np.arange(12.0) % 5 + 1, 20)
    demand = np.where(np.arange(240) % 20, 0, rate)
    for y, guess in [(rate, np.r_[1, rate[:-1]]), (demand, 0 * demand)]:
        assert len(wakeful.combine({"y": y, "a": guess, "b": y + 0.3}).experts) == 2


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"store_id": 7, "horizon": 1, "zip": "04103"}, {}),
        ({"month": DAYS.strftime("%Y-%m"), "week": DAYS.to_period("W").start_time}, {}),
        ({"until": DAYS + pd.Timedelta(days=1), "origin": "EWR"}, {}),
        ({"issued": BEFORE}, {"delay": 13}),
    ],
)
def test_what_cannot_change_the_answer_is_left_out(columns, options):
    same(predictions(T.assign(**columns), **TIME, **options), predictions(T, **TIME, **options))


def test_what_the_user_names_is_not_doubted():
    assert len(wakeful.combine(T.assign(c=T.y), **TIME, experts=["a", "c"]).experts) == 2
    same(predictions(T.assign(issued=BEFORE), **TIME, ignore="issued"), predictions(T, **TIME))
    assert predictions(T.assign(a=-9999.0, b=None), **TIME, missing="")[0] == -9999


def test_matches_of_one_day_are_no_series():
    random = np.random.default_rng(0)
    games = T.assign(date=DAYS[::3].repeat(3), home=random.permutation(60) % 15)
    games = games.drop_duplicates(["date", "home"]).astype({"home": str})
    assert wakeful.combine(games.assign(home="team " + games.home), **TIME).experts == ["a", "b"]


def test_a_fold_is_issued_before_its_first_time():
    dated = FOLDS.assign(fold=FOLDS.groupby("fold").date.transform("min") - pd.Timedelta(days=1))
    same(predictions(FOLDS, **TIME, issued="fold"), predictions(dated, **TIME, issued="fold"))


def test_horizons_in_a_unit_of_their_own():
    weekly = T.assign(date=pd.date_range("2024-01-06", periods=60, freq="7D"))
    expected = predictions(
        weekly.assign(made=weekly.date - pd.Timedelta(days=14)), **TIME, issued="made"
    )
    for name, value in [("lead_days", 14), ("lead", "2w"), ("lead", dt.timedelta(14)), ("lead", 2)]:
        same(predictions(weekly.assign(**{name: value}), **TIME, horizon=name), expected)


def test_steps_pass_over_the_days_that_a_table_never_has():
    days = pd.date_range("2024-01-01", periods=80)
    days = days[days.weekday < 6][:62]
    expected = predictions(T.assign(date=days[2:], made=days[:-2]), **TIME, issued="made")
    same(predictions(T.assign(date=days[2:]), **TIME, horizon=2), expected)


@pytest.mark.parametrize(
    ("ours", "theirs"), [("North", "NORTH "), ("04", 4), ("St. Louis", "st louis")]
)
def test_one_label_in_two_spellings_is_one_series(ours, theirs):
    table, options = shops(ours, "12"), TIME | {"series": "shop"}
    respelled = table.assign(
        shop=table.shop.mask((table.index % 3 == 0) & (table.shop == ours), theirs)
    )
    truth = table.assign(shop=table.shop.replace(ours, theirs))[["date", "shop", "y"]]
    same(predictions(respelled, **options), predictions(table, **options))
    same(
        predictions(table.drop(columns="y"), **options, outcomes=truth),
        predictions(table, **options),
    )


def test_labels_that_stand_side_by_side_stay_apart():
    options = TIME | {"series": "shop"}
    same(predictions(shops("A", "a"), **options), predictions(shops("A", "b"), **options))


def test_outcomes_that_match_nothing_are_refused_unless_some_do():
    late = T[["date", "y"]].assign(date=DAYS + pd.Timedelta(hours=23))
    with pytest.raises(ValueError, match="no outcome in outcomes matches a forecast"):
        wakeful.combine(T.drop(columns="y"), **TIME, outcomes=late)
    both = pd.concat([late, T[["date", "y"]]])
    same(predictions(T.drop(columns="y"), **TIME, outcomes=both), predictions(T, **TIME))


def test_a_first_report_beside_revised_outcomes_is_no_forecaster():
    revised = T[["date", "y"]].assign(y=T.y + 0.3 * (T.index >= 25))
    assert wakeful.combine(T, **TIME, outcomes=revised).experts == ["a", "b"]


def test_a_value_of_the_targets_name_is_not_passed_over_for_a_horizon():
    long = (
        T.drop(columns="y")
        .melt("date", value_name="y")
        .assign(made=lambda x: x.date - pd.Timedelta(days=1), lead_days=1)
    )
    options = TIME | {"issued": "made", "forecaster": "variable", "outcomes": T[["date", "y"]]}
    close(predictions(long, **options), predictions(T, **TIME, horizon=1))


def test_an_outcome_that_lost_its_last_digits_is_the_same():
    long = T.melt(["date", "y"])
    long.loc[60:, "y"] = long.y[60:].astype(np.float32).astype(float)
    close(predictions(long, **TIME, forecaster="variable"), predictions(T, **TIME), 1e-6)


def test_models_that_stamp_a_month_differently_are_refused():
    starts = pd.date_range("2021-01-01", periods=12, freq="MS")
    stamps = [*starts, *(starts + pd.offsets.MonthEnd())]
    long = pd.DataFrame(
        {"date": stamps, "model": np.repeat(["a", "b"], 12), "value": T.a[:24], "y": 100}
    )
    with pytest.raises(ValueError, match="never share a time.*once a month"):
        wakeful.combine(long, **TIME, forecaster="model")


def test_levels_that_one_team_adds_are_passed_over_and_those_it_lacks_are_named():
    def rows(levels):
        parts = [
            T[["date", "y"]].assign(team=team, q=q, value=T.a + n + 9 * q)
            for n, (team, each) in enumerate(levels.items())
            for q in each
        ]
        return pd.concat(parts)

    usual, options = (
        dict.fromkeys(["ash", "elm", "fir"], (0.1, 0.9)),
        TIME | {"forecaster": "team", "level": "q"},
    )
    same(
        predictions(rows(usual | {"fir": (0.1, 0.25, 0.9)}), **options),
        predictions(rows(usual), **options),
    )
    assert remedy(rows(usual | {"fir": (0.1,)}), **options) == {"ignore": ["fir"]}


def nixtla(calendar="day", **options):
    names = {"made": "cutoff", "day": "ds", "shop": "unique_id", "sales": "y"}
    return backtest(0, calendar, **options).drop("lead").rename(names).to_pandas()


def test_nixtlas_quantiles_and_parameters_are_no_forecasters():
    table = nixtla()
    extras = [
        "oak-q-10",
        "TFT_q0.9_d1.0",
        "oak_ql0.9",
        "oak-probs-1",
        "oak-spline_knot_1",
        "oak-beta_l",
    ]
    more = table.assign(**dict.fromkeys(extras, table.oak + 1))
    assert wakeful.combine(more, layout="nixtla").experts == ["elm", "oak", "pine"]
    assert wakeful.combine(more, layout="nixtla", loss=Pinball(0.9)).experts == ["oak", "TFT"]


def test_masked_outcomes_are_unknown():
    table = nixtla()
    gap = table.ds.dt.day == 3
    expected = predictions(table.assign(y=table.y.mask(gap)), layout="nixtla")
    masked = table.assign(y=table.y.mask(gap, 0), available_mask=1 - gap)
    truth = masked[["unique_id", "ds", "y", "available_mask"]]
    same(predictions(masked, layout="nixtla"), expected)
    same(predictions(table.drop(columns="y"), layout="nixtla", outcomes=truth), expected)


def test_fitted_values_are_no_forecasts():
    fitted = nixtla(horizons=(1,)).drop(columns="cutoff")
    with pytest.raises(ValueError, match="need a cutoff"):
        wakeful.combine(
            fitted.drop(columns="y"), layout="nixtla", outcomes=fitted[["unique_id", "ds", "y"]]
        )


def test_a_cutoff_that_is_added_has_the_type_of_the_times():
    past = nixtla("hour")
    past[["ds", "cutoff"]] = past[["ds", "cutoff"]].apply(
        lambda x: x.dt.tz_localize("Europe/Berlin")
    )
    future = past[-1:].drop(columns=["cutoff", "y"]).assign(ds=past.ds.max() + pd.Timedelta("1h"))
    frame = wakeful.combine([past, future], layout="nixtla").to_frame()
    assert (frame.ds - frame.cutoff).iloc[-1] == pd.Timedelta("1h")


def test_many_levels_in_a_wide_table_need_no_search_for_names(monkeypatch):
    monkeypatch.setattr("wakeful._tables.parts.get_close_matches", None)
    table = T[["date", "y"]].assign(**BOUNDS)
    assert predictions(table, **TIME, value=["_q10", "_q90"], loss=Pinball([0.1, 0.9])).shape == (
        60,
        2,
    )


def saved(book):
    book.save(file := io.BytesIO())
    return io.BytesIO(file.getvalue())


def book_of(table):
    book = openpyxl.Workbook()
    for row in [list(table), *table.itertuples(index=False)]:
        book.active.append(row)
    return book


def test_a_merged_cell_holds_for_all_its_rows():
    book = book_of(table := shops("x", "z"))
    for cells in ("E2:E61", "E62:E121"):
        book.active.merge_cells(cells)
    close(
        predictions(saved(book), **TIME, series="shop"), predictions(table, **TIME, series="shop")
    )


def test_a_merged_cell_in_an_opendocument():
    def cell(text, span=""):
        return f'<t:table-cell {span} o:value-type="string"><text:p>{text}</text:p></t:table-cell>'

    rows = ["".join(map(cell, ["s", "t", "y", "a"]))]
    for t, first in enumerate([cell("x", 't:number-rows-spanned="2"'), "<t:covered-table-cell/>"]):
        rows.append(first + "".join(map(cell, [t, 5, 6])))
    body = "".join(f"<t:table-row>{row}</t:table-row>" for row in rows)
    spaces = " ".join(
        f'xmlns:{x}="urn:oasis:names:tc:opendocument:xmlns:{x}:1.0"'
        for x in ("table", "office", "text")
    )
    content = (
        f"<o:document-content {spaces}><o:body><o:spreadsheet><t:table "
        f't:name="S">{body}</t:table></o:spreadsheet></o:body></o:document-content>'
    )
    for short, name in [("t", "table"), ("o", "office")]:
        for before in ("<", "</", " "):
            content = content.replace(f"{before}{short}:", f"{before}{name}:")
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", content)
    frame = wakeful.combine(io.BytesIO(file.getvalue()), time="t", series="s").to_frame()
    assert frame["s"].to_list() == ["x", "x"]


def test_a_stray_cell_far_away_fills_no_rows(monkeypatch):
    book = book_of(T)
    book.active["XFD1048576"] = " "
    monkeypatch.setattr("wakeful._io.rows.MOST_COLUMNS", 9)
    close(predictions(saved(book), **TIME), predictions(T, **TIME))


def test_hours_that_drifted_in_a_workbook_meet_their_outcomes():
    hours = pd.date_range("2024-01-01", periods=60, freq="h")
    book = book_of(T.drop(columns="y").assign(date=hours - pd.to_timedelta(T.index % 3, "ms")))
    close(
        predictions(saved(book), **TIME, outcomes=T[["y"]].assign(date=hours)),
        predictions(T.assign(date=hours), **TIME),
    )


@pytest.mark.parametrize("whole", [False, True])
def test_lines_that_were_saved_as_one_cell(whole):
    lines = ['date;"y";a;b', *T.to_csv(sep=";", index=False, header=False).splitlines()]
    text = "\n".join(
        '"' + x.replace('"', '""') + '"' if whole or not n else x for n, x in enumerate(lines)
    )
    close(predictions(io.StringIO(text), **TIME), predictions(T, **TIME))


def test_a_row_of_units_is_named():
    text = T.to_csv(index=False).replace("\n", "\n,MW,MW,MW\n", 1)
    with pytest.raises(ValueError, match="line 2: it looks like a row of units"):
        wakeful.combine(io.StringIO(text), **TIME)


def test_a_frame_is_read_as_a_file_is():
    text = pl.from_pandas(T).with_columns(pl.col("a").cast(str).str.replace(".", ",", literal=True))
    same(predictions(text, time="Date"), predictions(T, **TIME))
    with pytest.raises(ValueError, match="sheet= is for files"):
        wakeful.combine(text, sheet="Q3")


def test_outcomes_that_stand_still_in_every_series_show_no_copy():
    day, shop = np.divmod(np.arange(40), 20)
    table = {"t": day, "shop": shop, "y": shop % 5, "last": shop % 5, "other": shop % 4}
    assert wakeful.combine(table, time="t", series="shop").experts == ["last", "other"]
