"""`wakeful.hub` on 2 million rows, against polars only reading the same files."""

import json
import tempfile
from collections.abc import Iterable
from datetime import date, timedelta
from pathlib import Path
from statistics import NormalDist

import numpy as np
import polars as pl

import wakeful
from harness import Line, duration, timed

LEVELS = [0.01, 0.025, *(round(0.05 * n, 2) for n in range(1, 20)), 0.975, 0.99]
LOCATIONS = ["US", *(f"{n:02}" for n in range(1, 53))]
MODELS, ROUNDS, HORIZONS, REVISIONS = 15, 28, 4, 5
TARGET = "wk inc flu hosp"


def write_hub(folder: Path, suffix: str, revised: bool) -> None:
    """A season in the shape of FluSight's."""
    random = np.random.default_rng(0)
    days = [date(2024, 1, 6) + timedelta(weeks=n) for n in range(ROUNDS + HORIZONS)]
    lists = {"reference_date": days[:ROUNDS], "target": [TARGET], "horizon": [*range(HORIZONS)]}
    lists |= {"location": LOCATIONS, "target_end_date": days}
    task = {
        "task_ids": {name: {"required": None, "optional": x} for name, x in lists.items()},
        "output_type": {
            "quantile": {"output_type_id": {"required": LEVELS}, "value": {"minimum": 0}}
        },
    }
    season = {"round_id_from_variable": True, "round_id": "reference_date", "model_tasks": [task]}
    for name in ["hub-config", "target-data", *(f"model-output/team-{m}" for m in range(MODELS))]:
        (folder / name).mkdir(parents=True)
    (folder / "hub-config/tasks.json").write_text(json.dumps({"rounds": [season]}, default=str))

    truth = 100 * np.exp(random.normal(0, 0.2, (len(LOCATIONS), len(days))).cumsum(axis=1))
    outcomes = _crossed(location=LOCATIONS, target_end_date=days).with_columns(
        target=pl.lit(TARGET), observation=truth.ravel()
    )
    if revised:
        # Each week's snapshot has every earlier week, and revises the latest five.
        age = (pl.col("as_of") - pl.col("target_end_date")).dt.total_days() // 7
        outcomes = outcomes.join(pl.DataFrame({"as_of": days}), how="cross").filter(age > 0)
        lacking = 0.03 * (REVISIONS + 1 - age).clip(0)
        outcomes = outcomes.with_columns(pl.col("observation") * (1 - lacking))
    outcomes.write_csv(folder / "target-data/time-series.csv")

    scores = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
    for week, day in enumerate(days[:ROUNDS]):
        rows = _crossed(location=LOCATIONS, horizon=range(HORIZONS), output_type_id=LEVELS)
        rows = rows.with_columns(
            reference_date=day,
            target=pl.lit(TARGET),
            target_end_date=day + pl.duration(weeks="horizon"),
            output_type=pl.lit("quantile"),
        )
        for model in range(MODELS):
            spread = 0.1 + model / 50
            errors = random.normal(0, spread, (len(LOCATIONS), HORIZONS, 1)) + spread * scores
            values = truth[:, week : week + HORIZONS, None] * np.exp(errors)
            write = getattr(rows.with_columns(value=values.ravel()), f"write_{suffix}")
            write(folder / f"model-output/team-{model}/{day}-team-{model}.{suffix}")


def _crossed(**columns: Iterable[object]) -> pl.DataFrame:
    first, *others = (pl.DataFrame({name: list(values)}) for name, values in columns.items())
    for other in others:
        first = first.join(other, how="cross", maintain_order="left_right")
    return first


def _measure(folder: Path, suffix: str, revised: bool) -> Line:
    write_hub(folder, suffix, revised)
    files = sorted(folder.glob("model-output/*/*"))
    options = {"schema_overrides": {"location": pl.String}} if suffix == "csv" else {}
    read, scan = getattr(pl, f"read_{suffix}"), getattr(pl, f"scan_{suffix}")

    def ours() -> pl.DataFrame:
        result = wakeful.hub(folder, progress=True)
        assert not result.summary().to_dict()["set_aside"]
        return result.to_frame()

    seconds, submission = timed(ours, 3)
    together, rows = timed(lambda: scan(files, **options).collect(), 3)
    apart, _ = timed(lambda: [read(file, **options) for file in files], 3)
    assert len(submission) * MODELS * ROUNDS == len(rows)
    return Line(
        f"`hub`, {len(rows):,} rows in {len(files)} {suffix} files{', revised weekly' * revised}",
        duration(seconds),
        f"polars, reading only: {duration(together)} in one scan, {duration(apart)} file by file",
        f"{seconds / together:.1f}x and {seconds / apart:.1f}x as long",
    )


def lines() -> Iterable[Line]:
    for case in [("csv", False), ("csv", True), ("parquet", False)]:
        with tempfile.TemporaryDirectory() as folder:
            yield _measure(Path(folder), *case)
