"""Tables of forecasts, and how their shape must suit the loss."""

import json
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wakeful import _core, _limits
from wakeful._inputs.alignment import part_orders
from wakeful._inputs.arrays import BadValue, Floats, as_floats, require_length
from wakeful._inputs.frames import Frame
from wakeful._inputs.labels import plain
from wakeful._settings import Loss, traits


@dataclass(frozen=True)
class Forecasts:
    """Rows by experts, and then by parts if a forecast has several."""

    values: Floats
    names: list[Hashable] | None

    def __post_init__(self) -> None:
        if self.values.ndim not in (2, 3):
            raise ValueError(
                "forecasts must be a table of rows by experts, or rows by experts by parts, "
                f"but the shape is {self.values.shape}"
            )
        if self.values.shape[1] > _limits.EXPERTS:
            raise ValueError(f"there can be at most {_limits.EXPERTS:,} experts")
        if self.names is not None and len(set(self.names)) < len(self.names):
            twice = next(name for name in self.names if self.names.count(name) > 1)
            raise ValueError(f"the expert {twice!r} is given twice")

    @property
    def labels(self) -> Sequence[Hashable]:
        return range(self.values.shape[1]) if self.names is None else self.names

    def with_parts(self, parts: tuple[int, ...]) -> "Forecasts":
        """A table in which all sleep does not show how many parts a forecast has."""
        if not parts or self.values.ndim == 3 or not np.isnan(self.values).all():
            return self
        return Forecasts(np.full((*self.values.shape, *parts), np.nan), self.names)


def read_forecasts(forecasts: Any) -> Forecasts:
    if Frame.accepts(forecasts):
        frame = Frame(forecasts)
        return Forecasts(frame.matrix(frame.names), frame.names)
    return Forecasts(as_floats(forecasts, "forecasts"), None)


def read_round(forecasts: Any) -> Forecasts:
    """One row: a mapping or a pandas row by name, or a sequence."""
    if not isinstance(forecasts, Mapping) and not hasattr(forecasts, "items"):
        values = as_floats(forecasts, "forecasts", rows=False)
        if values.ndim not in (1, 2):
            raise ValueError(f"give one forecast for each expert, not the shape {values.shape}")
        return Forecasts(values[None], None)
    names = [plain(name) for name, _ in forecasts.items()]
    given = [as_floats(value, f"expert {name!r}", rows=False) for name, value in forecasts.items()]
    if any(value.ndim for value in given):
        orders = part_orders([value for _, value in forecasts.items()], names, one_row=True)
        given = [x if order is None else x[order] for x, order in zip(given, orders, strict=True)]
    shape = max((value.shape for value in given), key=len, default=())
    values = np.empty((1, len(given), *shape))
    for index, value in enumerate(given):
        if value.shape != shape and not np.isnan(value).all():
            raise BadValue(None, f"expert {names[index]!r}", f"its shape is not {shape}")
        values[0, index] = value if value.shape == shape else np.nan
    return Forecasts(values, names)


def core_width(parts: tuple[int, ...], loss: Loss) -> int:
    """The values in one forecast as the core takes it, given its shape."""
    if traits(loss).on_classes:
        if parts and parts[0] < 2:
            raise ValueError("class probabilities need at least two classes")
        return parts[0] if parts else 2
    wanted = traits(loss).parts
    if parts != (() if wanted is None else (len(wanted),)):
        form = "one number" if wanted is None else f"{len(wanted)} values"
        given = f"{parts[0]} values" if parts else "one number"
        raise ValueError(f"under {type(loss).__name__} loss a forecast is {form}, not {given}")
    return parts[0] if parts else 1


def loss_table(
    values: Floats, outcomes: Floats, awake: Floats | None, loss: Loss
) -> tuple[_core.Table, str]:
    """The core's table, and the core's description of the loss."""
    width = core_width(values.shape[2:], loss)
    require_length("outcomes", len(outcomes), len(values))
    if traits(loss).on_classes and values.ndim == 2:
        values = np.stack([1 - values, values], axis=2)
    flat = values.reshape(len(values), values.shape[1] * width)
    return _core.Table(flat, width, np.ascontiguousarray(outcomes), awake), json.dumps(
        traits(loss).specs
    )
