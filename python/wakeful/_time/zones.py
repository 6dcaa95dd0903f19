"""Time zones written as offsets, abbreviations or names."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from wakeful._inputs.arrays import BadValue, Indices, first
from wakeful._time.stamps import MINUTE, Stamps, UnknownZone, in_zone

_HOURS = {
    name: hours
    for hours, names in {
        -10: "HST",
        -9: "AKST",
        -8: "PST AKDT",
        -7: "MST PDT",
        -6: "CST MDT",
        -5: "EST CDT",
        -4: "AST EDT",
        -3.5: "NST",
        -3: "ADT BRT ART",
        -2.5: "NDT",
        0: "Z UT UTC GMT WET WEZ",
        1: "CET MET MEZ WEST BST WAT",
        2: "CEST MEST MESZ EET SAST CAT",
        3: "EEST MSK EAT TRT",
        5: "PKT",
        5.5: "IST",
        7: "WIB ICT",
        8: "AWST HKT SGT PHT MYT",
        9: "JST KST",
        9.5: "ACST",
        10: "AEST",
        10.5: "ACDT",
        11: "AEDT",
        12: "NZST",
        13: "NZDT",
    }.items()
    for name in names.split()
}
# Abbreviations with several meanings, each with the one that shows which is meant.
_SETTLED_BY = {"CST": "CDT", "AST": "ADT", "BST": "GMT", "IST": "GMT"}
_NAMES = {
    name: zone
    for zone, names in {
        "America/New_York": "ET EPT",
        "America/Chicago": "CT CPT",
        "America/Denver": "MT MPT",
        "America/Los_Angeles": "PT PPT",
        "Europe/Brussels": "CET/CEST",
    }.items()
    for name in names.split()
}
_NO_ZONE = ("", "UHR", "H", "HR", "HRS", "O'CLOCK")
_OFFSET = re.compile(
    r"(?:[A-Z]{1,5}\s*)?([+\u2212-])\s?(\d\d?)(?::?([0-5]\d))?(?::00)?(?:\s*[(\[A-Z]\D*)?",
    re.IGNORECASE,
)
_ADVICE = "write offsets from UTC, like +01:00"


def placed(stamps: Stamps, zones: list[str], codes: Indices, texts: Any) -> Stamps:
    """Wall-clock times in their zones. Row i is `texts[i]`, in the zone `zones[codes[i]]`."""
    local = stamps.local
    zones = [zone.strip(" ,.()[]") for zone in zones]
    found = [_meaning(zone, zones) for zone in zones]

    def refusal(row: int, problem: str) -> BadValue:
        return BadValue(row, "time", f"{texts[row]!r} {problem}")

    if None in found:
        zone = zones[found.index(None)]
        if len(set(zones)) == 1 and re.fullmatch(r"[A-Z]{2,5}|[Ll]ocal", zone):
            return replace(stamps, written_zones=frozenset(zones))
        row = int(np.argmax(codes == found.index(None)))
        raise refusal(row, f"ends in {zone!r}, which is no known time zone; {_ADVICE}")
    if all(meaning == "" for meaning in found):
        return stamps
    if "" in found:
        row = int(np.argmax(codes == found.index("")))
        raise refusal(row, "has no time zone, and other times have one")

    offsets = np.array([0 if isinstance(meaning, str) else meaning for meaning in found])
    instants = local - (offsets * MINUTE)[codes]
    for code, meaning in enumerate(found):
        if isinstance(meaning, str):
            rows = np.flatnonzero(codes == code)
            try:
                instants[rows] = in_zone(local[rows], meaning, strict=True)
            except UnknownZone:
                raise refusal(int(rows[0]), f"has an unknown time zone; {_ADVICE}") from None
    if (bad := first(np.isnat(instants))) is not None:
        raise refusal(bad, f"is skipped or repeated when the clocks change; {_ADVICE}")
    name = found[0] if len(set(found)) == 1 and isinstance(found[0], str) else None
    return replace(stamps, instants=instants, zoned=True, zone=name, written_zones=frozenset(zones))


def require_comparable(*columns: Stamps) -> None:
    """A zone that has to be guessed is harmless only where all the times are in it."""
    written = {
        zone.upper() for stamps in columns if len(stamps) for zone in stamps.written_zones or [""]
    }
    for zone in sorted(written) if len(written) > 1 else []:
        if _meaning(zone, []) is None and zone.isalpha():
            raise ValueError(
                f"the time zone {zone} is unknown, and other times are not in it; {_ADVICE}"
            )
        if zone in _SETTLED_BY and _SETTLED_BY[zone] not in written:
            raise ValueError(
                f"{zone} names several time zones, and other times are not in it; {_ADVICE}"
            )


def _meaning(zone: str, column: list[str]) -> int | str | None:
    """Minutes east of UTC, or a name in the tz database; '' for no zone, None for an unknown."""
    name = zone.upper()
    if name in _NO_ZONE:
        return ""
    if name == "IST" and ("GMT" in column or "IDT" in column):
        return 60 if "GMT" in column else None  # Irish summer time, or Israel's winter
    if name in _HOURS:
        return round(60 * _HOURS[name])
    if name in _NAMES or re.fullmatch(r"[A-Za-z]+(/[\w+-]+)+", zone):
        return _NAMES.get(name, zone)
    if (offset := _OFFSET.fullmatch(zone)) and int(offset[2]) <= 14:
        return (60 * int(offset[2]) + int(offset[3] or 0)) * (1 if offset[1] == "+" else -1)
    return None
