"""A combination that is computed on the workers, a bucket of whole groups at a time."""

import os
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd  # type: ignore[import-untyped,unused-ignore]
import polars as pl
from dask.base import compute
from dask.delayed import delayed

from wakeful import _call
from wakeful._call import Call
from wakeful._cluster import awake, is_dask, sums
from wakeful._cluster.spread import Files, Partitions, paired
from wakeful._experts.combination import Combination, record_of
from wakeful._experts.measures import checked
from wakeful._inputs.labels import name_key
from wakeful._io import reading, writing
from wakeful._scores.demand import SCALED
from wakeful._scores.grouping import By
from wakeful._scores.record import column_names
from wakeful._summary import Summary
from wakeful._tables import labels, long, overrides
from wakeful._tables.layouts import Layout, laid_out
from wakeful._tables.options import Names, Options, Precedent
from wakeful._tables.parts import Parts, concatenated, shown_by
from wakeful._tables.sources import Sources
from wakeful._tables.times import spelling_of
from wakeful._wording import Refusal, in_flags, option, speaks_flags

Run = Callable[[Sources, Call, Precedent], Combination]


@dataclass(frozen=True)
class _Work:
    """One bucket's run. It is an object, so that Dask does not look into the call for frames."""

    run: Run
    call: Call
    precedent: Precedent
    names: list[Hashable] | None
    flags: bool
    carried: awake.Columns | None

    def __call__(
        self,
        forecasts: list[Any],
        outcomes: list[Any],
        wanted: Sequence[Callable[[Combination], Any]],
    ) -> list[Any] | None:
        if not any(map(len, forecasts)):
            return None
        call = self.call
        if self.carried is not None:
            table, degrees = self.carried.apart(forecasts[0])
            forecasts, call = [table], call | {"awake": degrees}
        with in_flags() if self.flags else nullcontext():
            result = self.run(Sources(forecasts, self.names, outcomes), call, self.precedent)
            return [each(result) for each in wanted]


