"""The DuckDB file of a state: opening it, one transaction, and frames in and out."""

import errno
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from wakeful._daily.locking import say_waiting
from wakeful._limits import TooLarge
from wakeful._saving.atomic import sync_folder

# Small blocks and row groups, since a day's run writes the last of each again.
_LAYOUT = "BLOCK_SIZE 16384, STORAGE_VERSION 'v1.4.0'"
# The file does not remember this.
_ROW_GROUPS = "ROW_GROUP_SIZE 16384"
_OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}
# For fewer rows, waking a second thread takes longer than the work.
_MANY_ROWS = 100_000
_STREAM_BYTES = 2**25


def _log_of(file: str) -> str:
    """DuckDB's write-ahead log. It takes what follows a question mark for a query, as in a URL."""
    name, mark, rest = file.partition("?")
    return f"{name}.wal{mark}{rest}"


class _Stream:
    """DuckDB would ask pyarrow for a polars frame, but reads this by itself."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.frame.__arrow_c_stream__(requested_schema)


class Database:
    """Nothing lasts until `commit`. A `new` one is made beside its path, and then renamed."""

    def __init__(self, path: str, *, new: bool, writing: bool) -> None:
        self.path, self._real, self._draft = path, os.path.realpath(path), None
        if "?" in os.path.dirname(self._real):
            raise ValueError(f"{path}: DuckDB cannot keep a state in a folder with ? in its name")
        self._connection = duckdb.connect(config=_OFFLINE | {"threads": 1})
        if new and writing:
            folder, name = os.path.split(self._real)
            self._draft = os.path.join(folder, f".{name}.new")
            self._remove_draft()
        if writing or not new:
            self._attach(
                self._draft or self._real,
                _LAYOUT if new else "READ_WRITE" if writing else "READ_ONLY",
            )
        self.run("SET enable_progress_bar = false")
        self.run("SET allowed_directories = ?", [os.path.dirname(self._real)])
        self.run("SET enable_external_access = false")
        self.run("BEGIN")

    def _attach(self, file: str, options: str) -> None:
        # ATTACH takes no parameters.
        statement = (
            f"ATTACH {duckdb.ConstantExpression(file)} AS state (TYPE duckdb, {_ROW_GROUPS}, "
            f"{options}); USE state"
        )
        waited = False
        while True:
            try:
                self._connection.execute(statement)
                return
            except duckdb.Error as error:
                if "Could not set lock" not in str(error):
                    self.close()
                    raise self._failure(error) from None
            if not waited:
                say_waiting(self.path)
            waited = True
            time.sleep(0.1)

    def _failure(self, error: Exception) -> Exception:
        for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS):
            if os.strerror(code) in str(error):
                return OSError(code, os.strerror(code), self.path)
        if isinstance(error, duckdb.OutOfMemoryException):
            return TooLarge(f"{self.path}: there is not enough memory")
        return ValueError(f"{self.path}: the state is damaged: {str(error).splitlines()[0]}")

    @contextmanager
    def _with(self, frames: dict[str, pl.DataFrame]) -> Iterator[None]:
        try:
            streams = {name: _Stream(frame) for name, frame in frames.items()}
            for name, stream in streams.items():
                self._connection.register(name, stream)
            yield
            for name, stream in streams.items():
                self._connection.unregister(name)
                stream.frame = pl.DataFrame()  # DuckDB holds the stream until the transaction ends
        except (
            duckdb.Error,
            pl.exceptions.PolarsError,
            pl.exceptions.PanicException,
            UnicodeError,
        ) as error:
            # Ctrl-C can also come while DuckDB is asking Python for a frame.
            if isinstance(error, duckdb.InterruptException) or "KeyboardInterrupt" in str(error):
                raise KeyboardInterrupt from None
            raise self._failure(error) from None
        except RuntimeError as error:
            if "interrupted" not in str(error):
                raise
            raise KeyboardInterrupt from None

    def run(self, sql: str, *values: object, **frames: pl.DataFrame) -> list[tuple[Any, ...]]:
        """Whatever comes from users goes in as `values` or `frames`, and never into `sql`."""
        with self._with(frames):
            return self._connection.execute(sql, values).fetchall()

    def frame(self, sql: str, *values: object, **frames: pl.DataFrame) -> pl.DataFrame:
        with self._with(frames):
            return pl.DataFrame(self._connection.sql(sql, params=values or None))

    @contextmanager
    def streaming(self) -> Iterator[None]:
        """For passing over much data once. DuckDB would otherwise keep all of it in its cache."""
        [(used,)] = self.run("SELECT sum(memory_usage_bytes) FROM duckdb_memory()")
        self.run("SET memory_limit = ?", f"{used + _STREAM_BYTES} bytes")
        yield
        self.run("RESET memory_limit")

    def has_table(self, name: str) -> bool:
        return bool(self.run("FROM duckdb_tables() WHERE table_name = ?", name))

    def insert(self, table: str, rows: pl.DataFrame) -> None:
        if len(rows) > _MANY_ROWS:
            self.run("SET threads = ?", pl.thread_pool_size())
        if len(rows):
            self.run(f"INSERT INTO {table} BY NAME SELECT * FROM given", given=rows)

    def commit(self) -> None:
        self.run("COMMIT")
        if self._draft is None:
            return
        # Closing would do this too, and say nothing if it failed.
        self.run("CHECKPOINT")
        self._connection.close()
        with suppress(FileNotFoundError):
            shutil.copymode(self._real, self._draft)
        with suppress(FileNotFoundError):
            os.remove(_log_of(self._real))  # of a state that was deleted
        os.replace(self._draft, self._real)
        sync_folder(Path(self._real).parent)

    def close(self) -> None:
        with suppress(duckdb.Error):
            self._connection.close()
        self._remove_draft()

    def _remove_draft(self) -> None:
        for name in [self._draft, _log_of(self._draft)] if self._draft else []:
            with suppress(FileNotFoundError):
                os.remove(name)
