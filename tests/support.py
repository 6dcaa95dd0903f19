"""Data and checks that several test files use."""

import numpy as np
from hypothesis import strategies as st

from wakeful import rules, schedules

NAN, INF = float("nan"), float("inf")
AROUND_LANES = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17]

BAYESIAN = [
    rules.AggregatingAlgorithm(),
    rules.FixedShare(),
    rules.FixedShare(share=0.05),
    rules.FixedShare(alpha=schedules.InverseTimeLog()),
    rules.MixPastPosteriors(0.05, "start"),
    rules.MixPastPosteriors(),
    rules.MixPastPosteriors(0.05, "geometric", 0.1),
    rules.MixPastPosteriors(0.05, "decaying"),
    rules.MixPastPosteriors(0.05, "blocks", power=2),
    rules.Circadian(),
    rules.Circadian(0.3, 0.05, 0.02),
    rules.Multitask(),
    rules.Multitask(0.3),
    rules.Multitask("unbounded"),
]
WITH_SLEEPERS = [*BAYESIAN, rules.MLpol(), rules.BOA(), rules.Auto()]
EVERY_RULE = [*WITH_SLEEPERS, rules.OGD(), rules.Ridge(), rules.Ridge(2.0, 0.9)]


def close(found, expected, tolerance=1e-9):
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def same(found, expected):
    np.testing.assert_array_equal(found, expected)


@st.composite
def loss_tables(draw, experts=AROUND_LANES, rounds=8):
    ordinary = st.floats(-2, 5)
    awkward = st.sampled_from([NAN, NAN, INF, 0.0, 127.0, -127.0, 129.0, 800.0, -1000.0, 3000.0])
    cell = draw(st.sampled_from([ordinary, ordinary | awkward, awkward]))
    width = draw(st.sampled_from(experts))
    return draw(
        st.lists(st.lists(cell, min_size=width, max_size=width), min_size=1, max_size=rounds)
    )


def forecast_table(seed=0, rows=60, experts=4, gaps=0.0):
    """Biased forecasts, of differing quality, of a random walk."""
    random = np.random.default_rng(seed)
    outcomes = 20 + random.normal(size=rows).cumsum()
    errors = random.normal(0.5, 1, (rows, experts)) * np.linspace(0.5, 2, experts)
    forecasts = np.where(random.random(errors.shape) < gaps, NAN, outcomes[:, None] + errors)
    return forecasts, outcomes


def blobs(seed=0, rows=60, classes=3, columns=2):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=rows)
    return random.normal(size=(rows, columns)) + 2.0 * labels[:, None], labels
