"""Running the command under `ulimit -v`.

Threads and allocators reserve more addresses than any estimate can foresee, and native code aborts
when it gets none. So the command runs in a child, and the parent gives the message.
"""

import ctypes
import os
import re
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

_SET_PARENT_DEATH_SIGNAL, _MOST_ARENAS = 1, -8
# A failure after the process came this near to its cap is put down to the cap.
_NEAR = 2**29


def run(command: Callable[[], None], cap: int) -> None:
    """For Linux, and before polars is loaded."""
    reader, writer = os.pipe()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # Ctrl-C may reach both processes or only the parent, so the child hears it from the parent.
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGUSR1, on_interrupt)
    if child := os.fork():
        os.close(writer)
        _outlive(child, reader, cap)
    (libc := ctypes.CDLL(None)).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    with suppress(AttributeError):
        libc.mallopt(_MOST_ARENAS, 1)  # glibc would reserve 64 MB for each thread
    # Python's own messages go out at once. Those of native code go to the parent.
    sys.stderr = os.fdopen(os.dup(2), "w", 1, sys.stderr.encoding, "backslashreplace")
    os.dup2(writer, 2)
    try:
        command()
    except (SystemExit, KeyboardInterrupt):
        raise
    except BaseException:
        peak = re.findall(r"VmPeak:\s*(\d+)", Path("/proc/self/status").read_text())
        if not peak or 1024 * int(peak[0]) < cap - _NEAR:
            raise
        os.kill(os.getpid(), signal.SIGKILL)


def _outlive(child: int, reader: int, cap: int) -> NoReturn:
    signal.signal(signal.SIGINT, lambda *_: os.kill(child, signal.SIGUSR1))
    with os.fdopen(reader, "rb") as pipe:
        said = pipe.read()
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if -code in (signal.SIGABRT, signal.SIGSEGV, signal.SIGKILL):
        print(
            f"Error: it does not fit in the {cap / 1e9:.1f} GB of memory that ulimit -v allows; "
            "raise the limit, or split the table by time and use --state",
            file=sys.stderr,
        )
        sys.exit(2)
    if code != 2:
        sys.stderr.buffer.write(said)
    sys.exit(code if code >= 0 else 128 - code)
