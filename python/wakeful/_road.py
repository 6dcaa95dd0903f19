"""The steps that every table takes: read, resolve, run, write."""

import importlib.util
import os
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from wakeful import _call, _cluster
from wakeful._call import Call
from wakeful._experts.combination import Combination, refuse_alerts
from wakeful._experts.engine import Engine
from wakeful._experts.replay import with_versions
from wakeful._inputs.alignment import require_aligned
from wakeful._io import writing
from wakeful._planning.backtest import planned
from wakeful._planning.request import requested
from wakeful._tables import versions
from wakeful._tables.arrays import read_awake
from wakeful._tables.frames import table_of
from wakeful._tables.options import Precedent
from wakeful._tables.sources import Sources
from wakeful._tables.training import Past
from wakeful._wording import Refusal, option

# Above this many weights, a result works them out again when asked for, and does not hold them.
_MANY_WEIGHTS = 2**23


def combined(frame: Any, call: Call) -> Any:
    parts = frame if isinstance(frame, list | tuple) else [frame]
    if "scheduler" in call or ("by" in call and any(map(_cluster.is_dask, parts))):
        return _on_cluster(frame, call)
    with ExitStack() as stack:
        sources, given = Sources.of(frame, call.get("outcomes"), stack), call
        paths = {name: os.fspath(call[name]) if name in call else None for name in ("state", "out")}
        parents = [
            os.fspath(x) for x in [call.get("hierarchy")] if isinstance(x, str | os.PathLike)
        ]
        writing.check_paths(sources.paths() | {option("hierarchy"): parents}, paths)
        kept = precedent = None
        if "state" in call:
            from wakeful._daily.state import opened

            kept = stack.enter_context(opened(call["state"], writing=True))
            call, precedent = kept.recalled(call)
        try:
            result = _run(sources, call, precedent, kept)
        except Refusal as error:
            _call.complete(error, sources, call, precedent)
            error.corrected = _call.worded(frame, given, error.remedy) if error.remedy else ""
            raise
        if call.get("strict"):
            refuse_alerts(result)
        if paths["out"] is not None:
            writing.write_frame(result.to_frame(), paths["out"])
        if kept is not None:
            kept.save()
        return result


def _on_cluster(frame: Any, call: Call) -> Any:
    if importlib.util.find_spec("distributed" if "scheduler" in call else "dask") is None:
        raise ValueError(f"{option('scheduler')} needs Dask: install wakeful[dask]")
    from wakeful._cluster.result import ClusterResult

    return ClusterResult(frame, call, _run_bucket)


def _run_bucket(sources: Sources, call: Call, precedent: Precedent) -> Combination:
    result = _run(sources, call, precedent, None)
    if call.get("strict"):
        refuse_alerts(result)
    return result


def _gathered(source: Any) -> Any:
    return source.compute() if _cluster.is_dask(source) else source


def _run(sources: Sources, call: Call, precedent: Precedent | None, kept: Any) -> Combination:
    progress, options = call.get("progress", False), _call.options_of(call, precedent)
    if "awake" in call:  # it is checked against the table's index
        sources = replace(sources, forecasts=list(map(_gathered, sources.forecasts)))
    tables, table = sources.resolved(options, progress)
    settings = replace(_call.settings_of(call), loss=tables.form.loss)
    if "awake" in call:
        awake = _gathered(call["awake"])
        if len(sources.forecasts) == 1:
            require_aligned(sources.forecasts[0], awake, names=["the table", "awake"])
        table = replace(table, awake=read_awake(awake, table.forecasts))
        tables = replace(tables, forecasts=tables.forecasts.with_columns(awake=table.awake))
    request = requested(call, settings, table, options.dialect)
    if kept is not None:
        record, alerts = kept.run(call, tables, table, settings, options.before, request)
        return Combination(record, alerts, kept.past(options))
    is_versioned = tables.form.versioned and not tables.aligned
    if is_versioned and not call.get("revise", True):
        tables = replace(tables, outcomes=versions.effective(tables.outcomes, revise=False))
        table = table_of(tables)
    past = Past.of(options, tables, table)
    corrected = (
        tables if is_versioned and len(table) and versions.are_several(tables.outcomes) else None
    )
    del tables
    if corrected is not None:
        record = with_versions(settings, corrected, table, progress)
    else:
        few = table.forecasts.values.size <= _MANY_WEIGHTS or "awake" in call
        record = Engine(settings).play(table, progress=progress, all_weights=few, lasting=False)
    if request is not None:
        record = planned(record, settings, request, corrected)
    return Combination(record, past=past)
