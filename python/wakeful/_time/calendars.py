"""All the calendars of a model, and the numbers that the core knows their horizons by."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wakeful._inputs.arrays import Flags
from wakeful._inputs.labels import Registry
from wakeful._time.calendar import Calendar, Horizons, ends_of
from wakeful._time.frequencies import Frequencies
from wakeful._time.stamps import Keys, Stamps


@dataclass(frozen=True)
class Calendars:
    each: tuple[Calendar, ...]
    frequencies: Frequencies = field(default_factory=Frequencies)
    # For each horizon, in order of first sight: its calendar, and its number there.
    horizons: tuple[tuple[int, int], ...] = ()

    @property
    def main(self) -> Calendar:
        return self.each[0]

    def numbered(
        self, issued: Stamps, time: Stamps, which: Any, evidence: Flags
    ) -> tuple["Calendars", NDArray[np.uint32], Keys]:
        """Also each row's horizon, and how long before its issue a time must be to have ended.

        `which` is each row's calendar, and `evidence` whether it tells of that calendar's step.
        """
        starts, ends = ends_of(issued, time)
        each = [*self.each, *[Calendar(self.main.kind)] * (int(which.max()) + 1 - len(self.each))]
        own, lags = np.zeros(len(time), np.int64), np.zeros(len(time), np.int64)
        stamped = {"ending": time.ending is not None, "finer": time.periods and not issued.periods}
        for number, calendar in enumerate(each):
            tells = evidence & (which == number)
            order, firsts = np.lexsort([time.instants, ~tells, issued.instants]), calendar.firsts
            for span, stood in calendar.stretches(starts[order], ends[order], tells[order]):
                rows = order[span]
                lags[rows] = np.maximum(lags[rows], stood.unfinished(starts[rows], **stamped))
                rows = rows[which[rows] == number]
                each[number], own[rows] = replace(stood, firsts=firsts).matched(
                    starts[rows], ends[rows]
                )
                firsts = each[number].firsts
        order = np.lexsort([which, time.instants, issued.instants])
        joint, rows, codes = np.unique((own * len(each) + which)[order], True, True)
        known, numbers = Registry.of(self.horizons), np.zeros(len(joint), np.uint32)
        for code in np.argsort(rows).tolist():
            numbers[code] = known.setdefault(divmod(int(joint[code]), len(each))[::-1], len(known))
        horizons = np.zeros(len(time), np.uint32)
        horizons[order] = numbers[codes]
        return replace(self, each=tuple(each), horizons=tuple(known)), horizons, lags  # type: ignore[arg-type]

    def shown(self, issued: Stamps, time: Stamps, which: Any) -> Horizons:
        """Horizons as a summary shows them. `which` is None where there is one calendar."""
        starts, ends = ends_of(issued, time)
        if which is None:
            return self.main.horizons(starts, ends)
        counts, units = np.zeros(len(time), np.int64), set()
        for number in np.unique(which).tolist():
            rows = which == number
            counts[rows], unit = self.each[number].horizons(starts[rows], ends[rows])
            units.add(unit)
        return Horizons(counts, units.pop() if len(units) == 1 else "step")

    def describe(self) -> dict[str, Any]:
        frequencies = self.frequencies
        return {
            "calendar": dict(vars(self.main)),
            "calendars": [dict(vars(calendar)) for calendar in self.each[1:]],
            "frequencies": [
                frequencies.found,
                frequencies.members.tobytes(),
                frequencies.young.tolist(),
            ],
            "horizons": self.horizons,
        }

    @classmethod
    def restored(cls, description: dict[str, Any], series: int) -> "Calendars":
        each = tuple(
            Calendar(**x) for x in [description["calendar"], *description.get("calendars", ())]
        )
        for calendar in each:
            calendar.horizons(*np.zeros((2, 1), np.int64))  # fails on a damaged one
        if "frequencies" not in description:
            horizons = tuple((0, number) for number in range(len(each[0].firsts)))
            return cls(each, Frequencies.sharing(each[0], series), horizons)
        found, members, young = description["frequencies"]
        frequencies = Frequencies(
            found, np.frombuffer(members, np.int8), np.array(young, np.int64).reshape(-1, 2)
        )
        if (
            frequencies.members.max(initial=0) >= len(each)
            or (frequencies.young[:, 0] >= len(members)).any()
        ):
            raise ValueError("its series do not fit its calendars")
        return cls(each, frequencies, description["horizons"])
