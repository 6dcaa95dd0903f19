"""The bytes of large models, as a table of 64-bit words.

DuckDB copies a blob whole several times, and writes it twice. A column it takes piece by piece.
"""

import numpy as np
import polars as pl

from wakeful._daily.database import Database

_PIECE = 2**23
_WORD = np.dtype("<u8")


class WordWriter:
    """The table is made only when it is needed."""

    def __init__(self, database: Database, table: str) -> None:
        self._database, self._table = database, table
        self._held, self._start, self._stored = bytearray(), 0, 0

    def write(self, data: bytes) -> None:
        self._held += data
        if len(self._held) >= _PIECE:
            self._store(len(self._held) // _WORD.itemsize)

    def finish(self) -> bytes | tuple[int, int]:
        """Ends one model. Gives its bytes if they are few, or else their start and their end."""
        if self._stored == self._start:
            data, self._held = bytes(self._held), bytearray()
            return data
        span = self._start, self._stored + len(self._held)
        self._held += bytes(-len(self._held) % _WORD.itemsize)
        self._store(len(self._held) // _WORD.itemsize)
        self._start = self._stored
        return span

    def _store(self, count: int) -> None:
        if not self._stored:
            self._database.run(
                f"CREATE TABLE {self._table} (word UBIGINT USING COMPRESSION uncompressed)"
            )
        words = np.frombuffer(self._held, _WORD, count)
        self._database.insert(self._table, pl.DataFrame({"word": words}))
        self._held, self._stored = self._held[words.nbytes :], self._stored + words.nbytes


class WordReader:
    def __init__(self, database: Database, table: str, start: int, end: int) -> None:
        self._database, self._table = database, table
        self._at, self._end, self._pieces = start, end, list[memoryview]()

    def read(self, most: int) -> memoryview:
        if not self._pieces and self._at < self._end:
            self._fetch()
        piece = self._pieces.pop() if self._pieces else memoryview(b"")
        self._pieces += [piece[most:]] * (len(piece) > most)
        given = piece[: min(most, self._end - self._at)]
        self._at += len(given)
        return given

    def _fetch(self) -> None:
        ends = self._at, min(self._at + _PIECE, self._end + _WORD.itemsize - 1)
        words = self._database.frame(
            f"SELECT word FROM {self._table} WHERE rowid >= ? AND rowid < ?",
            *(end // _WORD.itemsize for end in ends),
        )["word"]
        self._pieces = [
            chunk.to_numpy().data.cast("B") for chunk in words.get_chunks()[::-1] if len(chunk)
        ]
