"""CSV and its kin: finding the header, and reading the rows below it a block at a time."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import polars as pl

from wakeful._inputs.labels import name_key
from wakeful._io import numbers
from wakeful._io.dialect import Dialect
from wakeful._io.grid import HEADER_ROWS, LINE, Grid, Wanted, best_header, block_of
from wakeful._io.rows import data_rows
from wakeful._io.text import LONGEST_LINE, runs

_BLOCK = 2**22
_AHEAD = 2
_DELIMITERS = ",;\t|"
# Cells past the header's end that are looked at, to see that they are empty.
_SPARE = 8
# A header takes a line for each cell, at worst.
_TOP_LINES = 20_000
_SAMPLE_BYTES = 2**17


@dataclass(frozen=True)
class _Types:
    """The columns that a large file's first rows show to be plain numbers, by position."""

    columns: dict[str, pl.DataType]
    # How each writes a gap, other than by an empty cell.
    gaps: dict[str, str]
    mark: str | None


def read(stream: IO[bytes], wanted: Wanted, dialect: Dialect) -> Grid:
    rest = runs(stream, dialect.encoding, _BLOCK)
    first = next(rest, b"").decode().removeprefix("\ufeff")
    csv.field_size_limit(2 * LONGEST_LINE)
    top = [line[0] for line in islice(re.finditer(".*\n|.+", first), _TOP_LINES)]
    delimiter, start = _header_place(top, wanted.names)
    reader = _records(top[start:], delimiter)
    header: list[str] = next(reader, [])
    above, notes = start + reader.line_num, []
    body: Iterator[bytes] = chain([first[sum(map(len, top[:above])) :].encode()], rest)
    if len(header) < len(header := _unwrapped(header, delimiter)):
        body = (re.sub(rb'(?m)^"((?:[^"\n]|"")*)"$', _unquoted, run) for run in body)
    if _has_row_names(top[above : above + HEADER_ROWS], delimiter, len(header)):
        notes.append("The header is one cell short, so the first column was read as R's row names.")
        header = ["", *header]
    types = _Types({}, {}, None)
    if len(first) >= _BLOCK // 4:
        sample = "".join(top[above:])
        sample = sample[: sample.find("\n", _SAMPLE_BYTES) + 1 or None]
        types = _types(_as_text(sample, delimiter, len(header)), header, wanted, dialect)
    blocks = _blocks(body, delimiter, header, above + 1, types)
    return Grid(header, blocks, "line", delimiter in ", ", types.mark, notes=notes)


def _unwrapped(cells: list[str], delimiter: str) -> list[str]:
    """A spreadsheet that opened the file with another delimiter saves each line as one cell."""
    wrapped = len(cells) == 1 and delimiter in cells[0] and "\n" not in cells[0]
    return next(_records(cells, delimiter)) if wrapped else cells


def _unquoted(line: re.Match[bytes]) -> bytes:
    return line[1].replace(b'""', b'"')


def _types(
    block: pl.DataFrame | None, header: list[str], wanted: Wanted, dialect: Dialect
) -> _Types:
    texts, words = set(map(name_key, wanted.texts)), numbers.gap_words(dialect)
    marks, gaps = dict[str, str | None](), dict[str, str]()
    for cells, name in zip(() if block is None else block, header, strict=False):
        # A repeated header is found by failing to parse, so its name must be no number.
        if name_key(name) in texts or not re.search(r"[^\d\s.,+-]", name):
            continue
        gap = cells.str.strip_chars().str.to_lowercase().is_in(words)
        filled = cells.filter(~gap)
        if len(filled) and filled.str.contains(r"^-?(0|[1-9]\d*)([.,]\d+)?([eE][-+]?\d+)?$").all():
            whole = not filled.str.contains("[.,eE]").any()
            if (mark := dialect.decimal or numbers.mark_of(filled)) or whole:
                marks[cells.name] = mark
                gaps |= {cells.name: cells.filter(gap)[0]} if gap.any() else {}
    if len(seen := set(filter(None, marks.values()))) > 1:
        return _Types({}, {}, None)
    # Until a column shows its mark, a cell with one must be seen as text.
    columns = {name: pl.Float64() if mark else pl.Int64() for name, mark in marks.items()}
    return _Types(dict(columns), gaps, next(iter(seen), None))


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
        rows[line] = _unwrapped(rows[line], delimiter)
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
    body: Iterator[bytes], delimiter: str, header: list[str], line: int, types: _Types
) -> Iterator[pl.DataFrame]:
    for chunk, block in _parsed_ahead(body, delimiter, len(header), types):
        if block is not None:
            yield _numbered(block, line)
            line += len(block)
            continue
        lines = chunk.decode()
        block = _as_text(lines, delimiter, len(header))
        block = (
            _carefully(lines, delimiter, len(header), line)
            if block is None
            else _numbered(block, line)
        )
        yield _retyped(data_rows(block, header), types)
        line += lines.count("\n")


