"""Hierarchies, totals over a lead time, and overrides."""

import json
import tracemalloc

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import wakeful
from oracle.reconciliation import error_variance, nearest
from plans import KEY, KEYS, MEMBERS, PARENTS, largest_gap, retail
from support import close, same

PLAN = {"hierarchy": PARENTS, "cumulative": True, "override": "planner"}
ALL = KEYS | PLAN | {"quantiles": [0.1, 0.9], "interval": 0.8}
PAIR = {"sku": ["a", "b"], "all": ["total"] * 2}
seeds = st.integers(0, 999)


def first_issue(forecasts, hierarchy=PAIR, planner=None, **options):
    table = {"sku": list(forecasts), "elm": list(forecasts.values())}
    table |= {"day": [1] * len(forecasts), "y": [np.nan] * len(forecasts)}
    if planner is not None:
        table["planner"], options["override"] = [planner.get(x) for x in forecasts], "planner"
    result = wakeful.combine(table, time="day", series="sku", hierarchy=hierarchy, **options)
    return dict(result.to_frame().select("sku", "prediction").rows())


def issued(result, keys=KEY):
    return result.to_frame().drop("y").sort(keys)


@pytest.mark.parametrize(
    ("forecasts", "options", "expected"),
    [
        ({"total": 2, "a": 0, "b": 8}, {}, [5, 0, 5]),
        ({"total": 2, "a": 0, "b": 8}, {"limits": (None, None)}, [4, -2, 6]),
        ({"total": 2, "a": -1, "b": 9}, {}, [4, -3, 7]),
        ({"total": 9, "a": 6, "b": 8}, {"limits": (0, 10)}, [10, 4, 6]),
        ({"a": 6, "b": 8}, {}, [6, 8, 14]),
        ({"a": 6, "b": 8}, {"limits": (0, 10)}, [4, 6, 10]),
        ({"total": None, "a": 6, "b": 8}, {}, [14, 6, 8]),
        ({"total": 10, "a": 6}, {}, [8, 8]),
        ({"total": 10}, {}, [10]),
        ({"total": 10, "a": 6, "b": None}, {}, [10, 6, 4]),
        ({"a": 6, "b": None}, {}, [6, None, None]),
        ({"total": 14, "a": 6, "b": 8}, {"planner": {"a": 9}}, [17, 9, 8]),
        ({"total": 14, "a": 6, "b": 8}, {"planner": {"total": 1}}, [1, 0, 1]),
        ({"total": 14, "a": 6, "b": 8}, {"planner": {"total": 20, "a": 1}}, [20, 1, 19]),
        (
            {"total": 14, "a": 6, "b": 8},
            {"planner": {"total": 0.3, "a": 0.1, "b": 0.2}},
            [0.3, 0.1, 0.2],
        ),
        ({"total": 0, "a": 0, "b": 0}, {"planner": {"total": 6}}, [6, 3, 3]),
        ({"a": 6, "b": None}, {"planner": {"b": 2}}, [6, 2, 8]),
    ],
)
def test_small_hierarchies_with_equal_weights(forecasts, options, expected):
    found = list(first_issue(forecasts, **options).values())
    rough = None in forecasts.values() or len(forecasts) == 1
    close(np.array(found, float), np.array(expected, float), 1e-3 if rough else 1e-9)


def test_a_crossed_hierarchy():
    forecasts = {"a1": 1, "a2": 2, "b1": 3, "b2": 4, "a": 3, "b": 7, "one": 4, "two": 6}
    found = first_issue(forecasts | {"total": 19}, PARENTS)
    close([found[name] for name in PARENTS["sku"]], [2, 3, 4, 5])


def test_a_list_of_parents_and_a_series_that_stands_alone():
    parents = {
        "sku": ["a", "b", "c", "north", "d"],
        "parent": ["north", "north", "all", "all", None],
    }
    found = first_issue({"a": 1, "b": 2, "c": 4, "d": 8}, parents)
    assert found == {"a": 1, "b": 2, "c": 4, "d": 8, "north": 3, "all": 7}


