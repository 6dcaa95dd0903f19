"""pandas, polars and Arrow tables, through narwhals, which is imported only when one comes."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from wakeful import _checks
from wakeful._inputs.alignment import index_of, part_orders, require_aligned
from wakeful._inputs.arrays import Floats, as_floats, require_length

__all__ = ["Frame", "is_frame", "new_frame", "require_aligned"]

# Columns are written into rows a tile at a time, which stays in the cache.
_TILE_COLUMNS, _TILE_CELLS = 64, 2**16
_DATED = ("datetime64", "datetime", "date", "period")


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
            # narwhals is giving up Dask.
            frame = nw.from_native(table.compute() if hasattr(type(table), "compute") else table)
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
        # The pandas index, or None.
        self.index: Any = None
        if self._frame is not None:
            self.index = index_of(self._frame.to_native())
        elif indexed := [name for name in table if index_of(table[name]) is not None]:
            require_aligned(*(table[n] for n in indexed), names=[repr(n) for n in indexed])
            indexes = [table[name].index for name in indexed]
            self.index = next((i for i in indexes if i.dtype.kind != "i"), indexes[0])
        levels = [] if self.index is None else self.index.names
        self.levels = [name for name in levels if name is not None and name not in table]

    @staticmethod
    def accepts(value: object) -> bool:
        if isinstance(value, list | tuple):
            return bool(value) and all(isinstance(record, Mapping) for record in value)
        # SciPy's dictionary of keys is a mapping, but not of columns.
        return is_frame(value) or (isinstance(value, Mapping) and not hasattr(value, "tocsr"))

    @property
    def rows(self) -> int:
        return len(self._columns[self.names[0]]) if self.names else 0

    def __contains__(self, name: object) -> bool:
        return isinstance(name, Hashable) and (name in self._columns or name in self.levels)

    def __getitem__(self, name: Hashable) -> Any:
        """A column, or a level of the index."""
        if name not in self:
            raise _checks.unknown_column(name, [*self.names, *self.levels])
        if name in self._columns:
            return self._columns[name]
        return self.index.get_level_values(name).to_series(index=self.index)

    def dated_index(self) -> Any:
        """The index, or its first level, that holds dates or Periods. None if there is none."""
        for level in range(0 if self.index is None else self.index.nlevels):
            values = self.index.get_level_values(level)
            if values.dtype.kind == "M" or values.inferred_type in _DATED:
                return values
        return None

    def floats(self, name: Hashable) -> Floats:
        values = self[name]
        if str(getattr(values, "dtype", "")).startswith(("List", "Array")):
            values = values.to_list()
        return as_floats(values, f"column {name!r}")

    def matrix(self, names: Sequence[Hashable]) -> Floats:
        """Rows by columns, and then by parts where a column holds several in each row."""
        orders = part_orders([self[name] for name in names], [repr(name) for name in names])
        matrix = np.empty((self.rows, 0))
        waiting: list[Floats] = []
        for index, (name, order) in enumerate(zip(names, orders, strict=True)):
            values = self.floats(name) if order is None else self.floats(name)[:, order]
            if index == 0:
                matrix = np.empty((self.rows, len(names), *values.shape[1:]))
            elif values.shape[1:] != matrix.shape[2:]:
                _fill_columns(matrix, index - len(waiting), waiting)
                waiting = []
                # An empty column does not show how many parts it would have.
                if values.ndim >= matrix.ndim and np.isnan(matrix[:, :index]).all():
                    matrix = np.full((self.rows, len(names), *values.shape[1:]), np.nan)
                elif np.isnan(values).all():
                    values = np.full(matrix[:, index].shape, np.nan)
                else:
                    raise ValueError(f"columns {names[0]!r} and {name!r} differ in shape")
            waiting.append(values)
            if len(waiting) == _TILE_COLUMNS or index == len(names) - 1:
                _fill_columns(matrix, index + 1 - len(waiting), waiting)
                waiting = []
        return matrix

    def take(self, rows: Any) -> "Frame":
        """These rows, given as positions, flags or a slice, in a frame of the same kind."""
        rows = np.arange(self.rows)[rows]
        if self._frame is None:
            return Frame({name: _rows_of(self[name], rows) for name in self.names})
        return Frame(_rows_of(self._frame.to_native(), rows))

    def keep(self, names: Sequence[Hashable]) -> "Frame":
        """A frame of the same kind and index with only these columns, or with any one.

        A level of the index among them becomes a column.
        """
        if self._frame is None:
            return Frame({name: self[name] for name in names})
        if levels := [name for name in names if name in self.levels]:
            columns = [name for name in names if name not in levels]
            return Frame(self.keep(columns).as_given().reset_index(levels)).keep(names)
        return Frame(self._frame[:, [self.names.index(n) for n in names] or [0]].to_native())

    def as_given(self) -> Any:
        """The user's kind of frame, or the mapping of columns."""
        return self._columns if self._frame is None else self._frame.to_native()

    def native(self, names: Sequence[Hashable], added: Mapping[str, Any]) -> Any:
        """These columns and then `added`, as the user's kind of frame. NaN becomes missing."""
        if clash := [name for name in added if name in names]:
            raise ValueError(f"rename the column {clash[0]!r}: the result has one of that name")
        if self._frame is None:
            return new_frame({**{str(name): self[name] for name in names}, **added})
        if any(name in self.levels for name in names):
            return self.keep(names).native(names, added)
        frame = self._frame.with_columns(*self._series(added))
        return frame[:, [frame.columns.index(name) for name in [*names, *added]]].to_native()

    def like(self, columns: Mapping[str, Any]) -> Any:
        """A new dataframe of the user's kind, from arrays or lists. NaN becomes missing."""
        import narwhals as nw

        if self._frame is None:
            return new_frame(columns)
        series = {column.name: column for column in self._series(columns)}
        return nw.from_dict(series, backend=self._frame.implementation).to_native()

    def _series(self, columns: Mapping[str, Any]) -> list[Any]:
        import narwhals as nw

        backend, made = self._frame.implementation, []
        for name, values in columns.items():
            if backend.is_pandas_like():
                # A pandas column comes without its index, which would align it.
                values = values.array if index_of(values) is not None else values
                made.append(nw.new_series(name, values, backend=backend))
            else:
                series = nw.new_series(name, _without_objects(values), backend=backend)
                made.append(series.fill_nan(None) if series.dtype.is_float() else series)
        return made


def _fill_columns(matrix: Floats, start: int, columns: Sequence[Floats]) -> None:
    """Writes `columns` into `matrix[:, start:]`."""
    if not columns or not len(matrix):
        return
    step = max(_TILE_CELLS // max(len(columns) * columns[0][0].size, 1), 1)
    for top in range(0, len(matrix), step):
        tile = np.array([column[top : top + step] for column in columns])
        matrix[top : top + step, start : start + len(columns)] = tile.swapaxes(0, 1)


def _rows_of(values: Any, rows: Any) -> Any:
    if hasattr(values, "iloc"):
        return values.iloc[rows]
    if isinstance(values, list | tuple | range):
        return [values[row] for row in rows.tolist()]
    return values.take(rows) if type(values).__module__.startswith("pyarrow") else values[rows]


def _without_objects(values: Any) -> Any:
    """Polars finds the type of a list's values, but not of an array of objects."""
    return values.tolist() if isinstance(values, np.ndarray) and values.dtype == object else values


def new_frame(columns: Mapping[str, Any]) -> Any:
    """A polars frame, for results of input that was no dataframe."""
    import polars as pl

    plain = {name: _without_objects(values) for name, values in columns.items()}
    return pl.DataFrame(plain, strict=False, nan_to_null=True)
