"""What the scripts share."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure


def arguments(description: str | None, *, data: bool = True) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "data", type=Path, nargs=None if data else "?", help="the folder of data files"
    )
    parser.add_argument("--out", type=Path, default=Path(), help="the folder for pictures")
    return parser.parse_args()


def panels(count: int) -> tuple[Figure, Any]:
    figure = Figure(figsize=(10, 3.4), layout="constrained", dpi=90)
    axes = figure.subplots(1, count)
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in [columns, ["---"] * len(columns), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
