"""A set of (lane, time) pairs whose size does not grow with the days, on any calendar.

The times of all lanes are kept once, and each lane as runs of them. It stays bounded by counting
as held whatever lies in a lane's oldest gaps, or before the oldest time that it keeps.
"""

import base64
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wakeful._inputs.arrays import Flags
from wakeful._time.stamps import Keys

MOST_TIMES, MOST_RUNS = 100_000, 16


@dataclass(frozen=True)
class Ledger:
    times: Keys = field(default_factory=lambda: np.zeros(0, np.int64))
    # A lane, and the positions of its first and last time; in order.
    runs: Keys = field(default_factory=lambda: np.zeros((0, 3), np.int64))
    forgot: bool = False
    most_runs: int = MOST_RUNS

    def has(self, lanes: Any, keys: Keys) -> Flags:
        if not len(self.times):
            return np.zeros(len(keys), bool)
        places = np.minimum(np.searchsorted(self.times, keys), len(self.times) - 1)
        known, codes = np.unique(self.runs[:, 0], return_inverse=True)
        starts = codes * len(self.times) + self.runs[:, 1]
        wanted = np.searchsorted(known, lanes) * len(self.times) + places
        run = np.searchsorted(starts, wanted, "right") - 1
        lane, _, last = self.runs[run].T
        held = (run >= 0) & (lane == lanes) & (places <= last) & (self.times[places] == keys)
        return np.asarray(held | (self.forgot & (keys < self.times[0])))

    def added(self, lanes: Any, keys: Keys) -> "Ledger":
        if not len(keys):
            return self
        times = np.union1d(self.times, keys)
        moved, places = np.searchsorted(times, self.times), np.searchsorted(times, keys)
        lane, first, last = self.runs.T
        # A new time between two old ones splits the runs that span it.
        for split in np.flatnonzero(np.diff(moved) > 1)[-self.most_runs :].tolist():
            cut = (first <= split) & (split < last)
            lane, first = np.r_[lane, lane[cut]], np.r_[first, np.full(cut.sum(), split + 1)]
            last = np.r_[np.where(cut, split, last), last[cut]]
        lane = np.r_[lane, np.broadcast_to(lanes, len(keys))]
        first, last = np.r_[moved[first], places], np.r_[moved[last], places]

        order = np.lexsort([first, lane])
        lane, first, last = lane[order], first[order], last[order]
        new_lane = np.r_[True, lane[1:] != lane[:-1]]
        shift = np.cumsum(new_lane) * (len(times) + 1)
        reach = np.maximum.accumulate(last + shift) - shift
        starts = np.flatnonzero(new_lane | (first > np.r_[0, reach[:-1]] + 1))
        later = np.searchsorted(lane[starts], lane[starts], "right") - np.arange(len(starts))
        starts = starts[new_lane[starts] | (later < self.most_runs)]
        runs = np.c_[lane[starts], first[starts], reach[np.r_[starts[1:], len(lane)] - 1]]

        dropped = max(len(times) - MOST_TIMES, 0)
        runs = runs[runs[:, 2] >= dropped]
        runs[:, 1:] = np.maximum(runs[:, 1:] - dropped, 0)
        return Ledger(times[dropped:], runs, self.forgot or dropped > 0, self.most_runs)

    def encoded(self) -> dict[str, Any]:
        return vars(self) | {"times": packed(self.times), "runs": packed(self.runs.T.reshape(-1))}

    @classmethod
    def decoded(cls, saved: dict[str, Any]) -> "Ledger":
        times, runs = unpacked(saved["times"]), unpacked(saved["runs"]).reshape(3, -1).T
        if not ((runs[:, 1:] >= 0) & (runs[:, 1:] < len(times))).all() or (len(times) > 0) != (
            len(runs) > 0
        ):
            raise ValueError("its ledger does not fit its times")
        return cls(times, runs, bool(saved["forgot"]), int(saved["most_runs"]))


def packed(values: Keys) -> str:
    """Runs of equal steps, compressed, which makes a calendar that repeats all but free."""
    steps = np.diff(values, prepend=0)
    starts = np.flatnonzero(np.r_[True, steps[1:] != steps[:-1]][: len(steps)])
    pairs = np.r_[steps[starts], np.diff(starts, append=len(steps))]
    return base64.b64encode(zlib.compress(pairs.astype("<i8").tobytes())).decode()


def unpacked(text: str) -> Keys:
    try:
        steps, counts = np.frombuffer(zlib.decompress(base64.b64decode(text)), "<i8").reshape(2, -1)
    except zlib.error as error:
        raise ValueError(str(error)) from None
    if not 0 <= counts.min(initial=0) <= counts.sum(dtype=float) <= 2**29:
        raise ValueError("its ledger is too long")
    return np.repeat(steps, counts).cumsum()
