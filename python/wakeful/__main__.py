"""The process that runs the `wakeful` command."""

import atexit
import gc
import os

from wakeful import _limits


def run() -> None:
    if (cap := _limits.address_cap()) is None:
        _run()
    else:
        from wakeful import _capped

        _capped.run(_run, cap)


def _run() -> None:
    # Polars' allocator would hold a table's columns for a second after they have been copied. A
    # parent that has loaded polars hands its settings on, and the later ones count.
    settings = os.environ.get("_RJEM_MALLOC_CONF"), "dirty_decay_ms:50,muzzy_decay_ms:0"
    os.environ["_RJEM_MALLOC_CONF"] = ",".join(filter(None, settings))
    # Modules are never garbage, and searching them as they load and at exit is slow.
    gc.disable()
    from wakeful._cli import main

    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)
    main(prog_name="wakeful")


if __name__ == "__main__":
    run()
