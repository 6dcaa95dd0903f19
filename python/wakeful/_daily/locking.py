"""One run at a time on a state."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

import filelock


def say_waiting(path: str) -> None:
    logging.getLogger("wakeful").warning("Waiting for another run that is using %s.", path)


@contextmanager
def locked(path: str) -> Iterator[None]:
    """DuckDB's own lock neither waits, nor keeps threads apart, nor covers a new file."""
    if not os.access(os.path.dirname(real := os.path.realpath(path)), os.W_OK):
        yield  # nobody writes there
        return
    lock = filelock.FileLock(real + ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        say_waiting(path)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
