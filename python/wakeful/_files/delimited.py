"""CSV and its kin, read a block at a time so that the text is never all in memory."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import IO, Any

import charset_normalizer
import polars as pl

from wakeful._files.source import HEADER_ROWS, LINE, Dialect, Source, best_header, block_of

LONGEST_LINE = 2**23
_BLOCK = 2**22
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_DELIMITERS = ",;\t|"
# Cells past the header's end that are looked at, to see that they are empty.
_SPARE = 8


def read(stream: IO[bytes], wanted: Sequence[str], dialect: Dialect) -> Source:
    """`stream` must be able to seek."""
    sample = stream.read(_BLOCK)
    stream.seek(0)
    if len(sample) == _BLOCK and (end := sample.rfind(b"\n")) > 0:
        sample = sample[: end + end % 2]  # between characters, in UTF-16 too
    texts = _texts(io.TextIOWrapper(stream, dialect.encoding or _encoding(sample)))
    first = next(texts, "").removeprefix("\ufeff")

    csv.field_size_limit(2 * LONGEST_LINE)
    stated = re.match(r'"?sep=(.)"?\n', first, re.IGNORECASE)
    top = [line + "\n" for line in first.split("\n", HEADER_ROWS)[:HEADER_ROWS]]
    tables: dict[str, list[list[str]]] = {
        d: [next(_records(line, d), []) for line in top]
        for d in (stated[1] if stated else _DELIMITERS)
    }
    delimiter = max(tables, key=lambda d: best_header(tables[d], wanted)[0])
    title_lines = best_header(tables[delimiter], wanted)[1]
    reader = _records("".join(top[title_lines:]), delimiter)
    header: list[str] = next(reader, [])
    above = title_lines + reader.line_num
    blocks = _blocks(first[sum(map(len, top[:above])) :], texts, delimiter, len(header), above + 1)
    return Source(header, blocks, point_by_default=delimiter == ",")


def _encoding(sample: bytes) -> str:
    """The first that fits. The library's ranking is for prose, and can pass over UTF-8."""
    fits = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100)
    for encoding in _ENCODINGS:
        if any(encoding in fit.could_be_from_charset and "\0" not in str(fit) for fit in fits):
            return encoding
    raise ValueError(
        "it is not Parquet, a workbook, or text in UTF-8, UTF-16 or Windows-1252 without NUL "
        "characters; if it is other text, give --encoding"
    )


def _records(text: str, delimiter: str, strict: bool = False) -> Any:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _texts(text: io.TextIOWrapper) -> Iterator[str]:
    """Runs of whole lines, which do not end inside quotes."""
    try:
        while block := text.read(_BLOCK):
            parts, size, quotes = [block], 0, block.count('"')
            while size < LONGEST_LINE and (line := text.readline(LONGEST_LINE)):
                if len(line) == LONGEST_LINE:
                    raise ValueError(f"it has a line of more than {LONGEST_LINE:,} characters")
                parts.append(line)
                size, quotes = size + len(line), quotes + line.count('"')
                if quotes % 2 == 0:
                    break
            yield "".join(parts).rstrip("\x1a")
    except UnicodeError as error:
        raise ValueError(f"it is not all in one encoding ({error}); give --encoding") from None


def _blocks(
    first: str, rest: Iterator[str], delimiter: str, width: int, line: int
) -> Iterator[pl.DataFrame]:
    text: str | None = first
    while text is not None:
        lines = text.count("\n") + (not text.endswith("\n"))
        block = _quickly(text, delimiter, width, line, lines)
        yield _carefully(text, delimiter, width, line) if block is None else block
        text, line = next(rest, None), line + lines


def _quickly(text: str, delimiter: str, width: int, line: int, lines: int) -> pl.DataFrame | None:
    """Polars takes text with one row to a line and quotes only around whole cells."""
    if '"' in text and f'{delimiter} "' in text:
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
    if len(block) != lines:
        return None
    return block.with_columns(pl.int_range(line, line + lines).alias(LINE))


def _carefully(text: str, delimiter: str, width: int, line: int) -> pl.DataFrame:
    reader, rows, lines = _records(text, delimiter, strict=True), [], [line]
    try:
        for row in reader:
            rows.append(row)
            lines.append(line + reader.line_num)
    except csv.Error as error:
        raise ValueError(f"the quotes in line {lines[-1]:,} do not pair up ({error})") from None
    return block_of(rows, width, lines[:-1])
