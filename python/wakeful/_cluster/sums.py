"""What a worker sends back in place of its rows, and adding that up."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped,unused-ignore]

from wakeful._experts import measures
from wakeful._experts.combination import Combination, alerts_of, past_of, record_of
from wakeful._report.scorecard import accuracy
from wakeful._scores import coverage, demand, significance, skill
from wakeful._scores.grouping import By, Grouping, sums_by
from wakeful._scores.measure import Measure
from wakeful._scores.record import ExpertSums
from wakeful._settings import Loss
from wakeful._summary import SummaryParts, counted, percent
from wakeful._tables import labels
from wakeful._tables.training import Start


@dataclass(frozen=True)
class Measures:
    """The options of `scores` beside `by`. `start` is that of the whole table."""

    names: list[str]
    train: Any
    weight: Hashable
    start: Start | None


@dataclass(frozen=True)
class Skill:
    """The sums behind `scores` and behind its measures, for each group's keys."""

    loss: Loss
    key_names: list[Hashable]
    forecasters: list[str]
    groups: dict[tuple[Any, ...], tuple[skill.Sums, Any]]
    fault: str | None

    @classmethod
    def of(cls, result: Combination, by: By, wanted: Measures | None) -> "Skill":
        record = record_of(result)
        grouping, names = Grouping.of(record, by), skill.forecaster_names(record)
        keys = list(zip(*(list(x) for x in grouping.keys.values()), strict=True)) or [()]
        measured, fault = np.zeros((grouping.count, len(names), 0)), None
        if wanted is not None:
            past = replace(past_of(result), start=wanted.start)
            measured, fault = measures.summed(
                record, past, grouping, wanted.names, wanted.train, wanted.weight
            )
        groups = {
            keys[group]: (sums, measured[group])
            for group, sums in skill.summed(record, grouping, slice(None))
        }
        return cls(record.loss, list(grouping.keys), names, groups, fault)


def start_of(result: Combination) -> Start | None:
    return past_of(result).start


def earliest(starts: Sequence[Start | None]) -> Start | None:
    found = [start for start in starts if start is not None]
    return Start(*map(min, zip(*found, strict=True))) if found else None


def scores(parts: Sequence[Skill], wanted: Measures | None) -> Any:
    if (faults := [part.fault for part in parts if part.groups]) and all(faults):
        raise ValueError(faults[0])
    names = list(dict.fromkeys(name for part in parts for name in part.forecasters))
    places, whole = {name: n for n, name in enumerate(names)}, dict[tuple[Any, ...], Any]()
    size, width = len(names), demand.SUMS * (wanted is not None)
    for part in parts:
        own = [places[name] for name in part.forecasters]
        for key, (sums, measured) in part.groups.items():
            counts, totals, shared, demands = whole.setdefault(
                key, [np.zeros(shape) for shape in (size, size, (size, size), (size, width))]
            )
            counts[own] += sums.counts
            totals[own] += sums.totals
            shared[np.ix_(own, own)] += sums.ours
            demands[own] += measured
    lines, measure, each = [], Measure.of(parts[0].loss), [np.zeros((0, width))]
    for key in _in_order(list(whole)):
        counts, totals, shared, demands = whole[key]
        present, *figures = skill.figures(
            measure, skill.Sums(counts, totals, shared, shared.T), slice(None)
        )
        lines += [(*key, names[n], *rest) for n, *rest in zip(present, *figures, strict=True)]
        each.append(demands[present])
    frame = pd.DataFrame(
        lines, columns=[*parts[0].key_names, "forecaster", "rows", "loss", "relative"]
    )
    if wanted is not None:
        weighted = wanted.weight is not None
        frame = frame.assign(**demand.measured(np.vstack(each), wanted.names, weighted=weighted))
    return frame if (frame["rows"] % 1).any() else frame.astype({"rows": np.int64})


