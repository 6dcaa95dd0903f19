"""Timing, memory and the table of results."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wakeful import _core


@dataclass(frozen=True)
class Line:
    job: str
    ours: str
    peer: str = ""
    ratio: str = ""
    with_avx2: str = ""


def data_folder() -> Path:
    if "WAKEFUL_DATA" not in os.environ:
        sys.exit("Set WAKEFUL_DATA to the folder that holds data/: see docs/benchmarks.md")
    return Path(os.environ["WAKEFUL_DATA"], "data")


def timed(work: Callable[[], Any], repeats: int = 5) -> tuple[float, Any]:
    """The best time, and the result. Slow work is done less often, and quick work for a second."""
    times, result = [], None
    while (len(times) < repeats or sum(times) < 1 < repeats) and sum(times) < 4:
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


def each_level() -> Iterator[str]:
    """Puts in force the machine's best instruction set and then, if it is a lower one, AVX2."""
    best, *lower = _core.simd_levels()
    try:
        for level in [best, *({"avx2"} & set(lower))]:
            _core.choose_simd_level(level)
            yield level
    finally:
        _core.choose_simd_level(best)


def command() -> list[str]:
    """The arguments with which Python runs `wakeful` on the instruction set now in force."""
    choice = f"wakeful._core.choose_simd_level({_core.simd_level()!r})"
    return ["-c", f"import runpy, wakeful; {choice}; runpy.run_module('wakeful', {{}}, '__main__')"]


def race(
    job: str,
    ours: Callable[[], Any],
    peers: dict[str, Callable[[], Any]],
    agree: Callable[[Any, Any], bool] = lambda a, b: bool(np.allclose(a, b, rtol=1e-9, atol=1e-12)),
    per: int = 1,
    ratio: Callable[[float, float], str] = lambda ours, theirs: f"{theirs / ours:.1f}x",
) -> Iterable[Line]:
    """Times each side, ours on `each_level`, and fails unless they give the same answer."""
    time.sleep(0.3)  # lets the last peer's idle threads stop spinning
    times, answers = zip(*(timed(ours) for _ in each_level()), strict=True)
    for name, peer in peers.items():
        peer_time, other = timed(peer)
        if not all(agree(answer, other) for answer in answers):
            raise AssertionError(f"{job}: {name} gives another answer")
        ratios = (ratio(our_time, peer_time) for our_time in times)
        yield Line(job, duration(times[0] / per), f"{name}, {duration(peer_time / per)}", *ratios)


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
