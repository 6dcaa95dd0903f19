"""Sizes past which work is refused at once, and not left to exhaust the machine."""

EXPERTS = 1_000_000
_ALWAYS_FITS = 2**27


def require_memory(size: int, what: str, advice: str) -> None:
    if size <= _ALWAYS_FITS:
        return
    import psutil

    free = min(psutil.virtual_memory().available, _container_limit())
    if size > free:
        raise TooLarge(
            f"{what} would take {size / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free; "
            + advice
        )


def _container_limit() -> float:
    try:
        with open("/sys/fs/cgroup/memory.max") as limit:
            return int(limit.read())
    except (OSError, ValueError):
        return float("inf")


class TooLarge(ValueError, MemoryError):
    """The result cannot fit in memory."""
