"""Giving a combination's report and summary."""

import os
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import click
import polars as pl

from wakeful._cli.shared import Decorator, Job, split_names
from wakeful._experts import measures
from wakeful._experts.combination import Combination, record_of, sections_of
from wakeful._io.writing import write_frame
from wakeful._report.scorecard.latest import add_open_rows
from wakeful._summary import SummaryParts, Table, figure

OPTIONS: list[Decorator] = [
    click.option(
        "--out-layout", type=click.Choice(["nixtla"]), help="Write --out as utilsforecast takes it."
    ),
    click.option("--measures", metavar="A,B", help="Also score by mase, rmsse, wape or bias."),
    click.option("--train", metavar="FILE", help="Past outcomes, which scale mase and rmsse."),
    click.option("--weight", metavar="COLUMN", help="Of --train: its mean weights each series."),
]


@dataclass(frozen=True)
class Views:
    """The options of a result's own methods."""

    out_layout: str | None
    measures: str | None
    train: str | None
    weight: str | None

    @classmethod
    def taken_from(cls, flags: dict[str, Any]) -> "Views":
        return cls(*(flags.pop(field.name) for field in fields(cls)))

    @property
    def names(self) -> list[str]:
        return [] if self.measures is None else split_names([self.measures.lower()])

    def check(self, job: Job) -> None:
        """What can be told before anything is run or saved."""
        if self.out_layout is not None and job.out is None:
            raise ValueError("--out-layout needs --out")
        if (self.measures, self.train, self.weight) != (None, None, None):
            measures.checked(self.names, self.train, self.weight)
        if self.train not in (None, "-") and not os.path.exists(str(self.train)):
            raise ValueError(f"--train: there is no file {self.train}")


def summary_of(result: Combination, views: Views) -> SummaryParts:
    summary = SummaryParts.of(result.summary())
    if views.names:
        _add_measures(
            summary, result.scores(measures=views.names, train=views.train, weight=views.weight)
        )
    return summary


def show(job: Job, result: Combination, views: Views) -> None:
    summary = summary_of(result, views)
    if views.out_layout is not None and job.out is not None:
        write_frame(result.to_frame(layout=views.out_layout), job.out)
    add_open_rows(summary, record_of(result))
    job.write_report(summary, partial(sections_of, result, summary))
    job.say(summary)


def _add_measures(summary: SummaryParts, scores: Any) -> None:
    columns = {name: scores[name].to_list() for name in scores.columns}
    scores = pl.DataFrame(columns).drop("loss", "relative").fill_nan(None)
    summary.facts["measures"] = scores.to_dicts()
    lines = [
        [
            name,
            *("-" if x is None else f"{x:,}" if isinstance(x, int) else figure(x) for x in cells),
        ]
        for name, *cells in scores.rows()
    ]
    header = ["", *(name.replace("left_out", "series left out") for name in scores.columns[1:])]
    summary.tables.append(Table("The measures of demand planning", header, lines))
