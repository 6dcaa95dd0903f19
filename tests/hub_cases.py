"""Small invented hubs, and a check of a submission that is written from the hubverse's rules."""

import json
from datetime import date, timedelta
from itertools import product

import numpy as np
import polars as pl

import wakeful

DAYS = [str(date(2024, 1, 6) + timedelta(weeks=n)) for n in range(12)]
ROUNDS, LEVELS, PLACES = DAYS[1:9], [0.05, 0.25, 0.5, 0.75, 0.95], ["01", "US"]
BIASES = {"a-good": 0.5, "b-high": 9.0, "c-higher": 14.0, "d-low": -4.0}
CATEGORIES, GRID = ["low", "middle", "high"], [40, 50, 60, 70]
IDS = {"quantile": LEVELS, "mean": None, "median": None, "pmf": CATEGORIES, "cdf": GRID}


def truth(day, place):
    return 45.0 + (7 * DAYS.index(day) + 5 * PLACES.index(place)) % 19


def category(value):
    return int(np.digitize(value, [50, 58]))


def model_task(kinds=("quantile",), *, ids=IDS, value=None, **columns):
    columns = {
        "reference_date": ROUNDS,
        "target": ["cases"],
        "horizon": [-1, 0, 1, 2],
        "location": PLACES,
        "target_end_date": DAYS,
    } | columns
    value = value or {"type": "double", "minimum": 0}
    return {
        "task_ids": {n: {"required": None, "optional": x} for n, x in columns.items() if x != ()},
        "output_type": {
            k: {"output_type_id": {"required": ids[k]}, "is_required": True, "value": value}
            for k in kinds
        },
        "target_metadata": [
            {"target_id": f"id of {name}", "target_keys": {"target": name}, "time_unit": "week"}
            for name in columns["target"]
        ],
    }


def season(*tasks, due=0):
    return {
        "round_id_from_variable": True,
        "round_id": "reference_date",
        "model_tasks": list(tasks) or [model_task()],
        "submissions_due": {"relative_to": "reference_date", "start": -6, "end": due},
    }


def forecasts(kinds=("quantile",), horizons=(0, 1), levels=LEVELS):
    random, rows = np.random.default_rng(0), []
    for model, day, horizon, place in product(BIASES, ROUNDS, horizons, PLACES):
        end = DAYS[DAYS.index(day) + horizon]
        middle = truth(end, place) + BIASES[model] + random.normal()
        given = {
            "quantile": {str(x): middle + 8 * (x - 0.5) for x in levels},
            "mean": {None: middle},
            "median": {None: middle},
            "pmf": {x: 0.8 if n == category(middle) else 0.1 for n, x in enumerate(CATEGORIES)},
            "cdf": {str(x): 1 / (1 + np.exp((middle - x) / 3)) for x in GRID},
        }
        keys = model, day, "cases", horizon, place, end
        rows += [(*keys, kind, *pair) for kind in kinds for pair in given[kind].items()]
    names = "model reference_date target horizon location target_end_date output_type"
    schema = dict.fromkeys([*names.split(), "output_type_id"], pl.String)
    return pl.DataFrame(rows, schema | {"horizon": pl.Int64, "value": pl.Float64}, orient="row")


def observations():
    rows = [(day, "cases", place, truth(day, place)) for day in DAYS for place in PLACES]
    return pl.DataFrame(
        rows, ["target_end_date", "target", "location", "observation"], orient="row"
    )


def vintages(lags=(3, 10, 17)):
    """Each outcome is first reported too low, and then revised."""
    as_of = pl.col("target_end_date").str.to_date().dt.offset_by
    return pl.concat(
        observations().with_columns(
            pl.col("observation") - 3 * (2 - n), as_of=as_of(f"{lag}d").cast(str)
        )
        for n, lag in enumerate(lags)
    )


def oracle():
    rows = []
    for *key, y in observations().rows():
        rows += [(*key, kind, None, y) for kind in ("quantile", "mean", "median")]
        rows += [(*key, "pmf", x, float(n == category(y))) for n, x in enumerate(CATEGORIES)]
        rows += [(*key, "cdf", str(x), float(y <= x)) for x in GRID]
    names = [*observations().columns[:3], "output_type", "output_type_id", "oracle_value"]
    return pl.DataFrame(rows, names, orient="row")


