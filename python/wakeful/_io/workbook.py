"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from typing import IO, Any
from xml.etree.ElementTree import ParseError

import python_calamine as calamine
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from wakeful import _checks
from wakeful._inputs.labels import name_key
from wakeful._io import sheet_xml
from wakeful._io.dialect import Dialect
from wakeful._io.grid import HEADER_ROWS, Grid, best_header, block_of
from wakeful._wording import Refusal, option

_BLOCK_ROWS = 50_000
# Times that were filled down by adding 1/24 are off by a few milliseconds.
_DRIFT = timedelta(milliseconds=50)


def read(stream: IO[bytes], wanted: Sequence[str], dialect: Dialect) -> Grid:
    """Reads the chosen sheet, or else the first visible one that has the wanted columns."""
    try:
        book = CalamineWorkbook.from_filelike(sheet_xml.mended(stream))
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
        found = []
        for name in names:
            found.append((*_header(book, name, wanted), name))
            if (score := found[-1][0])[0] == len(set(map(name_key, wanted))) and score[1] > 1:
                break
        score, top, cells, name = max(found, key=lambda sheet: sheet[0])
        for hidden in (s.name for s in sheets if s.name not in names and dialect.sheet is None):
            if _header(book, hidden, wanted)[0][0] > score[0]:
                problem = (
                    f"the columns are on the hidden sheet {hidden!r}, which {option('sheet')} must "
                    "name"
                )
                raise Refusal(problem, {"sheet": hidden})
        try:
            merges = book.get_sheet_by_name(name, load_merged_cells=True).merged_cell_ranges
        except calamine.MergedCellsNotSupported:
            merges = list(sheet_xml.opendocument_merges(stream, name))
    except (CalamineError, zipfile.BadZipFile, ParseError) as error:
        formats = "CSV, Parquet, Excel or OpenDocument"
        raise ValueError(f"it cannot be read as a workbook ({error}); give {formats}") from None
    _fill(cells, merges, top)
    header = list(map(_text, cells[top])) if cells else []
    blocks = (
        block_of(
            [list(map(_text, row)) for row in cells[start : start + _BLOCK_ROWS]],
            len(header),
            range(start + 1, min(start + _BLOCK_ROWS, len(cells)) + 1),
        )
        for start in range(top + 1, len(cells), _BLOCK_ROWS)
    )
    notes = [f"The sheet read was {name}."] * (len(book.sheet_names) > 1)
    return Grid(header, blocks, "row", False, notes=notes)


def _header(
    book: CalamineWorkbook, name: str, wanted: Sequence[str]
) -> tuple[tuple[int, int], int, list[list[Any]]]:
    """Its score and its row, and the sheet's cells."""
    cells = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    return *best_header([list(map(_text, row)) for row in cells[:HEADER_ROWS]], wanted), cells


def _fill(cells: list[list[Any]], merges: Iterable[sheet_xml.Range], header: int) -> None:
    """A merged cell's value holds for all its rows."""
    for (top, left), (bottom, right) in merges:
        if bottom < header or top >= len(cells) or left >= len(cells[top]):
            continue
        if top > header and right > left and isinstance(cells[top][left], int | float):
            raise ValueError(
                f"in row {top + 1} a number is merged across columns; give each its own"
            )
        for row in cells[top + 1 : bottom + 1]:
            row[left] = cells[top][left]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # A fourth decimal shows that the point is no thousands mark.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(cell, timedelta) and cell >= timedelta():
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    if isinstance(cell, datetime) and cell.microsecond:
        minute = (cell + _DRIFT).replace(second=0, microsecond=0)
        cell = minute if cell - minute < _DRIFT else cell
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)
