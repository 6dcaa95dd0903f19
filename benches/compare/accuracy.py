"""Prints how the default rule does against the plain average and other rules."""

from statistics import geometric_mean

from forecast_sets import ForecastSet, interval_figures, main_sets, other_sets, simulated_sets
from harness import data_folder, print_table
from wakeful import rules

COLUMNS = ["Data", "Loss", "Auto", "MLpol", "BOA", "Fixed Share"]


def compare(sets: list[ForecastSet]) -> None:
    rivals = rules.MLpol(), rules.BOA(), rules.FixedShare()
    ratios = [[data.ratio(), *(data.ratio(rule, pooled=True) for rule in rivals)] for data in sets]
    ratios.append([geometric_mean(column) for column in zip(*ratios, strict=True)])
    names = [[data.name, data.loss if isinstance(data.loss, str) else "pinball"] for data in sets]
    rows = zip([*names, ["geometric mean", ""]], ratios, strict=True)
    print_table(COLUMNS, (name + [f"{ratio:.3f}" for ratio in row] for name, row in rows))


if __name__ == "__main__":
    sets = list(main_sets(data_folder()))
    compare(sets)
    compare([*other_sets(data_folder()), *simulated_sets()])
    figures = [(data.name, *interval_figures(data)) for data in sets if data.series is not None]
    print_table(
        ["Data", "Coverage of 90% intervals", "Winkler score over the baseline's"],
        ([name, f"{coverage:.1%}", f"{score:.3f}"] for name, coverage, score in figures),
    )
