"""The default rule for point forecasts: the design of docs/auto.md, with the core's constants.

A row is a mapping from each awake expert to its forecast. `pace` is one over the rows of its time.
"""

import math
import statistics
from collections import defaultdict

from .fading import Fading
from .forecasts import MLpol, solve

CLIP = 3


def mean(masses, row):
    return sum(masses[m] * x for m, x in row.items()) / sum(masses[m] for m in row)


def gradients(row, forecast, slope):
    """Each expert's linearised loss, less the forecast's. Rounding is no evidence."""
    return {
        m: slope * (x - forecast) if not math.isclose(x, forecast, rel_tol=1e-13) else 0
        for m, x in row.items()
    }


def in_own_unit(squares, square):
    """One over the recent root mean square, this one included."""
    squares.add(square, 0.95)
    return squares.mean() ** -0.5 if squares.mean() else 0


class Record:
    def __init__(self, experts):
        self.own, self.peers = ([Fading() for _ in range(experts)] for _ in range(2))
        self.typical = Fading()

    def forecast(self, row):
        doubt = 3 * self.typical.mean() or 1
        ratios = {m: (self.peers[m].total() + doubt) / (self.own[m].total() + doubt) for m in row}
        return mean({m: ratio**9 for m, ratio in ratios.items()}, row)

    def learn(self, losses, forgetting):
        typical = statistics.fmean(losses.values())
        self.typical.add(typical, 1 - forgetting)
        for m, (own, peers) in enumerate(zip(self.own, self.peers, strict=True)):
            own.add(losses.get(m, 0), 1 - forgetting)
            peers.add(typical * (m in losses), 1 - forgetting)


class Switching:
    def __init__(self, experts, eta):
        self.active, self.memory, self.eta = [1] * experts, [1] * experts, eta
        self.squares = defaultdict(Fading)

    def forecast(self, row):
        return mean(self.active, row)

    def learn(self, row, slope, series, pace):
        losses = gradients(row, self.forecast(row), slope(self.forecast(row)))
        size = statistics.fmean(loss**2 for loss in losses.values())
        eta = self.eta * in_own_unit(self.squares[series], size)
        likelihoods = {m: math.exp(-eta * loss) for m, loss in losses.items()}
        mixed, share, theta = mean(self.active, likelihoods), 0.05 * pace, 0.02 * pace
        for m, (active, memory) in enumerate(zip(self.active, self.memory, strict=True)):
            posterior = active * likelihoods.get(m, mixed) / mixed
            self.active[m] = (1 - share) * posterior + share * memory
            self.memory[m] = (1 - theta) * memory + theta * (0.99 * posterior + 0.01)


class Bank:
    def __init__(self, experts):
        self.quick, self.slow = Record(experts), Record(experts)
        self.records = defaultdict(lambda: Record(experts))
        self.switching = Switching(experts, 1)
        self.switchings = defaultdict(lambda: Switching(experts, 0.2))
        self.over_members, self.squares = MLpol(7), defaultdict(Fading)

    def members(self, row, series):
        learners = [self.quick, self.slow, self.switching]
        learners += [self.records[series], self.switchings[series]]
        plain = [statistics.fmean(row.values()), statistics.median(row.values())]
        return dict(enumerate(plain + [learner.forecast(row) for learner in learners]))

    def forecast(self, members):
        # Regrets are about 1 in size, and those that cancel leave only rounding.
        if all(sum(self.over_members.of(member)) < 1e-12 for member in members):
            return members[0]
        return mean(self.over_members.weights([1] * 7), members)

    def learn(self, row, members, value, slope, series, pace):
        if len(row) == 1:
            return
        typical = statistics.fmean(map(value, row.values()))
        scale = in_own_unit(self.squares["losses", series], typical**2)
        losses = {m: scale * value(x) for m, x in row.items()}
        self.quick.learn(losses, 0.1 * pace)
        self.slow.learn(losses, 0.01 * pace)
        self.records[series].learn(losses, 0.1)
        self.switching.learn(row, slope, series, pace)
        self.switchings[series].learn(row, slope, series, 1)

        losses = gradients(members, self.forecast(members), slope(self.forecast(members))).values()
        scale = in_own_unit(self.squares["members", series], sum(loss**2 for loss in losses))
        self.over_members.past.append([-scale * loss for loss in losses])


