"""The report's tables of accuracy: tests, groups of rows, and every expert."""

import math
from collections.abc import Iterator

import numpy as np

from wakeful._report.scorecard import accuracy
from wakeful._report.scorecard.alerts import moment_text
from wakeful._report.scorecard.run import latest_weights
from wakeful._scores import significance, skill
from wakeful._scores.contributions import contributions
from wakeful._scores.grouping import Grouping
from wakeful._scores.measure import Measure, change
from wakeful._scores.record import ExpertSums, Record
from wakeful._scores.significance import Difference
from wakeful._summary import Table, counted, figure, percent

_LATELY, _GROUPS, _MOST_PERIODS = 30, 500, 15
_PERIODS = {"1d": "day", "1w": "week", "1mo": "month", "3mo": "quarter", "1y": "year"}
# The forecasts that all the runs without one expert may read together, which takes some seconds.
_REFITTED = 2**28
_MOST_EXPERTS = 1000


def tests(record: Record) -> Iterator[str | Table]:
    names, scores = skill.forecaster_names(record), record.scores
    rivals = {"average": "plain average", "median": "median"}
    best = accuracy.ranked_experts(ExpertSums.of(record))[0]
    rivals[names[len(skill.BASELINES) + best]] = (
        f"{accuracy.expert_names(record)[best]} (best in hindsight)"
    )
    issues = np.unique(record.issue_numbers[~np.isnan(scores.combined)])
    spans = {"In all rows": 0}
    if (lately := min(max(len(issues) // 10, _LATELY), len(issues) // 3)) > 1:
        spans[f"Lately, in the last {lately:,} issue times with an outcome"] = int(issues[-lately])
    measure = Measure.of(record.loss).name
    columns = [
        "against",
        "gain",
        "by chance?",
        "95% interval",
        f"its {measure}",
        "combined",
    ]
    for title, first in spans.items():
        found = {label: significance.compare(record, name, first) for name, label in rivals.items()}
        yield Table(title, columns, [[label, *_cells(x)] for label, x in found.items() if x.rows])


def _cells(test: Difference) -> list[str]:
    span, answer = "-", "too few to tell" if math.isfinite(test.ours + test.theirs) else "-"
    if significance.too_large(test.ours, test.theirs):
        answer = "too large to compare"
    if not math.isnan(test.p_value):
        ends = (percent(-end / (test.theirs or math.nan), "+") for end in (test.upper, test.lower))
        span, answer = (
            " to ".join(ends),
            "unlikely" if test.p_value < significance.LEVEL else "could be",
        )
        answer += f" ({accuracy.p_text(test.p_value)})"
    gain = percent(-change(test.ours, test.theirs), "+")
    return [gain, answer, span, figure(test.theirs), figure(test.ours)]


def by_group(record: Record) -> Iterator[Table]:
    table, measure = record.table, Measure.of(record.loss)
    keys = {
        key: key for key, x in [("series", table.series), ("group", table.groups)] if x is not None
    }
    if table.time is not None and table.time.dated:
        times = table.time.local[~np.isnan(record.scores.combined)]
        days = (times.max() - times.min()) / np.timedelta64(1, "D")
        every = list(_PERIODS)[int(np.searchsorted([1, 7, 30, 91], days / _MOST_PERIODS))]
        keys[every] = _PERIODS[every]
    for key, name in keys.items():
        grouping = Grouping.of(record, key)
        groups, sizes, means = accuracy.grouped_means(record, grouping.codes)
        if len(groups) < 2:
            continue
        (values,), shown = grouping.keys.values(), slice(_GROUPS)
        labels = [moment_text(x) for x in values[groups[shown]]]
        if key in _PERIODS:
            labels = [x[: {"1y": 4, "1mo": 7, "3mo": 7}.get(key)] for x in labels]
        better = np.count_nonzero(means[:, 0] < means[:, 1])
        title = (
            f"{measure.title} by {name}: better than the average in {better:,} of {len(groups):,}"
        )
        title += f" (the first {_GROUPS} are listed)" * (len(groups) > _GROUPS)
        heading = f"{name} from" if name in ("week", "quarter") else name
        yield accuracy.grouped_table(title, heading, labels, sizes[shown], measure(means[shown]))


def experts(record: Record) -> Iterator[str | Table]:
    if not record.scores.count:
        return
    table, names, numbers = record.table, accuracy.expert_names(record), record.issue_numbers
    if len(names) > _MOST_EXPERTS:
        yield (
            f"With {len(names):,} experts the model is not run again without each. The best are "
            "listed above, and scores() has all."
        )
        return
    behind = np.cumsum(np.bincount(numbers)[::-1]) * float(
        table.forecasts.values[:1].size * len(names)
    )
    issues = int(np.searchsorted(behind, _REFITTED, "right"))
    part = (
        table
        if issues == len(behind)
        else table.take(np.flatnonzero(numbers >= len(behind) - issues))
    )
    changes, weights = contributions(record, part, progress=False), latest_weights(record)
    scores = skill.scores(record, None)
    places = {name: place for place, name in enumerate(scores["forecaster"].tolist())}
    labels, lines = skill.forecaster_names(record)[len(skill.BASELINES) :], []
    for n in np.argsort(-changes, kind="stable").tolist():
        cells = ["0", "-", "-"]
        if (place := places.get(labels[n])) is not None:
            rows, loss, relative = (scores[x][place] for x in ("rows", "loss", "relative"))
            cells = [f"{rows:,.0f}", figure(loss), f"{relative:.3f}"]
        weight = "-" if weights is None or not weights[n] else percent(weights[n])
        lines.append([names[n], percent(changes[n], "+"), weight, *cells])
    measure = Measure.of(record.loss).name
    columns = [
        "expert",
        f"{measure} without it",
        "weight now",
        "rows",
        f"its {measure}",
        "relative skill",
    ]
    yield Table(f"All {counted(len(names), 'expert')}, the most useful first", columns, lines)
    where = "" if part is table else f" on the latest {len(part):,} rows"
    yield (
        f"“Without it” is the change when the model is run again{where} without that expert: "
        "above 0, the expert helps. Two experts that are alike can each seem to add nothing. "
        "Relative skill compares an expert with every other forecaster on the rows that they "
        "share; lower is better."
    )
