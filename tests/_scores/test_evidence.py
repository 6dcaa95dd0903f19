"""Scores, coverage, the test of a gain and contributions, against independent calculations."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scoringrules
from scipy import stats

import wakeful
from support import close
from wakeful import _core, losses, rules
from wakeful._scores.significance import diebold_mariano

KEYS = {"time": "time", "issued": "issued", "series": "shop"}
EXPERTS = ["a", "b", "c", "d"]
LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


def issued_table(days=70, seed=0):
    rng = np.random.default_rng(seed)
    index = pd.MultiIndex.from_product([range(days), ["x", "y"], [1, 2, 3]])
    day, shop, horizon = (index.get_level_values(n).to_numpy() for n in range(3))
    y = rng.normal(50, 5, (days + 4, 2))[day + horizon, (shop == "y").astype(int)]
    start = pd.Timestamp("2024-01-01")
    table = pd.DataFrame(
        {
            "issued": start + pd.to_timedelta(day, "D"),
            "time": start + pd.to_timedelta(day + horizon, "D"),
            "shop": shop,
            "y": np.where(day + horizon < days, y, np.nan),
        }
    )
    for noise, name in enumerate(EXPERTS, 1):
        table[name] = y + rng.normal(0, noise * horizon)
    table.loc[rng.random(len(table)) < 0.3, "b"] = np.nan
    table.loc[day < 40, "c"] = np.nan
    return table.sample(frac=1, random_state=seed)


def long_scores(errors, measure):
    lines = {}
    for name in errors.dropna(axis=1, how="all"):
        pairs = (errors[[name, other]].dropna() for other in errors)
        ratios = [measure(x.iloc[:, 0]) / measure(x.iloc[:, 1]) for x in pairs if len(x)]
        lines[name] = errors[name].count(), measure(errors[name].dropna()), stats.gmean(ratios)
    return pd.DataFrame(lines, ["rows", "loss", "relative"]).T


@pytest.mark.parametrize(
    ("by", "loss"), [(None, "square"), ("horizon", "absolute"), (["series", "1mo"], "square")]
)
def test_scores_equal_a_pandas_calculation(by, loss, monkeypatch):
    def measure(errors):
        return (errors**2).mean() ** 0.5 if loss == "square" else errors.abs().mean()

    monkeypatch.setattr("wakeful._scores.skill._BLOCK_VALUES", 1)
    table = issued_table()
    result = wakeful.combine(table, loss=loss, **KEYS)
    experts = table[EXPERTS]
    baselines = {
        "combined": result.predictions,
        "average": experts.mean(axis=1),
        "median": experts.median(axis=1),
    }
    errors = pd.DataFrame(baselines).join(experts).sub(table.y, axis=0)[table.y.notna()]
    keys = {
        "horizon": (table.time - table.issued).dt.days,
        "series": table.shop,
        "1mo": table.time.dt.to_period("M").dt.start_time,
    }
    wanted = [] if by is None else [by] if isinstance(by, str) else by
    expected = (
        errors.groupby([keys[key] for key in wanted]).apply(long_scores, measure)
        if wanted
        else long_scores(errors, measure)
    )
    names = [key.replace("1mo", "period") for key in wanted]
    found = result.scores(by)
    assert list(found) == [*names, "forecaster", "rows", "loss", "relative"]
    found = found.set_index([*names, "forecaster"])
    assert list(found.index) == list(expected.index)
    close(found.to_numpy(float), expected.to_numpy(float))


def quantile_run():
    rng = np.random.default_rng(1)
    y = rng.normal(20, 3, 200)
    forecasts = (y + rng.normal(0, 2, (3, 200))).T[:, :, None] + 2 * stats.norm.ppf(LEVELS)
    return wakeful.Combiner(loss=losses.Pinball(LEVELS)).run(forecasts, y), forecasts, y


def test_wis_equals_that_of_scoringrules():
    result, forecasts, y = quantile_run()
    found = dict(result.scores().select("forecaster", "loss").rows())
    for name, q in [
        ("combined", result.predictions),
        ("average", forecasts.mean(axis=1)),
        ("median", np.median(forecasts, axis=1)),
        ("1", forecasts[:, 1]),
    ]:
        # The numpy backend of scoringrules 0.10 adds the median, and not its error.
        wis = scoringrules.weighted_interval_score(
            y, q[:, 2], q[:, :2], q[:, :2:-1], np.array([0.1, 0.5]), backend="numba"
        )
        close(found[name], wis.mean())


def test_the_summary_gives_wis():
    result, _, _ = quantile_run()
    facts, wis = result.summary().to_dict(), result.scores()["loss"][0]
    assert facts["measure"] == "WIS"
    close([facts["combined"], 2 * result.losses.mean()], [wis, wis])
    assert f"WIS {wis:#.4g} against" in repr(result)


def test_coverage_counts_outcomes_under_quantiles_and_inside_intervals():
    result, _, y = quantile_run()
    close(result.coverage().to_numpy().T, [LEVELS, (y[:, None] <= result.predictions).mean(axis=0)])
    table = issued_table()
    result = wakeful.combine(table, interval=0.8, **KEYS)
    frame = result.to_frame().replace(np.inf, np.nan).dropna()
    inside = frame.y.between(frame.lower, frame.upper).groupby(frame.shop).mean()
    found = result.coverage("shop")
    assert found.to_dict("list") == {"shop": ["x", "y"], "level": [0.8] * 2, "covered": [*inside]}


@pytest.mark.parametrize("issues", [60, 1000])
def test_equal_forecasts_with_overlapping_errors_are_rarely_told_apart(issues):
    rng = np.random.default_rng(issues)
    rejected = 0
    for _ in range(1000):
        a, b = (np.convolve(rng.normal(size=issues + 6), np.ones(7), "valid") for _ in "ab")
        rejected += diebold_mariano(a**2 - b**2, np.ones(issues), 7)[1] < 0.05
    assert 30 <= rejected <= 80


def test_compare_holds_its_level_from_the_table_on():
    """The combination is the first expert, since the prior gives the second no weight."""
    rng, days, rejected = np.random.default_rng(7), np.arange(150), 0
    for _ in range(1000):
        errors = [np.convolve(rng.normal(size=156), np.ones(7), "valid") for _ in "ab"]
        model = wakeful.Combiner(rules.AggregatingAlgorithm(eta=1e-12), prior=[1, 1e-12])
        result = model.run(np.transpose(errors) + 100, np.full(150, 100), days + 7, issued=days)
        rejected += result.compare(1).p_value < 0.05
    assert 30 <= rejected <= 80


@pytest.mark.parametrize("against", ["average", "median", "d"])
def test_compare_finds_a_real_gain(against):
    result = wakeful.combine(issued_table(300), **KEYS)
    test, loss = result.compare(against), result.scores().set_index("forecaster").loss
    close(test.difference, loss["combined"] - loss[against])
    assert test.lower < test.difference < test.upper < 0 <= test.p_value < 0.01
    assert "unlikely to be chance" in repr(test)
    assert "unlikely to be chance" in repr(result).splitlines()[2]


def test_compare_says_when_it_cannot_tell():
    result = wakeful.combine(issued_table(9), **KEYS)
    test = result.compare()
    assert (np.isnan(test.p_value), test.lower, test.upper) == (True, -np.inf, np.inf)
    assert "8 issue times are too few to tell" in repr(result).splitlines()[2]
    assert result.compare("c").rows == 0
    alone = wakeful.combine({"y": np.arange(20.0), "a": np.ones(20)}, rule=rules.MLpol())
    assert alone.compare("a").p_value == 1
    certain = wakeful.Combiner(loss="log").run([[0.0, 0.5]] * 20, [1] * 20)
    assert "infinite loss" in repr(certain.compare(0))
    assert certain.scores()["relative"].is_finite().to_list() == [True, True, True, False, True]


@pytest.mark.parametrize("options", [{}, {"rule": rules.MLpol(), "loss": "absolute"}])
def test_contributions_equal_refitting_without_each_expert(options):
    table = issued_table()
    result = wakeful.combine(table, **KEYS, **options)
    without = [wakeful.combine(table.drop(columns=name), **KEYS, **options) for name in EXPERTS]
    loss = np.array([x.summary().to_dict()["combined"] for x in [result, *without]])
    found = result.contributions(progress=True)
    assert list(found.expert) == EXPERTS
    close(found.change, loss[1:] / loss[0] - 1)


def test_contributions_under_a_prior_by_position():
    table, rule = issued_table(), rules.FixedShare(eta=0.01)
    found = wakeful.combine(table, rule=rule, prior=[1, 2, 3, 4], **KEYS).contributions()
    assert found.change.idxmax() == 0


def test_an_expert_may_be_called_median():
    result = wakeful.combine({"y": [1.0, 2.0], "median": [1.0, 2.0], "b": [3.0, 6.0]})
    assert result.scores()["forecaster"].to_list()[2:4] == ["median", "median (expert)"]
    assert result.compare("median (expert)").theirs == 0


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_come_back_in_the_kind_that_went_in(kind):
    frame = kind({name: column.to_numpy() for name, column in issued_table(12).items()})
    result = wakeful.combine(frame, interval=0.9, **KEYS)
    by = ["series", "1w", "horizon"]
    for found in [result.scores(by), result.coverage(by), result.contributions()]:
        assert type(found) is type(frame) and len(found)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.scores("horizon"), "without issued="),
        (lambda r: r.scores("1mo"), "a period in by= needs times that are dates"),
        (lambda r: r.coverage("shop"), "by= takes t or a period"),
        (lambda r: r.scores(["t", "t"]), "each key once"),
        (lambda r: r.compare("z"), "one of average, median, a, b"),
    ],
)
def test_bad_requests_name_their_cause(call, message):
    table = {"t": [1, 2], "y": [1.0, 2.0], "a": [1.0, 3.0], "b": [2.0, 2.5]}
    with pytest.raises(ValueError, match=message):
        call(wakeful.combine(table, time="t"))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("loss", ["square", "absolute"])
@pytest.mark.parametrize("value", [1e300, 1.7e308])
def test_huge_losses_are_said_to_be_too_large_to_compare(tmp_path, value, loss):
    rng = np.random.default_rng(0)
    y = rng.normal(50, 5, 60)
    forecasts = y[:, None] + rng.normal(size=(60, 3))
    assert wakeful.Combiner(loss=loss).run(forecasts, y).compare().reason is None
    y[40:42] = value
    result = wakeful.Combiner(loss=loss).run(forecasts, y)
    assert result.compare().reason == "the losses are too large to compare"
    assert "too large to compare" in repr(result).splitlines()[0]
    result.report(tmp_path / "r.html")
    assert "too large to draw" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("degrees", [1, 2, 5, 30, 400, 100_000])
@pytest.mark.parametrize("statistic", [0, -0.3, 2, 9, 1e8, np.inf])
def test_students_t_is_scipys(degrees, statistic):
    expected = stats.t.isf(0.025, degrees), 2 * stats.t.sf(abs(statistic), degrees)
    np.testing.assert_allclose(_core.t_test(statistic, degrees, 0.05), expected, rtol=1e-8)