class Offset:
    """For outcomes that never repeat, and so show no limit."""

    def __init__(self, robust_weight):
        self.robust_weight, self.evidence, self.coefficients = robust_weight, 0, [0] * 5
        self.products = [[Fading() for _ in range(6)] for _ in range(5)]
        self.errors = defaultdict(lambda: {keep: Fading() for keep in (0.3, 0.85, 0.98)})
        self.sizes, self.last_outcomes = defaultdict(Fading), {}

    def propose(self, forecast, series):
        """The offset, the unit and the features."""
        if not (unit := self.sizes[series].mean()):
            return 0, 0, []
        features = [errors.mean(0, 1) for errors in self.errors[series].values()]
        features += [self.last_outcomes[series] - forecast, unit]
        features = [min(max(feature / unit, -CLIP), CLIP) for feature in features]
        offset = unit * sum(c * x for c, x in zip(self.coefficients, features, strict=True))
        return offset, unit, features

    def learn(self, forecast, proposal, outcome, series, pace):
        (offset, unit, features), error = proposal, outcome - forecast
        if unit:
            weight = self.robust_weight((error - offset) / unit) * math.sqrt(pace)
            for products, first in zip(self.products, features, strict=True):
                for product, second in zip(products, [*features, error / unit], strict=True):
                    product.add(weight * first * second, 1 - 0.004 * pace)
            self.evidence += math.sqrt(pace)
        limit = CLIP * unit if unit and self.sizes[series].count() > 3 else math.inf
        for keep, errors in self.errors[series].items():
            errors.add(min(max(error, -limit), limit), keep)
        self.sizes[series].add(abs(error), 0.9)
        self.last_outcomes[series] = outcome

    def close_time(self):
        if self.evidence >= 4:
            self.coefficients = solve(
                [
                    [product.total() + 25 * (i == j) for j, product in enumerate(products)]
                    for i, products in enumerate(self.products)
                ]
            )


class Guard:
    def __init__(self):
        self.totals, self.gap = [0, 0, 0], 0

    def masses(self, totals):
        rate = 0.5 / self.gap if self.gap else 0
        return [
            prior * math.exp(-rate * (total - min(totals)))
            for prior, total in zip([0.6, 0.2, 0.2], totals, strict=True)
        ]

    def forecast(self, candidates):
        return mean(self.masses(self.totals), candidates)

    def learn(self, losses):
        """`losses` are those of a whole time, less the guard's own."""
        before, after = self.totals, [a + b for a, b in zip(self.totals, losses, strict=True)]
        shrinkage = math.log(sum(self.masses(after)) / sum(self.masses(before)))
        mix_loss = min(after) - min(before) - shrinkage * self.gap / 0.5
        self.totals, self.gap = after, self.gap + max(-mix_loss, 0)


class Auto:
    def __init__(self, experts, name, loss):
        self.value, self.slope = loss

        def robust_weight(residual):
            if name == "square":
                return min(1, CLIP / abs(residual))
            side = 2 * abs(self.slope(0, residual)) if name == "pinball" else 1
            return side / max(abs(residual), 0.5)

        self.bank, self.offset, self.guard = Bank(experts), Offset(robust_weight), Guard()

    def issue(self, row, series):
        """The forecast, and notes for `learn`."""
        members = self.bank.members(row, series)
        bank = self.bank.forecast(members)
        proposal = self.offset.propose(bank, series)
        candidates = {0: members[0], 1: bank, 2: bank + proposal[0]}
        forecast = self.guard.forecast(candidates)
        return forecast, (row, series, members, proposal, candidates, forecast)

    def learn(self, notes, outcomes):
        """Learns all the rows of one time."""
        charges, pace = [], 1 / len(notes)
        for (row, series, members, proposal, candidates, forecast), y in zip(
            notes, outcomes, strict=True
        ):
            value, slope = (lambda x, f=f, y=y: f(x, y) for f in (self.value, self.slope))
            self.bank.learn(row, members, value, slope, series, pace)
            self.offset.learn(candidates[1], proposal, y, series, pace)
            charges.append(gradients(candidates, forecast, slope(forecast)).values())
        self.offset.close_time()
        self.guard.learn([sum(losses) for losses in zip(*charges, strict=True)])
