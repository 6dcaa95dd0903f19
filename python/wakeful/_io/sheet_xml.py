"""What calamine would get wrong, mended in a workbook's XML before it reads that.

It gives error cells, and formulas without a value, as empty, and so as sleeping experts. It fills
all the space up to a stray cell. And it does not know an OpenDocument's merged cells.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import pairwise
from typing import IO
from xml.etree import ElementTree

# The first and the last cell, each as a row and a column.
Range = tuple[tuple[int, int], tuple[int, int]]

_FAR_ROWS, _FAR_COLUMNS = 5000, 100
_REFERENCE = re.compile(rb"""(<(?:\w+:)?(?:c|row)\s[^>]*?\br=["'])([A-Z]*)(\d+)""")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_UNCALCULATED = b"#UNCALCULATED!"
_XLSX_ERROR = re.compile(rb"""(<(?:\w+:)?c\s[^>]*?\bt=)["']e["']""")
_XLSX_FORMULA = re.compile(
    rb"<(?P<prefix>(?:\w+:)?)c(?P<attributes>\s[^>]*)?(?<!/)>\s*"
    rb"<(?P=prefix)f\b[^>]*?(?:/>|>[^<]*</(?P=prefix)f>)\s*"
    rb"(?P<v><(?P=prefix)v\s*/>|<(?P=prefix)v>(?P<value>[^<]*)</(?P=prefix)v>)?\s*</(?P=prefix)c>"
)
_ODS_CELL = re.compile(
    rb"<table:table-cell(?P<attributes>\s[^>]*?(?:table:formula=|value-type=.error)[^>]*?)"
    rb"(?:/>|>(?P<content>.*?)</table:table-cell>)",
    re.DOTALL,
)


def mended(stream: IO[bytes]) -> IO[bytes]:
    zipped = zipfile.is_zipfile(stream)
    stream.seek(0)
    if not zipped:
        return stream
    copy = io.BytesIO()
    with zipfile.ZipFile(stream) as source, zipfile.ZipFile(copy, "w") as target:
        names = source.namelist()
        stale = "xl/workbook.xml" in names and b"fullCalcOnLoad" in source.read("xl/workbook.xml")
        for name in names:
            data = source.read(name)
            if name.lower().startswith("xl/worksheets/") and name.lower().endswith(".xml"):
                data = _closed_up(_xlsx(data, stale))
            elif name == "content.xml":
                data = _ODS_CELL.sub(_ods_cell, data)
            target.writestr(name, data)
    copy.seek(0)
    return copy


def _xlsx(sheet: bytes, stale: bool) -> bytes:
    if b't="e"' in sheet or b"t='e'" in sheet:
        sheet = _XLSX_ERROR.sub(rb'\1"str"', sheet)
    if b"<f" not in sheet and b":f" not in sheet:
        return sheet
    # Libraries that cannot calculate put 0 in every formula, and ask Excel to do it on opening.
    zeros = stale and all(
        cell["value"] in (None, b"", b"0") for cell in _XLSX_FORMULA.finditer(sheet)
    )

    def marked(cell: re.Match[bytes]) -> bytes:
        attributes = cell["attributes"] or b""
        empty_text = cell["v"] and re.search(rb"\bt=.str\b", attributes)
        if empty_text or (cell["value"] and not zeros):
            return cell[0]
        kept, prefix = re.sub(rb"""\st=["']\w*["']""", b"", attributes), cell["prefix"]
        value = b"<%bv>%b</%bv>" % (prefix, _UNCALCULATED, prefix)
        return b'<%bc%b t="str">%b</%bc>' % (prefix, kept, value, prefix)

    return _XLSX_FORMULA.sub(marked, sheet)


def _ods_cell(cell: re.Match[bytes]) -> bytes:
    attributes = cell["attributes"]
    shown = re.sub(rb"<[^>]*>", b"", cell["content"] or b"").strip()
    if re.search(rb"value-type=.error", attributes) or re.match(rb"#[A-Z]|Err:\d", shown):
        text = shown or b"#ERROR!"
    elif cell["content"] or re.search(rb"office:(\w+-)?value=|value-type=.string", attributes):
        return cell[0]
    else:
        text = _UNCALCULATED
    kept = b"".join(re.findall(rb"""\stable:number-[\w-]+=["']\d+["']""", attributes))
    opening = b'<table:table-cell%b office:value-type="string">' % kept
    return opening + b"<text:p>%b</text:p></table:table-cell>" % text


def _closed_up(sheet: bytes) -> bytes:
    """Without wide empty stretches. Rows beyond one get lower numbers than the sheet shows."""
    rows = {int(n) for n in re.findall(rb"""row\s[^>]*?\br=["'](\d+)""", sheet)}
    letters = {_column(name): name for name in set(re.findall(rb"""\sr=["']([A-Z]+)\d""", sheet))}
    new_rows, new_columns = _closer(rows, _FAR_ROWS), _closer(set(letters), _FAR_COLUMNS)
    if not new_rows and not new_columns:
        return sheet
    names = {letters[old]: _letters(new) for old, new in new_columns.items()}

    def moved(cell: re.Match[bytes]) -> bytes:
        return b"%b%b%d" % (
            cell[1],
            names.get(cell[2], cell[2]),
            new_rows.get(row := int(cell[3]), row),
        )

    return re.sub(rb"<(\w+:)?dimension[^>]*>", b"", _REFERENCE.sub(moved, sheet))


def _closer(used: set[int], far: int) -> dict[int, int]:
    moved, shift = {}, 0
    for before, number in pairwise([0, *sorted(used)]):
        if shift := shift + (number - before - 1) * (number - before > far):
            moved[number] = number - shift
    return moved


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _letters(column: int) -> bytes:
    return _letters((column - 1) // 26) + bytes([65 + (column - 1) % 26]) if column else b""


def opendocument_merges(stream: IO[bytes], sheet: str) -> Iterator[Range]:
    with zipfile.ZipFile(stream) as archive:
        content = archive.read("content.xml")
    tables = (
        ElementTree.fromstring(content).iter(f"{_TABLE}table") if b"-spanned" in content else ()
    )

    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_TABLE}number-{what}", 1))

    for table in (table for table in tables if table.get(f"{_TABLE}name") == sheet):
        row = 0
        for cells in table.iter(f"{_TABLE}table-row"):
            column = 0
            for cell in cells:
                down, across = count(cell, "rows-spanned"), count(cell, "columns-spanned")
                if down * across > 1:
                    yield (row, column), (row + down - 1, column + across - 1)
                column += count(cell, "columns-repeated")
            row += count(cells, "rows-repeated")
