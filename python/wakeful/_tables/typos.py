"""Years that were mistyped, which would make everything after them look late."""

import numpy as np

from wakeful._inputs.arrays import BadValue
from wakeful._inputs.ordering import unique
from wakeful._time.calendar import DAY
from wakeful._time.stamps import Keys, Stamps, keys_of

_NEARLY_A_YEAR, _YEARS = 300 * DAY, 5 * 365 * DAY


def refuse_leap(stamps: Stamps, before: Keys, what: str, *, lasting: bool) -> None:
    """Refuses a last date that stands far after the others, and after the keys `before`.

    A leap of under five years can be a break between seasons. It is refused only if the model is
    `lasting`, and the date is in the future or comes together with new ones from before the leap.
    """
    if not stamps.dated or not len(stamps):
        return
    keys = keys_of(stamps.instants)
    days = np.unique(np.r_[before, unique(keys)] // DAY) * DAY
    gaps = np.diff(days)
    if not len(gaps) or gaps.max() < _NEARLY_A_YEAR:
        return
    leap = int(gaps.argmax())
    start, usual = days[leap + 1], np.median(np.delete(gaps, leap)) if len(gaps) > 1 else np.inf
    if len(gaps) - leap > max(1, len(gaps) // 100) or gaps[leap] < 10 * min(usual, 366 * DAY):
        return
    newest = before.max(initial=-(2**63))
    mixed = bool(((keys < start) & (keys > newest)).any())
    future = start > keys_of(np.array([np.datetime64("now")]))[0]
    if newest < start and (gaps[leap] >= _YEARS or (lasting and (mixed or future))):
        row = int(np.argmax(keys >= start))
        advice = " If not, give the earlier rows in a run of their own"
        advice *= bool(gaps[leap] < _YEARS and not future)
        problem = f"{_day(keys[row])} is long after the date before it, {_day(days[leap])}"
        raise BadValue(row, what, f"{problem}. Is the year mistyped?{advice}")


def refuse_stray_horizon(issued: Stamps, time: Stamps, usual: Keys) -> None:
    """Refuses one issue or time whose horizons are years from all others, and from `usual`."""
    if not time.dated or not len(time):
        return
    starts, ends = keys_of(issued.instants), keys_of(time.instants)
    days = (ends - starts) // DAY
    if np.ptp(np.r_[usual // DAY, days.min(), days.max()]) < _NEARLY_A_YEAR // DAY:
        return
    leads = np.unique(np.r_[usual // DAY, np.unique(days)])
    gaps = np.diff(leads)
    leap = int(gaps.argmax())
    early = abs(leads[leap]) > abs(leads[leap + 1])
    stray, others = (
        (days <= leads[leap], leads[leap + 1 :])
        if early
        else (days > leads[leap], leads[: leap + 1])
    )
    known = usual // DAY <= leads[leap] if early else usual // DAY > leads[leap]
    if known.any() or gaps[leap] < max(_NEARLY_A_YEAR // DAY, 2 * np.abs(others).max()):
        return
    spacing = np.diff(np.unique(ends[~stray])).min(initial=366 * DAY)
    lone = min(len(np.unique(starts[stray])), len(np.unique(ends[stray]))) == 1
    # One long horizon beside short ones can be meant: in every issue, or from the newest one on.
    others_lack_it = len(np.unique(starts[stray])) < len(np.unique(starts)) or len(usual) > 0
    brief = gaps[leap] * DAY < _YEARS and starts[stray].max() == starts.max()
    if lone and (early or (gaps[leap] * DAY >= 10 * spacing and others_lack_it and not brief)):
        row = int(stray.argmax())
        problem = (
            f"it was issued on {_day(starts[row])} for {_day(ends[row])}, and other rows look "
            f"{others.min():,} to {others.max():,} days ahead. Is a year mistyped?"
        )
        raise BadValue(row, "", problem)


def _day(key: int) -> str:
    return str(np.datetime64(int(key) // DAY, "D"))