def test_an_aggregate_that_is_spelled_in_two_ways_is_one():
    parents = {"sku": ["a", "b", "c", "d"], "region": ["North", "NORTH", "North", None]}
    assert first_issue({"a": 1, "b": 2, "c": 4, "d": 8}, parents)["North"] == 7


@settings(max_examples=3)
@given(seeds, st.sampled_from([(0, None), (0.5, 11.5)]))
def test_each_issue_is_the_nearest_by_the_errors_known_then(seed, limits):
    names = ["a1", "a2", "b1", "a", "one"]
    table = retail(seed, 4, 2).filter(pl.col("sku").is_in(names)).drop("planner")
    options = KEYS | {"limits": limits}
    apart = wakeful.combine(table, **options).to_frame()
    parents = PARENTS.head(3).select(
        "sku", store=pl.Series(["a", "a", None]), brand=pl.Series(["one", None, "one"])
    )
    ours = wakeful.combine(table, hierarchy=parents, **options).to_frame()
    errors = {
        name: apart.filter(sku=name).select("day", pl.col("y") - pl.col("prediction")).rows()
        for name in names
    }
    sums = np.array([[x in MEMBERS[name] for x in names[:3]] for name in names], float)
    for made, day in [(0, 1), (1, 3), (3, 4)]:
        before, after = (
            x.filter(made=made, day=day)["prediction"].to_numpy() for x in (apart, ours)
        )
        variances = np.array([error_variance(errors[name], made) for name in names])
        close(after, nearest(sums, before, variances, limits[0], limits[1] or np.inf), 1e-7)


def test_a_series_that_is_never_wrong_and_a_wild_outcome():
    table = retail().with_columns(
        pl.when(sku="a1").then(0.0).otherwise(pl.col(name)).alias(name)
        for name in ("y", "elm", "oak")
    )
    table = table.with_columns(y=pl.when(sku="b2", day=5).then(1e200).otherwise("y"))
    frame = wakeful.combine(table, **ALL).to_frame()
    assert largest_gap(frame) < 1e-9 and frame["prediction"].min() >= 0
    assert frame.filter(pl.col("made") > 0, sku="a1")["prediction"].median() < 1e-3


@pytest.mark.parametrize("without", [(), ("total", "a", "two")])
def test_a_plan_adds_up_and_keeps_the_rows_in_order(without):
    table = retail(without=without)
    result = wakeful.combine(table, **ALL)
    frame = result.to_frame()
    assert_frame_equal(frame.head(len(table)).select(KEY), table.select(KEY))
    assert len(frame) == len(retail()) == len(result.weights) == len(result.losses)
    assert max(largest_gap(frame, name) for name in ("prediction", "cumulative", "y")) < 1e-9
    assert (
        frame.select(pl.min_horizontal(pl.col("^(pred|quant|cumulative_0).*$"))).min().item() >= 0
    )
    assert frame["cumulative_0.9"].is_finite().all()
    stated = table["planner"].is_not_null()
    same(frame.head(len(table)).filter(stated)["prediction"], table["planner"].drop_nulls())
    sums = frame.sort("day").select(
        "cumulative", pl.col("prediction").cum_sum().over("made", "sku")
    )
    close(*sums.to_numpy().T)
    mixed = np.nansum(result.weights[: len(table)] * table["elm", "oak"].to_numpy(), axis=1)
    close(mixed + result.offsets[: len(table)], result.predictions[: len(table)])


def test_quantiles_are_around_the_reconciled_forecast():
    """The total's own forecasts are three times too high, and its members' are good."""
    table = retail(issues=40, horizons=1).drop("planner")
    table = table.with_columns(pl.col("elm", "oak") * pl.when(sku="total").then(3).otherwise(1))
    options = KEYS | {"interval": 0.8, "rule": wakeful.rules.MLpol()}
    apart, ours = (
        wakeful.combine(table, hierarchy=x, **options)
        .to_frame()
        .filter(pl.col("made") > 20, sku="total")
        for x in (None, PARENTS)
    )
    close((ours["lower"] + ours["upper"]) / 2, ours["prediction"])
    assert (ours["upper"] - ours["lower"]).mean() < (apart["upper"] - apart["lower"]).mean() / 3