class ClusterResult:
    """Each method runs the groups again, and gathers only what it needs.

    What no bucket can tell alone is looked up at once: the columns' roles, the forecasters, the
    levels, and the order of day and month.
    """

    def __init__(self, frame: Any, call: Call, run: Run) -> None:
        if "by" not in call:
            raise ValueError(f"{option('scheduler')} needs {option('by')}, for groups to share out")
        if "state" in call:
            problem = f"{option('state')} is for one machine, and this is a cluster"
            raise Refusal(problem, {"state": None})
        self._scheduler = call.get("scheduler")
        self._summary: Summary | None = None
        options = _call.options_of(call, Precedent())
        with ExitStack() as stack:
            sources = Sources.of(frame, call.get("outcomes"), stack)
        out = os.fspath(call["out"]) if "out" in call else None
        writing.check_paths(sources.paths(), {"out": out})
        ours = _spread(sources.forecasts, options, sources.readers(options)[0])
        theirs = _spread(sources.outcomes, options, sources.readers(options)[1])
        assert ours is not None

        sample = Sources(
            ours.sample(self._compute),
            sources.names,
            [] if theirs is None else theirs.sample(self._compute),
        )
        layout = laid_out(*sample.read(options), options)
        given, settled = call, ("outcomes", "out", "progress", "scheduler", "awake")
        call = {name: x for name, x in call.items() if name not in settled}
        call, precedent = self._settled(ours, layout, call)
        carried = None
        if "awake" in given:
            ours, carried = awake.beside(ours, given["awake"], layout.roles, self._compute)
        self._work = _Work(run, call, precedent, sources.names, speaks_flags(), carried)
        # A few rows cannot show that a column is no forecast.
        trusting = replace(precedent, experts=[*layout.roles.experts, *precedent.forecasters])
        # Nor need they add up, or hold every horizon.
        trial = {name: x for name, x in call.items() if name not in ("hierarchy", "cumulative")}
        self._empty = _as_pandas(run(sample, trial | {"strict": False}, trusting).to_frame()).iloc[
            :0
        ]
        if call.get("cumulative"):
            settings = _call.settings_of(call)
            names = column_names(settings.loss, None, settings.quantiles, settings.interval, True)
            self._empty = self._empty.assign(**dict.fromkeys(names, np.zeros(0)))

        by = layout.roles.by
        self._buckets = paired(ours, by, theirs, _their_names(by, options, layout.outcomes))
        if out is not None:
            self._write(out, in_order=isinstance(ours, Files))

    def _settled(
        self, table: Files | Partitions, layout: Layout, call: Call
    ) -> tuple[Call, Precedent]:
        parts, options, roles, _ = layout
        given, forecasters = "layout" not in call or call["layout"] == "nixtla", []
        named = roles.forecaster if "forecaster" in call else []
        if named or roles.level:
            found, models = table.distinct([*named, *roles.level], self._compute), None
            if named:
                models = labels.ordered(labels.respelled(found.labels(named[0]), [])[0])
                forecasters = [
                    x
                    for x in long.chosen_experts(
                        found, overrides.among_experts(parts, options), models
                    )[0]
                    if name_key(x) != name_key(options.outcome_name)
                ]
            if roles.level:
                levels = long.read_levels(found, roles.level[0], options.loss)
                call = call | {
                    "loss": long.shared_levels(
                        found, replace(options, precedent=None), levels, models
                    )[1]
                }
        spelling = spelling_of(options, Precedent().spelling)
        for names in (roles.time, roles.issued):
            if given and len(names) == 1 and parts.cells(names[0]).dtype == pl.String:
                found = table.distinct(names, self._compute)
                spelling = shown_by(
                    [found.loose_stamps(names, spelling, found.filled(names[0]))], spelling
                )
        texts = [name for name in roles.left_out if name in parts.names and parts.share(name) == 0]
        spelling = replace(spelling, order=None, format=None)
        return call, Precedent(left_out=texts, spelling=spelling, forecasters=forecasters)

    def _compute(self, tasks: Sequence[Any]) -> Sequence[Any]:
        if self._scheduler is None:
            return tuple(compute(*tasks))
        from distributed import Client

        with Client(self._scheduler, set_as_default=False) as client:
            return tuple(compute(*tasks, scheduler=client))

    def _tasks(self, *wanted: Callable[[Combination], Any]) -> list[Any]:
        return [
            delayed(self._work, name=f"wakeful-{id(self._work)}")(*bucket, wanted)
            for bucket in self._buckets
        ]

    def _gathered(self, *wanted: Callable[[Combination], Any]) -> list[Any]:
        if not (found := [x for x in self._compute(self._tasks(*wanted)) if x is not None]):
            raise ValueError("the table has no rows")
        return list(zip(*found, strict=True))

    def _write(self, path: str, *, in_order: bool) -> None:
        frames, places, tallies = self._gathered(Combination.to_frame, _places, sums.Tally.of)
        self._summary = sums.summary(tallies).finished()
        if not in_order or not isinstance(frames[0], pl.DataFrame):
            writing.write_frame(pd.concat(map(_as_pandas, frames)), path)
            return
        order = np.argsort(np.concatenate(places), kind="stable")
        writing.write_frame(
            {
                name: concatenated([x[name] for x in frames]).gather(order)
                for name in frames[0].columns
            },
            path,
        )

    def to_frame(self) -> Any:
        """A lazy Dask frame with a wide table's index. Its rows are grouped, not in input order."""
        parts = [
            delayed(_conformed)(task, self._empty) for task in self._tasks(Combination.to_frame)
        ]
        return dd.from_delayed(parts, meta=self._empty, verify_meta=False)

    def scores(
        self,
        by: By = None,
        *,
        measures: Sequence[str] | None = None,
        train: Any = None,
        weight: Hashable = None,
    ) -> Any:
        """As a combination's, in a pandas frame. Every worker reads all of `train`."""
        wanted = None
        if not (measures is None and train is None and weight is None):
            names, start = checked(measures, train, weight), None
            if train is None and set(names) & set(SCALED):
                start = sums.earliest(*self._gathered(sums.start_of))
            train = self._compute([train])[0] if is_dask(train) else train
            wanted = sums.Measures(names, train, weight, start)
        [parts] = self._gathered(partial(sums.Skill.of, by=by, wanted=wanted))
        return sums.scores(parts, wanted)

    def coverage(self, by: By = None) -> Any:
        """As a combination's, in a pandas frame."""
        return sums.covered(*self._gathered(partial(sums.coverage_counts, by=by)))

    def summary(self) -> Summary:
        """The accuracy, by expert and horizon too, the coverage, and the number of alerts."""
        return self._summary or sums.summary(*self._gathered(sums.Tally.of)).finished()


def _spread(
    sources: list[Any], options: Options, readers: list[Callable[[], Any]]
) -> Files | Partitions | None:
    if any(isinstance(source, reading.File) and source.copy is not None for source in sources):
        raise ValueError("workers cannot read a stream; give files that they can open")
    if any(map(is_dask, sources)):
        if not all(map(is_dask, sources)):
            raise ValueError("the parts of a table must be all Dask frames, or none")
        return Partitions(dd.concat(sources) if len(sources) > 1 else sources[0], options.dialect)
    return Files([delayed(read)() for read in readers]) if sources else None


def _their_names(by: Names, options: Options, outcomes: Parts | None) -> Names:
    """Those of the groups' columns among the outcomes, if they have all."""
    renamed = {name_key(ours): theirs for ours, theirs in options.outcome_keys.items()}
    found = [
        None if outcomes is None else outcomes.get(renamed.get(name_key(name), name)) for name in by
    ]
    return [] if None in found else found


def _places(result: Combination) -> Any:
    table = record_of(result).table
    return table.places.order(len(table))


def _as_pandas(frame: Any) -> Any:
    return frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()


def _conformed(found: list[Any] | None, empty: Any) -> Any:
    """A bucket's frame, with the types that were declared for all."""
    if found is None:
        return empty
    frame = _as_pandas(found[0])
    return frame.astype({name: x for name, x in empty.dtypes.items() if x.kind in "fMm"})
