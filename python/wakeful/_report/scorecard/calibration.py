"""Whether intervals and quantiles hold the shares of outcomes that they should."""

import numpy as np

from wakeful._scores.coverage import bands, main_band
from wakeful._scores.record import Record
from wakeful._summary import SummaryParts, Table, figure, percent

_HORIZONS = 6


def add_coverage(summary: SummaryParts, record: Record) -> None:
    if (band := main_band(record)) is None:
        return
    (level, lower, upper), (judged, inside) = band, band.judge(record.table.outcomes)
    if not (count := np.count_nonzero(judged)):
        if record.interval is not None:
            summary.sentences.append(
                "None of these rows has both a finite interval and an outcome."
            )
        return
    covered = float(np.count_nonzero(inside) / count)
    if lower is None:
        sentence = f"The {level:g} quantile was at or above {percent(covered)} of outcomes."
    elif record.interval is None:
        sentence = (
            f"The outermost quantiles should hold {100 * level:.4g}% of outcomes, "
            f"and held {percent(covered)}."
        )
    else:
        with np.errstate(over="ignore"):
            width = float(np.mean(upper[judged] - lower[judged]))
        summary.facts.update(interval=level, coverage=covered, mean_width=width)
        sentence = (
            f"The {100 * level:g}% intervals covered {percent(covered)} of outcomes, "
            f"with a mean width of {figure(width)}."
        )
    summary.sentences.append(sentence)


def coverage_table(record: Record) -> Table | None:
    """A line for each level, over all rows and at a few horizons."""
    columns = {"all rows": np.ones(len(record.table), bool)}
    if (horizons := record.horizons) is not None and len(counts := np.unique(horizons.counts)) > 1:
        picks = np.unique(np.linspace(0, len(counts) - 1, _HORIZONS).round().astype(int))
        columns |= {f"horizon {x:g}": horizons.counts == x for x in counts[picks].tolist()}
    lines = []
    for band in bands(record):
        judged, inside = band.judge(record.table.outcomes)
        if judged.any():
            shares = (
                inside[rows].sum() / (judged[rows].sum() or np.nan) for rows in columns.values()
            )
            name = f"quantile {band.level:g}" if band.lower is None else "interval"
            lines.append([name, percent(band.level), *map(percent, shares)])
    title = "The share of outcomes at or below each quantile, or inside the interval"
    return (
        Table(title, ["", "should be", *columns], lines) if len(lines) * len(columns) > 1 else None
    )
