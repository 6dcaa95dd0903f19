"""CSV and its kin: finding the header, and reading the rows below it a block at a time."""

import csv
import gzip
import io
import re
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import polars as pl

from wakeful._files import chunks
from wakeful._files.source import HEADER_ROWS, LINE, Dialect, Source, Types, best_header, block_of

_BLOCK = 2**22
_AHEAD = 2
_DELIMITERS = ",;\t|"
# Cells past the header's end that are looked at, to see that they are empty.
_SPARE = 8
# A header takes a line for each cell, at worst.
_TOP_LINES = 20_000


def read(stream: IO[bytes], wanted: Sequence[str], dialect: Dialect) -> Source:
    """`stream` must be able to seek."""
    # Seeking to the end of a gzip stream would unpack it all.
    size = 0 if isinstance(stream, gzip.GzipFile) else stream.seek(0, io.SEEK_END)
    stream.seek(0)
    rest = chunks.read(stream, dialect.encoding, _BLOCK)
    first = chunks.text_of(next(rest, b"")).removeprefix("\ufeff")
    csv.field_size_limit(2 * chunks.LONGEST_LINE)
    top = [line[0] for line in islice(re.finditer(".*\n|.+", first), _TOP_LINES)]
    delimiter, start = _header_place(top, wanted)
    reader = _records(top[start:], delimiter)
    header: list[str] = next(reader, [])
    above = start + reader.line_num
    if _has_row_names(top[above : above + HEADER_ROWS], delimiter, len(header)):
        warnings.warn(
            "each row has one more cell than the header, so the first is taken as a row name, "
            "as R writes them, and is called 'column 1'",
            stacklevel=1,
        )
        header = ["", *header]
    body = chain([first[sum(map(len, top[:above])) :].encode()], rest)
    types = Types()
    blocks = _blocks(body, delimiter, len(header), above + 1, types)
    rows = size * len(top) // max(sum(map(len, top)), 1)
    return Source(header, blocks, point_by_default=delimiter in ", ", types=types, rows=rows)


