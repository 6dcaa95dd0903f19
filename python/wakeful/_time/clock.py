"""Where the day, the clock and the zone stand in a time that is written as text."""

import re
from dataclasses import dataclass

FIELDS = ("day", "year", "hour", "minute", "second", "fraction", "zone")
_LONGEST = 200

_GAP = r"[\s./,'_-]"
_FULL_DATE = (
    rf"(?:\d+{_GAP}+\d+{_GAP}+\d+\.?|\d{{8}}|\d{{4}}-?W\d\d-?\d"
    rf"|\d+(?:\w\w of)?{_GAP}*[a-z]{{3,}}{_GAP}*\d+"
    rf"|(?:jan|feb|ma|apr|ju|aug|sep|o[ck]t|nov|de[cz])[a-z]*{_GAP}*\d+(?:st|nd|rd|th)?{_GAP}+\d+)"
)
_CLOCKS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<date>{_FULL_DATE}):(?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d)"
        r"(?:\.(?P<fraction>\d+))?",
        # After a whole date no colon is needed: T1030, 10.30, 10h30, 10-30-00, HE10.
        rf"(?<![\d:])(?P<date>{_FULL_DATE}(?:\s\(?[a-z]{{2,}}\)?)??)"
        r"(?:T|_|-|,?\s+)(?:(?:HE?|hour)\s*)?(?P<hour>\d\d?)"
        r"(?:(?:[.h]?|-(?=\d\d-\d\d))(?P<minute>\d\d)"
        r"(?:[.m-]?(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?s?|m\b)?|h\b)?(?![\d:]|[./]\d)",
        r"(?<![\d+])(?<!\s-)(?<!UTC-|GMT-)(?<![a-su-z])(?P<hour>\d\d?):(?P<minute>\d\d)(?!\d)"
        r"(?::(?P<second>\d\d?)(?:[.,:](?P<fraction>\d+))?)?",
        r"(?<![\d.])(?P<hour>\d\d?)(?:\.(?P<minute>\d\d))?(?=\s*[ap]\.?m\b)",
        r"(?<!\S)(?P<hour>\d\d?)(?-i:h)(?P<minute>\d\d)?\b",
    )
]
_HALF = re.compile(r"\s*([ap])(?:\.? ?m)?\b\.?", re.IGNORECASE)
_UNTIL = re.compile(
    r"\s+(?:-+|to|bis|until|\u00e0|/)\s+|\s*[\u2013\u2014~]\s*|--|[/_-](?=\d{4}-\d\d-\d\d)"
    r"|-(?=\d\d?[./]\d\d?[./]\d\d|\d{8})|/(?=\d\d:|\d{8}|PT?\d)",
    re.IGNORECASE,
)
_OFFSET = r"[+\u2212-]\d\d?(?::?\d\d)?"
_ZONE = rf"(?:(?:UTC|GMT)(?:{_OFFSET})?|Z|(?!OCT|SAT|SEPT|OKT)[A-Z]{{2,3}}T|{_OFFSET})"


@dataclass(frozen=True)
class Layout:
    spans: dict[str, tuple[int, int]]
    # 0 on a 24-hour clock, 1 before noon and 2 after.
    half: int = 0


def layout_of(text: str) -> Layout | None:
    """Of a range, that of its start. None if the text can be no time."""
    if len(text) > _LONGEST:
        return None
    for until in _UNTIL.finditer(text):
        start, end = _moment(text, 0, until.start()), _moment(text, until.end(), len(text))
        before, after = text[: until.start()], text[until.end() :]
        if "hour" in start.spans:
            is_range = "hour" in end.spans or after.startswith("P")
        else:
            dated = rf"\d{{4}}|{_FULL_DATE}"
            both = all(re.search(dated, side, re.IGNORECASE) for side in (before, after))
            is_range = both and not re.fullmatch(r"\d{4}", before)
        if is_range and end.half and not start.half and "hour" in start.spans:
            return None  # '11:00 - 1:00 PM'
        if is_range:
            shared = {"zone": end.spans["zone"]} if "zone" in end.spans else {}
            return Layout(shared | start.spans, start.half)
    return _moment(text, 0, len(text))


def _moment(text: str, start: int, end: int) -> Layout:
    clock = next(filter(None, (pattern.search(text, start, end) for pattern in _CLOCKS)), None)
    if clock is None:
        zone = re.compile(rf"(?<=[\d.])(?:\s+|(?!-)){_ZONE}$").search(text, start, end)
        if zone and re.search(_FULL_DATE, text[start : zone.start()], re.IGNORECASE):
            return Layout({"day": (start, zone.start()), "zone": zone.span()})
        return Layout({"day": (start, end)})

    spans = {name: clock.span(name) for name, found in clock.groupdict().items() if found}
    if "fraction" in spans:
        spans["fraction"] = (
            clock.start("fraction"),
            min(clock.end("fraction"), clock.start("fraction") + 6),
        )
    before = text[start : spans.pop("date")[1] if "date" in spans else clock.start()]
    spans["day"] = (
        start,
        start + len(re.sub(r"(?:(?<=[\d\s.)])[Tt]|(?<![A-Z])T)?[\s,:@_-]*$", "", before)),
    )
    half = _HALF.match(text, clock.end(), end)
    rest = half.end() if half else clock.end()
    if not re.search(r"\d", before):
        # The clock comes first.
        tail = re.compile(rf"(\s*{_ZONE}(?=[\s,]))?[\s,]+(.*?\d\d.*?)(\s{_ZONE})?$")
        if (after := tail.match(text, rest, end)) and not re.fullmatch(_ZONE, after[2]):
            spans["day"] = after.span(2)
            rest, end = after.span(1 if after[1] else 3)
    elif year := re.compile(r"\s\d{4}$").search(text, rest, end):
        spans["year"], end = year.span(), year.start()
    elif "minute" not in spans and re.fullmatch(r"\s*-\s*\d\d?h?", text[rest:end]):
        end = end if text[spans["hour"][0] - 1] == "T" else rest  # the hours '10-11'
    if text[rest:end].strip():
        spans["zone"] = rest, end
    return Layout(spans, 1 + (half[1] in "pP") if half else 0)
