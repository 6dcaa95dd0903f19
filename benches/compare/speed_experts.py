"""Weight updates, against numba, numpy and river."""

import math
import pickle
from collections.abc import Iterable
from functools import partial
from typing import Any

import numba
import numpy as np
from river import base, ensemble

import wakeful
from harness import Line, duration, each_level, race, timed
from wakeful import rules

LOSSES = 10**7


@numba.njit(inline="always")
def fixed_share_round(weights: Any, losses: Any, share: float) -> float:
    total = 0.0
    for m in range(len(weights)):
        weights[m] *= math.exp(-losses[m])
        total += weights[m]
    keep, spread = (1 - share) / total, share / len(weights)
    for m in range(len(weights)):
        weights[m] = weights[m] * keep + spread
    return -math.log(total)


@numba.njit
def numba_fixed_share(losses: Any, share: float) -> Any:
    weights, mixed = np.full(losses.shape[1], 1 / losses.shape[1]), np.empty(len(losses))
    for t in range(len(losses)):
        mixed[t] = fixed_share_round(weights, losses[t], share)
    return mixed


def numpy_fixed_share(losses: Any, share: float) -> Any:
    weights, totals = np.full(losses.shape[1], 1 / losses.shape[1]), np.empty(len(losses))
    for t, likelihoods in enumerate(np.exp(-losses)):
        totals[t] = total = weights @ likelihoods
        weights *= likelihoods
        weights *= (1 - share) / total
        weights += share / len(weights)
    return -np.log(totals)


@numba.njit
def numba_circadian(losses: Any, start: float, to_sleep: float, to_wake: float) -> Any:
    rounds, experts = losses.shape
    awake, asleep = np.full(experts, start / experts), np.full(experts, (1 - start) / experts)
    mixed = np.empty(rounds)
    for t in range(rounds):
        mass = evidence = 0.0
        for m in range(experts):
            mass += awake[m]
            awake[m] *= math.exp(-losses[t, m])
            evidence += awake[m]
        scale = mass / evidence
        mixed[t] = math.log(scale)
        for m in range(experts):
            posterior = awake[m] * scale
            awake[m] = (1 - to_sleep) * posterior + to_wake * asleep[m]
            asleep[m] = to_sleep * posterior + (1 - to_wake) * asleep[m]
    return mixed


@numba.njit(error_model="numpy")
def numba_multitask(losses: Any, tasks: Any, count: int, sigma: float) -> Any:
    rounds, experts = losses.shape
    f = np.full((count, experts), sigma / (1 - sigma))
    pi = np.full(experts, (1 / (1 - sigma)) ** count)
    likelihoods, mixed = np.empty(experts), np.empty(rounds)
    for t in range(rounds):
        own, mass, evidence = f[tasks[t]], 0.0, 0.0
        for m in range(experts):
            pi[m] /= own[m] + 1
            likelihoods[m] = math.exp(-losses[t, m])
            mass += own[m] * pi[m]
            evidence += own[m] * pi[m] * likelihoods[m]
        scale = mass / evidence
        mixed[t] = math.log(scale)
        for m in range(experts):
            own[m] *= likelihoods[m] * scale
            pi[m] *= own[m] + 1
    return mixed


class Column(base.Regressor):
    """A river model that repeats one given forecast."""

    def __init__(self, index: int) -> None:
        self.index = index

    def learn_one(self, x: Any, y: float) -> None:
        pass

    def predict_one(self, x: Any) -> Any:
        return x[self.index]


def river_ewa(rows: list[list[float]], outcomes: list[float], eta: float) -> Any:
    model = ensemble.EWARegressor([Column(m) for m in range(len(rows[0]))], learning_rate=eta)
    predictions = []
    for x, y in zip(rows, outcomes, strict=True):
        predictions.append(model.predict_one(x))
        model.learn_one(x, y)
    return np.array(predictions)


