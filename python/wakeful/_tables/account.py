"""How a table was read, in the words with which its summary opens."""

from collections.abc import Hashable, Sequence

import numpy as np

from wakeful._checks import listing
from wakeful._summary import SummaryParts
from wakeful._tables import long
from wakeful._tables.frames import Form
from wakeful._tables.options import Options
from wakeful._tables.parts import Parts
from wakeful._tables.roles import Roles
from wakeful._time.stamps import HOUR, Stamps
from wakeful._wording import option


def respellings(name: Hashable, dropped: Sequence[tuple[Hashable, Hashable]]) -> list[str]:
    pairs = listing((f"{old!r} as {new!r}" for old, new in dropped), 5)
    return [f"In column {name}, read {pairs}."] * bool(dropped)


def taken_as(role: str, used: Sequence[Hashable], left_out: dict[Hashable, str]) -> str:
    sentence = f"Taken as {role}: {listing(used)}."
    for reason in dict.fromkeys(left_out.values()):
        names = (name for name, why in left_out.items() if why == reason)
        sentence += f" Left out as {reason}: {listing(names)}."
    return sentence


def of(
    parts: Parts, options: Options, roles: Roles, form: Form, time: Stamps | None, notes: list[str]
) -> SummaryParts:
    horizon = roles.horizon or [options.horizon] * (options.horizon is not None)
    used = {
        "target": roles.target or [options.outcome_name],
        "time": roles.time,
        "issued": roles.issued,
        "horizon": horizon,
        "series": [*roles.series, *["hour"] * roles.by_hour],
        "by": roles.by,
        "context": roles.context,
        "forecaster": roles.forecaster if long.names_a_forecaster(options) else [],
        "value": roles.values if roles.forecaster else [],
        "level": roles.level,
        "mask": roles.mask,
        "override": [options.override] * (options.override is not None),
    }
    used = {role: list(names) for role, names in used.items() if names}
    shape = "long" if roles.forecaster or roles.level else "wide"
    shape = {"nixtla": "Nixtla's output", "across": "a table with times across"}.get(
        options.layout or "", f"a {shape} table"
    )
    sentence = taken_as("experts", form.experts, roles.left_out)
    lines = [
        f"Read as {shape}: "
        f"{'; '.join(f'{role} {listing(names)}' for role, names in used.items())}.",
        sentence,
    ]
    if not options.has_issues:
        lines[0] += f" {_clock(options, time)}"
    if remarks := [*(note for sheet in parts.sheets for note in sheet.notes), *notes]:
        lines.append(" ".join(dict.fromkeys(remarks)))
    facts = {"columns": used | {"experts": form.experts, "left_out": dict(roles.left_out)}}
    return SummaryParts(facts=facts, opening=lines)


def _clock(options: Options, time: Stamps | None) -> str:
    what = "row" if time is None else "time" if options.every is None else "period"
    when = f"{options.delay + 1} {what}s later" if options.delay else f"for the next {what}"
    sentence = f"With no issue times, each {what}'s outcome is used {when}"
    if what == "time" and time is not None and time.dated and not options.delay:
        gaps = np.diff(np.unique(time.instants[:5000]))
        if len(gaps) and np.median(gaps) < 23 * HOUR:
            sentence += f"; give {option('every', '1d')} if a whole day is forecast at once"
    return f"{sentence}."
