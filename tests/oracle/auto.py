"""The default rule for points and quantiles, written from docs/methods/auto.md.

A row maps each awake expert to its forecast: a list with one value for each quantile level, or one.
Its presence maps the same experts to prior times awake.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean, median

from .fading import Fading
from .forecasts import loss_and_slope, solve
from .horizon import Horizon
from .leader import Leader
from .screen import Screen, Typical, clip
from .seasons import Seasons, Share


def mean(masses, values):
    return sum(masses[m] * values[m] for m in masses if masses[m]) / sum(masses.values())


def interquartile_mean(masses, values):
    """The mean of the weighted quantile function between 1/4 and 3/4."""
    total, below, area = sum(masses.values()), 0, 0
    for m in sorted(masses, key=values.get):
        above = below + masses[m] / total
        area += values[m] * max(min(above, 0.75) - max(below, 0.25), 0)
        below = above
    return 2 * area


class Levels:
    def __init__(self, levels):
        scores = [math.log(level / (1 - level)) / 1.8 for level in levels]
        self.scores = [score - clip(0, scores[0], scores[-1]) for score in scores]

    def middle(self, values):
        pairs = list(zip(self.scores, values, strict=True))
        (low, a), (high, b) = max(p for p in pairs if p[0] <= 0), min(p for p in pairs if p[0] >= 0)
        return a if low == high else a + (b - a) * low / (low - high)

    def features(self, values):
        return values if len(values) == 1 else [self.middle(values), min(values), max(values)]


class Record:
    def __init__(self, keep):
        self.keep, self.own, self.peers = keep, defaultdict(float), defaultdict(float)

    def ratio(self, m):
        return (self.peers[m] + 5) / (self.own[m] + 5)

    def forget(self):
        for sums in (self.own, self.peers):
            sums.update({m: self.keep * total for m, total in sums.items()})

    def learn(self, losses, middling, awake, weight):
        for m, loss in losses.items():
            self.own[m] += weight * awake[m] * loss
            self.peers[m] += weight * awake[m] * middling


class Scope:
    """The record and the switching weights of one horizon or one series."""

    def __init__(self, keep):
        self.record, self.turn = Record(keep), None
        self.active, self.memory = defaultdict(lambda: 1), defaultdict(lambda: 1)

    def enter(self, turn):
        if self.turn != turn:
            self.turn = turn
            self.record.forget()
            for m, active in list(self.active.items()):
                self.active[m] = 0.98 * active + 0.02 * self.memory[m]
                self.memory[m] = 0.98 * self.memory[m] + 0.02 * (0.99 * active + 0.01)

    def switch(self, base, exponents):
        likelihoods = {m: math.exp(clip(exponent, -30, 30)) for m, exponent in exponents.items()}
        mixed = mean({m: base[m] * self.active[m] for m in base}, likelihoods)
        for m in filter(base.get, base):
            self.active[m] *= likelihoods[m] / mixed


class Shares:
    PRIOR = tuple(share / 10 for share in (4, 2, 2, 1, 1))

    def __init__(self):
        self.turns, self.variance, self.rows, self.unit = [], Fading(), [], Typical()

    def square(self, losses):
        return sum(prior * loss**2 for prior, loss in zip(self.PRIOR, losses, strict=True))

    def mix(self, forecasts):
        rate = 0.5 / math.sqrt(self.variance.total()) if self.turns else 0
        masses = {
            k: prior * math.exp(-rate * sum(0.99**n * t[k] for n, t in enumerate(self.turns[::-1])))
            for k, prior in enumerate(self.PRIOR)
        }
        return mean(masses, forecasts)

    def charge(self, losses, weight):
        scale = weight * self.unit.standardiser(self.square(losses))
        self.rows.append([scale * loss for loss in losses])

    def close_minibatch(self, lag):
        losses, self.rows = [sum(column) for column in zip(*self.rows, strict=True)], []
        if any(losses):
            self.turns.append(losses)
            self.variance.add(self.square(losses) * lag**2, 0.99)


class Offset:
    """For outcomes that never repeat, and so show no limit."""

    def __init__(self, robust_weight):
        self.robust_weight, self.evidence, self.coefficients = robust_weight, 0, [0] * 5
        self.products = [[Fading() for _ in range(6)] for _ in range(5)]
        self.errors = defaultdict(lambda: {keep: Fading() for keep in (0.3, 0.85, 0.98)})
        self.sizes = defaultdict(lambda: Typical(0.9))
        self.seasons, self.shares = defaultdict(Seasons), [Share.of_a_cycle(), Share.of_a_cycle()]

    def season(self, task, minute, unit):
        """The minute, each cycle's effect, and what is taken of them."""
        means = [None] * 2 if minute is None else self.seasons[task].means(minute)
        effects = [clip(pair[0] - pair[1], -10 * unit, 10 * unit) if pair else 0 for pair in means]
        return minute, effects, sum(s.value * x for s, x in zip(self.shares, effects, strict=True))

    def learn_season(self, error, season, task, unit):
        (minute, effects, taken), seasons = season, self.seasons[task]
        error = clip(error, taken - 100 * unit, taken + 100 * unit)
        errors = [error, error - self.shares[0].value * effects[0]]
        for share, effect, own, whole in zip(
            self.shares, effects, errors, seasons.all, strict=True
        ):
            if abs(effect) > 1e-12 * unit:
                size = max(unit, abs(effect) / 10)
                taken = share.value * effect / size
                found = clip((own - whole.mean()) / size, taken - 10, taken + 10)
                share.charge(-found * effect / size, (effect / size) ** 2)
        seasons.learn(minute, errors)

    def propose(self, forecast, last, task):
        """For a forecast with its season: the rest of the offset, the unit and the features."""
        if not (unit := self.sizes[task].size):
            return 0, 0, []
        features = [errors.mean(0, 1) for errors in self.errors[task].values()]
        features = [clip(x / unit, -3, 3) for x in [*features, last - forecast, unit]]
        offset = unit * sum(c * x for c, x in zip(self.coefficients, features, strict=True))
        return offset, unit, features

    def learn(self, error, proposal, season, task, rows, lag):
        offset, unit, features = proposal
        if unit and season[0] is not None:
            self.learn_season(error, season, task, unit)
        error -= season[2]
        if unit:
            weight = self.robust_weight((error - offset) / unit) / math.sqrt(rows) / lag
            for products, first in zip(self.products, features, strict=True):
                for product, second in zip(products, [*features, error / unit], strict=True):
                    product.add(weight * first * second, 1 - 0.004 / rows)
            self.evidence += 1 / rows / lag
        if (
            error
            and 100 * max(abs(error), abs(self.errors[task][0.3].mean())) < self.sizes[task].size
        ):
            del self.errors[task], self.sizes[task]
            self.seasons.pop(task, None)
        limit = 3 * unit if unit and not self.sizes[task].young() else math.inf
        self.sizes[task].see(abs(error), 10)
        for keep, errors in self.errors[task].items():
            errors.add(clip(error, -limit, limit), keep)
            if abs(errors.mean()) > 100 * self.sizes[task].size:
                self.errors[task][keep] = Fading()

    def close_minibatch(self, lag):
        for share in self.shares:
            share.close_minibatch(lag)
        if round(self.evidence, 6) >= 4:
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
        rate = 0.25 / self.gap if self.gap else 0
        return {
            k: prior * math.exp(-rate * (totals[k] - min(totals)))
            for k, prior in enumerate([0.1, 0.45, 0.45])
        }

    def mix(self, values):
        return mean(self.masses(self.totals), values)

    def learn(self, losses, lag):
        before, after = self.totals, [a + b for a, b in zip(self.totals, losses, strict=True)]
        shrinkage = math.log(sum(self.masses(after).values()) / sum(self.masses(before).values()))
        mix_loss = min(after) - min(before) - shrinkage * self.gap / 0.25
        self.totals, self.gap = after, self.gap + max(self.mix(losses) - mix_loss, 0) * lag**2


