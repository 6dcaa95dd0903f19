"""The default rule's screen, written from docs/methods/auto.md. No row may be without a unit."""

import math
from collections import Counter, defaultdict
from statistics import median
from typing import NamedTuple

from .fading import Fading


def clip(value, low, high):
    return min(max(value, low), high)


class Typical:
    def __init__(self, keep=0.95):
        self.keep, self.size, self.seen = keep, 0, 0

    def young(self):
        return self.seen < 3

    def see(self, value, cap):
        """Gives the share of the value that counted."""
        if not value:
            return 1
        if self.young():
            cap *= 4
            self.size = min(self.size, cap * value)
        counted = min(value, cap * self.size) if self.size else value
        self.seen += 1
        self.size += (counted - self.size) / sum(self.keep**age for age in range(self.seen))
        return counted / value

    def standardiser(self, square):
        counted = self.see(square, 1e4)
        return math.sqrt(counted / self.size) if self.size else 0


class Jumps:
    def __init__(self):
        self.credit, self.reach, self.rows = 0, [0, 0], []

    def close_minibatch(self):
        if self.rows:
            self.credit = 0.8 * self.credit + sum(2 * (share - 0.4) for share, _ in self.rows)
            for n, reach in enumerate(self.reach):
                true = [share * lengths[n] for share, lengths in self.rows if share > 0.4]
                self.reach[n] = max([0.995 * reach, *true])
        self.rows = []

    def excused(self, distance, alone):
        earned = 2 ** min(self.credit, math.log2(100))
        leeways = [max(min(earned, reach), 1) for reach in (self.reach[0], self.reach[1] / 3)]
        return max(distance / leeways[0], alone / leeways[1])


class Farthest:
    def __init__(self, least):
        self.least, self.distance, self.rows = least, 0, []

    def usual(self):
        return max(self.distance, self.least / 4)

    def close_minibatch(self, early):
        if found := max(self.rows, default=0):
            known = self.usual()
            found = min(found, 100) if early else 1.25 * known if found > 4 * known else found
            self.distance = max(found, known)
        self.distance, self.rows = 0.98 * self.distance, []


class Context:
    def __init__(self):
        self.jumps, self.turns, self.taught = defaultdict(Jumps), 0, False
        self.farthest = defaultdict(lambda: Farthest(10), outcomes=Farthest(20))

    def unheard_of(self, who, distance):
        return self.turns >= 6 and distance > 4 * self.farthest[who].usual()

    def close_minibatch(self):
        if self.taught:
            for jumps in self.jumps.values():
                jumps.close_minibatch()
            for farthest in self.farthest.values():
                farthest.close_minibatch(self.turns < 6)
            self.turns, self.taught = self.turns + 1, False


class Usual(NamedTuple):
    low: float
    high: float
    error: float
    zero: float

    def size(self):
        return max(self.high, -self.low)

    def gap(self, value):
        return max(value - self.high, self.low - value)

    def astray(self, value):
        shrunk = 3 * value < self.low if self.low > 0 else self.high < min(3 * value, 0)
        unlike = self.size() > 0 and (abs(value) > 3 * self.size() or shrunk)
        return abs(value) < self.zero or (unlike and self.gap(value) > 10 * self.error)


class Survey(NamedTuple):
    features: dict
    centres: list
    units: list
    # The first unit, without the allowance for youth.
    plain: float
    last: float | None
    usual: Usual | None
    zero: float
    # The broken majority, and the crowd's jump and its length if the centre was astray.
    astray: list
    jump: tuple | None
    context: Context

    def distance(self, m):
        marks = zip(self.features[m], self.centres, self.units, strict=True)
        collapsed = abs(self.features[m][0]) < self.zero
        return max(15 * collapsed, *(abs(x - centre) / unit for x, centre, unit in marks))

    def record(self, m):
        return self.context.jumps[m, self.features[m][0] > self.centres[0]]

    def far(self):
        return [m for m in self.features if self.distance(m) > 3]

    def lengths(self, m):
        """Of a far expert's jump, if it is one."""
        own, centre = self.features[m], self.centres[0]
        if any(map(dwarfs, own, self.centres, self.units)):
            return None
        if abs(own[0] - centre) <= 3 * self.units[0] and abs(own[0]) >= self.zero:
            return None
        alike = [n for n, x in self.features.items() if (x[0] > centre) == (own[0] > centre)]
        others = [n for n in alike if n != m and self.record(n).credit > 0]
        others = [min(self.distance(n), self.record(n).reach[0]) for n in others]
        return self.distance(m), self.distance(m) / max([1, *others])

    def alone(self, m):
        return (self.lengths(m) or [self.distance(m)])[-1]