def test_the_quantile_of_a_total_is_not_the_sum_of_quantiles():
    sold = np.random.default_rng(0).random((20, 60)) < 0.2
    sku, made, lead = np.indices((20, 50, 7)).reshape(3, -1)
    table = {"sku": sku, "made": made, "day": made + lead + 1, "elm": np.full(len(sku), 0.2)}
    table["y"] = 1.0 * sold[sku, table["day"]]
    frame = wakeful.combine(table, **KEYS, cumulative=True, quantiles=[0.9]).to_frame()
    assert frame.filter((lead == 6) & (made > 30))["cumulative_0.9"].median() == 3


@pytest.mark.parametrize("hierarchy", [None, PARENTS])
def test_overrides_change_nothing_that_is_learned(hierarchy):
    table, options = retail(), ALL | {"hierarchy": hierarchy}
    table = table.with_columns(planner=pl.when(pl.col("made") < 7).then("planner"))
    ours = wakeful.combine(table, **options)
    plain = wakeful.combine(table.drop("planner"), **options | {"override": None})
    assert ours.experts == ["elm", "oak"]
    same(ours.weights, plain.weights)
    later = (x.to_frame().filter(pl.col("made") >= 7) for x in (ours, plain))
    assert_frame_equal(*later, check_exact=True)
    rows = table["planner"].is_not_null().to_numpy()
    close(
        (ours.quantiles[:, 1] - ours.predictions)[rows],
        (plain.quantiles[:, 1] - plain.predictions)[rows],
    )


def test_overrides_in_every_layout():
    table, options = retail(issues=4), KEYS | {"override": "planner"}
    expected, long = issued(wakeful.combine(table, **options)), {"forecaster": "variable"}
    column = table.unpivot(["elm", "oak"], index=[*KEY, "y", "planner"])
    rows = table.unpivot(["elm", "oak", "planner"], index=[*KEY, "y"]).drop_nulls("value")
    for shape, more in [
        (column, long),
        (column.with_columns(planner=pl.when(variable="oak").then("planner")), long),
        (rows, long),
        (rows, long | {"experts": ["elm", "oak"]}),
        (table, {"experts": ["elm", "oak"]}),
    ]:
        assert_frame_equal(issued(wakeful.combine(shape, **options, **more)), expected)
    with pytest.raises(ValueError, match="two overrides"):
        wakeful.combine(column.with_columns(planner="value"), **options, **long)
    with pytest.raises(ValueError, match="no column or forecaster 'boss'"):
        wakeful.combine(rows, **KEYS, **long, override="boss")


def test_value_added():
    table = retail()
    result = wakeful.combine(table, **KEYS, override="planner")
    steps = [
        (table["elm"] + table["oak"]) / 2,
        wakeful.combine(table, **KEYS, ignore="planner").predictions,
    ]
    steps = table.with_columns(a=steps[0], b=steps[1], c=result.predictions).filter(sku="b2")
    losses = np.sqrt(
        ((steps["a", "b", "c"].to_numpy() - steps[["y"]].to_numpy()) ** 2).mean(axis=0)
    )
    found = result.value_added("series").filter(series="b2")
    assert found["step"].to_list() == ["average", "combined", "override"]
    assert found["rows"].to_list() == [30] * 3
    close(found["loss"], losses)
    close(found["change"], [np.nan, *(losses[1:] / losses[:-1] - 1)])
    assert len(wakeful.combine(table, **KEYS, ignore="planner").value_added()) == 2


