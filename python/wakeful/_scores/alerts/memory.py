"""What the checks know of earlier rows. Its size does not grow with their number."""

import base64
import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from wakeful._inputs.arrays import Floats, Indices
from wakeful._inputs.labels import Registry
from wakeful._time.stamps import Keys

# The columns of `Memory.usual` that come before those of the experts' distances from the centre.
ERROR, SIZE, MOVE, FIRST_EXPERT = range(4)
# How many issues are remembered: of the feeds, and of coverage.
FEED_ISSUES, COVERAGE_ISSUES = 32, 80
RECENT_OUTCOMES = 32
_ROOM = {"issues": FEED_ISSUES, "feeds": FEED_ISSUES, "misses": COVERAGE_ISSUES}


class Memory:
    def __init__(self) -> None:
        self.experts: list[Hashable] = []
        # For each expert, the issues that it was in, and those in which it repeated itself.
        self.tallies: Keys = np.zeros((0, 2), np.int64)
        # The last issues, and for each of them and each expert the figures of `feeds`.
        self.issues: Keys = np.zeros(0, np.int64)
        self.feeds: Floats = np.zeros((0, 0, 5))
        # For each series: running means, how many values each rests on, and the last centre.
        self.usual: Floats = np.zeros((0, FIRST_EXPERT))
        self.counts: Any = np.zeros((0, FIRST_EXPERT), np.uint8)
        self.centres: Floats = np.zeros(0)
        # For each series: its last outcomes, the newest first, and the time of that one.
        self.recent: Any = np.zeros((0, RECENT_OUTCOMES), np.float32)
        self.recent_times: Keys = np.zeros(0, np.int64)
        # Rows that wait for an outcome: series, time, tie and issue; centre, spread and band.
        self.open_keys: Keys = np.zeros((0, 4), np.int64)
        self.open_values: Floats = np.zeros((0, 4))
        # The series and time of the last wild outcomes, which a rule may flag again when it learns.
        self.reported: Keys = np.zeros((0, 2), np.int64)
        # The last issues with outcomes: each one's key, its misses of the band, and its rows.
        self.misses: Keys = np.zeros((0, 3), np.int64)

    @classmethod
    def knowing(cls, experts: Sequence[Hashable]) -> "Memory":
        """For a model that has had these experts, and kept no memory of them."""
        memory = cls()
        memory.seat(experts, 0)
        memory.tallies[:, 0] = 1
        return memory

    def seat(self, experts: Sequence[Hashable], series: int) -> Indices:
        """Makes room for these experts and so many series, and gives each expert's position."""
        known = Registry.of(self.experts)
        slots = np.array([known.setdefault(name, len(known)) for name in experts], np.intp)
        more, longer = len(known) - len(self.experts), max(series - len(self.usual), 0)
        self.experts = list(known)
        self.tallies = np.pad(self.tallies, [(0, more), (0, 0)])
        self.feeds = np.pad(self.feeds, [(0, 0), (0, more), (0, 0)])
        self.usual, self.counts = (
            np.pad(x, [(0, longer), (0, more)]) for x in (self.usual, self.counts)
        )
        self.centres = np.r_[self.centres, np.full(longer, np.nan)]
        self.recent = np.pad(self.recent, [(0, longer), (0, 0)], constant_values=np.nan)
        self.recent_times = np.r_[self.recent_times, np.full(longer, np.iinfo(np.int64).min)]
        return slots

    def encoded(self) -> dict[str, Any]:
        return {
            name: x if name == "experts" else [list(x.shape), _text(x, _ROOM.get(name, 0))]
            for name, x in vars(self).items()
        }

    @classmethod
    def decoded(cls, saved: dict[str, Any]) -> "Memory":
        memory = cls()
        memory.experts = list(saved["experts"])
        for name, empty in vars(cls()).items():
            if name != "experts":
                shape, text = saved[name]
                values = np.frombuffer(base64.b64decode(text), empty.dtype.newbyteorder("<"))
                setattr(memory, name, values[: math.prod(shape)].astype(empty.dtype).reshape(shape))
        experts, series, waiting = len(memory.experts), len(memory.centres), len(memory.open_keys)
        shapes = {
            "tallies": (experts, 2),
            "feeds": (len(memory.issues), experts, 5),
            "usual": (series, FIRST_EXPERT + experts),
            "counts": (series, FIRST_EXPERT + experts),
            "recent": (series, RECENT_OUTCOMES),
            "recent_times": (series,),
            "open_keys": (waiting, 4),
            "open_values": (waiting, 4),
        }
        if any(getattr(memory, name).shape != shape for name, shape in shapes.items()):
            raise ValueError("the parts of its memory for alerts do not fit each other")
        return memory


def _text(values: Any, room: int) -> str:
    """Rows that are not filled yet take their room too, so a state has its size from the start."""
    values = np.r_[values, np.zeros((max(room - len(values), 0), *values.shape[1:]), values.dtype)]
    return base64.b64encode(values.astype(values.dtype.newbyteorder("<")).tobytes()).decode()