def dwarfs(value, centre, unit):
    return abs(value) > 100 * (abs(centre) + unit)


def share_of(jump, found):
    return clip(found / jump, 0, 1) if jump else 0


class Screen:
    def __init__(self, levels):
        self.levels, self.standing = levels, defaultdict(lambda: 1)
        self.errors, self.last, self.streaks = defaultdict(Typical), {}, defaultdict(int)
        self.contexts, self.ranges = defaultdict(Context), defaultdict(list)
        self.largest, self.zeros, self.far, self.faults = 0, Fading(), Counter(), Counter()

    def usual(self, series, task, last):
        if last is None or self.errors[task].seen < 6:
            return None
        low, high = (end([last, *self.ranges[series]]) for end in (min, max))
        error = self.errors[task].size
        clear = 6 * max(low, -high) > abs(last) > 4 * error and self.zeros.mean() < 0.05
        return Usual(low, high, error, 0.005 * abs(last) * clear)

    def locate(self, features, last):
        centres, spreads = [], []
        for values in map(list, zip(*features, strict=True)):
            small, large = min(values, key=abs), max(values, key=abs)
            if last is not None:
                values += [last] * (len(values) % 2 == 0)
            elif len(values) == 2 and 0 < 1e6 * abs(small) < abs(large):
                values += [small]
            centres.append(median(values))
            spreads.append(median(abs(value - centres[-1]) for value in values))
        return centres, spreads

    def survey(self, row, series, task, context):
        features = {m: self.levels.features(values) for m, values in row.items()}
        last, context = self.last.get(series), self.contexts[context]
        centres, spreads = self.locate(features.values(), last)
        usual, zero, astray, jump = self.usual(series, task, last), 0, [], None
        if usual:
            zero, centre = usual.zero, centres[0]
            astray = [m for m in row if usual.astray(features[m][0])]
            suspect = any(usual.astray(centre + side * spreads[0]) for side in (-1, 0, 1))
            astray *= suspect and 2 * len(astray) >= len(row)
        if astray:
            if usual.astray(centre):
                jump = centre - last, abs(centre - last) / usual.size()
                record = context.jumps["crowd", centre > last]
                astray *= not (record.credit > 1.5 and jump[1] <= 3 * record.reach[0])
            if 0 < len(astray) < len(row):
                centres, spreads = self.locate([features[m] for m in row if m not in astray], last)
            else:
                zero = 0
        span = self.levels.scores[-1] - self.levels.scores[0]
        width = (centres[2] - centres[1]) / span if span else 0
        error = max(self.errors[task].size, width)
        units = [s + error + abs(c - centres[0]) for c, s in zip(centres, spreads, strict=True)]
        plain = units[0]
        if self.errors[task].young() and width <= 0:
            units = [
                max(clip(self.largest or math.inf, unit, 10 * unit), abs(centre) / 2)
                for unit, centre in zip(units, centres, strict=True)
            ]
        return Survey(features, centres, units, plain, last, usual, zero, astray, jump, context)

    def trust(self, survey):
        allowed = {m: survey.distance(m) for m in survey.features}
        for m in survey.far():
            if (lengths := survey.lengths(m)) and survey.record(m).credit > 0:
                allowed[m] = survey.record(m).excused(*lengths)
        allowed = {m: distance / self.standing[m] for m, distance in allowed.items()}
        if (nearest := min(allowed.values())) > 10:
            allowed = {m: distance / nearest for m, distance in allowed.items()}
        return {m: (3 / max(d, 3)) ** 2 * (d <= 10) for m, d in allowed.items()}

    def is_wild(self, value, mark, last, usual, unheard_of):
        opposite = usual is not None and (value < 0 <= usual.low or value > 0 > usual.high)
        if last == 0:
            return abs(value) > (1 if opposite else 10) * self.largest > 0
        huge = dwarfs(value, *mark) and (not usual or abs(value) > 100 * usual.size())
        like = usual and usual.gap(value) <= max(3 * usual.error, usual.high - usual.low)
        return opposite or huge or (unheard_of and not like)

    def wild_forecasts(self, survey, trust):
        def is_wild(m):
            known = survey.last, survey.usual, survey.context.unheard_of(m, survey.alone(m))
            marks = zip(survey.features[m], survey.centres, survey.units, strict=True)
            return (
                m in survey.astray
                or abs(survey.features[m][0]) < survey.zero
                or any(self.is_wild(x, (c, u), *known) for x, c, u in marks if abs(x - c) > 10 * u)
            )

        if len(survey.astray) == len(trust):
            return survey.astray
        return [m for m in survey.far() if not trust[m] and is_wild(m)]

    def verdict(self, survey, trust, outcome, series, task):
        """Whether it is foreseen, collapsed, set aside and wild, and its distance."""
        centre, unit, last = survey.centres[0], survey.units[0], survey.last
        errors = (abs(survey.features[m][0] - outcome) for m in survey.far())
        foreseen = any(error < abs(centre - outcome) / 2 for error in errors)
        counted = [x for m in trust if trust[m] for x in survey.features[m]]
        low, high = (end(counted + [last] * (last is not None)) for end in (min, max))
        gap = 0 if foreseen else max(outcome - high, low - outcome)
        collapsed = not foreseen and abs(outcome) < survey.zero < max(low, -high)
        expected = max(counted) - centre if outcome > high else centre - min(counted)
        distance, set_aside = gap / max(unit, expected / 2), collapsed or gap > 20 * unit
        known = (
            last,
            self.usual(series, task, last),
            survey.context.unheard_of("outcomes", distance),
        )
        wild = collapsed or (set_aside and self.is_wild(outcome, (centre, unit), *known))
        return foreseen, collapsed, set_aside, bool(wild), distance

    def learn(self, survey, trust, outcome, cell, rows):
        """The outcome to learn from, if any, and whether the true one was wild.

        `rows` are those of the turn, and of its series in it.
        """
        (series, task), last, errors = cell, survey.last, self.errors[cell[1]]
        foreseen, collapsed, set_aside, wild, distance = self.verdict(survey, trust, outcome, *cell)
        counted, far = [x for m in trust if trust[m] for x in survey.features[m]], 20 * errors.size
        astray = not (foreseen or errors.young() or last is None or abs(outcome - last) > far)
        astray &= not min(counted) - far <= outcome <= max(counted) + far
        self.streaks[task] = (self.streaks[task] + 1) * (set_aside or astray)
        learned, reach = not 0 < self.streaks[task] <= 100, 10 * (survey.plain or survey.units[0])
        known = counted + [last] * (last is not None)
        pulled_in, error = (
            clip(outcome, min(known) - reach, max(known) + reach),
            abs(outcome - survey.centres[0]),
        )
        if learned or not set_aside:
            self.last[series] = pulled_in
        if collapsed:
            self.widen(series, 0, 0)
        elif (learned or not wild) and not (errors.young() and 0 < abs(outcome) < 2 * error):
            self.widen(series, believed := pulled_in if wild else outcome, 0.001 / rows[1])
            self.largest = max(self.largest, abs(believed))
            self.zeros.add(outcome == 0, 1 - 0.01 / rows[0])
        if learned:
            errors.see(error, 10)
        survey.context.taught = True
        if distance > 5 and last != 0:
            survey.context.farthest["outcomes"].rows.append(distance)
        if not set_aside:
            self.learn_jumps(survey, trust, outcome)
        return pulled_in if learned else None, wild

    def widen(self, series, outcome, step):
        ends = [outcome, *(end * (1 - step) + outcome * step for end in self.ranges[series])]
        self.ranges[series] = [min(ends), max(ends)]

    def learn_jumps(self, survey, trust, outcome):
        if survey.jump:
            jump, length = survey.jump
            row = share_of(jump, outcome - survey.last), [length] * 2
            survey.context.jumps["crowd", jump > 0].rows.append(row)
        for m in survey.far():
            share, centre = 0, survey.centres[0]
            if lengths := survey.lengths(m):
                share = share_of(survey.features[m][0] - centre, outcome - centre)
                survey.record(m).rows.append((share, lengths))
            survey.context.farthest[m].rows.append(survey.alone(m) * (survey.last != 0))
            self.far[m] += 1
            if share < 0.4 and not trust[m]:
                self.faults[m] += 4 if survey.features[m][0] * centre < 0 else 1

    def close_minibatch(self, rows):
        for context in self.contexts.values():
            context.close_minibatch()
        for m, standing in self.standing.items():
            if 2 * self.faults[m] > rows:
                self.standing[m] = max(standing / 2 ** min(self.faults[m], 3), 1 / 8)
            elif 2 * self.far[m] <= rows:
                self.standing[m] = min(standing * 1.25 ** min(rows, 10), 1)
        self.largest, self.far, self.faults = 0.999 * self.largest, Counter(), Counter()
