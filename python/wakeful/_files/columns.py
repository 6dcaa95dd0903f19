"""Columns that have been read, as times and labels, and where their rows were in the file."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from wakeful import _checks
from wakeful._inputs.arrays import BadValue, Floats
from wakeful._inputs.labels import Coded, together
from wakeful._inputs.text_codes import coded
from wakeful._inputs.times import Stamps, read_stamps


@dataclass(frozen=True)
class Places:
    file: str
    row_word: str
    lines: Any

    def of(self, row: int) -> str:
        return f"{self.row_word} {int(self.lines[row])}"

    def take(self, rows: Any) -> "Places":
        return Places(self.file, self.row_word, self.lines[rows])

    @contextmanager
    def in_errors(self) -> Iterator[None]:
        try:
            yield
        except BadValue as error:
            message = error.at(
                self.file if error.row is None else f"{self.file}, {self.of(error.row)}"
            )
            raise ValueError(re.sub(r"date_order='(\w+)'", r"--date-order \1", message)) from None


@dataclass(frozen=True)
class Columns:
    numbers: Floats
    # In a file with types, a column that is not wanted as numbers keeps its own type.
    texts: dict[str, pl.Series]
    places: Places
    date_order: str | None
    # The column that was asked for apart from the others.
    apart: Floats | None = None

    def stamps(self, names: Sequence[str]) -> Stamps:
        with self.places.in_errors():
            columns = [self.texts[name] for name in names]
            return read_stamps(columns, order=self.date_order, names=names)

    def labels(self, names: Sequence[str]) -> Coded | None:
        with self.places.in_errors():
            columns = [
                code(self.texts[name]).complete(f"value in column {name!r}") for name in names
            ]
        return together(columns) if columns else None


def code(cells: pl.Series) -> Coded:
    """Labels are text, in the order of their values if all are whole numbers."""
    # Polars takes a name like ^a.*$ for a pattern.
    name, cells = cells.name, cells.alias("cells")
    if isinstance(cells.dtype, pl.Duration):
        cells = cells.dt.to_string("polars")
    labels, codes = coded(cells.cast(pl.String))
    if labels.str.contains(r"^-?\d+\.0$").all():
        labels = labels.str.strip_suffix(".0")  # whole numbers, as pandas writes them beside gaps
    order = labels.arg_sort().to_numpy()
    if (values := labels.cast(pl.Int64, strict=False)).null_count() == labels.null_count():
        order = order[np.argsort(values.fill_null(0).to_numpy()[order], kind="stable")]
    labels = labels.gather(order)
    _warn_if_alike(name, labels.drop_nulls())
    return Coded(np.argsort(order)[codes], labels.to_list())


def _warn_if_alike(name: str, labels: pl.Series) -> None:
    plain = labels.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s|\.$|^0+\B", "")
    if (alike := labels.filter(plain.is_duplicated())).len():
        shown = _checks.listing(map(repr, alike))
        warnings.warn(f"in column {name!r}, these are taken as different: {shown}", stacklevel=1)
