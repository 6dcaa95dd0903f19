"""The result of combining forecasts."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from wakeful._experts.record import Record
from wakeful._experts.rows import Rows
from wakeful._experts.scorecard import scorecard
from wakeful._inputs.arrays import Floats
from wakeful._inputs.frames import Frame
from wakeful._inputs.labels import Coded, cell_of, encode, label_array
from wakeful._summary import Summarised, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Origin:
    """What `to_frame` puts before the prediction: columns of the user's frame, then others."""

    frame: Frame
    names: list[Hashable]
    others: dict[str, Any]

    @classmethod
    def of(cls, frame: Frame | None, named: Mapping[str, str], time: Any, rows: Rows) -> "Origin":
        roles = {
            "time": ("time", None if time is None else np.array(time)),
            "series": ("series", rows.series),
            "outcomes": ("outcome", rows.outcomes),
        }
        names: list[Hashable] = list(dict.fromkeys(named[role] for role in roles if role in named))
        others = {
            column: values
            for role, (column, values) in roles.items()
            if role not in named and values is not None and column not in names
        }
        return cls(Frame({}) if frame is None else frame.keep(names), names, others)


class Combination(Summarised):
    """What `Combiner.run` and `wakeful.combine` return. Rows are in the order of the input.

    For point forecasts under a weighted mean, prediction = weights . forecasts + offset.
    """

    def __init__(self, record: Record, origin: Origin) -> None:
        self._record, self._origin = record, origin

    @property
    def predictions(self) -> Floats:
        """(T,), or (T, C) for forecasts with C parts. NaN where everyone slept."""
        return self._record.predictions

    @cached_property
    def weights(self) -> Floats:
        """(T, M), or (T, M, C) for C quantile levels. Sleepers have 0."""
        return self._record.steps.restore(self._record.late_weights)

    @property
    def offsets(self) -> Floats:
        """What was added to the weighted mean to correct a shared bias."""
        return self._record.offsets

    @property
    def lower(self) -> Floats | None:
        """The intervals' lower ends, or None without `interval`."""
        return self._record.intervals[:, 0] if self._record.settings.interval else None

    @property
    def upper(self) -> Floats | None:
        """The intervals' upper ends, or None without `interval`."""
        return self._record.intervals[:, 1] if self._record.settings.interval else None

    @property
    def losses(self) -> Floats:
        """Each row's loss. NaN where there was no outcome or no forecast."""
        assert self._record.scores is not None
        return self._record.scores.combined

    @property
    def experts(self) -> list[Hashable]:
        """The names, or positions, that go with the columns of `weights`."""
        return list(self._record.rows.forecasts.labels)

    def summary(self) -> Summary:
        """The combined loss beside the plain average and the best experts, on the same rows."""
        return scorecard(self._record).finished()

    def to_frame(self) -> Any:
        """The time, series and outcome, then `prediction` (and `lower`, `upper`).

        It is the kind of frame that came in, with its index; for arrays it is a polars frame.
        """
        origin = self._origin
        others = {name: _column(values) for name, values in origin.others.items()}
        return origin.frame.native(origin.names, others | result_columns(self._record))

    def plot(
        self, kind: str = "forecasts", *, series: Hashable = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the "forecasts", the "weights", the "regret" against the average, or the "bound".

        `series` picks one series. Without it, forecasts are those of the first series, weights
        are averaged over each time, and regret is summed.
        """
        from wakeful._plots import combination

        return combination.draw(self._record, kind, series, ax)


def _column(values: Any) -> Any:
    """Values as every kind of frame takes them."""
    if not isinstance(values, Coded) and values.ndim > 1:
        values = encode(values, "time")
    if isinstance(values, Coded):
        values = label_array(list(map(cell_of, values.labels)))[values.codes]
    if values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] not in ("D", "ns"):
        return values.astype(f"{values.dtype.kind}8[us]")
    return values if values.dtype.kind in "fiubmM" else values.tolist()


def result_columns(record: Record) -> dict[str, Floats]:
    predictions = record.predictions
    if predictions.ndim == 2:
        parts = record.settings.loss._parts() or range(predictions.shape[1])
        return {f"prediction_{x:.12g}": c for x, c in zip(parts, predictions.T, strict=True)}
    ends = zip(["lower", "upper"], record.intervals.T, strict=False)
    return {"prediction": predictions, **(dict(ends) if record.settings.interval else {})}
