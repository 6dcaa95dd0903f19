"""The process that runs the `wakeful` command."""

import atexit
import gc


def run() -> None:
    # Modules are never garbage, and searching them as they load and at exit is slow.
    gc.disable()
    from wakeful._cli import main

    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)
    main(prog_name="wakeful")


if __name__ == "__main__":
    run()
