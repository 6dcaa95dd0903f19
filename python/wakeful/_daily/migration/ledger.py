"""An old state's set of (lane, time) pairs. It has each time once, and each lane as runs."""

import base64
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wakeful._inputs.arrays import Flags
from wakeful._time.stamps import Keys


@dataclass(frozen=True)
class Ledger:
    times: Keys = field(default_factory=lambda: np.zeros(0, np.int64))
    # A lane, and the positions of its first and last time; in order.
    runs: Keys = field(default_factory=lambda: np.zeros((0, 3), np.int64))
    # Whether it has dropped its oldest times, which all count as held.
    forgot: bool = False

    @classmethod
    def of(cls, lanes: Keys, keys: Keys) -> "Ledger":
        times, places = np.unique(keys, return_inverse=True)
        return cls(times, np.unique(np.c_[lanes, places, places], axis=0))

    @classmethod
    def decoded(cls, saved: dict[str, Any]) -> "Ledger":
        times, runs = unpacked(saved["times"]), unpacked(saved["runs"]).reshape(3, -1).T
        inside = (runs[:, 1:] >= 0) & (runs[:, 1:] < len(times))
        if not inside.all() or (len(times) > 0) != (len(runs) > 0):
            raise ValueError("its ledger does not fit its times")
        return cls(times, runs, bool(saved["forgot"]))

    def encoded(self) -> dict[str, Any]:
        return vars(self) | {"times": packed(self.times), "runs": packed(self.runs.T.reshape(-1))}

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


def packed(values: Keys) -> str:
    """Runs of equal steps, compressed."""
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
