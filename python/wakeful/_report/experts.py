"""The runs of a `Learner` and a `RateEstimator` in words."""

import math
from collections.abc import Hashable, Mapping

import numpy as np

from wakeful._inputs.arrays import Floats
from wakeful._inputs.labels import cell_of
from wakeful._summary import SummaryParts, Table, counted, figure


def add_regret(summary: SummaryParts, name: object, regret: float, bound: float | None) -> None:
    """Says the regret against the hardest expert, beside its bound if one holds."""
    sentence = f"Regret against the best expert, {name}, is {figure(regret)}"
    summary.facts["regret"] = regret
    if bound is not None and math.isfinite(bound):
        sentence += f"; its bound is {figure(bound)}"
        summary.facts["regret_bound"] = bound
    summary.sentences.append(sentence + ".")


def total_loss(losses: Floats, table: Floats) -> SummaryParts:
    (rounds, experts), total = table.shape, float(np.nansum(losses))
    size = f"{counted(rounds, 'round')} and {counted(experts, 'expert')}"
    facts = {"rounds": rounds, "experts": experts, "loss": total}
    return SummaryParts([f"Total loss {figure(total)} over {size}."], facts=facts)


def add_best_experts(
    summary: SummaryParts, table: Floats, regrets: Floats, best: list[int]
) -> None:
    awake = [np.count_nonzero(~np.isnan(table[:, expert])) for expert in best]
    rows = [
        [str(m), f"{n:,}", figure(np.nansum(table[:, m])), figure(regrets[m])]
        for m, n in zip(best, awake, strict=True)
    ]
    title = "The best experts, each on the rounds in which it was awake"
    summary.tables.append(Table(title, ["expert", "rounds", "loss", "regret"], rows))


def add_worst_interval(
    summary: SummaryParts, first: int, last: int, regret: float, bound: float
) -> None:
    summary.facts.update(interval_regret=regret, interval_bound=bound)
    summary.sentences.append(
        f"On the worst interval, rounds {first:,} to {last:,}, regret is {figure(regret)}; its "
        f"bound is {figure(bound)}."
    )


def rates(
    current: Mapping[Hashable, float], sizes: Floats, hits: Floats, losses: Floats
) -> SummaryParts:
    """Each task has had so many rows, and so many events."""
    rows, events, loss = int(sizes.sum()), int(hits.sum()), np.nansum(losses)
    constant = -sum(n * np.log(n / rows) for n in (events, rows - events) if n)
    sentences = [
        f"{counted(events, 'event')} in {counted(rows, 'row')}, "
        f"in {counted(len(current), 'bucket')}.",
        f"Total log loss {loss:,.1f} nats; the best single rate in hindsight "
        f"loses {constant:,.1f}.",
    ]
    entries = sorted(
        zip(current.items(), sizes, hits, strict=True),
        key=lambda entry: -entry[0][1],
    )
    lines = [
        [_task_text(task), f"{n:,.0f}", f"{k:,.0f}", figure(rate)]
        for (task, rate), n, k in entries[:10]
    ]
    table = Table("The highest current rates", ["bucket", "rows", "events", "rate"], lines)
    facts = {"rows": rows, "events": events, "buckets": len(current)}
    return SummaryParts(
        sentences, [table], facts | {"loss": float(loss), "constant_loss": float(constant)}
    )


def _task_text(task: Hashable) -> str:
    return "all" if task is None else str(cell_of(task))
