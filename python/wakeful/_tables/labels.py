"""Labels of series and forecasters, and when two spellings are one label."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import polars as pl

from wakeful._inputs.labels import Coded, encode, label_text
from wakeful._inputs.text_codes import coded


def code(cells: pl.Series, *, as_text: bool) -> Coded:
    """Labels are in no order. Those of a file are text, whatever its format."""
    if cells.dtype == pl.Object:
        return encode(cells.to_list(), "a column of labels")
    if as_text and isinstance(cells.dtype, pl.Duration):
        cells = cells.dt.to_string("polars")
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    if cells.dtype != pl.String:
        distinct = cells.unique(maintain_order=True)
        numbers = pl.DataFrame({"cells": distinct}).with_row_index()
        joined = cells.to_frame("cells").join(
            numbers, "cells", "left", nulls_equal=True, maintain_order="left"
        )
        labels, codes = (
            distinct.cast(pl.String) if as_text else distinct,
            joined["index"].to_numpy(),
        )
    else:
        labels, codes = coded(cells)
    if as_text and labels.str.contains(r"^-?\d+\.0$").all():
        labels = labels.str.strip_suffix(".0")  # whole numbers, as pandas writes them beside gaps
    return Coded(codes.astype(np.intp, copy=False), labels.to_list())


def folded(label: Hashable) -> Hashable:
    """Equal for labels that differ only in case, accents, spacing, punctuation or leading zeros."""
    if isinstance(label, tuple):
        return tuple(map(folded, label))
    if not isinstance(text := label_text(label), str):
        return label
    if not text.isascii():
        text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    text = text.casefold().strip()
    if not text.isalnum():
        text = re.sub(r"(?<=\d)\.0$|(?<=\D)[\s._'-]+|[\s._'-]+(?!\d)", "", text) or text
    return text.lstrip("0") or text[:1]


def matches(ours: Sequence[Hashable], theirs: Sequence[Hashable]) -> list[int]:
    """For each of our labels, the position of theirs that is the same or spelled alike, or -1."""
    if not theirs:
        return [-1] * len(ours)
    exact = {label_text(label): position for position, label in enumerate(theirs)}
    found = [exact.get(label_text(label), -1) for label in ours]
    if -1 in found:
        taken = set(found)
        free = [(folded(label), n) for n, label in enumerate(theirs) if n not in taken]
        counts = Counter(key for key, _ in free)
        alike = {key: n for key, n in free if counts[key] == 1}
        found = [
            n if n >= 0 else alike.get(folded(x), -1) for n, x in zip(found, ours, strict=True)
        ]
    return found


def respelled(column: Coded, others: Sequence[Any]) -> tuple[Coded, list[tuple[Any, Any]]]:
    """Labels that are spelled alike as one, unless they stand side by side for the same `others`.

    Also the spellings that were dropped, each with the commoner one that took its place.
    """
    if not all(isinstance(label, str) for label in column.labels):
        return column, []
    # Folding every label in Python would be slow, and few pass this coarser test.
    rough = pl.Series(column.labels, dtype=pl.String).str.normalize("NFKD").str.to_lowercase()
    rough = rough.str.replace_all(r"[^a-z0-9]|\.0$", "").str.strip_chars_start("0")
    groups: dict[Hashable, list[int]] = {}
    for code in rough.is_duplicated().arg_true():
        groups.setdefault(folded(column.labels[code]), []).append(code)
    chief, sizes = np.arange(len(column.labels)), None
    for codes in (codes for codes in groups.values() if len(codes) > 1):
        sizes = np.bincount(column.codes, minlength=len(chief)) if sizes is None else sizes
        chief[codes] = max(codes, key=lambda code: (sizes[code], column.labels[code]))
    if sizes is None:
        return column, []
    if others:
        keys = pl.DataFrame({str(n): values for n, values in enumerate(others)})
        rows = keys.with_columns(code=column.codes, chief=chief[column.codes]).unique()
        apart = rows.filter(pl.len().over(*keys.columns, "chief") > 1)["chief"].to_numpy()
        chief = np.where(np.isin(chief, apart), np.arange(len(chief)), chief)
    kept, numbers = np.unique(chief, return_inverse=True)
    dropped = [(column.labels[n], column.labels[m]) for n, m in enumerate(chief.tolist()) if n != m]
    return Coded(numbers[column.codes], [column.labels[n] for n in kept.tolist()]), dropped


def ranks(labels: Sequence[Hashable]) -> Any:
    """Each label's place in order. Whole numbers go by their value, also where they are text."""

    def key(label: Any) -> Any:
        if isinstance(label, tuple):
            return tuple(map(key, label))
        whole = isinstance(label, str) and label.isascii() and label.removeprefix("-").isdigit()
        if whole and len(label) < 19:
            return 0, int(label), label
        return (0, label, "") if isinstance(label, int | float) else (1, 0, str(label))

    # Text that starts with no digit or sign is in its own order.
    is_text = set(map(type, labels)) == {str} and str(min(labels)) >= ":"  # type: ignore[type-var]
    keys: Any = labels if is_text else list(map(key, labels))
    return np.argsort(np.array(sorted(range(len(keys)), key=keys.__getitem__), np.intp))


def ordered(column: Coded) -> Coded:
    places = ranks(column.labels)
    return Coded(places[column.codes], [column.labels[n] for n in np.argsort(places).tolist()])
