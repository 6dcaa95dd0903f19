"""`wakeful combine` on large files, against a process in which polars only reads and writes."""

import compileall
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

import wakeful
from harness import Line, command, duration, each_level

EXPERTS = 20
# A small parent, since a child's peak memory starts at that of the process that forked it.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""
_POLARS = """
import sys, polars as pl
pl.read_csv(sys.argv[1]).select("time", "series", "y", "m0").write_csv(sys.argv[2])
"""


def write_table(path: Path, rows: int, series: int) -> None:
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, rows, 10**6):
            row = np.arange(start, min(start + 10**6, rows))
            y = random.normal(100, 10, len(row))
            minutes = np.datetime64("2000-01-01", "ms") + (row // series).astype("m8[m]")
            time = pl.Series(minutes).dt.to_string("%Y-%m-%d %H:%M:%S")
            columns = {"time": time, "series": "s" + pl.Series(row % series).cast(str), "y": y}
            columns |= {f"m{m}": y + random.normal(0, 2 + m / 5, len(row)) for m in range(EXPERTS)}
            pl.DataFrame(columns).write_csv(file, include_header=start == 0, float_precision=2)


def measured(*arguments: object) -> tuple[float, float]:
    words = [sys.executable, "-c", _MEASURE, sys.executable, *map(str, arguments)]
    seconds, size = subprocess.check_output(words, stderr=subprocess.DEVNULL).split()
    return float(seconds), float(size)


def lines() -> Iterable[Line]:
    compileall.compile_dir(Path(wakeful.__file__).parent, quiet=1)  # as pip did for polars
    with tempfile.TemporaryDirectory() as folder:
        table, ours, theirs = (Path(folder, f"{name}.csv") for name in ("in", "ours", "theirs"))
        options = ["--target", "y", "--time", "time", "--series", "series", "--out", ours]
        for rows, series, repeats in [(10**6, 100, 5), (10**7, 100, 1), (10**6, 10**5, 3)]:
            write_table(table, rows, series)
            times, peers = [], []
            for _ in each_level():
                runs = []
                for _ in range(repeats):
                    runs.append(measured(*command(), "combine", table, *options))
                    peers.append(measured("-c", _POLARS, table, theirs)[0])
                times.append(min(runs))
            (seconds, size), peer = times[0], min(peers)
            written = (
                pl.read_csv(path, columns=["time", "series", "y"]) for path in (ours, theirs)
            )
            assert next(written).equals(next(written))
            memory = f"peak memory {size / (8 * rows * (EXPERTS + 1)):.1f}x the numbers"
            yield Line(
                f"`combine`, {rows:,} rows x {EXPERTS}, {series:,} series",
                f"{duration(seconds)}, {memory}",
                f"polars, reading and writing only: {duration(peer)}",
                *(f"{time / peer:.1f}x as long" for time, _ in times),
            )
