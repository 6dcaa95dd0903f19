"""`wakeful combine` on large files."""

import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from harness import Line, duration

EXPERTS = 20
# A small parent, since a child's peak memory starts at that of the process that forked it.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def write_table(path: Path, rows: int, series: int) -> None:
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, rows, 10**6):
            row = np.arange(start, min(start + 10**6, rows))
            y = random.normal(100, 10, len(row))
            columns = {"time": row // series, "series": row % series, "y": y}
            columns |= {f"m{m}": y + random.normal(0, 2 + m / 5, len(row)) for m in range(EXPERTS)}
            pl.DataFrame(columns).write_csv(file, include_header=start == 0, float_precision=2)


def measured(folder: Path, rows: int, series: int) -> tuple[float, float]:
    write_table(table := folder / "table.csv", rows, series)
    options = ["--target", "y", "--time", "time", "--series", "series", "--out", folder / "out.csv"]
    command = [sys.executable, "-m", "wakeful", "combine", table, *options]
    seconds, size = subprocess.check_output([sys.executable, "-c", _MEASURE, *command]).split()
    return float(seconds), float(size)


def lines() -> Iterable[Line]:
    with tempfile.TemporaryDirectory() as folder:
        first = None
        for rows, series in [(10**6, 1), (10**7, 1), (10**6, 10**5)]:
            seconds, size = measured(Path(folder), rows, series)
            first = first or seconds
            memory = f"peak memory {size / (8 * rows * (EXPERTS + 1)):.1f}x the numbers"
            job = f"`combine`, {rows:,} rows x {EXPERTS}, {series:,} series"
            yield Line(
                job,
                f"{duration(seconds)}, {memory}",
                "",
                f"{seconds / first:.1f}x the first's time",
            )
