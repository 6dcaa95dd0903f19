"""pandas, polars and Arrow tables, through narwhals, which is imported only when one comes."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from wakeful import _checks
from wakeful._inputs.arrays import Floats, as_floats, require_length


def is_frame(value: object) -> bool:
    return hasattr(type(value), "columns")


class Frame:
    """Named columns of one length: a dataframe, a mapping of columns, or a list of records."""

    def __init__(self, table: Any) -> None:
        self._frame: Any = None
        if is_frame(table):
            import narwhals as nw

            if type(table).__name__ == "RecordBatch":
                table = nw.dependencies.get_pyarrow().table(table)
            frame = nw.from_native(table)
            self._frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
            table = {series.name: series.to_native() for series in self._frame.iter_columns()}
        elif not isinstance(table, Mapping):
            if not self.accepts(table):
                raise ValueError(f"a dataframe is needed, not {type(table).__name__}")
            names = dict.fromkeys(name for record in table for name in record)
            table = {name: [record.get(name) for record in table] for name in names}
        self._columns: Mapping[Hashable, Any] = table
        self.names = list(table)
        for name, column in table.items():
            if not hasattr(column, "__len__"):
                raise ValueError(f"column {name!r} must hold one value for each row")
            require_length(f"column {name!r}", len(column), self.rows)

    @staticmethod
    def accepts(value: object) -> bool:
        if isinstance(value, list | tuple):
            return bool(value) and all(isinstance(record, Mapping) for record in value)
        # SciPy's dictionary of keys is a mapping, but not of columns.
        return is_frame(value) or (isinstance(value, Mapping) and not hasattr(value, "tocsr"))

    @property
    def rows(self) -> int:
        return len(self._columns[self.names[0]]) if self.names else 0

    def __getitem__(self, name: Hashable) -> Any:
        if not isinstance(name, Hashable) or name not in self._columns:
            raise _checks.unknown_column(name, self.names)
        return self._columns[name]

    def floats(self, name: Hashable) -> Floats:
        values = self[name]
        if str(getattr(values, "dtype", "")).startswith(("List", "Array")):
            values = values.to_list()
        return as_floats(values, f"column {name!r}")

    def matrix(self, names: Sequence[Hashable]) -> Floats:
        """Rows by columns, and then by parts where a column holds several in each row."""
        matrix = np.empty((self.rows, 0))
        for index, name in enumerate(names):
            values = self.floats(name)
            # An empty column does not show how many parts it would have.
            if index == 0 or (values.ndim >= matrix.ndim and np.isnan(matrix[:, :index]).all()):
                matrix = np.empty((self.rows, len(names), *values.shape[1:]))
                matrix[:, :index] = np.nan
            elif values.shape[1:] != matrix.shape[2:]:
                if not np.isnan(values).all():
                    raise ValueError(f"columns {names[0]!r} and {name!r} differ in shape")
                values = np.full(matrix[:, index].shape, np.nan)
            matrix[:, index] = values
        return matrix

    def keep(self, names: Sequence[Hashable]) -> "Frame":
        """A frame of the same kind and index with only these columns, or with any one."""
        if self._frame is None:
            return Frame({name: self[name] for name in names})
        return Frame(self._frame[:, [self.names.index(n) for n in names] or [0]].to_native())

    def native(self, names: Sequence[Hashable], added: Mapping[str, Any]) -> Any:
        """These columns and then `added`, as the user's kind of frame. NaN becomes missing."""
        import narwhals as nw

        if clash := [name for name in added if name in names]:
            raise ValueError(f"rename the column {clash[0]!r}: the result has one of that name")
        if self._frame is None:
            return new_frame({**{str(name): self[name] for name in names}, **added})
        backend = self._frame.implementation
        columns = [nw.new_series(name, values, backend=backend) for name, values in added.items()]
        if not backend.is_pandas_like():
            columns = [c.fill_nan(None) if c.dtype.is_float() else c for c in columns]
        frame = self._frame.with_columns(*columns)
        return frame[:, [frame.columns.index(name) for name in [*names, *added]]].to_native()


def new_frame(columns: Mapping[str, Any]) -> Any:
    """A polars frame, for results of input that was no dataframe."""
    import polars as pl

    return pl.DataFrame(dict(columns), strict=False, nan_to_null=True)
