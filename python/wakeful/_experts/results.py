"""From the core's flat arrays, and the rows that earlier runs issued, to a `Record`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wakeful import _core
from wakeful._experts.plan import Plan
from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._tables.forecasts import Forecasts
from wakeful._tables.keys import Steps
from wakeful._tables.table import ForecastTable


class Issued(NamedTuple):
    """A row for each step. Weights are by column and weight vector, for the last steps."""

    predictions: Floats
    offsets: Floats
    weights: Floats
    calibrated: Floats

    @classmethod
    def shaped(cls, flat: Sequence[Floats], core: _core.Combiner, columns: int) -> "Issued":
        predictions, offsets, weights, calibrated = flat
        steps = len(predictions) // core.width
        return cls(
            predictions.reshape(steps, core.width),
            offsets.reshape(steps, core.levels),
            weights.reshape(
                len(weights) // max(columns * core.ensembles, 1), columns, core.ensembles
            ),
            calibrated.reshape(steps, core.calibrated),
        )


@dataclass(frozen=True)
class Recalled:
    """The steps that an earlier run issued, and which have not got their outcome before."""

    steps: Indices
    changed: Flags
    # Which of them stand as they were issued. The others are forecast again.
    standing: Flags
    # Those of the standing ones, for every expert of the pool.
    forecasts: Floats
    issued: Issued

    @classmethod
    def find(
        cls,
        core: _core.Combiner,
        given: _core.Table,
        table: ForecastTable,
        steps: Steps,
        plan: Plan,
        slots: list[int],
    ) -> "Recalled | None":
        found, changed, (forecasts, reports) = core.recall(given, plan, slots)
        if not len(found):
            return None
        rows = steps.rows(found)
        blank = np.isnan(table.forecasts.values[rows].reshape(len(rows), -1)).all(axis=1)
        # Without issue times, a row that is still open gets the newest weights in the result.
        standing = ~np.isnan(table.outcomes[rows]) | blank | (~changed & (table.issued is not None))
        forecasts = forecasts.reshape(len(found), -1, core.width)[standing]
        sizes = np.cumsum([core.width, core.levels, core.calibrated])
        *front, calibrated, weights = np.split(
            reports.reshape(len(found), -1)[standing], sizes, axis=1
        )
        weights = weights.reshape(*forecasts.shape[:2], core.ensembles)
        return cls(
            found, changed, standing, forecasts, Issued(front[0], front[1], weights, calibrated)
        )

    def rewritten(self, table: ForecastTable, steps: Steps, slots: list[int]) -> Indices:
        """The standing rows that differ from what was issued, for an expert who is in both."""
        which = self.changed[self.standing]
        rows, stored = steps.rows(self.steps[self.standing][which]), self.forecasts[which][:, slots]
        given = table.forecasts.values[rows]
        stored = stored if given.ndim == 3 else stored[:, :, -1]
        # Text and single precision do not give back the last digits.
        with np.errstate(over="ignore"):
            differs = ~np.isclose(given, stored, rtol=2e-7, atol=0) & ~np.isnan(given - stored)
        return np.asarray(rows[differs.any(axis=tuple(range(1, given.ndim)))])

    def to_play(self, steps: int) -> Flags:
        played = np.ones(steps, bool)
        played[self.steps[self.standing]] = False
        return played

    def merged(
        self,
        table: ForecastTable,
        steps: Steps,
        new: Issued,
        slots: list[int],
        pool: list[Hashable],
    ) -> tuple[ForecastTable, Issued]:
        """The table and the results with the standing rows as they were issued."""
        played, old = self.to_play(len(table)), self.steps[self.standing]
        # An expert who was in such a row and has left the table gets its column back.
        present = np.asarray(~np.isnan(self.forecasts[:, :, 0]).all(axis=0))
        present[slots] = False
        columns = [*slots, *np.flatnonzero(present).tolist()]
        extra = [(0, 0), (0, len(columns) - len(slots))]
        new = new._replace(weights=np.pad(new.weights, [*extra, (0, 0)]))
        whole = []
        for now, before in zip(
            new, self.issued._replace(weights=self.issued.weights[:, columns]), strict=True
        ):
            whole.append(values := np.empty((len(table), *now.shape[1:])))
            values[played], values[old] = now, before
        values = table.forecasts.values
        values = np.pad(values, extra + [(0, 0)] * (values.ndim - 2), constant_values=np.nan)
        stored = self.forecasts[:, columns]
        values[steps.rows(old)] = stored if values.ndim == 3 else stored[:, :, -1]
        names = table.forecasts.names and [
            *table.forecasts.names,
            *(pool[n] for n in columns[len(slots) :]),
        ]
        awake = None if table.awake is None else np.pad(table.awake, extra, constant_values=1)
        table = replace(table, forecasts=Forecasts(values, names), awake=awake)
        return table, Issued(*whole)