def series(frame):
    return {"time-series.csv": frame}


def same(one, other):
    return one.to_frame().equals(other.to_frame())


def write(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    {".csv": frame.write_csv, ".parquet": frame.write_parquet, ".arrow": frame.write_ipc}[
        path.suffix
    ](path)


def write_hub(folder, rows=None, outcomes=None, seasons=None, suffix="csv", by="reference_date"):
    """`outcomes` maps paths in target-data to frames."""
    (folder / "hub-config").mkdir(parents=True)
    (folder / "hub-config/tasks.json").write_text(json.dumps({"rounds": seasons or [season()]}))
    rows = forecasts() if rows is None else rows
    for (model, day), part in rows.group_by("model", by):
        part = part.drop("model", "round", strict=False)
        write(part, folder / f"model-output/{model}/{day}-{model}.{suffix}")
    outcomes = {"time-series.csv": observations()} if outcomes is None else outcomes
    for name, frame in outcomes.items():
        write(frame, folder / "target-data" / name)
    return folder


def runner(folders):
    """A function that writes a new hub, and combines it."""
    return lambda *hub, **options: wakeful.hub(write_hub(folders.mktemp("hub"), *hub), **options)


def check_submission(folder, frame, day):
    """`frame` holds the submission as text."""

    def listed(entry):
        return (entry.get("required") or []) + (entry.get("optional") or [])

    seasons = json.loads((folder / "hub-config/tasks.json").read_text())["rounds"]
    (own,) = (
        s
        for s in seasons
        if any(day in listed(t["task_ids"][s["round_id"]]) for t in s["model_tasks"])
    )
    columns = list(own["model_tasks"][0]["task_ids"])
    assert frame.columns == [*columns, "output_type", "output_type_id", "value"]
    assert frame[own["round_id"]].unique().to_list() == [day]
    samples = {}
    for (*key, kind), rows in frame.group_by(*columns, "output_type", maintain_order=True):
        (output,) = (
            task["output_type"][kind]
            for task in own["model_tasks"]
            if all(
                cell in (list(map(str, listed(task["task_ids"][name]))) or [None])
                for name, cell in zip(columns, key, strict=True)
            )
        )
        ids, values = rows["output_type_id"].to_list(), rows["value"].cast(float).to_numpy()
        assert (values >= output["value"].get("minimum", -np.inf)).all()
        assert (values <= output["value"].get("maximum", np.inf)).all()
        assert output["value"]["type"] == "double" or (values % 1 == 0).all()
        if kind == "sample":
            samples.setdefault(json.dumps(output["output_type_id_params"]), []).append(rows)
            continue
        wanted = output["output_type_id"]["required"] or [None]
        assert (list(map(float, ids)) if kind in ("quantile", "cdf") else ids) == wanted
        assert abs(values.sum() - 1) < 1e-12 if kind == "pmf" else (np.diff(values) >= 0).all()
    for task in own["model_tasks"]:
        given = frame.filter(pl.col("target").is_in(listed(task["task_ids"]["target"])))
        required = {kind for kind, x in task["output_type"].items() if x["is_required"]}
        assert not len(given) or required <= set(given["output_type"])
    for asked, parts in samples.items():
        _check_samples(pl.concat(parts), json.loads(asked), columns)


def _check_samples(rows, asked, columns):
    compound = asked.get("compound_taskid_set", columns)
    others = [name for name in columns if name not in (*compound, "target_end_date")]
    units, shapes = [], set()
    for _, sample in rows.group_by("output_type_id"):
        (unit,) = set(sample.select(compound).rows())
        units.append(unit)
        shapes.add(tuple(sorted(sample.select(*others, "output_type").rows())))
    (count,) = {units.count(unit) for unit in units}
    assert len(shapes) == 1
    assert asked["min_samples_per_task"] <= count <= asked["max_samples_per_task"]
    assert rows["output_type_id"].str.len_chars().max() <= asked.get("max_length", 99)
