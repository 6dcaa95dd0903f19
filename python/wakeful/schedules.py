"""Switching rates that change with the round t, for `alpha` or `share` of a rule.

Each gives the rate into round t, for t >= 2. As `alpha` it is capped at (M - 1) / M.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wakeful import _checks
from wakeful._inputs.arrays import as_vector
from wakeful._saving.codec import savable
from wakeful._settings import Schedule as _Schedule

__all__ = ["FollowLeadingHistory", "InverseTime", "InverseTimeLog", "Power", "WakeUpPrior"]


@savable
@dataclass(frozen=True)
class InverseTime(_Schedule):
    """1 / t. Regret on any interval ending at t is at most ln M + ln t (Corollary 19)."""

    def _spec(self) -> Any:
        return "InverseTime"


@savable
@dataclass(frozen=True)
class InverseTimeLog(_Schedule):
    """1 / (t ln t). Regret grows only as ln ln t with an interval's end (3.10)."""

    def _spec(self) -> Any:
        return "InverseTimeLog"


@savable
@dataclass(frozen=True)
class Power(_Schedule):
    """t ** (-1 - epsilon). Regret does not grow with an interval's end (3.11)."""

    epsilon: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "epsilon", _checks.positive("epsilon", self.epsilon))

    def _spec(self) -> Any:
        return {"Power": self.epsilon}


@savable
@dataclass(frozen=True)
class FollowLeadingHistory(_Schedule):
    """The share 1 / t, with which Fixed Share is Follow the Leading History (Lemma 16)."""

    _is_share = True

    def _spec(self) -> Any:
        return "InverseTime"


@savable
@dataclass(frozen=True)
class WakeUpPrior(_Schedule):
    """The shares with which Fixed Share is Algorithm 8 (Lemma 15).

    `masses[t - 1]` is the prior mass of the specialists that wake in round t, at any scale.
    """

    masses: Sequence[float]
    _is_share = True

    def __post_init__(self) -> None:
        masses = as_vector(self.masses, "masses").tolist()
        _checks.positive("masses[0]", masses[0] if masses else None)
        for index, mass in enumerate(masses):
            _checks.not_negative(f"masses[{index}]", mass)
        object.__setattr__(self, "masses", tuple(masses))

    def _spec(self) -> Any:
        masses = np.array(self.masses) / max(self.masses)
        return {"Sequence": (masses / masses.cumsum())[1:].tolist()}