def _numbered(block: pl.DataFrame, line: int) -> pl.DataFrame:
    return block.hstack([pl.Series(LINE, np.arange(line, line + len(block), dtype=np.uint32))])


def _retyped(block: pl.DataFrame, types: _Types) -> pl.DataFrame:
    """One odd cell leaves only its own column as text."""
    parsed = []
    for name, dtype in types.columns.items():
        cells = block[name].replace(["", *filter(None, [types.gaps.get(name)])], None)
        if types.mark == ",":
            cells = cells.str.replace_many([".", ","], ["?", "."])
        if (values := cells.cast(dtype, strict=False)).null_count() == cells.null_count():
            parsed.append(values)
    return block.with_columns(parsed)


def _parsed_ahead(
    body: Iterator[bytes], delimiter: str, width: int, types: _Types
) -> Iterator[tuple[bytes, pl.DataFrame | None]]:
    """Each chunk and its typed block. The next two are parsed while this one is stored."""
    waiting: deque[tuple[bytes, Future[pl.DataFrame | None]]] = deque()
    with ThreadPoolExecutor(_AHEAD) as pool:
        for chunk in filter(None, body):
            waiting.append((chunk, pool.submit(_typed, chunk, delimiter, width, types)))
            if len(waiting) > _AHEAD:
                chunk, parsing = waiting.popleft()
                yield chunk, parsing.result()
        for chunk, parsing in waiting:
            yield chunk, parsing.result()


def _typed(chunk: bytes, delimiter: str, width: int, types: _Types) -> pl.DataFrame | None:
    """Numbers parsed at full speed, or None where the text could be read otherwise."""
    quoted, comma = b'"' in chunk, types.mark == ","
    if not types.columns or (quoted and f'{delimiter} "'.encode() in chunk):
        return None
    if (delimiter == " " and b"  " in chunk) or (comma and delimiter == ","):
        return None
    try:
        block = pl.read_csv(
            chunk,
            has_header=False,
            separator=delimiter,
            schema={str(n): types.columns.get(str(n), pl.String()) for n in range(width)},
            null_values=types.gaps or None,
            decimal_comma=comma,
        )
    except pl.exceptions.PolarsError:
        return None
    if quoted and len(block) != chunk.count(b"\n") + (not chunk.endswith(b"\n")):
        return None
    # Beside decimal commas, polars still takes a point for a decimal mark.
    if comma and b"." in chunk:
        texts = block.select(pl.col(pl.String).str.count_matches(".", literal=True).sum())
        if sum(texts.row(0) if texts.width else ()) != chunk.count(b"."):
            return None
    return block


def _as_text(text: str, delimiter: str, width: int) -> pl.DataFrame | None:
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
    return block if len(block) == text.count("\n") + (not text.endswith("\n")) else None


def _carefully(text: str, delimiter: str, width: int, line: int) -> pl.DataFrame:
    reader, rows, lines = _records(io.StringIO(text), delimiter, strict=True), [], [line]
    try:
        for row in reader:
            rows.append(row)
            lines.append(line + reader.line_num)
    except csv.Error as error:
        raise ValueError(f"the quotes in line {lines[-1]:,} do not pair up ({error})") from None
    return block_of(rows, width, lines[:-1])
