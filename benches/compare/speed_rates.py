"""`RateEstimator`, against Algorithm 10 in numba."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numba
import numpy as np
import polars as pl

import wakeful
from harness import Line, data_folder, duration, extra_memory, race
from speed_experts import numba_multitask
from wakeful import rules

EXPERTS = 128
SIGMA = 0.1
THESIS_ROUNDS = 16_572_647


@numba.njit(error_model="numpy", fastmath=True)
def numba_tabled(likelihoods: Any, outcomes: Any, tasks: Any, count: int, sigma: float) -> Any:
    """`numba_multitask` for two outcomes only, which needs no exponentials, and is vectorised."""
    experts = likelihoods.shape[1]
    f = np.full((count, experts), sigma / (1 - sigma))
    pi, mixed = np.full(experts, (1 / (1 - sigma)) ** count), np.empty(len(tasks))
    for t in range(len(tasks)):
        own, given, mass, evidence = f[tasks[t]], likelihoods[outcomes[t]], 0.0, 0.0
        for m in range(experts):
            pi[m] /= own[m] + 1
            mass += own[m] * pi[m]
            evidence += own[m] * pi[m] * given[m]
        scale = mass / evidence
        mixed[t] = math.log(scale)
        for m in range(experts):
            own[m] *= given[m] * scale
            pi[m] *= own[m] + 1
    return mixed


def lines() -> Iterable[Line]:
    flights = pl.read_csv(data_folder() / "flights_cancelled.csv.gz")
    routes = pl.struct("carrier", "origin", "dest").rank("dense") - 1
    outcomes, tasks = flights["y"].to_numpy(), flights.select(routes).to_series().to_numpy()
    rates = np.sin(np.pi / 2 * (np.arange(EXPERTS) + 0.5) / EXPERTS) ** 2
    likelihoods, rest = np.array([rates[::-1], rates]), (tasks, int(tasks.max()) + 1, SIGMA)
    peers = {
        "numba's Algorithm 10": partial(numba_multitask, -np.log(likelihoods)[outcomes], *rest),
        "the same with likelihoods from a table": partial(
            numba_tabled, likelihoods, outcomes, *rest
        ),
    }

    def ours(rule: Any = None) -> Any:
        return wakeful.RateEstimator(rule).run(outcomes, tasks).losses

    yield from race(
        f"`RateEstimator` on the flights, sigma = {SIGMA}, a round",
        lambda: ours(rules.Multitask(SIGMA)),
        peers,
        per=len(outcomes),
    )
    # numba's doubles overflow at a high sigma, so the default is checked against its definition.
    copies = [ours(rules.Multitask(0.5**copy)) for copy in range(8)]
    mixed = wakeful.Learner(rules.AggregatingAlgorithm(), 8).run(np.transpose(copies)).losses
    yield from race(
        "`RateEstimator`'s default, eight such copies, a round",
        ours,
        peers,
        lambda found, _: bool(np.allclose(found, mixed, rtol=1e-9, atol=1e-12)),
        per=len(outcomes),
        ratio=lambda ours, theirs: f"{ours / theirs:.1f} of its rounds",
    )

    seconds, megabytes = extra_memory(
        f"random = np.random.default_rng(0); tasks = random.integers(449, size={THESIS_ROUNDS})\n"
        "outcomes = random.random(len(tasks)) < random.uniform(0.0005, 0.01, 449)[tasks]",
        "result = wakeful.RateEstimator().run(outcomes, tasks)",
    )
    beyond = megabytes - 16 * THESIS_ROUNDS / 1e6
    yield Line(
        f"`RateEstimator`, {THESIS_ROUNDS:,} rounds",
        f"{duration(seconds)}, {beyond:.0f} MB beyond its output",
    )