@settings(max_examples=8)
@given(seeds, st.integers(0, 8), st.sampled_from([None, 2]), st.sampled_from([(), ("total", "a")]))
def test_a_spoiled_future_changes_no_plan(seed, cut, lag, without):
    table = retail(seed, without=without)
    options = ALL | ({} if lag is None else {"known_after": "known"})
    if lag is not None:
        table = table.with_columns(known=pl.col("day") + lag * (pl.col("sku") == "a2"))
    unknown = pl.col("day" if lag is None else "known") > cut
    spoiled = table.with_columns(
        pl.col("elm", "planner") * pl.when(pl.col("made") > cut).then(7).otherwise(1),
        y=pl.when(unknown).then(-1.5 - 50 * pl.col("y")).otherwise("y"),
    )
    one, other = (issued(wakeful.combine(x, **options)) for x in (table, spoiled))
    assert_frame_equal(*(x.filter(pl.col("made") <= cut) for x in (one, other)), check_exact=True)
    assert not one.equals(other)


@pytest.mark.parametrize("delay", [0, 2])
def test_without_issue_times_an_outcome_counts_after_its_delay(delay):
    table = retail(horizons=1).drop("made", "planner")
    spoiled = table.with_columns(y=pl.when(day=5, sku="a").then(99).otherwise("y"))
    options = {"time": "day", "series": "sku", "hierarchy": PARENTS, "delay": delay}
    one, other = (wakeful.combine(x, **options).predictions for x in (table, spoiled))
    assert table["day"].filter(one != other).min() == 6 + delay


def daily(table, made):
    """What is known at an issue: its forecasts, and the outcomes of that day."""
    outcomes = table.filter(day=made).select(pl.exclude("made", "elm", "oak", "planner")).unique()
    return {"frame": table.filter(made=made).drop("y"), "outcomes": outcomes}


@pytest.mark.parametrize(("seed", "without"), [(5, ("total", "a"))])
def test_a_run_a_day_is_one_run(tmp_path, seed, without):
    table, state = retail(seed, 6, without=without), tmp_path / "s.wakeful"
    whole = issued(wakeful.combine(table, **ALL))
    days = [
        wakeful.combine(**daily(table, n), state=state, **(ALL if n == 0 else {})) for n in range(6)
    ]
    assert_frame_equal(pl.concat(map(issued, days)), whole, rel_tol=1e-9)
    history = wakeful.history(state)
    assert_frame_equal(issued(history), whole, rel_tol=1e-9)
    known = wakeful.combine(table.with_columns(y=pl.when(pl.col("day") < 6).then("y")), **ALL)
    assert_frame_equal(history.value_added(), known.value_added())


def test_corrections_obey_the_one_law(tmp_path):
    table = retail(issues=6, without=("total",))
    first = table.select("day", "sku", "y", known="day").unique()
    mended = first.filter(day=2, sku="a").with_columns(y=pl.lit(40.0), known=4).cast(first.schema)
    forecasts, options = table.drop("y"), ALL | {"known_after": "known"}
    whole = issued(wakeful.combine(forecasts, outcomes=pl.concat([first, mended]), **options))
    for made, outcomes in [(3, first), (4, first.update(mended, ["day", "sku"]))]:
        alone = wakeful.combine(
            forecasts.filter(pl.col("made") <= made), outcomes=outcomes, **options
        )
        assert_frame_equal(issued(alone).filter(made=made), whole.filter(made=made), rel_tol=1e-9)
    for made in (3, 5):
        outcomes = pl.concat([first, mended]).filter(pl.col("known") <= made)
        rows = forecasts.filter(pl.col("made") <= made)
        wakeful.combine(rows, outcomes=outcomes, state=tmp_path / "s", **options)
    assert_frame_equal(issued(wakeful.history(tmp_path / "s")), whole, rel_tol=1e-9)


def test_groups_are_independent_also_in_a_state(tmp_path):
    tables = {"north": retail(1, 5), "south": retail(2, 4, without=("total", "b1", "b2", "b"))}
    both = pl.concat(x.with_columns(land=pl.lit(name)) for name, x in tables.items())
    each = PARENTS.join(pl.DataFrame({"land": list(tables)}), how="cross")
    for more in [{}, {"hierarchy": each}, {"state": tmp_path / "s"}]:
        frame = issued(wakeful.combine(both, by="land", **ALL | more))
        for name, table in tables.items():
            alone = issued(wakeful.combine(table, **ALL))
            assert_frame_equal(
                frame.filter(land=name).drop("land"), alone, rel_tol=1e-8, abs_tol=1e-8
            )


