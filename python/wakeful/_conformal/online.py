"""The records of online runs."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wakeful import _checks
from wakeful._conformal.martingale import MartingaleRecord, SimpleJumper, alarm_of, verdict
from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._inputs.labels import Coded, Registry
from wakeful._summary import Summarised, Summary, SummaryParts, Table, counted, percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Confidence(NamedTuple):
    """For each object, 1 less its second largest p-value, and its largest."""

    confidence: Floats
    credibility: Floats

    @classmethod
    def of(cls, p_values: Floats) -> "Confidence":
        """From p-values with a column for each class."""
        ordered = np.sort(np.pad(p_values, [(0, 0), (2, 0)]))
        return cls(1 - ordered[:, -2], ordered[:, -1].copy())


def _share(flags: Flags) -> float:
    return float(flags.mean()) if len(flags) else math.nan


def _surprising(errors: Flags, epsilon: float) -> bool:
    """Whether there are more errors than chance explains, by three standard deviations."""
    expected = epsilon * len(errors)
    return bool(errors.sum() > expected + 3 * math.sqrt(expected * (1 - epsilon)) + 1)


_NOT_EXCHANGEABLE = (
    "That is more than chance explains: the order of the examples may not be random."
)


@dataclass(frozen=True, repr=False, eq=False)
class OnlineRecord(Summarised):
    """The `p_values` that each example had before it was learned, with a column for each class."""

    p_values: Floats
    classes: Any
    _truth: Indices
    _smoothed: Floats | tuple[()] = ()
    _likeliest: Indices | None = None

    @property
    def martingale(self) -> MartingaleRecord:
        """The evidence against exchangeability, from the smoothed p-values of the true labels."""
        return SimpleJumper().run(self._smoothed)

    def _outcomes(self, epsilon: float) -> tuple[Flags, Indices]:
        """Whether each set missed, and its size."""
        sets = self.p_values > _checks.probability("epsilon", epsilon)
        return ~sets[np.arange(len(sets)), self._truth], sets.sum(axis=1)

    def summary(self, epsilon: float = 0.05) -> Summary:
        """The rates of errors, of sets with several labels and of empty sets, and by label."""
        errors, sizes = self._outcomes(epsilon)
        evidence = verdict(self.martingale)
        likeliest = self.p_values.argmax(axis=1) if self._likeliest is None else self._likeliest
        masks = {label: self._truth == c for c, label in enumerate(self.classes.tolist())}
        facts: dict[str, Any] = {
            "examples": len(errors),
            "epsilon": float(epsilon),
            "error_rate": _share(errors),
            "uncertain_rate": _share(sizes > 1),
            "empty_rate": _share(sizes == 0),
            "forced_error_rate": _share(likeliest != self._truth),
            "median_confidence": float(np.median(Confidence.of(self.p_values).confidence))
            if len(errors)
            else math.nan,
            "error_rate_by_label": {label: _share(errors[mask]) for label, mask in masks.items()},
        }
        sentences = [
            f"The error rate was {percent(facts['error_rate'])} at epsilon = {epsilon:g}, over "
            f"{counted(len(errors), 'example')} each predicted from those before it.",
            *([_NOT_EXCHANGEABLE] if _surprising(errors, epsilon) else []),
            *evidence.sentences,
            f"{percent(facts['uncertain_rate'])} of sets were uncertain (several labels) and "
            f"{percent(facts['empty_rate'])} were empty.",
            f"The likeliest label was wrong in {percent(facts['forced_error_rate'])}, and the "
            f"median confidence was {percent(facts['median_confidence'])}.",
        ]
        lines = [
            [str(label), f"{mask.sum():,}"]
            + [percent(_share(flags[mask])) for flags in (errors, sizes > 1, sizes == 0)]
            for label, mask in masks.items()
        ]
        columns = ["label", "examples", "errors", "uncertain", "empty"]
        table = Table("By true label", columns, lines)
        return SummaryParts(sentences, [table], facts | evidence.facts).finished()

    def plot(
        self, kind: str = "errors", *, epsilon: float = 0.05, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the running count of "errors" and uncertain sets, the "confidence", or the
        "martingale"."""
        from wakeful._plots import conformal

        if _checks.choice("kind", kind, ["errors", "confidence", "martingale"]) == "martingale":
            return self.martingale.plot(ax=ax)
        if kind == "confidence":
            return conformal.confidence(Confidence.of(self.p_values).confidence, ax)
        return conformal.errors(*self._outcomes(epsilon), epsilon, alarm_of(self.martingale), ax)


def online_record(
    p_values: Floats, classes: Any, labels: Coded, smoothed: Floats, likeliest: Indices
) -> OnlineRecord:
    columns = Registry.of(classes.tolist())
    truth = np.array([columns[label] for label in labels.labels], np.intp)[labels.codes]
    return OnlineRecord(p_values, classes, truth, smoothed, likeliest)


@dataclass(frozen=True, repr=False, eq=False)
class ScreeningRecord(Summarised):
    """Each example's p-value for the protected label, from before it was learned."""

    p_values: Floats
    _protected: Flags
    _label: Hashable
    _smoothed: Floats | tuple[()] = ()

    @property
    def martingale(self) -> MartingaleRecord:
        """The evidence against the exchangeability of the protected examples, which is all that
        the rate of false flags needs."""
        return SimpleJumper().run(self._smoothed)

    def summary(self, epsilon: float | Sequence[float] = (0.01, 0.05, 0.1)) -> Summary:
        """The flagged cases at each level."""
        protected, levels = self._protected, []
        for level in np.atleast_1d(epsilon).tolist():
            flagged = self.p_values <= _checks.probability("epsilon", level)
            levels.append(
                {
                    "epsilon": level,
                    "flagged": int(flagged.sum()),
                    "protected_flagged": int(flagged[protected].sum()),
                    "protected_rate": _share(flagged[protected]),
                    "others_flagged": int(flagged[~protected].sum()),
                    "others_rate": _share(flagged[~protected]),
                }
            )
        sentences = [
            f"Of {counted(len(protected), 'example')}, each predicted from those before it, "
            f"{protected.sum():,} had the protected label {self._label}."
        ]
        for entry in levels:
            sentences.append(
                f"At epsilon = {entry['epsilon']:g}, {percent(entry['protected_rate'])} of those "
                f"were flagged, and {percent(entry['others_rate'])} of the others."
            )
            if _surprising(self.p_values[protected] <= entry["epsilon"], entry["epsilon"]):
                sentences.append(_NOT_EXCHANGEABLE)
        evidence = verdict(self.martingale, "protected example")
        sentences += evidence.sentences
        counts = ["flagged", "protected_flagged", "others_flagged"]
        lines = [[f"{e['epsilon']:g}", *(f"{e[name]:,}" for name in counts)] for e in levels]
        table = Table(
            "Flagged cases by level", ["epsilon", "flagged", "protected", "others"], lines
        )
        facts = {"examples": len(protected), "protected": int(protected.sum()), "levels": levels}
        return SummaryParts(sentences, [table], facts | evidence.facts).finished()

    def plot(self, kind: str = "flags", *, ax: "Axes | None" = None) -> "Axes":
        """Draw the share of protected and other examples that each level "flags", or the
        "martingale"."""
        from wakeful._plots import conformal

        if _checks.choice("kind", kind, ["flags", "martingale"]) == "martingale":
            return self.martingale.plot(ax=ax)
        alarmed = alarm_of(self.martingale) is not None
        return conformal.screening(self.p_values, self._protected, self._label, alarmed, ax)
