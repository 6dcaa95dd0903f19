"""Refusals that carry their remedy as data, and options worded for Python or for the command."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

# Changes to a call's options. None takes an option away.
Remedy = Mapping[str, object]

_FLAGS = ContextVar("flags", default=False)


class Refusal(ValueError):
    """Bad input. Whoever knows the call that was made words the corrected one."""

    def __init__(self, problem: str, remedy: Remedy | None = None) -> None:
        super().__init__(problem)
        self.problem, self.remedy = problem, dict(remedy or {})
        self.corrected = ""

    def cause(self) -> str:
        return self.problem

    def __str__(self) -> str:
        return f"{self.cause()}. {self.corrected}" if self.corrected else self.cause()


@contextmanager
def in_flags() -> Iterator[None]:
    """Messages that are made inside speak of flags, and not of keywords."""
    token = _FLAGS.set(True)
    try:
        yield
    finally:
        _FLAGS.reset(token)


def speaks_flags() -> bool:
    return _FLAGS.get()


def option(name: str, value: object = None) -> str:
    """`series=` or `series='shop'`; for the command, `--series` or `--series shop`."""
    if _FLAGS.get():
        return shlex.join(flag_words(name, True if value is None else value))
    return f"{name}=" + ("" if value is None else literal(value))


def literal(value: object) -> str:
    """As it is written in a program that has imported wakeful."""
    module = type(value).__module__
    return f"{module}.{value!r}" if module.startswith("wakeful.") else repr(value)


def flag_words(name: str, value: object) -> list[str]:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    if (levels := getattr(value, "level", None)) is not None:
        value = "pinball:" + ",".join(map(str, levels if isinstance(levels, tuple) else [levels]))
    if isinstance(value, Mapping):
        value = [f"{ours}={theirs}" for ours, theirs in value.items()]
    texts = list(map(str, value if isinstance(value, list | tuple) else [value]))
    if name != "missing" and not any("," in text for text in texts):
        texts = [",".join(texts)]
    return [word for text in texts for word in (f"--{flag}", text)]