def test_a_state_takes_an_override_until_the_outcome_is_known(tmp_path):
    table, state = retail(issues=3).with_columns(planner=pl.lit(None, float)), tmp_path / "s"
    before = wakeful.combine(**daily(table, 0), state=state, **ALL).to_frame()

    def with_override(value, where):
        rows = daily(table, 0)["frame"].with_columns(planner=pl.when(where).then(value))
        return wakeful.combine(rows, state=state)

    def stands(**row):
        return (
            wakeful.history(state)
            .to_frame()
            .filter(made=0, sku="total", **row)["prediction"]
            .item()
        )

    total = pl.col("sku") == "total"
    frame = with_override(70.0, total).to_frame()
    assert largest_gap(frame) < 1e-9 and stands(day=1) == 70
    again = wakeful.combine(daily(table, 0)["frame"].drop("planner"), state=state)
    assert_frame_equal(again.to_frame(), frame)
    wakeful.combine(**daily(table, 1), state=state)
    late = with_override(80.0, total & (pl.col("day") < 3))
    assert late.summary().to_dict()["late_overrides"] == 1
    assert [stands(day=n) for n in (1, 2)] == [70, 80]
    assert stands(day=3) == before.filter(total, day=3)["prediction"].item()


def test_a_new_hierarchy_or_level_leaves_the_history_as_issued(tmp_path):
    table, state = retail(issues=4, without=("total",)), tmp_path / "s"
    first = issued(wakeful.combine(**daily(table, 0), state=state, **KEYS, ignore="planner"))
    second = issued(wakeful.combine(**daily(table, 1), state=state, **ALL, ignore=[]))
    smaller = daily(table.filter(pl.col("sku") != "a1"), 2)
    third = issued(
        wakeful.combine(**smaller, state=state, hierarchy=PARENTS.tail(3), quantiles=[0.5])
    )
    history = issued(wakeful.history(state))
    for made, frame in enumerate([first, second, third]):
        assert_frame_equal(history.filter(made=made).select(frame.columns), frame)


def changed(column, value, **row):
    return retail(issues=2).with_columns(pl.when(**row).then(value).otherwise(column).alias(column))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (None, {"hierarchy": PARENTS.head(3)}, "no row for the series 'b2'"),
        (
            None,
            {"hierarchy": pl.concat([PARENTS, PARENTS[1].with_columns(store=pl.lit("b"))])},
            "'a2' is in two rows, row 1 and row 4",
        ),
        (
            None,
            {"hierarchy": PARENTS.with_columns(pl.col("store").replace("a", "a1"))},
            "cycle: the series 'a1'",
        ),
        (
            None,
            {"hierarchy": {"sku": ["a1", "x", "y"], "up": ["x", "y", "x"]}},
            "cycle: the series 'x'.* through 'y'",
        ),
        (
            None,
            {"hierarchy": PARENTS.with_columns(pl.col("brand").replace("one", "a"))},
            "'a' names one aggregate in column 'store'",
        ),
        (None, {"hierarchy": PARENTS.select("sku")}, "names no aggregate"),
        (
            changed("planner", 5.0, made=1, day=3),
            {},
            r"the override of '\w+', 5, cannot be met beside",
        ),
        (changed("planner", -1.0, made=1, sku="b"), {}, "the override of 'b', -1, cannot be met"),
        (changed("planner", np.inf, made=1, sku="b"), {}, "row 32: the override is inf"),
        (None, {"limits": (5, 12)}, "'total' cannot add up to a value within its limits"),
        (
            retail(issues=2).remove(made=1, day=3, sku="a2"),
            {},
            "'a2' has a gap .* before horizon 3",
        ),
        (
            retail(issues=2).remove(made=1, day=2, sku="a2"),
            {},
            "'a2' has a gap .* before horizon 2",
        ),
        (retail(issues=2).remove(made=1, day=3), {}, "'a1?' has a gap"),
        (
            None,
            {"loss": wakeful.losses.Pinball(0.9)},
            "quantiles do not add up|for point forecasts",
        ),
    ],
)
def test_bad_plans_are_refused_and_change_nothing(tmp_path, table, options, message):
    table, state = retail(issues=2) if table is None else table, tmp_path / "s"
    with pytest.raises(ValueError, match=message):
        wakeful.combine(table, **ALL | options)
    if "loss" not in options:
        wakeful.combine(**daily(retail(issues=2), 0), state=state, **ALL)
        saved = state.read_bytes()
        with pytest.raises(ValueError, match=message.replace("row 32", r"row \d+")):
            wakeful.combine(**daily(table, 1), state=state, out=tmp_path / "out.csv", **options)
        assert state.read_bytes() == saved and not (tmp_path / "out.csv").exists()


