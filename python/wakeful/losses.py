"""How forecasts are scored. Those without settings can also be given by name."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from wakeful import _checks
from wakeful._inputs.arrays import as_vector
from wakeful._saving.codec import savable
from wakeful._settings import Loss as _Loss
from wakeful._settings import Traits as _Traits

__all__ = ["CRPS", "Absolute", "Brier", "Log", "Percentage", "Pinball", "Square"]


def _increasing(name: str, values: Any) -> tuple[float, ...]:
    points = tuple(as_vector(values, name).tolist())
    if not all(map(math.isfinite, points)) or any(a >= b for a, b in pairwise(points)):
        raise ValueError(f"{name} must be finite and increasing, not {_checks.listing(points)}")
    return points


@savable
@dataclass(frozen=True)
class Square(_Loss):
    """(forecast - outcome) ** 2.

    With `bounds` it is mixable: forecasts are clipped to them, and an outcome outside is an error.
    """

    bounds: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.bounds is not None:
            object.__setattr__(self, "bounds", _increasing("bounds", self.bounds))
            if len(self.bounds) != 2 or not 1e-60 < self.bounds[1] - self.bounds[0] < 1e60:
                raise ValueError(f"bounds must be (lowest, highest), not {self.bounds}")

    def _traits(self) -> _Traits:
        rate = None if self.bounds is None else 2 / (self.bounds[1] - self.bounds[0]) ** 2
        return _Traits([{"Square": {"bounds": self.bounds}}], "RMSE", rooted=True, mixability=rate)


@savable
@dataclass(frozen=True)
class Absolute(_Loss):
    """|forecast - outcome|."""

    def _traits(self) -> _Traits:
        return _Traits(["Absolute"], "MAE")


@savable
@dataclass(frozen=True)
class Percentage(_Loss):
    """|forecast - outcome| / |outcome|. An outcome of 0 is an error."""

    def _traits(self) -> _Traits:
        return _Traits(["Percentage"], "MAPE %", scale=100)


@savable
@dataclass(frozen=True)
class Pinball(_Loss):
    """The loss of a quantile forecast.

    Several increasing levels take forecasts of shape (T, M, levels). The combined quantiles
    never cross.
    """

    level: float | Sequence[float] = 0.5

    def __post_init__(self) -> None:
        if isinstance(self.level, numbers.Number | str):
            object.__setattr__(self, "level", _checks.level("the level", self.level))
            return
        levels = tuple(_checks.level("a level", x) for x in _increasing("the levels", self.level))
        if not levels:
            raise ValueError("give at least one level")
        object.__setattr__(self, "level", levels)

    def _traits(self) -> _Traits:
        if isinstance(self.level, Sequence):
            return _Traits([{"Pinball": x} for x in self.level], "pinball loss", parts=self.level)
        return _Traits([{"Pinball": self.level}], "pinball loss")


@savable
@dataclass(frozen=True)
class Log(_Loss):
    """-ln of the probability given to the outcome, which is a class from 0 to C - 1.

    Forecasts have shape (T, M, C), or (T, M) for the probability of class 1 out of two.
    """

    def _traits(self) -> _Traits:
        return _Traits(["Log"], "log loss", on_classes=True, on_probabilities=True, mixability=1.0)


@savable
@dataclass(frozen=True)
class Brier(_Loss):
    """Square error summed over the classes, so 2 (p - y) ** 2 for two. Shapes are as for `Log`."""

    def _traits(self) -> _Traits:
        return _Traits(
            ["Brier"], "Brier loss", on_classes=True, on_probabilities=True, mixability=1.0
        )


@savable
@dataclass(frozen=True)
class CRPS(_Loss):
    """The continuous ranked probability score of distribution functions on a shared grid.

    Forecasts have shape (T, M, len(grid)); each value holds from its grid point to the next.
    An outcome outside the grid is an error.
    """

    grid: Sequence[float]

    def __post_init__(self) -> None:
        object.__setattr__(self, "grid", _increasing("the grid", self.grid))
        if len(self.grid) < 2:
            raise ValueError("the grid needs at least two points")

    def _traits(self) -> _Traits:
        rate = 2 / (self.grid[-1] - self.grid[0])
        return _Traits(
            [{"Crps": self.grid}], "CRPS", on_probabilities=True, parts=self.grid, mixability=rate
        )


_BY_NAME: dict[str, _Loss] = {
    "square": Square(),
    "absolute": Absolute(),
    "percentage": Percentage(),
    "pinball": Pinball(),
    "log": Log(),
    "brier": Brier(),
}


def _resolved(loss: "str | _Loss") -> _Loss:
    return loss if isinstance(loss, _Loss) else _BY_NAME[_checks.choice("loss", loss, _BY_NAME)]
