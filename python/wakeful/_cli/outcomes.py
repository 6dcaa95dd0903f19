"""Outcomes that are not simply one number in each row: shared, named, or in another file."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from wakeful import _checks
from wakeful._cli.shared import Job
from wakeful._experts.rows import Rows
from wakeful._files.columns import Columns, Places, code
from wakeful._files.numbers import GAPS
from wakeful._files.source import name_key
from wakeful._inputs.arrays import BadValue, Floats, Indices, first
from wakeful._inputs.labels import Coded, Registry


def key_columns(rows: Rows) -> list[Any]:
    return [rows.moment, *(c.codes for c in (rows.series, rows.groups) if c is not None)]


def distinct(columns: list[Any]) -> tuple[Indices, Indices]:
    """The first row of each distinct combination, in order, and each row's combination."""
    joint = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        values, codes = np.unique(column, return_inverse=True)
        _, firsts, joint = np.unique(
            joint * len(values) + codes, return_index=True, return_inverse=True
        )
    order = np.argsort(firsts)
    return firsts[order], np.argsort(order)[joint]


def agreed(observed: Floats, keys: Indices, places: Places) -> Floats:
    """The outcome of each key, on which all its rows that have one must agree."""
    known = np.flatnonzero(~np.isnan(observed))
    earliest = np.full(int(keys.max()) + 1, len(observed))
    np.minimum.at(earliest, keys[known], known)
    shared = np.r_[observed, np.nan][earliest]
    if (index := first(shared[keys[known]] != observed[known])) is not None:
        row = known[index]
        raise ValueError(
            f"{places.file}: {places.of(earliest[keys[row]])} and {places.of(row)} give different "
            "outcomes for one time; name the columns that tell them apart with --series"
        )
    return shared  # type: ignore[no-any-return]


def class_numbers(columns: Columns, target: str, classes: list[str]) -> Floats:
    """An outcome is the name of a class's column, or its position."""
    numbers = {str(n): n for n in range(len(classes))} | {
        name_key(c): n for n, c in enumerate(classes)
    }
    labels, values = code(columns.texts[target]), []
    with columns.places.in_errors():
        for index, label in enumerate(labels.labels):
            if (key := name_key(label or "")) not in numbers and key not in GAPS:
                problem = f"{label!r} is none of the classes {_checks.listing(classes)}"
                raise BadValue(labels.first_row(index), f"column {target!r}", problem)
            values.append(numbers.get(key, np.nan))
    return np.array(values, float)[labels.codes]


def joined(
    job: Job,
    path: str,
    target: str,
    rows: Rows,
    keys: tuple[str, list[str], list[str]],
    classes: list[str] | None,
) -> tuple[str, Floats]:
    """The target's name in a second file, and its value at each row's time, series and group."""
    if path == job.file == "-":
        raise ValueError("standard input can be only one of FILE and --outcomes")
    if path != job.file:
        job = replace(job, file=path, dialect=replace(job.dialect, sheet=None))
    sheet = job.open([target, keys[0], *keys[1]])
    target, time = sheet.find(target, "--target"), sheet.find(keys[0], "--time")
    series, by = sheet.find_all(keys[1], "--series"), sheet.find_all(keys[2], "--by")
    columns = job.read(
        sheet, [] if classes else [target], [time, *series, *by, *([target] if classes else [])]
    )
    observed = class_numbers(columns, target, classes) if classes else columns.numbers[:, 0]
    moment = columns.times(time, wall_clock=rows.time is not rows.moment)
    assert rows.moment is not None
    if (moment.dtype.kind == "M") != (rows.moment.dtype.kind == "M"):
        raise ValueError(f"column {time!r} holds dates in one file and numbers in the other")
    both = [np.concatenate([rows.moment, moment])]
    for ours, theirs in [(rows.series, columns.labels(series)), (rows.groups, columns.labels(by))]:
        if ours is not None and theirs is not None:
            both.append(np.concatenate([ours.codes, _numbered_like(ours, theirs)]))
    _, key_of = distinct(both)
    lines = np.concatenate([np.zeros(len(rows), int), columns.places.lines])
    everywhere = np.concatenate([np.full(len(rows), np.nan), observed])
    found = agreed(everywhere, key_of, replace(columns.places, lines=lines))[key_of[: len(rows)]]
    if np.isnan(found).all():
        warnings.warn(
            f"no row has an outcome in {sheet.file}: do the times and series match?", stacklevel=1
        )
    return target, found


def _numbered_like(ours: Coded, theirs: Coded) -> Any:
    known = Registry.of(ours.labels)
    return np.array([known.setdefault(label, len(known)) for label in theirs.labels])[theirs.codes]
