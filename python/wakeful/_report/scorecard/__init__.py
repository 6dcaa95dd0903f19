"""A combiner's run in words."""

import numpy as np

from wakeful._report.scorecard import accuracy, calibration, planning, run
from wakeful._report.scorecard.alerts import add_alerts
from wakeful._scores.alerts.found import Alerts
from wakeful._scores.record import Record
from wakeful._summary import SummaryParts, counted


def scorecard(record: Record, alerts: Alerts) -> SummaryParts:
    summary, rows, scored = SummaryParts(), len(record.table), record.scores.count
    accuracy.add_headline(summary, record)
    summary.opening += record.table.account.opening
    summary.facts |= record.table.account.facts
    if scored:
        planning.add_scale_free(summary, record)
    planning.add_plan(summary, record)
    add_alerts(summary, record.base, alerts)
    accuracy.add_running(summary, record)
    if scored:
        accuracy.add_experts(summary, record)
        accuracy.add_horizons(summary, record)
    run.add_trust(summary, record.base)
    calibration.add_coverage(summary, record)
    planning.add_totals(summary, record)
    if scored:
        run.add_guarantees(summary, record)
    issued = int(np.count_nonzero(record.issued_rows))
    unknown = np.count_nonzero(record.issued_rows & np.isnan(record.table.outcomes))
    for number, what in [
        (
            int(unknown) if record.plan else issued - scored,
            "forecast but not learned, for lack of an outcome",
        ),
        (rows - issued, "not forecast, because no expert with weight was awake"),
    ]:
        if number:
            summary.sentences.append(f"{counted(number, 'row was', 'rows were')} {what}.")
    run.add_events(summary, record)
    return summary
