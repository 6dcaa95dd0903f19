"""Combining point forecasts by a weighted mean, as R's opera defines it."""

import math
from collections import defaultdict
from fractions import Fraction


def loss_and_slope(name, level=0.5):
    def sign(x):
        return (x > 0) - (x < 0)

    return {
        "square": (lambda x, y: (x - y) ** 2, lambda x, y: 2 * (x - y)),
        "absolute": (lambda x, y: abs(x - y), lambda x, y: sign(x - y)),
        "percentage": (lambda x, y: abs((x - y) / y), lambda x, y: sign(x - y) / abs(y)),
        "pinball": (lambda x, y: ((y < x) - level) * (x - y), lambda x, y: (y < x) - level),
    }[name]


def solve(rows):
    """Solves positive definite equations, each row ending with its right-hand side."""
    for i in range(len(rows)):
        rows[i] = [value / rows[i][i] for value in rows[i]]
        for other in set(range(len(rows))) - {i}:
            rows[other] = [
                a - rows[other][i] * b for a, b in zip(rows[other], rows[i], strict=True)
            ]
    return [float(row[-1]) for row in rows]


class Rule:
    """Keeps the regrets of every past round, and works its scores out from them afresh."""

    def __init__(self, experts):
        self.experts, self.past = experts, []

    def scores(self, awake):
        raise NotImplementedError

    def weights(self, awake):
        masses = [a * score for a, score in zip(awake, self.scores(awake), strict=True)]
        return [mass / sum(masses) for mass in masses]

    def learn(self, regrets, forecasts, outcome, slope):
        self.past.append(regrets)

    def of(self, expert):
        return [regrets[expert] for regrets in self.past]


class FixedShare(Rule):
    def __init__(self, experts, eta, share):
        super().__init__(experts)
        self.eta, self.share = eta, share

    def scores(self, awake):
        masses = [1 / self.experts] * self.experts
        for regrets in self.past:
            masses = [w * math.exp(self.eta * r) for w, r in zip(masses, regrets, strict=True)]
            masses = [
                self.share / self.experts + (1 - self.share) * w / sum(masses) for w in masses
            ]
        return masses


class MLpol(Rule):
    def scores(self, awake):
        largest = max((r * r for regrets in self.past for r in regrets), default=0)
        gains = [max(sum(self.of(m)), 0) for m in range(self.experts)]
        if not any(a and gain for a, gain in zip(awake, gains, strict=True)):
            return [1] * self.experts
        return [gain / (sum(r * r for r in self.of(m)) + largest) for m, gain in enumerate(gains)]


class BOA(Rule):
    def scores(self, awake):
        tried = {}
        for m in range(self.experts):
            variance = total = 0
            for r in self.of(m):
                variance += 2.2 * r * r
                total += r - r * r / math.sqrt(variance) if variance else 0
            if variance:
                tried[m] = math.exp(total / math.sqrt(variance)) / math.sqrt(variance)
        return [
            len(tried) * tried[m] / sum(tried.values()) if m in tried else 1
            for m in range(self.experts)
        ]


class MLewa(Rule):
    def scores(self, awake):
        def score(regrets):
            squares = sum(r * r for r in regrets)
            rate = math.sqrt(math.log(self.experts) / squares) if squares else 0
            return math.exp(rate * sum(regrets))

        return [score(self.of(m)) for m in range(self.experts)]


class MLprod(Rule):
    def scores(self, awake):
        tried, complexity = {}, math.log(max(self.experts, 2))
        for m in range(self.experts):
            mass, rate, seen = 1, math.inf, []
            for r in filter(None, self.of(m)):
                seen.append(abs(r))
                new = min(1 / (2 * max(seen)), math.sqrt(complexity) / math.hypot(*seen))
                mass, rate = mass ** (new / rate) * (1 + new * r), new
            if seen:
                tried[m] = rate * mass
        return [
            len(tried) * tried[m] / sum(tried.values()) if m in tried else 1
            for m in range(self.experts)
        ]


class OGD(Rule):
    def learn(self, regrets, forecasts, outcome, slope):
        self.past.append([slope * x for x in forecasts])

    def scores(self, awake):
        point, largest = [1 / self.experts] * self.experts, 0
        for t, gradient in enumerate(self.past, 1):
            if largest := max(largest, math.hypot(*gradient)):
                point = [
                    w - g / (largest * math.sqrt(t)) for w, g in zip(point, gradient, strict=True)
                ]
                low, high = min(point) - 1, max(point)
                for _ in range(60):
                    middle = (low + high) / 2
                    too_much = sum(max(w - middle, 0) for w in point) > 1
                    low, high = (middle, high) if too_much else (low, middle)
                point = [max(w - low, 0) for w in point]
        return point


class Ridge(Rule):
    def __init__(self, experts, penalty, forgetting):
        super().__init__(experts)
        self.penalty, self.forgetting = Fraction(penalty), Fraction(forgetting)

    def learn(self, regrets, forecasts, outcome, slope):
        self.past.append([Fraction(x) for x in [*forecasts, outcome]])

    def weights(self, awake):
        size = self.experts
        rows = [
            [self.penalty * (i == j) for j in range(size)] + [self.penalty / size]
            for i in range(size)
        ]
        for age, example in enumerate(reversed(self.past)):
            for i in range(size):
                for j in range(size + 1):
                    rows[i][j] += self.forgetting**age * example[i] * example[j]
        return solve(rows)


def combine(new_rule, loss, gradient, forecasts, outcomes, time, series, awake, delay=0):
    """The predictions, in input order. Each series has its own rule."""
    rules, predictions = defaultdict(new_rule), [math.nan] * len(outcomes)
    value, slope = loss

    def played(row):
        degrees = [
            0 if math.isnan(x) else a for x, a in zip(forecasts[row], awake[row], strict=True)
        ]
        values = [x if a else 0 for x, a in zip(forecasts[row], degrees, strict=True)]
        if not any(degrees):
            return degrees, values, math.nan
        present = {x for x, a in zip(values, degrees, strict=True) if a}
        rule = rules[series[row]]
        if len(present) == 1 and not isinstance(rule, Ridge):
            return degrees, values, present.pop()
        return (
            degrees,
            values,
            sum(w * x for w, x in zip(rule.weights(degrees), values, strict=True)),
        )

    moments = sorted(set(time))
    for number, moment in enumerate(moments):
        for row in (row for row, t in enumerate(time) if t == moment):
            predictions[row] = played(row)[2]
        due = [
            row for row, t in enumerate(time) if number >= delay and t == moments[number - delay]
        ]
        for row in due:
            (degrees, values, f), y = played(row), outcomes[row]
            if math.isnan(y) or (math.isnan(f) and not isinstance(rules[series[row]], FixedShare)):
                continue
            regrets = [
                a * (slope(f, y) * (f - x) if gradient else value(f, y) - value(x, y)) if a else 0
                for a, x in zip(degrees, values, strict=True)
            ]
            rules[series[row]].learn(regrets, values, y, slope(f, y))
    return predictions


def probability_loss(name, forecast, outcome, grid=None):
    if name == "log":
        return -math.log(forecast[int(outcome)]) if forecast[int(outcome)] else math.inf
    if name == "brier":
        return sum((p - (c == outcome)) ** 2 for c, p in enumerate(forecast))
    total = 0
    for value, start, end in zip(forecast, grid, grid[1:], strict=False):
        cut = min(max(outcome, start), end)
        total += value**2 * (cut - start) + (1 - value) ** 2 * (end - cut)
    return total
