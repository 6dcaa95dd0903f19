"""Chooses the constants of `Auto`, leaving one data set out, and shows what each member adds."""

import itertools
from typing import Any

import numpy as np

from forecast_sets import main_sets, other_sets, simulated_sets
from harness import data_folder, print_table
from wakeful import rules

GRID = {
    "sharpness": [6, 9, 12],
    "forgetting": [0.05, 0.1, 0.2],
    "eta": [0.5, 1.0, 2.0],
    "share": [0.02, 0.05, 0.1],
    "penalty": [15, 25, 40],
}
MEMBERS = [
    "median",
    "pooled quick record",
    "pooled slow record",
    "pooled switching",
    "own record",
    "own switching",
]


def auto_with(constants: dict[str, Any]) -> rules.Auto:
    class Trial(rules.Auto):
        def _spec(self, experts: int) -> Any:
            return {"Auto": constants}

    return Trial()


if __name__ == "__main__":
    sets = list(main_sets(data_folder()))

    def log_ratios(constants: dict[str, Any]) -> Any:
        return np.log([data.ratio(auto_with(constants)) for data in sets])

    trials = [dict(zip(GRID, values, strict=True)) for values in itertools.product(*GRID.values())]
    scores, shipped = np.array([log_ratios(trial) for trial in trials]), log_ratios({})
    chosen = (scores.sum(axis=1, keepdims=True) - scores).argmin(axis=0)
    held_out = scores[chosen, np.arange(len(sets))]
    rows = [
        [data.name, trials[trial], f"{np.exp(unseen):.3f}", f"{np.exp(ours):.3f}"]
        for data, trial, unseen, ours in zip(sets, chosen, held_out, shipped, strict=True)
    ]
    rows.append(
        ["geometric mean", "", f"{np.exp(held_out.mean()):.3f}", f"{np.exp(shipped.mean()):.3f}"]
    )
    print_table(["Left out", "Chosen on the others", "With those", "As shipped"], rows)
    worst, best = np.exp(scores.mean(axis=1).max()), np.exp(scores.mean(axis=1).min())
    print(f"Over the whole grid the geometric mean runs from {best:.3f} to {worst:.3f}.\n")

    sets += [*other_sets(data_folder()), *simulated_sets()]
    shipped = log_ratios({})
    changes = [np.expm1(log_ratios({"dropped": 2 << bit}) - shipped) for bit in range(len(MEMBERS))]
    print_table(
        ["Without", "Mean change in loss", "Largest rise", "On"],
        (
            [name, f"{c.mean():+.2%}", f"{c.max():+.2%}", sets[c.argmax()].name]
            for name, c in zip(MEMBERS, changes, strict=True)
        ),
    )
