"""The measures of demand planning, Nixtla's layout, and a planner's questions."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from utilsforecast import losses
from utilsforecast.evaluation import evaluate
from utilsforecast.plotting import plot_series

import wakeful
from plans import KEYS, retail
from support import close

MEASURES = ["mase", "rmsse", "wape", "bias"]


def combined(outcomes, forecasts, histories, **options):
    """One expert. Each series is a list, and its history comes before the first issue."""
    rows = [
        (n, t, y, f)
        for n, pair in enumerate(zip(outcomes, forecasts, strict=True))
        for t, (y, f) in enumerate(zip(*pair, strict=True), 1)
    ]
    table = pl.DataFrame(rows, ["sku", "day", "y", "elm"], orient="row").with_columns(made=0)
    past = [(n, t, y) for n, ys in enumerate(histories) for t, y in enumerate(ys, 1 - len(ys))]
    train = pl.DataFrame(past, ["sku", "day", "y"], orient="row")
    truth = pl.concat([train, table.select(train.columns)])
    return wakeful.combine(table.drop("y"), outcomes=truth, **KEYS, **options), train


def test_small_cases(tmp_path):
    cases = [[7, 7], [5, 6]], [[8, 8], [9, 9]], [[1, 3, 5, 7], [5, 5, 5]]
    result, train = combined(*cases)
    kept = combined(*cases, state=tmp_path / "s")[0]
    for each in (result, kept, wakeful.history(tmp_path / "s")):
        for given in (train.reverse(), None):
            line = each.scores(measures=["mase", "rmsse"], train=given).row(0, named=True)
            assert (line["mase"], line["rmsse"], line["left_out"]) == (0.5, 0.5, 1)
    line = combined([[0, 10]], [[4, 8]], [[1]])[0].scores(measures=["wape", "bias"])
    close(line["wape", "bias"].row(0), [0.6, 0.2])


def test_outcomes_that_the_first_issue_did_not_know_give_no_scale():
    result = combined([[7, 7]], [[8, 8]], [[1, 3, 5, 70]], known_after=1)[0]
    assert result.scores(measures="mase")["mase"][0] == 0.5


@pytest.fixture(scope="module")
def case():
    table = retail(3).drop("planner").to_pandas()
    table.loc[::7, "oak"] = np.nan
    train = (
        retail(4).select("sku", "y", day=pl.col("day") - 20).unique().sort("day", "sku").to_pandas()
    )
    train["price"] = np.random.default_rng(0).uniform(1, 9, len(train))
    return table, train, wakeful.combine(table, **KEYS, quantiles=[0.1, 0.5, 0.9])


@pytest.mark.parametrize("weight", [None, "price"])
def test_measures_equal_plain_pandas(case, weight):
    table, train, result = case
    found = result.scores("horizon", measures=MEASURES, train=train, weight=weight)
    steps = train.groupby("sku")["y"].diff().groupby(train["sku"])
    scale, square = steps.agg(lambda x: x.abs().mean()), steps.agg(lambda x: (x**2).mean())
    weights = train.groupby("sku")["price"].mean() ** bool(weight)
    experts = table[["elm", "oak"]]
    table = table.assign(
        combined=result.predictions, average=experts.mean(axis=1), median=experts.median(axis=1)
    )
    assert len(found) == 15
    for line in found.itertuples():
        rows = table[table["day"] - table["made"] == line.horizon].dropna(subset=line.forecaster)
        errors, each = rows[line.forecaster] - rows["y"], rows["sku"].map(weights)
        close(
            line.mase, np.average(errors.abs().groupby(rows["sku"]).mean() / scale, weights=weights)
        )
        close(
            line.rmsse,
            np.average(((errors**2).groupby(rows["sku"]).mean() / square) ** 0.5, weights=weights),
        )
        close(line.wape, (each * errors.abs()).sum() / (each * rows["y"]).sum())
        close(line.bias, (each * errors).sum() / (each * rows["y"]).sum())


def test_utilsforecast_takes_the_layout_and_agrees(case):
    _, train, result = case
    frame = result.to_frame(layout="nixtla")
    ours = ["wakeful", "wakeful-lo-80", "wakeful-median", "wakeful-hi-80"]
    assert list(frame.columns) == ["unique_id", "ds", "cutoff", "y", "elm", "oak", *ours]
    close(frame[ours].to_numpy(), np.c_[result.predictions, result.quantiles])
    history = train.rename(columns={"sku": "unique_id", "day": "ds"})[["unique_id", "ds", "y"]]
    assert len(evaluate(frame, [losses.mae])) == 90
    assert len(evaluate(frame, [losses.coverage], models=["wakeful"], level=[80])) == 90
    assert plot_series(
        history, frame[frame["cutoff"] == 9], max_ids=1, models=["wakeful"], level=[80]
    ).axes
    found = result.scores("series", measures=MEASURES, train=train).query(
        "forecaster == 'combined'"
    )
    pooled = frame.drop(columns="cutoff")
    close(found["mase"], losses.mase(pooled, ["wakeful"], 1, history)["wakeful"])
    close(found["rmsse"], losses.rmsse(pooled, ["wakeful"], 1, history)["wakeful"])
    close(found["wape"], losses.nd(pooled, ["wakeful"])["wakeful"])


def test_quantiles_and_dates_in_nixtla_s_layout(tmp_path):
    table = {"day": ["1 Jan 2024", "2 Jan 2024"], "y": [1.0, 2.0]}
    table |= {f"{x}_{n}": [n, n + 0.5] for x in ("elm", "wakeful") for n in (1, 2, 3)}
    loss = wakeful.losses.Pinball([0.025, 0.5, 0.975])
    result = wakeful.combine(table, time="day", value=["_1", "_2", "_3"], loss=loss)
    frame = result.to_frame(layout="nixtla")
    assert frame["ds"].dtype == pl.Datetime and frame["wakeful (expert)-hi-95"].to_list() == [
        3,
        3.5,
    ]
    assert frame.columns[-3:] == ["wakeful-lo-95", "wakeful", "wakeful-hi-95"]
    close(result.scores(measures=["bias"])["bias"][-1], 0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measures": ["mape"]}, "one of mase, rmsse, wape, bias"),
        ({"measures": ["mase"]}, "give train="),
        ({"measures": ["wape"], "weight": "price"}, "names a column of train="),
        ({"train": {"sku": ["a"], "day": [1], "y": [1]}}, "with measures="),
        ({"measures": ["mase"], "train": {"sku": ["a"], "y": [1]}}, "no column 'day'"),
        (
            {"measures": ["mase"], "train": {"sku": ["z"], "day": [1], "y": [1]}},
            "none of the result's series",
        ),
        (
            {"measures": ["mase"], "train": {"sku": ["a"] * 2, "day": [1, 1], "y": [1, 2]}},
            "row 1: this is a second row",
        ),
        (
            {
                "measures": ["wape"],
                "weight": "p",
                "train": {"sku": ["a"], "day": [1], "y": [1], "p": [-1]},
            },
            "negative in the series 'a'",
        ),
    ],
)
def test_bad_measures_are_refused(case, options, message):
    with pytest.raises(ValueError, match=message):
        case[2].scores(**options)


def test_series_of_different_sizes_get_a_scale_free_figure(case):
    table, _, result = case
    losses_ = result.scores("series").pivot(index="series", columns="forecaster", values="loss")
    ratios, facts = losses_["combined"] / losses_["average"], result.summary().to_dict()
    close(facts["relative_loss"], np.exp(np.log(ratios).mean()))
    close(facts["series_gained"], (ratios < 1).mean())
    alike = wakeful.combine(table[table["sku"].isin(["b", "total"])], **KEYS)
    assert "relative_loss" not in alike.summary().to_dict()


def test_the_report_opens_with_a_planner_s_questions(tmp_path):
    days = pd.date_range("2024-01-01", "2024-02-29")
    table = pd.concat(
        pd.DataFrame({"day": days, "sku": name, "y": 10.0, "elm": np.where(days.month == 1, *two)})
        for name, two in {"<b>tea": (14.0, 12.0), "rice": (9.0, 9.0)}.items()
    )
    table["planner"] = np.where((table["sku"] == "rice") & (table["day"] == days[0]), 9.5, np.nan)
    options = {"time": "day", "series": "sku", "rule": wakeful.rules.MLpol(), "override": "planner"}
    wakeful.combine(table, **options).report(tmp_path / "plan.html")
    page = (tmp_path / "plan.html").read_text("utf-8")
    text = re.sub(r"\s*<[^>]*>\s*", " ", page[: page.index("<h2>")])
    assert "Yes. WAPE was 15.0% in February 2024, and 24.9% in January 2024." in text
    assert "Furthest over: &lt;b&gt;tea" in text and "Furthest under: rice" in text
    assert re.search(r"&lt;b&gt;tea +75.4% +30.3% +\+30.3% +rice", text)
    assert "Overrides were 50.0% better than the combined forecast on their rows" in text
