"""The hub's tables of outcomes, of which only the rows that some task asks for are kept."""

import glob
import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from wakeful._hubs import tables
from wakeful._hubs.columns import AS_OF, FILE, ID, KIND, NUMBER, TEXT, TIME
from wakeful._hubs.config import TARGET_DATES, Config
from wakeful._hubs.spelling import day_of, days_of
from wakeful._inputs.arrays import GAPS, BadValue
from wakeful._time.reading import read_stamps
from wakeful._wording import Refusal, option

_ORACLE = "oracle-output"
_STANDARD = _ORACLE, "time-series"
_VALUES = "oracle_value", "observation", "value"
_DAY = re.compile(r"(?<!\d)((?:19|20)\d\d)-?(\d\d)-?(\d\d)(?!\d)")


@dataclass(frozen=True)
class Source:
    """One table: those of the task columns that it has, TIME, AS_OF, KIND, ID, NUMBER and TEXT."""

    name: str
    rows: pl.DataFrame
    # The column that TIME is from.
    time: str | None
    versioned: bool

    @property
    def is_oracle(self) -> bool:
        return tables.SUFFIX.sub("", self.name) == _ORACLE


def read(config: Config, elsewhere: Path | None, tasks: pl.DataFrame) -> list[Source]:
    """The standard tables, or else whatever tables there are that hold outcomes."""
    root = config.folder / "target-data" if elsewhere is None else elsewhere
    entries = sorted(root.glob("[!.]*")) if root.is_dir() else []
    standard = [path for path in entries if tables.SUFFIX.sub("", path.name) in _STANDARD]
    if standard or elsewhere is None:
        entries = standard or [path for path in entries if tables.SUFFIX.search(path.name)]
        found = {path.name: {x: _partitions(x, path) for x in _files(path)} for path in entries}
    else:
        found = _tables_at(elsewhere)
    strict = bool(standard) or (elsewhere is not None and len(found) == 1)
    sources = [_Reader(config, tasks, name, files).source(strict) for name, files in found.items()]
    if elsewhere is not None and not any(sources):
        raise Refusal(
            f"{option('outcomes')}: {elsewhere} has no table with a date or a task column, and one "
            f"of the columns {', '.join(_VALUES)}"
        )
    return [source for source in sources if source is not None]


def _files(entry: Path) -> list[Path]:
    if not entry.is_dir():
        return [entry]
    return [x for x in sorted(entry.rglob("[!.]*")) if tables.SUFFIX.search(x.name) and x.is_file()]


def _partitions(path: Path, root: Path) -> dict[str, str]:
    """Folders can be named like `as_of=2024-01-06`."""
    pairs = (part.split("=", 1) for part in path.relative_to(root).parts[:-1] if "=" in part)
    return {unquote(n): unquote(x).replace("__HIVE_DEFAULT_PARTITION__", "") for n, x in pairs}


def _tables_at(place: Path) -> dict[str, dict[Path, dict[str, str]]]:
    """Files whose paths differ only in a date are snapshots of one table, as of that date."""
    root = place if place.is_dir() else place.parent
    while glob.has_magic(str(root)) and not root.exists():
        root = root.parent
    entries = [place] if place.exists() else sorted(root.glob(str(place.relative_to(root))))
    if not entries:
        raise Refusal(f"{option('outcomes')}: there is no file or folder {place}")
    found: dict[str, dict[Path, dict[str, str]]] = {}
    for path in (path for entry in entries for path in _files(entry)):
        name, columns = path.relative_to(root).as_posix(), _partitions(path, root)
        if columns:
            name = re.sub(r"/?[^/]*=.*", "", name) or root.resolve().name
        elif days := [x for x in _DAY.findall(name) if day_of("-".join(x))]:
            name, columns = _DAY.sub("*", name), {AS_OF: "-".join(days[-1])}
        found.setdefault(name, {})[path] = columns
    for name, files in list(found.items()):
        # The date of a lone file says when it was saved, and not when its outcomes were known.
        if len(files) == 1 and AS_OF in files[path := next(iter(files))]:
            del found[name]
            found[path.name] = {path: {}}
    return found


