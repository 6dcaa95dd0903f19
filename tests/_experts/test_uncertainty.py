"""Intervals and quantiles from point forecasts: against the oracle, and on simulated data."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracle.horizon import Horizon
from support import EVERY_RULE, NAN, close, each_rule, forecast_table, same
from uncertainty import interval_figures, quantile_figures, wide_tables
from wakeful import Combiner, combine, rules

LEVELS = [0.004, 0.1, 0.5, 0.75, 0.95]
DECILES = np.arange(1, 10) / 10


def by_the_oracle(coverage, delay, predictions, forecasts, outcomes, time, series, about=None):
    """The radii and quantiles around given predictions, for rows in order of time and series.

    `about` has each row's context and minute.
    """
    horizon, issues, held_back = Horizon(coverage, LEVELS), [], []
    for moment in np.unique(time):
        rows = np.flatnonzero(time == moment)
        for row in rows:
            experts = [(x, 1) for x in forecasts[row].tolist() if not np.isnan(x)]
            known = () if about is None else about[row]
            issues.append(horizon.issue(series[row], predictions[row].item(), experts, *known))
        held_back.append(rows[~np.isnan(outcomes[rows])])
        if len(held_back) > delay and len(due := held_back.pop(0)):
            horizon.learn([issues[row] for row in due], outcomes[due].tolist())
    return np.array([x.radius for x in issues]), [x.quantiles for x in issues]


@given(
    seed=st.integers(0, 999),
    experts=st.sampled_from([1, 2, 5, 9]),
    coverage=st.sampled_from([0.6, 0.9]),
    shape=st.sampled_from([(70, 1), (40, 3), (8, 40)]),
    delay=st.integers(0, 2),
    fault=st.sampled_from(["none", "outcomes", "forecasts", "units"]),
)
def test_against_the_oracle(seed, experts, coverage, shape, delay, fault):
    random, rows = np.random.default_rng(seed), shape[0] * shape[1]
    time, series = np.divmod(np.arange(rows), shape[1])
    forecasts, outcomes = forecast_table(seed, rows, experts, gaps=0.25)
    outcomes += random.standard_t(2, rows)
    forecasts[np.isnan(forecasts).all(axis=1), 0] = 20
    outcomes[1:][random.random(rows - 1) < 0.1] = NAN
    # Negative from the first row, so that nothing stops at 0.
    sizes = -(30.0 ** (series % 3)) * np.where((fault == "units") & (time // 12 == 1), 1e4, 1)
    forecasts, outcomes = forecasts * sizes[:, None], outcomes * sizes
    outcomes[(fault == "outcomes") & (random.random(rows) < 0.1)] *= 1000
    forecasts[(fault == "forecasts") & (random.random(rows) < 0.1), 0] *= 1000
    model = Combiner(rules.MLpol(), interval=coverage, quantiles=LEVELS, delay=delay)
    result = model.run(forecasts, outcomes, time, series)
    middle = result.predictions
    radii, quantiles = by_the_oracle(coverage, delay, middle, forecasts, outcomes, time, series)
    close([result.lower, result.upper], [middle - radii, middle + radii], 1e-7)
    close(result.quantiles, quantiles, 1e-7)


@pytest.mark.parametrize(("minutes", "contexts"), [(360, 1), (360, 3), (1440, 2), (10_080, 2)])
def test_seasons_and_contexts_against_the_oracle(minutes, contexts):
    random, (step, series) = np.random.default_rng(minutes), np.divmod(np.arange(360), 3)
    context, time = (
        random.integers(contexts, size=360),
        np.datetime64("2024-01-01T00:00") + step * minutes,
    )
    sizes = (1 + 4 * (step % 4 == 0)) * (1 + 3 * (step % 7 == 0)) * (1 + context)
    forecasts = -100 + random.normal(size=(360, 3)) * sizes[:, None] ** 0.5
    outcomes = -100 + sizes * random.normal(size=360)
    table = dict(zip("abc", forecasts.T, strict=True)) | {
        "y": outcomes,
        "t": time,
        "s": series,
        "kind": context,
    }
    options = {"context": "kind"} if contexts > 1 else {}
    result = combine(
        table,
        time="t",
        series="s",
        experts=list("abc"),
        rule=rules.MLpol(),
        interval=0.8,
        quantiles=LEVELS,
        delay=1,
        **options,
    )
    about = [
        (kind if options else None, at)
        for kind, at in zip(context.tolist(), time.astype(int).tolist(), strict=True)
    ]
    radii, quantiles = by_the_oracle(
        0.8, 1, result.predictions, forecasts, outcomes, step, series, about
    )
    close(result.upper, result.predictions + radii, 1e-7)
    close(result.quantiles, quantiles, 1e-7)


@each_rule(EVERY_RULE)
def test_every_rule_is_calibrated_alike(rule):
    table = *forecast_table(rows=30), *np.divmod(np.arange(30), 3)
    result = Combiner(rule, interval=0.9, quantiles=LEVELS).run(*table)
    radii, quantiles = by_the_oracle(0.9, 0, result.predictions, *table)
    close(result.upper, result.predictions + radii)
    close(result.quantiles, quantiles)


def steady_table(rows=900):
    random = np.random.default_rng(0)
    truth = 100 + 20 * np.sin(np.arange(rows) / 30)
    return truth[:, None] + random.normal(size=(rows, 5)), truth + random.normal(0, 2, rows)


def widths(forecasts, outcomes, follow=None):
    """Those of the 90% interval, and from the 10% to the 90% quantile. With `follow`, the
    prediction is always that expert's, so that only the calibration is on trial."""
    fixed = {"rule": rules.MLewa(), "prior": np.eye(5)[follow]} if follow is not None else {}
    result = Combiner(interval=0.9, quantiles=[0.1, 0.9], **fixed).run(forecasts, outcomes)
    return np.column_stack([result.upper - result.lower, np.diff(result.quantiles)])


