"""What hub-config says: the rounds, their tasks, and what a forecast of each must hold."""

import json
import math
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from wakeful._hubs.spelling import NO_DAY, Label, Spelling, day_of, label_of, number_of

KINDS = "quantile", "mean", "median", "pmf", "cdf"
POINTS = "mean", "median"
TARGET_DATES = "target_end_date", "target_date"
_ORIGINS = "origin_date", "reference_date", "forecast_date", "nowcast_date"
# The cutoff of a round without a date, which may know no outcome.
_NEVER = np.datetime64("0001-01-01")


@dataclass(frozen=True)
class Target:
    name: str
    # The task columns that name it, with their values.
    keys: tuple[tuple[str, Label], ...]
    id: str = field(compare=False)
    # That of its horizons.
    unit: str | None = field(compare=False)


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
class Task:
    """A model task, for one of its targets. A column that it does not have must be missing."""

    allowed: dict[str, frozenset[Label]]
    target: Target
    outputs: dict[str, Output]
    needs_samples: bool


@dataclass(frozen=True)
class Round:
    id: str
    day: np.datetime64
    # The last day whose data a submission can have used.
    cutoff: np.datetime64
    # The task column that holds the id, if one does.
    variable: str | None
    columns: list[str]
    tasks: list[Task]


class Config:
    def __init__(self, folder: Path) -> None:
        path = folder / "hub-config" / "tasks.json"
        if not path.is_file():
            raise ValueError(f"{folder} is no hub: it has no hub-config/tasks.json")
        tasks, admin, data = (
            _json(path.with_stem(name)) for name in ("tasks", "admin", "target-data")
        )
        self.model_output = folder / str(admin.get("model_output_dir") or "model-output")
        self.target_data = folder / "target-data"
        self.date_column: str | None = data.get("date_col")
        try:
            self._read(tasks)
        except KeyError as error:
            raise ValueError(f"{path}: it lacks the property {error}") from None
        except (TypeError, AttributeError, ValueError) as error:
            raise ValueError(f"{path}: it does not follow the hubverse schema ({error})") from None

    def _read(self, config: dict[str, Any]) -> None:
        seasons = config["rounds"]
        values: dict[str, list[Any]] = {}
        ids = []
        for task in (task for season in seasons for task in season["model_tasks"]):
            for name, listed in task["task_ids"].items():
                values.setdefault(name, []).extend(_values(listed))
            ids += [x for output in _outputs(task).values() for x in _values(_ids(output))]
        self.spellings = {name: Spelling(listed) for name, listed in values.items()}
        self.id_type = _id_type(config.get("output_type_id_datatype"), ids)
        self.derived = {
            name for part in [config, *seasons] for name in part.get("derived_task_ids") or ()
        }

        rounds: dict[str, Round] = {}
        for one in (one for season in seasons for one in _rounds(season)):
            if (other := rounds.get(one.id)) is not None:
                one = replace(other, tasks=other.tasks + one.tasks)
            rounds[one.id] = one
        self.dated = not any(np.isnat(one.day) for one in rounds.values())
        self.rounds = [
            one if self.dated else replace(one, day=np.datetime64(n, "D"), cutoff=_NEVER)
            for n, one in enumerate(rounds.values())
        ]
        self.rounds.sort(key=lambda one: int(one.day.astype(np.int64)))

        variables = [one.variable for one in self.rounds if one.variable]
        # The columns that say when a forecast was made, for when, and how far ahead.
        self.origins = [name for name in values if name in (*variables, *_ORIGINS)]
        dates = [n for n in values if self.spellings[n].dated and n not in self.origins]
        self.time = next((n for n in (self.date_column, *TARGET_DATES, *dates) if n in dates), None)
        self.horizon = next(
            (n for n in ("horizon", *values) if n in values and "horizon" in n), None
        )


def _json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes()) if path.is_file() else {}
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: it is not JSON ({error})") from None
    if not isinstance(content, dict):
        raise ValueError(f"{path}: it must hold one JSON object")
    return content


def _as_list(values: Any) -> list[Any]:
    return [] if values is None else values if isinstance(values, list) else [values]


def _values(listed: dict[str, Any]) -> list[Any]:
    return _as_list(listed.get("required")) + _as_list(listed.get("optional"))


def _outputs(task: dict[str, Any]) -> dict[str, Any]:
    """Before schema 1, pmf was called categorical."""
    given = task["output_type"].items()
    return {"pmf" if kind == "categorical" else kind: output for kind, output in given if output}


def _ids(output: dict[str, Any]) -> dict[str, Any]:
    """Before schema 2 they were called type_id. Since schema 3, samples give only a type."""
    if (samples := output.get("output_type_id_params")) is not None:
        return {"required": ["text" if samples.get("type") == "character" else 1]}
    return output.get("output_type_id") or output.get("type_id") or {}


