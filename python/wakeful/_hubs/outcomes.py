"""The hub's target data, and what it said of each task on each day."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import polars as pl

from wakeful._hubs import tables
from wakeful._hubs.config import POINTS, TARGET_DATES, Config, Output
from wakeful._hubs.spelling import GAPS, NO_DAY, Label, Spelling, day_of, number_of
from wakeful._hubs.submissions import ID, KIND
from wakeful._hubs.tables import FILE, NUMBER, TEXT
from wakeful._inputs.arrays import BadValue, Floats, Indices
from wakeful._inputs.labels import Coded
from wakeful._tables.keys import distinct, positions_in
from wakeful._time.reading import read_stamps
from wakeful._time.stamps import Times

_STANDARD = "oracle-output", "time-series"
_AS_OF = "as_of"
# The as_of of a row that has none, among rows that do.
_LAST_DAY = np.datetime64("9999-01-01")


@dataclass(frozen=True)
class Source:
    """One table of target data."""

    name: str
    codes: dict[str, Indices]
    # The column of dates, and its days.
    time: str | None
    times: Times
    as_of: Times | None
    kinds: Coded
    ids: Coded
    numbers: Floats
    # What stands in the cells that hold no number.
    words: Coded


class Outcomes(NamedTuple):
    """For each task, with NaN or NaT where there is none. A category is its position."""

    latest: Floats
    # Only with as_of: the day of the first report, its value, and the value at the cutoff.
    reported: Times | None
    first: Floats
    then: Floats
    sources: list[str]
    # Counts of outcomes that were left out: given twice with different values, or unreadable.
    disputed: int
    unreadable: int
    # The tasks' columns that a table with disputed outcomes lacks.
    lacking: list[str]


def read_sources(config: Config) -> list[Source]:
    """The standard tables, or else whatever tables in the folder hold outcomes."""
    entries = sorted(config.target_data.iterdir()) if config.target_data.is_dir() else []
    entries = [path for path in entries if not path.name.startswith(".")]
    standard = [path for path in entries if tables.SUFFIX.sub("", path.name) in _STANDARD]
    sources = []
    for entry in standard or [path for path in entries if tables.SUFFIX.search(path.name)]:
        frame = _read(config, entry, bool(standard))
        if frame is not None and (source := _source(config, entry, frame)):
            sources.append(source)
    return sources


def _date_names(config: Config) -> list[str]:
    names = [config.date_column, config.time, *TARGET_DATES, "date", "truth_date", "time"]
    return [name for name in dict.fromkeys(names) if name]


def _read(config: Config, entry: Path, standard: bool) -> pl.DataFrame | None:
    """A file, or a folder of them, whose subfolders can be named like `as_of=2024-01-06`."""
    others = list(dict.fromkeys([*config.spellings, *_date_names(config), _AS_OF, KIND, ID]))
    wanted = tables.Wanted(["oracle_value", "observation", "value"], others)
    paths = sorted(entry.rglob("[!.]*")) if entry.is_dir() else [entry]
    paths, frames = [p for p in paths if tables.SUFFIX.search(p.name) and p.is_file()], []
    for batch in tables.batches(paths, wanted):
        for own, frame in tables.read(batch, wanted):
            if isinstance(frame, str):
                if standard and not frame.startswith("it has no rows"):
                    raise ValueError(f"{own[0]}: {frame}")
                continue
            folders = [_partitions(path.relative_to(entry)) for path in own]
            for name in (n for n in others if any(n in folder for folder in folders)):
                if name not in frame.columns:
                    labels = pl.Series(name, [folder.get(name) for folder in folders], pl.String)
                    frame = frame.hstack([labels.gather(frame[FILE])])
            frames.append(frame)
    if not frames:
        return None
    if any(frame.schema != frames[0].schema for frame in frames):
        frames = [frame.with_columns(pl.exclude(NUMBER).cast(pl.String)) for frame in frames]
    return pl.concat(frames, how="diagonal")


def _partitions(path: Path) -> dict[str, str]:
    pairs = (part.split("=", 1) for part in path.parts[:-1] if "=" in part)
    return {unquote(name): unquote(value) for name, value in pairs}


def _source(config: Config, entry: Path, frame: pl.DataFrame) -> Source | None:
    dates = [name for name in _date_names(config) if name in frame.columns]
    # Beside a horizon, a date like origin_date says when the forecast was made.
    if config.horizon in frame.columns:
        dates = [name for name in dates if name not in config.origins]
    keys = [name for name in config.spellings if name in frame.columns]
    if not dates and not keys:
        return None
    as_of = _days(frame, _AS_OF, entry)
    return Source(
        entry.name,
        {name: config.spellings[name].codes(tables.texts(frame, name)) for name in keys},
        dates[0] if dates else None,
        _days(frame, dates[0] if dates else "", entry),
        None if np.isnat(as_of).all() else np.where(np.isnat(as_of), _LAST_DAY, as_of),
        tables.texts(frame, KIND),
        tables.texts(frame, ID),
        frame[NUMBER].to_numpy(),
        tables.texts(frame, TEXT),
    )


def _days(frame: pl.DataFrame, name: str, entry: Path) -> Times:
    column = tables.texts(frame, name)
    labels = [(label or "").strip() for label in column.labels]
    days = np.array(list(map(day_of, labels)), "M8[D]")
    odd = [n for n, label in enumerate(labels) if np.isnat(days[n]) and label.lower() not in GAPS]
    if odd:
        try:
            stamps = read_stamps([[labels[n] for n in odd]])
            if not stamps.dated:
                raise ValueError(f"{labels[odd[0]]!r} is no date")
        except ValueError as error:
            problem = (error.problem if isinstance(error, BadValue) else str(error)).split("; ")[0]
            raise ValueError(
                f"{entry}, column {name!r}: {problem}; write dates like 2024-01-31"
            ) from None
        days[odd] = stamps.local
    return days[column.codes]


def find(
    config: Config,
    sources: Sequence[Source],
    output: Output,
    codes: dict[str, Indices],
    times: Times,
    cutoff: np.datetime64,
) -> Outcomes:
    """A table with as_of is used alone. Without one, each fills the gaps of those before it."""
    usable = [(s, *found) for s in sources if (found := _reports(config, s, output)) is not None]
    versioned = [entry for entry in usable if entry[0].as_of is not None]
    latest, first, then = (np.full(len(times), np.nan) for _ in range(3))
    reported = np.full(len(times), NO_DAY)
    names, disputed, unreadable, lacking = [], 0, 0, []
    for source, rows, values, unread in versioned[-1:] or usable:
        if (pairs := _shared_keys(config, source, rows, codes, times)) is None:
            continue
        theirs, ours = zip(*pairs or [(np.zeros(len(rows)), np.zeros(len(times)))], strict=True)
        as_of = np.zeros(len(rows), "M8[D]") if source.as_of is None else source.as_of[rows]
        # Each task and each report is known by the first task with its key.
        key_of_task, keys = np.split(
            positions_in(ours, [np.concatenate(x) for x in zip(ours, theirs, strict=True)]),
            [len(times)],
        )
        unreadable += int(np.count_nonzero(unread & (keys >= 0)))
        kept = np.flatnonzero((keys >= 0) & ~np.isnan(values))
        keys, as_of, values, doubts = _versions(output, keys[kept], as_of[kept], values[kept])
        disputed += doubts
        if doubts:
            given = {*config.origins, config.time, config.horizon}
            given |= {name for name, theirs in source.codes.items() if theirs[rows].any()}
            lacking += [name for name, x in codes.items() if name not in given and np.ptp(x)]
        if not len(keys):
            continue
        found = _last(keys, values, len(times), np.nan)[key_of_task]
        names += [source.name] * bool((np.isnan(latest) & ~np.isnan(found)).any())
        latest = np.where(np.isnan(latest), found, latest)
        if versioned:
            early = as_of <= cutoff
            then = _last(keys[early], values[early], len(times), np.nan)[key_of_task]
            first = _last(keys[::-1], values[::-1], len(times), np.nan)[key_of_task]
            reported = _last(keys[::-1], as_of[::-1], len(times), NO_DAY)[key_of_task]
    if not versioned:
        return Outcomes(latest, None, latest, latest, names, disputed, unreadable, lacking)
    return Outcomes(latest, reported, first, then, names, disputed, unreadable, lacking)


def _shared_keys(
    config: Config, source: Source, rows: Indices, codes: dict[str, Indices], times: Times
) -> list[tuple[Any, Any]] | None:
    """Their columns beside the tasks', or None if they cannot tell one time from another."""
    pairs = {name: (x[rows], codes[name]) for name, x in source.codes.items() if x[rows].any()}
    dated = not np.isnat(times).all()
    if source.time is not None and (dated or source.time not in config.origins):
        pairs[source.time] = source.times[rows], times
    elif dated and not (config.horizon in pairs and pairs.keys() & config.origins):
        return None
    return list(pairs.values())


