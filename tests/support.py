"""Data and checks that several test files use."""

import numpy as np
import pytest
from hypothesis import strategies as st

from wakeful import rules, schedules

NAN, INF = float("nan"), float("inf")
AROUND_LANES = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17]

# Saved fixtures carry these names, so a name keeps its rule.
BAYESIAN = {
    "aggregating": rules.AggregatingAlgorithm(),
    "fixed-share": rules.FixedShare(),
    "constant-share": rules.FixedShare(share=0.05),
    "slow-share": rules.FixedShare(alpha=schedules.InverseTimeLog()),
    "start-vector": rules.MixPastPosteriors(0.05, "start"),
    "uniform-past": rules.MixPastPosteriors(),
    "geometric-past": rules.MixPastPosteriors(0.05, "geometric", 0.1),
    "decaying-past": rules.MixPastPosteriors(0.05, "decaying"),
    "past-in-blocks": rules.MixPastPosteriors(0.05, "blocks", power=2),
    "circadian": rules.Circadian(),
    "constant-circadian": rules.Circadian(0.3, 0.05, 0.02),
    "multitask": rules.Multitask(),
    "constant-multitask": rules.Multitask(0.3),
    "unbounded-multitask": rules.Multitask("unbounded"),
}
WITH_SLEEPERS = BAYESIAN | {
    "mlpol": rules.MLpol(),
    "mlprod": rules.MLprod(),
    "mlewa": rules.MLewa(),
    "boa": rules.BOA(),
    "auto": rules.Auto(),
}
EVERY_RULE = WITH_SLEEPERS | {
    "ogd": rules.OGD(),
    "ridge": rules.Ridge(),
    "forgetting-ridge": rules.Ridge(2.0, 0.9),
}


def each_rule(named):
    return pytest.mark.parametrize("rule", named.values(), ids=list(named))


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
