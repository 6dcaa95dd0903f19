"""The default rule: against the oracle, against an adversary, and on simulated data."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oracle.auto import Auto
from support import AROUND_LANES, NAN, close, forecast_table
from wakeful import Combiner, _core, combine, losses, rules

LOSSES = {
    "square": ("square", [0.5]),
    "absolute": ("absolute", [0.5]),
    "percentage": ("percentage", [0.5]),
    "one quantile": ("pinball", [0.8]),
    "quantiles": ("pinball", [0.05, 0.25, 0.5, 0.9]),
    "no median": ("pinball", [0.1, 0.7]),
    "upper tail": ("pinball", [0.8, 0.9, 0.99]),
}
UNLIMITED = (-np.inf, np.inf)


def ratio(result):
    figures = result.summary().to_dict()
    return figures["combined"] / figures["average"]


def loss_of(name, levels):
    return name if name != "pinball" else losses.Pinball(levels if levels[1:] else levels[0])


def rough_table(seed, experts, levels, series):
    """Series of unlike sizes, with gaps, heavy tails, and wild forecasts and outcomes."""
    random, rows = np.random.default_rng(seed), len(series)
    forecasts, outcomes = forecast_table(seed, rows, experts, gaps=0.25)
    forecasts[np.isnan(forecasts).all(axis=1), 0] = 20.5
    forecasts = forecasts + 50 + random.standard_t(2, forecasts.shape)
    outcomes = outcomes + 50 + random.standard_t(2, rows)
    forecasts[:, -1] *= random.choice([1, 1.5, 30], rows, p=[0.8, 0.1, 0.1])
    jumps = random.choice([1, 3], rows, p=[0.9, 0.1])
    forecasts[:, 0] *= jumps
    outcomes *= jumps * random.choice([1, 1000], rows, p=[0.97, 0.03])
    widths = random.uniform(1, 4, (rows, experts, 1)) * (np.array(levels) - 0.5)
    return (forecasts[:, :, None] + widths) * 3.0 ** series[:, None, None], outcomes * 3.0**series


def by_the_oracle(oracle, forecasts, outcomes, awake, prior, issued, known, *keys):
    """For rows in order of issue, series and horizon. Gives the forecasts and what was wild.

    `keys` are the series and the horizon, and may go on with the context and the minute.
    """
    issues, wild_outcomes, cells = [], 0, list(zip(*(key.tolist() for key in keys), strict=True))
    for moment in range(issued.max() + 2):
        if len(due := np.flatnonzero((known == moment) & ~np.isnan(outcomes))):
            wild_outcomes += oracle.learn([issues[row] for row in due], outcomes[due].tolist())
        for row in np.flatnonzero(issued == moment):
            given = {m: x for m, x in enumerate(forecasts[row].tolist()) if not np.isnan(x[0])}
            issues.append(oracle.issue(given, awake[row].tolist(), prior.tolist(), *cells[row]))
    waiting = np.flatnonzero((known > moment) & ~np.isnan(outcomes))
    wild_outcomes += sum(oracle.is_wild(issues[row], outcomes[row].item()) for row in waiting)
    wild_forecasts = sum(len(issue.wild) for issue in issues)
    return np.array([issue.forecast for issue in issues]), wild_forecasts, wild_outcomes


@given(
    seed=st.integers(0, 999),
    experts=st.sampled_from(AROUND_LANES),
    kind=st.sampled_from(list(LOSSES)),
    per_time=st.sampled_from([1, 3]),
    delay=st.sampled_from([0, 0, 1, 9]),
    uneven=st.booleans(),
)
def test_against_the_oracle(seed, experts, kind, per_time, delay, uneven):
    random, (time, series) = np.random.default_rng(seed), np.divmod(np.arange(75), per_time)
    name, levels = LOSSES[kind]
    forecasts, outcomes = rough_table(seed, experts, levels, series)
    outcomes[random.random(75) < 0.1] = NAN
    awake, prior = random.uniform(0.2, 1, (75, experts)) ** uneven, random.uniform(1, 3, experts)
    model = Combiner(loss=loss_of(name, levels), delay=delay, prior=prior if uneven else None)
    table = forecasts if levels[1:] else forecasts[:, :, 0]
    result = model.run(table, outcomes, time, series, awake)
    oracle, keys = Auto(name, levels), (time, time + 1 + delay, series, 0 * series)
    expected, *wild = by_the_oracle(oracle, forecasts, outcomes, awake, prior**uneven, *keys)
    close(result.predictions, np.maximum(np.sort(expected), 0).reshape(result.predictions.shape))
    figures = result.summary().to_dict()
    assert [figures.get("wild_forecasts", 0), figures.get("wild_outcomes", 0)] == wild
    if not delay and not uneven:
        close(figures["average_regret_bound"], oracle.regret_bound() / len(levels))


@pytest.mark.parametrize("kind", ["square", "absolute", "quantiles"])
@pytest.mark.parametrize(("minutes", "seed"), [(360, 0), (1440, 1), (1440, 2)])
def test_promotions_seasons_and_broken_feeds_against_the_oracle(kind, minutes, seed):
    random, (step, series) = np.random.default_rng(seed), np.divmod(np.arange(300), 3)
    (name, levels), promoted = LOSSES[kind], random.random(300) < 0.1
    outcomes = 100 + random.normal(size=300)
    errors = random.normal(size=(300, 5)) + [2, -2, 0, 3, 3] * random.normal(size=(300, 1))
    forecasts = (outcomes + 4 * (step % 4 == 0) - 3 * (step % 7 == 0) + 3)[:, None] + errors
    jumps = promoted * random.uniform(30, 400, 300)
    forecasts[:, : 2 + seed] += jumps[:, None] * random.uniform(0.6, 1.2, (300, 2 + seed))
    outcomes += jumps
    for feeds, factor in [(1, 0), (1, 4), (1, -9), (3, 0), (3, 1000), (5, 1000)]:
        forecasts[random.integers(40, 300, 2), -feeds:] *= factor
    outcomes[random.integers(90, 300, 3)] *= [0, 30, -1]
    forecasts = forecasts[:, :, None] + random.uniform(1, 3, (300, 5, 1)) * (np.array(levels) - 0.5)
    time, names = np.datetime64("2024-01-01T00:00") + step * minutes, list("abcde")
    columns = np.moveaxis(forecasts if levels[1:] else forecasts[:, :, 0], 1, 0).tolist()
    table = dict(zip(names, columns, strict=True)) | {
        "y": outcomes,
        "t": time,
        "s": series,
        "promo": promoted,
    }
    options = {"loss": loss_of(name, levels), "limits": UNLIMITED, "experts": names}
    result = combine(table, time="t", series="s", context="promo", **options)
    keys, ones = (step, step + 1, series, 0 * series, promoted, time.astype(int)), np.ones((300, 5))
    oracle = Auto(name, levels)
    expected, *wild = by_the_oracle(oracle, forecasts, outcomes, ones, ones[0], *keys)
    close(result.predictions, np.sort(expected).reshape(result.predictions.shape))
    figures = result.summary().to_dict()
    assert [figures["wild_forecasts"], figures["wild_outcomes"]] == wild
    if not levels[1:]:
        close(
            result.predictions, (result.weights * forecasts[:, :, 0]).sum(axis=1) + result.offsets
        )
    assert oracle.share.value > 0 or name == "absolute"


# With 40 series, threads share the rows of an issue.
@pytest.mark.parametrize(
    ("experts", "shape"), [(2, (2, 3)), (5, (2, 3)), (140, (2, 3)), (9, (40, 3)), (5, (2, 9))]
)
@pytest.mark.parametrize("kind", ["square", "quantiles"])
def test_several_horizons_against_the_oracle(kind, experts, shape):
    issued, series, horizon = (index.ravel() for index in np.indices((16, *shape)))
    name, levels = LOSSES[kind]
    forecasts, outcomes = rough_table(1, experts, levels, series % 4)
    time = issued + 1 + horizon
    outcomes = np.array([outcomes[(time == t) & (series == s)][0] for t, s in np.c_[time, series]])
    labels = series + 10  # they are learned in their order as text
    result = Combiner(loss=loss_of(name, levels), limits=UNLIMITED).run(
        forecasts if levels[1:] else forecasts[:, :, 0], outcomes, time, labels, issued=issued
    )
    ones, keys = np.ones((len(time), experts)), (issued, time, series, horizon)
    expected, *_ = by_the_oracle(Auto(name, levels), forecasts, outcomes, ones, ones[0], *keys)
    close(result.predictions, np.sort(expected).reshape(result.predictions.shape))


@pytest.mark.parametrize(
    ("shape", "delay"),
    [((1000, 100, 1), 0), ((250, 400, 1), 0), ((4000, 24, 1), 7), ((1000, 1, 96), 0)],
)
@pytest.mark.parametrize("dated", [False, True])
def test_rounding_does_not_grow_where_many_rows_are_learned_together(shape, delay, dated):
    random, (issue, series, step) = np.random.default_rng(0), np.indices(shape).reshape(3, -1)
    outcomes = random.normal(100, 10, len(issue))
    forecasts = outcomes[:, None] + random.normal(size=(len(issue), 20)) * np.linspace(2, 6, 20)
    time = (issue + delay) * shape[2] + step + 1 if dated else issue
    issued, delay = (issue * shape[2], 0) if dated else (None, delay)
    one, reversed_columns = (
        Combiner(delay=delay).run(table, outcomes, time, series, issued=issued).predictions
        for table in (forecasts, forecasts[:, ::-1])
    )
    close(one, reversed_columns)


def against_an_adversary(loss, forecasts, distances, time):
    """Each outcome lies on the side to which the average leans from the combination."""
    outcomes, model = np.empty(len(time)), Combiner(loss=loss)
    for rows in np.split(np.arange(len(time)), time[-1] + 1):
        averages = forecasts[rows].reshape(len(rows), -1).mean(axis=1)
        ours = [np.mean(model.predict_one(x)) for x in forecasts[rows]]
        outcomes[rows] = averages + np.where(averages >= ours, 1, -1) * distances[rows]
        model.run(forecasts[rows], outcomes[rows], time[rows])
    return Combiner(loss=loss).run(forecasts, outcomes, time).summary().to_dict()


@pytest.mark.parametrize("kind", ["square", "absolute", "one quantile", "quantiles"])
@settings(max_examples=15)
@given(seed=st.integers(0, 999), per_time=st.sampled_from([1, 5]), positive=st.booleans())
def test_the_guarantee_holds_against_an_adversary(kind, seed, per_time, positive):
    random, (name, levels) = np.random.default_rng(seed), LOSSES[kind]
    forecasts = random.standard_cauchy((60, 3, len(levels)))
    forecasts = (np.abs(forecasts) if positive else forecasts).squeeze()
    forecasts = np.sort(forecasts) if seed % 2 else forecasts
    distances, time = np.abs(random.standard_cauchy(60)), np.arange(60) // per_time
    figures = against_an_adversary(loss_of(name, levels), forecasts, distances, time)
    assert figures["average_regret"] <= figures["average_regret_bound"] + 1e-9


def test_an_adversary_makes_the_bound_grow_only_as_a_root():
    forecasts = np.random.default_rng(0).uniform(-1, 1, (1600, 4))
    short, long = (
        against_an_adversary("absolute", forecasts[:rows], np.ones(rows), np.arange(rows) // 2)
        for rows in (100, 1600)
    )
    assert 0 < long["average_regret"] <= long["average_regret_bound"]
    assert long["average_regret_bound"] < 5 * short["average_regret_bound"]


def test_it_costs_little_where_the_average_is_best():
    random = np.random.default_rng(0)
    truth = random.normal(size=3000).cumsum()
    forecasts = truth[:, None] + random.normal(size=(3000, 8))
    assert ratio(Combiner().run(forecasts, truth + random.normal(size=3000))) < 1.002


def test_it_corrects_a_bias_that_all_experts_share():
    random, series = np.random.default_rng(0), np.arange(2000) % 20
    outcomes = 10 * random.normal(size=2000)
    forecasts = (outcomes + series - 10)[:, None] + random.normal(size=(2000, 4))
    result = Combiner().run(forecasts, outcomes, np.arange(2000) // 20, series)
    assert ratio(result) < 0.3
    close(result.predictions, (result.weights * forecasts).sum(axis=1) + result.offsets)


@pytest.mark.parametrize("sign", [1, -1])
def test_offsets_stop_at_a_limit_that_outcomes_keep_hitting(sign):
    outcomes = np.tile([0, 0, 0, 30, 40, 50.0], 50)
    forecasts = outcomes[:, None] + np.where(outcomes > 0, 9, 1)[:, None] * [1, 1.2]
    result = Combiner(loss="absolute").run(sign * forecasts, sign * outcomes)
    assert (sign * result.offsets).min() < -1
    assert (sign * result.predictions).min() >= 0


def test_it_finds_each_series_its_own_expert():
    random, series = np.random.default_rng(0), np.arange(3000) % 6
    forecasts = random.normal(size=(3000, 6)) * np.where(series[:, None] == np.arange(6), 0.1, 2)
    outcomes = 10 * random.normal(size=3000)
    result = Combiner().run(forecasts + outcomes[:, None], outcomes, np.arange(3000) // 6, series)
    assert result.weights[-6:].diagonal().min() > 0.8


def test_it_finds_each_horizon_its_own_expert():
    random = np.random.default_rng(0)
    issued, series, horizon = (index.ravel() for index in np.indices((80, 5, 3)))
    outcomes = 10 * random.normal(size=(90, 5))[issued + horizon, series]
    errors = random.normal(size=(1200, 3)) * np.where(horizon[:, None] == np.arange(3), 0.2, 2)
    model, time = Combiner(), issued + horizon + 1
    result = model.run(outcomes[:, None] + errors, outcomes, time, series, issued=issued)
    assert result.weights[-3:].diagonal().min() > 0.8


def test_disagreement_widens_quantiles_only_while_that_pays():
    random, loss = np.random.default_rng(0), losses.Pinball([0.1, 0.5, 0.9])
    forecasts = 2 * random.normal(size=(2000, 20, 1)) + [-1.28, 0, 1.28]
    calm, rough = (
        np.ptp(
            Combiner(loss=loss).run(forecasts, size * random.normal(size=2000)).predictions[-500:],
            axis=1,
        ).mean()
        for size in (0.8, 3)
    )
    assert calm < 2.8 < 6 < rough


def test_quantiles_lose_a_bias_that_all_experts_share():
    random, levels = np.random.default_rng(0), [0.1, 0.5, 0.9]
    truth = 50 + 10 * random.normal(size=2000)
    forecasts = (truth + 3)[:, None, None] + random.normal(0, 0.3, (2000, 4, 1)) + [-0.5, 0, 0.5]
    outcomes = truth + random.normal(size=2000)
    quantiles = Combiner(loss=losses.Pinball(levels)).run(forecasts, outcomes).predictions
    assert (outcomes[:, None] <= quantiles)[1000:].mean(axis=0) == pytest.approx(levels, abs=0.07)


def test_errors_that_offset_each_other_get_their_weights():
    random, series = np.random.default_rng(0), np.arange(3000) % 50
    outcomes = 100 + 10 * random.normal(size=3000)
    errors = random.normal(size=(3000, 1)) * [2, 2, 2, -2, -2] + random.normal(0, 0.2, (3000, 5))
    result = Combiner().run(outcomes[:, None] + errors, outcomes, np.arange(3000) // 50, series)
    assert result.weights[-500:, 3:].sum(axis=1).mean() == pytest.approx(0.5, abs=0.04)
    close(result.weights.sum(axis=1), 1)


@pytest.mark.parametrize("limits", [None, (0, 1)])
def test_repairs_are_not_credited_to_the_combination(limits):
    random, loss = np.random.default_rng(0), losses.Pinball([0.1, 0.5, 0.9])
    crossed = np.repeat(random.normal(0.5, 1, (50, 1, 3)), 2, axis=1)
    result = Combiner(rules.MLpol(), loss, limits=limits).run(crossed, random.random(50))
    figures = result.summary().to_dict()
    close([figures["average"], figures["median"]], [figures["combined"]] * 2)


def test_a_new_series_starts_from_what_the_others_taught():
    forecasts, outcomes = forecast_table(rows=400)
    model = Combiner()
    model.run(forecasts, outcomes, np.arange(400) // 10, np.arange(400) % 10)
    assert model.predict_one([0, 1, 1, 1], series="new") < 0.5


def test_every_level_agrees_with_the_scalar_one(simd_level):
    forecasts, outcomes = forecast_table(rows=200, experts=19, gaps=0.3)
    tables = {"square": forecasts, losses.Pinball([0.2, 0.8]): forecasts[:, :, None] + [-1, 1]}
    found = [Combiner(loss=loss).run(table, outcomes) for loss, table in tables.items()]
    _core.choose_simd_level("scalar")
    for result, (loss, table) in zip(found, tables.items(), strict=True):
        close(result.predictions, Combiner(loss=loss).run(table, outcomes).predictions)
