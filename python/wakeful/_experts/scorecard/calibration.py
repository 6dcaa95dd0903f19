"""Whether intervals and quantiles hold the shares of outcomes that they should."""

import numpy as np

from wakeful._scores.coverage import main_band
from wakeful._scores.record import Record
from wakeful._summary import Draft, figure, percent


def add_coverage(summary: Draft, record: Record) -> None:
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
