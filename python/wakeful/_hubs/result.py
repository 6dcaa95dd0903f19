"""`wakeful.hub` and its result. The readers, which need polars, are imported when it is called."""

import os
from collections.abc import Iterable
from datetime import date
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wakeful import _checks, _polars, _report
from wakeful._experts.combination import Combination, sections_of_several
from wakeful._summary import Draft, Summarised, Summary

if TYPE_CHECKING:
    import polars as pl

    from wakeful._hubs.scorecard import Run


class HubEnsemble(Summarised):
    """What `wakeful.hub` returns."""

    def __init__(self, submission: "pl.DataFrame", run: "Run") -> None:
        self._submission, self._run = submission, run

    @property
    def round(self) -> str:
        """The id of the round that the submission is for."""
        return self._run.round.id

    @property
    def combinations(self) -> dict[tuple[str, str], Combination]:
        """The combination over all rounds for each target and output type.

        If a round asks for a target with two sets of levels, the second is "quantile 2".
        """
        found: dict[tuple[str, str], Combination] = {}
        for one in self._run.replays:
            target, kind = one.output.target.name, one.output.kind
            keys = ((target, f"{kind} {n}" if n > 1 else kind) for n in count(1))
            found[next(key for key in keys if key not in found)] = Combination(one.record)
        return found

    def to_frame(self) -> "pl.DataFrame":
        """The submission: the hub's task columns, `output_type`, `output_type_id` and `value`."""
        return self._submission.clone()

    def summary(self) -> Summary:
        """Loss and coverage beside the models' mean and median, and all that was left out."""
        from wakeful._hubs.scorecard import scorecard

        return scorecard(self._run).finished()

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page: the forecasts, the summary, and the evidence."""
        if not isinstance(path, str | os.PathLike):
            raise ValueError(f"report needs the name of an HTML file, not {path!r}")
        _report.check_name(name := os.fspath(path), "report")
        summary = Draft.of(self.summary())
        named = {f"{target} ({kind})": x for (target, kind), x in self.combinations.items()}
        sections = sections_of_several(named, summary)
        _report.write(name, self._run.name, summary.sentences[0], sections)


def hub(
    folder: str | os.PathLike[str],
    *,
    round: str | date | None = None,
    target: str | None = None,
    exclude: str | Iterable[str] = (),
    against: str | None = None,
    progress: bool = False,
) -> HubEnsemble:
    """Replay the rounds of a hubverse folder with no look-ahead, and give the last one's ensemble.

    Parameters
    ----------
    folder : holds hub-config, model-output and target-data.
    round : the round's id. By default, the latest that has files. Later files are not read.
    target : only this target. By default all of the round's, each combined on its own.
    exclude : models to leave out, such as the hub's own ensembles.
    against : a model to compare with in the summary. It can be one of those excluded.
    progress : show progress bars.
    """
    _polars.require_threads()
    from wakeful._hubs.ensemble import build

    if not isinstance(folder, str | os.PathLike):
        raise ValueError(f"folder must be a path, not {type(folder).__name__}")
    if not isinstance(round, str | date | np.datetime64 | int | None):
        raise ValueError(f"round must be the id of one round, not {round!r}")
    many = isinstance(exclude, Iterable) and not isinstance(exclude, str)
    excluded = list(exclude) if many else [] if exclude is None else [exclude]
    for option, name in [("target", target), ("against", against)]:
        if not isinstance(name, str | None):
            raise ValueError(f"{option} must be one name, not {name!r}")
    return HubEnsemble(
        *build(
            Path(folder).expanduser(),
            None if round is None else str(round).strip(),
            target,
            list(map(str, excluded)),
            against,
            _checks.flag("progress", progress),
        )
    )
