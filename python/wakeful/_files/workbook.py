"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Sequence
from datetime import date, time
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook

from wakeful import _checks
from wakeful._files.source import HEADER_ROWS, Dialect, Source, best_header, block_of, name_key

_BLOCK_ROWS = 50_000
_UNCALCULATED = re.compile(
    rb"<c (r=\"\w+\")(?![^>]*t=\"str\")[^>]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>"
)


def read(stream: IO[bytes], wanted: Sequence[str], dialect: Dialect) -> Source:
    """Reads the chosen sheet, or else the first that has the wanted columns."""
    try:
        book = CalamineWorkbook.from_filelike(_with_errors_as_text(stream))
        names = [
            name
            for name in book.sheet_names
            if dialect.sheet is None or name_key(name) == name_key(dialect.sheet)
        ]
        if not names:
            known = _checks.listing(book.sheet_names)
            raise ValueError(f"there is no sheet {dialect.sheet!r}; the sheets are {known}")
        best = None
        for name in names:
            cells = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            score, top = best_header([list(map(_text, row)) for row in cells[:HEADER_ROWS]], wanted)
            if best is None or score > best[0]:
                best = score, top, name, cells
            if score[0] == len(wanted) and score[1] > 1:
                break
    except (CalamineError, zipfile.BadZipFile) as error:
        formats = "CSV, Parquet, Excel or OpenDocument"
        raise ValueError(f"it cannot be read as a workbook ({error}); give {formats}") from None
    assert best is not None
    _, top, name, cells = best
    header = list(map(_text, cells[top])) if cells else []
    blocks = (
        block_of(
            [list(map(_text, row)) for row in cells[start : start + _BLOCK_ROWS]],
            len(header),
            range(start + 1, min(start + _BLOCK_ROWS, len(cells)) + 1),
        )
        for start in range(top + 1, len(cells), _BLOCK_ROWS)
    )
    return Source(header, blocks, "row", False, name if len(book.sheet_names) > 1 else None)


def _with_errors_as_text(stream: IO[bytes]) -> IO[bytes]:
    """Calamine gives error cells, and formulas without a value, as empty: as sleeping experts."""
    zipped = zipfile.is_zipfile(stream)
    stream.seek(0)
    if not zipped:
        return stream
    copy = io.BytesIO()
    with zipfile.ZipFile(stream) as source, zipfile.ZipFile(copy, "w") as target:
        for name in source.namelist():
            data = source.read(name)
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                data = (
                    re.sub(rb'(<(?:\w+:)?c [^>]*t=)"e"', rb'\1"str"', data)
                    if b't="e"' in data
                    else data
                )
                if b"</f>" in data:
                    data = _UNCALCULATED.sub(rb'<c \1 t="str"><v>#UNCALCULATED!</v></c>', data)
            target.writestr(name, data)
    copy.seek(0)
    return copy


def _text(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # A fourth decimal shows that the point is no thousands mark.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)
