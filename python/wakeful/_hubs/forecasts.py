"""From the files' rows to whole forecasts, of which the faulty ones are set aside."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wakeful._hubs import submissions
from wakeful._hubs.config import KINDS, POINTS, Config, Output
from wakeful._hubs.spelling import Spelling
from wakeful._hubs.submissions import KIND, File, Rows
from wakeful._hubs.tasks import Tasks, placed
from wakeful._inputs.arrays import Floats, Indices
from wakeful._inputs.labels import Coded
from wakeful._tables.keys import distinct

# What rounding may do to the sum of a pmf, and to an order or a limit.
_SUM_SLACK, _SLACK = 0.0101, 1e-9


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
    tasks: Indices
    models: Indices
    values: Floats


@dataclass(frozen=True)
class Forecasts:
    tasks: Tasks
    models: list[str]
    blocks: list[Block]
    faults: list[Fault]
    # For each round.
    sample_rows: Indices
    # Rows with an id that tasks.json does not list.
    unasked_rows: int


def gather(
    config: Config, files: Sequence[File], members: Collection[str], progress: bool
) -> Forecasts:
    """Models that are not `members` are there only to be compared with."""
    spellings = config.spellings | {KIND: Spelling(KINDS)}
    rows = submissions.read(files, spellings, progress)
    models = sorted({file.model for file in files})
    model_of = np.searchsorted(models, [file.model for file in files])
    round_of = np.array([file.round for file in files], np.intp)
    is_member = np.isin(models, list(members))

    keys = [Coded(rows.codes[name], spelling.labels) for name, spelling in spellings.items()]
    first_runs, task_of_run = distinct([Coded(round_of[rows.files], config.rounds), *keys])
    run_models = Coded(model_of[rows.files], models)
    firsts, forecast_of_run = distinct([Coded(task_of_run, [None] * len(first_runs)), run_models])
    task_of, owners = task_of_run[firsts], run_models.codes[firsts]
    tasks = placed(
        config,
        spellings,
        round_of[rows.files[first_runs]],
        {name: codes[first_runs] for name, codes in rows.codes.items()},
        np.bincount(task_of, is_member[owners], len(first_runs)),
    )

    counts = Counter[tuple[int, int, str | None, str]]()

    def set_aside(forecasts: Indices, target: str | None, problem: str) -> None:
        pairs = zip(
            owners[forecasts].tolist(), tasks.rounds[task_of[forecasts]].tolist(), strict=True
        )
        counts.update((*pair, target, problem) for pair in pairs)

    blank = ~np.any([codes > 0 for codes in tasks.codes.values()], axis=0)
    for forecast in np.flatnonzero(((tasks.output_of < 0) & ~blank)[task_of]).tolist():
        task = task_of[forecast]
        counts[int(owners[forecast]), int(tasks.rounds[task]), None, tasks.problems[task]] += 1
    laid = _Laid(rows, forecast_of_run, tasks.output_of[task_of], tasks.outputs)
    blocks = []
    for output, forecasts, values in laid.blocks():
        sound = np.ones(len(forecasts), bool)
        for problem, faulty in [*laid.faults(forecasts), *_faults(output, values)]:
            set_aside(forecasts[faulty & sound], output.target.name, problem)
            sound &= ~faulty
        if not sound.all():
            forecasts, values = forecasts[sound], values[sound]
        blocks.append(Block(output, task_of[forecasts], owners[forecasts], _tidied(output, values)))

    ids = [one.id for one in config.rounds]
    faults = [
        Fault(files[n].model, ids[round_of[n]], None, f"{files[n].path.name}: {problem}", None)
        for n, problem in rows.unreadable.items()
    ]
    for (model, position, target, problem), count in counts.items():
        faults.append(Fault(models[model], ids[position], target, problem, count))
    faults.sort(key=lambda fault: (-ids.index(fault.round), fault.model, fault.problem))
    samples = np.bincount(round_of, rows.samples * is_member[model_of], len(ids)).astype(np.intp)
    return Forecasts(tasks, models, blocks, faults, samples, laid.unasked_rows)


class _Laid:
    """Every forecast's values side by side, and those of one output together."""

    def __init__(
        self, rows: Rows, forecast_of_run: Indices, output_of: Indices, outputs: list[Output]
    ) -> None:
        self._outputs, self._order = outputs, np.argsort(output_of, kind="stable")
        self._bounds = np.searchsorted(output_of[self._order], np.arange(len(outputs) + 1))
        widths = np.array([*(len(output.ids) for output in outputs), 0])[output_of[self._order]]
        self._starts = np.empty(len(output_of), np.intp)
        self._starts[self._order] = np.cumsum(widths) - widths

        # Rows without a place go to a spare cell at the end.
        self._values = np.full(int(widths.sum()) + 1, np.nan)
        self._output_of, self.unasked_rows, placed_rows = output_of, 0, 0
        for _, cells, values, asked in self._cells(rows, forecast_of_run):
            self._values[cells] = values
            placed_rows += (count := int(np.count_nonzero(cells >= 0)))
            self.unasked_rows += asked - count

        self._gaps, self._repeats = np.zeros((2, len(output_of)), bool)
        if placed_rows > np.count_nonzero(~np.isnan(self._values[:-1])):
            for forecasts, cells, values, _ in self._cells(rows, forecast_of_run):
                self._gaps[forecasts[np.isnan(values) & (cells >= 0)]] = True
                self._repeats[forecasts[(self._values[cells] != values) & (cells >= 0)]] = True

    def _cells(
        self, rows: Rows, forecast_of_run: Indices
    ) -> Iterator[tuple[Indices, Indices, Floats, int]]:
        """For each piece: each row's forecast, cell and value, and how many are of sound tasks."""
        spellings, start = [Spelling(output.ids) for output in self._outputs], 0
        for piece in rows.pieces:
            own = forecast_of_run[start : (start := start + len(piece.lengths))]
            outputs, labels = self._output_of[own], piece.ids.labels
            # The last line is for tasks that are not asked for.
            places = np.full((len(spellings) + 1, len(labels)), -1)
            for n in np.unique(outputs[outputs >= 0]).tolist():
                is_point = self._outputs[n].kind in POINTS
                places[n] = 0 if is_point else spellings[n].positions(labels)
            lines = np.repeat(outputs % len(places) * len(labels), piece.lengths)
            within = places.reshape(-1).take(lines + piece.ids.codes)
            forecasts = np.repeat(own, piece.lengths)
            cells = self._starts.take(forecasts) + within
            cells[within < 0] = -1
            yield forecasts, cells, piece.values, int(piece.lengths[outputs >= 0].sum())

    def blocks(self) -> Iterator[tuple[Output, Indices, Floats]]:
        for number, output in enumerate(self._outputs):
            if len(forecasts := self._order[self._bounds[number] : self._bounds[number + 1]]):
                values = self._values[self._starts[forecasts[0]] :]
                shape = len(forecasts), len(output.ids)
                yield output, forecasts, values[: shape[0] * shape[1]].reshape(shape)

    def faults(self, forecasts: Indices) -> list[tuple[str, Any]]:
        return [
            ("a value is missing or is no number", self._gaps[forecasts]),
            ("it is given twice, with different values", self._repeats[forecasts]),
        ]


def _faults(output: Output, values: Floats) -> Iterator[tuple[str, Any]]:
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
    if (below := values < output.low - _SLACK).any():
        yield f"a value is below the minimum, {output.low:g}", below.any(axis=1)
    if (above := values > output.high + _SLACK).any():
        yield f"a value is above the maximum, {output.high:g}", above.any(axis=1)
    if output.kind == "pmf":
        total = np.nansum(np.clip(values, 0, 2), axis=1)
        yield "its probabilities do not sum to 1", np.abs(total - 1) > _SUM_SLACK
    elif (values[:, 1:] < rising[:, :-1]).any():
        falls = values[:, 1:] < rising[:, :-1] - _SLACK * np.abs(rising[:, :-1])
        problem = "its quantiles cross" if output.kind == "quantile" else "its cdf falls"
        yield problem, falls.any(axis=1)


def _tidied(output: Output, values: Floats) -> Floats:
    if output.kind != "pmf":
        return values
    values = np.clip(values, 0, 1)
    return values / np.nansum(values, axis=1, keepdims=True)  # type: ignore[no-any-return]