def learned(rule: Any, losses: Any, tasks: Any = None) -> Any:
    return wakeful.Learner(rule, losses.shape[1]).run(losses, tasks).losses


def lines() -> Iterable[Line]:
    random = np.random.default_rng(0)
    uniform = random.random(LOSSES)
    for experts in (10, 100, 1000):
        losses = uniform.reshape(-1, experts)
        peers = {"numba": numba_fixed_share, "numpy": numpy_fixed_share}
        yield from race(
            f"Fixed Share, {experts:,} experts, a round",
            partial(learned, rules.FixedShare(share=0.01), losses),
            {name: partial(peer, losses, 0.01) for name, peer in peers.items()},
            per=len(losses),
        )
    yield Line("One read of those losses, 100 at a time", duration(timed(uniform.max)[0] / 1e5))

    losses = uniform.reshape(-1, 100)
    yield from race(
        "Circadian, 100 experts, a round",
        partial(learned, rules.Circadian(0.1, 0.01, 0.001), losses),
        {"numba": partial(numba_circadian, losses, 0.1, 0.01, 0.001)},
        per=len(losses),
    )
    losses = uniform.reshape(-1, 128)
    tasks = random.integers(449, size=len(losses))
    yield from race(
        "Multitask, 128 experts, 449 tasks, a round",
        partial(learned, rules.Multitask(0.1), losses, tasks),
        {"numba": partial(numba_multitask, losses, tasks, 449, 0.1)},
        per=len(losses),
    )
    yield from _one_at_a_time(list(uniform[: 10**6].reshape(-1, 10)))

    forecasts, outcomes = random.random((20_000, 10)), random.random(20_000)
    ewa = partial(wakeful.Combiner, rules.AggregatingAlgorithm(eta=0.5), gradient=False)
    yield from race(
        "EWA on forecasts, 10 experts, a round",
        lambda: ewa().run(forecasts, outcomes).predictions,
        {"river": partial(river_ewa, forecasts.tolist(), outcomes.tolist(), 0.5)},
        # river's first weights are not normalised.
        lambda ours, theirs: bool(np.allclose(ours[1:], theirs[1:])),
        per=len(outcomes),
    )
    yield from _auto(random, uniform.reshape(-1, 100))


def _one_at_a_time(rows: list[Any]) -> Iterable[Line]:
    def ours() -> Any:
        learn = wakeful.Learner(rules.FixedShare(share=0.01), 10).learn_one
        return [learn(row) for row in rows]

    def theirs() -> Any:
        weights = np.full(10, 0.1)
        return [fixed_share_round(weights, row, 0.01) for row in rows]

    yield from race("`learn_one` from Python, 10 experts", ours, {"numba": theirs}, per=len(rows))


def _auto(random: np.random.Generator, losses: Any) -> Iterable[Line]:
    outcomes = random.normal(size=len(losses))
    forecasts = outcomes[:, None] + random.normal(size=losses.shape) * random.uniform(1, 2, 100)
    ours = [
        timed(lambda: wakeful.Combiner().run(forecasts, outcomes))[0] / len(losses)
        for _ in each_level()
    ]
    peer = timed(partial(numba_fixed_share, losses, 0.01))[0] / len(losses)
    yield Line(
        "Auto, 100 experts, a round",
        duration(ours[0]),
        f"numba Fixed Share, {duration(peer)}",
        *(f"{time / peer:.1f} of its rounds" for time in ours),
    )

    model, done = wakeful.Combiner(interval=0.9), 0
    for rounds in (100, 10**6):
        while done < rounds:
            count = min(rounds - done, len(outcomes))
            model.run(forecasts[:count], outcomes[:count])
            done += count
        saved = pickle.dumps(model)
        seconds, _ = timed(
            lambda saved=saved: pickle.loads(saved).run(forecasts[:5000], outcomes[:5000])
        )
        yield Line(
            f"Auto with intervals, after round {rounds:,}",
            f"{duration(seconds / 5000)}, {len(saved):,} bytes",
        )
