"""What a user gives as a table: one source, a list of parts, or one for each forecaster."""

import glob
import os
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from wakeful._inputs.frames import is_frame
from wakeful._io import reading
from wakeful._io.grid import Wanted
from wakeful._io.sheet import Sheet
from wakeful._tables.frames import Tables
from wakeful._tables.options import Options
from wakeful._tables.resolving import resolve
from wakeful._tables.table import ForecastTable
from wakeful._wording import Refusal, option

_NIXTLA = ["unique_id", "ds", "cutoff"]


def _is_table(source: object) -> bool:
    return is_frame(source) or reading.is_file(source)


def _matching(source: object) -> list[object]:
    """The files that a pattern like cv/*.parquet stands for."""
    if isinstance(source, str | os.PathLike) and not os.path.exists(source):
        return [*sorted(glob.glob(os.fspath(source), recursive=True))] or [source]
    return [source]


def _is_columns(source: object) -> bool:
    return isinstance(source, Mapping) and all(
        hasattr(x, "__len__") and not isinstance(x, str) for x in source.values()
    )


@dataclass(frozen=True)
class Sources:
    """They can be read again and again, with other options."""

    forecasts: list[Any]
    # The forecaster of each part, if the user named them.
    names: list[Hashable] | None
    outcomes: list[Any]

    @classmethod
    def of(cls, forecasts: Any, outcomes: Any, stack: ExitStack) -> "Sources":
        def parts(given: Any) -> list[Any]:
            several = (
                isinstance(given, list | tuple)
                and given
                and all(_is_table(x) or _is_columns(x) for x in given)
            )
            return [x for source in (given if several else [given]) for x in _matching(source)]

        named = (
            isinstance(forecasts, Mapping)
            and forecasts
            and all(_is_table(x) or _is_columns(x) for x in forecasts.values())
        )
        ours, theirs = (
            list(forecasts.values()) if named else parts(forecasts),
            [] if outcomes is None else parts(outcomes),
        )
        if sum(isinstance(source, str) and source == "-" for source in [*ours, *theirs]) > 1:
            raise ValueError(
                f"standard input can be only one of the tables and {option('outcomes')}"
            )
        ours, theirs = (
            [reading.opened(source, stack) for source in each] for each in (ours, theirs)
        )
        return cls(ours, list(forecasts) if named else None, theirs)

    def paths(self) -> dict[str, list[str]]:
        return {
            role: [x.title for x in sources if isinstance(x, reading.File) and x.copy is None]
            for role, sources in {
                "the input": self.forecasts,
                option("outcomes"): self.outcomes,
            }.items()
        }

    def resolved(self, options: Options, progress: bool = False) -> tuple[Tables, ForecastTable]:
        return resolve(*self.read(options, progress), options)

    def read(
        self, options: Options, progress: bool = False
    ) -> tuple[list[Sheet], list[Hashable] | None, list[Sheet]]:
        ours, theirs = self.readers(options, progress)
        return [read() for read in ours], self.names, [read() for read in theirs]

    def readers(
        self, options: Options, progress: bool = False
    ) -> tuple[list[Callable[[], Sheet]], list[Callable[[], Sheet]]]:
        """One for each part of the forecasts, and for each of the outcomes."""
        nixtla = _NIXTLA * (options.layout == "nixtla")
        keys = [*options.time, *options.series, *options.by, *options.context]
        keys += [*nixtla, options.known_column]
        texts = _spelled(*keys, *options.issued, options.forecaster, options.level, options.horizon)
        target = _spelled(None if self.outcomes else options.outcome_name)
        wanted = Wanted(
            [*texts, *target, *_spelled(*(options.experts or ()), *options.value)],
            [*texts, *_NIXTLA],
        )
        titles = self.names or [f"part {n + 1}" for n in range(len(self.forecasts))]
        titles = titles if len(titles) > 1 or self.names else [""]
        sheets = [
            partial(reading.read, source, wanted, options.dialect, str(title), progress)
            for source, title in zip(self.forecasts, titles, strict=True)
        ]
        if not any(map(reading.is_file, [*self.forecasts, *self.outcomes])):
            for name in ("sheet", "encoding", "skip_footer", "number_repeats"):
                if (
                    getattr(options.dialect, name) not in (None, False)
                    and options.precedent is None
                ):
                    raise Refusal(f"{option(name)} is for files, and this is a frame", {name: None})
        texts = _spelled(*keys, *options.outcome_keys.values())
        wanted = Wanted([*texts, *_spelled(options.outcome_name)], [*texts, *_NIXTLA])
        # A sheet's name holds for the outcomes only where they are in the same workbook.
        files, elsewhere = [x for x in self.forecasts if isinstance(x, reading.File)], []
        for source in self.outcomes:
            same = isinstance(source, reading.File) and source in files
            dialect = options.dialect if same else replace(options.dialect, sheet=None)
            elsewhere.append(partial(reading.read, source, wanted, dialect, "outcomes", progress))
        return list(sheets), list(elsewhere)


def _spelled(*names: Hashable) -> list[str]:
    """The names by which a file's header is found."""

    def each() -> Iterator[str]:
        for name in (str(name) for name in names if name is not None):
            yield from (name, *name.split(","))

    return list(dict.fromkeys(each()))
