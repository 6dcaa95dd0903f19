"""Earned shares, and means by the clock and the week, from docs/methods/auto.md."""

import math
from collections import defaultdict

from .fading import Fading

# The length of each cycle and of its slots, in minutes.
CYCLES = [(1440, 5), (10_080, 30)]


class Share:
    def __init__(self, keep, margin, early=0):
        self.keep, self.margin, self.early = keep, margin, early
        self.slopes, self.rises, self.squares = Fading(), Fading(), Fading()
        self.rows, self.value = [], 0

    @classmethod
    def of_a_cycle(cls):
        return cls(0.998, 0.4, 15)

    def charge(self, slope, rise):
        self.rows.append((slope, rise))

    def close_minibatch(self, lag):
        (slope, rise), self.rows = (sum(row[n] for row in self.rows) for n in (0, 1)), []
        if slope or rise:
            self.slopes.add(slope, self.keep)
            self.rises.add(rise, self.keep)
            self.squares.add(lag * (slope + self.value * rise) ** 2, self.keep**2)
            margin = self.margin + self.early / len(self.slopes.values)
            gain = -self.slopes.total() - margin * math.sqrt(self.squares.total())
            self.value = 0 if gain <= 0 else gain / max(self.rises.total(), gain)


class Seasons:
    """Those of one task."""

    def __init__(self):
        self.last, self.all, self.slots = None, [Fading(), Fading()], defaultdict(Fading)

    def slot(self, cycle, minute):
        length, width = CYCLES[cycle]
        return self.slots[cycle, minute % length // width]

    def means(self, minute):
        """For each cycle, those of the slot and of all slots, or None."""
        slots = [self.slot(cycle, minute) for cycle in (0, 1)]
        pairs = zip(slots, self.all, strict=True)
        return [(slot.mean(), whole.mean()) if slot.values else None for slot, whole in pairs]

    def learn(self, minute, values):
        step, self.last = 0 if self.last is None else abs(minute - self.last), minute
        for cycle, (length, width) in enumerate(CYCLES):
            if self.all[cycle].values or 0 < step <= length / 2:
                self.all[cycle].add(values[cycle], 1 - 0.1 * min(step / length, 1))
                self.slot(cycle, minute).add(values[cycle], 1 - 0.1 * min(step / width, 1))
