"""A text file as runs of whole lines in UTF-8, so that it is never all in memory."""

import codecs
import logging
from collections.abc import Iterator
from typing import IO

from wakeful._wording import option

LONGEST_LINE = 2**23
# It would print what our own error then says.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def runs(stream: IO[bytes], encoding: str | None, size: int) -> Iterator[bytes]:
    """Lines end in a newline alone, and no run ends inside quotes."""
    held = b""
    for block in _recoded(stream, encoding, size):
        if b"\0" in block:
            raise ValueError(
                "it is not Parquet, Arrow, a workbook, or text in UTF-8, UTF-16 or Windows-1252; "
                f"if it is other text, give {option('encoding')}"
            )
        held = held + block if held else block
        if b"\r" in held:
            # A last return may yet be followed by its newline.
            last = b"\r" * held.endswith(b"\r")
            held = held.removesuffix(last).replace(b"\r\n", b"\n").replace(b"\r", b"\n") + last
        end = held.rfind(b"\n") + 1
        if len(held) - end >= LONGEST_LINE:
            raise ValueError(f"it has a line of more than {LONGEST_LINE:,} characters")
        quoted = b'"' in held and held.count(b'"', 0, end) % 2 and len(held) < size + LONGEST_LINE
        if end and not quoted and len(block) >= size // 4:
            run, held = held[:end], held[end:]
            yield run
    if held := held.rstrip(b"\x1a\r"):
        yield held


def _recoded(stream: IO[bytes], encoding: str | None, size: int) -> Iterator[bytes]:
    decoder = None
    try:
        while block := stream.read(size) + stream.readline(LONGEST_LINE):
            if decoder is None and (encoding or not block.isascii()):
                decoder = codecs.getincrementaldecoder(encoding or _encoding(block))()
            yield block if decoder is None else decoder.decode(block).encode()
        yield b"" if decoder is None else decoder.decode(b"", True).encode()
    except UnicodeError as error:
        raise ValueError(
            f"it is not all in one encoding ({error}); give {option('encoding')}"
        ) from None


def _encoding(block: bytes) -> str:
    from bs4 import UnicodeDammit

    # In UTF-16 a block can end halfway through its newline.
    whole = block + b"\0" * (len(block) % 2)
    return UnicodeDammit(whole, user_encodings=["utf-8", "cp1252"]).original_encoding or "utf-8"