class _Reader:
    def __init__(
        self, config: Config, tasks: pl.DataFrame, name: str, files: dict[Path, dict[str, str]]
    ) -> None:
        self._config, self._tasks, self._name, self._files = config, tasks, name, files
        dates = [config.date_column, config.time, *TARGET_DATES, "date", "truth_date", "time"]
        self._dates = [name for name in dict.fromkeys(dates) if name]
        self._time: str | None = None
        self._versioned = False
        self._asked: dict[tuple[str, ...], pl.DataFrame] = {}

    def source(self, strict: bool) -> Source | None:
        names = list(dict.fromkeys([*self._config.columns, *self._dates, KIND, ID]))
        aliases = (AS_OF, "as_of_date"), (AS_OF, "as_of")
        wanted, frames = tables.Wanted(_VALUES, names, aliases, self._kept), list[pl.DataFrame]()
        problems = []
        for batch in tables.batches(self._asked_files(), wanted):
            for paths, frame in tables.read(batch, wanted):
                if not isinstance(frame, str):
                    frames += [frame] * bool(frame.width)
                elif not frame.startswith("it has no rows"):
                    problems.append(f"{paths[0]}: {frame}")
        # One snapshot that cannot be read would leave its rounds with older versions.
        if problems and (strict or frames):
            raise Refusal(problems[0])
        if not frames:
            return None
        return Source(self._name, pl.concat(frames, how="diagonal"), self._time, self._versioned)

    def _asked_files(self) -> list[Path]:
        """Without partitions of which no task asks. The first stays, to show what the table is."""
        config = self._config
        names = [name for name in config.columns if name not in (*config.target_keys, *self._dates)]
        asked = {name: {None, *self._tasks[name].unique()} for name in names}
        return [
            path
            for n, (path, own) in enumerate(self._files.items())
            if not n or all(config.spellings[x].meant(own.get(x)) in asked[x] for x in names)
        ]

    def _kept(self, frame: pl.DataFrame, paths: list[Path]) -> pl.DataFrame:
        config = self._config
        for name in {name for path in paths for name in self._files[path]}:
            if (column := AS_OF if name in ("as_of", "as_of_date") else name) not in frame.columns:
                labels = pl.Series(column, [self._files[x].get(name) for x in paths], pl.String)
                frame = frame.with_columns(labels.gather(frame[FILE]))
        dates = [name for name in self._dates if name in frame.columns]
        # Beside a horizon, a date like origin_date says when the forecast was made.
        if config.horizon in frame.columns:
            dates = [name for name in dates if name not in config.origins]
        time = dates[0] if dates else None
        keys = [
            n for n in config.columns if n in frame.columns and (n != time or n in config.origins)
        ]
        if time is None and not keys:
            return pl.DataFrame()
        rows = pl.DataFrame(
            [
                *(
                    config.spellings[n].respelt(tables.text_in(frame, n), self._tasks[n])
                    for n in keys
                ),
                _days(frame, time or TIME, paths).alias(TIME),
                _days(frame, AS_OF, paths),
            ]
        )
        self._time = self._time or time
        self._versioned |= rows[AS_OF].null_count() < len(rows)
        frame = frame[places := self._wanted(rows, keys, time)]
        words = [KIND, ID, TEXT, *(n for n in frame.columns if n.startswith(tables.OTHER))]
        cells = (tables.text_in(frame, name).cast(pl.Categorical) for name in words)
        return rows[places].with_columns(frame[NUMBER], *cells)

    def _wanted(self, rows: pl.DataFrame, keys: list[str], time: str | None) -> pl.Series:
        """The rows that can be some task's, and one of each target to show that it is there."""
        config, rows = self._config, rows.with_row_index(FILE)
        full = tuple(n for n in (*keys, TIME) if n != time and not rows[n].null_count())
        if full not in self._asked:
            tasks = self._tasks
            if time in config.origins:
                tasks = tasks.with_columns(pl.coalesce(TIME, days_of(time)))
            self._asked[full] = tasks.select(full).unique()
        asked = rows.join(self._asked[full], full, "semi") if full else rows
        for name in (name for name in (*keys, TIME) if name not in full and name != time):
            asked = asked.filter(
                pl.col(name).is_in(self._tasks[name].unique().implode()).fill_null(True)
            )
        targets = [name for name in config.target_keys if name in keys]
        firsts = rows.unique(targets, keep="first") if targets else rows[:1]
        return pl.concat([asked[FILE], firsts[FILE]]).unique().sort()


def _days(frame: pl.DataFrame, name: str, paths: list[Path]) -> pl.Series:
    if name in frame.columns and frame[name].dtype == pl.Date:
        return frame[name]
    cells = tables.text_in(frame, name)
    texts = cells.unique(maintain_order=True).drop_nulls().to_list()
    days: dict[str, date | None] = {text: day_of(text.strip()) for text in texts}
    if odd := [x for x, day in days.items() if day is None and x.strip().lower() not in GAPS]:
        try:
            if not (stamps := read_stamps([[text.strip() for text in odd]])).dated:
                raise ValueError(f"{odd[0]!r} is no date")
        except ValueError as error:
            problem = (error.problem if isinstance(error, BadValue) else str(error)).split("; ")[0]
            path = paths[frame[FILE].filter(cells == odd[0])[0]]
            column = "as_of" if name == AS_OF else name
            raise Refusal(
                f"{path}, column {column!r}: {problem}; write dates like 2024-01-31"
            ) from None
        days |= zip(odd, stamps.local.astype("M8[D]").tolist(), strict=True)
    found = pl.Series(name, list(days.values()), pl.Date)
    return found.gather(cells.cast(pl.Enum(texts)).to_physical())