def _in_order(keys: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    plain = [tuple(x.item() if isinstance(x, np.number) else x for x in key) for key in keys]
    return [keys[number] for number in np.argsort(labels.ranks(plain))]


def coverage_counts(result: Combination, by: By) -> Any:
    return pd.DataFrame(coverage.counted(record_of(result), by))


def covered(parts: Sequence[Any]) -> Any:
    counts = pd.concat(parts)
    keys = [name for name in counts.columns if name not in ("rows", "covered")]
    sums = counts.groupby(keys, sort=False, as_index=False).sum()
    own = keys[: keys.index("level")]
    ordered = {
        key: n for n, key in enumerate(_in_order(list(set(map(tuple, sums[own].to_numpy(object))))))
    }
    sums = sums.assign(
        covered=sums["covered"] / sums["rows"],
        rows=[ordered[tuple(x)] for x in sums[own].to_numpy(object)],
    )
    sums = sums.sort_values(
        ["rows", *["kind"] * ("kind" in keys), "level"],
        ascending=[True, *[False] * ("kind" in keys), True],
    )
    return sums[[name for name in counts.columns if name != "rows"]].reset_index(drop=True)


@dataclass(frozen=True)
class Tally:
    """The sums behind the summary."""

    loss: Loss
    account: SummaryParts
    rows: int
    groups: int
    experts: Any
    issues: Any
    horizons: Any
    unit: str | None
    coverage: Any
    alerts: Counter[str]
    newest_alerts: int

    @classmethod
    def of(cls, result: Combination) -> "Tally":
        record, alerts = record_of(result), alerts_of(result)
        table, scored = record.table, ~np.isnan(record.scores.combined)
        losses = {"rows": scored} | {name: getattr(record.scores, name) for name in skill.BASELINES}
        numbers, sums = sums_by(record.issue_numbers, scored, list(losses.values()))
        keys = np.arange(len(table)) if table.issues is None else np.unique(table.issues)
        issues = pd.DataFrame(dict(zip(losses, sums, strict=True)), keys[numbers])
        if (spans := significance.spans_of(record)) is not None:
            issues = issues.reindex(keys, fill_value=0).assign(first=spans[1], last=spans[2])
        horizons = None
        if record.horizons is not None:
            horizons = pd.DataFrame(losses)[scored].groupby(record.horizons.counts[scored]).sum()
        experts = ExpertSums.of(record)
        return cls(
            record.loss,
            table.account,
            len(table),
            0 if table.groups is None else len(table.groups.labels),
            pd.DataFrame(np.transpose(experts[1:]), pd.Index(experts.labels, dtype=object)),
            issues,
            horizons,
            None if record.horizons is None else record.horizons.unit,
            coverage_counts(result, None),
            Counter({found.kind: len(found.rows) for found in alerts.found}),
            alerts.newest_count,
        )


def summary(parts: Sequence[Tally]) -> SummaryParts:
    def added(name: str, sort: bool = True) -> Any:
        frames = pd.concat([x for part in parts if (x := getattr(part, name)) is not None])
        how = dict.fromkeys(frames.columns, "sum") | {"first": "min", "last": "max"}
        return frames.groupby(level=0, sort=sort).agg({name: how[name] for name in frames.columns})

    first, issues, experts = parts[0], added("issues"), added("experts", sort=False)
    draft = SummaryParts(facts=dict(first.account.facts), opening=list(first.account.opening))
    overlap = 1.0
    if "first" in issues.columns:
        overlap = significance.overlap(
            issues.index.to_numpy(), *issues[["first", "last"]].to_numpy().T
        )
    sizes, *totals = issues[issues["rows"] > 0][["rows", *skill.BASELINES]].to_numpy(float).T
    count, sums = int(sizes.sum()), [float(x.sum()) for x in totals]
    test = significance.tested("average", Measure.of(first.loss), count, sizes, totals[:2], overlap)
    size = (
        f"{counted(len(experts), 'expert')}, {counted(sum(part.groups for part in parts), 'group')}"
    )
    accuracy.tell_headline(draft, first.loss, sum(part.rows for part in parts), size, test, sums)
    if alerts := sum((part.alerts for part in parts), Counter[str]()):
        newest = sum(part.newest_alerts for part in parts)
        draft.facts |= {"alert_counts": dict(alerts)}
        kinds = ", ".join(f"{number:,} {kind.replace('_', ' ')}" for kind, number in alerts.items())
        draft.sentences.append(f"Alerts: {kinds}; {newest:,} in the newest rows.")
    if count:
        names = list(map(str, experts.index))
        accuracy.tell_experts(
            draft,
            first.loss,
            ExpertSums(list(experts.index), *experts.to_numpy().T),
            names,
            count,
            sums,
        )
    if count and first.horizons is not None:
        horizons = added("horizons")
        sizes = horizons["rows"].to_numpy(np.int64)
        unit = first.unit if len({part.unit for part in parts}) == 1 else "step"
        accuracy.tell_horizons(
            draft,
            first.loss,
            unit,
            horizons.index.to_numpy(),
            sizes,
            horizons[list(skill.BASELINES)].to_numpy() / sizes[:, None],
        )
    if len(shares := covered([part.coverage for part in parts])):
        told = ", ".join(
            (f"{percent(share)} for {level:g}")
            for level, share in shares[["level", "covered"]].to_numpy()
        )
        draft.sentences.append(f"The shares of outcomes that were covered: {told}.")
    return draft
