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
    name = os.path.realpath(path) + ".lock"
    if not os.access(name if os.path.exists(name) else os.path.dirname(name), os.W_OK):
        yield  # a reader of someone else's state, for whom DuckDB's lock is enough
        return
    lock = filelock.FileLock(name)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        say_waiting(path)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
