"""What the checks know of earlier rows. Its size does not grow with their number."""

import base64
import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from wakeful._inputs.arrays import Floats, Indices
from wakeful._inputs.labels import Registry
from wakeful._scores.alerts.screen import Rows, Screen
from wakeful._time.stamps import Keys

# How many figures `feeds` keeps of an expert in an issue.
FIGURES = 6
# How many issues are remembered: of the feeds, and of coverage.
FEED_ISSUES, COVERAGE_ISSUES = 32, 80
_ARRAYS = ("tallies", "issues", "feeds", "open_keys", "open_values", "reported", "misses")
_ROOM = {"issues": FEED_ISSUES, "feeds": FEED_ISSUES, "misses": COVERAGE_ISSUES}


class Memory:
    def __init__(self) -> None:
        self.experts: list[Hashable] = []
        # For each expert, the issues that it was in, and those in which it repeated itself.
        self.tallies: Keys = np.zeros((0, 2), np.int64)
        # The last issues, and for each of them and each expert the figures of `feeds`.
        self.issues: Keys = np.zeros(0, np.int64)
        self.feeds: Floats = np.zeros((0, 0, FIGURES))
        # Only for a rule that has no screen of its own.
        self.screen = Screen()
        # Rows that wait for an outcome: series, time, tie and issue; and the band's ends.
        self.open_keys: Keys = np.zeros((0, 4), np.int64)
        self.open_values: Floats = np.zeros((0, 2))
        # The series and time of the last wild outcomes, which a rule may flag again when it learns.
        self.reported: Keys = np.zeros((0, 2), np.int64)
        # The last issues with outcomes: each one's key, its misses of the band, and its rows.
        self.misses: Keys = np.zeros((0, 3), np.int64)

    @classmethod
    def knowing(cls, experts: Sequence[Hashable]) -> "Memory":
        """For a model that has had these experts, and kept no memory of them."""
        memory = cls()
        memory.add_experts(experts)
        memory.tallies[:, 0] = 1
        return memory

    def add_experts(self, experts: Sequence[Hashable]) -> Indices:
        """Makes room for these experts, and gives each expert's position."""
        known = Registry.of(self.experts)
        slots = np.array([known.setdefault(name, len(known)) for name in experts], np.intp)
        more = len(known) - len(self.experts)
        self.experts = list(known)
        self.tallies = np.pad(self.tallies, [(0, more), (0, 0)])
        self.feeds = np.pad(self.feeds, [(0, 0), (0, more), (0, 0)])
        return slots

    def encoded(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        return {
            "experts": self.experts,
            "screen": base64.b64encode(self.screen.to_bytes()).decode(),
            **{name: [list(x.shape), _text(x, _ROOM.get(name, 0))] for name, x in arrays.items()},
        }

    @classmethod
    def decoded(cls, saved: dict[str, Any]) -> "Memory":
        memory = cls()
        memory.experts = list(saved["experts"])
        for name in _ARRAYS:
            setattr(memory, name, _array(saved[name], getattr(memory, name).dtype))
        if "screen" in saved:
            memory.screen = Screen(base64.b64decode(saved["screen"]))
        else:
            memory.open_values = memory.open_values[:, 2:]
            memory.feeds = np.pad(memory.feeds, [(0, 0), (0, 0), (0, 1)])
            memory.screen = _screen_from_outcomes(saved)
        experts, waiting = len(memory.experts), len(memory.open_keys)
        shapes = {
            "tallies": (experts, 2),
            "feeds": (len(memory.issues), experts, FIGURES),
            "open_keys": (waiting, 4),
            "open_values": (waiting, 2),
        }
        if any(getattr(memory, name).shape != shape for name, shape in shapes.items()):
            raise ValueError("the parts of its memory for alerts do not fit each other")
        return memory


def _screen_from_outcomes(saved: dict[str, Any]) -> Screen:
    """Earlier releases kept each series' last outcomes, the newest first, and its usual error."""
    outcomes = _array(saved["recent"], np.dtype(np.float32)).T[::-1].astype(float)
    errors = _array(saved["usual"], np.dtype(np.float64))[:, 0]
    (issues, series), screen = np.nonzero(np.isfinite(outcomes)), Screen()
    if len(issues):
        known = outcomes[issues, series]
        forecasts = known + np.nan_to_num(errors[series], posinf=0) * (-1) ** issues
        screen.run(Rows(forecasts[:, None], known, series, issues.astype(np.int64)))
    # The rows that wait, each with the experts' median.
    keys, values = (
        _array(saved["open_keys"], np.dtype(np.int64)),
        _array(saved["open_values"], np.dtype(np.float64)),
    )
    if len(keys):
        series, times, _, issues = keys.T.copy()
        screen.run(Rows(values[:, :1], np.full(len(keys), np.nan), series, issues, times))
    return screen


def _array(saved: Any, dtype: np.dtype[Any]) -> Any:
    shape, text = saved
    values = np.frombuffer(base64.b64decode(text), dtype.newbyteorder("<"))
    return values[: math.prod(shape)].astype(dtype).reshape(shape)


def _text(values: Any, room: int) -> str:
    """Rows that are not filled yet take their room too, so a state has its size from the start."""
    values = np.r_[values, np.zeros((max(room - len(values), 0), *values.shape[1:]), values.dtype)]
    return base64.b64encode(values.astype(values.dtype.newbyteorder("<")).tobytes()).decode()
