"""From a hub's folder to the submission for one round."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from wakeful import _checks
from wakeful._hubs import outcomes, submissions
from wakeful._hubs.config import Config, Round
from wakeful._hubs.forecasts import Forecasts, gather
from wakeful._hubs.groups import groups
from wakeful._hubs.replay import Replay, earliest_times, replay
from wakeful._hubs.scorecard import Run
from wakeful._hubs.spelling import Spelling, day_of
from wakeful._hubs.submissions import ID, KIND, File
from wakeful._hubs.tasks import Tasks
from wakeful._wording import option


def build(
    folder: Path,
    round: str | None,
    target: str | None,
    exclude: Sequence[str],
    against: str | None,
    progress: bool,
) -> tuple[pl.DataFrame, Run]:
    config = Config(folder)
    models, files = submissions.find(config)
    excluded = {_model(name, models, "exclude") for name in exclude}
    against = None if against is None else _model(against, models, "against")
    members = [model for model in models if model not in excluded]
    if not members and excluded:
        raise ValueError(f"{option('exclude')} leaves no model")
    last = _chosen_round(config, [file for file in files if file.model in members], round, target)
    chosen = config.rounds[last]
    wanted = [file for file in files if file.model in members or file.model == against]
    read = [file for file in wanted if file.round is not None and file.round <= last]
    forecasts = gather(config, read, members, progress)
    targets = _targets(chosen, target)
    if not (found := groups(forecasts, last, targets, members, against)):
        raise ValueError(_why_empty(forecasts, chosen, last, target))

    sources, tasks, replays = outcomes.read_sources(config), forecasts.tasks, []
    for group in found:
        kin = [other for other in found if other.output.target == group.output.target]
        earliest = earliest_times(config, tasks, kin)
        replays.append(replay(config, tasks, group, sources, earliest, progress))
    frame = pl.concat([_rows(config, tasks, last, one) for one in replays])
    if all(tasks.outputs[n].whole for one in replays for n in _outputs(tasks, last, one)):
        frame = frame.with_columns(frame["value"].clip(-(2.0**62), 2.0**62).cast(pl.Int64))
    return frame.with_columns(_typed_ids(frame[ID], config.id_type)), Run(
        folder.resolve().name,
        chosen,
        len({file.round for file in read if file.model in members}),
        len(frame),
        replays,
        against,
        sorted(excluded),
        [f for f in forecasts.faults if target is None or f.target in (None, *targets)],
        (int(forecasts.sample_rows.sum()), int(forecasts.sample_rows[last])),
        forecasts.unasked_rows,
        [file.path.name for file in wanted if file.round is None],
        targets,
    )


def _model(name: str, models: list[str], option: str) -> str:
    if (position := Spelling(models).positions([name])[0]) < 0:
        raise ValueError(
            f"{option}=: there is no model {name!r} among {_checks.listing(models, 30)}"
        )
    return models[int(position)]


def _targets(one: Round, name: str | None) -> list[str]:
    """A target goes by the values of its keys, or by its target_id."""
    targets = [task.target for task in one.tasks]
    named = [x for x in targets if name in (None, x.name)] or [x for x in targets if x.id == name]
    return list(dict.fromkeys(target.name for target in named))


def _chosen_round(config: Config, files: list[File], name: str | None, target: str | None) -> int:
    having = sorted({file.round for file in files if file.round is not None})
    if not having:
        raise ValueError(
            f"{config.model_output} has no file named for a round of tasks.json, like "
            f"TEAM-MODEL/{config.rounds[0].id if config.rounds else 'ROUND'}-TEAM-MODEL.csv"
        )
    fitting = [n for n in having if _targets(config.rounds[n], target)]
    if not fitting:
        names = dict.fromkeys(x for n in having for x in _targets(config.rounds[n], None))
        raise ValueError(f"there is no target {target!r} among {_checks.listing(map(repr, names))}")
    if name is None:
        return fitting[-1]
    ids = [one.id for one in config.rounds]
    name = name if name in ids or np.isnat(day_of(name)) else str(day_of(name))
    if name in ids and ids.index(name) in fitting:
        return ids.index(name)
    problem = "is not in tasks.json" if name not in ids else "has no files"
    if name in ids and ids.index(name) in having:
        problem = f"does not ask for {target!r}"
    others = _checks.listing(ids[n] for n in reversed(fitting))
    raise ValueError(f"the round {name!r} {problem}; the latest that can be made are {others}")


def _why_empty(forecasts: Forecasts, chosen: Round, last: int, target: str | None) -> str:
    message = f"the round {chosen.id} has no forecast{f' of {target!r}' * bool(target)} to combine"
    if faults := [fault for fault in forecasts.faults if fault.round == chosen.id]:
        message += f" ({_checks.listing((f'{x.model}: {x.problem}' for x in faults), 3)})"
    elif forecasts.sample_rows[last]:
        message += ", and samples are left out"
    return f"{message}; choose another with {option('round')}"


def _outputs(tasks: Tasks, last: int, one: Replay) -> Any:
    return tasks.output_of[one.tasks[tasks.rounds[one.tasks] == last]]


def _rows(config: Config, tasks: Tasks, last: int, one: Replay) -> pl.DataFrame:
    """One group's part of the submission, within the limits of each row's own model task."""
    rows, ids, kind = (
        np.flatnonzero(tasks.rounds[one.tasks] == last),
        one.output.ids,
        one.output.kind,
    )
    values = one.record.full_predictions[rows].reshape(len(rows), -1)[:, : len(ids)]
    limits = np.array([(output.low, output.high, output.whole) for output in tasks.outputs])
    low, high, whole = limits[_outputs(tasks, last, one)].T[:, :, None]
    if kind == "pmf":
        values = values / values.sum(axis=1, keepdims=True)
    else:
        values = np.maximum.accumulate(values, axis=1)
    rounded = np.clip(np.rint(values), np.ceil(low), np.floor(high))
    values = np.where(whole, rounded, np.clip(values, low, high)) + 0.0
    repeated = np.repeat(one.tasks[rows], len(ids))
    names = config.rounds[last].columns
    return pl.DataFrame(
        [
            *(config.spellings[name].column(name, tasks.codes[name][repeated]) for name in names),
            pl.Series(KIND, [kind] * len(repeated), pl.String),
            pl.Series(ID, ids * len(rows), pl.String),
            pl.Series("value", values.reshape(-1)),
        ]
    )


def _typed_ids(ids: pl.Series, stated: str) -> pl.Series:
    types = {"double": pl.Float64(), "integer": pl.Int64(), "Date": pl.Date()}
    try:
        return ids.str.to_date() if stated == "Date" else ids.cast(types.get(stated, pl.String()))
    except pl.exceptions.PolarsError:
        return ids