def below(result, outcomes, rows=slice(None)):
    return (outcomes[:, None] <= result.quantiles)[rows].mean(axis=0)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("delay", [0, 3])
def test_coverage_under_drift_in_series_of_any_size(level, delay):
    random, (time, series) = np.random.default_rng(0), np.divmod(np.arange(9000), 3)
    sizes = 1000.0**series * np.where(time // 500 % 2, 5, 1)
    outcomes = sizes * random.standard_t(3, 9000)
    forecasts = sizes[:, None] * random.normal(size=(9000, 4))
    model = Combiner(interval=level, quantiles=[level], delay=delay)
    result = model.run(forecasts, outcomes, time, series)
    assert np.isfinite(result.upper[time > 1 + delay]).all()
    inside = (result.lower <= outcomes) & (outcomes <= result.upper)
    for covered in (inside, outcomes <= result.quantiles[:, 0]):
        assert covered.mean() == pytest.approx(level, abs=0.01)
        assert covered.reshape(-1, 3).mean(axis=0) == pytest.approx([level] * 3, abs=0.03)


def test_both_widen_when_experts_disagree():
    random = np.random.default_rng(0)
    sizes = random.choice([1, 6], 1000)
    forecasts = sizes[:, None] * random.normal(size=(1000, 6))
    found, sizes = widths(forecasts, sizes * random.normal(size=1000))[100:], sizes[100:]
    assert (found[sizes == 6].mean(axis=0) > 1.8 * found[sizes == 1].mean(axis=0)).all()


def test_one_interval_is_that_of_a_run():
    forecasts, outcomes = forecast_table()
    model = Combiner(interval=0.9)
    assert model.predict_interval(forecasts[0]) == (-np.inf, np.inf)
    model.run(forecasts[:-1], outcomes[:-1])
    result = Combiner(interval=0.9).run(forecasts, outcomes)
    assert model.predict_interval(forecasts[-1]) == (result.lower[-1], result.upper[-1])


def test_intervals_of_counts_stop_at_zero_until_an_outcome_is_negative():
    random = np.random.default_rng(0)
    outcomes = np.r_[3, 0, random.poisson(1, 98), -1, random.poisson(1, 20)]
    result = Combiner(interval=0.9).run(random.uniform(0.5, 1.5, (121, 3)), outcomes)
    assert (result.lower[3:101].min(), result.lower[101:].min() < 0) == (0, True)


@pytest.mark.parametrize("delay", [0, 12])
def test_intervals_soon_follow_many_series_that_turn_easy_together(delay):
    random, (time, series) = np.random.default_rng(0), np.divmod(np.arange(24_000), 200)
    outcomes = random.normal(size=len(time)) * np.where(time < 50, 1, 0.4)
    model = Combiner(rules.MLpol(), interval=0.9, delay=delay)
    result = model.run(np.zeros((len(time), 1)), outcomes, time, series)
    covered = (abs(outcomes) <= result.upper).reshape(-1, 2000).mean(axis=1)
    assert covered[8:] == pytest.approx([0.9] * 4, abs=0.03)


@pytest.mark.parametrize("factor", [1000, -1000, 1e57])
@pytest.mark.parametrize("part", ["outcome", "expert", "prediction"])
@pytest.mark.parametrize("row", [0, 2, 500])
def test_a_wild_value_does_little_and_nothing_that_lasts(part, factor, row):
    forecasts, outcomes = steady_table()
    clean = widths(forecasts, outcomes, follow=1)
    {"outcome": outcomes, "expert": forecasts[:, 0], "prediction": forecasts[:, 1]}[part][row] *= (
        factor
    )
    found = widths(forecasts, outcomes, follow=1)
    start = max(row + (part == "prediction"), 20)
    assert (found[start:] / clean[start:]).max() < 2
    close((found[row + 100 :] / clean[row + 100 :]).mean(axis=0), 1, 0.03)


@pytest.mark.parametrize(
    "broken", [lambda x: 1000 * x, lambda x: 0 * x - 999], ids=["unit", "code"]
)
def test_an_expert_broken_for_good_is_not_taken_for_disagreement(broken):
    forecasts, outcomes = steady_table()
    clean = widths(forecasts, outcomes, follow=1)
    forecasts[500:, 0] = broken(forecasts[500:, 0])
    assert (widths(forecasts, outcomes, follow=1)[500:] / clean[500:]).max() < 2


@pytest.mark.parametrize("factor", [1e-30, 1e-3, 1e3, 1e30])
def test_a_lasting_change_of_scale_is_followed(factor):
    forecasts, outcomes = steady_table()
    clean, units = widths(forecasts, outcomes, follow=1), np.repeat([1, factor], [500, 400])
    ratios = widths(forecasts * units[:, None], outcomes * units, follow=1)[510:] / clean[510:]
    assert 0.4 < ratios.min() / factor < ratios.max() / factor < 2.5


@pytest.mark.parametrize("factor", [1000, 1e59, 1e298])
@pytest.mark.parametrize("part", ["outcome", "expert"])
def test_under_the_default_rule_no_finite_value_does_harm(part, factor):
    forecasts, outcomes = steady_table()
    clean = widths(forecasts, outcomes)
    (outcomes if part == "outcome" else forecasts[:, 0])[500] *= factor
    found = widths(forecasts, outcomes)
    assert (found[500:] / clean[500:]).max() < 2
    close((found[600:] / clean[600:]).mean(axis=0), 1, 0.03)


def test_an_outage_is_forgotten_soon_after_it_ends():
    forecasts, outcomes = steady_table()
    clean = widths(forecasts, outcomes, follow=1)
    outcomes[500:524] = 1e59
    assert (widths(forecasts, outcomes, follow=1)[535:] / clean[535:]).max() < 3


def test_quantiles_are_skewed_where_errors_are():
    random = np.random.default_rng(0)
    outcomes = 9 + random.exponential(size=6000)
    result = Combiner(rules.MLpol(), quantiles=DECILES).run(np.full((6000, 1), 10.0), outcomes)
    close(result.quantiles[2000:].mean(axis=0), 9 - np.log(1 - DECILES), 0.01)
    assert below(result, outcomes) == pytest.approx(DECILES, abs=0.015)


@given(seed=st.integers(0, 999), rows=st.integers(1, 60), experts=st.integers(1, 4))
def test_quantiles_are_finite_and_never_cross_from_the_first_row(seed, rows, experts):
    random = np.random.default_rng(seed)
    table = random.choice([0, 0, 1, 2, -3, 1e-300, 1e6, -1e300, 1e300], (rows, experts + 1))
    model = Combiner(quantiles=[1e-9, 0.3, 0.499, 0.5, 0.501, 1 - 1e-9], interval=0.9)
    result = model.run(table[:, 1:], table[:, 0], series=random.integers(3, size=rows))
    assert np.isfinite(result.quantiles).all()
    assert (result.quantiles[:, 1:] >= result.quantiles[:, :-1]).all()
    assert (result.lower <= result.upper).all()


def test_short_tables_are_about_calibrated():
    random, covered = np.random.default_rng(0), []
    for _ in range(150):
        outcomes = random.normal(size=20)
        result = Combiner(quantiles=[0.1, 0.9]).run(random.normal(0, 0.5, (20, 4)), outcomes)
        covered.append(below(result, outcomes, slice(5, None)))
    assert np.mean(covered, axis=0) == pytest.approx([0.1, 0.9], abs=0.03)


def test_quantiles_of_sparse_counts():
    random, (time, series) = np.random.default_rng(0), np.divmod(np.arange(9000), 30)
    means = np.geomspace(0.05, 1, 30)[series]
    outcomes = random.poisson(means).astype(float)
    forecasts = means[:, None] * random.lognormal(0, 0.3, (9000, 3))
    result = Combiner(quantiles=[0.1, 0.9, 0.99]).run(forecasts, outcomes, time, series)
    assert result.quantiles.min() == 0
    assert (result.quantiles[time > 100, 0] == 0).mean() > 0.9
    assert below(result, outcomes, time > 100)[1:] == pytest.approx([0.9, 0.99], abs=0.015)


def test_units_do_not_matter():
    forecasts, outcomes = forecast_table(rows=200, gaps=0.2)
    base = widths(forecasts, outcomes)
    for scale in (1e-30, 3.0, 1e30):
        close(widths(forecasts * scale, outcomes * scale) / scale, base, 1e-7)


def test_the_options_change_neither_each_other_nor_the_prediction():
    table = forecast_table(rows=200)
    both = Combiner(interval=0.8, quantiles=DECILES).run(*table)
    same(both.predictions, Combiner().run(*table).predictions)
    same(both.upper, Combiner(interval=0.8).run(*table).upper)
    same(both.quantiles, Combiner(quantiles=DECILES).run(*table).quantiles)


def test_each_horizon_is_calibrated_alone_and_nothing_looks_ahead():
    random, (issued, ahead) = np.random.default_rng(0), np.divmod(np.arange(8000), 4)
    walk, time = random.normal(size=2004).cumsum(), issued + ahead + 1
    forecasts = walk[issued, None] + random.normal(0, 0.1, (8000, 2))

    def run(outcomes):
        model = Combiner(rules.MLpol(), interval=0.9, quantiles=[0.1, 0.9])
        return model.run(forecasts, outcomes, time, issued=issued)

    result, outcomes = run(walk[time]), walk[time]
    for horizon in range(4):
        rows = ahead == horizon
        assert below(result, outcomes, rows) == pytest.approx([0.1, 0.9], abs=0.02)
        inside = (result.lower <= outcomes) & (outcomes <= result.upper)
        assert inside[rows].mean() == pytest.approx(0.9, abs=0.02)
    radii = (result.upper - result.predictions)[400:].reshape(-1, 4).mean(axis=0)
    assert radii == pytest.approx(1.645 * np.sqrt([1, 2, 3, 4]), rel=0.15)
    spoiled, early = run(outcomes + 50 * (time > 600)), issued <= 600
    same(spoiled.quantiles[early], result.quantiles[early])
    same(spoiled.upper[early], result.upper[early])
    assert (spoiled.quantiles[issued == 601] != result.quantiles[issued == 601]).all()


def test_a_saved_model_goes_on_alike_and_does_not_grow():
    forecasts, outcomes = forecast_table(rows=3000)
    time, series = np.divmod(np.arange(3000), 30)
    whole, model = (Combiner(interval=0.9, quantiles=DECILES, delay=2) for _ in range(2))
    expected, sizes = whole.run(forecasts, outcomes, time, series), []
    for rows in np.split(np.arange(3000), 5):
        found = model.run(forecasts[rows], outcomes[rows], time[rows], series[rows])
        same(found.quantiles, expected.quantiles[rows])
        same(found.upper, expected.upper[rows])
        sizes.append(len(saved := pickle.dumps(model)))
        model = pickle.loads(saved)
    assert sizes[-1] < 1.05 * sizes[0]


def test_on_public_tables(shared):
    tables, ratios = {t.name: (t, average) for t, average in wide_tables(shared / "data")}, []
    for market in ("BE", "DE", "NP"):
        ratio, gap = quantile_figures(*tables[f"epf_{market}"], least=182)
        assert gap <= 0.01
        ratios.append(ratio)
    assert np.mean(ratios) <= 0.93
    assert 0.88 <= interval_figures(tables["flusight_median"][0])[1] <= 0.92
