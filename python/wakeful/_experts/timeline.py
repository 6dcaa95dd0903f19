"""What a combiner remembers of its issue times."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wakeful._inputs.ordering import unique
from wakeful._saving.model import Description
from wakeful._tables import typos
from wakeful._tables.table import ForecastTable
from wakeful._time.calendar import Calendar, expiry
from wakeful._time.calendars import Calendars
from wakeful._time.stamps import Keys, Stamps, keys_of, kind_of, require_same_kind, times_of

# How many of each series' outcomes `observe` remembers, to catch one that comes too early or twice.
_RECENT = 8


@dataclass
class Timeline:
    calendars: Calendars
    latest_issue: int | None = None
    # Whether the last run said when its outcomes were known.
    stated: bool = False
    observed: dict[int, dict[int, float]] = field(default_factory=dict)

    @property
    def calendar(self) -> Calendar:
        return self.calendars.main

    def key(self, time: Stamps) -> int:
        require_same_kind(kind_of(time), self.calendar.kind, "these times", "the model's")
        return int(keys_of(time.instants)[0])

    def check(self, table: ForecastTable, *, lasting: bool) -> None:
        assert table.issued is not None and table.time is not None
        if not len(table):
            return
        self.key(table.time)
        usual = np.array(
            [time - issued for each in self.calendars.each for issued, time in each.firsts],
            np.int64,
        )
        typos.refuse_stray_horizon(table.issued, table.time, usual)
        typos.refuse_leap(table.issued, self._lately(), "issued", lasting=lasting)

    def _lately(self) -> Keys:
        """The latest issue, and one a step before it."""
        if self.latest_issue is None or self.calendar.kind == "numbers":
            return np.zeros(0, np.int64)
        gaps = [int(self.calendar.least_gap)] * self.calendar.has_gap
        return self.latest_issue - np.array([*gaps, 0], np.int64)

    def late(self, table: ForecastTable, clock: int) -> Any:
        """Whether each row is issued by a model that may know more than it should."""
        assert table.issued is not None and table.time is not None
        if self.latest_issue is None:
            return np.zeros(len(table), bool)
        known = table.time.instants if table.known is None else table.known
        return (keys_of(table.issued.instants) < self.latest_issue) | (keys_of(known) <= clock)

    def advance(self, issued: Stamps) -> int | None:
        """Notes a run's issues, and gives the time before which waiting rows expire."""
        if not len(issued):
            return None
        issues, before, kind = (
            unique(keys_of(issued.instants)),
            self.latest_issue,
            self.calendar.kind,
        )
        self.latest_issue = max(int(issues[-1]), -(2**63) if before is None else before)
        if before is not None and before < issues[0]:
            issues = np.r_[before, issues]
        if len(issues) < 2 or not self.calendar.has_gap:
            return None
        # From the issue before the last, so that one mistyped date drops nothing.
        gap = float(np.median(np.diff(times_of(issues, kind)).astype(np.float64)))
        return expiry(int(issues[-2]), kind, max(gap, self.calendar.least_gap))

    def require_unobserved(self, series: int, time: int, label: Hashable, shown: Any) -> None:
        if time in self.observed.get(series, ()):
            raise ValueError(
                f"the outcome {_of(label, shown)} is known already, so this is no forecast"
            )

    def require_unchanged(
        self, series: int, time: int, outcome: float, label: Hashable, shown: Any
    ) -> None:
        if (before := self.observed.get(series, {}).get(time, outcome)) != outcome:
            raise ValueError(
                f"the outcome {_of(label, shown)} was given as {before}, and now as {outcome}"
            )

    def note(self, series: int, time: int, outcome: float) -> None:
        recent = self.observed.setdefault(series, {})
        recent[time] = outcome
        if len(recent) > _RECENT:
            del recent[next(iter(recent))]

    def describe(self) -> Description:
        return vars(self) | self.calendars.describe()

    @classmethod
    def restored(cls, description: Description, series: int) -> "Timeline":
        fields = (description[name] for name in ("latest_issue", "stated", "observed"))
        return cls(Calendars.restored(description, series), *fields)


def _of(label: Hashable, time: Any) -> str:
    return f"for {time}" + ("" if label is None else f" in series {label!r}")
