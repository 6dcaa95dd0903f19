"""Timing, memory and the table of results."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Line:
    job: str
    ours: str
    peer: str = ""
    ratio: str = ""


def data_folder() -> Path:
    if "WAKEFUL_DATA" not in os.environ:
        sys.exit("Set WAKEFUL_DATA to the folder that holds data/: see docs/benchmarks.md")
    return Path(os.environ["WAKEFUL_DATA"], "data")


def timed(work: Callable[[], Any], repeats: int = 5) -> tuple[float, Any]:
    """The best time, and the result. Slow work is done only twice."""
    times, result = [], None
    while len(times) < repeats and (len(times) < 2 or sum(times) < 5):
        result = None  # a large result is freed before the next is made
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def duration(seconds: float) -> str:
    unit, scale = next(
        u for u in [("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)] if seconds >= u[1]
    )
    return f"{seconds / (scale or 1e-9):.3g} {unit}"


def race(
    job: str,
    ours: Callable[[], Any],
    peers: dict[str, Callable[[], Any]],
    agree: Callable[[Any, Any], bool] = lambda a, b: bool(np.allclose(a, b, rtol=1e-9, atol=1e-12)),
    per: int = 1,
) -> Iterable[Line]:
    """Times each side, and fails unless they give the same answer."""
    time.sleep(0.3)  # lets the last peer's idle threads stop spinning
    our_time, answer = timed(ours)
    for name, peer in peers.items():
        peer_time, other = timed(peer)
        if not agree(answer, other):
            raise AssertionError(f"{job}: {name} gives another answer")
        ratio = f"{peer_time / our_time:.1f}x"
        yield Line(job, duration(our_time / per), f"{name}, {duration(peer_time / per)}", ratio)


def extra_memory(setup: str, work: str) -> tuple[float, float]:
    """The seconds that `work` takes in a new process, and the MB by which it raises the peak."""
    script = f"""
import re, time, numpy as np, wakeful
def megabytes(field):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6
{setup}
open("/proc/self/clear_refs", "w").write("5")
before, start = megabytes("VmRSS"), time.perf_counter()
{work}
print(time.perf_counter() - start, megabytes("VmHWM") - before)
"""
    seconds, megabytes = subprocess.check_output([sys.executable, "-c", script]).split()
    return float(seconds), float(megabytes)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
