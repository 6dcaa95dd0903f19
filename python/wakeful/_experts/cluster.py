"""Independent groups on a Dask cluster."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from wakeful import _checks

_POSITION = "__wakeful_position__"


def is_dask(frame: object) -> bool:
    return type(frame).__module__.startswith("dask")


class ClusterResult:
    """A combination that has not been computed yet."""

    def __init__(
        self,
        frame: Any,
        combine: Callable[..., Any],
        keys: list[Hashable],
        groups: list[Hashable],
        experts: Sequence[Hashable] | None,
        options: dict[str, Any],
    ) -> None:
        others = [name for name in frame.columns if name not in keys]
        for name in [*keys, *(experts or [])]:
            if name not in frame.columns:
                raise _checks.unknown_column(name, frame.columns)
        if experts is None:
            # Without the data, a column of numbers with a typo looks like any other text.
            if texts := [name for name in others if frame[name].dtype.kind not in "fiub"]:
                raise ValueError(
                    f"not numbers: {_checks.listing(texts)}; name the forecasts with experts="
                )
            experts = others
        self._frame, self._groups = frame[[*keys, *experts]], groups
        self._arguments = combine, options | {"experts": list(experts)}
        self._columns = ["prediction", *(["lower", "upper"] if options.get("interval") else [])]
        self._meta = self._frame._meta[keys].assign(**dict.fromkeys(self._columns, np.zeros(0)))

    def to_frame(self) -> Any:
        """A lazy Dask frame with the input's index. Its rows are grouped, not in input order."""
        meta = self._frame._meta.assign(**{_POSITION: np.zeros(0, np.int64)})
        numbered = self._frame.map_partitions(_numbered, meta=meta)
        grouped = numbered.shuffle(on=self._groups)
        return grouped.map_partitions(_combined, *self._arguments, self._meta, meta=self._meta)


def _numbered(part: Any, partition_info: Any = None) -> Any:
    """Notes the order of the rows, which a shuffle does not keep."""
    return part.assign(**{_POSITION: (partition_info["number"] << 40) + np.arange(len(part))})


def _combined(part: Any, combine: Callable[..., Any], options: dict[str, Any], empty: Any) -> Any:
    return combine(part.sort_values(_POSITION), **options).to_frame() if len(part) else empty
