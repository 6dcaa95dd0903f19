"""From the files' rows to whole forecasts, of which the faulty ones are set aside."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from wakeful._hubs import submissions
from wakeful._hubs.columns import ID, KIND, MEMBER, MODEL, NUMBER, OUTPUT, PROBLEM, ROUND, TASK
from wakeful._hubs.config import POINTS, Config, Output
from wakeful._hubs.members import Members
from wakeful._hubs.spelling import Spelling
from wakeful._hubs.submissions import File, Piece
from wakeful._hubs.tasks import VOTES, placed
from wakeful._inputs.arrays import Flags, Floats, Indices

# What rounding may do to a sum of chances, and to an order or a limit.
SUM_SLACK, SLACK = 0.0101, 1e-9
NO_NUMBER, TWICE = "a value is missing or is no number", "it is given twice, with different values"


class Fault(NamedTuple):
    model: str
    round: str
    target: str | None
    problem: str
    # None for a whole file.
    forecasts: int | None


class Block(NamedTuple):
    """The sound forecasts of one output. An optional id that was not given is NaN."""

    output: Output
    # TASK, ROUND, MODEL and MEMBER.
    keys: pl.DataFrame
    values: Floats


@dataclass(frozen=True)
class Forecasts:
    tasks: pl.DataFrame
    blocks: list[Block]
    # The members' rows for the tasks that are asked for: TASK, MODEL, ID and NUMBER.
    samples: pl.DataFrame
    faults: list[Fault]
    # The members', in each round.
    sample_rows: Indices
    # Rows with an id that tasks.json does not list.
    unasked_rows: int


def gather(
    config: Config,
    files: Sequence[File],
    members: Members,
    targets: Sequence[str],
    against: str | None,
    sampled: int | None,
    progress: bool,
) -> Forecasts:
    """The files are the members', and those of the model that is compared with."""
    rows, key = submissions.read(config, files, sampled, progress), [ROUND, *config.columns, KIND]
    voter = pl.col(MODEL).cast(pl.String).is_in(list(members.targets))
    voters = rows.runs.filter(voter).group_by(key)
    votes = voters.agg(pl.col(MODEL).n_unique().alias(VOTES))
    unvoted = pl.concat([rows.runs.filter(~voter).select(key), rows.samples.select(key)]).unique()
    votes = pl.concat([votes, unvoted], how="diagonal").group_by(key).agg(pl.col(VOTES).sum())
    tasks = placed(config, votes)

    models = sorted({file.model for file in files})
    seats = pl.DataFrame(
        [
            (n, model, members.has(model, output.target))
            for n, output in enumerate(config.outputs)
            for model in models
            if output.target.name in targets
        ],
        {OUTPUT: pl.UInt32, MODEL: rows.runs[MODEL].dtype, MEMBER: pl.Boolean},
        orient="row",
    ).filter(pl.col(MEMBER) | (pl.col(MODEL).cast(pl.String) == (against or "")))
    known = tasks.select(*key, TASK, OUTPUT, PROBLEM)
    runs, samples = (
        frame.join(known, key, "left", nulls_equal=True, maintain_order="left").join(
            seats, [OUTPUT, MODEL], "left", maintain_order="left"
        )
        for frame in (rows.runs, rows.samples)
    )
    blank = pl.all_horizontal(pl.col(*config.columns, KIND).is_null())
    unasked = [
        frame.filter(pl.col(PROBLEM).is_not_null(), ~blank).select(TASK, MODEL, ROUND, PROBLEM)
        for frame in (runs, samples)
    ]
    faults = faults_in(config, pl.concat(unasked).unique(), None)
    for n, problem in rows.unreadable.items():
        path, model, position = files[n]
        name = config.rounds[position or 0].id
        faults.append(Fault(model, name, None, f"{path.name}: {problem}", None))

    pivot, blocks = _Pivot(config.outputs, runs, rows.pieces), []
    for output, keys, values, checks in pivot.blocks():
        sound = np.ones(len(keys), bool)
        for problem, faulty in [*checks, *_faults(output, values)]:
            # Samples are judged trajectory by trajectory, when they are pooled.
            if (faulty & sound).any() and output.kind != "sample":
                aside = keys.filter(faulty & sound).with_columns(pl.lit(problem).alias(PROBLEM))
                faults += faults_in(config, aside, output.target.name)
            sound &= ~faulty
        if not sound.all():
            keys, values = keys.filter(sound), values[sound]
        blocks.append(Block(output, keys, _tidied(output, values)))

    counts = rows.sample_rows * [file.model in members.targets for file in files]
    counts = np.bincount([file.round or 0 for file in files], counts, len(config.rounds))
    samples = samples.filter(MEMBER).select(TASK, MODEL, ID, NUMBER)
    return Forecasts(tasks, blocks, samples, faults, counts.astype(np.intp), pivot.unasked_rows)


def faults_in(config: Config, aside: pl.DataFrame, target: str | None) -> list[Fault]:
    """`aside` has a row for each forecast."""
    return [
        Fault(model, config.rounds[position].id, target, problem, count)
        for model, position, problem, count in aside.group_by(MODEL, ROUND, PROBLEM).len().rows()
    ]


