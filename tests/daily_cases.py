"""Daily runs of the command, whose states are kept as fixtures of formats 1 and 2."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from support import forecast_table

TIMES, SAVED = 30, 20


@dataclass(frozen=True)
class DailyCase:
    options: str
    stamps: list
    # Rows of the first run that lack their outcome, besides those of its last time.
    gaps: tuple = ()

    def table(self, times):
        forecasts, outcomes = forecast_table(3, 2 * TIMES, 3, gaps=0.1)
        outcomes[[*self.gaps, 2 * times - 2, 2 * times - 1]] = np.nan
        keys = {"t": np.repeat(self.stamps[:TIMES], 2), "s": ["north", "07"] * TIMES, "y": outcomes}
        columns = keys | dict(zip("abc", forecasts.T, strict=True))
        return pl.DataFrame(columns, nan_to_null=True).head(2 * times).write_csv()


DAYS = np.datetime_as_string(np.datetime64("2024-01-01") + np.arange(TIMES)).tolist()
WEEKDAYS = np.datetime_as_string(np.busday_offset("2024-01-01", np.arange(TIMES))).tolist()
ZONED = [f"{day}T{hour}:00+02:00" for day in DAYS for hour in ("01", "13")]
KEYS = "--time t --series s"

# Saved fixtures are named after these, so add new cases under new names.
DAILY_CASES = {
    "intervals": DailyCase(f"{KEYS} --rule mlpol --interval 0.8", DAYS),
    "delay": DailyCase(f"{KEYS} --rule fixed-share --delay 2 --interval 0.9", WEEKDAYS),
    "gaps": DailyCase(f"{KEYS} --rule multitask --delay 1", list(range(TIMES)), (5, 12, 13)),
    "every": DailyCase(f"{KEYS} --rule boa --every 1d --loss absolute", ZONED),
    "ties": DailyCase("--time t --ignore s --rule aa", DAYS),
    "auto": DailyCase(f"{KEYS} --delay 1 --interval 0.9", DAYS),
}
