"""What hub-config says: the rounds, their tasks, and what a forecast of each must hold."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from itertools import product
from pathlib import Path
from typing import Any

from wakeful._hubs.spelling import Label, Spelling, day_of, label_of, number_of

KINDS = "quantile", "mean", "median", "pmf", "cdf", "sample"
POINTS, CHANCES = ("mean", "median"), ("pmf", "cdf")
TARGET_DATES = "target_end_date", "target_date"
# Where a target has only samples, the models' weights are learned from these quantiles of them.
SAMPLE_LEVELS = 0.05, 0.25, 0.5, 0.75, 0.95
_ORIGINS = "origin_date", "reference_date", "forecast_date", "nowcast_date"
# The hubverse's reader takes comments. A string is matched too, so that what it holds is kept.
_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)

Json = dict[str, Any]


@dataclass(frozen=True)
class Target:
    name: str
    # The task columns that name it, with their values.
    keys: tuple[tuple[str, Label], ...]
    id: str = field(compare=False)
    # That of its horizons.
    unit: str | None = field(compare=False)
    compositional: bool = field(compare=False)


@dataclass(frozen=True)
class Output:
    """One output type of one target."""

    target: Target
    kind: str
    # In the order in which quantiles and a cdf must rise. A point forecast has the one id None.
    ids: tuple[Label, ...]
    required: frozenset[Label]
    low: float
    high: float
    whole: bool


@dataclass(frozen=True)
class Sampling:
    # The task columns in which one trajectory does not vary.
    compound: list[str]
    least: int
    most: int
    id_length: int | None = None
    # Before schema 3 the ids were listed.
    ids: tuple[Label, ...] = ()


@dataclass(frozen=True, eq=False)
class ModelTask:
    # For each of its columns the values that must be given, and the output types that must.
    required: dict[str, list[Label]]
    required_kinds: list[str]
    sampling: Sampling | None


@dataclass(frozen=True, eq=False)
class Task:
    """A model task, for one of its targets. A column that it does not have must be missing."""

    model_task: ModelTask
    allowed: dict[str, frozenset[Label]]
    target: Target
    outputs: dict[str, Output]


@dataclass(frozen=True)
class Round:
    id: str
    day: date
    # The last day whose data a submission can have used.
    cutoff: date
    # The task column that holds the id, if one does.
    variable: str | None
    columns: list[str]
    tasks: list[Task]
    file_formats: list[str]


class Config:
    def __init__(self, folder: Path) -> None:
        path = folder / "hub-config" / "tasks.json"
        if not path.is_file():
            raise ValueError(f"{folder} is no hub: it has no hub-config/tasks.json")
        tasks, admin, data = (
            _json(path.with_stem(name)) for name in ("tasks", "admin", "target-data")
        )
        self.folder = folder
        self.model_output = folder / str(admin.get("model_output_dir") or "model-output")
        self.date_column: str | None = data.get("date_col")
        try:
            self._read_columns(tasks)
            self._read_rounds(tasks, admin)
        except KeyError as error:
            raise ValueError(f"{path}: it lacks the property {error}") from None
        except (TypeError, AttributeError, ValueError, OverflowError) as error:
            raise ValueError(f"{path}: it does not follow the hubverse schema ({error})") from None

    def _read_columns(self, config: Json) -> None:
        seasons, ids, types = config["rounds"], list[object](), set[str | None]()
        values: dict[str, list[object]] = {}
        for task in (task for season in seasons for task in season["model_tasks"]):
            for name, listed in task["task_ids"].items():
                values.setdefault(name, []).extend(_values(listed))
            for output in _outputs(task).values():
                ids += _values(_ids(output))
                types.add((output.get("value") or {}).get("type"))
        self.spellings = {name: Spelling(listed) for name, listed in values.items()}
        self.columns = list(values)
        # A hub has one type for each column, over all its rounds and output types.
        self.id_type = _id_type(config.get("output_type_id_datatype"), ids)
        self.whole = types == {"integer"}
        self.derived = {
            name for part in [config, *seasons] for name in part.get("derived_task_ids") or ()
        }
        variables = [x["round_id"] for x in seasons if x["round_id_from_variable"]]
        # The columns that say when a forecast was made, for when, and how far ahead.
        self.origins = [name for name in values if name in (*variables, *_ORIGINS)]
        dates = [n for n in values if self.spellings[n].dated and n not in self.origins]
        self.time = next((n for n in (self.date_column, *TARGET_DATES, *dates) if n in dates), None)
        self.horizon = next(
            (n for n in ("horizon", *values) if n in values and "horizon" in n), None
        )

    def _read_rounds(self, config: Json, admin: Json) -> None:
        rounds: dict[str, Round] = {}
        for one in (one for season in config["rounds"] for one in _rounds(season, admin)):
            if (other := rounds.get(one.id)) is not None:
                one = replace(other, tasks=other.tasks + one.tasks)
            rounds[one.id] = one
        self.dated = all(one.day > date.min for one in rounds.values())
        # Rounds without a date are only in order, and may know no outcome.
        self.rounds = [
            one
            if self.dated
            else replace(one, day=date(1971, 1, 1) + timedelta(n), cutoff=date.min)
            for n, one in enumerate(rounds.values())
        ]
        self.rounds.sort(key=lambda one: one.day)
        self.tasks = list(dict.fromkeys(task for one in self.rounds for task in one.tasks))
        self.outputs = list(dict.fromkeys(x for task in self.tasks for x in task.outputs.values()))
        self.target_keys = list(dict.fromkeys(n for x in self.tasks for n, _ in x.target.keys))

    def free(self, columns: list[str]) -> list[str]:
        """Without those that follow from the others."""
        implied = self.derived | ({self.time} if self.horizon in columns else set())
        return [name for name in columns if name not in implied]


def _json(path: Path) -> Json:
    if not path.is_file():
        return {}
    try:
        text = (raw := path.read_bytes()).decode(json.detect_encoding(raw))
        content = json.loads(_COMMENT.sub(lambda x: x[1] or "\n" * x[0].count("\n"), text))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: it is not JSON ({error})") from None
    if not isinstance(content, dict):
        raise ValueError(f"{path}: it must hold one JSON object")
    return content


def as_list(values: Any) -> list[Any]:
    return [] if values is None else values if isinstance(values, list) else [values]


def _values(listed: Json) -> list[object]:
    return as_list(listed.get("required")) + as_list(listed.get("optional"))


def _labels(values: object) -> list[Label]:
    return list(dict.fromkeys(map(label_of, as_list(values))))


def _outputs(task: Json) -> dict[str, Json]:
    """Before schema 1, pmf was called categorical."""
    given = task["output_type"].items()
    return {"pmf" if kind == "categorical" else kind: output for kind, output in given if output}


def _ids(output: Json) -> Json:
    """Before schema 2 they were called type_id. Since schema 3, samples give only a type."""
    if (samples := output.get("output_type_id_params")) is not None:
        return {"optional": ["text" if samples.get("type") == "character" else 1]}
    return output.get("output_type_id") or output.get("type_id") or {}


def _id_type(stated: str | None, ids: list[object]) -> str:
    if stated not in (None, "auto"):
        return str(stated)
    types = {type(x) for x in ids if label_of(x) is not None}
    if not types or not types <= {int, float}:
        return "character"
    return "integer" if types == {int} else "double"


def _rounds(season: Json, admin: Json) -> Iterator[Round]:
    """A round that states no date has the earliest there is."""
    columns = list(dict.fromkeys(n for task in season["model_tasks"] for n in task["task_ids"]))
    tasks = [one for task in season["model_tasks"] for one in _tasks(task, columns)]

    def listed(name: str) -> list[str]:
        lists = (_values(task["task_ids"].get(name, {})) for task in season["model_tasks"])
        return list(dict.fromkeys(x for values in lists for x in map(label_of, values) if x))

    def first_day(*names: str) -> date | None:
        return min(filter(None, (day_of(x) for name in names for x in listed(name))), default=None)

    variable = season["round_id"] if season["round_id_from_variable"] else None
    if variable is not None and variable not in columns:
        raise ValueError(f"round_id is {variable!r}, which is no task id")
    due = season.get("submissions_due") or {}
    formats = list(map(str, as_list(season.get("file_format") or admin.get("file_format"))))
    for name in listed(variable) if variable else [str(season["round_id"])]:
        if (base := due.get("relative_to")) is None:
            deadline = day_of(label_of(due.get("end")))
        else:
            start = day_of(name) if variable else first_day(base)
            deadline = start and start + timedelta(int(due["end"]))
        day = day_of(name) if variable else first_day(*_ORIGINS) or day_of(name) or deadline
        day = day or date.min
        own = [task for task in tasks if not variable or name in task.allowed.get(variable, ())]
        yield Round(name, day, min(day, deadline or day), variable, columns, own, formats)


def _tasks(task: Json, columns: list[str]) -> Iterator[Task]:
    listed = {name: _labels(_values(x)) or [None] for name, x in task["task_ids"].items()}
    described = [
        ({n: label_of(as_list(x)[0]) for n, x in (about.get("target_keys") or {}).items()}, about)
        for about in as_list(task.get("target_metadata"))
    ]
    names = [name for name in listed if any(name in keys for keys, _ in described)]
    names = names or ["target"] * (listed.get("target", [None]) != [None])
    outputs = _outputs(task)
    model_task = ModelTask(
        {n: _labels(x.get("required")) for n, x in task["task_ids"].items() if listed[n] != [None]},
        [kind for kind in KINDS if kind in outputs and _is_required(outputs[kind])],
        _sampling(outputs["sample"], columns) if "sample" in outputs else None,
    )
    for labels in product(*(listed[name] for name in names)):
        keys = dict(zip(names, labels, strict=True))
        about: Json = next((x for own, x in described if own.items() <= keys.items()), {})
        name = " ".join(filter(None, labels)) or str(about.get("target_id", "target"))
        target = Target(
            name,
            tuple(keys.items()),
            str(about.get("target_id", name)),
            about.get("time_unit"),
            about.get("target_type") == "compositional",
        )
        yield Task(
            model_task,
            {n: frozenset([keys[n]] if n in keys else x) for n, x in listed.items()},
            target,
            {kind: _output(target, kind, outputs[kind]) for kind in KINDS if kind in outputs},
        )


def _is_required(output: Json) -> bool:
    """Before schema 4 an output type was required by having required ids."""
    stated = output.get("is_required", output.get("output_type_id_params", {}).get("is_required"))
    return bool(_ids(output).get("required") if stated is None else stated)


def _sampling(output: Json, columns: list[str]) -> Sampling:
    if (given := output.get("output_type_id_params")) is None:
        ids, required = _labels(_values(_ids(output))), _labels(_ids(output).get("required"))
        return Sampling(columns, max(len(required), 1), len(ids), ids=tuple(ids))
    compound, length = given.get("compound_taskid_set"), given.get("max_length")
    return Sampling(
        [name for name in columns if compound is None or name in as_list(compound)],
        int(given.get("min_samples_per_task") or 1),
        int(given.get("max_samples_per_task") or 2**31),
        None if length is None else int(length),
    )


def _output(target: Target, kind: str, output: Json) -> Output:
    ids, required = _labels(_values(_ids(output))), _labels(_ids(output).get("required"))
    if kind in POINTS:
        ids = required = [None]
    elif kind == "sample":
        ids = required = _labels(list(SAMPLE_LEVELS))
    elif not ids or None in ids:
        raise ValueError(f"the {kind} output of {target.name!r} must list its output_type_id")
    elif kind == "quantile" and not all(0 <= number_of(level) <= 1 for level in ids):
        raise ValueError(f"the quantile levels of {target.name!r} must be from 0 to 1")
    elif kind != "pmf" and not any(math.isnan(number_of(x)) for x in ids):
        ids.sort(key=number_of)
    elif kind != "pmf" and all(map(day_of, ids)):
        ids.sort(key=str)
    value = output.get("value") or {}
    low, high = (0.0, 1.0) if kind in CHANCES else (-math.inf, math.inf)
    low = max(low, float(low if value.get("minimum") is None else value["minimum"]))
    high = min(high, float(high if value.get("maximum") is None else value["maximum"]))
    whole = value.get("type") == "integer" and kind not in CHANCES
    return Output(target, kind, tuple(ids), frozenset(required), low, high, whole)
