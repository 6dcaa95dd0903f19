"""Daily runs whose states are kept, with their histories, as fixtures of every released format."""

from dataclasses import dataclass, field

import polars as pl

from issued_tables import KEYS, as_of, issued_table, issues_of
from wakeful import losses, rules

SAVED = 9


@dataclass(frozen=True)
class HistoryCase:
    options: dict = field(default_factory=dict)
    dated: bool = True
    # The state starts from a model that has had this many issues, and so has a base.
    base: int = 0
    # Constants of `_daily` that were lowered, so that a small state is stored as a large one is.
    limits: dict = field(default_factory=dict)

    def mornings(self):
        """Each morning's table. The seventh corrects an outcome, and later ones keep that."""
        table = issued_table("day", horizons=(1, 2, 3) if self.dated else (1,))
        issues = issues_of(table)
        wrong = (pl.col("for") == issues[5]) & (pl.col("shop") == "a")
        for number, issue in enumerate(issues):
            today = as_of(table, issue).with_columns(pl.col("y") + 4 * wrong * (number < 6))
            if "value" in self.options:
                today = today.unpivot(index=[*KEYS.values(), "y"], variable_name="model")
                today = today.drop_nulls("value").with_columns(high=pl.col("value") + 3)
            yield today if self.dated else today.drop("made")

    @property
    def keys(self):
        return {k: v for k, v in KEYS.items() if self.dated or k != "issued"} | self.options


MLPOL = {"rule": rules.MLpol()}
LONG = {"forecaster": "model", "value": ["value", "high"], "loss": losses.Pinball([0.2, 0.8])}

# Saved fixtures are named after these, so add new cases under new names.
HISTORY_CASES = {
    "quantiles": HistoryCase({"quantiles": [0.1, 0.9], "interval": 0.8}),
    "long": HistoryCase(MLPOL | LONG | {"known_after": "0d"}),
    "delay": HistoryCase(MLPOL | {"delay": 1, "interval": 0.8}, dated=False),
    "base": HistoryCase(MLPOL, base=3),
    # These have checkpoints: blobs of version 3, and words of version 4.
    "blobs": HistoryCase({"interval": 0.8}, limits={"checkpoints._FEW_ROWS": 1}),
    "words": HistoryCase(
        {"interval": 0.8}, limits={"checkpoints._FEW_ROWS": 1, "words._PIECE": 1000}
    ),
    "plan": HistoryCase({"series": None, "by": "shop", "cumulative": True}),
}