def _records(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _header_place(top: list[str], wanted: Sequence[str]) -> tuple[str, int]:
    """The delimiter, and the line on which the header starts."""
    stated = re.fullmatch(r'"?sep=(.)"?\n', top[0], re.IGNORECASE) if top else None
    tables = {d: _top_rows(top, d) for d in (stated[1] if stated else _DELIMITERS)}

    @cache
    def header(delimiter: str) -> tuple[tuple[int, int], int]:
        return best_header(list(tables[delimiter].values()), wanted)

    delimiter = max(tables, key=lambda d: header(d)[0])
    # Spaces are inside names too, so they divide only a table in which no name is found without.
    if not stated and wanted and not header(delimiter)[0][0]:
        tables[" "] = _top_rows(top, " ")
        (found, cells), index = header(" ")
        below = list(tables[" "].values())[index + 1 : index + 2]
        if found and cells > header(delimiter)[0][1] and below and len(below[0]) >= cells:
            delimiter = " "
    return delimiter, [*tables[delimiter], 0][header(delimiter)[1]]


def _top_rows(top: list[str], delimiter: str) -> dict[int, list[str]]:
    """Rows by their first line. A quote that never closes, as in a title, ends with its line."""
    rows: dict[int, list[str]] = {}
    line = 0
    while line < len(top) and len(rows) < HEADER_ROWS:
        reader = _records(islice(top, line, None), delimiter, strict=True)
        try:
            rows[line], length = next(reader), reader.line_num
        except csv.Error:
            rows[line], length = next(_records([top[line]], delimiter), []), 1
        line += length
    return rows


def _has_row_names(lines: list[str], delimiter: str, width: int) -> bool:
    """R's write.table leaves them out of the header. They are distinct, and quoted or counted."""
    lines = [line for line in lines if line.strip()]
    rows = list(_records(lines, delimiter))
    if not rows or any(len(row) != width + 1 for row in rows):
        return False
    names = [row[0] for row in rows]
    # Between commas, a count and one cell too many are as likely a time and a decimal comma.
    counted = delimiter != "," and all(name.isdigit() for name in names)
    return (
        len(set(names)) == len(names)
        and 2 * sum(bool(row[-1].strip()) for row in rows) > len(rows)
        and (counted or all(line.startswith('"') for line in lines))
    )


def _blocks(
    body: Iterator[bytes], delimiter: str, width: int, line: int, types: Types
) -> Iterator[pl.DataFrame]:
    for chunk, block in _parsed_ahead(body, delimiter, width, types):
        if block is None:
            text = chunks.text_of(chunk)
            lines = text.count("\n") + (not text.endswith("\n"))
            block = _as_text(text, delimiter, width, lines)
            if block is None:
                yield _carefully(text, delimiter, width, line)
                line += lines
                continue
        yield block.hstack([pl.Series(LINE, np.arange(line, line + len(block)))])
        line += len(block)


def _parsed_ahead(
    body: Iterator[bytes], delimiter: str, width: int, types: Types
) -> Iterator[tuple[bytes, pl.DataFrame | None]]:
    """Each chunk and its typed block. The next two are parsed while this one is stored."""
    waiting: deque[tuple[bytes, Future[pl.DataFrame | None]]] = deque()
    with ThreadPoolExecutor(_AHEAD) as pool:
        for chunk in body:
            if not types.columns and not waiting:
                yield chunk, None
                continue
            waiting.append((chunk, pool.submit(_typed, chunk, delimiter, width, replace(types))))
            if len(waiting) > _AHEAD:
                chunk, parsing = waiting.popleft()
                yield chunk, parsing.result()
        for chunk, parsing in waiting:
            yield chunk, parsing.result()


def _typed(chunk: bytes, delimiter: str, width: int, types: Types) -> pl.DataFrame | None:
    """Numbers parsed at full speed, or None where the text could be read otherwise."""
    quoted = b'"' in chunk
    if not types.columns or (quoted and f'{delimiter} "'.encode() in chunk):
        return None
    if (delimiter == " " and b"  " in chunk) or (types.decimal_comma and delimiter == ","):
        return None
    try:
        block = pl.read_csv(
            chunk,
            has_header=False,
            separator=delimiter,
            schema={str(n): types.columns.get(str(n), pl.String()) for n in range(width)},
            null_values=types.gaps or None,
            decimal_comma=types.decimal_comma,
        )
    except pl.exceptions.PolarsError:
        return None
    if quoted and len(block) != chunk.count(b"\n") + (not chunk.endswith(b"\n")):
        return None
    # A row with no more than its first cell may be a note, or empty.
    others = block.get_columns()[1:] or block.get_columns()
    if all(cells.has_nulls() for cells in others):
        bare = pl.all_horizontal(cells.is_null() for cells in others)
        if pl.select(bare.any()).item():
            return None
    # Beside decimal commas, polars still takes a point for a decimal mark.
    if types.decimal_comma and b"." in chunk:
        texts = block.select(pl.col(pl.String).str.count_matches(".", literal=True).sum())
        if sum(texts.row(0) if texts.width else ()) != chunk.count(b"."):
            return None
    return block


def _as_text(text: str, delimiter: str, width: int, lines: int) -> pl.DataFrame | None:
    """Polars takes text with one row to a line and quotes only around whole cells."""
    if '"' in text and f'{delimiter} "' in text:
        return None
    if delimiter == " " and ("  " in text or "\n " in text or text.startswith(" ")):
        return None
    names = delimiter.join(map(str, range(width + _SPARE)))
    try:
        block = pl.read_csv(
            f"{names}\n{text}".encode(),
            separator=delimiter,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError:
        return None
    return block if len(block) == lines else None


def _carefully(text: str, delimiter: str, width: int, line: int) -> pl.DataFrame:
    reader, rows, lines = _records(io.StringIO(text), delimiter, strict=True), [], [line]
    try:
        for row in reader:
            rows.append(row)
            lines.append(line + reader.line_num)
    except csv.Error as error:
        raise ValueError(f"the quotes in line {lines[-1]:,} do not pair up ({error})") from None
    return block_of(rows, width, lines[:-1])
