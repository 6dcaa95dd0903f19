"""Writing a file so that it is either as it was or whole."""

import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl


def descriptor_of(path: str | os.PathLike[str]) -> int | None:
    """The open file of this process that a path like /dev/stdout stands for."""
    name = os.path.abspath(path)
    for _ in range(40):
        folder, last = os.path.split(name)
        folder = os.path.realpath(folder)
        if last.isdigit() and re.fullmatch(rf"/dev/fd|/proc/{os.getpid()}(/task/\d+)?/fd", folder):
            return int(last)
        if not os.path.islink(name):
            break
        name = os.path.join(folder, os.readlink(name))
    return None


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    # The shell chose whether such a file is appended to; opening it anew would empty it.
    if (descriptor := descriptor_of(path)) is not None and os.path.exists(path):
        with open(descriptor, "wb", closefd=False) as stream:
            yield stream
        return
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as device:  # a pipe or a device cannot be replaced
            yield device
        return
    target = Path(os.path.realpath(path))
    stem = f".{os.fsencode(target.name)[:200].decode(errors='ignore')[:100]}."
    draft = target.with_name(f"{stem}{os.urandom(4).hex()}.tmp")
    _remove_abandoned(target.parent, stem)
    try:
        with ExitStack() as until_renamed:
            with open(draft, "xb") as file:
                until_renamed.enter_context(_claimed(file))
                with suppress(FileNotFoundError):
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
        sync_folder(target.parent)
    except OSError as error:
        if error.errno is not None and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _claimed(file: BinaryIO) -> Iterator[None]:
    """A lock that outlasts the closing of `file`, and that ends with the process."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            stack.callback(os.close, held := os.dup(file.fileno()))
            with suppress(OSError):  # not every file system has locks
                fcntl.flock(held, fcntl.LOCK_EX)
        yield


def _remove_abandoned(folder: Path, stem: str) -> None:
    """Drafts that a killed process left behind."""
    pattern = re.compile(re.escape(stem) + r"[0-9a-f]{8}\.tmp")
    with suppress(OSError):
        for name in filter(pattern.fullmatch, os.listdir(folder)):
            with suppress(OSError):
                _remove_if_free(folder / name)


def _remove_if_free(draft: Path) -> None:
    status = draft.stat()
    old = time.time() - status.st_mtime > 60
    if sys.platform == "win32":
        if old:  # Windows refuses while the file is open
            draft.unlink()
    elif draft.is_file() and (old or status.st_size):  # a new, empty one may not be locked yet
        with open(draft, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            draft.unlink()


def sync_folder(folder: Path) -> None:
    """A rename survives a power cut only once its folder is written."""
    with suppress(OSError):  # Windows, and some file systems, cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            getattr(os, "fdatasync", os.fsync)(descriptor)  # only its entries matter
        finally:
            os.close(descriptor)
