"""What every model shares: a lock, `save` and pickling."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from wakeful import _core
from wakeful._saving import codec
from wakeful._saving.atomic import replacing

Description = dict[str, Any]


class Model:
    """Calls from several threads take turns."""

    _kind: ClassVar[str]

    @property
    def _lock(self) -> threading.RLock:
        # Kept outside the instance, whose attributes scikit-learn inspects and copies.
        return _LOCKS.get(self) or _LOCKS.setdefault(self, threading.RLock())

    def _describe(self) -> tuple[Description, bytes]:
        """The settings and labels, and the numeric state."""
        raise NotImplementedError

    def _restore(self, description: Description, state: bytes) -> None:
        """Sets up a blank instance from what `_describe` gave, checking all of it."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file for `wakeful.load`. It is replaced whole or not at all."""
        data, foreign = self._seal()
        if foreign:
            raise ValueError(
                f"this model holds {foreign[0]!r}, which cannot be saved because loading a model "
                "runs no code; pickle the model instead"
            )
        with replacing(path) as file:
            file.write(data)

    def _seal(self) -> tuple[bytes, list[Any]]:
        foreign: list[Any] = []
        with self._lock:
            description, state = self._describe()
            text = codec.dumps({"model": self._kind, **description}, foreign)
        return _core.seal(text, state), foreign

    def __getstate__(self) -> Any:
        return self._seal()

    def __setstate__(self, sealed: tuple[bytes, list[Any]]) -> None:
        description, state = unseal(*sealed)
        with damage_reported():
            self._restore(description, state)


_LOCKS: "weakref.WeakKeyDictionary[Model, threading.RLock]" = weakref.WeakKeyDictionary()


def unseal(data: bytes, foreign: list[Any]) -> tuple[Description, bytes]:
    text, state = _core.unseal(data)
    with damage_reported():
        return dict(codec.loads(text, foreign)), state


@contextmanager
def damage_reported() -> Iterator[None]:
    """A description of the wrong shape fails in many ways, and all mean the same."""
    prefix = "the saved model is damaged: "
    try:
        yield
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise ValueError(prefix + str(error).removeprefix(prefix)) from error