def test_options_that_lack_their_keys_are_refused():
    table = retail(horizons=1).drop("made", "planner")
    with pytest.raises(ValueError, match="needs issued= or horizon="):
        wakeful.combine(table, time="day", series="sku", cumulative=True)
    with pytest.raises(ValueError, match="hierarchy= needs"):
        wakeful.combine(table, time="day", by="sku", hierarchy=PARENTS)


def test_pandas_with_numbers_for_series():
    table = retail(issues=3, without=list(MEMBERS)[4:]).drop("planner")
    numbers = pl.col("sku").replace_strict(PARENTS["sku"], [1, 2, 3, 4])
    given_ = table.with_columns(numbers).to_pandas()
    frame = wakeful.combine(
        given_, **KEYS, hierarchy=PARENTS.with_columns(numbers).to_pandas()
    ).to_frame()
    expected = wakeful.combine(table, **KEYS, hierarchy=PARENTS).to_frame()
    assert set(frame["sku"]) == {"1", "2", "3", "4", *list(MEMBERS)[4:]} and frame.index.is_unique
    close(frame["prediction"], expected["prediction"])


@pytest.mark.parametrize("long", [False, True])
def test_groups_on_dask(long):
    import dask.dataframe as dd

    both = pl.concat(retail(n, 3, without=("total",)).with_columns(land=n) for n in range(2))
    options = ALL | {"by": "land"}
    expected = wakeful.combine(both, **options).to_frame()
    if long:
        both = both.unpivot(index=[*KEY, "land", "y"]).drop_nulls()
        options |= {"forecaster": "variable", "experts": ["elm", "oak"]}
    lazy = wakeful.combine(dd.from_pandas(both.to_pandas(), 2), **options).to_frame()
    found = pl.from_pandas(lazy.compute(scheduler="synchronous"))
    assert list(lazy.columns) == expected.columns
    assert_frame_equal(*(x.sort("land", *KEY) for x in (found, expected)), check_dtypes=False)


def test_a_wide_hierarchy_makes_no_dense_matrix():
    number = pl.int_range(8000).cast(str)
    parents = pl.select(
        sku=number,
        item="i" + number.str.head(-1),
        shop="s" + number.str.tail(1),
        all=pl.lit("total"),
    )
    table = parents.unpivot().select(sku=pl.col("value").unique(maintain_order=True), day=1, y=None)
    table = table.with_columns(elm=np.random.default_rng(0).gamma(1, 5, len(table)))
    first_issue({"a": 1})  # imports are not counted
    tracemalloc.start()
    frame = wakeful.combine(table, time="day", series="sku", hierarchy=parents).to_frame()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000**2 and frame["prediction"].min() >= 0
    bottoms = parents.join(frame, "sku")
    for level in ("item", "shop", "all"):
        sums = bottoms.group_by(sku=level).agg(sum=pl.col("prediction").sum()).join(frame, "sku")
        close(sums["sum"], sums["prediction"])