@dataclass
class Issue:
    row: dict
    awake: dict
    presence: dict
    series: int
    horizon: int
    context: object
    turn: int
    survey: tuple
    wild: list
    # These have an entry for each level.
    members: list
    bank: list
    # The challenge times the guard's weight on the bank, and the share of it that was taken.
    challenges: list
    share: float
    candidates: list
    forecast: list
    # For a point; and for quantiles.
    proposal: tuple | None
    season: tuple | None
    calibrated: tuple | None


class Auto:
    def __init__(self, name, levels):
        self.name, self.losses = name, [loss_and_slope(name, level) for level in levels]
        self.power, self.levels, self.turns = 2 if name == "square" else 1, Levels(levels), 0

        def robust_weight(residual):
            if name == "square":
                return min(1, 3 / abs(residual))
            side = 2 * abs(self.losses[0][1](0, residual)) if name == "pinball" else 1
            return side / max(abs(residual), 0.5)

        self.screen, self.offset = Screen(self.levels), Offset(robust_weight)
        self.quick, self.typical = Record(0.9), defaultdict(Typical)
        self.horizons = defaultdict(lambda: Scope(0.99))
        self.series = defaultdict(lambda: Scope(0.95))
        self.gradients, self.shares, self.guard = [Typical(), Typical()], Shares(), Guard()
        self.leader, self.calibrations = Leader(), defaultdict(lambda: Horizon(0.5, levels))
        self.share = Share(0.99, 1 if levels[1:] else 0.25)
        # The part of the bound that is not the guard's, if nothing is delayed.
        self.conceded = 0

    def issue(self, row, awake, prior, series, horizon, context=None, minute=None):
        task, scopes = (series, horizon), [self.horizons[horizon], self.series[series]]
        survey = self.screen.survey(row, series, task, context)
        trust, presence = self.screen.trust(survey), {m: prior[m] * awake[m] for m in row}
        records = [self.quick, *(scope.record for scope in scopes)]
        skill = {m: math.prod(r.ratio(m) for r in records) ** (1 / self.power) for m in row}

        base = {m: presence[m] * trust[m] for m in row}

        def weights(scores, power=1):
            masses = {m: base[m] * scores[m] ** power for m in row}
            held = {m: min(masses[m] / sum(masses.values()), trust[m]) for m in row}
            rest = (1 - sum(held.values())) / sum(base.values())
            return {m: held[m] + rest * base[m] for m in row}

        counted = {m: presence[m] for m in row if trust[m]}
        robust = interquartile_mean if len(counted) >= 3 else mean
        columns = [{m: row[m][level] for m in row} for level in range(len(self.losses))]
        weightings = [weights(skill, power) for power in (1, 2, 8 * self.power)]
        weightings += [weights(scope.active) for scope in scopes]
        members = [
            [robust(masses, values) for masses in weightings[:2]]
            + [mean(masses, values) for masses in weightings[2:]]
            for values in columns
        ]
        bank, share = [self.shares.mix(forecasts) for forecasts in members], self.share.value
        bold, proposal, season, calibrated = self.guard.mix([0, 1, 1]), None, None, None
        if len(bank) == 1:
            challenges = [self.leader.challenge(self.changes(row, awake, trust, bank[0]))]
            season = self.offset.season(task, minute, survey.plain)
            forecast = bank[0] + share * challenges[0] + season[2]
            proposal = self.offset.propose(forecast, survey.last, task)
            corrected = [bank[0] + season[2] + proposal[0]]
        else:
            corrected = self.widened(bank, row, weights(skill)) if len(counted) >= 3 else bank
            experts = [(self.levels.middle(row[m]), base[m]) for m in row]
            middle = self.levels.middle(bank)
            calibrated = self.calibrations[horizon].issue(series, middle, experts, context, minute)
            challenges = [
                own - self.guard.mix([0, plain, wide]) / bold
                for own, plain, wide in zip(calibrated.quantiles, bank, corrected, strict=True)
            ]
        averages = sorted(mean(counted, values) for values in columns)
        candidates = [
            (average, plain + share * challenge, other + share * challenge)
            for average, plain, other, challenge in zip(
                averages, bank, corrected, challenges, strict=True
            )
        ]
        forecast = [self.guard.mix(forecasts) for forecasts in candidates]
        known = row, awake, presence, series, horizon, context, self.turns, survey
        made = members, bank, [bold * x for x in challenges], share, candidates, forecast
        wild = self.screen.wild_forecasts(survey, trust)
        return Issue(*known, wild, *made, proposal, season, calibrated)

    def changes(self, row, awake, trust, bank):
        return {m: trust[m] * awake[m] * (row[m][0] - bank) for m in row if trust[m]}

    def widened(self, bank, row, weights):
        middles = {m: self.levels.middle(row[m]) for m in row if weights[m]}
        centre, middle = mean(weights, middles), self.levels.middle(bank)
        variance = mean(weights, {m: (x - centre) ** 2 for m, x in middles.items()})
        return [
            x
            + math.copysign(math.hypot(x - middle, z * (2 * variance) ** 0.5) - abs(x - middle), z)
            for x, z in zip(bank, self.levels.scores, strict=True)
        ]

    def loss(self, forecast, outcome):
        return sum(value(x, outcome) for (value, _), x in zip(self.losses, forecast, strict=True))

    def linearised(self, forecast, less, at, outcome):
        """The loss of `forecast` less that of another, along the tangent at a third."""
        slopes = [slope(x, outcome) for (_, slope), x in zip(self.losses, at, strict=True)]
        total = sum(slope * (x - y) for slope, x, y in zip(slopes, forecast, less, strict=True))
        # Rounding is no evidence.
        return total if abs(total) > 1e-13 * max(map(abs, at)) * sum(map(abs, slopes)) else 0

    def learn_weights(self, issue, trust, outcome, rows, lag):
        """Gives whether the task had a past, the damping, and the scale to typical units."""
        base = {m: issue.presence[m] * trust[m] for m in trust}
        losses = {m: self.loss(values, outcome) for m, values in issue.row.items()}
        middling = clip(median(losses.values()), mean(base, losses) / 8, 2 * mean(base, losses))
        typical = self.typical[issue.series, issue.horizon]
        known, damping = typical.size > 0, typical.see(middling, 10**self.power)
        scale = damping / typical.size
        if len(losses) > 1:
            worst = 3**self.power * (scale * middling + 1)
            losses = {m: min(scale * loss, worst) for m, loss in losses.items() if base[m] > 0}
            scopes = [self.horizons[issue.horizon], self.series[issue.series]]
            for scope in scopes:
                scope.enter(self.turns)
            records = [self.quick, *(scope.record for scope in scopes)]
            for record, weight in zip(records, [rows**-0.25, rows**-0.25, 1], strict=True):
                record.learn(losses, scale * middling, issue.awake, weight / math.sqrt(lag))
            counts = {m: issue.awake[m] * trust[m] for m in trust}
            alike = self.at_horizon[issue.horizon], self.in_series[issue.series]
            rates = [0.2 * min(1, 24 / (count * lag)) for count in alike]
            for scope, member, unit, rate in zip(
                scopes, (3, 4), self.gradients, rates, strict=True
            ):
                own = [forecasts[member] for forecasts in issue.members]
                gradients = {
                    m: counts[m] * scale * self.linearised(values, own, own, outcome)
                    for m, values in issue.row.items()
                }
                square = sum(g * g for g in gradients.values()) / sum(counts.values())
                step = rate * unit.standardiser(square)
                scope.switch(base, {m: -step * g for m, g in gradients.items()})
        return known, damping, scale

    def learn_row(self, issue, trust, outcome, rows, lag):
        """Gives the guard's charges."""
        moves = issue.proposal and self.name != "percentage"
        offset = self.guard.mix([0, 0, issue.season[2] + issue.proposal[0]]) if moves else 0
        known, damping, scale = self.learn_weights(issue, trust, outcome - offset, rows, lag)
        candidates, issued = list(zip(*issue.candidates, strict=True)), issue.forecast
        bank, members = issue.bank, zip(*issue.members, strict=True)
        if len(trust) > 1:
            losses = [scale * self.linearised(own, bank, issued, outcome) for own in members]
            self.shares.charge(losses, rows**-0.5)
        if issue.proposal:
            task = issue.series, issue.horizon
            self.offset.learn(
                outcome - candidates[1][0], issue.proposal, issue.season, task, rows, lag
            )
        self.learn_challenger(issue, trust, outcome, offset, (known, damping))
        return [
            known * damping * self.linearised(own, issued, issued, outcome) for own in candidates
        ]

    def learn_challenger(self, issue, trust, outcome, offset, weights):
        (known, damping), levels = (
            weights,
            [*zip(self.losses, issue.forecast, issue.challenges, strict=True)],
        )
        without, whole = (
            damping
            * sum(
                c * slope(x + (taken - issue.share) * c, outcome)
                for (_, slope), x, c in levels
                if abs(c) > 1e-12 * abs(x)
            )
            for taken in (0, 1)
        )
        self.share.charge(without, whole - without)
        if issue.calibrated:
            calibration, batch = self.calibrations[issue.horizon], (issue.horizon, issue.context)
            paces = 1 / self.at_horizon[issue.horizon], 1 / self.batches[batch]
            calibration.learn_row(issue.calibrated, outcome, *paces)
            if self.last_of[batch] is issue:
                calibration.close(issue.context)
        elif self.name == "square":
            changes = self.changes(issue.row, issue.awake, trust, issue.bank[0])
            self.leader.learn(changes, issue.bank[0] + offset - outcome, known * damping)

    def is_wild(self, issue, outcome):
        """For an outcome that is not to be learned yet."""
        cell, trust = (issue.series, (issue.series, issue.horizon)), self.screen.trust(issue.survey)
        return self.screen.verdict(issue.survey, trust, outcome, *cell)[3]

    def regret(self, issue, outcome):
        columns = zip(*issue.row.values(), strict=True)
        average = [mean(issue.presence, dict(zip(issue.row, x, strict=True))) for x in columns]
        return self.loss(issue.forecast, outcome) - self.loss(sorted(average), outcome)

    def learn(self, issues, outcomes):
        """Learns one turn, and gives the number of wild outcomes."""
        self.turns += 1
        self.at_horizon = Counter(issue.horizon for issue in issues)
        self.in_series = Counter(issue.series for issue in issues)
        self.batches = Counter((issue.horizon, issue.context) for issue in issues)
        self.last_of = {(issue.horizon, issue.context): issue for issue in issues}
        self.quick.forget()
        lags, charges, wilds = [min(self.turns - issue.turn, 8) for issue in issues], [], 0
        for issue, true_outcome, lag in zip(issues, outcomes, lags, strict=True):
            trust, task = self.screen.trust(issue.survey), (issue.series, issue.horizon)
            rows = len(issues), self.in_series[issue.series]
            outcome, wild = self.screen.learn(
                issue.survey, trust, true_outcome, (issue.series, task), rows
            )
            wilds += wild
            if outcome is None:
                charges.append([0, 0, 0])
            else:
                charges.append(self.learn_row(issue, trust, outcome, len(issues), lag))
            self.conceded += max(self.regret(issue, true_outcome) + charges[-1][0], 0)
        self.shares.close_minibatch(fmean(lags))
        self.screen.close_minibatch(len(issues))
        self.offset.close_minibatch(fmean(lags))
        self.share.close_minibatch(fmean(lags))
        self.leader.close_minibatch()
        self.guard.learn([sum(losses) for losses in zip(*charges, strict=True)], fmean(lags))
        return wilds

    def regret_bound(self):
        return (1 + 4 * math.log(10)) * self.guard.gap + self.conceded
