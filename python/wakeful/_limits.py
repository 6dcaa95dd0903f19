"""Sizes past which work is refused at once, and not left to exhaust the machine."""

import sys
from contextlib import suppress

EXPERTS = 1_000_000
_ALWAYS_FITS = 2**27


class TooLarge(ValueError, MemoryError):
    """The result cannot fit in memory."""


def require_memory(size: int, what: str, advice: str) -> None:
    if size > _ALWAYS_FITS and size > (free := _free_memory()):
        raise TooLarge(
            f"{what} would take {size / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free; "
            + advice
        )


def how_many_fit(wanted: int, size: int) -> int:
    return wanted if wanted * size <= _ALWAYS_FITS else min(wanted, _free_memory() // size)


def return_freed_memory(size: int) -> None:
    """After work on `size` bytes. glibc keeps what other threads allocated for those threads."""
    if sys.platform == "linux" and size > _ALWAYS_FITS // 4:
        import ctypes

        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)


def _free_memory() -> int:
    import psutil

    free = psutil.virtual_memory().available
    try:
        with open("/sys/fs/cgroup/memory.max") as container_limit:
            return min(free, int(container_limit.read()))
    except (OSError, ValueError):
        return free
