"""The figure in which a mean loss is shown."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wakeful._settings import Loss, traits


@dataclass(frozen=True)
class Measure:
    name: str
    rooted: bool
    scale: float

    @classmethod
    def of(cls, loss: Loss) -> "Measure":
        """The loss's own, but for several quantile levels WIS: twice their mean pinball loss."""
        form = traits(loss)
        if len(form.specs) > 1:
            return cls("WIS", False, 2)
        return cls(form.measure, form.rooted, form.scale)

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]

    def __call__(self, mean_loss: Any) -> Any:
        with np.errstate(over="ignore"):
            return np.sqrt(mean_loss) if self.rooted else self.scale * mean_loss


def change(new: Any, old: Any) -> float:
    """How much larger one loss is than another, as a share of it. NaN if both are infinite."""
    if new == old:
        return np.nan if np.isinf(new) else 0.0
    return float(new) / float(old) - 1 if old > 0 else np.inf
