"""The columns that say what kind of row each is, such as a promotion week."""

import numpy as np
import polars as pl

from wakeful._inputs.arrays import BadValue, Indices, is_missing
from wakeful._inputs.labels import together
from wakeful._tables.options import Names
from wakeful._tables.parts import Parts

_TRUTHS = {"true": "1", "false": "0"}


def read(parts: Parts, names: Names) -> pl.Series:
    """One text for each row, the same from a file as from a frame. It is null if all are blank."""
    joint = together([parts.codes(name) for name in names])
    cells = ([_text(x) for x in (label if len(names) > 1 else [label])] for label in joint.labels)
    texts = ["\t".join(each) if any(each) else None for each in cells]
    return pl.Series("context", texts, pl.String).gather(joint.codes)


def _text(label: object) -> str:
    text = "" if is_missing(label) else str(label).strip()
    text = _TRUTHS.get(text.lower(), text)
    try:
        return f"{float(text) + 0.0:.15g}"
    except ValueError:
        return text


def merged(parts: Parts, texts: pl.Series, row_of: Indices, order: Indices | None) -> pl.Series:
    """For rows that become one: any of them can give the context, and the last in `order` stands.

    Without `order` they were issued together, and must agree.
    """
    rows = pl.DataFrame({"context": texts, "row": row_of})
    rows = rows if order is None else rows[order]
    found = rows.select(pl.col("context").drop_nulls().last().over("row")).to_series()
    if order is not None:
        return found.gather(np.argsort(order))
    if len(others := (found != texts).arg_true()):
        problem = (
            "the forecasts of one issue, series and time have different contexts, "
            f"{texts[others[0]]!r} here and {found[others[0]]!r} in a later row"
        )
        with parts.places.in_errors():
            raise BadValue(others[0], "", problem)
    return found
