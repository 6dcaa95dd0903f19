"""The default rule on sets of quantiles, against taking their median."""

from collections.abc import Iterable

import numpy as np
from scipy.special import ndtri

import wakeful
from harness import Line, duration, each_level, timed

LEVELS = [0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99]


def lines() -> Iterable[Line]:
    for issues in (100, 1000):
        random, (time, series) = np.random.default_rng(0), np.divmod(np.arange(200 * issues), 200)
        outcomes, sizes = random.normal(100, 10, len(time)), random.uniform(1, 3, (40, 1))
        middles = outcomes[:, None, None] + sizes * random.normal(size=(len(time), 40, 1))
        forecasts = middles + sizes * ndtri(LEVELS)

        def combined(given: tuple[np.ndarray, ...] = (forecasts, outcomes, time, series)) -> object:
            return wakeful.Combiner(loss=wakeful.losses.Pinball(LEVELS)).run(*given)

        ours = [timed(combined)[0] for _ in each_level()]
        peer = timed(lambda forecasts=forecasts: np.median(forecasts, axis=1))[0]
        yield Line(
            f"Auto, {len(time):,} rows x 40 experts x 23 quantiles",
            duration(ours[0]),
            f"`np.median`, {duration(peer)}",
            *(f"{seconds / peer:.1f}x as long" for seconds in ours),
        )
