"""Giving a combination: its table, its report and its summary."""

from functools import partial

import polars as pl

from wakeful._cli.shared import Job
from wakeful._experts.combination import Combination, record_of, sections_of
from wakeful._experts.scorecard.latest import add_open_rows
from wakeful._summary import Draft


def write(job: Job, result: Combination, summary: Draft) -> None:
    add_open_rows(summary, record_of(result))
    job.write(summary, partial(_columns, result), partial(sections_of, result, summary))


def _columns(result: Combination) -> list[pl.Series]:
    frame = result.to_frame()
    frame = (
        frame
        if isinstance(frame, pl.DataFrame)
        else pl.DataFrame(
            {str(name): list(frame[name]) for name in frame.columns}, nan_to_null=True
        )
    )
    numbers = pl.col(pl.Float64)
    return frame.with_columns(pl.when(numbers.is_finite()).then(numbers).name.keep()).get_columns()
