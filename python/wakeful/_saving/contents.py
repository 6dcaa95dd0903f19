"""What a saved file holds, and the migrations that bring an old one up to date."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wakeful import _core
from wakeful._saving import codec
from wakeful._saving.atomic import replacing

Description = dict[str, Any]
# By name, each section's version and content.
Sections = Mapping[str, tuple[int, bytes]]

_VERSION = 2
# Earlier releases cannot read a combiner's state. The core fills in what one of theirs lacks.
_COMBINER_STATE = 4


@dataclass(frozen=True)
class Contents:
    description: Description
    state: bytes
    others: Sections

    def sealed(self) -> tuple[bytes, list[Any]]:
        """The file's bytes, and the objects that have no saved form."""
        foreign: list[Any] = []
        text = codec.dumps(self.description, foreign).encode()
        version = _COMBINER_STATE if self.description["model"] == "Combiner" else _VERSION
        own = {"description": (_VERSION, text), "state": (version, self.state)}
        return _core.seal([(name, *part) for name, part in {**own, **self.others}.items()]), foreign

    def as_bytes(self) -> bytes:
        data, foreign = self.sealed()
        require_plain(foreign)
        return data

    def write(self, path: str | os.PathLike[str]) -> None:
        if is_state(path):
            raise ValueError(
                f"{os.fspath(path)} is a state, whose history would be lost; save the model "
                "elsewhere"
            )
        data = self.as_bytes()
        with replacing(path) as file:
            file.write(data)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Contents":
        return cls.unsealed(Path(path).read_bytes(), [])

    @classmethod
    def unsealed(cls, data: bytes, foreign: list[Any]) -> "Contents":
        sections = {name: (version, part) for name, version, part in _core.unseal(data)}
        for name, newest in [("description", _VERSION), ("state", _COMBINER_STATE)]:
            require_version(name, sections.get(name, (0,))[0], newest)
        with damage_reported():
            (_, text), (version, state) = sections.pop("description"), sections.pop("state")
            contents = cls(dict(codec.loads(text.decode(), foreign)), state, sections)
            return _from_format_1(contents) if version == 1 else contents


def is_state(path: str | os.PathLike[str]) -> bool:
    """Whether it is a DuckDB file."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(12)[8:] == b"DUCK"


def _from_format_1(old: Contents) -> Contents:
    description, state, others = dict(old.description), old.state, {}
    if description["model"] in ("Learner", "RateEstimator"):
        state = _core.Learner.upgraded(state)
    elif description["model"] == "Combiner":
        state = state and _core.Combiner.upgraded(state)
        if (notes := description.pop("notes")) is not None:
            others["daily"] = 1, codec.dumps(notes, []).encode()
    return Contents(description, state, others)


def require_plain(foreign: list[Any]) -> None:
    if foreign:
        raise ValueError(
            f"this model holds {foreign[0]!r}, which cannot be saved because loading a model "
            "runs no code; pickle the model instead"
        )


def require_version(section: str, found: int, newest: int) -> None:
    if found > newest:
        raise ValueError(
            f"the model's section {section!r} has version {found} and this wakeful reads {newest}: "
            "upgrade wakeful"
        )


@contextmanager
def named_in_errors(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        prefix = f"{os.fspath(path)}: "
        raise ValueError(prefix + str(error).removeprefix(prefix)) from error.__cause__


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
