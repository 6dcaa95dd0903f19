"""Chooses the constants of `Auto`, leaving one table out, and shows what each member adds."""

import itertools
from typing import Any

import numpy as np

from forecast_sets import (
    daily_load_set,
    issued_sets,
    main_sets,
    nixtla_set,
    other_sets,
    simulated_sets,
)
from harness import data_folder, print_table
from wakeful import rules

# Half, once and twice what is shipped.
GRID = {
    "threshold": [1.5, 3.0, 6.0],
    "prior_rows": [2.5, 5.0, 10.0],
    "eta": [0.1, 0.2, 0.4],
    "share_rate": [0.25, 0.5, 1.0],
    "penalty": [12.5, 25.0, 50.0],
    "widening": [1.0, 2.0, 4.0],
    "caution": [0.05, 0.1, 0.2],
}
TRIALS = 40
# Each with its bit in the core's `dropped`.
MEMBERS = {
    "interquartile mean by skill": 2,
    "interquartile mean by skill²": 3,
    "mean by R⁸": 5,
    "the horizon's switching": 6,
    "the series' switching": 7,
}


def auto_with(constants: dict[str, Any]) -> rules.Auto:
    class Trial(rules.Auto):
        def _spec(self, experts: int) -> Any:
            return {"Auto": constants}

    return Trial()


if __name__ == "__main__":
    folder = data_folder()
    sets = [*issued_sets(folder), *main_sets(folder), daily_load_set(folder), nixtla_set(folder)]

    def log_ratios(constants: dict[str, Any]) -> Any:
        return np.log([data.ratio(auto_with(constants)) for data in sets])

    grid = [dict(zip(GRID, values, strict=True)) for values in itertools.product(*GRID.values())]
    trials = [grid[index] for index in np.random.default_rng(0).choice(len(grid), TRIALS, False)]
    scores, shipped = np.array([log_ratios(trial) for trial in trials]), log_ratios({})
    chosen = (scores.sum(axis=1, keepdims=True) - scores).argmin(axis=0)
    held_out = scores[chosen, np.arange(len(sets))]
    figures = np.exp([held_out, shipped, scores.max(axis=0)]).T
    rows = [
        [data.name, trials[trial], *(f"{figure:.3f}" for figure in row)]
        for data, trial, row in zip(sets, chosen, figures, strict=True)
    ]
    means = np.exp([held_out.mean(), shipped.mean(), scores.mean(axis=1).max()])
    rows.append(["geometric mean", "", *(f"{mean:.3f}" for mean in means)])
    print_table(["Left out", "Chosen on the others", "With those", "As shipped", "Worst"], rows)
    print(f"The best trial has a geometric mean of {np.exp(scores.mean(axis=1).min()):.3f}.\n")

    sets += [*other_sets(folder), *simulated_sets()]
    shipped = log_ratios({})
    changes = [np.expm1(log_ratios({"dropped": 1 << bit}) - shipped) for bit in MEMBERS.values()]
    print_table(
        ["Without", "Mean change in loss", "Largest rise", "On"],
        (
            [name, f"{c.mean():+.2%}", f"{c.max():+.2%}", sets[c.argmax()].name]
            for name, c in zip(MEMBERS, changes, strict=True)
        ),
    )
