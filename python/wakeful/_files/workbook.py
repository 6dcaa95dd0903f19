"""Excel and OpenDocument workbooks."""

import warnings
import zipfile
from collections.abc import Sequence
from datetime import date, time, timedelta
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from wakeful import _checks
from wakeful._files import cell_errors
from wakeful._files.source import HEADER_ROWS, Dialect, Source, best_header, block_of
from wakeful._inputs.labels import name_key

_BLOCK_ROWS = 50_000


def read(stream: IO[bytes], wanted: Sequence[str], dialect: Dialect) -> Source:
    """Reads the chosen sheet, or else the first visible one that has the wanted columns."""
    try:
        book = CalamineWorkbook.from_filelike(cell_errors.as_text(stream))
        sheets = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        if dialect.sheet is None:
            shown = [s for s in sheets if s.visible == SheetVisibleEnum.Visible]
            names = [sheet.name for sheet in shown or sheets]
        else:
            names = [s.name for s in sheets if name_key(s.name) == name_key(dialect.sheet)]
        if not sheets:
            raise ValueError("it has no worksheet")
        if not names:
            known = _checks.listing(book.sheet_names)
            raise ValueError(f"there is no sheet {dialect.sheet!r}; the sheets are {known}")
        best = None
        for name in names:
            cells = book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
            score, top = best_header([list(map(_text, row)) for row in cells[:HEADER_ROWS]], wanted)
            if best is None or score > best[0]:
                best = score, top, name, cells
            if score[0] == len(wanted) and score[1] > 1:
                break
    except (CalamineError, zipfile.BadZipFile) as error:
        formats = "CSV, Parquet, Excel or OpenDocument"
        raise ValueError(f"it cannot be read as a workbook ({error}); give {formats}") from None
    assert best is not None
    score, top, name, cells = best
    if score[0] < len(wanted) and dialect.sheet is None and len(names) < len(sheets):
        hidden = _checks.listing(repr(sheet.name) for sheet in sheets if sheet.name not in names)
        warnings.warn(f"hidden sheets are read only if --sheet names them: {hidden}", stacklevel=1)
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


def _text(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # A fourth decimal shows that the point is no thousands mark.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(cell, timedelta) and cell >= timedelta():
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)
