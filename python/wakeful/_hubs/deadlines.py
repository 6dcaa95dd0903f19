"""Which version of each outcome a group's rounds may know."""

from datetime import date, timedelta

import polars as pl

from wakeful._hubs.columns import AS_OF, DAY, NUMBER, ROUND, ROW
from wakeful._hubs.config import Config
from wakeful._hubs.groups import Group

# The date of a version that no round can have known.
NEVER = date(9999, 1, 1)


class Deadlines:
    """The group's rounds, and a day after the last one more, which knows all and is only scored."""

    def __init__(self, config: Config, group: Group, earliest: dict[int, date]) -> None:
        """A round knows nothing from its day in `earliest` on."""
        self._rounds = group.tasks[ROUND]
        played = self._rounds.unique().sort()
        days = [config.rounds[n].day for n in played]
        cutoffs = [
            min(config.rounds[n].cutoff, earliest.get(n, NEVER) - timedelta(1)) for n in played
        ]
        self.days = pl.Series(DAY, [*days, days[-1] + timedelta(1)])
        self._cutoffs, self._played = pl.Series([*cutoffs, NEVER]), played

    def _first_to_know(self, reports: pl.DataFrame) -> pl.Series:
        return self._cutoffs.cum_max().search_sorted(reports[AS_OF], "left")

    def first_to_learn(self, reports: pl.DataFrame) -> pl.Series:
        """For each report a position among the days, which is after that of its own task."""
        after = self._played.search_sorted(self._rounds.gather(reports[ROW]), "right")
        return pl.select(pl.max_horizontal(self._first_to_know(reports), after)).to_series()

    def versions(self, reports: pl.DataFrame, blind: pl.Series) -> pl.DataFrame:
        """ROW, NUMBER and the DAY from which a round has it. The `blind` rounds have none."""
        reports = reports.sort(AS_OF)
        parts = [reports.select(ROW, NUMBER, self.days.gather(self._first_to_know(reports)))]
        # A round that may know less than an earlier one withdraws the rest. The next restores it.
        behind = blind | (self._cutoffs < self._cutoffs.cum_max())
        for n in (behind | behind.shift(fill_value=False)).arg_true():
            if n and blind[n] and blind[n - 1]:
                parts[0] = parts[0].filter(pl.col(DAY) != self.days[n])
                continue
            known = (pl.col(AS_OF) <= self._cutoffs[n]) & (not blind[n])
            standing = reports.group_by(ROW).agg(pl.col(NUMBER).filter(known).last())
            parts.append(standing.with_columns(pl.lit(self.days[n]).alias(DAY)))
        return pl.concat(parts).unique([ROW, DAY], keep="last")
