"""`wakeful.hub` and its result. The readers, which need polars, are imported when it is called."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date
from itertools import count
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wakeful import _checks, _polars, _report
from wakeful._experts.combination import Combination, record_of, sections_of_several
from wakeful._scores.grouping import By
from wakeful._summary import Summarised, Summary, SummaryParts
from wakeful._wording import option

if TYPE_CHECKING:
    import polars as pl

    from wakeful._hubs.ensemble import Ensemble


class HubEnsemble(Summarised):
    """What `wakeful.hub` returns.

    Where outcomes were revised, the earlier rounds are worked out when they are first asked for.
    """

    def __init__(self, made: "Ensemble") -> None:
        self._made = made

    @property
    def round(self) -> str:
        """The id of the round that the submission is for."""
        return self._made.round.id

    @property
    def combinations(self) -> dict[tuple[str, str], Combination]:
        """The combination over all rounds for each target and output type, but for samples.

        If a round asks for a target with two sets of levels, the second is "quantile 2".
        """
        found: dict[tuple[str, str], Combination] = {}
        for part, record in zip(self._made.parts, self._made.records, strict=True):
            target, kind = part.group.output.target.name, part.group.output.kind
            keys = ((target, f"{kind} {n}" if n > 1 else kind) for n in count(1))
            found[next(key for key in keys if key not in found)] = Combination(record)
        return found

    def to_frame(self) -> "pl.DataFrame":
        """The submission: the hub's task columns, `output_type`, `output_type_id` and `value`."""
        return self._made.submission.clone()

    def weights(self) -> "pl.DataFrame":
        """A frame of `target`, `output_type`, `model` and `weight`, for this round.

        A weight is the mean over the round's tasks, with 0 for those that the model did not
        forecast. For samples it is the model's share of the pool.
        """
        return self._made.weights.clone()

    def scores(self, by: By = None) -> "pl.DataFrame":
        """Each combination's `scores`, after `target` and `output_type`.

        `by` is one of the hub's task columns, a period such as "1mo", or a list of them.
        """
        return self._stacked(Combination.scores, by)

    def coverage(self, by: By = None) -> "pl.DataFrame":
        """Each combination's `coverage`, in the same way as `scores`."""
        return self._stacked(Combination.coverage, by)

    def _stacked(
        self, table: Callable[[Combination, By], "pl.DataFrame"], by: By
    ) -> "pl.DataFrame":
        import polars as pl

        keys = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
        keys = [key for key in keys if key not in ("target", "output_type")]
        frames, columns = [], self._made.config.columns
        for (target, kind), combination in self.combinations.items():
            record = record_of(combination)
            if "horizon" in columns:
                record = replace(record, count_horizons=None)
            # A season's peak has no horizon.
            own = [key for key in keys if key not in columns or key in record.table.origin.names]
            names = pl.DataFrame({"target": [target], "output_type": [kind]})
            frames.append(names.join(table(Combination(record), own), how="cross"))
        if not frames:
            raise ValueError("this ensemble has only samples, which are not scored")
        frame = pl.concat(frames, how="diagonal_relaxed")
        first = ["target", "output_type", *(str(key) for key in keys if key in frame.columns)]
        return frame.select(*first, pl.exclude(first))

    def summary(self) -> Summary:
        """Loss and coverage beside the models' mean and median, and all that was left out."""
        from wakeful._hubs.summary import summary_of

        return summary_of(self._made).finished()

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page: the forecasts, the summary, and the evidence."""
        if not isinstance(path, str | os.PathLike):
            raise ValueError(f"report needs the name of an HTML file, not {path!r}")
        _report.check_name(name := os.fspath(path), "report")
        summary = SummaryParts.of(self.summary())
        named = {f"{target} ({kind})": x for (target, kind), x in self.combinations.items()}
        title = self._made.config.folder.resolve().name
        _report.write(name, title, summary.sentences[0], sections_of_several(named, summary))


def hub(
    folder: str | os.PathLike[str],
    *,
    round: str | date | None = None,
    target: str | None = None,
    models: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] = (),
    against: str | None = None,
    outcomes: str | os.PathLike[str] | None = None,
    scale: str | None = None,
    samples: int | None = None,
    progress: bool = False,
) -> HubEnsemble:
    """Replay the rounds of a hubverse folder with no look-ahead, and give the last one's ensemble.

    Parameters
    ----------
    folder : holds hub-config, model-output, model-metadata and target-data.
    round : the round's id. By default, the latest that has files. Later files are not read.
    target : only this target. By default all of the round's, each combined on its own.
    models : "all", or a list. By default those that model-metadata designates, if it marks any.
    exclude : models to leave out of those.
    against : a model to compare with in the summary. It need not be a member.
    outcomes : target data that is kept elsewhere: a file, a folder or a pattern. Files whose names
        differ only in a date are snapshots as of that date.
    scale : "log" learns and scores quantiles, means and medians as log(1 + x).
    samples : how many for each task. By default they are given only where the hub requires them.
    progress : show progress bars.
    """
    _polars.require_threads()
    from wakeful._hubs.ensemble import Options, build

    for name, path in [("folder", folder), ("outcomes", "." if outcomes is None else outcomes)]:
        if not isinstance(path, str | os.PathLike):
            raise ValueError(f"{name} must be a path, not {type(path).__name__}")
    if not isinstance(round, str | date | np.datetime64 | int | None):
        raise ValueError(f"round must be the id of one round, not {round!r}")
    for name, value in [("target", target), ("against", against)]:
        if not isinstance(value, str | None):
            raise ValueError(f"{name} must be one name, not {value!r}")
    if scale is not None:
        _checks.choice("scale", scale, ["log"])
    if samples is not None and (
        isinstance(samples, bool) or not isinstance(samples, Integral) or samples < 0
    ):
        raise ValueError(f"{option('samples')} takes a count, not {samples!r}")
    options = Options(
        None if round is None else str(round).strip(),
        target,
        None if models is None else _names(models),
        _names(exclude),
        against,
        None if outcomes is None else Path(outcomes).expanduser(),
        scale == "log",
        None if samples is None else int(samples),
        _checks.flag("progress", progress),
    )
    return HubEnsemble(build(Path(folder).expanduser(), options))


def _names(given: object) -> list[str]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(map(str, given))
    return [] if given is None else [str(given)]
