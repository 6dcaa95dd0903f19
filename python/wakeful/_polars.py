"""Polars' threads do not survive `fork()`, and work that is handed to them then waits for ever."""

import os
import sys
import threading

_PATIENCE = 5.0


class _Process:
    forked_with_polars = False
    # Loaded before this module, so perhaps before a fork that it did not see.
    unproven = "polars" in sys.modules and "multiprocessing" in sys.modules


def _note_fork() -> None:
    _Process.forked_with_polars = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def require_threads() -> None:
    """To be called before any work with polars."""
    if _Process.unproven:
        _Process.unproven = False
        _Process.forked_with_polars |= not _answers()
    if _Process.forked_with_polars:
        raise ValueError(
            "this process was made by fork() after polars had been loaded, and polars would hang "
            'in it. Start workers with multiprocessing.get_context("spawn")'
        )


def _answers() -> bool:
    import multiprocessing

    import polars as pl

    if multiprocessing.parent_process() is None:
        return True
    query = pl.LazyFrame({"a": [2, 1]}).group_by("a").len()
    (thread := threading.Thread(target=query.collect, daemon=True)).start()
    thread.join(_PATIENCE)
    return not thread.is_alive()
