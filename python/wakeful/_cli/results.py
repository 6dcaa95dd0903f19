"""Giving a combination's report and summary."""

from functools import partial

from wakeful._cli.shared import Job
from wakeful._experts.combination import Combination, record_of, sections_of
from wakeful._experts.scorecard.latest import add_open_rows
from wakeful._summary import Draft


def show(job: Job, result: Combination) -> None:
    summary = Draft.of(result.summary())
    add_open_rows(summary, record_of(result))
    job.write_report(summary, partial(sections_of, result, summary))
    job.say(summary)
