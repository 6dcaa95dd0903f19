"""The mix-loss game in 50-digit decimals. A loss of NaN means asleep.

Each function returns the weights played and the mix loss of every round.
"""

import itertools
import math
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from functools import wraps


def precise(function):
    @wraps(function)
    def run(*args, **kwargs):
        with localcontext(Context(prec=50, Emin=MIN_EMIN, Emax=MAX_EMAX)):
            return tuple(map(list, zip(*function(*args, **kwargs), strict=True)))

    return run


def step(masses, losses):
    """Algorithm 7: the weights played, the mix loss, and the factor for each mass."""
    awake = [m for m, loss in enumerate(losses) if not math.isnan(loss)]
    ratios = [Decimal(1)] * len(masses)
    total = sum(masses[m] for m in awake)
    if total == 0:
        return [math.nan] * len(masses), math.nan, ratios
    played = [float(mass / total) if m in awake else 0.0 for m, mass in enumerate(masses)]
    likelihoods = {m: (-Decimal(losses[m])).exp() for m in awake}
    evidence = sum(masses[m] * likelihoods[m] for m in awake) / total
    if evidence == 0:
        return played, math.inf, ratios
    for m in awake:
        ratios[m] = likelihoods[m] / evidence
    return played, float(-evidence.ln()), ratios


def times(masses, ratios):
    return [mass * ratio for mass, ratio in zip(masses, ratios, strict=True)]


def start(losses, prior=None):
    prior = [Decimal(mass) for mass in prior or [1] * len(losses[0])]
    return [mass / sum(prior) for mass in prior]


@precise
def specialists(losses, virtual):
    """Bayes over virtual specialists: a prior mass, and the expert copied in each round or None."""
    masses = [Decimal(mass) for mass, _ in virtual]
    for t, row in enumerate(losses):
        on_expert = [Decimal(0)] * len(row)
        for mass, (_, path) in zip(masses, virtual, strict=True):
            if path[t] is not None:
                on_expert[path[t]] += mass
        played, mix_loss, ratios = step(on_expert, row)
        masses = times(masses, [1 if path[t] is None else ratios[path[t]] for _, path in virtual])
        yield played, mix_loss


def all_sequences(experts, rounds, alpha):
    """Fixed Share's comparators. alpha(t) is the chance of a switch into round t."""
    return [
        (
            math.prod(
                1 - alpha(t) if before == after else alpha(t) / (experts - 1)
                for t, (before, after) in enumerate(itertools.pairwise(path), 2)
            ),
            path,
        )
        for path in itertools.product(range(experts), repeat=rounds)
    ]


def all_wake_ups(experts, masses):
    """Algorithm 8: a copy of each expert wakes in each round, for good."""
    rounds = len(masses)
    return [
        (mass, [None] * t + [m] * (rounds - t))
        for t, mass in enumerate(masses)
        for m in range(experts)
    ]


def all_circadians(experts, rounds, mass):
    """Each expert under every wake/sleep pattern."""
    return [
        (mass(pattern), [m if awake else None for awake in pattern])
        for pattern in itertools.product([False, True], repeat=rounds)
        for m in range(experts)
    ]


def markov_mass(awake, to_sleep, to_wake):
    """(3.17). The rates are functions of the round entered."""

    def mass(pattern):
        total = awake if pattern[0] else 1 - awake
        for t, (before, after) in enumerate(itertools.pairwise(pattern), 2):
            flip = to_sleep(t) if before else to_wake(t)
            total *= 1 - flip if before == after else flip
        return total

    return mass


def past_posterior_mass(gamma):
    """(3.16), with the same mass for every last waking time."""

    def mass(pattern):
        wakings = [0] + [t for t, awake in enumerate(pattern, 1) if awake]
        return math.prod(gamma(t)[s] for s, t in itertools.pairwise(wakings))

    return mass


def all_task_subsets(experts, tasks, sigma):
    """(3.18). sigma(j) is the inclusion rate of the j-th distinct task."""
    known = list(dict.fromkeys(tasks))
    return [
        (
            math.prod(sigma(j) if inside else 1 - sigma(j) for j, inside in enumerate(subset, 1)),
            [m if subset[known.index(task)] else None for task in tasks],
        )
        for subset in itertools.product([False, True], repeat=len(known))
        for m in range(experts)
    ]


