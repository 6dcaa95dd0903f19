"""The record of an online run of conformal regression."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from wakeful import _checks
from wakeful._conformal.martingale import (
    MartingaleRecord,
    SimpleJumper,
    alarm_of,
    tie_breakers,
    verdict,
)
from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._summary import Summarised, Summary, SummaryParts, counted, figure, percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class RegressionRecord(Summarised):
    """Each example's prediction, its interval at `epsilon`, and the two-sided p-value of its true
    label, from before it was learned."""

    predictions: Floats
    lower: Floats
    upper: Floats
    p_values: Floats
    epsilon: float
    _labels: Floats
    _smoothed: Floats

    @property
    def martingale(self) -> MartingaleRecord:
        """The evidence against exchangeability, from the smoothed p-values of the true labels."""
        return SimpleJumper().run(self._smoothed)

    def _missed(self) -> Flags:
        return (self._labels < self.lower) | (self._labels > self.upper)

    def summary(self, epsilon: float | None = None) -> Summary:
        """The error rate and the widths. At another `epsilon` than the run's, the p-values give
        the error rate, and there are no widths."""
        epsilon = self.epsilon if epsilon is None else _checks.probability("epsilon", epsilon)
        errors = self._missed() if epsilon == self.epsilon else self.p_values <= epsilon
        facts: dict[str, Any] = {
            "examples": len(errors),
            "epsilon": epsilon,
            "error_rate": float(errors.mean()) if len(errors) else math.nan,
        }
        evidence = verdict(self.martingale)
        sentences = [
            f"The error rate was {percent(facts['error_rate'])} at epsilon = {epsilon:g}, over "
            f"{counted(len(errors), 'example')} each predicted from those before it.",
            *evidence.sentences,
        ]
        if epsilon == self.epsilon and len(errors):
            widths = (self.upper - self.lower)[np.isfinite(self.lower) & np.isfinite(self.upper)]
            facts["unbounded"] = len(errors) - len(widths)
            facts["median_width"] = float(np.median(widths)) if len(widths) else math.nan
            rest = f", and the others' median width was {figure(facts['median_width'])}"
            sentences.append(
                f"{counted(facts['unbounded'], 'interval was', 'intervals were')} unbounded"
                f"{rest if len(widths) else ''}."
                if facts["unbounded"]
                else f"The median width was {figure(facts['median_width'])}."
            )
        return SummaryParts(sentences, [], facts | evidence.facts).finished()

    def plot(self, kind: str = "intervals", *, ax: "Axes | None" = None) -> "Axes":
        """Draw the "intervals" around the predictions, the running count of "errors", or the
        "martingale"."""
        from wakeful._plots import conformal

        martingale = self.martingale
        if _checks.choice("kind", kind, ["intervals", "errors", "martingale"]) == "martingale":
            return martingale.plot(ax=ax)
        alarm = alarm_of(martingale)
        if kind == "errors":
            return conformal.errors(self._missed(), None, self.epsilon, alarm, ax)
        lower, upper, residuals = (
            np.array([self.lower, self.upper, self._labels]) - self.predictions
        )
        return conformal.intervals(lower, upper, residuals, self._missed(), self.epsilon, alarm, ax)


def regression_record(
    steps: Floats, totals: Indices, labels: Floats, epsilon: float
) -> RegressionRecord:
    """From the core's steps. `totals` count the examples at each, the new one included."""
    predictions, lower, upper, below, above = steps.T.copy()
    p_values = np.minimum(2 * (totals - np.maximum(below, above)) / totals, 1)
    place = (below + tie_breakers(len(labels)) * (totals - below - above)) / totals
    # Folded, so that the martingale sees a change of spread as well as one of level.
    smoothed = 1 - abs(2 * place - 1)
    return RegressionRecord(predictions, lower, upper, p_values, epsilon, labels, smoothed)
