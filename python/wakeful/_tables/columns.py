"""What a column's name and cells suggest that it is. No outcome is looked at."""

import re
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from wakeful._inputs.arrays import BadValue
from wakeful._tables.parts import Parts
from wakeful._time.reading import read_stamps
from wakeful._time.stamps import Keys, Spelling, Stamps

_NAMES = {
    "issue": r"(.*_)?(cut_?off|issued?|origin|made|created"
    r"|published|vintage|snapshot|as_?of|run|init)"
    r"(_?(date|day|time|at|on|week|month|quarter|year|id))?|(forecast|fcst|fc|reference|ref)_?(date|time)",
    "horizon": r"(.*_)?(horizon[st]?|ahead|lead(time)?s?|vorlauf)(_.*)?"
    r"|(forecast_)?(h|fh|steps?|lag)",
    "fold": r"(cv_|backtest_)?(fold|window|split|slice|resample)(_?(id|no|number|index))?|_id|cv",
    "level": r"output_type_id|quantile.*|level|tau|q|prob(ability)?|percentile",
    "mask": r"(.*_)?mask|(is_)?(missing|imputed|padded|padding)",
    "id": r"(.*_)?id|index|idx|row",
    "time": r"t|time|date|ds|day|week|month|quarter|year|period|step|hour",
    "forecaster": r"(.*_)?(model|forecaster|method|team|expert|vendor|key_figure)"
    r"(_?(id|name|desc))?",
    "target": r"(.*_)?(y|actuals?|observed|observations?|obs|outcomes?"
    r"|truth|true|target|sales|demand|ist)",
}
_UNITS = {
    "h": "h hr hrs hour hours",
    "D": "d day days",
    "W": "w wk wks week weeks",
    "M": "mo month months",
}


def words_of(name: Hashable) -> str:
    """'leadDays' and 'Lead days' are 'lead_days'."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name).strip())
    return re.sub(r"[\W_]+", "_", spaced.lower()).rstrip("_")


def is_named(name: Hashable, what: str) -> bool:
    words = words_of(name)
    return bool(re.fullmatch(_NAMES[what], words) or re.fullmatch(_NAMES[what], words.lstrip("_")))


def has_telling_name(name: Hashable) -> bool:
    return any(is_named(name, what) for what in ("horizon", "fold", "id"))


def whole_numbers(parts: Parts, name: Hashable) -> pl.Series | None:
    if (cells := parts.cells(name)).dtype.is_numeric() or cells.dtype == pl.String:
        values = cells.cast(pl.Float64, strict=False).fill_nan(None)
        if (
            (values.count() == cells.count() or cells.dtype.is_float())
            and values.count()
            and (values % 1 == 0).all()
        ):
            return values
    return None


def leads(parts: Parts, name: Hashable) -> tuple[Keys, str | None]:
    """Each row's horizon, and its unit if the name or the cells give one: NumPy's letter for it."""
    if isinstance((cells := parts.cells(name)).dtype, pl.Duration) and not cells.has_nulls():
        return cells.dt.total_microseconds().to_numpy(), "us"
    column, counts = parts.labels(name), []
    words = set(words_of(name).split("_")) - {"h"}
    for code, label in enumerate(column.labels):
        if not (
            match := re.fullmatch(r"[^\d-]*?(-?\d{1,6})(?:\.0)?\s*([^\W\d]*)[^\d.,]*", str(label))
        ):
            with parts.places.in_errors():
                raise BadValue(
                    column.first_row(code),
                    f"column {name!r}",
                    f"{label!r} is no whole number of steps",
                )
        counts.append(int(match[1]))
        words.add(match[2].lower())
    units = [unit for unit, spellings in _UNITS.items() if words & set(spellings.split())]
    if len(units) > 1:
        raise ValueError(f"{parts.title}, column {name!r}: its horizons are in several units")
    return np.array(counts, np.int64)[column.codes], units[0] if units else None


def is_horizon(parts: Parts, name: Hashable) -> bool:
    if not is_named(name, "horizon") or not len(parts):
        return False
    with suppress(ValueError):
        sizes = np.unique(leads(parts, name)[0], return_counts=True)[1]
        # A forecaster's whole numbers do not come equally often, and a counter's come once.
        regular = 2 * np.median(sizes) > sizes.max() and (
            sizes.max() > 1 or "step" not in words_of(name)
        )
        return bool(regular or "horizon" in words_of(name))
    return False


def is_fold(parts: Parts, name: Hashable) -> bool:
    if not is_named(name, "fold") or parts.cells(name).dtype == pl.Object:
        return False
    counted = parts.cells(name).cast(pl.String, strict=False).str.contains(r"^\D*\d{1,4}(\.0)?$")
    return counted.all() and 1 < parts.cells(name).n_unique() < len(parts)


def is_id(parts: Parts, name: Hashable) -> bool:
    return is_named(name, "id") and whole_numbers(parts, name) is not None


def is_level(parts: Parts, name: Hashable) -> bool:
    if not is_named(name, "level") or parts.cells(name).dtype == pl.Object:
        return False
    levels = parts.cells(name).cast(pl.String).str.extract(r"^[qQ]?(0?[.,]\d+|\d+(\.\d+)?%)$")
    return 2 * levels.count() > len(levels) and 2 * levels.n_unique() <= len(levels)


def times_in(parts: Parts, name: Hashable, spelling: Spelling) -> tuple[Stamps, np.ndarray] | None:
    """A column's filled cells as times in any order that fits, and the flags of their rows."""
    cells = parts.cells(name)
    if cells.dtype.is_nested() or not (filled := parts.filled(name)).any():
        return None
    plain = replace(spelling, format=None)
    for each in dict.fromkeys(
        [spelling, plain, *(replace(plain, order=o) for o in ("dmy", "mdy"))]
    ):
        with suppress(ValueError):
            # A glance first, since most columns hold no times.
            read_stamps([[cells[int(filled.argmax())]]], replace(each, usual_order="dmy"))
            if not (stamps := parts.stamps([name], each, filled)).ranked:
                return stamps, filled
    return None


def dates_in(parts: Parts, name: Hashable, spelling: Spelling) -> tuple[Stamps, np.ndarray] | None:
    """The same, where the times are on the calendar. Numbers must be like 20240131."""
    if (parts.share(name) or 0) > 0.9:
        if not re.fullmatch(r"(19|20)\d{6,12}(\.0)?", str(parts.first(name)).strip()):
            return None
    elif not re.search(r"\d", str(parts.first(name) or 0)):
        return None
    found = times_in(parts, name, spelling)
    # Clocks without a day are read as those of 1970's first.
    dated = found is not None and found[0].dated
    return (
        found if dated and found and found[0].local.astype("M8[D]").view(np.int64).any() else None
    )