def _last(keys: Indices, values: Any, size: int, otherwise: Any) -> Any:
    """The value at the end of each run of keys."""
    ends = np.flatnonzero(np.diff(keys, append=-1))
    found = np.full(size, otherwise)
    found[keys[ends]] = values[ends]
    return found


def _versions(
    output: Output, keys: Indices, as_of: Times, values: Floats
) -> tuple[Indices, Times, Floats, int]:
    """One value for each key and day, in order, and the number that had two."""
    if not len(keys):
        return keys, as_of, values, 0
    firsts, version_of = distinct([keys, as_of])
    low, high = np.full(len(firsts), np.inf), np.full(len(firsts), -np.inf)
    np.minimum.at(low, version_of, values)
    np.maximum.at(high, version_of, values)
    # An oracle's cdf has a row for every point that the outcome does not pass.
    agreed = np.flatnonzero((low == high) | (output.kind == "cdf"))
    agreed = agreed[np.lexsort([as_of[firsts[agreed]], keys[firsts[agreed]]])]
    return keys[firsts[agreed]], as_of[firsts[agreed]], low[agreed], len(firsts) - len(agreed)


def _reports(config: Config, source: Source, output: Output) -> tuple[Indices, Floats, Any] | None:
    """The rows that speak of this output, their outcomes, and which of them are unreadable."""
    wanted = np.ones(len(source.numbers), bool)
    for name, label in output.target.keys:
        if name in source.codes:
            wanted &= source.codes[name] == config.spellings[name].code(label)
        elif not _is_only_candidate(config, output, name):
            return None
    kinds = np.array([(kind or "").strip().lower() for kind in source.kinds.labels], str)
    plain = wanted & ~np.isin(kinds, ["pmf", "cdf"])[source.kinds.codes]
    rows = np.flatnonzero(wanted & (kinds == output.kind)[source.kinds.codes])
    # An outcome beyond a cdf's last point counts as on it, unless that is its only one.
    end = max(len(output.ids) - 1, 1)
    if output.kind in ("pmf", "cdf") and len(rows):
        places = _positions(output, source.ids.labels)[source.ids.codes[rows]]
        numbers = source.numbers[rows]
        beyond = np.where((numbers == 0) & (output.kind == "cdf"), end, np.nan)
        return rows, np.where(numbers == 1, places, beyond), (numbers != 0) & (numbers != 1)
    if not len(rows := np.flatnonzero(plain)):
        return None
    numbers = np.where(np.isinf(source.numbers[rows]), np.nan, source.numbers[rows])
    unread = np.array([x is not None for x in source.words.labels])[source.words.codes[rows]]
    if output.kind in ("quantile", *POINTS):
        return rows, numbers, unread
    points = np.array(list(map(number_of, output.ids)))
    if output.kind == "cdf" and not np.isnan(points).any():
        places = np.minimum(np.searchsorted(points, numbers), end)
        return rows, np.where(np.isnan(numbers), np.nan, places), unread
    places = _positions(output, source.words.labels)[source.words.codes[rows]]
    for place, point in enumerate(points):
        places[numbers == point] = place
    return None if np.isnan(places).all() else (rows, places, unread & np.isnan(places))


def _is_only_candidate(config: Config, output: Output, name: str) -> bool:
    """A table that does not name its target is of the hub's one target, or its one of numbers."""
    tasks = [task for one in config.rounds for task in one.tasks]
    numeric = [
        task
        for task in tasks
        if task.outputs.keys() - {"pmf", "cdf"}
        and any(task.allowed.get(n or "", {None}) != {None} for n in (config.time, config.horizon))
    ]
    labels = {dict(task.target.keys).get(name) for task in numeric or tasks}
    return labels == {dict(output.target.keys)[name]}


def _positions(output: Output, labels: Sequence[Label]) -> Floats:
    places = Spelling(output.ids).positions(labels)
    return np.where(places < 0, np.nan, places)
