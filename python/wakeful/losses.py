"""How forecasts are scored. Those without settings can also be given by name."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

from wakeful import _checks
from wakeful._inputs.arrays import as_vector
from wakeful._saving.codec import savable

__all__ = ["CRPS", "Absolute", "Brier", "Log", "Percentage", "Pinball", "Square"]


class _Loss:
    # What a summary calls the mean loss.
    _measure: ClassVar[str]
    _on_classes: ClassVar[bool] = False

    def _specs(self) -> list[Any]:
        """The core's `Loss` for each quantile level, or else one, as JSON."""
        return [type(self).__name__]

    def _mixability(self) -> float | None:
        return None

    def _parts(self) -> Sequence[float] | None:
        """What the values of one forecast stand for, if the loss fixes that."""
        return None

    def _reported(self, mean_loss: float) -> float:
        return mean_loss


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
    _measure = "RMSE"

    def __post_init__(self) -> None:
        if self.bounds is not None:
            object.__setattr__(self, "bounds", _increasing("bounds", self.bounds))
            if len(self.bounds) != 2 or not 1e-60 < self.bounds[1] - self.bounds[0] < 1e60:
                raise ValueError(f"bounds must be (lowest, highest), not {self.bounds}")

    def _specs(self) -> list[Any]:
        return [{"Square": {"bounds": self.bounds}}]

    def _mixability(self) -> float | None:
        return None if self.bounds is None else 2 / (self.bounds[1] - self.bounds[0]) ** 2

    def _reported(self, mean_loss: float) -> float:
        return math.sqrt(mean_loss)


@savable
@dataclass(frozen=True)
class Absolute(_Loss):
    """|forecast - outcome|."""

    _measure = "MAE"


@savable
@dataclass(frozen=True)
class Percentage(_Loss):
    """|forecast - outcome| / |outcome|. An outcome of 0 is an error."""

    _measure = "MAPE %"

    def _reported(self, mean_loss: float) -> float:
        return 100 * mean_loss


@savable
@dataclass(frozen=True)
class Pinball(_Loss):
    """The loss of a quantile forecast.

    Several increasing levels take forecasts of shape (T, M, levels). Each level has its own
    weights, and the combined quantiles never cross.
    """

    level: float | Sequence[float] = 0.5
    _measure = "pinball loss"

    def __post_init__(self) -> None:
        if isinstance(self.level, numbers.Number | str):
            object.__setattr__(self, "level", _checks.level("the level", self.level))
            return
        levels = tuple(_checks.level("a level", x) for x in _increasing("the levels", self.level))
        if not levels:
            raise ValueError("give at least one level")
        object.__setattr__(self, "level", levels)

    def _specs(self) -> list[Any]:
        levels = self.level if isinstance(self.level, Sequence) else [self.level]
        return [{"Pinball": level} for level in levels]

    def _parts(self) -> Sequence[float] | None:
        return self.level if isinstance(self.level, Sequence) else None


@savable
@dataclass(frozen=True)
class Log(_Loss):
    """-ln of the probability given to the outcome, which is a class from 0 to C - 1.

    Forecasts have shape (T, M, C), or (T, M) for the probability of class 1 out of two.
    """

    _measure = "log loss"
    _on_classes = True

    def _mixability(self) -> float | None:
        return 1.0


@savable
@dataclass(frozen=True)
class Brier(_Loss):
    """Square error summed over the classes, so 2 (p - y) ** 2 for two. Shapes are as for `Log`."""

    _measure = "Brier loss"
    _on_classes = True

    def _mixability(self) -> float | None:
        return 1.0


@savable
@dataclass(frozen=True)
class CRPS(_Loss):
    """The continuous ranked probability score of distribution functions on a shared grid.

    Forecasts have shape (T, M, len(grid)); each value holds from its grid point to the next.
    An outcome outside the grid is an error.
    """

    grid: Sequence[float]
    _measure = "CRPS"

    def __post_init__(self) -> None:
        object.__setattr__(self, "grid", _increasing("the grid", self.grid))
        if len(self.grid) < 2:
            raise ValueError("the grid needs at least two points")

    def _specs(self) -> list[Any]:
        return [{"Crps": self.grid}]

    def _mixability(self) -> float | None:
        return 2 / (self.grid[-1] - self.grid[0])

    def _parts(self) -> Sequence[float] | None:
        return self.grid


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