def summable(n):
    return 1 - math.exp(-1 / (n * math.log(n + 1) ** 2))


@precise
def fixed_share(losses, share, prior=None):
    """(3.6). A share of 0 is the Aggregating Algorithm."""
    masses = start(losses, prior)
    for t, row in enumerate(losses, 1):
        played, mix_loss, ratios = step(masses, row)
        rate = Decimal(share(t + 1))
        masses = [(1 - rate) * mass + rate / len(row) for mass in times(masses, ratios)]
        yield played, mix_loss


@precise
def past_posteriors(losses, gamma, prior=None):
    """(3.7)."""
    past = [start(losses, prior)]
    for t, row in enumerate(losses, 1):
        shares = [Decimal(share) for share in gamma(t)]
        masses = [sum(times(shares, column)) for column in zip(*past, strict=True)]
        played, mix_loss, ratios = step(masses, row)
        past.append(times(masses, ratios))
        yield played, mix_loss


def scheme(name, share, theta=0.0, power=1):
    def gamma(t):
        if t == 1:
            return [1.0]
        older = range(t - 1)
        if name == "blocks":
            sizes = []
            for _ in older:
                sizes.append(1)
                while merge := [i for i in range(len(sizes) - 2) if sizes[i] == sizes[i + 2]]:
                    sizes[merge[0] : merge[0] + 2] = [2 * sizes[merge[0]]]
            ages = [t - 1 - sum(sizes[:i]) for i, size in enumerate(sizes) for _ in range(size)]
            parts = [age**-power for age in ages]
        else:
            parts = {
                "start": lambda: [s == 0 for s in older],
                "uniform": lambda: [1 for _ in older],
                "decaying": lambda: [(t - 1 - s) ** -power for s in older],
                "geometric": lambda: [
                    (theta if s else 1) * (1 - theta) ** (t - 2 - s) for s in older
                ],
            }[name]()
        return [share * part / sum(parts) for part in parts] + [1 - share]

    return gamma


@precise
def circadian(losses, awake, to_sleep, to_wake):
    """Algorithm 9."""
    up = [Decimal(awake) * mass for mass in start(losses)]
    down = [(1 - Decimal(awake)) * mass for mass in start(losses)]
    for t, row in enumerate(losses, 1):
        played, mix_loss, ratios = step(up, row)
        x, y, pairs = (
            Decimal(to_sleep(t + 1)),
            Decimal(to_wake(t + 1)),
            [*zip(times(up, ratios), down, strict=True)],
        )
        up = [(1 - x) * h + y * s for h, s in pairs]
        down = [x * h + (1 - y) * s for h, s in pairs]
        yield played, mix_loss


@precise
def multitask(losses, tasks, sigma):
    """Algorithm 10."""
    odds = [Decimal(sigma) / (1 - Decimal(sigma))] * len(losses[0])
    f = dict.fromkeys(tasks, odds)
    for task, row in zip(tasks, losses, strict=True):
        masses = [
            f[task][m] * math.prod(1 + f[other][m] for other in f if other != task)
            for m in range(len(row))
        ]
        played, mix_loss, ratios = step(masses, row)
        f[task] = times(f[task], ratios)
        yield played, mix_loss


def mixture(runs):
    """The Aggregating Algorithm over several runs on the same losses."""
    trust, mix_losses = fixed_share(
        list(zip(*(losses for _, losses in runs), strict=True)), lambda t: 0
    )
    weights = [
        [
            sum(share * run[0][t][m] for share, run in zip(shares, runs, strict=True) if share)
            for m in range(len(runs[0][0][t]))
        ]
        for t, shares in enumerate(trust)
    ]
    return weights, mix_losses


def follow_leading_history(losses):
    """A new Aggregating Algorithm starts in each round t, with 1/t of the weight. Finite losses."""
    copies = [fixed_share(losses[t:], lambda t: 0)[1] for t in range(len(losses))]
    trust, mix_losses = [], []
    for t in range(len(losses)):
        trust = [share * t / (t + 1) for share in trust] + [1 / (t + 1)]
        trust = [share * math.exp(-copies[s][t - s]) for s, share in enumerate(trust)]
        mix_losses.append(-math.log(sum(trust)))
        trust = [share / sum(trust) for share in trust]
    return mix_losses