@pytest.mark.parametrize("seed", range(4))
def test_overrides_that_can_add_up_are_never_refused(seed):
    """Sizes span eight powers of ten, most sales are 0, and a third of all rows is overridden."""
    random, count = np.random.default_rng(seed), 300
    parents = {"sku": np.arange(count).astype(str), "all": np.full(count, "total")}
    for name, size in [("x", 20), ("y", 90), ("z", 140)]:
        parents[name] = np.char.add(name, random.integers(size, size=count).astype(str))
    names = np.concatenate([np.unique(column) for column in parents.values()])
    sums = sum(names[:, None] == column for column in parents.values())
    sizes = np.exp(random.normal(0, 3, (count, 1)))
    sold = sums @ (sizes * random.gamma(1, 1, (count, 3)) * (random.random((count, 3)) < 0.3))
    table = {"sku": names.repeat(3), "day": np.tile(range(3), len(names)), "y": sold.ravel()}
    table["elm"] = (sums @ sizes * random.gamma(1, 1, sold.shape)).ravel()
    table["planner"] = np.where(random.random(sold.size) < 0.3, table["y"], np.nan)
    options = {"time": "day", "series": "sku", "hierarchy": parents, "override": "planner"}
    found = wakeful.combine(table, **options).predictions.reshape(sold.shape)
    bottoms = found[np.searchsorted(names[:count], parents["sku"])]
    close(sums @ bottoms / sold.max(), found / sold.max())
    assert found.min() >= 0


def test_the_command(cli, tmp_path):
    table = retail(without=("total",))
    table.write_csv("plan.csv")
    PARENTS.write_csv("parents.csv")
    table.select("sku", "day", "y", price=2).unique().write_csv("train.csv")
    keys = "combine plan.csv --issued made --time day --series sku --override planner"
    plan = f"{keys} --hierarchy parents.csv --cumulative --quantiles 0.1,0.9 --interval 0.8"
    assert "add up over the hierarchy" in cli(plan, "--out all.csv --report all.html").stdout
    expected = wakeful.combine(table, **ALL)
    close(pl.read_csv("all.csv")["cumulative_0.9"], expected.to_frame()["cumulative_0.9"])
    page = (tmp_path / "all.html").read_text("utf-8")
    assert page.index("Did overrides help?") < page.index("<h2>")
    views = "--measures mase,bias --train train.csv --weight price --out-layout nixtla --out n.csv"
    scores = expected.scores(measures=["mase"], train="train.csv", weight="price")
    for command in (f"{plan} --state s", "history s"):
        close(
            json.loads(cli(command, views, "--json").stdout)["measures"][0]["mase"],
            scores["mase"][0],
        )
        assert "wakeful-lo-80" in pl.read_csv("n.csv").columns
    assert "overwrite" in cli(plan, "--out parents.csv", code=2).stderr
    assert "--measures" in cli(keys, "--train train.csv", code=2).stderr


def test_orange_juice(shared):
    table, parents = (
        pl.read_parquet(shared / f"data/retail/oj{x}.parquet") for x in ("", "_hierarchy")
    )
    options = {"time": "time", "issued": "issued", "series": "series", "forecaster": "model"}
    apart = wakeful.combine(table, **options).predictions
    result = wakeful.combine(table, **options, hierarchy=parents, cumulative=True, quantiles=[0.95])
    frame = result.to_frame()
    ratios, bottoms = [], frame.join(parents, "series")
    for level in parents.columns:
        sums = bottoms.group_by("issued", "time", series=level).agg(sum=pl.col("prediction").sum())
        rows = frame.with_columns(apart=apart).join(sums, ["issued", "time", "series"])
        assert (rows["sum"] - rows["prediction"]).abs().max() < 1e-9
        ours, theirs = (((rows[x] - rows["y"]) ** 2).mean() for x in ("prediction", "apart"))
        ratios.append(np.sqrt(ours / theirs))
    assert frame["prediction"].min() >= 0 and np.exp(np.log(ratios).mean()) <= 0.99
    frame = frame.sort("time").with_columns(pl.col("y").cum_sum().over("issued", "series"))
    later = frame.filter(pl.col("issued").rank("dense") > 10)
    totals = frame.filter(pl.col("time").rank().over("issued", "series") > 1)
    covered = result.summary().to_dict()["cumulative_coverage"]
    close(covered, (totals["y"] <= totals["cumulative_0.95"]).mean())
    assert 0.93 <= (later["y"] <= later["cumulative_0.95"]).mean() <= 0.97
