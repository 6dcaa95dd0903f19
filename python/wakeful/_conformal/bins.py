"""Bins, within which a calibration holds its error rate, and options that come twice."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wakeful._inputs.arrays import Indices, require_length
from wakeful._inputs.labels import Coded, encode


def read_bins(bins: Any, length: int) -> Coded | None:
    if bins is None:
        return None
    coded = encode(bins, "bins").complete("bin")
    require_length("bins", len(coded), length)
    return coded


def rows_by_code(codes: Indices) -> Iterator[tuple[int, Indices]]:
    counts = np.bincount(codes)
    parts = np.split(np.argsort(codes, kind="stable"), counts.cumsum())
    return ((code, parts[code]) for code in np.flatnonzero(counts).tolist())


def require_as_in_fit(what: str, given: object, fit_had: bool) -> None:
    if (given is not None) != fit_had:
        had = "had" if fit_had else "had no"
        raise ValueError(f"give {what} both to fit and here, or to neither: fit {had} {what}")
