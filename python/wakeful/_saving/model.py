"""What every model shares: a lock, `save` and pickling."""

import os
import threading
import weakref
from types import MappingProxyType
from typing import Any, ClassVar, TypeVar

from wakeful._saving.contents import Contents, Description, Sections, damage_reported

__all__ = ["Description", "Model", "contents_of", "damage_reported", "restored"]

_M = TypeVar("_M", bound="Model")


class Model:
    """Calls from several threads take turns."""

    _kind: ClassVar[str]
    # What else was in the model's file, such as a daily run's ledger. It is saved again as it is.
    _other_sections: Sections = MappingProxyType({})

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
        with self._lock:
            contents_of(self).write(path)

    def __getstate__(self) -> Any:
        with self._lock:
            return contents_of(self).sealed()

    def __setstate__(self, sealed: tuple[bytes, list[Any]]) -> None:
        _fill(self, Contents.unsealed(*sealed))


_LOCKS: "weakref.WeakKeyDictionary[Model, threading.RLock]" = weakref.WeakKeyDictionary()
if hasattr(os, "register_at_fork"):
    # The thread that held a lock does not exist in the child.
    os.register_at_fork(after_in_child=_LOCKS.clear)


def contents_of(model: Model) -> Contents:
    with model._lock:
        description, state = model._describe()
        return Contents({"model": model._kind, **description}, state, model._other_sections)


def restored(cls: type[_M], contents: Contents) -> _M:
    _fill(model := cls.__new__(cls), contents)
    return model


def _fill(model: Model, contents: Contents) -> None:
    with damage_reported():
        model._restore(contents.description, contents.state)
    if contents.others:
        model._other_sections = contents.others