def _id_type(stated: str | None, ids: list[Any]) -> str:
    if stated not in (None, "auto"):
        return str(stated)
    types = {type(x) for x in ids if label_of(x) is not None}
    return "integer" if types == {int} else "double" if types <= {int, float} else "character"


def _rounds(season: dict[str, Any]) -> list[Round]:
    tasks = [one for task in season["model_tasks"] for one in _tasks(task)]
    columns = list(dict.fromkeys(n for task in season["model_tasks"] for n in task["task_ids"]))

    def listed(name: str) -> list[str]:
        lists = (_values(task["task_ids"].get(name, {})) for task in season["model_tasks"])
        return list(dict.fromkeys(x for values in lists for x in map(label_of, values) if x))

    def first_day(*names: str) -> np.datetime64:
        days = np.array([day_of(label) for name in names for label in listed(name)], "M8[D]")
        return np.sort(np.append(days, NO_DAY))[0]  # type: ignore[no-any-return]

    variable = season["round_id"] if season["round_id_from_variable"] else None
    if variable is not None and variable not in columns:
        raise ValueError(f"round_id is {variable!r}, which is no task id")
    due, rounds = season.get("submissions_due") or {}, []
    for name in listed(variable) if variable else [str(season["round_id"])]:
        if (base := due.get("relative_to")) is None:
            deadline = day_of(label_of(due.get("end")))
        else:
            deadline = (day_of(name) if variable else first_day(base)) + int(due["end"])
        days = [day_of(name)] if variable else [first_day(*_ORIGINS), day_of(name), deadline]
        day = next((day for day in days if not np.isnat(day)), NO_DAY)
        own = [task for task in tasks if not variable or name in task.allowed.get(variable, ())]
        rounds.append(Round(name, day, np.fmin(day, deadline), variable, columns, own))
    return rounds


def _tasks(task: dict[str, Any]) -> list[Task]:
    listed = {
        name: list(dict.fromkeys(map(label_of, _values(values)))) or [None]
        for name, values in task["task_ids"].items()
    }
    described = [
        ({n: label_of(_as_list(x)[0]) for n, x in (about.get("target_keys") or {}).items()}, about)
        for about in _as_list(task.get("target_metadata"))
    ]
    names = [name for name in listed if any(name in keys for keys, _ in described)]
    names = names or ["target"] * (listed.get("target", [None]) != [None])
    outputs, tasks = _outputs(task), []
    samples = outputs.get("sample", {})
    needs_samples = bool(samples.get("output_type_id_params", {}).get("is_required"))
    for labels in product(*(listed[name] for name in names)):
        keys = dict(zip(names, labels, strict=True))
        about: dict[str, Any] = next((x for own, x in described if own.items() <= keys.items()), {})
        name = " ".join(filter(None, labels)) or str(about.get("target_id", "target"))
        target = Target(
            name, tuple(keys.items()), str(about.get("target_id", name)), about.get("time_unit")
        )
        tasks.append(
            Task(
                {n: frozenset([keys[n]] if n in keys else x) for n, x in listed.items()},
                target,
                {kind: _output(target, kind, outputs[kind]) for kind in KINDS if kind in outputs},
                needs_samples or bool(samples.get("is_required")),
            )
        )
    return tasks


def _output(target: Target, kind: str, output: dict[str, Any]) -> Output:
    ids = list(dict.fromkeys(map(label_of, _values(_ids(output)))))
    required = frozenset(map(label_of, _as_list(_ids(output).get("required"))))
    if kind in POINTS:
        ids, required = [None], frozenset([None])
    elif not ids or None in ids:
        raise ValueError(f"the {kind} output of {target.name!r} must list its output_type_id")
    elif kind == "quantile" and not all(0 <= number_of(level) <= 1 for level in ids):
        raise ValueError(f"the quantile levels of {target.name!r} must be from 0 to 1")
    elif kind != "pmf" and not any(math.isnan(number_of(x)) for x in ids):
        ids.sort(key=number_of)
    elif kind != "pmf" and not any(np.isnat(day_of(x)) for x in ids):
        ids.sort(key=str)
    value = output.get("value") or {}
    low, high = (0.0, 1.0) if kind in ("pmf", "cdf") else (-math.inf, math.inf)
    low = max(low, float(low if value.get("minimum") is None else value["minimum"]))
    high = min(high, float(high if value.get("maximum") is None else value["maximum"]))
    whole = value.get("type") == "integer" and kind not in ("pmf", "cdf")
    return Output(target, kind, tuple(ids), required, low, high, whole)