class _Pivot:
    """Every forecast's values side by side, and those of one output together.

    Polars places each run. A row's cell then follows from its id, so the rows need no hashing.
    """

    def __init__(self, outputs: list[Output], runs: pl.DataFrame, pieces: list[Piece]) -> None:
        runs = runs.select(OUTPUT, TASK, MODEL, ROUND, MEMBER)
        widths = pl.lit(pl.Series([len(output.ids) for output in outputs])).gather(pl.col(OUTPUT))
        keys = runs.drop_nulls(MEMBER).unique([TASK, MODEL]).sort(OUTPUT, TASK, MODEL)
        self._keys = keys.with_columns(start=widths.cum_sum() - widths)
        runs = runs.join(self._keys, [TASK, MODEL], "left", maintain_order="left")
        self._outputs, self._pieces = outputs, pieces
        self._starts = runs["start"].fill_null(-1).to_numpy()
        self._output_of = runs[OUTPUT].fill_null(0).to_numpy().astype(np.intp)

        # Rows without a place go to a spare cell at the end.
        self._values = np.full(keys.select(widths.sum()).item() + 1, np.nan)
        self.unasked_rows = placed_rows = 0
        for cells, values, asked in self._cells():
            self._values[cells] = values
            placed_rows += (count := int(np.count_nonzero(cells >= 0)))
            self.unasked_rows += asked - count

        self._gaps, self._repeats = np.zeros((2, len(self._values)), bool)
        self._doubted = placed_rows > np.count_nonzero(~np.isnan(self._values[:-1]))
        for cells, values, _ in self._cells() if self._doubted else ():
            self._gaps[cells[np.isnan(values)]] = True
            self._repeats[cells[self._values[cells] != values]] = True

    def _cells(self) -> Iterator[tuple[Indices, Floats, int]]:
        """For each piece: each row's cell and value, and how many are of tasks that are wanted."""
        spellings, top = [Spelling(output.ids) for output in self._outputs], 0
        for lengths, codes, ids, values in self._pieces:
            own = slice(top, top := top + len(lengths))
            starts, outputs = self._starts[own], self._output_of[own]
            # The last line is for tasks that are not wanted.
            places = np.full((len(spellings) + 1, len(ids)), -1)
            for n in np.unique(outputs[starts >= 0]).tolist():
                is_point = self._outputs[n].kind in POINTS
                places[n] = 0 if is_point else list(map(spellings[n].place, ids))
            lines = np.where(starts >= 0, outputs, len(spellings)) * len(ids)
            within = places.reshape(-1).take(np.repeat(lines, lengths) + codes)
            cells = np.repeat(starts, lengths) + within
            cells[within < 0] = -1
            yield cells, values, int(lengths[starts >= 0].sum())

    def blocks(self) -> Iterator[tuple[Output, pl.DataFrame, Floats, list[tuple[str, Flags]]]]:
        """With the faults that only the rows show."""
        for keys in self._keys.partition_by(OUTPUT):
            output, start = self._outputs[keys[OUTPUT][0]], keys["start"][0]
            values, gaps, repeats = (
                cells[start : start + len(keys) * len(output.ids)].reshape(len(keys), -1)
                for cells in (self._values, self._gaps, self._repeats)
            )
            found = [(NO_NUMBER, gaps), (TWICE, repeats)] if self._doubted else []
            checks = [(problem, np.asarray(cells.any(axis=1))) for problem, cells in found]
            yield output, keys.drop(OUTPUT, "start"), values, checks


def _faults(output: Output, values: Floats) -> Iterator[tuple[str, Flags | np.bool_]]:
    """Each check is first made on the whole block, which is nearly always sound."""
    part = {"quantile": "level", "pmf": "category"}.get(output.kind, "point")
    rising = values
    if not np.isfinite(values).all():
        missing = np.isnan(values)
        yield "a value is infinite", np.isinf(values).any(axis=1)
        for place, label in enumerate(output.ids):
            if label in output.required and missing[:, place].any():
                yield f"it lacks the {part} {label}", missing[:, place]
        yield f"it has no {part} that tasks.json lists", missing.all(axis=1)
        values = np.where(np.isinf(values), np.nan, values)
        rising = np.fmax.accumulate(values, axis=1)
    if (below := values < output.low - SLACK).any():
        yield f"a value is below the minimum, {output.low:g}", below.any(axis=1)
    if (above := values > output.high + SLACK).any():
        yield f"a value is above the maximum, {output.high:g}", above.any(axis=1)
    if output.kind == "pmf":
        total = np.nansum(np.clip(values, 0, 2), axis=1)
        yield "its probabilities do not sum to 1", np.abs(total - 1) > SUM_SLACK
    elif (values[:, 1:] < rising[:, :-1]).any():
        falls = values[:, 1:] < rising[:, :-1] - SLACK * np.abs(rising[:, :-1])
        problem = "its quantiles cross" if output.kind == "quantile" else "its cdf falls"
        yield problem, falls.any(axis=1)


def _tidied(output: Output, values: Floats) -> Floats:
    if output.kind != "pmf":
        return values
    values = np.clip(values, 0, 1)
    return np.asarray(values / np.nansum(values, axis=1, keepdims=True))
