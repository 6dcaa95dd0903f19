"""Sizes past which work is refused at once, and not left to exhaust the machine."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

EXPERTS = 1_000_000
_ALWAYS_FITS = 2**27
# The addresses that new threads reserve for their stacks and heaps.
_FOR_THREADS = 2**27
# For cgroups of version 2 and 1: the file with the limit, and the line with what is in use.
_CGROUP_NAMES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


class TooLarge(ValueError, MemoryError):
    """The result cannot fit in memory."""


def require_memory(size: int, what: str, advice: str) -> None:
    if size > _ALWAYS_FITS and size > (free := _free_memory()):
        raise TooLarge(
            f"{what} would take {size / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free; "
            + advice
        )


def fits(size: int) -> bool:
    return size <= _ALWAYS_FITS or size <= _free_memory()


def how_many_fit(wanted: int, size: int) -> int:
    return wanted if wanted * size <= _ALWAYS_FITS else min(wanted, _free_memory() // size)


def return_freed_memory(size: int) -> None:
    """After work on `size` bytes. glibc keeps what other threads allocated for those threads."""
    if sys.platform == "linux" and size > _ALWAYS_FITS // 4:
        import ctypes

        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)


def address_cap() -> int | None:
    """That of `ulimit -v`, which only Linux enforces."""
    if sys.platform != "linux":
        return None
    import resource

    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if cap == resource.RLIM_INFINITY else cap


def _free_memory() -> int:
    """The least of what the machine, a container and `ulimit -v` leave."""
    import psutil

    free = [psutil.virtual_memory().available]
    if (cap := address_cap()) is not None:
        free.append(cap - psutil.Process().memory_info().vms - _FOR_THREADS)
    if sys.platform == "linux":
        free += _left_in_cgroups()
    return max(int(min(free)), 0)


def _left_in_cgroups() -> Iterator[int]:
    """This process's own group, and each above it. Cached files make way, so they do not count."""
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, name = line.split(":", 2)
            if controller not in _CGROUP_NAMES:
                continue
            limit, used = _CGROUP_NAMES[controller]
            for group in (Path(name), *Path(name).parents):
                folder = Path(f"/sys/fs/cgroup/{controller}{group}")
                with suppress(OSError, ValueError, KeyError):
                    facts = dict(
                        x.split() for x in (folder / "memory.stat").read_text().splitlines()
                    )
                    yield int((folder / limit).read_text()) - int(facts[used])
