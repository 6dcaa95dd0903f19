"""A text file as runs of whole lines in UTF-8, so that it is never all in memory."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, AnyStr

LONGEST_LINE = 2**23
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_LONE_RETURN = re.compile(rb"\r(?!\n)")


def read(stream: IO[bytes], encoding: str | None, size: int) -> Iterator[bytes]:
    """The second run is short: it is read ahead, before the columns' types are known."""
    sample = stream.read(size)
    stream.seek(0)
    if len(sample) == size and (end := sample.rfind(b"\n")) > 0:
        sample = sample[: end + 1 + (sample[end + 1 : end + 2] == b"\0")]  # in UTF-16 too
    encoding = encoding or _encoding(sample)
    if codecs.lookup(encoding).name == "utf-8" and not (
        b"\r" in sample and _LONE_RETURN.search(sample)
    ):
        yield from _runs(stream, size, b'"', b"\x1a")
        return
    try:
        yield from map(str.encode, _runs(io.TextIOWrapper(stream, encoding), size, '"', "\x1a"))
    except UnicodeError as error:
        raise _mixed(error) from None


def text_of(chunk: bytes) -> str:
    try:
        text = chunk.decode()
    except UnicodeError as error:
        raise _mixed(error) from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _mixed(error: UnicodeError) -> ValueError:
    return ValueError(f"it is not all in one encoding ({error}); give --encoding")


def _encoding(sample: bytes) -> str:
    """The first that fits. The library's ranking is for prose, and can pass over UTF-8."""
    with suppress(UnicodeError):
        if "\0" not in sample.decode():
            return "utf_8"
    import charset_normalizer

    fits = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100)
    for encoding in _ENCODINGS:
        if any(encoding in fit.could_be_from_charset and "\0" not in str(fit) for fit in fits):
            return encoding
    raise ValueError(
        "it is not Parquet, a workbook, or text in UTF-8, UTF-16 or Windows-1252 without NUL "
        "characters; if it is other text, give --encoding"
    )


def _runs(stream: IO[AnyStr], size: int, quote: AnyStr, end_mark: AnyStr) -> Iterator[AnyStr]:
    """No run ends inside quotes."""
    sizes = iter([size, size // 16])
    while block := stream.read(next(sizes, size)):
        parts, extra, quotes = [block], 0, block.count(quote) if quote in block else 0
        while extra < LONGEST_LINE and (line := stream.readline(LONGEST_LINE)):
            if len(line) == LONGEST_LINE:
                raise ValueError(f"it has a line of more than {LONGEST_LINE:,} characters")
            parts.append(line)
            extra, quotes = extra + len(line), quotes + line.count(quote)
            if quotes % 2 == 0:
                break
        yield block[:0].join(parts).rstrip(end_mark)
